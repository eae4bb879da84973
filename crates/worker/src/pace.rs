//! Keeps the worker within its share of the processor.

use outboard_os::{lower_priority, process_time, use_only_idle_cores};
use outboard_policy::Budget;
use outboard_shared_memory::session::Session;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// As for `nice`. Beside one other thread, the first gets a sixth of a core and the second a seventieth.
const PROMISING: i32 = 7;
const SPECULATIVE: i32 = 19;
/// The budget grows at the program's ticks.
const NAP: Duration = Duration::from_millis(8);

/// The main thread keeps it up to date, and the threads that compile obey it.
pub struct Pace {
    session: Arc<Session>,
    allowed_nanos: AtomicU64,
    has_gained: AtomicBool,
}

/// What a thread's work is likely to give.
#[derive(Clone, Copy)]
pub enum Stake {
    /// A kernel that pays.
    Promising,
    /// Nothing. Threads that sleep and wake lose much even to a nice one, since Linux wakes them on the cores that are
    /// idle. So beside a program that `has_threads`, this work counts as idleness.
    Speculative { has_threads: bool },
}

/// While it lives, launches leave the calling thread a core.
pub struct Working<'a>(&'a Pace);

impl Pace {
    pub fn new(session: Arc<Session>) -> Pace {
        Pace { session, allowed_nanos: 0.into(), has_gained: false.into() }
    }

    /// A program that waits for the worker would never earn it more time.
    pub fn is_unlimited(&self) -> bool {
        let header = self.session.header();
        header.patient.load(Relaxed) || header.traces.load(Relaxed)
    }

    pub fn set(&self, budget: Budget) {
        self.allowed_nanos.store(budget.allowed().as_nanos() as u64, Relaxed);
        self.has_gained.store(budget.has_gained(), Relaxed);
        self.session.header().worker_nanos.store(process_time(), Relaxed);
    }

    pub fn has_gained(&self) -> bool {
        self.has_gained.load(Relaxed)
    }

    /// The processor time that is left just now.
    pub fn spare(&self) -> Duration {
        let nanos = self.allowed_nanos.load(Relaxed).saturating_sub(process_time());
        if self.is_unlimited() { Duration::MAX } else { Duration::from_nanos(nanos) }
    }

    pub fn can_afford_soon(&self, cost: Duration) -> bool {
        Budget::is_affordable(cost, self.spare())
    }

    /// Lowers the calling thread's priority for good.
    pub fn give_way(&self, stake: Stake) {
        match stake {
            _ if self.is_unlimited() => {}
            _ if self.has_gained() => lower_priority(PROMISING),
            Stake::Promising => lower_priority(PROMISING),
            Stake::Speculative { has_threads: false } => lower_priority(SPECULATIVE),
            Stake::Speculative { has_threads: true } => use_only_idle_cores(),
        }
    }

    pub fn work(&self) -> Working<'_> {
        self.session.header().compiling.fetch_add((!self.is_unlimited()).into(), Relaxed);
        Working(self)
    }

    /// Sleeps until more than `cost` is left. The caller is [`Working`].
    pub fn wait_for(&self, cost: Duration) {
        if self.spare() <= cost {
            self.session.header().compiling.fetch_sub(1, Relaxed);
            while self.spare() <= cost {
                std::thread::sleep(NAP);
            }
            self.session.header().compiling.fetch_add(1, Relaxed);
        }
    }

    /// Has the calling thread's solver wait whenever nothing is left, and stop once its work `is_called_off`.
    pub fn hold_solver(self: &Arc<Pace>, is_called_off: impl Fn() -> bool + 'static) {
        let pace = self.clone();
        outboard_isl::set_checkpoint(move || {
            pace.wait_for(Duration::ZERO);
            !is_called_off()
        });
    }
}

impl Drop for Working<'_> {
    fn drop(&mut self) {
        self.0.session.header().compiling.fetch_sub((!self.0.is_unlimited()).into(), Relaxed);
    }
}
