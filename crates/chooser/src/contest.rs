//! Sets a kernel against its original, for calls of each size: on one thread, on the team, or not at all.
//!
//! The quickest of the three takes the call. The others get one now and then, so that no verdict outlasts the state of
//! the machine that it was reached in. What that costs is paid from a credit, which grows with the kernel's time. The
//! numbers here are judgements.

use crate::rates::{Rate, Rates, SizeClass};
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering::Relaxed};

/// A kernel must win by one part in this many, for what it costs that no clock sees, such as room in the caches.
const MARGIN: u64 = 24;
/// One that loses by more than one part in this many is far behind.
const FAR_ONE_IN: u64 = 4;
/// Until a kernel has won, a launch takes no more than the original does in this time.
const PROBE_NANOS: u64 = 10_000_000;
const FIRST_CREDIT_NANOS: i64 = 1_000_000;
const CREDIT_ONE_IN: u64 = 100;
/// A route that has lost is tried again once the winner has run for this many times what that costs.
const RETRY_FACTOR: u64 = 300;
/// Trying a route costs at least one part in this many of its time, so that a close second is not tried all the time.
const LEAST_COST_ONE_IN: u64 = 16;
/// A short launch is tried so many times in a row, since the first meets a helper that sleeps or caches that are cold.
const BURST: u64 = 3;
const SHORT_NANOS: u64 = 1_000_000;
/// For the cost of a first trial: four operations in a nanosecond.
const ASSUMED_ORIGINAL: Rate = Rate(1 << 14);
/// Few originals are slower than one operation in a nanosecond.
const PLAUSIBLE_ORIGINAL: Rate = Rate(1 << 16);
/// Ten in a nanosecond are more than an original does. A slower kernel gets a first trial after so long, at any cost.
const PLAINLY_FAST: Rate = Rate((1 << 16) / 10);
const PROBATION_NANOS: u64 = 40_000_000;
/// Nothing can be said to have been saved without a trial, so the first may take one part in this many of the time.
const FIRST_TRIAL_ONE_IN: u64 = 25;
/// The original comes back to its site at each tick, so a visit stands for no more of its time than this.
const MAX_UNAIDED_NANOS: u64 = 4_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Original,
    Alone,
    Team,
}

const ROUTES: [Route; 3] = [Route::Original, Route::Alone, Route::Team];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    /// The original runs against the clock.
    Trial,
    Run(Route),
    /// The original runs, since the process cannot afford to try the kernel yet.
    Wait,
}

/// A call, and the routes that are open to it.
#[derive(Clone, Copy)]
pub struct Entry {
    pub work: u64,
    /// The part of it that a trial would take, and the part that one launch would.
    pub trial_work: u64,
    pub launch_work: u64,
    pub may_use_team: bool,
    /// False if the number of threads is not Outboard's to choose.
    pub may_go_alone: bool,
    /// Whether the kernel is to run even where it does not pay.
    pub is_kept: bool,
    /// As [`crate::Purse::allows_risk`].
    pub may_risk: bool,
}

/// A launch that has ended.
#[derive(Clone, Copy)]
pub struct Run {
    pub route: Route,
    pub class: SizeClass,
    pub work: u64,
    pub kernel_nanos: u64,
    /// What it has cost besides.
    pub overhead_nanos: u64,
    /// What it would take to bring all its data back from the helpers' caches.
    pub scattered_nanos: u64,
}

/// What a launch, and earlier ones that could not be judged at the time, have gained. Each may be negative.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Gain {
    /// The original's time less the kernel's.
    pub nanos: i64,
    /// The same less all overhead, going by the best of the recent launches. One that met page faults is then no loss.
    pub lasting_nanos: i64,
}

#[derive(Default)]
struct Class {
    /// The time of these calls since each route was last tried.
    waited_nanos: [AtomicU64; ROUTES.len()],
    /// The route that is being tried, and for how many more calls.
    burst_route: AtomicUsize,
    burst_left: AtomicU64,
    /// The rate for [`Run::scattered_nanos`] of the latest launch.
    scattered: AtomicU64,
    /// Work that is not yet in any [`Gain::lasting_nanos`].
    unjudged_work: AtomicU64,
}

/// For one kernel. The original's rates are passed in, since the kernels of a site share them.
#[derive(Default)]
pub struct Contest {
    alone: Rates,
    team: Rates,
    classes: [Class; SizeClass::COUNT],
    spent_nanos: AtomicI64,
    total_nanos: AtomicU64,
    /// Of the launches from before the original was first timed.
    unpriced_work: AtomicU64,
    unpriced_nanos: AtomicU64,
}

fn with_margin(rate: Rate) -> Rate {
    Rate(rate.0.saturating_add(rate.0 / MARGIN))
}

impl Contest {
    fn rates<'r>(&'r self, route: Route, original: &'r Rates) -> &'r Rates {
        match route {
            Route::Original => original,
            Route::Alone => &self.alone,
            Route::Team => &self.team,
        }
    }

    fn credit(&self) -> i64 {
        FIRST_CREDIT_NANOS + (self.total_nanos.load(Relaxed) / CREDIT_ONE_IN) as i64 - self.spent_nanos.load(Relaxed)
    }

    fn can_pay(&self, nanos: u64) -> bool {
        let has_enough = self.credit() >= nanos as i64;
        if has_enough {
            self.spent_nanos.fetch_add(nanos as i64, Relaxed);
        }
        has_enough
    }

    pub fn pick(&self, entry: Entry, original: &Rates) -> Pick {
        let (class, usual) = (SizeClass::of(entry.work), if entry.may_use_team { Route::Team } else { Route::Alone });
        if original.nearest(class).is_none() && self.wants_first_trial(entry, usual, original) {
            return Pick::Trial;
        }
        let is_open = |route: &Route| match route {
            Route::Original => !entry.is_kept,
            Route::Alone => entry.may_go_alone || !entry.may_use_team,
            Route::Team => entry.may_use_team,
        };
        let own = &self.classes[class.number()];
        if own.burst_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            return Pick::Run(Some(ROUTES[own.burst_route.load(Relaxed)]).filter(is_open).unwrap_or(usual));
        }
        if !self.is_settled(usual, class, original) {
            let has_begun = self.rates(usual, original).count(class) > 0;
            return if has_begun || entry.may_risk || entry.is_kept { Pick::Run(usual) } else { Pick::Wait };
        }
        let standing = |route: Route| match route {
            Route::Original => original.median(class),
            _ => self
                .rates(route, original)
                .median(class)
                .filter(|_| self.is_settled(route, class, original))
                .map(with_margin),
        };
        let ranked = ROUTES.into_iter().filter(is_open).filter_map(|route| Some((route, standing(route)?)));
        let Some((best, rate)) = ranked.min_by_key(|(_, rate)| *rate) else { return Pick::Run(usual) };
        let is_tried = |route: &Route| *route == Route::Original || *route != best && is_open(route) && entry.may_risk;
        match ROUTES.into_iter().filter(is_tried).find(|route| self.is_due(*route, entry, rate, original)) {
            Some(Route::Original) => Pick::Trial,
            Some(route) => Pick::Run(route),
            None => {
                if best == Route::Original {
                    self.pass_time(class, rate.nanos_for(entry.work).min(MAX_UNAIDED_NANOS));
                }
                Pick::Run(best)
            }
        }
    }

    /// Whether a kernel's route has been measured enough to be judged. A third launch is spared one that is far behind.
    fn is_settled(&self, route: Route, class: SizeClass, original: &Rates) -> bool {
        let rates = self.rates(route, original);
        let is_far_behind = |(own, unaided): (Rate, Rate)| own.0 > unaided.0.saturating_add(unaided.0 / FAR_ONE_IN);
        rates.has_enough(class)
            || rates.count(class) > 1 && rates.least(class).zip(original.median(class)).is_some_and(is_far_behind)
    }

    /// The most work for a launch of a kernel that may yet turn out to be slow.
    pub fn probe_work(&self, class: SizeClass, original: &Rates) -> Option<u64> {
        let unaided = original.nearest(class)?;
        let has_won = |rates: &Rates| rates.nearest(class).is_some_and(|rate| rate < unaided);
        (!has_won(&self.team) && !has_won(&self.alone)).then(|| (PROBE_NANOS << 16) / unaided.0)
    }

    fn wants_first_trial(&self, entry: Entry, usual: Route, original: &Rates) -> bool {
        let (total_nanos, cost) = (self.total_nanos.load(Relaxed), ASSUMED_ORIGINAL.nanos_for(entry.trial_work));
        let is_slow = || self.rates(usual, original).nearest(SizeClass::of(entry.work)) > Some(PLAINLY_FAST);
        let is_overdue = self.credit() >= 0
            && (total_nanos / FIRST_TRIAL_ONE_IN > cost || total_nanos > PROBATION_NANOS && is_slow());
        if is_overdue {
            self.spent_nanos.fetch_add(cost as i64, Relaxed);
        }
        is_overdue || self.can_pay(cost)
    }

    /// Whether to try a route now, in place of one that has the `best` rate. It is paid for if so.
    fn is_due(&self, route: Route, entry: Entry, best: Rate, original: &Rates) -> bool {
        let (class, rates) = (SizeClass::of(entry.work), self.rates(route, original));
        let (own, rate) = (&self.classes[class.number()], rates.nearest(class).unwrap_or(Rate(2 * best.0)));
        // One trial that went wrong must not make the next look too costly.
        let is_unconfirmed = route == Route::Original && !rates.has_enough(class) && !rates.is_firm(class);
        let rate = if is_unconfirmed { rate.min(best.max(PLAUSIBLE_ORIGINAL)) } else { rate };
        let work = if route == Route::Original { entry.trial_work } else { entry.launch_work };
        let is_short = rate.nanos_for(work) <= SHORT_NANOS;
        let times = if route != Route::Original && is_short { BURST } else { 1 };
        let cost = times * Rate(rate.0.saturating_sub(best.0).max(best.0 / LEAST_COST_ONE_IN)).nanos_for(work);
        let is_new = match route {
            Route::Original => is_unconfirmed,
            _ => is_short && !self.is_settled(route, class, original),
        };
        let waited = &own.waited_nanos[route as usize];
        // The original runs anyway.
        let is_free = route == Route::Original && rate == best && !rates.has_enough(class);
        let is_due = is_free || (is_new || waited.load(Relaxed) / RETRY_FACTOR > cost) && self.can_pay(cost);
        if is_due {
            waited.store(0, Relaxed);
            own.burst_route.store(route as usize, Relaxed);
            own.burst_left.store(times - 1, Relaxed);
        }
        is_due
    }

    fn pass_time(&self, class: SizeClass, nanos: u64) {
        self.total_nanos.fetch_add(nanos, Relaxed);
        for waited in &self.classes[class.number()].waited_nanos {
            waited.store(waited.load(Relaxed).saturating_add(nanos), Relaxed);
        }
    }

    /// About how long a launch would take on one thread, if any has been timed.
    pub fn nanos_alone(&self, class: SizeClass, work: u64) -> Option<u64> {
        let guess = || self.team.nearest(class).map(|rate| Rate(2 * rate.0));
        self.alone.median(class).or_else(guess).map(|rate| rate.nanos_for(work))
    }

    /// What one thread would have taken in place of `nanos`, had the latest launch not left the data in other caches.
    pub fn without_scattering(&self, class: SizeClass, nanos: u64, work: u64) -> u64 {
        let scattered = Rate(self.classes[class.number()].scattered.swap(0, Relaxed));
        nanos - scattered.nanos_for(work).min(nanos / 3)
    }

    pub fn note(&self, run: Run, original: &Rates) -> Gain {
        let Run { route, class, work, kernel_nanos, .. } = run;
        let (own, rates) = (&self.classes[class.number()], self.rates(route, original));
        let nanos = kernel_nanos + run.overhead_nanos;
        rates.add(class, if route == Route::Alone { self.without_scattering(class, nanos, work) } else { nanos }, work);
        own.scattered.store(Rate::new(run.scattered_nanos, work).0, Relaxed);
        self.pass_time(class, nanos);

        self.unpriced_work.fetch_add(work, Relaxed);
        self.unpriced_nanos.fetch_add(kernel_nanos, Relaxed);
        own.unjudged_work.fetch_add(work, Relaxed);
        let Some(unaided) = original.nearest(class) else { return Gain::default() };
        let replaced_nanos = unaided.nanos_for(self.unpriced_work.swap(0, Relaxed));
        // The rate of another class or run is no ground for a loss.
        let can_judge = |best: &Rate| {
            *best < unaided
                || self.is_settled(route, class, original)
                    && (original.has_enough(class) || original.count(class) > 0 && !original.is_firm(class))
        };
        let lasting = rates.least(class).filter(can_judge).map(|best| {
            let work = own.unjudged_work.swap(0, Relaxed);
            unaided.nanos_for(work) as i64 - best.nanos_for(work) as i64
        });
        Gain {
            nanos: replaced_nanos as i64 - self.unpriced_nanos.swap(0, Relaxed) as i64,
            lasting_nanos: lasting.unwrap_or(0),
        }
    }

    /// Has the kernel measured anew wherever it has lost.
    pub fn reopen(&self, original: &Rates) {
        for class in SizeClass::all() {
            let has_lost = |rates: &&Rates| rates.median(class).map(with_margin) >= original.median(class);
            let routes = [&self.alone, &self.team].into_iter().filter(|_| original.median(class).is_some());
            routes.filter(has_lost).for_each(|rates| rates.forget(class));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A region whose calls take so many nanoseconds on each route, in the order of [`ROUTES`].
    #[derive(Default)]
    struct Site {
        contest: Contest,
        original: Rates,
        is_kept: bool,
    }

    #[derive(Debug, Default)]
    struct Totals {
        nanos: u64,
        calls: [u64; 3],
        claimed: i64,
        lasting: i64,
    }

    impl Site {
        fn run(&self, calls: u64, work: u64, times: [u64; 3]) -> Totals {
            let entry = Entry {
                work,
                trial_work: work,
                launch_work: work,
                may_use_team: true,
                may_go_alone: !self.is_kept,
                is_kept: self.is_kept,
                may_risk: true,
            };
            let (class, mut totals) = (SizeClass::of(work), Totals::default());
            for _ in 0..calls {
                let pick = self.contest.pick(entry, &self.original);
                let route = if let Pick::Run(route) = pick { route } else { Route::Original };
                let nanos = times[route as usize];
                if pick == Pick::Trial {
                    self.original.add(class, nanos, work);
                } else if route != Route::Original {
                    let run = Run { route, class, work, kernel_nanos: nanos, overhead_nanos: 0, scattered_nanos: 0 };
                    let gain = self.contest.note(run, &self.original);
                    totals.claimed += gain.nanos;
                    totals.lasting += gain.lasting_nanos;
                }
                totals.nanos += nanos;
                totals.calls[route as usize] += 1;
            }
            totals
        }
    }

    #[test]
    fn whichever_route_is_quickest_a_run_takes_at_most_two_percent_longer() {
        for times in [[400_000, 100_000, 50_000], [200_000, 100_000, 130_000], [100_000, 200_000, 300_000]] {
            let (totals, best) = (Site::default().run(10_000, 1 << 19, times), times.into_iter().min().unwrap());
            assert!(totals.nanos < 10_200 * best, "{times:?}: {totals:?}");
            let saved = 10_000 * times[0] as i64 - totals.nanos as i64;
            assert!(totals.claimed.abs_diff(saved) < times[0] && totals.lasting.abs_diff(saved) < times[0]);
        }
    }

    #[test]
    fn each_size_has_its_own_winner() {
        let site = Site::default();
        for _ in 0..3 {
            assert!(site.run(1000, 1 << 15, [10_000, 12_000, 30_000]).calls[0] > 950);
            assert!(site.run(1000, 1 << 20, [320_000, 200_000, 120_000]).calls[2] > 950);
        }
    }

    #[test]
    fn a_verdict_does_not_outlast_the_load() {
        let site = Site::default();
        assert!(site.run(1000, 1 << 19, [100_000, 110_000, 200_000]).calls[0] > 950);
        assert!(site.run(5000, 1 << 19, [100_000, 110_000, 50_000]).calls[2] > 3500);
    }

    #[test]
    fn a_contest_that_is_reopened_tries_the_losers_at_once() {
        let site = Site::default();
        site.run(100, 1 << 19, [100_000, 110_000, 200_000]);
        site.contest.reopen(&site.original);
        assert!(site.run(100, 1 << 19, [100_000, 110_000, 50_000]).calls[2] > 90);
    }

    #[test]
    fn a_kernel_that_is_kept_runs_and_its_loss_is_counted() {
        let totals = Site { is_kept: true, ..Site::default() }.run(100, 1 << 19, [100_000, 1, 1_400_000]);
        assert!(totals.calls[1] == 0 && totals.calls[2] > 80, "{totals:?}");
        assert!(totals.claimed.abs_diff(-1_300_000 * totals.calls[2] as i64) < 1000);
    }

    #[test]
    fn only_a_kernel_that_may_be_slow_gets_a_costly_trial_and_without_one_it_claims_nothing() {
        let [fast, slow] =
            [5_000_000, 50_000_000].map(|nanos| Site::default().run(20, 1 << 28, [40_000_000, nanos, nanos]));
        assert_eq!((fast.calls, fast.claimed), ([0, 0, 20], 0));
        assert_eq!(slow.calls, [18, 0, 2]);
    }
}
