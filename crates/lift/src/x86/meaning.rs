//! The meanings that the table gives to encodings. Sizes are in bytes.

use outboard_ir::{Op, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Padding and hints. A memory operand is not touched.
    Nothing,
    Jump,
    /// A jump on a condition code.
    Branch,
    Call,
    Return,
    General(General),
    /// `stos` and `movs`.
    String,
    Move(Move),
    /// With the size of a lane.
    Shuffle(Shuffle, usize),
    /// With the size of a lane of the result.
    Packed(Packed, usize),
    Float(Float, Format),
    /// A conversion to an integer truncates.
    Convert {
        from: Type,
        to: Type,
        scalar: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum General {
    Move,
    Extend(Op),
    Address,
    Binary(Op),
    Compare,
    Test,
    /// An addition that leaves the carry alone.
    Step(i8),
    Negate,
    Not,
    AndNot,
    WithCarry(Op),
    Multiply,
    /// Into RAX and RDX, with the operation that gives the upper half.
    WideMultiply(Op),
    Divide,
    Shift(Op),
    Rotate {
        left: bool,
    },
    Set,
    Choose,
    Exchange,
    Push,
    Pop,
    Leave,
    /// Extends the sign of RAX's lower half to this size.
    WidenAccumulator(usize),
    /// Fills RDX with the sign of RAX, at this size.
    SpreadSign(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// An aligned move faults at an address that is not a multiple of its width.
    Whole {
        aligned: bool,
    },
    /// Between registers it keeps the other lanes, and from memory it clears them.
    Scalar(usize),
    /// Always clears the other lanes.
    Low(usize),
    /// To or from this half of the first block.
    Half(usize),
    HighToLow,
    Insert(usize),
    Extract(usize),
    /// One bit for each lane, into a general register.
    Signs(usize),
    ZeroUpper,
}

/// Picks and permutations take their order from an immediate, and look-ups from a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    DuplicateEven,
    DuplicateOdd,
    Broadcast,
    BroadcastBlocks,
    InsertBlocks,
    ExtractBlocks,
    PickBlocks,
    Interleave {
        high: bool,
    },
    /// Half of each block comes from each source.
    PickOfTwo,
    PickOfFour,
    PermuteTwos,
    PermuteFours,
    PermuteHalf {
        high: bool,
    },
    Blend,
    LookUp,
    LookUpInBlock,
    /// `indices` is the operand that holds them.
    LookUpInBoth {
        indices: u32,
    },
    Align,
    AlignBlocks,
    ShiftBlocksRight,
    ShiftBlocksLeft,
    InsertAndClear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packed {
    Bitwise(Op),
    AndNot,
    BlendBySign,
    Lanewise(Op),
    /// Compares the second source with the first.
    Compare(Op),
    Abs,
    /// Multiplies the lower halves of lanes, with the operation that gives the product's upper half.
    WideMultiply(Op),
    Shift(Op),
    Extend {
        op: Op,
        from: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    Lanewise(Op),
    /// Subtracts in even lanes, and adds in odd ones.
    SubAdd,
    /// On neighbouring lanes of one source.
    Pairwise(Op),
    Sqrt,
    Round,
    Compare,
    /// With `signals`, a quiet NaN raises invalid too.
    SetFlags {
        signals: bool,
    },
    /// With the operations of even and odd lanes, and the numbers of the operands that they take.
    Fused([Op; 2], [u32; 3]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub ty: Type,
    /// Whether only the first lane is computed.
    pub scalar: bool,
}
