//! A kernel with its guard compiled in, and an account of whether entering it pays.

use outboard_contract::short::Frame;
use outboard_contract::{Binary, TICK_NANOS};
use outboard_shared_memory::session::Counters;
use outboard_team::{LoadError, Loaded};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

// Reading a clock would cost more than an entry does, so the account is kept in these rough estimates.

/// For the trampoline and the stub, there and back.
const ENTRY_PICOSECONDS: u64 = 15_000;
/// For a fault and its signal.
const FAULT_PICOSECONDS: u64 = 3_000_000;
/// For a visit that the trampoline skips.
const SKIPPED_VISIT_PICOSECONDS: u64 = 1_500;
/// The least that the kernel saves on one operation.
const GAIN_PICOSECONDS: u64 = 20;

pub struct ShortKernel {
    code: Loaded,
    work_per_iteration: u64,
    counters: &'static Counters,
    /// These three are since the last tick. Threads may lose each other's counts, which only statistics use.
    launches: AtomicU64,
    iterations: AtomicU64,
    wasted_picoseconds: AtomicU64,
}

fn bump(counter: &AtomicU64, by: u64) {
    counter.store(counter.load(Relaxed).wrapping_add(by), Relaxed);
}

impl ShortKernel {
    /// It is never freed, since a thread may be inside at any later time.
    pub fn load(
        binary: &Binary,
        work_per_iteration: u64,
        counters: &'static Counters,
    ) -> Result<&'static ShortKernel, LoadError> {
        Ok(Box::leak(Box::new(ShortKernel {
            code: Loaded::new(binary, |_| None)?,
            work_per_iteration,
            counters,
            launches: AtomicU64::new(0),
            iterations: AtomicU64::new(0),
            wasted_picoseconds: AtomicU64::new(0),
        })))
    }

    /// # Safety
    /// The frame holds the registers of a thread at the kernel's site.
    #[inline]
    pub(crate) unsafe fn call(&self, frame: &mut Frame) {
        static MEMBER: [u64; 16] = [0; 16];
        // SAFETY: the caller's promise. The code only reads the member record.
        unsafe { self.code.call(std::ptr::from_mut(frame).cast(), MEMBER.as_ptr()) }
    }

    #[inline]
    pub(crate) fn count_launch(&self, iterations: u64) {
        bump(&self.launches, 1);
        bump(&self.iterations, iterations);
    }

    /// The call had too few iterations left, and the original runs them.
    pub(crate) fn count_small_call(&self, iterations: u64) {
        bump(&self.wasted_picoseconds, ENTRY_PICOSECONDS + SKIPPED_VISIT_PICOSECONDS * iterations);
    }

    pub(crate) fn count_fault(&self) {
        bump(&self.wasted_picoseconds, FAULT_PICOSECONDS);
    }

    /// Whether a tick at `address` fell in the kernel. Its time is counted if so.
    pub(crate) fn absorbs(&self, address: usize, ticks: u32) -> bool {
        let is_inside = self.code.contains(address);
        self.counters.nanos.fetch_add(if is_inside { u64::from(ticks) * TICK_NANOS } else { 0 }, Relaxed);
        is_inside
    }

    /// Adds the launches since the last time to the run's counters, and says whether they paid. `None` if there was no
    /// entry.
    pub fn close_account(&self) -> Option<bool> {
        let [launches, iterations, wasted] =
            [&self.launches, &self.iterations, &self.wasted_picoseconds].map(|own| own.swap(0, Relaxed));
        let work = iterations.saturating_mul(self.work_per_iteration);
        self.counters.launches.fetch_add(launches, Relaxed);
        self.counters.work.fetch_add(work, Relaxed);
        self.counters.too_small.fetch_add(wasted.min(1), Relaxed);
        (work > 0 || wasted > 0).then(|| work.saturating_mul(GAIN_PICOSECONDS) > wasted)
    }
}
