//! Whether running a loop with checks pays.
//!
//! Iterations may be very uneven, so a launch is not set against the original's time for other iterations. Now and
//! then the original runs a few just before a launch. That gives how much the checks slow an iteration down, and so
//! what the original would have taken for all that the threads have run. The numbers here are judgements.

/// The original is timed again after launches of so many times the last trial, and twice as late each time, up to a
/// limit.
const FIRST_SPACING: u64 = 8;
const MAX_DOUBLINGS: u32 = 5;
/// Translated code may be this many percent of the original's speed at most, as when its allocator is quicker.
const MAX_SPEED_PERCENT: u64 = 120;
/// A verdict needs launches of this long, this many of them unless they are long, and two trials.
const LEAST_NANOS: u64 = 3_000_000;
const LEAST_LAUNCHES: u64 = 3;
const LONG_NANOS: u64 = 20_000_000;
/// Old launches count half once there have been so many.
const MEMORY_NANOS: u64 = 200_000_000;
/// Below this speed it is not worth the cores.
const LEAST_SPEED_PERCENT: u64 = 106;

/// What a launch has done.
pub struct Showing {
    /// What its accepted chunks took together, and what the visit did.
    pub busy_nanos: u64,
    pub nanos: u64,
    /// The same for its first chunks.
    pub head_iterations: u64,
    pub head_nanos: u64,
}

#[derive(Default)]
pub struct Wager {
    /// What the trials have taken, and what translated code took for as many iterations after each.
    original_nanos: u64,
    translated_nanos: u64,
    trials: u32,
    /// Its time and iterations, until a launch has followed it.
    latest_trial: Option<(u64, u64)>,
    until_trial: u64,
    busy_nanos: u64,
    nanos: u64,
    launches: u64,
}

impl Wager {
    pub fn wants_trial(&self) -> bool {
        self.until_trial == 0 && self.latest_trial.is_none()
    }

    pub fn note_trial(&mut self, nanos: u64, iterations: u64) {
        self.latest_trial = Some((nanos, iterations));
    }

    /// Gives what it has gained. A loss is negative.
    pub fn note_launch(&mut self, showing: &Showing) -> i64 {
        if let Some((nanos, iterations)) = self.latest_trial.take_if(|_| showing.head_iterations > 0) {
            let translated =
                (u128::from(showing.head_nanos) * u128::from(iterations) / u128::from(showing.head_iterations)) as u64;
            // The first launch has paid for its pages, and a trial may have lost its core.
            let fading = if self.trials == 1 { 1 } else { 3 };
            self.original_nanos = self.original_nanos * fading / 4 + nanos.min(2 * translated);
            self.translated_nanos = self.translated_nanos * fading / 4 + translated;
            self.until_trial = nanos.saturating_mul(FIRST_SPACING << self.trials.min(MAX_DOUBLINGS));
            self.trials += 1;
        }
        self.until_trial = self.until_trial.saturating_sub(showing.nanos);
        if self.nanos > MEMORY_NANOS {
            (self.busy_nanos, self.nanos) = (self.busy_nanos / 2, self.nanos / 2);
        }
        (self.busy_nanos, self.nanos, self.launches) =
            (self.busy_nanos + showing.busy_nanos, self.nanos + showing.nanos, self.launches + 1);
        self.in_original(showing.busy_nanos) as i64 - showing.nanos as i64
    }

    /// What the original would take for what translated code has taken so long for.
    fn in_original(&self, nanos: u64) -> u64 {
        let scaled = (u128::from(nanos) * u128::from(self.original_nanos)).checked_div(self.translated_nanos.into());
        scaled.map_or(nanos, |scaled| (scaled as u64).min(nanos * MAX_SPEED_PERCENT / 100))
    }

    /// Against the original, once there is enough to tell.
    pub fn speed_percent(&self) -> Option<u64> {
        let is_enough = self.nanos >= LEAST_NANOS && (self.launches >= LEAST_LAUNCHES || self.nanos >= LONG_NANOS);
        is_enough.then(|| 100 * self.in_original(self.busy_nanos) / self.nanos)
    }

    pub fn pays(&self) -> Option<bool> {
        self.speed_percent().map(|percent| percent >= LEAST_SPEED_PERCENT)
    }

    /// For a loss that may be only the last trial's fault. Says whether another is to be made first.
    pub fn asks_second_opinion(&mut self) -> bool {
        let may_be_wrong = self.trials < 3 && self.busy_nanos * 100 >= self.nanos * LEAST_SPEED_PERCENT;
        if may_be_wrong {
            self.until_trial = 0;
        }
        may_be_wrong
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two threads for a millisecond, at so many nanoseconds for each iteration.
    fn launch(wager: &mut Wager, each: u64) -> i64 {
        wager.note_launch(&Showing {
            busy_nanos: 1_900_000,
            nanos: 1_000_000,
            head_iterations: 1000,
            head_nanos: 1000 * each,
        })
    }

    #[test]
    fn checks_that_use_up_the_second_core_do_not_pay() {
        for (each, pays) in [(110, true), (200, false)] {
            let mut wager = Wager::default();
            assert!(wager.wants_trial());
            wager.note_trial(100_000, 1000);
            let gains = [(); 3].map(|()| launch(&mut wager, each));
            assert_eq!((wager.pays(), gains[2] > 0), (Some(pays), pays));
        }
    }

    #[test]
    fn iterations_that_grow_longer_are_not_taken_for_a_loss() {
        let mut wager = Wager::default();
        wager.note_trial(100_000, 1000);
        [100, 1000, 10_000].into_iter().for_each(|each| _ = launch(&mut wager, each));
        assert_eq!(wager.speed_percent(), Some(190));
    }
}
