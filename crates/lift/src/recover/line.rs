//! A statement on its way into a kernel.

use outboard_ir::Statement;
use outboard_isl::Set;

/// A statement that reads memory and stores at one instant. Until the kernel is written, an access to a region
/// has one subscript, its offset in bytes, and an access to a temporary has none.
#[derive(Clone)]
pub struct Line {
    /// The scopes around it, outermost first.
    pub path: Vec<usize>,
    pub order: Order,
    pub domain: Set,
    pub statement: Statement,
}

/// When something happens within an iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order {
    pub place: usize,
    /// Among the stores at that place.
    pub rank: usize,
}

impl Order {
    pub fn start_of(place: usize) -> Order {
        Order { place, rank: 0 }
    }

    pub fn end_of(place: usize) -> Order {
        Order { place, rank: usize::MAX }
    }
}
