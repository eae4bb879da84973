//! One kernel of a loop, with all that has been learnt about it.

use crate::launch::compiled::{Compiled, MAX_TEMP_BYTES};
use crate::outcome::Outcome;
use crate::verify::{Trust, Verifier};
use outboard_agent_offload::Offloader;
use outboard_agent_patch::ShortKernel;
use outboard_agent_process::purse::PURSE;
use outboard_agent_process::session;
use outboard_chooser::slices::{self, Slice};
use outboard_chooser::{Contest, EscapeLimit, Throughput};
use outboard_contract::{Admitted, Cell, Evidence, Guard, Judgement, Plan, registers};
use outboard_planner::{Engine, Placement};
use outboard_shared_memory::session::Counters;
use outboard_team::LoadError;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

/// A judgement of what the first launches of a good kernel may lose, to page faults and to starting threads.
const STAKE_NANOS: i64 = 2_000_000;
/// Judgements of when a launch's copies cost little.
const CACHED_BYTES: usize = 4 << 20;
const DWARFING_OPERATIONS_PER_BYTE: u64 = 32;

pub struct LoopKernel {
    /// That of its plan.
    pub id: u32,
    pub guard: Guard,
    pub evidence: Evidence,
    pub compiled: Compiled,
    /// The arrays whose old values it does not read.
    pub write_only: Vec<usize>,
    /// For calls that are too small for a launch. It is not used until the kernel is trusted.
    pub short: Option<&'static ShortKernel>,
    pub offloader: Option<Offloader>,
    /// Whether it runs even where it is slower: the user has chosen its engine, or the run is patient.
    pub is_kept: bool,
    /// Whether the original calls the C library, which leaves anything in the registers that it need not save.
    calls_library: bool,
    pub counters: &'static Counters,
    pub contest: Contest,
    /// By the wall clock, for the length of a launch and for other engines to be set against.
    pub on_cores: Throughput,
    /// Set if it may escape.
    pub escape_limit: Option<EscapeLimit>,
    pub verifier: Verifier,
    pub trust: Trust,
    stake_nanos: AtomicI64,
    is_dropped: AtomicBool,
}

impl LoopKernel {
    pub fn new(plan: Plan, placement: Placement, counters: &'static Counters) -> Result<LoopKernel, LoadError> {
        let may_escape = !plan.preludes.is_empty() || plan.stores.as_ref().is_some_and(|stores| stores.may_escape);
        let load_short = |binary| ShortKernel::load(binary, plan.guard.work_per_iteration(), counters);
        Ok(LoopKernel {
            id: plan.id,
            compiled: Compiled::new(&plan)?,
            short: plan.short.as_ref().map(load_short).transpose()?,
            write_only: plan.write_only,
            guard: plan.guard,
            evidence: plan.evidence,
            offloader: Offloader::new(plan.portable.and_then(Result::ok), placement, counters),
            is_kept: placement != Placement::Auto
                || session::settings().is_some_and(|settings| settings.patient.load(Relaxed)),
            calls_library: !plan.imports.is_empty(),
            counters,
            contest: Contest::default(),
            on_cores: Throughput::default(),
            escape_limit: may_escape.then(EscapeLimit::default),
            verifier: Verifier::default(),
            trust: Trust::new(plan.is_trusted),
            stake_nanos: if plan.is_major { STAKE_NANOS } else { 0 }.into(),
            is_dropped: AtomicBool::new(false),
        })
    }

    pub fn is_dropped(&self) -> bool {
        self.is_dropped.load(Relaxed)
    }

    pub fn drop_for(&self, judgement: Judgement) -> Outcome {
        self.is_dropped.store(true, Relaxed);
        Outcome::Judged(judgement)
    }

    /// Whether it has been seen to give the original's results on the cores.
    pub fn is_trusted(&self) -> bool {
        self.trust.covers(Engine::Cpu)
    }

    /// Whether the process can afford to try this kernel. Once it has paid for a comparison, or if the loop is a major
    /// one, the kernel runs on a stake of its own.
    pub fn may_be_tried(&self) -> bool {
        let is_allowed = PURSE.allows_risk();
        if is_allowed && !self.is_trusted() {
            self.grant_stake();
        }
        is_allowed || self.stake_nanos.load(Relaxed) > 0
    }

    /// Against the original, if it uses only one thread and is not being compared.
    pub fn serial_speed_percent(&self) -> Option<u64> {
        let nanos = self.counters.nanos.load(Relaxed);
        let is_known = !self.compiled.is_parallel() && self.offloader.is_none() && !self.verifier.is_waiting();
        (100 * nanos.saturating_add_signed(self.counters.saved_nanos())).checked_div(nanos).filter(|_| is_known)
    }

    pub fn grant_stake(&self) {
        self.stake_nanos.store(STAKE_NANOS, Relaxed);
    }

    pub fn note_gain(&self, nanos: i64) {
        self.stake_nanos.fetch_add(nanos, Relaxed);
    }

    /// Whether the original leaves in this cell what the kernel does.
    pub fn is_predictable(&self, cell: Cell) -> bool {
        !self.calls_library || !matches!(cell, Cell::Register(offset) if !registers::is_callee_saved(offset))
    }

    /// The next launch of an admitted call: at most `most` iterations, with about `budget` work.
    pub fn slice(&self, admitted: &Admitted, most: u64, budget: u64, granule: u64) -> Slice {
        let fits_in_memory = |iterations| {
            self.guard.temp_bytes(admitted, iterations) <= MAX_TEMP_BYTES && self.holds_little(admitted, iterations)
        };
        slices::cut(most, budget, granule, |iterations| self.guard.work(admitted, iterations), fits_in_memory)
    }

    /// Whether the copies that a launch stores to, if it may escape, stay in the cache or are dwarfed by its work.
    fn holds_little(&self, admitted: &Admitted, iterations: u64) -> bool {
        if !self.compiled.may_escape() {
            return true;
        }
        let bytes = self.guard.written_bytes(admitted, iterations);
        bytes <= CACHED_BYTES
            || bytes <= CACHED_BYTES.saturating_add(self.guard.written_bytes(admitted, 1))
            || self.guard.work(admitted, iterations) / DWARFING_OPERATIONS_PER_BYTE >= bytes as u64
    }
}
