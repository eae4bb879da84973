//! The library that is preloaded into the program. It samples, patches, guards and launches.
//!
//! This crate has its exported symbols and the life of the process: its start, forks, and the agent's leaving. The work
//! is done in layers, each of which is a crate that knows only those before it:
//!
//! | Crate | Job |
//! | --- | --- |
//! | `agent-process` | Signals, stacks, threads, sandboxes and child processes |
//! | `agent-mailbox` | Talking to the worker |
//! | `agent-patch`, `agent-offload` | Patching a site and entering Rust from it; reaching other engines |
//! | `agent-speculation` | Running a loop's own instructions in checked chunks |
//! | `agent-loops`, `agent-calls` | The ways to run a loop, and a chain of library calls |
//! | `agent-pages` | Keeping the pages that `malloc` frees and soon wants again |
//!
//! Where one of the first two has to call up, it goes through a table that `upcalls` fills in.
//!
//! Rules, for all of them:
//! - The agent writes nothing of its own to the program's streams, keeps no descriptor, and starts no thread before a
//!   hot loop needs one. Only under `attach` does it keep one thread from the start.
//! - It never waits for the worker, except under `OUTBOARD_PATIENT` and at the start of a traced program, and then
//!   with a deadline.
//! - It waits for an engine outside the program only while that shows signs of life and no signal is kept waiting.
//!   The program's memory changes only once a whole result is here.
//! - It runs in the timer's signal handler, at a patched site or in a hook, always with every signal blocked. It has
//!   its own allocator, and only hooks use Rust's thread-local storage, so it cannot re-enter itself or the program's
//!   `malloc`.
//! - It leaves `errno`, the floating-point state and every register as the original code would.
//! - Its ticks and visits use none of the program's stacks, and the program's signal handlers never see it.
//! - It makes only the system calls that `outboard_seccomp` lists, and none once a filter may forbid them.
//! - It passes no point of cancellation: see `uncancellable`.
//! - When anything fails, the original code runs.
//! - It has no destructor.

mod attached;
mod forks;
mod heap;
mod leaving;
mod segments;
mod spares;
mod startup;
mod uncancellable;
mod upcalls;
mod wrappers;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = wrappers::start;
