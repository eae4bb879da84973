//! Reorders a kernel for caches, threads and vectors.
//!
//! Invariants:
//! - Every two instances that touch one cell, where one of them writes it, keep their order. So each sum keeps its
//!   order, and results keep their bits. Only integer updates that commute exactly may pass each other.
//! - No operation runs on operands that the kernel would not have given it, so exception flags are kept too.
//! - Choices follow from dependences, strides and extents. Typical sizes steer them, and any sizes are correct.
#![forbid(unsafe_code)]

mod band;
mod dependence;
pub mod grid;
mod in_order;
mod leaf;
mod lockstep;
mod lower;
mod piece;
mod plan;
mod points;
mod rows;
mod shape;
mod solver;
mod sums;
mod tiles;
mod tree;

pub use in_order::schedule_in_order;
pub use rows::schedule_rows;
pub use tree::{Lanes, Node, Rows, Schedule, Span, Work};

use outboard_ir::Kernel;
use outboard_isl::{Failure, within};
use outboard_reason::ScheduleReason;
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(4);

/// What the schedule is tuned for.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub vector_bytes: usize,
    pub vector_registers: usize,
    pub l1_bytes: usize,
    pub l2_bytes: usize,
    pub threads: usize,
}

/// `typical` has a value for each of the kernel's sizes.
pub fn schedule(kernel: &Kernel, typical: &[i64], target: &Target) -> Result<Schedule, ScheduleReason> {
    let context = plan::Context::new(kernel, typical, target);
    if let Some(schedule) = points::schedule(&context) {
        return Ok(schedule);
    }
    let general = |kernel: &Kernel| {
        let context = plan::Context::new(kernel, typical, target);
        lower::lower(&context, plan::outer(&context, plan::Group::of(&context)?, false)?)
    };
    within_limit(|| lockstep::schedule(kernel, typical, target, &general)?.map_or_else(|| general(kernel), Ok))
}

fn within_limit<T>(work: impl FnOnce() -> Result<T, ScheduleReason>) -> Result<T, ScheduleReason> {
    within(TIME_LIMIT, work).map_err(|failure| match failure {
        Failure::OutOfTime => ScheduleReason::SchedulingTimedOut { seconds: TIME_LIMIT.as_secs() },
        Failure::Other(why) => ScheduleReason::SchedulingSolverFailed { message: why.to_string() },
    })?
}
