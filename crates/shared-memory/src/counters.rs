//! What the agents count for each region, and the reasons that those counts stand for.
//!
//! A call that stays with the original only adds to a counter, since a message would cost more than the call.

use outboard_planner::Engine;
use outboard_protocol::flags;
use outboard_reason::{AgentReason, FloatFlags, OffloadReason};
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed};

/// What one site's kernels have done.
#[repr(C)]
#[derive(Default)]
pub struct Counters {
    pub launches: AtomicU64,
    pub nanos: AtomicU64,
    pub work: AtomicU64,
    /// What the original was measured to take for the launches' work, less `nanos`.
    pub gain_nanos: AtomicI64,
    /// What the region has cost outside its kernels: visits, guards, comparisons, and data that moves between caches.
    pub overhead_nanos: AtomicU64,
    /// For video, whose calls are all alike: those that were left to the original in order to time it.
    pub original_nanos: AtomicU64,
    pub original_work: AtomicU64,
    pub too_small: AtomicU64,
    /// Calls that the original got because it was measured to be quicker.
    pub slower: AtomicU64,
    /// Calls that it got because the process could not afford to try the kernel.
    pub untried: AtomicU64,
    /// Launches that met a rare branch.
    pub escapes: AtomicU64,
    pub trapping: AtomicU64,
    /// Calls whose memory is mapped twice, and calls that would have faulted.
    pub mirrored: AtomicU64,
    pub protected: AtomicU64,
    /// Calls that might have, in a load that the kernel leaves out.
    pub unchecked_accesses: AtomicU64,
    /// Calls whose records may have a field that another thread waits for.
    pub flag_fields: AtomicU64,
    /// Launches that were compared with the original, and those of them that differed.
    pub comparisons: AtomicU64,
    pub mismatches: AtomicU64,
    /// For a loop that runs with checks: the chunks that were committed, and those that were discarded.
    pub chunks: AtomicU64,
    pub conflicts: AtomicU64,
    pub inner_launches: AtomicU64,
    /// The call with the highest score among those that other engines were considered for.
    pub score: AtomicU64,
    pub bytes: AtomicU64,
    pub estimate_nanos: AtomicU64,
    /// The key of its latest kernel.
    pub key: AtomicU64,
    /// The part of the totals that other engines did.
    pub by_engine: [EngineCounters; Engine::COUNT],
}

#[repr(C)]
#[derive(Default)]
pub struct EngineCounters {
    pub launches: AtomicU64,
    pub nanos: AtomicU64,
    pub work: AtomicU64,
    pub transfer_nanos: AtomicU64,
    pub bytes: AtomicU64,
    pub estimate_nanos: AtomicU64,
    pub cycles: AtomicU64,
    /// Calls that were begun there, and then run here.
    pub failures: AtomicU64,
    /// Calls in a floating-point mode that the engine lacks.
    pub other_modes: AtomicU64,
    /// Calls that are too large for the engine's memory, or whose cells are too scattered to list.
    pub too_large: AtomicU64,
    /// Calls whose results were for pages that cannot be written.
    pub unwritable: AtomicU64,
    /// Why results were discarded, as in `LaunchOutcome::doubts`.
    pub doubts: AtomicU32,
}

impl Counters {
    pub fn count_launch(&self, nanos: u64, work: u64) {
        self.launches.fetch_add(1, Relaxed);
        self.nanos.fetch_add(nanos, Relaxed);
        self.work.fetch_add(work, Relaxed);
    }

    pub fn count_gain(&self, gain_nanos: i64, overhead_nanos: u64) {
        self.gain_nanos.fetch_add(gain_nanos, Relaxed);
        self.overhead_nanos.fetch_add(overhead_nanos, Relaxed);
    }

    /// What the region has saved in all. A loss is negative.
    pub fn saved_nanos(&self) -> i64 {
        self.gain_nanos.load(Relaxed).saturating_sub_unsigned(self.overhead_nanos.load(Relaxed))
    }

    pub fn count_comparison(&self, has_differed: bool) {
        self.comparisons.fetch_add(1, Relaxed);
        self.mismatches.fetch_add(has_differed.into(), Relaxed);
    }

    /// Counts calls that the original ran against the clock.
    pub fn count_original(&self, nanos: u64, work: u64) {
        self.original_nanos.fetch_add(nanos, Relaxed);
        self.original_work.fetch_add(work, Relaxed);
    }

    /// Why the agent left calls to the original although it had a kernel. Of several, the most specific is given.
    pub fn why_not_launched(&self, is_library_call: bool) -> Option<AgentReason> {
        let trapping = if is_library_call { AgentReason::LibraryStateUnknown } else { AgentReason::FloatTrapsEnabled };
        let counted = [
            (&self.trapping, trapping),
            (&self.mirrored, AgentReason::MemoryMappedTwice),
            (&self.protected, AgentReason::MemoryProtected),
            (&self.unchecked_accesses, AgentReason::SkippedAccessMayFault),
            (&self.flag_fields, AgentReason::FieldMaySignalThread),
            (&self.slower, AgentReason::KernelSlower),
            (&self.escapes, AgentReason::LaunchesMetRareBranch),
            (&self.untried, AgentReason::KernelNotTried),
            (&self.too_small, AgentReason::CallsTooSmall),
        ];
        counted.into_iter().find(|(count, _)| count.load(Relaxed) > 0).map(|(_, reason)| reason)
    }
}

impl EngineCounters {
    /// Why the agent kept calls from this engine, or discarded its results.
    ///
    /// It does not cover `failures`. The relay knows why its link failed, and if it knows of no problem, the reason is
    /// [`OffloadReason::SignalEndedOffload`].
    pub fn why_not_offloaded(&self) -> Option<OffloadReason> {
        let doubts = self.doubts.load(Relaxed);
        if self.other_modes.load(Relaxed) > 0 {
            Some(OffloadReason::EngineLacksFloatMode)
        } else if self.too_large.load(Relaxed) > 0 {
            Some(OffloadReason::TooLargeForEngine)
        } else if doubts & flags::OTHER_BITS != 0 {
            Some(OffloadReason::EngineResultsDiffer)
        } else if doubts != 0 {
            Some(OffloadReason::EngineUnsureOfFlags { flags: FloatFlags(doubts) })
        } else {
            (self.unwritable.load(Relaxed) > 0).then_some(OffloadReason::ResultsForProtectedPages)
        }
    }
}
