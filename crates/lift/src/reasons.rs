//! Reasons for declining that other code tells apart, or that are given in several places.

/// Part of the reason for declining a nest that keeps a value in flight across its site. Another site may do.
pub const CARRIED: &str = "depends on the previous iteration in a way that is not a fixed step, as in a linked list";

/// The reason for declining a nest without effect. It may have one in a larger call.
pub const NO_STORES: &str = "it stores nothing, so it is at most one long sum or search, whose order must be kept";

pub const UNPROVED: &str = "its loop counters could not be proved to move in fixed steps";
pub const TARGET_VARIES: &str = "the function or `switch` case that it picks changes from one iteration to the next";
pub const EXIT_ON_DATA: &str = "a loop's exit depends on data";
pub const MISALIGNED: &str = "it has a vector access that faults unless aligned, and that may not be";
