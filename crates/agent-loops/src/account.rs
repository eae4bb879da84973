//! What a site's visits gain and cost, and how many of them to skip.

use outboard_agent_patch::{PatchedSite, skipping_nanos};
use outboard_agent_process::purse::PURSE;
use outboard_agent_process::session;
use outboard_chooser::{Balance, Misses};
use outboard_os::now;
use outboard_shared_memory::session::Counters;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A miss that takes longer has lost its core, or has sent a snapshot, and the next will not. A judgement.
const MAX_MISS_NANOS: u64 = 20_000;

pub struct Account {
    site: &'static PatchedSite,
    pub balance: Balance,
    misses: Misses,
    skips_after_miss: AtomicBool,
    /// Set with the first kernel.
    counters: OnceLock<&'static Counters>,
    /// Whether the site has had a kernel that runs even where it does not pay.
    is_kept: AtomicBool,
}

/// Whether the run has no least work for a launch.
fn is_eager() -> bool {
    session::settings().is_some_and(|own| own.least_work.load(Relaxed) == 0 || own.chunk_iterations.load(Relaxed) > 0)
}

fn is_patient() -> bool {
    session::settings().is_some_and(|settings| settings.patient.load(Relaxed))
}

impl Account {
    pub fn new(site: &'static PatchedSite) -> Account {
        Account {
            site,
            balance: Balance::default(),
            misses: Misses::default(),
            skips_after_miss: false.into(),
            counters: OnceLock::new(),
            is_kept: false.into(),
        }
    }

    pub fn note_kernel(&self, counters: &'static Counters, is_kept: bool) {
        self.counters.get_or_init(|| counters);
        self.is_kept.fetch_or(is_kept, Relaxed);
        self.balance.start_over();
    }

    /// Whether something may be begun here that will perhaps not pay.
    pub fn allows_risk(&self) -> bool {
        PURSE.allows_risk() || is_patient() || is_eager() || self.is_kept.load(Relaxed)
    }

    /// For a visit that has launched nothing. In a patient run it may have waited for the worker.
    pub fn count_visit(&self, nanos: u64) {
        self.count_overhead(if is_patient() { nanos.min(MAX_MISS_NANOS) } else { nanos });
    }

    fn count_overhead(&self, nanos: u64) {
        let of_run = || session::settings().map(|settings| &settings.overhead_nanos);
        if let Some(counter) = self.counters.get().map(|own| &own.overhead_nanos).or_else(of_run).filter(|_| nanos > 0)
        {
            counter.fetch_add(nanos, Relaxed);
            PURSE.add(-(nanos as i64));
        }
    }

    /// Says whether the site rests. Runs that test kernels keep their jumps.
    fn add(&self, gain_nanos: i64) -> bool {
        !is_eager() && !is_patient() && self.balance.add(gain_nanos, now)
    }

    /// Says whether the site rests. The launches of a kernel that is kept always count as a large gain.
    pub fn note_launches(&self, gain_nanos: i64) -> bool {
        self.misses.note_launch();
        let rests = self.add(if self.is_kept.load(Relaxed) { i32::MAX.into() } else { gain_nanos });
        self.counters.get().filter(|_| rests).iter().for_each(|counters| _ = counters.slower.fetch_add(1, Relaxed));
        rests
    }

    /// Takes in what the short entry has done since the last time, and says whether the site rests for that.
    pub fn note_short_entries(&self) -> bool {
        match self.site.short().map(|short| short.close_account()) {
            None | Some((0, 0)) => false,
            Some((0, gain_nanos)) => self.add(gain_nanos),
            Some((_, gain_nanos)) => self.note_launches(gain_nanos),
        }
    }

    /// Gives how many visits to skip after a miss, at least.
    pub fn backoff(&self) -> u64 {
        if is_eager() { self.misses.note_eager_miss() } else { self.misses.note_miss(now()) }
    }

    /// Says whether the site rests.
    pub fn note_miss(&self, nanos: u64, visits_to_skip: u64) -> bool {
        self.set_skips(visits_to_skip, true);
        self.add(-(nanos.min(MAX_MISS_NANOS) as i64))
    }

    /// For a trial or an escape, which have limits of their own on what they may cost.
    pub fn skip(&self, visits: u64) {
        self.set_skips(visits, false);
    }

    fn set_skips(&self, visits: u64, is_after_miss: bool) {
        self.site.skip(visits);
        let nanos = skipping_nanos(self.site.take_skipped());
        self.count_overhead(nanos);
        if self.skips_after_miss.swap(is_after_miss, Relaxed) {
            self.add(-(nanos as i64));
        }
    }
}
