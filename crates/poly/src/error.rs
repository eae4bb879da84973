//! Why a kernel was not proved safe to run.

use outboard_ir::{ProgramTie, TypeError};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SafetyError {
    #[error(transparent)]
    IllTyped(#[from] TypeError),
    #[error("{0}")]
    TiedToProgram(ProgramTie),
    /// `point` gives each size and loop counter a value at which it does.
    #[error("subscript `{subscript}` leaves `{array}` when {}", assignments(point))]
    OutOfBounds { array: String, subscript: String, point: Vec<(String, i64)> },
    #[error("proving the subscripts in bounds took over {seconds} s")]
    TimedOut { seconds: u64 },
    #[error("the subscripts could not be proved in bounds: {0}")]
    Solver(outboard_isl::Fault),
}

fn assignments(point: &[(String, i64)]) -> String {
    point.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
}
