//! A kernel with its guard compiled in, and an account of whether entering it pays.
//!
//! Reading a clock costs as much as an entry does. So only some calls are timed, up to the end of the loop's copy, and
//! every other one of those is left to the original.

use crate::cycles::{self, nanos_between};
use outboard_agent_process::purse;
use outboard_chooser::{Rates, SizeClass};
use outboard_contract::short::Frame;
use outboard_contract::{Binary, TICK_NANOS};
use outboard_shared_memory::session::Counters;
use outboard_team::{LoadError, Loaded};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// For the trampoline and the stub, there and back, which lie outside any timing.
const ENTRY_NANOS: u64 = 15;
/// For a fault and its signal.
const FAULT_NANOS: u64 = 3000;
/// An entry that has lost this much takes the long way, to have its account looked at before the next tick.
const MAX_WASTED_NANOS: u64 = 50_000;
/// So many entries lie between two that are timed, at first and from then on. The first is a judgement, of what shows a
/// loss within a tick. The second makes timing cost under 1%. Both are prime, so as not to keep step with the program.
const FIRST_SPACING: u64 = 7;
const FIRST_TIMINGS: u64 = 64;
const SPACING: u64 = 251;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timed {
    Kernel,
    Original,
}

/// Threads may lose or mix each other's counts here, which only statistics use.
pub struct ShortKernel {
    code: Loaded,
    work_per_iteration: u64,
    counters: &'static Counters,
    until_timing: AtomicU64,
    timings: AtomicU64,
    /// Of the call that was timed last, unless its work is zero. It began at this count of cycles.
    timed_work: AtomicU64,
    timed_since: AtomicU64,
    was_original_timed: AtomicBool,
    kernel: Rates,
    original: Rates,
    /// These three are since the account was last closed.
    launches: AtomicU64,
    work: [AtomicU64; SizeClass::COUNT],
    wasted_nanos: AtomicU64,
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
            until_timing: 0.into(),
            timings: 0.into(),
            timed_work: 0.into(),
            timed_since: 0.into(),
            was_original_timed: false.into(),
            kernel: Rates::default(),
            original: Rates::default(),
            launches: 0.into(),
            work: Default::default(),
            wasted_nanos: 0.into(),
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
    pub(crate) fn has_wasted_much(&self) -> bool {
        self.wasted_nanos.load(Relaxed) > MAX_WASTED_NANOS
    }

    #[inline]
    pub(crate) fn is_timing_due(&self) -> bool {
        let left = self.until_timing.load(Relaxed);
        self.until_timing.store(left.wrapping_sub(1), Relaxed);
        left == 0
    }

    /// Takes in the call that was timed last, which left the copy at this count of cycles. Says what to time now.
    #[cold]
    pub(crate) fn next_timing(&self, copy_ended: u64) -> Timed {
        let (work, nanos) =
            (self.timed_work.swap(0, Relaxed), nanos_between(self.timed_since.load(Relaxed), copy_ended));
        let was_original = self.was_original_timed.load(Relaxed);
        if work > 0 && nanos > 0 {
            (if was_original { &self.original } else { &self.kernel }).add(SizeClass::of(work), nanos, work);
        }
        let is_early = self.timings.fetch_add(1, Relaxed) < FIRST_TIMINGS;
        self.until_timing.store(if is_early { FIRST_SPACING } else { SPACING } - 1, Relaxed);
        self.was_original_timed.store(!was_original, Relaxed);
        self.timed_since.store(cycles::count(), Relaxed);
        if was_original { Timed::Kernel } else { Timed::Original }
    }

    /// The call that is being timed has so many iterations. The original's time does not include the guard.
    #[cold]
    pub(crate) fn note_timed_call(&self, timed: Timed, iterations: u64) {
        self.timed_work.store(iterations.saturating_mul(self.work_per_iteration), Relaxed);
        if timed == Timed::Original {
            self.timed_since.store(cycles::count(), Relaxed);
        }
    }

    #[inline]
    pub(crate) fn count_launch(&self, iterations: u64) {
        let work = iterations.wrapping_mul(self.work_per_iteration);
        bump(&self.launches, 1);
        bump(&self.work[SizeClass::of(work).number()], work);
    }

    /// The call had too few iterations left, and the original runs them.
    #[inline]
    pub(crate) fn count_small_call(&self) {
        bump(&self.wasted_nanos, ENTRY_NANOS);
    }

    pub(crate) fn count_fault(&self) {
        bump(&self.wasted_nanos, FAULT_NANOS);
    }

    /// Whether a tick at `address` fell in the kernel. Its time is counted if so.
    pub(crate) fn absorbs(&self, address: usize, ticks: u32) -> bool {
        let is_inside = self.code.contains(address);
        self.counters.nanos.fetch_add(if is_inside { u64::from(ticks) * TICK_NANOS } else { 0 }, Relaxed);
        is_inside
    }

    /// Adds the entries since the last time to the run's counters, and gives how many launched, and what they
    /// gained in all.
    pub fn close_account(&self) -> (u64, i64) {
        let [launches, wasted] = [&self.launches, &self.wasted_nanos].map(|own| own.swap(0, Relaxed));
        if launches == 0 && wasted == 0 {
            return (0, 0);
        }
        let mut gain = 0;
        for class in SizeClass::all() {
            let work = self.work[class.number()].swap(0, Relaxed);
            self.counters.work.fetch_add(work, Relaxed);
            if let Some((original, kernel)) = self.original.nearest(class).zip(self.kernel.nearest(class)) {
                gain += original.nanos_for(work) as i64 - kernel.nanos_for(work) as i64;
            }
        }
        let overhead = wasted + launches * ENTRY_NANOS;
        self.counters.launches.fetch_add(launches, Relaxed);
        self.counters.too_small.fetch_add(wasted.min(1), Relaxed);
        self.counters.slower.fetch_add((gain < (launches * ENTRY_NANOS) as i64).into(), Relaxed);
        purse::count_gain(self.counters, gain, overhead);
        (launches, gain - overhead as i64)
    }
}
