//! The loads that were read as indices. The guard must keep each of them so.

use crate::symbolic::value::Val;
use outboard_contract::Table;
use outboard_ir::Index;
use outboard_isl::Set;
use std::collections::HashMap;

/// A load that is taken to read evenly spaced row pointers or indices.
#[derive(Clone)]
pub struct RowLoad {
    pub instruction: u64,
    pub domain: Set,
    pub entry: Index,
    pub table: Table,
}

/// A load from a fixed address that was read as an input.
#[derive(Clone)]
pub struct InputLoad {
    pub place: usize,
    pub input: usize,
}

#[derive(Clone, Default)]
pub struct IndexLog {
    pub row_loads: Vec<RowLoad>,
    /// They are listed because the difference of two such loads no longer mentions the input.
    pub input_loads: Vec<InputLoad>,
    /// The indices of choices and of loops' last values, which are costly to work out. They are forgotten with the rest
    /// of the log, because they rest on the same assumptions.
    pub(super) joined: HashMap<Val, Option<Index>>,
}
