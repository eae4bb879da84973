//! The contract between the agent, the worker and compiled kernels.
//!
//! Invariants:
//! - A kernel runs only with arguments from [`Guard::bind`], so every assumption of its proof was just checked.
//! - A snapshot is a hint. A stale or wrong one can cost speed, never a result.
//! - Both ends come from one build, so these types have no stable encoding.
#![forbid(unsafe_code)]

mod binary;
mod call;
mod footprint;
pub mod gap;
mod guard;
pub mod hook;
mod message;
mod portable;
pub mod short;
mod stores;
mod traffic;
mod work;

pub use binary::{Binary, Slot};
pub use call::{
    Argument, Buffer, Call, Image, MAX_MARGIN, MAX_VALUES_BYTES, Numbering, Parameter, Record, Role, Values,
};
pub use footprint::Footprint;
pub use gap::Gap;
pub use guard::{
    Admitted, Binding, Bound, Cell, ERRNO_BYTES, Evidence, Guard, Input, Machine, Refusal, Source, Step, Table, vars,
};
pub use message::{Judgement, Plan, Sample, Site, Snapshot, TICK_NANOS, ToAgent, ToWorker, decode, encode, registers};
pub use portable::{Portable, Route, Venue};
pub use stores::Stores;
pub use traffic::{Cover, Touched, Traffic};
pub use work::{Weights, Work};
