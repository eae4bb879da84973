//! Reorders a kernel for caches, threads and vectors.
//!
//! [`schedule`] is the way in for processors, and [`grid::schedule_grid`] for GPUs. Each layer uses only those before it:
//!
//! | Layer | Job |
//! | --- | --- |
//! | `machine` | The one model of the processor: its sizes, its costs, and the thresholds that follow from them |
//! | `tree`, `show` | A finished schedule, and its text |
//! | `context`, `analysis` | Which orders are legal: domains, dependences, cycles and bands. They know no machine |
//! | `cost` | What a block of registers and a tile cost on the machine |
//! | `strategy`, `grid` | The ways of scheduling. `strategy/mod.rs` says why each is needed |
//!
//! Invariants:
//! - Every two instances that touch one cell, where one of them writes it, keep their order. So each sum keeps its
//!   order, and results keep their bits. Only integer updates that commute exactly may pass each other.
//! - No operation runs on operands that the kernel would not have given it, so exception flags are kept too.
//! - The machine and the typical sizes steer choices, and never decide what is legal. A schedule is correct for any
//!   sizes, and on any number of threads up to the machine's.
#![forbid(unsafe_code)]

mod analysis;
mod context;
mod cost;
pub mod grid;
mod machine;
mod show;
mod strategy;
mod tree;

pub use analysis::has_dependences;
pub use machine::{Costs, Machine, Timing};
pub use strategy::{Workload, schedule};
pub use tree::{Lanes, Node, Rows, Schedule, Span, Work};
