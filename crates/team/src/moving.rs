//! Measures what it costs to use data that another core has written.

use crate::{Team, Threads};
use outboard_os::now;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// It fits in any core's second cache, and takes some microseconds to go through.
const KIBIBYTES: usize = 128;
const LINE_BYTES: usize = 64;
/// Long enough for a helper that sleeps to take part.
const NANOS_ALONE: u64 = 300_000;

/// The nanoseconds for each mebibyte, beyond what it takes from the caller's own cache. `None` if no helper came.
pub fn time_to_move(team: &'static Team) -> Option<u64> {
    let measure = |start: usize| {
        let touch = || {
            for line in (start..start + (KIBIBYTES << 10)).step_by(LINE_BYTES) {
                // SAFETY: the scratch memory is this call's own, and its pages are aligned.
                let word = unsafe { AtomicU64::from_ptr(line as *mut u64) };
                word.store(word.load(Relaxed).wrapping_add(1), Relaxed);
            }
        };
        let timed = || {
            let started = now();
            touch();
            now() - started
        };
        let has_come = AtomicBool::new(false);
        team.share(Threads::UpTo { most: 2, nanos_alone: NANOS_ALONE }, &|thread, _| {
            if thread == 1 {
                touch();
                has_come.store(true, Relaxed);
            }
        });
        has_come.into_inner().then(|| timed().saturating_sub(timed()) * (1024 / KIBIBYTES as u64))
    };
    team.with_scratch(KIBIBYTES << 10, measure)?
}
