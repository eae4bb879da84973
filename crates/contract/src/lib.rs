//! The contract between the agent, the worker and compiled kernels.
//!
//! Invariants:
//! - A kernel runs only with arguments from [`Guard::bind`], so every assumption of its proof was just checked.
//! - A snapshot is a hint. A stale or wrong one can cost speed, never a result.
//! - Both ends come from one build, so these types have no stable encoding.
#![forbid(unsafe_code)]

mod access_sets;
mod binary;
mod call;
mod checking;
mod footprint;
pub mod glue;
mod guard;
pub mod hook;
mod message;
mod portable;
pub mod registers;
pub mod short;
mod site;
mod stores;
#[cfg(test)]
mod tests;
mod work;

pub use access_sets::{AccessSets, Cover, Touched};
pub use binary::{Binary, Slot};
pub use call::{
    Argument, Buffer, Call, Image, MAX_MARGIN, MAX_VALUES_BYTES, Numbering, Parameter, Record, Role, Values,
};
pub use checking::{CheckNews, CheckOrder};
pub use footprint::Footprint;
pub use glue::GlueCode;
pub use guard::{
    Admitted, Binding, Bound, Cell, ERRNO_BYTES, Evidence, Guard, Input, Machine, Refusal, Source, Step, Table, vars,
};
pub use message::{Judgement, OriginalRates, Plan, Sample, Snapshot, TICK_NANOS, ToAgent, ToWorker, decode, encode};
pub use portable::Portable;
pub use site::{Body, Site};
pub use stores::Stores;
pub use work::{Weights, Work};
