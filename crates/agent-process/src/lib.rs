//! The agent's lowest layer: what it takes to live in another program's process without being noticed.
//!
//! It knows signals, stacks, threads, sandboxes and child processes. It knows nothing of the worker, of patched code or
//! of kernels, and reaches the layers above it only through [`upcalls`].
//!
//! Invariants:
//! - Ticks and visits use none of the program's stacks: see [`thread::state`].
//! - The program's signal handlers never see the agent's work: see [`signals::delivery`].
//! - A signal handler reads only atomics, lists that only grow and its own thread's state. It never waits for a lock.
//! - It makes no system call of its own once a seccomp filter may forbid that: see [`sandbox`] and [`presence`].

pub mod attachment;
pub mod children;
pub mod detour;
pub mod interpose;
pub mod mappings;
pub mod memory;
mod on_lookout;
pub mod presence;
pub mod purse;
pub mod sampler;
pub mod sandbox;
pub mod session;
pub mod signal_frame;
pub mod signals;
pub mod stack;
pub mod system;
pub mod thread;
pub mod thread_start;
pub mod timer;
pub mod upcalls;
