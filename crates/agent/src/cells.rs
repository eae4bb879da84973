//! The registers and stack slots that a launch moves on.

use crate::context::Context;
use outboard_contract::{Binding, Bound, Cell, Guard, Machine};

/// A cell, its length and its bits.
pub type Change = (Cell, usize, u64);

/// A value for each array, of which those of carried cells count.
pub struct Carried {
    pub before: Vec<u64>,
    pub after: Vec<u64>,
}

impl Carried {
    /// The carried cells' present values, at which the launch is pointed. `None` if one cannot be read.
    pub fn bind(guard: &Guard, context: &Context, bound: &mut Bound) -> Option<Carried> {
        let value = |(array, binding): &(outboard_ir::Array, Binding)| match binding {
            Binding::Cell(cell) => context.cell(*cell, array.ty.bytes()),
            _ => Some(0),
        };
        let before: Vec<u64> = guard.arrays.iter().map(value).collect::<Option<_>>()?;
        let mut carried = Carried { after: before.clone(), before };
        for (at, _) in guard.arrays.iter().enumerate().filter(|array| matches!(array.1.1, Binding::Cell(_))) {
            bound.arguments[bound.first_array + at] = carried.after.as_mut_ptr().wrapping_add(at) as u64;
        }
        Some(carried)
    }
}

/// The cells after `count` iterations. `values` has one for each array.
pub fn changes(guard: &Guard, context: &Context, count: u64, values: &[u64]) -> Vec<Change> {
    stepped(guard, context, count).chain(carried(guard, values)).collect()
}

pub fn stepped(guard: &Guard, context: &Context, count: u64) -> impl Iterator<Item = Change> {
    guard.steps.iter().map(move |step| {
        let bits = context.cell(step.cell, step.ty.bytes()).unwrap_or(0);
        (step.cell, step.ty.bytes(), bits.wrapping_add((step.stride as u64).wrapping_mul(count)) & step.ty.mask())
    })
}

pub fn carried(guard: &Guard, values: &[u64]) -> impl Iterator<Item = Change> {
    guard.arrays.iter().zip(values).filter_map(|((array, binding), bits)| match binding {
        Binding::Cell(cell) => Some((*cell, array.ty.bytes(), *bits)),
        _ => None,
    })
}
