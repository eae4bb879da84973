//! The only way from this layer into the code above it.

use crate::Context;

pub trait SiteHandler: Sync {
    /// Runs some iterations of the loop or none, and moves the context on. It is called on a spare stack, with every
    /// signal blocked, so it must return soon.
    fn visit(&self, context: &mut Context) -> AfterVisit;

    /// Whether it is counting visits, so that none may be skipped.
    fn needs_every_visit(&self) -> bool;
}

#[derive(Default)]
pub struct AfterVisit {
    /// Whether to let signals in and then visit again. Otherwise the original goes on.
    pub visits_again: bool,
    /// What the iterations have set `errno` to.
    pub errno: Option<i32>,
    /// Whether the rest of the call runs in the loop's copy, and so makes no more visits. The site must have one.
    pub uses_copy: bool,
    /// Set if the original is timed from here, up to the next visit or to the copy's end, to the most that may take.
    pub timed_nanos: Option<u64>,
}
