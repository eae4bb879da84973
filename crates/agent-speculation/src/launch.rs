//! What each thread does during a launch: it takes a chunk, runs it, judges those whose turn has come, and commits.
//!
//! There are no barriers. A thread has several seats, so it goes on while its last chunk waits for an earlier one.
//! Only judging is done in order. Stores are made by the thread that has them in its cache.

use crate::chunk::Setting;
use crate::dispatch::{Dispatcher, Ending};
use crate::judge::Judge;
use crate::pace::Pace;
use crate::patience::Patience;
use crate::safeguard::Safeguard;
use crate::seat::{Phase, Seat};
use crate::setback::Setback;
use crate::state::State;
use crate::traps::{self, POSTS, Post, lock};
use outboard_os::now;
use outboard_translate::Guess;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};

// The times in this file are judgements, of what each comment says.

/// A launch lets the agent's ticks in after this long, or after so many chunks for each thread if those are long.
pub const USUAL_NANOS: u64 = 40_000_000;
const LEAST_CHUNKS_EACH: u64 = 24;
const LONGEST_NANOS: u64 = 1_500_000_000;
/// Once a launch is over, a thread that has not come back by then is interrupted, and again as often.
const INTERRUPT_NANOS: u64 = 40_000;
/// How often the program's thread asks whether a signal waits.
const LISTENING_NANOS: u64 = 500_000;
/// An idle thread gives its core away after this long.
const SPIN_NANOS: u64 = 100_000;
/// What a wrong guess is taken to have cost if its chunk has not ended.
const REFUTED_NANOS: u64 = 50_000;

#[derive(Default)]
#[repr(align(64))]
pub struct Turn {
    seat: AtomicUsize,
    /// One more than the number of the latest chunk here that has been ordered, and whose stores have been made.
    ordered: AtomicU64,
    applied: AtomicU64,
    is_speculative: AtomicBool,
    /// The carried values that it has begun with, unless it is only timed.
    guesses: Mutex<Vec<u64>>,
}

pub struct Launch<'a> {
    pub setting: &'a Setting<'a>,
    /// Each belongs to the thread whose number is its own remainder.
    pub seats: &'a [&'static Seat],
    pub dispatcher: Mutex<Dispatcher<'a>>,
    pub judge: Mutex<Judge<'a>>,
    /// A copy of the judge's, which a long replay does not keep from the dispatcher.
    pub recent_truth: Mutex<State>,
    /// For each chunk that is under way, at its number's remainder.
    pub turns: Vec<Turn>,
    pub judged: AtomicU64,
    /// It falls if chunks turn out to need much memory.
    pub seats_each: AtomicUsize,
    pub longest_iteration_nanos: AtomicU64,
    pub ending: Mutex<Option<Ending>>,
    pub started: u64,
    pub usual_nanos: u64,
    pub patience: Patience,
    /// Whether there may be more threads than cores.
    pub yields: bool,
}

impl Launch<'_> {
    pub fn patient_deadline(&self) -> u64 {
        now() + self.patience.for_true_chunk(self.longest_iteration_nanos.load(Relaxed))
    }

    fn turn(&self, number: u64) -> &Turn {
        &self.turns[number as usize % self.turns.len()]
    }

    /// That of a chunk that has been ordered, and whose stores have not been made.
    fn seat_of(&self, number: u64) -> Option<&Seat> {
        let turn = self.turn(number);
        (turn.ordered.load(SeqCst) == number + 1).then(|| self.seats[turn.seat.load(SeqCst)])
    }

    fn end(&self, ending: Ending) {
        lock(&self.ending).get_or_insert(ending);
        traps::give_up();
        self.seats.iter().filter(|seat| seat.is(Phase::Running)).for_each(|seat| seat.cut_short());
    }

    /// The thread's post must be open.
    pub fn take_part(&self, thread: usize, threads: usize) {
        let own = || self.seats.iter().enumerate().skip(thread).step_by(threads);
        let (mut idle_since, mut listened) = (None, self.started);
        loop {
            self.judge_ready();
            own().for_each(|(_, seat)| self.apply(seat));
            if traps::is_given_up() {
                break;
            }
            let time = now();
            if thread == 0 && time > listened + LISTENING_NANOS {
                listened = time;
                self.listen(time, threads);
            }
            let free = own().take(self.seats_each.load(Relaxed)).find(|(_, seat)| seat.is(Phase::Free));
            if free.is_some_and(|(position, seat)| self.run_next(position, seat, threads)) {
                idle_since = None;
            } else {
                self.idle(time - *idle_since.get_or_insert(time));
            }
        }
        self.seats.iter().for_each(|seat| self.apply(seat));
        POSTS[thread].close();
        self.await_others(thread, threads);
    }

    /// On the program's thread.
    fn listen(&self, time: u64, threads: usize) {
        traps::watch();
        let (nanos, is_awaited) = (time - self.started, traps::is_awaited());
        if is_awaited || nanos > self.usual_nanos {
            let least_chunks = threads as u64 * if self.usual_nanos < USUAL_NANOS { 2 } else { LEAST_CHUNKS_EACH };
            let mut dispatcher = lock(&self.dispatcher);
            dispatcher.is_pausing |= dispatcher.chunks > least_chunks || nanos > LONGEST_NANOS || is_awaited;
        }
    }

    fn run_next(&self, position: usize, seat: &Seat, threads: usize) -> bool {
        let (Ok(mut dispatcher), Ok(mut held)) = (self.dispatcher.try_lock(), seat.work.try_lock()) else {
            return false;
        };
        while dispatcher.committed < dispatcher.chunks
            && self.turn(dispatcher.committed).applied.load(SeqCst) > dispatcher.committed
        {
            dispatcher.committed += 1;
        }
        if dispatcher.chunks - dispatcher.committed >= self.turns.len() as u64 {
            return false;
        }
        let work = &mut *held;
        if work.nanos > 0 {
            dispatcher.pace.note(&work.lap());
            if work.has_run_again {
                dispatcher.pace.note_conflict(work.order.iterations);
            }
            self.longest_iteration_nanos.store(dispatcher.pace.longest_iteration_nanos, Relaxed);
        }
        (work.nanos, work.wasted_nanos, work.has_run_again) = (0, 0, false);
        if dispatcher.ending.is_none() {
            work.start.copy_from(&lock(&self.recent_truth));
        }
        let Some(order) = dispatcher.next(self.setting, threads, &mut work.start, &mut work.chunk) else {
            if let Some(ending) = dispatcher.ending.filter(|_| self.judged.load(SeqCst) == dispatcher.chunks) {
                self.end(ending);
            }
            return false;
        };
        seat.set(Phase::Running);
        let turn = self.turn(order.number);
        turn.seat.store(position, SeqCst);
        turn.is_speculative.store(order.base < order.number, Relaxed);
        let carried = self.setting.plan.carried.iter().filter(|_| order.is_only_timed_after.is_none());
        lock(&turn.guesses).splice(.., carried.map(|(own, _)| work.start.value(own.span)));
        turn.ordered.store(order.number + 1, SeqCst);
        drop(dispatcher);
        work.order = order;
        if self.judged.load(SeqCst) == order.number && self.refute_guesses(order.number, &mut lock(&self.judge)) {
            return false;
        }
        work.run(self.setting, false);
        let fitting = Pace::seats_for(work.chunk.memory_in_use());
        (fitting < self.seats_each.load(Relaxed)).then(|| self.seats_each.store(fitting, Relaxed));
        drop(held);
        seat.set(Phase::Done);
        true
    }

    fn judge_ready(&self) {
        let next =
            || self.seat_of(self.judged.load(SeqCst)).filter(|seat| seat.is(Phase::Done) && !traps::is_given_up());
        while next().is_some()
            && let Ok(mut judge) = self.judge.try_lock()
        {
            let Some(seat) = next() else { continue };
            if self.setting.plan.scout.is_some() && self.seat_of(self.judged.load(SeqCst) + 1).is_none() {
                lock(&self.dispatcher).keep_scout_ahead(self.setting);
            }
            let mut work = lock(&seat.work);
            traps::set_deadline(self.patient_deadline());
            let (number, verdict) = (work.order.number, judge.judge(&mut work, &|numbers| self.await_stores(numbers)));
            drop(work);
            match verdict {
                Err(ending) => self.end(ending),
                Ok(ending) => {
                    lock(&self.recent_truth).copy_from(&judge.truth);
                    seat.set(Phase::Accepted);
                    ending
                        .or(judge.undo.as_ref().filter(|undo| undo.is_full()).map(|_| Ending::Paused))
                        .into_iter()
                        .for_each(|ending| self.end(ending));
                    if self.seat_of(number + 1).is_some() && self.turn(number + 1).is_speculative.load(Relaxed) {
                        let longest_nanos = self.longest_iteration_nanos.load(Relaxed);
                        traps::set_deadline(now() + self.patience.for_speculative_chunk(longest_nanos));
                    }
                    self.judged.store(number + 1, SeqCst);
                    self.refute_guesses(number + 1, &mut judge);
                }
            }
        }
    }

    /// For the chunk whose turn it is. With a wrong counter it may run for ever, so the launch then ends without it.
    fn refute_guesses(&self, number: u64, judge: &mut Judge) -> bool {
        if traps::is_given_up() || !self.seat_of(number).is_some_and(|seat| seat.is(Phase::Running)) {
            return false;
        }
        let guesses = lock(&self.turn(number).guesses);
        let all = self.setting.plan.carried.iter().map(|(own, _)| own).zip(guesses.iter());
        let wrong = all.filter(|(own, guess)| judge.truth.value(own.span) != **guess).map(|(own, _)| own);
        // A value that was only taken to stay as it was is put right by running the chunk again.
        let Some(first) = wrong.clone().find(|own| own.guess != Guess::Stepped(0) && Safeguard::StartState.is_on())
        else {
            return false;
        };
        judge.tally.setbacks.extend(wrong.map(|own| (Setback::Mispredicted(own.home), REFUTED_NANOS)));
        self.end(Ending::Failed(Setback::Mispredicted(first.home), 0));
        true
    }

    fn apply(&self, seat: &Seat) {
        if seat.change(Phase::Accepted, Phase::Applying) {
            let work = lock(&seat.work);
            // SAFETY: the chunk has been accepted, so its runs were probed, and any earlier stores to them are made.
            unsafe { work.chunk.sandbox.overlay.apply(&work.footprint.written) };
            self.turn(work.order.number).applied.store(work.order.number + 1, SeqCst);
            drop(work);
            seat.set(Phase::Free);
        }
    }

    /// For chunks that have been accepted.
    fn await_stores(&self, numbers: Range<u64>) {
        for number in numbers {
            while self.turn(number).applied.load(SeqCst) <= number {
                self.seat_of(number).into_iter().for_each(|seat| self.apply(seat));
                self.relax(0);
            }
        }
    }

    fn relax(&self, idle_nanos: u64) {
        if self.yields || idle_nanos > SPIN_NANOS {
            std::thread::yield_now()
        } else {
            (0..8).for_each(|_| std::hint::spin_loop())
        }
    }

    fn idle(&self, nanos: u64) {
        if nanos > SPIN_NANOS / 8 {
            self.seats.iter().for_each(|seat| self.apply(seat));
        }
        if nanos > Patience::for_straggler(self.longest_iteration_nanos.load(Relaxed))
            && !self.yields
            && self.dispatcher.try_lock().is_ok_and(|dispatcher| dispatcher.ending.is_none())
        {
            self.seat_of(self.judged.load(SeqCst)).into_iter().for_each(Seat::cut_short);
        }
        self.relax(nanos);
    }

    /// Any of them may be running a chunk that will never end.
    fn await_others(&self, thread: usize, threads: usize) {
        let (started, mut interrupted) = (now(), now());
        let awaited = || POSTS.iter().take(if thread == 0 { threads } else { 1 }).filter(|post| post.is_open());
        while awaited().next().is_some() {
            if now() > interrupted + INTERRUPT_NANOS + (interrupted - started) / 2 {
                awaited().for_each(Post::interrupt);
                interrupted = now();
            }
            self.relax(now() - started);
        }
    }

    pub fn ending(&self) -> Ending {
        lock(&self.ending).unwrap_or(Ending::Failed(Setback::Abandoned, 1))
    }
}
