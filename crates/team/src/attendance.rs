//! Decides whether a thread has a core to itself, from the time that it has lost while it was ready to run.
//!
//! Other processes, the program's own threads and a control group's quota all show in this one way. The numbers are
//! judgements.

/// A core is not free if one part in this many of its time goes elsewhere.
const TOLERATED_ONE_IN: u64 = 4;
/// It takes about half a time slice of another thread to get this far, so an interrupt or a daemon does not.
const MAX_DEBT_NANOS: u64 = 6_000_000;
/// A helper that has lost its core stays away for a time between these, which doubles while that keeps happening.
const SHORTEST_LEAVE_NANOS: u64 = 16_000_000;
const LONGEST_LEAVE_NANOS: u64 = 512_000_000;

#[derive(Default)]
pub struct Attendance {
    debt_nanos: u64,
    leave_nanos: u64,
    /// How long it has had a core since its latest leave.
    good_nanos: u64,
}

impl Attendance {
    /// Of `nanos` in which the thread was ready to run, it has `lost` so many. Gives how long to stay away, if at all.
    pub fn note(&mut self, nanos: u64, lost: u64) -> Option<u64> {
        self.debt_nanos = (self.debt_nanos + TOLERATED_ONE_IN * lost).saturating_sub(nanos);
        if self.debt_nanos <= MAX_DEBT_NANOS {
            self.good_nanos += nanos;
            return None;
        }
        let has_recovered = std::mem::take(&mut self.good_nanos) > 4 * SHORTEST_LEAVE_NANOS;
        let doubled = if has_recovered { 0 } else { 2 * self.leave_nanos };
        self.leave_nanos = doubled.clamp(SHORTEST_LEAVE_NANOS, LONGEST_LEAVE_NANOS);
        self.debt_nanos = 0;
        Some(self.leave_nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn small_and_rare_losses_are_forgiven() {
        let mut attendance = Attendance::default();
        for _ in 0..100 {
            assert_eq!(attendance.note(MS + MS / 2, MS), None);
            assert_eq!(attendance.note(80 * MS, 15 * MS), None);
        }
    }

    #[test]
    fn leaves_grow_while_the_core_stays_taken_and_shrink_once_it_was_free() {
        let mut attendance = Attendance::default();
        let leaves = [(); 7].map(|()| attendance.note(8 * MS, 4 * MS).unwrap() / MS);
        assert_eq!(leaves, [16, 32, 64, 128, 256, 512, 512]);
        assert_eq!(attendance.note(100 * MS, 0), None);
        assert_eq!(attendance.note(8 * MS, 4 * MS), Some(16 * MS));
    }
}
