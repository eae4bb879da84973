//! A machine with a chunk's view of memory: its callees' frames, its arena, its copies, and the rest.

use crate::arena::Arena;
use crate::machine::Machine;
use crate::output::Output;
use crate::overlay::Overlay;
use crate::setback::Setback;
use crate::territory::Territory;
use outboard_translate::RSP;
use outboard_translate::interface::{Anchor, Bias, WindowUse};
use outboard_translate::layout::Window;
use std::ops::Range;

const RED_ZONE: u64 = 128;

pub struct Sandbox {
    pub machine: Machine,
    pub overlay: Overlay,
    pub arena: Arena,
    pub output: Output,
    pub territory: Territory,
    /// The original address at which callees' frames end.
    pub boundary: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    Stack,
    Arena,
    Shared,
}

/// An access that has missed its window.
pub struct Miss {
    pub anchor: i64,
    pub bias: i64,
    /// What the window's members touch, at the original's addresses.
    pub bytes: Range<u64>,
}

impl Miss {
    /// The least and the greatest anchor with which all members are inside these bytes.
    pub fn anchors_within(&self, bytes: &Range<u64>) -> (i64, i64) {
        let (below, above) = (self.bytes.start.saturating_sub(bytes.start), bytes.end.saturating_sub(self.bytes.end));
        (self.anchor.saturating_sub_unsigned(below), self.anchor.saturating_add_unsigned(above))
    }

    /// A window on bytes whose copies are `delta` away.
    pub fn window_on(&self, bytes: &Range<u64>, delta: i64) -> Window {
        let (low, high) = self.anchors_within(bytes);
        Window { low, high, floor: low, ceiling: high, delta: delta.wrapping_add(self.bias), ..Window::CLOSED }
    }
}

pub fn common(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

pub fn joined(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}

pub fn holds(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl Sandbox {
    pub fn new() -> Option<Sandbox> {
        let machine = Machine::new()?;
        let ([pool, _], arena) = (machine.pools(), Arena::new(machine.arena()));
        Some(Sandbox {
            overlay: Overlay::new(pool),
            arena,
            output: Output::default(),
            machine,
            territory: Territory::default(),
            boundary: 0,
        })
    }

    pub fn bias_of(&self, window: &WindowUse) -> i64 {
        match window.bias {
            Bias::None => 0,
            Bias::Stack => self.machine.context().to_original,
            Bias::ThreadPointer => self.machine.context().thread_pointer as i64,
            Bias::Absolute(address) => address as i64,
        }
    }

    pub fn miss(&self, window: &WindowUse, offset: i64) -> Miss {
        let value = |number: Option<u8>| number.map_or(0, |number| self.machine.register(number.into()) as i64);
        let anchor = match window.anchor {
            Anchor { is_computed: true, .. } => self.machine.context().target as i64,
            Anchor { base, index, scale, .. } => {
                value(base).wrapping_add(value(index).wrapping_mul(scale.into())).wrapping_add(offset)
            }
        };
        let (bias, reach) = (self.bias_of(window), window.reach());
        let start = anchor.wrapping_add(bias).wrapping_add(reach.start) as u64;
        Miss { anchor, bias, bytes: start..start.saturating_add(reach.end.abs_diff(reach.start)) }
    }

    /// The zone that the bytes are in, what else around them is, and where the stack's copies are.
    ///
    /// Only what is above the stack pointer counts as stack. A coroutine's may have other data just below it.
    pub fn zone_of(&self, bytes: &Range<u64>) -> Result<(Zone, Range<u64>, i64), Setback> {
        let context = self.machine.context();
        let stack = self
            .machine
            .register(RSP)
            .wrapping_add_signed(context.to_original)
            .saturating_sub(RED_ZONE)
            .min(self.boundary)..self.boundary;
        if holds(self.arena.memory(), bytes) {
            Ok((Zone::Arena, self.arena.memory().clone(), 0))
        } else if holds(&stack, bytes) {
            Ok((Zone::Stack, stack, context.to_private))
        } else if bytes.start >= stack.end {
            Ok((Zone::Shared, stack.end..u64::MAX, 0))
        } else {
            (bytes.end <= stack.start).then_some((Zone::Shared, 0..stack.start, 0)).ok_or(Setback::Fault)
        }
    }

    /// Where callees' frames may have been, given how deep one can be below a checked stack pointer.
    pub fn stack_used(&self, depth: i64) -> Range<u64> {
        let context = self.machine.context();
        context.least_stack_pointer.wrapping_add_signed(context.to_original - depth)..self.boundary
    }
}
