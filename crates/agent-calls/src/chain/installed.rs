//! The chains that have a kernel, each with all that has been learnt about it.

use crate::floats::INEXACT;
use crate::list::List;
use outboard_agent_mailbox as mailbox;
use outboard_agent_offload::Offloader;
use outboard_agent_process::purse::PURSE;
use outboard_agent_process::session;
use outboard_chooser::{Balance, Contest, Rates, Throughput};
use outboard_contract::ToWorker;
use outboard_contract::hook::{Chain, Storage};
use outboard_ir::Array;
use outboard_reason::AgentReason;
use outboard_shared_memory::session::Counters;
use outboard_team::Loaded;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

/// A kernel is dropped once the library has had to do so many of its launches again, if that is a quarter of all. A
/// judgement of where doing calls twice eats up the gain.
const MOST_REDONE: u64 = 8;

pub static CHAINS: List<Installed> = List::new();

pub struct Installed {
    pub chain: Chain,
    pub kernel: Loaded,
    pub offloader: Option<Offloader>,
    pub counters: &'static Counters,
    pub contest: Contest,
    pub library: Rates,
    pub balance: Balance,
    /// By the wall clock, for other engines to be set against.
    pub on_cores: Throughput,
    launches: AtomicU64,
    /// The flags that the library may raise where the kernel does not. The kernel runs only while they are set anyway.
    pub missed_flags: AtomicU32,
    redone: AtomicU64,
    is_dropped: AtomicBool,
}

/// The caller holds the connection's lock.
pub fn install(mut chain: Chain) -> Result<(), AgentReason> {
    let counters = session::counters(chain.counters).ok_or(AgentReason::TooManyKernelsInRun)?;
    let kernel = Loaded::new(&std::mem::take(&mut chain.binary), |_| None)?;
    CHAINS.push(Installed {
        offloader: Offloader::new(chain.portable.take(), chain.placement, counters),
        missed_flags: if chain.arithmetic.rounds { INEXACT } else { 0 }.into(),
        chain,
        kernel,
        counters,
        contest: Contest::default(),
        library: Rates::default(),
        balance: Balance::default(),
        on_cores: Throughput::default(),
        launches: 0.into(),
        redone: 0.into(),
        is_dropped: false.into(),
    });
    Ok(())
}

/// At each tick.
pub fn end_rests() {
    let woken = CHAINS.iter().filter(|installed| PURSE.allows_risk() && installed.balance.wakes_at(outboard_os::now));
    woken.for_each(|installed| installed.contest.reopen(&installed.library));
}

impl Installed {
    /// A chain that rests takes no calls, so they go straight to the library.
    pub fn takes_calls(&self) -> bool {
        !self.is_dropped.load(Relaxed) && !self.balance.is_resting()
    }

    /// Gives the launch's number, from 1.
    pub fn begin_launch(&self) -> u64 {
        self.launches.fetch_add(1, Relaxed) + 1
    }

    pub fn drop_for(&self, reason: AgentReason) {
        self.is_dropped.store(true, Relaxed);
        mailbox::try_with(|connection| connection.send(&ToWorker::Dropped { counters: self.chain.counters, reason }));
    }

    /// Whether the kernel is used even where it does not pay.
    pub fn is_kept(&self) -> bool {
        self.chain.is_forced || session::settings().is_some_and(|settings| settings.patient.load(Relaxed))
    }

    pub fn note_unknown_state(&self) {
        self.counters.trapping.fetch_add(1, Relaxed);
    }

    /// The library has to do the calls of a launch again.
    pub fn note_redone(&self) {
        let redone = self.redone.fetch_add(1, Relaxed) + 1;
        if redone >= MOST_REDONE && 4 * redone > self.launches.load(Relaxed) && !self.is_kept() {
            self.drop_for(AgentReason::CallsKeepRaisingFlags);
        }
    }

    /// The kernel computes what the library does, but its operands may be in another order. That picks another NaN.
    pub fn may_meet_nans(&self) -> bool {
        let is_float = |(array, storage): &(Array, Storage)| array.ty.is_float() && *storage != Storage::Temp;
        self.chain.arithmetic.has_floats && !self.chain.is_trusted && self.chain.bindings.arrays.iter().any(is_float)
    }
}
