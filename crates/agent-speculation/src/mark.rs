//! Tells whether a later visit is of the same call of a loop, and how far that has come.

use crate::state::{Thread, value_at};
use outboard_agent_process::memory;
use outboard_translate::{Anchor, Carried, Guess, Home, Plan, Span};

pub struct Mark {
    stack_pointer: u64,
    /// A value that steps, and what it was.
    counter: Option<(Carried, u64)>,
}

fn value_of(carried: &Carried, thread: &Thread) -> u64 {
    match carried.home {
        Home::Register(span) => value_at(&thread.registers, span),
        Home::Memory(location) => {
            let bytes = memory::copy(location.bytes(&thread.anchors()).start as usize, location.len as usize);
            value_at(&bytes, Span { start: 0, len: bytes.len() as u32 })
        }
    }
}

impl Mark {
    pub(crate) fn new(plan: Option<&Plan>, thread: &Thread) -> Mark {
        let counter = plan
            .iter()
            .flat_map(|plan| &plan.carried)
            .map(|(own, _)| *own)
            .filter(|own| !matches!(own.home, Home::Memory(location) if location.anchor == Anchor::Pointer))
            .find(|own| matches!(own.guess, Guess::Stepped(1..)));
        Mark {
            stack_pointer: thread.anchors().stack_pointer,
            counter: counter.map(|own| (own, value_of(&own, thread))),
        }
    }

    pub fn is_in_same_frame(&self, thread: &Thread) -> bool {
        self.stack_pointer == thread.anchors().stack_pointer
    }

    /// Whether the thread may have run just so many iterations since.
    pub fn is_behind(&self, thread: &Thread, iterations: u64) -> bool {
        let has_stepped = |(own, first): &(Carried, u64)| match own.guess {
            Guess::Stepped(step) => {
                (value_of(own, thread) ^ first.wrapping_add(step.wrapping_mul(iterations))) << (64 - 8 * own.span.len)
                    == 0
            }
            Guess::Scouted => true,
        };
        self.is_in_same_frame(thread) && self.counter.as_ref().is_none_or(has_stepped)
    }
}
