//! What the agent and the worker tell each other.

use crate::hook::Order;
use crate::{Binary, CheckNews, CheckOrder, Evidence, Guard, Machine, Portable, Record, Refusal, Site, Stores};
use outboard_planner::Placement;
use outboard_reason::{AgentReason, Reason};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The CPU time between samples. Linux checks CPU timers at its own tick, which is this long at the common 250 Hz.
pub const TICK_NANOS: u64 = 4_000_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// Tells the kernels of a site apart.
    pub id: u32,
    /// Whether an earlier run has compared the kernel with the original.
    pub is_trusted: bool,
    /// From an earlier run, for calls whose iterations are too long to be timed cheaply.
    pub original_rates: OriginalRates,
    /// Whether that run had the same command line, and so probably the same sizes.
    pub are_rates_alike: bool,
    /// Whether it is the first kernel of a loop that has had much of the program's time.
    pub is_major: bool,
    pub site: Site,
    /// What the proof read in the site's own module.
    pub evidence: Evidence,
    /// The C library functions that the proof took at their word.
    pub imports: Vec<String>,
    pub guard: Guard,
    pub binary: Binary,
    /// Kernels with the same arguments that store to temporaries only. They run first, and may call the launch off.
    pub preludes: Vec<Binary>,
    /// If the kernel is right only for data without NaNs: another with the same arguments, which escapes if it finds
    /// one.
    pub nan_scan: Option<Binary>,
    /// The cells that a launch writes. It lists no reads.
    pub written: crate::AccessSets,
    /// Arrays whose old values the kernel does not read.
    pub write_only: Vec<usize>,
    /// Present unless the kernel may always store straight into the program's memory.
    pub stores: Option<Stores>,
    /// The guard and the kernel as one function, for short calls. See [`crate::short`].
    pub short: Option<Binary>,
    /// Present if the run has other engines. The error says why they cannot have it.
    pub portable: Option<Result<Portable, Reason>>,
}

/// A thread's state at a site.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub module_base: u64,
    pub registers: Vec<u8>,
    /// The top of the stack, and what the registers point at.
    pub memory: Vec<(u64, Vec<u8>)>,
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}

impl Machine for Snapshot {
    fn register(&self, offset: usize, len: usize) -> u64 {
        self.registers.get(offset..offset + len).map_or(0, little_endian)
    }

    fn load(&self, address: u64, len: usize) -> Option<u64> {
        let within = |(start, bytes): &(u64, Vec<u8>)| {
            bytes.get(address.checked_sub(*start)? as usize..)?.get(..len).map(little_endian)
        };
        self.memory.iter().find_map(within)
    }

    fn module_base(&self) -> u64 {
        self.module_base
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub address: u64,
    /// The top of the stack, in which to look for callers.
    pub stack: Vec<u64>,
    pub stack_pointer: u64,
    pub frame_pointer: u64,
    pub thread: i32,
    /// Clock ticks that this sample stands for.
    pub weight: u32,
}

/// Sites are named by their address in the process.
#[derive(Debug, Serialize, Deserialize)]
pub enum ToWorker {
    /// The first message, and the answer to [`ToAgent::SendMaps`].
    Maps {
        program: Vec<u8>,
        maps: Vec<u8>,
    },
    Samples(Vec<Sample>),
    /// A watched site was reached, or no guard at the site admitted this entry.
    Snapshot {
        site: u64,
        snapshot: Snapshot,
        refusal: Option<Refusal>,
    },
    Memory {
        address: u64,
        bytes: Vec<u8>,
    },
    Called(Record),
    /// A chain or pipeline is no longer used. It is named by its counters.
    Dropped {
        counters: usize,
        reason: AgentReason,
    },
    /// The site is left alone from now on.
    GaveUp {
        site: u64,
        reason: AgentReason,
    },
    Judged {
        site: u64,
        judgement: Judgement,
    },
    Checked {
        site: u64,
        news: CheckNews,
    },
    /// The original has been timed anew.
    Timed {
        site: u64,
        rates: OriginalRates,
    },
}

/// How long a loop's original takes for its work, in the classes of calls in which it has been timed.
pub type OriginalRates = Vec<(usize, u64)>;

/// What the agent has found out about a kernel. After any but the first, the kernel is no longer used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Judgement {
    /// The plan with this id gave the original's results: those of a recording, or else of a run beside it.
    Same {
        id: u32,
        as_recorded: bool,
    },
    /// It gave other results. `is_certain` says that no other thread or process can have been the cause.
    Differs {
        is_certain: bool,
    },
    /// Every attempt to compare it with the original failed.
    Incomparable,
    EscapesTooOften,
    MetNans,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToAgent {
    SendMaps,
    Calls(Order),
    Read {
        address: u64,
        len: usize,
    },
    /// Send one snapshot from this site.
    Watch {
        module_base: u64,
        site: Site,
        /// Offsets of code. If given, the snapshot waits for a tick in there, so that a long call is the likeliest.
        after: Option<(u64, u64)>,
    },
    /// The site's first kernel is being compiled. Meanwhile, record the original for it to be compared with.
    Record {
        site: u64,
        guard: Box<Guard>,
        outer_block: u64,
        /// As in [`Plan`].
        is_major: bool,
    },
    /// `counters` says where in the session to count this site's launches.
    Install {
        module_base: u64,
        plan: Box<Plan>,
        placement: Placement,
        counters: usize,
    },
    /// Run the loop with checks, for as long as that pays.
    Check(Box<CheckOrder>),
    /// The latest translation holds nothing that is excluded.
    Approve {
        site: u64,
    },
    StopChecking {
        site: u64,
    },
    /// Send a sample with much more of the stack.
    SampleDeeper,
    /// No more kernels will come: send no snapshots, and restore the code if the site has none.
    Settle {
        site: u64,
    },
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).unwrap_or_default()
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
