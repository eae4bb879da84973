//! Whether running a loop with checks pays.
//!
//! Iterations may be very uneven, so a launch is not set against the original's time for other iterations. Now and
//! then the original runs some that translated code has been timed on, or some like them. That gives how much the checks
//! slow an iteration down, and so what the original would have taken for all that the threads have run. The numbers here
//! are judgements.

/// The original is timed again after launches of so many times the last trial, and twice as late each time, up to a
/// limit.
const FIRST_SPACING: u64 = 32;
const MAX_DOUBLINGS: u32 = 4;
/// Translated code may be this many percent of the original's speed at most, as when its allocator is quicker.
const MAX_SPEED_PERCENT: u64 = 125;
/// Translated code that loses its core during a trial seems so many times slower than in the others, or worse.
const OUTLIER_FACTOR: u64 = 3;
/// A verdict needs launches of this long, and this many of them unless they are long.
const LEAST_NANOS: u64 = 2_000_000;
const LEAST_LAUNCHES: u64 = 10;
const LONG_NANOS: u64 = 20_000_000;
/// Old launches count half once there have been so many.
const MEMORY_NANOS: u64 = 200_000_000;
/// Below this speed it is not worth the cores. If that is all the checks' fault, so many trials in a row must say so.
const LEAST_SPEED_PERCENT: u64 = 106;
const HOPELESS_PERCENT: u64 = 15;
const DAMNING_TRIALS: u32 = 3;
const BEARABLE_NANOS: u64 = 1_500_000;
const MAX_IDLE_NANOS: u64 = 6_000_000;

#[derive(Default)]
pub struct Wager {
    /// What the trials have taken, and what translated code took for the same.
    original_nanos: u64,
    translated_nanos: u64,
    /// The original's time in the latest trial, against that of translated code.
    latest_percent: u64,
    /// Whether that was so far below the others that the next must bear it out.
    is_latest_in_doubt: bool,
    trials: u32,
    until_trial: u64,
    /// The trials that there had been when it began to lose.
    losing_since: Option<u32>,
    /// What the accepted chunks have taken together, and what their launches have.
    busy_nanos: u64,
    nanos: u64,
    launches: u64,
    total_nanos: u64,
    /// Of all launches since the last that kept a thread busy for half of its time.
    idle_nanos: u64,
}

impl Wager {
    pub fn wants_trial(&self) -> bool {
        self.until_trial == 0
    }

    pub fn note_trial(&mut self, original_nanos: u64, translated_nanos: u64) {
        let percent = 100 * original_nanos / translated_nanos.max(1);
        let usual_percent = 100 * self.original_nanos / self.translated_nanos.max(1);
        self.is_latest_in_doubt = !self.is_latest_in_doubt && OUTLIER_FACTOR * percent < usual_percent.min(100);
        if self.is_latest_in_doubt {
            self.until_trial = 0;
            return;
        }
        // The first launch has paid for its pages, and the original may have lost its core too.
        let fading = match self.trials {
            1 if OUTLIER_FACTOR * usual_percent < percent.min(100) => 0,
            1 => 1,
            _ => 3,
        };
        self.original_nanos = self.original_nanos * fading / 4 + original_nanos.min(2 * translated_nanos);
        self.translated_nanos = self.translated_nanos * fading / 4 + translated_nanos;
        self.until_trial = original_nanos.saturating_mul(FIRST_SPACING << self.trials.min(MAX_DOUBLINGS)).max(1);
        self.latest_percent = percent;
        self.trials += 1;
    }

    /// Gives what it has gained. A loss is negative.
    pub fn note_launch(&mut self, busy_nanos: u64, nanos: u64) -> i64 {
        self.until_trial = self.until_trial.saturating_sub(nanos);
        self.idle_nanos = if 2 * busy_nanos < nanos { self.idle_nanos + nanos } else { 0 };
        // The first launches start threads, touch fresh pages, and may share a core with the worker.
        if self.nanos > MEMORY_NANOS || !self.is_settled() {
            (self.busy_nanos, self.nanos) = (self.busy_nanos / 2, self.nanos / 2);
        }
        self.total_nanos += nanos;
        (self.busy_nanos, self.nanos, self.launches) =
            (self.busy_nanos + busy_nanos, self.nanos + nanos, self.launches + 1);
        self.in_original(busy_nanos) as i64 - nanos as i64
    }

    fn is_settled(&self) -> bool {
        self.launches >= LEAST_LAUNCHES || self.total_nanos >= LONG_NANOS
    }

    /// Whether one odd launch cannot sway it.
    pub fn has_many_launches(&self) -> bool {
        self.launches >= LEAST_LAUNCHES
    }

    /// What the original would take for what translated code has taken so long for.
    fn in_original(&self, nanos: u64) -> u64 {
        let scaled = (u128::from(nanos) * u128::from(self.original_nanos)).checked_div(self.translated_nanos.into());
        scaled.map_or(nanos, |scaled| (scaled as u64).min(nanos * MAX_SPEED_PERCENT / 100))
    }

    /// How much of the launches' time has gone into accepted chunks, over all threads.
    pub fn busy_percent(&self) -> u64 {
        100 * self.busy_nanos / self.nanos.max(1)
    }

    /// Against the original, once there is enough to tell.
    pub fn speed_percent(&self) -> Option<u64> {
        let is_enough = self.nanos >= LEAST_NANOS && self.is_settled();
        is_enough.then(|| 100 * self.in_original(self.busy_nanos) / self.nanos)
    }

    /// Whether it is far slower than a busy machine would explain.
    pub fn is_hopeless(&self) -> bool {
        self.total_nanos >= MEMORY_NANOS && self.speed_percent().is_some_and(|speed| speed < HOPELESS_PERCENT)
    }

    /// `None` while that is open. A loss that a trial may be to blame for brings on the next.
    pub fn pays(&mut self) -> Option<bool> {
        if self.idle_nanos > MAX_IDLE_NANOS && self.trials == 0 {
            return Some(false);
        }
        if self.speed_percent()? >= LEAST_SPEED_PERCENT {
            self.losing_since = None;
            return (self.trials > 0).then_some(true);
        }
        // A near miss costs little, and may be the fault of noise or of cold trials.
        let is_certain = 100 * self.busy_nanos < LEAST_SPEED_PERCENT * self.nanos;
        let bearable = if is_certain { BEARABLE_NANOS } else { 3 * BEARABLE_NANOS };
        (self.nanos * LEAST_SPEED_PERCENT / 100 > self.in_original(self.busy_nanos) + bearable).then_some(())?;
        self.until_trial = 0;
        let is_lasting = self.trials + 1 >= *self.losing_since.get_or_insert(self.trials) + DAMNING_TRIALS;
        let is_recovering = self.latest_percent * self.busy_percent() >= 100 * LEAST_SPEED_PERCENT;
        (is_certain || is_lasting && !is_recovering).then_some(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdicts after launches that keep two threads busy, each of which has a trial before it if one is wanted.
    fn verdicts(translated_nanos: &[u64]) -> Vec<Option<bool>> {
        let mut wager = Wager::default();
        let launch = |translated: &u64| {
            if wager.wants_trial() {
                wager.note_trial(100_000, *translated);
            }
            wager.note_launch(38_000_000, 20_000_000);
            wager.pays()
        };
        translated_nanos.iter().map(launch).collect()
    }

    #[test]
    fn checks_that_use_up_the_second_core_do_not_pay() {
        assert_eq!(verdicts(&[110_000; 3]), [Some(true); 3]);
        assert_eq!(verdicts(&[200_000; 5]), [None, None, None, None, Some(false)]);
    }

    #[test]
    fn one_bad_trial_is_no_verdict() {
        assert_eq!(verdicts(&[300_000, 110_000, 110_000]), [None, Some(true), Some(true)]);
    }

    /// What a launch that keeps two threads busy for 20 ms has gained after these trials, in milliseconds.
    fn gain_after(translated_nanos: &[u64]) -> i64 {
        let mut wager = Wager::default();
        translated_nanos.iter().for_each(|translated| wager.note_trial(30_000, *translated));
        wager.note_launch(40_000_000, 20_000_000) / 1_000_000
    }

    #[test]
    fn a_trial_that_has_lost_its_core_counts_for_nothing() {
        assert_eq!(gain_after(&[30_000, 30_000, 4_000_000]), 20);
        assert_eq!(gain_after(&[30_000, 4_000_000, 30_000, 4_000_000]), 20);
        assert_eq!(gain_after(&[4_000_000, 30_000]), 20);
    }

    #[test]
    fn two_very_slow_trials_in_a_row_are_believed() {
        assert_eq!(gain_after(&[30_000, 30_000, 4_000_000, 4_000_000]), -19);
    }

    #[test]
    fn a_good_trial_is_not_followed_by_a_refusal() {
        assert_eq!(verdicts(&[300_000, 300_000, 110_000, 110_000]), [None, None, None, Some(true)]);
    }

    #[test]
    fn threads_that_mostly_wait_lose_whatever_a_trial_would_say() {
        let mut wager = Wager::default();
        wager.note_launch(40_000_000, 40_000_000);
        assert_eq!(wager.pays(), Some(false));
    }
}
