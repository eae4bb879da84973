//! The processor's count of cycles, which machine code can read where it cannot call a clock.

use outboard_os::now;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Reading the clock takes a few thousandths of this.
const CALIBRATION_NANOS: u64 = 10_000;

/// For 65,536 cycles.
static NANOS: AtomicU64 = AtomicU64::new(0);

#[inline]
pub fn count() -> u64 {
    // SAFETY: only reads. A process that has forbidden it cannot read the C library's clocks either.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// Must come before [`nanos_between`].
pub fn calibrate() {
    let measure = |()| {
        let (started, first) = (now(), count());
        while now() < started + CALIBRATION_NANOS {}
        ((now() - started) << 16) / count().wrapping_sub(first).max(1)
    };
    if NANOS.load(Relaxed) == 0 {
        // The thread may lose its core between the two clocks.
        let mut measured = [(); 3].map(measure);
        measured.sort_unstable();
        NANOS.store(measured[1], Relaxed);
    }
}

pub fn nanos_between(earlier: u64, later: u64) -> u64 {
    later.saturating_sub(earlier).saturating_mul(NANOS.load(Relaxed)) >> 16
}
