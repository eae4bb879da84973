//! The loop's own instructions on all cores, with checks. It takes the calls that no kernel does as well.

use super::Visit;
use crate::checked::CheckedLoop;
use crate::outcome::Outcome;
use outboard_agent_process::session;
use outboard_agent_process::thread::helpers::leaves_one_core;
use outboard_chooser::{Bid, Way};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub struct Checked {
    is_wanted: AtomicBool,
    is_approved: AtomicBool,
    /// Whether its latest visit could do nothing.
    is_waiting: AtomicBool,
    /// Against the original. Zero until it is known.
    speed_percent: AtomicU64,
    /// One that is not wanted may be kept for later.
    own: Mutex<Option<Box<CheckedLoop>>>,
    /// What is to take its place. An order may come while a thread is in it.
    next: Mutex<Option<Option<Box<CheckedLoop>>>>,
}

impl Checked {
    pub fn is_wanted(&self) -> bool {
        self.is_wanted.load(Relaxed)
    }

    /// To put the jump in at each tick while a helper has the loop, or the only other core is taken, would use up the allowance.
    pub fn wants_visits(&self) -> bool {
        let is_with_helper =
            || self.own.try_lock().is_ok_and(|own| own.as_ref().is_some_and(|own| own.is_with_helper()));
        let must_wait = || session::settings().is_some_and(leaves_one_core) || is_with_helper();
        self.is_wanted() && !(self.is_waiting.load(Relaxed) && must_wait())
    }

    pub fn may_outrun(&self, speed_percent: u64) -> bool {
        self.is_wanted() && !(1..=speed_percent).contains(&self.speed_percent.load(Relaxed))
    }

    /// `None` ends it.
    pub fn replace(&self, new: Option<CheckedLoop>) {
        if let Ok(mut next) = self.next.try_lock() {
            self.is_wanted.store(new.is_some(), Relaxed);
            *next = Some(new.map(Box::new));
        }
        self.own.try_lock().iter_mut().for_each(|own| self.take_next(own));
    }

    fn take_next(&self, own: &mut Option<Box<CheckedLoop>>) {
        if let Some(next) = self.next.try_lock().ok().and_then(|mut next| next.take()) {
            self.is_wanted.store(next.is_some(), Relaxed);
            self.speed_percent.store(0, Relaxed);
            self.is_waiting.store(false, Relaxed);
            *own = CheckedLoop::succeed(own.take(), next);
        }
    }

    /// A patient run hears this while it is still in its visit.
    pub fn approve(&self) {
        self.is_approved.store(true, Relaxed);
    }

    /// Whether it knows how many visits to skip, so that a tick must not change that.
    pub fn is_counting(&self) -> bool {
        self.own.try_lock().is_ok_and(|own| own.as_ref().is_some_and(|own| own.is_counting()))
    }

    /// Whether it has the original running against the clock, so that the next visit must be its own.
    pub fn is_timing(&self) -> bool {
        self.is_wanted() && self.own.try_lock().is_ok_and(|own| own.as_ref().is_some_and(|own| own.is_timing()))
    }

    pub fn needs_every_visit(&self) -> bool {
        self.own.try_lock().is_ok_and(|own| own.as_ref().is_some_and(|own| own.is_comparing()))
    }
}

impl Way<Visit<'_>> for Checked {
    type Outcome = Outcome;

    fn bid(&self, visit: &Visit) -> Option<Bid> {
        (visit.call.is_none() && self.is_wanted()).then_some(Bid::Unmeasured)
    }

    fn run(&self, visit: &mut Visit, _: Bid) -> Option<Outcome> {
        let mut own = self.own.try_lock().ok()?;
        self.take_next(&mut own);
        let outcome =
            own.as_mut().filter(|own| !own.is_aside())?.visit(visit.context, self.is_approved.swap(false, Relaxed));
        own.iter().filter_map(|own| own.speed_percent()).for_each(|speed| self.speed_percent.store(speed, Relaxed));
        self.is_waiting.store(matches!(outcome, Some(Outcome::Wait)), Relaxed);
        if matches!(outcome, None | Some(Outcome::LastChecked { .. })) {
            self.is_wanted.store(false, Relaxed);
            own.take_if(|own| !own.is_aside());
        }
        self.take_next(&mut own);
        outcome
    }
}
