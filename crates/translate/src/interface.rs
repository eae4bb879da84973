//! What translated code asks of its runtime: the exits by which it leaves, and the windows that it has checked.

use crate::decode::{Barrier, Operation};
use crate::graph::NodeId;
use std::ops::Range;

pub type WindowId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// Loads from memory that the loop does not write. The window grows to the hull of their addresses.
    Hull,
    /// The same, and the addresses keep to a stride.
    Strided,
    /// The window is a part of the chunk's own copy of memory, where each byte is marked.
    Marked,
    /// The same, where all bytes are marked already, as scratch is once it has been filled.
    Owned,
    /// The window is in callees' frames.
    Stack,
    /// The window is the chunk's blocks from `malloc`.
    Arena,
    /// The window grows as a hull does, within either kind of memory.
    Observed,
}

impl Class {
    pub fn is_copy(self) -> bool {
        matches!(self, Class::Marked | Class::Owned)
    }
}

/// What an anchor leaves out of an address, apart from a displacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bias {
    None,
    /// The anchor has the private stack pointer.
    Stack,
    ThreadPointer,
    /// The anchor is zero.
    Absolute(u64),
}

/// The sum of up to two registers, by their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor {
    pub base: Option<u8>,
    pub index: Option<u8>,
    pub scale: u32,
    /// Whether values from memory are added. The code then leaves the sum in the context's `target` at a miss.
    pub is_computed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub node: NodeId,
    pub displacement: i64,
    pub len: u32,
    pub reads: bool,
    pub writes: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timing {
    #[default]
    InChunk,
    /// The chunk waits for its turn before the first access.
    InTurn,
    /// The accesses are made at the commit. A hull is recorded by the chunk, and a marked window used by the replay.
    AtCommit,
}

#[derive(Clone, Debug)]
pub struct WindowUse {
    pub class: Class,
    pub timing: Timing,
    pub anchor: Anchor,
    pub bias: Bias,
    pub members: Vec<Member>,
    pub opening: Opening,
    /// Whether a hull grows by [`SLACK`] more than it must, so that it has to less often.
    pub has_slack: bool,
    /// Whether its checks are fewer than usual, so that it may claim what lies between two arrays.
    pub is_lean: bool,
    /// Whether the plan relies on its stores not reaching callees' frames.
    pub avoids_stack: bool,
    /// Windows without code, which keep what this one was open on before.
    pub spares: Range<WindowId>,
}

pub const SLACK: i64 = 1024;
/// How far a claim with slack may reach past the last byte that was loaded.
pub const SLACK_REACH: u64 = SLACK as u64 + 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    /// By a check before its accesses.
    AtAccess,
    /// By checks around an inner loop, which was seen to go round about so often. The step is zero if it is not known.
    ForStream { step: i64, trips: u64 },
    /// By a check of its base before an inner loop, and of its index before its accesses. It is open from index zero on.
    ForTable,
    /// By the runtime, before the chunk begins.
    AtStart,
}

impl WindowUse {
    pub fn new(class: Class, timing: Timing, anchor: Anchor, bias: Bias, members: Vec<Member>) -> WindowUse {
        WindowUse {
            class,
            timing,
            anchor,
            bias,
            members,
            opening: Opening::AtAccess,
            has_slack: false,
            is_lean: false,
            avoids_stack: false,
            spares: 0..0,
        }
    }

    /// How far apart the anchors are that lie between two that are checked.
    pub fn step(&self) -> i64 {
        if let Opening::ForStream { step, .. } = self.opening { step } else { 0 }
    }

    /// The bytes that its members touch, from the anchor.
    pub fn reach(&self) -> Range<i64> {
        let start = self.members.iter().map(|member| member.displacement).min().unwrap_or(0);
        start..self.members.iter().map(|member| member.displacement + i64::from(member.len)).max().unwrap_or(0)
    }

    pub fn is_hull(&self) -> bool {
        matches!(self.class, Class::Hull | Class::Strided)
    }
}

/// Why a chunk cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    LoopEnds,
    /// It leads from this instruction to code that has not been translated.
    NewPath(NodeId),
    Barrier(Barrier, NodeId),
    /// The replay has found that a branch goes the other way.
    Misguessed(NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It has reached its limit of iterations, or the end of its log.
    Finished,
    Stopped(Stop),
    /// The anchor plus `offset` is outside the window. If it `ends_stream`, so may be all addresses up to there.
    Miss {
        window: WindowId,
        offset: i64,
        ends_stream: bool,
    },
    /// The window's base is another than it was.
    NewTable(WindowId),
    /// The stack pointer, or this register that is to become it, is below its limit.
    Deeper {
        register: u8,
    },
    /// The runtime is to carry out a string instruction, a routine or a system call.
    Bulk {
        node: NodeId,
        operation: Operation,
        timing: Timing,
        is_exact: bool,
    },
    /// The runtime may have a proved kernel run from the plan's site with this number.
    Kernel {
        site: usize,
        is_exact: bool,
    },
    /// The rest are those of observation. The window's load is about to read what an earlier iteration wrote.
    CarriedRead(WindowId),
    /// Some block has run very often since it last came here.
    Pulse,
    /// Code is wanted for the link with this number.
    Link(usize),
    /// This register holds an address in the arena. It is about to be taken apart, or else set against the `rival`.
    Arithmetic {
        node: NodeId,
        register: u8,
        rival: Option<Rival>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rival {
    Register(u8),
    Operand(WindowId),
}
