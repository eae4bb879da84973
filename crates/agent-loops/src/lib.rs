//! Runs hot loops from their patched sites.
//!
//! A visit to a site goes through these steps, each in a module of its own:
//! 1. `region` sends a snapshot or feeds a recording, if the worker has asked for that.
//! 2. `admission` asks each kernel's guard whether the call is one that the kernel was proved for.
//! 3. `ways` has the original, the cores and the other engines bid for the call, and runs the winner.
//!
//! `checked` is the way that needs no kernel. `launch` holds what any launch of a kernel needs, `verify` compares
//! kernels with the original, `unaided` times the original, and `account` sums what a site gains and costs.
//!
//! Invariants:
//! - A kernel writes to the program's memory only on an engine where it has been seen to give the original's results.
//! - The original always runs a call's last iteration, so a way never has to leave the loop.
//! - A way that fails has changed nothing, and the original can go on from the site.

mod account;
mod admission;
mod call;
mod checked;
mod clock;
mod kernel;
mod launch;
mod outcome;
mod region;
mod regions;
mod unaided;
mod verify;
mod ways;

pub use regions::{
    approve, check, forget_unloaded, install, measure_anew, on_tick, record, restore_code, settle, stop_checking, watch,
};
