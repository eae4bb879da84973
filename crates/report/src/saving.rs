//! Turns the processor time that a run's regions have saved or lost into time on the user's clock.

use crate::clock::seconds;
use crate::region::Region;
use outboard_contract::TICK_NANOS;
use outboard_shared_memory::session::Header;
use outboard_worker_api::ledger::Account;
use std::sync::atomic::Ordering::Relaxed;

/// What keeping freed pages has saved.
pub fn by_reuse(header: &Header) -> f64 {
    header.reuse_saved_nanos.load(Relaxed) as f64 / 1e9
}

/// Net, and negative for a loss.
pub fn saved_seconds(elapsed: f64, regions: &[Region], accounts: &[Account], header: &Header) -> f64 {
    let (loops, calls): (Vec<&Region>, _) = regions.iter().partition(|region| region.calls.is_empty());
    let saved = |regions: &[&Region]| regions.iter().filter_map(|region| region.saved_seconds).sum::<f64>();
    let total = |part: fn(&Account) -> u64| seconds(accounts.iter().map(part).sum());
    let (ran, waited) = (total(|own| own.scheduling.ran_nanos), total(|own| own.scheduling.waited_nanos));
    let in_kernels: f64 = loops.iter().flat_map(|region| &region.launches).map(|launches| launches.seconds).sum();
    let busy = total(|own| own.ticks * TICK_NANOS) + in_kernels;
    // Loops and ticks are timed by their thread's clock, and library calls by the wall clock.
    let by_threads = saved(&loops) + by_reuse(header) - seconds(header.overhead_nanos.load(Relaxed));
    // The worker has delayed the program only while that waited for a core, and has delayed the other waiters too.
    let for_worker = waited.min(seconds(header.worker_nanos.load(Relaxed)) / 2.0);
    let for_worker = if header.patient.load(Relaxed) { 0.0 } else { for_worker };
    let for_start = seconds(header.start_nanos.load(Relaxed));
    by_threads * stretch(elapsed, busy, ran, waited) + saved(&calls) - for_worker - for_start
}

/// How much time passes in a second of a thread's. It is more on a busy machine, and less if several threads are `busy`
/// at once.
fn stretch(elapsed: f64, busy: f64, ran: f64, waited: f64) -> f64 {
    let by_waiting = if ran > 0.0 { 1.0 + waited / ran } else { 1.0 };
    if busy > 0.0 { by_waiting.min(elapsed / busy) } else { 1.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saving_stretches_with_the_load_and_shrinks_with_the_threads_but_sleep_changes_nothing() {
        assert_eq!(stretch(3.0, 2.0, 2.0, 1.0), 1.5);
        assert_eq!(stretch(1.0, 4.0, 1.0, 0.0), 0.25);
        assert_eq!(stretch(60.0, 2.0, 2.0, 0.0), 1.0);
    }
}
