//! The strategy that takes any kernel.
//!
//! Statements that do not depend on each other in a cycle get loops of their own. Each cycle's outer band is tiled
//! and shared between threads. Inside a tile, loops that carry a cycle go outermost until each statement is alone, and
//! the statement then gets its cheapest block of registers.
//!
//! `order` makes these choices, with `shape`, `sums` and `tiles`, and gives a `plan`. `lower` and `leaf` write it out.

mod leaf;
mod lower;
mod order;
mod plan;
mod shape;
mod sums;
mod tiles;

use crate::analysis::Group;
use crate::context::Context;
use crate::machine::Machine;
use crate::tree::{Node, Schedule};
use outboard_ir::{Array, Kernel};
use outboard_reason::ScheduleReason;

pub fn schedule(kernel: &Kernel, typical: &[i64], machine: &Machine) -> Result<Schedule, ScheduleReason> {
    let context = Context::new(kernel, typical);
    lower::lower(&context, machine, order::outer(&context, machine, Group::of(&context)?, false)?)
}

/// Loops for one thread, without tiles. Their panels are added to those given.
pub fn untiled(context: &Context, machine: &Machine, panels: &mut Vec<Array>) -> Result<Vec<Node>, ScheduleReason> {
    lower::lower_alone(context, machine, order::inner(context, machine, Group::of(context)?)?, panels)
}
