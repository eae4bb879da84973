//! Why a computation with isl was abandoned.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("the solver ran out of time")]
    OutOfTime,
    #[error(transparent)]
    Fault(Fault),
}

/// A question that isl could not answer, however long it was given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// In isl's own words.
    #[error("{message}")]
    Reported { message: String },
    #[error("isl gave no result")]
    NoResult,
    #[error("a minimum or maximum has no operands")]
    EmptyExtreme,
    #[error("a constraint uses a variable that its set lacks")]
    UnknownVariable,
    #[error("a coefficient is not a number")]
    NotANumber,
}
