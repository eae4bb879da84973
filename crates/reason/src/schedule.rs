//! Why no faster order was found for a kernel's loops.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum ScheduleReason {
    /// The statements depend on each other in a way that fits none of the loop orders that Outboard can write.
    #[error("no order was found for its loops")]
    NoOrderFound,
    /// A reordered loop would have no first or last iteration that can be computed beforehand.
    #[error("the bounds of a loop could not be found")]
    LoopBoundsNotFound,
    /// The nest is too large to analyse in good time. A build with less unrolling has fewer statements.
    #[error("it has over {limit} statements, if each case of a condition counts as one")]
    TooManyStatements { limit: usize },
    /// One step of a chain of library calls is too large to be fused with the others.
    #[error("one of its rows has too many loops")]
    TooManyLoopsInRow,
    /// The search for a faster order was stopped. On a machine that is less busy it may finish.
    #[error("finding a faster order for its loops took over {seconds} s")]
    SchedulingTimedOut { seconds: u64 },
    /// The solver for integer constraints gave up on the nest, and the message says on what.
    #[error("no faster order could be found for its loops ({message})")]
    SchedulingSolverFailed { message: String },
}
