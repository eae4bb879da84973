//! The registers and stack slots that a launch moves on.

use outboard_contract::{Binding, Bound, Cell, Guard, Machine};

/// A new value for the first `len` bytes of a cell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Change {
    pub cell: Cell,
    pub len: usize,
    pub bits: u64,
}

/// A value for each array, of which those of carried cells count.
pub struct Carried {
    pub before: Vec<u64>,
    pub after: Vec<u64>,
}

impl Carried {
    /// The carried cells' present values, at which the launch is pointed. `None` if one cannot be read.
    pub fn bind(guard: &Guard, context: &impl Machine, bound: &mut Bound) -> Option<Carried> {
        let value = |(array, binding): &(outboard_ir::Array, Binding)| match binding {
            Binding::Cell(cell) => context.cell(*cell, array.ty.bytes()),
            _ => Some(0),
        };
        let before: Vec<u64> = guard.arrays.iter().map(value).collect::<Option<_>>()?;
        let mut carried = Carried { after: before.clone(), before };
        point_at(guard, bound, &mut carried.after);
        Some(carried)
    }
}

/// Has the launch keep its carried cells in `values`, which has one for each array.
pub fn point_at(guard: &Guard, bound: &mut Bound, values: &mut [u64]) {
    let first = values.as_mut_ptr();
    for (at, _) in guard.arrays.iter().enumerate().filter(|(_, (_, binding))| matches!(binding, Binding::Cell(_))) {
        bound.arguments[bound.first_array + at] = first.wrapping_add(at).expose_provenance() as u64;
    }
}

/// The cells after `count` iterations. `values` has one for each array.
pub fn changes(guard: &Guard, context: &impl Machine, count: u64, values: &[u64]) -> Vec<Change> {
    stepped(guard, context, count).chain(carried(guard, values)).collect()
}

pub fn stepped(guard: &Guard, context: &impl Machine, count: u64) -> impl Iterator<Item = Change> {
    guard.steps.iter().map(move |step| {
        let bits = context.cell(step.cell, step.ty.bytes()).unwrap_or(0);
        let bits = bits.wrapping_add((step.stride as u64).wrapping_mul(count)) & step.ty.mask();
        Change { cell: step.cell, len: step.ty.bytes(), bits }
    })
}

pub fn carried(guard: &Guard, values: &[u64]) -> impl Iterator<Item = Change> {
    guard.arrays.iter().zip(values).filter_map(|((array, binding), bits)| match binding {
        Binding::Cell(cell) => Some(Change { cell: *cell, len: array.ty.bytes(), bits: *bits }),
        _ => None,
    })
}
