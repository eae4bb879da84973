//! What keeps a kernel from streaming. Statements and conditions are quoted as the kernel has them.

use outboard_reason::PortabilityReason;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("it cannot stream through hardware row by row: {0}")]
pub struct Unstreamable(pub Obstacle);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("the loop `{counter}` fits neither the rows nor the columns of a stream, and is too long to unroll")]
    LoopFitsNoAxis { counter: String },
    #[error("the bounds of the loop `{counter}` change with an outer loop")]
    BoundsVary { counter: String },
    #[error("the loop `{counter}` has more than {limit} steps")]
    LoopTooLong { counter: String, limit: i64 },
    #[error("unrolling `{statement}` gives more than {limit} statements")]
    TooManyStatements { statement: String, limit: usize },
    #[error("the condition `{condition}` does not pick a few rectangles")]
    IrregularCondition { condition: String },
    #[error("`{statement}` does not store along rows and columns")]
    IrregularStore { statement: String },
    #[error("in `{statement}`, `{array}` {why}")]
    Load { statement: String, array: String, why: LoadObstacle },
    #[error("the table in `{statement}` has over {limit} cells")]
    TableTooLarge { statement: String, limit: i64 },
    #[error("`{statement}` needs a value before the stream gets to it")]
    NeedsLaterValue { statement: String },
    #[error("`{statement}` calls `{function}`, which has no Verilog")]
    NoVerilog { statement: String, function: String },
    #[error(transparent)]
    NotPortable(#[from] PortabilityReason),
    #[error("its line buffers and tables need {} Kibit of block RAM, and the limit is {}", bits >> 10, limit >> 10)]
    TooMuchMemory { bits: u64, limit: u64 },
    #[error("it needs about {luts} LUTs, and the limit is {limit}")]
    TooManyLuts { luts: u64, limit: u64 },
    #[error("it would take more than {limit} modules")]
    TooManyModules { limit: usize },
}

/// Why the values of one load cannot reach it. The wording follows the array's name.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum LoadObstacle {
    #[error("is not at a fixed distance from where it was stored")]
    DistanceVaries,
    #[error("is read in another order than it was stored")]
    OtherOrder,
    #[error("is stored at a subscript that is not linear")]
    StoreNotLinear,
    #[error("is not read along rows and columns, and is too large to keep as a table")]
    TooLargeForTable,
}

impl From<Unstreamable> for outboard_engine_api::Error {
    fn from(error: Unstreamable) -> outboard_engine_api::Error {
        outboard_engine_api::Error::engine(error)
    }
}
