//! The choices that one attempt at a proof makes. None can make a kernel wrong, as each is proved or guarded.

use crate::symbolic::vars::plain_of;
use outboard_control_flow::Location;
use outboard_ir::Index;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The default is the cheapest attempt, and gives the best kernel where it works. `search::remedies` changes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hints {
    /// Passes through the outer loop's body per iteration: two where buffers are swapped.
    pub period: usize,
    /// A snapshot with fewer iterations left is too late.
    pub least_iterations: u64,
    /// Whether addresses may come from tables.
    pub row_tables: bool,
    /// The instructions whose loads go into addresses.
    pub index_loads: BTreeSet<u64>,
    /// The instructions that load from tables whose entries are not evenly spaced.
    pub uneven_tables: BTreeSet<u64>,
    /// Whether a register that is written in 32 bits is followed in 32 bits.
    pub narrow_counters: bool,
    /// Whether the fields of structs are told apart by their sizes.
    pub fields: bool,
    /// Whether accesses whose ranges interleave are one array.
    pub whole_ranges: bool,
    /// Addresses in the first snapshot that are array elements, even where the code names them directly.
    pub arrays: Vec<Range<i64>>,
    /// Where calls and jumps through pointers go.
    pub targets: BTreeMap<Location, u64>,
    /// Instructions that cannot be lifted. The paths through them count as outside the nest.
    pub left_out: BTreeSet<Location>,
    /// Whether a branch on data that leaves a loop is taken to go as the snapshot's data suggests.
    pub rare_exits: bool,
    /// Whether two keys that an innermost loop compares are taken to be equal, as in a merge of two sorted lists.
    pub keys_match: bool,
    /// Branches on data that a sample of the data takes one way, and whether that is to jump.
    pub biased_branches: BTreeMap<Location, bool>,
    /// Whether no branch is taken to be rare that a predicate can express.
    pub cautious: bool,
    /// Whether copies of a statement count as one only if no two NaNs could tell them apart.
    pub keeps_operand_order: bool,
}

impl Default for Hints {
    fn default() -> Hints {
        Hints {
            period: 1,
            least_iterations: 0,
            row_tables: false,
            index_loads: BTreeSet::new(),
            uneven_tables: BTreeSet::new(),
            narrow_counters: false,
            fields: false,
            whole_ranges: false,
            arrays: Vec::new(),
            targets: BTreeMap::new(),
            left_out: BTreeSet::new(),
            rare_exits: false,
            keys_match: false,
            biased_branches: BTreeMap::new(),
            cautious: false,
            keeps_operand_order: false,
        }
    }
}

impl Hints {
    /// Whether the address is the same in every iteration, and is not known to be part of an array.
    pub fn is_fixed_address(&self, address: &Index) -> bool {
        plain_of(address).as_constant().is_some_and(|at| !self.arrays.iter().any(|range| range.contains(&at)))
    }
}
