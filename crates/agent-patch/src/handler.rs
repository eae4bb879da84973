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
}
