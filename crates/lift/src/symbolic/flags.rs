//! The arithmetic flags, kept as the operation that set them.

use super::value::Val;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flags {
    Unknown,
    Compare(Val, Val),
    /// `inc` and `dec` do not set the carry.
    Add {
        a: Val,
        b: Val,
        sum: Val,
        carries: bool,
    },
    /// Only the zero and sign flags are known.
    Result(Val),
    /// Whether `a < b`, `a <= b`, `b < a` and `b <= a`.
    Float([Val; 4]),
    Either(Val, Box<[Flags; 2]>),
}

/// What a test of the flags asks of two integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    Less,
    /// Less, when both are read without a sign.
    Below,
}
