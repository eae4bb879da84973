//! A plan whose code is in memory, and one launch of it from beginning to end.

use crate::chunk::Setting;
use crate::dispatch::{Dispatcher, Ending};
use crate::horizon::Horizon;
use crate::host::InnerKernels;
use crate::judge::{Judge, Tally};
use crate::launch::{Launch, Turn, USUAL_NANOS};
use crate::pace::Pace;
use crate::patience::Patience;
use crate::rehearsal::{Expectation, Undo};
use crate::seat::Seat;
use crate::setback::Setback;
use crate::source::{Jump, Original};
use crate::state::{CellPlaces, State, Thread};
use crate::summary::Summary;
use crate::traps::{self, Inside, POSTS, Traps, lock};
use crate::validation::Footprint;
use crate::{runs::Run, seats, territory};
use outboard_agent_process::mappings::Mappings;
use outboard_agent_process::thread::helpers::team;
use outboard_os::{Mapping, now};
use outboard_team::Threads;
use outboard_translate::interface::Stop;
use outboard_translate::{Guess, Home, Plan, REGISTER_BYTES};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};

/// Under a limit on the process's memory, a thread may have only so many seats.
const LEAST_SEATS_EACH: usize = 2;
/// A seat takes about 15 µs to make, so a launch that may well lose has only so many, or else the least for each thread.
const DOUBTFUL_SEATS: usize = 32;
/// This is long enough for the threads' caches to be warm at the end.
const BRIEF_NANOS: u64 = 3_000_000;

static PLANS: AtomicU64 = AtomicU64::new(0);
static LAUNCHES: AtomicU64 = AtomicU64::new(0);

pub struct Translation {
    pub plan: Plan,
    number: u64,
    code: Mapping,
    original: Original,
    horizon: Horizon,
    /// Whether the latest launch has ended only because it had had its time.
    has_paused: bool,
    has_launched: bool,
    wants_mappings: bool,
    pub pace: Pace,
    footprints: Vec<Footprint>,
}

pub struct Request<'a> {
    pub threads: Threads,
    /// A call that has less than this left is not worth a launch.
    pub least_nanos: u64,
    /// What may be lost to an iteration that takes far longer than any before.
    pub patience_nanos: u64,
    /// Whether the original is to be timed next, so that the launch should end soon.
    pub precedes_trial: bool,
    /// Whether it may well lose, and so should end soon in any case.
    pub is_doubtful: bool,
    /// Whether it goes on however many chunks must run again.
    pub is_tireless: bool,
    /// Whether the launch is to be taken back, for a comparison.
    pub is_rehearsal: bool,
    pub kernels: &'a dyn InnerKernels,
    pub jumps: &'a dyn Fn() -> Option<Vec<Jump>>,
}

pub struct Launched {
    pub tally: Tally,
    pub ending: Ending,
    pub threads: usize,
    pub expectation: Option<Expectation>,
    /// A stepped value that has gone wrong, and what it has really added in each iteration if that is even.
    pub true_step: Option<(Home, u64)>,
}

impl Launched {
    pub fn has_met_new_path(&self) -> bool {
        matches!(self.ending, Ending::Failed(Setback::Stopped(Stop::NewPath(_)), _))
    }

    /// Whether chunks have overlapped with no conflict, and only code that has not been seen yet has ended that.
    pub fn is_promising(&self) -> bool {
        self.has_met_new_path() && self.tally.chunks > 1 && self.discarded_chunks() == 1
    }

    pub fn has_ended_call(&self) -> bool {
        matches!(self.ending, Ending::AtExpectedEnd | Ending::Failed(Setback::Stopped(Stop::LoopEnds), _))
    }

    pub fn discarded_chunks(&self) -> u64 {
        self.tally.setbacks.iter().filter(|(setback, _)| *setback != Setback::Stopped(Stop::LoopEnds)).count() as u64
    }
}

/// Why there was no launch.
pub enum Unlaunched {
    /// So many iterations are left, which are too few.
    Short(u64),
    CodeChanged,
    /// No helper has come.
    Alone,
    /// Another thread has the seats, or there is no memory or timer.
    Unavailable,
    Failed(Setback),
}

/// For each of the threads.
fn affordable_seats(wanted: usize, threads: usize, is_doubtful: bool) -> usize {
    if is_doubtful { wanted.min((DOUBTFUL_SEATS / threads).max(LEAST_SEATS_EACH)) } else { wanted }
}

fn errno() -> i32 {
    // SAFETY: `errno` is the calling thread's own.
    unsafe { *libc::__errno_location() }
}

fn set_errno(errno: i32) {
    // SAFETY: `errno` is the calling thread's own.
    unsafe { *libc::__errno_location() = errno };
}

impl Translation {
    pub fn new(plan: Plan, code: Mapping, original: Original, pace: Pace) -> Translation {
        Translation {
            plan,
            number: PLANS.fetch_add(1, Relaxed) + 1,
            code,
            original,
            horizon: Horizon::default(),
            has_paused: false,
            has_launched: false,
            wants_mappings: false,
            pace,
            footprints: Vec::new(),
        }
    }

    /// Moves the thread on by the iterations that are accepted. The program's other threads must be asleep.
    pub fn launch(&mut self, thread: &mut Thread, fences: &[u64], request: &Request) -> Result<Launched, Unlaunched> {
        let (plan, origin, anchors) = (&self.plan, self.code.address() as u64, thread.anchors());
        let most = request.threads.most();
        let each = affordable_seats(self.pace.seats_each(), most, request.is_doubtful);
        let take = |each: usize| Some((seats::take(1 + each * most)?, each));
        let (all_seats, each) =
            take(each).or_else(|| take(each.min(LEAST_SEATS_EACH))).ok_or(Unlaunched::Unavailable)?;
        for (number, seat) in all_seats.iter().enumerate().filter(|_| self.pace.is_heavy() || !self.has_launched) {
            lock(&seat.work).chunk.shrink_to(if number <= each * most { self.pace.seat_bytes() } else { 0 });
        }
        self.has_launched = true;
        let mappings = self.wants_mappings.then(Mappings::read).flatten();
        let _traps = Traps::set(origin..origin + self.code.size() as u64, thread.blocked_signals, u64::MAX)
            .ok_or(Unlaunched::Unavailable)?;
        self.original
            .is_still_there(request.jumps)
            .ok_or(Unlaunched::Unavailable)?
            .then_some(())
            .ok_or(Unlaunched::CodeChanged)?;
        territory::doubt_mappings();
        let cells = CellPlaces::new(plan, thread).map_err(Unlaunched::Failed)?;
        set_errno(thread.errno);
        let first_state = cells.load(plan, thread).map_err(Unlaunched::Failed)?;
        if let Some((.., node)) =
            plan.fixed_targets.iter().find(|(span, target, _)| first_state.value(*span) != *target)
        {
            return Err(Unlaunched::Failed(Setback::Stopped(Stop::NewPath(*node))));
        }
        let expected = self.horizon.remaining(plan, &first_state);
        if let Some((remaining, true)) =
            expected.filter(|(remaining, _)| *remaining < 2 || self.pace.nanos_for(*remaining) < request.least_nanos)
        {
            return Err(Unlaunched::Short(remaining));
        }
        let first_bytes = first_state.bytes.clone();
        let launch_number = LAUNCHES.fetch_add(1, Relaxed) + 1;
        let setting = Setting {
            plan,
            plan_number: self.number,
            launch_number,
            origin,
            anchors,
            cells,
            fences,
            kernels: request.kernels,
        };
        let (mut scout_seat, seats) = (lock(&all_seats[0].work), &all_seats[1..=each * most]);
        let scout = plan.scout.map(|entry| {
            scout_seat.chunk.begin(&setting, &first_state, entry);
            &mut scout_seat.chunk
        });
        seats.iter().for_each(|seat| lock(&seat.work).nanos = 0);
        self.footprints.resize_with(self.footprints.len().max(seats.len()), Footprint::default);
        let mut undo = request.is_rehearsal.then(Undo::default);
        let launch = Launch {
            setting: &setting,
            seats,
            recent_truth: Mutex::new(first_state.clone()),
            judge: Mutex::new(Judge {
                setting: &setting,
                truth: first_state.clone(),
                footprints: &mut self.footprints,
                written: Summary::default(),
                tally: Tally::default(),
                undo: undo.as_mut(),
                mappings: mappings.as_ref(),
                is_tireless: request.is_tireless,
            }),
            dispatcher: Mutex::new(Dispatcher::new(scout, self.pace, first_state, expected, request.precedes_trial)),
            turns: seats.iter().map(|_| Turn::default()).collect(),
            judged: 0.into(),
            seats_each: each.into(),
            longest_iteration_nanos: self.pace.longest_iteration_nanos.into(),
            ending: Mutex::new(None),
            started: now(),
            usual_nanos: if request.is_doubtful || request.precedes_trial && !self.has_paused {
                BRIEF_NANOS
            } else {
                USUAL_NANOS
            },
            patience: Patience { spare_nanos: request.patience_nanos, is_doubtful: request.is_doubtful },
            yields: matches!(request.threads, Threads::Exactly(count) if count > outboard_os::usable_cores()),
        };
        // Starting a thread calls the allocator, whose variables may be cells.
        let are_cells_fresh = || setting.cells.load(plan, thread).is_ok_and(|state| state.bytes == first_bytes);
        let (threads, left_errno) =
            run_on_team(&launch, request.threads, thread.errno, &are_cells_fresh).ok_or(Unlaunched::Alone)?;
        let ending = launch.ending();
        let Launch { judge, dispatcher, .. } = launch;
        let (Ok(Judge { truth, tally, .. }), Ok(Dispatcher { pace, first_state, .. })) =
            (judge.into_inner(), dispatcher.into_inner())
        else {
            return Err(Unlaunched::Unavailable);
        };
        (self.pace, self.has_paused, self.wants_mappings) = (pace, ending == Ending::Paused, tally.wants_mappings);
        if matches!(ending, Ending::Failed(Setback::Abandoned, _)) {
            self.pace.longest_iteration_nanos =
                self.pace.longest_iteration_nanos.saturating_mul(2).min(u32::MAX.into());
        }
        // A chunk that has held up the launch says most about the next one's.
        seats
            .iter()
            .map(|seat| lock(&seat.work))
            .filter(|work| work.nanos > 0)
            .for_each(|work| self.pace.note(&work.lap()));
        undo.iter_mut().for_each(|undo| undo.keep(setting.cells.written().map(Run::of).collect::<Vec<_>>().iter()));
        // It may be one of the cells.
        set_errno(left_errno);
        // SAFETY: the cells were loaded above, and the judge has accepted this state.
        unsafe { setting.cells.store(&truth) };
        let mut moved = Thread { floats: truth.floats, errno: errno(), ..thread.clone() };
        moved.registers.copy_from_slice(&truth.bytes[..REGISTER_BYTES as usize]);
        let expectation = match undo {
            Some(undo) => {
                // SAFETY: the launch has just ended.
                Some(unsafe { undo.take_back(tally.iterations, moved, needed_registers(plan), arenas(seats)) })
            }
            None => {
                *thread = moved;
                match ending {
                    Ending::AtExpectedEnd => self.horizon.note_expected_end(plan, &truth),
                    Ending::Failed(Setback::Stopped(Stop::LoopEnds), _) => {
                        self.horizon.note_end(plan, &truth, tally.iterations)
                    }
                    _ => {}
                }
                None
            }
        };
        let true_step = true_step(plan, ending, [&first_state, &truth], tally.iterations);
        Ok(Launched { tally, ending, threads, expectation, true_step })
    }
}

/// Gives how many threads there were, and `errno` as the loop has left it.
fn run_on_team(
    launch: &Launch,
    wanted: Threads,
    first_errno: i32,
    may_begin: &(dyn Fn() -> bool + Sync),
) -> Option<(usize, i32)> {
    let (is_open, result) = (AtomicBool::new(false), Mutex::new(None));
    team().share(wanted, &|thread, threads| {
        if threads == 1 {
            return;
        }
        let _inside = (thread > 0).then(Inside::enter);
        POSTS[thread].open();
        let mut has_begun = false;
        if thread == 0 {
            // Gathering the team may have changed it, and nothing does from here on.
            set_errno(first_errno);
            has_begun = may_begin();
            (!has_begun).then(traps::give_up);
            traps::set_deadline(launch.patient_deadline());
            is_open.store(true, SeqCst);
        }
        while !is_open.load(SeqCst) {
            std::thread::yield_now();
        }
        launch.take_part(thread, threads);
        if has_begun {
            *lock(&result) = Some((threads, errno()));
        }
    });
    *lock(&result)
}

fn needed_registers(plan: &Plan) -> Vec<outboard_translate::Span> {
    let late = plan.replay.iter().flat_map(|replay| &replay.results).filter(|span| span.general_number().is_some());
    plan.carried.iter().map(|(own, _)| own.span).chain(late.copied()).filter(|span| span.is_register()).collect()
}

fn arenas(seats: &[&Seat]) -> Vec<std::ops::Range<u64>> {
    seats.iter().map(|seat| lock(&seat.work).chunk.sandbox.arena.memory().clone()).collect()
}

fn true_step(plan: &Plan, ending: Ending, [first, last]: [&State; 2], iterations: u64) -> Option<(Home, u64)> {
    let Ending::Failed(Setback::Mispredicted(home), _) = ending else { return None };
    let (own, _) = plan.carried.iter().find(|(own, _)| own.home == home && own.guess != Guess::Scouted)?;
    let shift = 64 - 8 * own.span.len;
    let moved = (last.value(own.span).wrapping_sub(first.value(own.span)) << shift) as i64 >> shift;
    let step = moved.checked_div(iterations as i64)? as u64 & u64::MAX >> shift;
    (moved % iterations as i64 == 0 && Guess::is_likely_step(step, own.span.len, iterations)).then_some((home, step))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_that_may_lose_makes_few_seats_however_many_threads_it_has() {
        assert_eq!([2, 8, 64].map(|threads| affordable_seats(8, threads, true)), [8, 4, 2]);
        assert_eq!([affordable_seats(8, 64, false), affordable_seats(1, 64, true)], [8, 1]);
    }
}
