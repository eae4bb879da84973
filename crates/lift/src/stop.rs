//! Why an attempt ends without a kernel. A stop says what was found, and `search::remedies` decides what to do.

use outboard_control_flow::{Location, NodeId};
use outboard_reason::LiftReason;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub type Lifting<T> = Result<T, Stop>;

#[derive(Clone, Debug)]
pub enum Stop {
    /// The nest was about to end.
    TooLate,
    /// Nothing more is known than the reason.
    Decline(LiftReason),
    /// An address, an exit or a length is no affine function of the counters. It comes from the loads of these
    /// instructions, which may read tables.
    NotAffine(LiftReason, BTreeSet<u64>),
    /// A loop's exit is not affine even with tables.
    DataExit(LiftReason),
    /// A call or jump goes to this address in the process. The reason holds if it cannot be followed there.
    Follow(u64, LiftReason),
    /// Gathers take their addresses from the loads of these instructions, not all of which are in the hints.
    IndexLoads(BTreeSet<u64>),
    /// The entries that these instructions load are not evenly spaced.
    UnevenTables(BTreeSet<u64>),
    /// No one kernel serves both the first snapshot and those with these numbers.
    UnfitSnapshots(Vec<usize>),
    /// The outer loop passes pointers round in a cycle of this length.
    RotatesPointers(usize),
    /// An array is read in several sizes.
    MixedSizes,
    /// These branches seem always to go one way.
    BiasedBranches(BTreeMap<Location, bool>),
    /// The guard finds an overlap in the first snapshot, where the arrays are at these addresses.
    Overlap(Vec<Range<i64>>),
    /// Statements were rolled up whose operands differ in order, and no scan for NaNs can make up for it cheaply.
    NoNanScan,
    /// A branch was guessed to be rare, and after an escape it would not be known which cells the kernel stored to.
    DoubtfulStores,
}

impl Stop {
    /// What to tell the user if no remedy helps. A stop without a reason is only a request for other hints.
    pub fn reason(&self) -> Option<LiftReason> {
        match self {
            Stop::Decline(reason) | Stop::NotAffine(reason, _) | Stop::DataExit(reason) | Stop::Follow(_, reason) => {
                Some(reason.clone())
            }
            Stop::Overlap(_) => Some(LiftReason::ExaminedArraysOverlap),
            _ => None,
        }
    }
}

impl From<LiftReason> for Stop {
    fn from(reason: LiftReason) -> Stop {
        Stop::Decline(reason)
    }
}

/// The part of the code at which an attempt stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Culprit {
    /// An instruction that could not be run. The rest of the nest may be lifted without it.
    Instruction(NodeId),
    Branch(NodeId),
    /// The loop with this header.
    Loop(NodeId),
    /// The instruction at this offset, whose effect could not be put into the kernel.
    Effect(u64),
}
