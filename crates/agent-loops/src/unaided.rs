//! Times a loop's original, for its kernels to be judged by.

use crate::clock::SystemClock;
use outboard_agent_patch::{Context, skipping_nanos};
use outboard_chooser::{Contest, Ended, Rate, Rates, SizeClass, Trial, Trials};
use outboard_contract::{Admitted, Guard, Machine, OriginalRates};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

// The numbers in this file are judgements, of what each comment says.

/// An iteration with this much work takes long enough to be timed by itself.
const LEAST_ITERATION_WORK: u64 = 50_000;
/// So many of those are timed while the original runs anyway.
const FREE_TRIALS: u64 = 5;
/// Nothing can cut a trial in a loop's copy short, so that takes no more work than this.
const MAX_WHOLE_WORK: u64 = 1 << 23;
/// Later runs are told the speed of calls from this size on. They can afford to time smaller ones themselves.
const LEAST_REMEMBERED_WORK: u64 = 1 << 22;
/// A single trial of this much work is not far off, even if it was interrupted.
const LEAST_RELIABLE_WORK: u64 = 1 << 20;

/// For one site.
#[derive(Default)]
pub struct Unaided {
    pub rates: Rates,
    trials: Trials,
    has_news: AtomicBool,
}

/// The trial that the original would get at this visit. With `has_copy`, a call of moderate size is timed whole.
pub fn plan_trial(guard: &Guard, admitted: &Admitted, work: u64, context: &Context, has_copy: bool) -> Trial {
    let (remaining, is_whole) = (admitted.iterations, has_copy && work <= MAX_WHOLE_WORK);
    let iterations = if is_whole { remaining } else { Trial::length(remaining, work) };
    let (class, stack_pointer) = (SizeClass::of(work), context.stack_pointer());
    let work = if iterations == remaining { work } else { guard.work(admitted, iterations) };
    Trial { class, stack_pointer, remaining, iterations, work, is_whole }
}

impl Unaided {
    /// False if another thread is timing the loop.
    pub fn begin(&self, trial: Trial) -> bool {
        self.trials.begin(trial, &SystemClock)
    }

    /// The original may have been running against the clock since the last visit. The `contest` knows of the launch
    /// before that.
    pub fn end(&self, guard: &Guard, admitted: &Admitted, context: &Context, contest: Option<&Contest>) {
        self.end_with(guard, Some(admitted.iterations), context, contest);
    }

    fn end_with(&self, guard: &Guard, remaining: Option<u64>, context: &Context, contest: Option<&Contest>) {
        let elapsed = |trial: &Trial| match trial.is_whole {
            true => context.clock.nanos_in_copy(),
            false => context.clock.nanos_in_loop(),
        };
        let ended = self.trials.end(context.stack_pointer(), remaining, elapsed, &SystemClock);
        let Some(Ended { trial: Trial { class, iterations, work, is_whole, .. }, nanos }) = ended else { return };
        let nanos = if is_whole { nanos } else { nanos - skipping_nanos(iterations * guard.period).min(nanos / 3) };
        self.rates.add(class, contest.map_or(nanos, |contest| contest.without_scattering(class, nanos, work)), work);
        let count = self.rates.count(class);
        let is_reliable = self.rates.has_enough(class) || work >= LEAST_RELIABLE_WORK;
        let is_large = class.number() >= SizeClass::of(LEAST_REMEMBERED_WORK).number();
        if is_large && is_reliable && (count <= FREE_TRIALS || count.is_power_of_two()) {
            self.has_news.store(true, Relaxed);
        }
    }

    /// For a visit after which the original runs up to the next in any case. Gives the work that is then timed, if any.
    pub fn time_iteration(&self, guard: &Guard, context: &Context) -> Option<u64> {
        // A guard may admit only the first of an iteration's visits, so the time up to the second stands for all.
        if guard.period > 1 {
            self.end_with(guard, None, context, None);
        }
        let admitted = (!context.float_state().traps()).then(|| guard.admit(context).ok())??;
        self.end(guard, &admitted, context, None);
        let (remaining, work) = (admitted.iterations, guard.work(&admitted, 1) / guard.period);
        let (class, stack_pointer) = (SizeClass::of(guard.work(&admitted, remaining)), context.stack_pointer());
        let is_wanted = remaining > u64::from(guard.period > 1) && work >= LEAST_ITERATION_WORK;
        let trial = Trial { class, stack_pointer, remaining, iterations: 1, work, is_whole: false };
        (is_wanted && self.rates.count(class) < FREE_TRIALS && self.begin(trial)).then_some(work)
    }

    /// Rates that `are_alike` outvote two trials of this run, which may find their data in another core's cache. Others
    /// stand only until the first.
    pub fn recall(&self, rates: &OriginalRates, are_alike: bool) {
        for (number, rate) in rates {
            self.rates.assume(SizeClass::numbered(*number), Rate(*rate), are_alike);
        }
    }

    /// What later runs should know, if that has changed.
    pub fn take_news(&self) -> Option<OriginalRates> {
        let large = SizeClass::all().skip(SizeClass::of(LEAST_REMEMBERED_WORK).number());
        let known = large.filter_map(|class| Some((class.number(), self.rates.median(class)?.0)));
        self.has_news.swap(false, Relaxed).then(|| known.collect())
    }
}
