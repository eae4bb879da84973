//! The process's one account of what its kernels have gained.

use outboard_chooser::Purse;
use outboard_shared_memory::session::Counters;

pub static PURSE: Purse = Purse::new();

/// Adds to the region's counters too.
pub fn count_gain(counters: &Counters, gain_nanos: i64, overhead_nanos: u64) {
    counters.count_gain(gain_nanos, overhead_nanos);
    PURSE.add(gain_nanos.saturating_sub_unsigned(overhead_nanos));
}
