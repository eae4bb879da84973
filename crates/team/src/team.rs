//! The threads that run a kernel. The caller is one of them.

use crate::attendance::Attendance;
use crate::helper::{Helper, Spawn, lock};
use crate::stopwatch::Stopwatch;
use crate::sync::{Board, MAX_THREADS, Part};
use crate::waiting::{Manner, wait_until};
use crate::{Faults, FloatState, Launch, Outcome, Threads};
use outboard_contract::Slot;
use outboard_os::{Mapping, now};
use std::sync::{Mutex, MutexGuard};

/// A launch waits for a helper to wake for at most one part in this many of its time on one thread, and no longer than
/// a core that is free can take. Both are judgements.
const WAITING_ONE_IN: u64 = 4;
const MAX_WAITING_NANOS: u64 = 2_000_000;
/// From this length on, a launch can afford the two system calls that tell whether its caller has kept its core.
const LEAST_WATCHED_NANOS: u64 = 400_000;
/// An errand is worth a helper that will be back within this.
const ERRAND_NANOS: u64 = 10_000_000;

pub struct Team {
    spawn: Spawn,
    /// A child that was forked behind the C library's back has the team, but not its helpers.
    process: u32,
    board: Board,
    /// Held for a whole launch.
    crew: Mutex<Crew>,
    spare_scratch: Mutex<Vec<Mapping>>,
}

#[derive(Default)]
struct Crew {
    helpers: Vec<&'static Helper>,
    /// Those of the launch that is under way.
    chosen: Vec<&'static Helper>,
    /// A caller that shares its core would be better off on a helper's.
    callers_attendance: Attendance,
}

/// How many threads a launch of so many operations can keep busy.
pub fn threads_worth_waking(work: u64) -> usize {
    /// A judgement of the work that repays handing it to a helper and waiting for that: some tens of microseconds.
    const WORK_PER_THREAD: u64 = 150_000;
    (work / WORK_PER_THREAD).clamp(1, MAX_THREADS as u64) as usize
}

impl Team {
    /// The team lives for the rest of the process. A forked child needs a new one.
    pub fn new(spawn: Spawn) -> &'static Team {
        Box::leak(Box::new(Team {
            spawn,
            process: std::process::id(),
            board: Board::new(),
            crew: Mutex::default(),
            spare_scratch: Mutex::default(),
        }))
    }

    /// A team for a process that has no agent in it.
    pub fn plain() -> &'static Team {
        Team::new(libc::pthread_create)
    }

    /// Runs `work` with the address of memory that is kept for the next caller.
    pub fn with_scratch<T>(&self, bytes: usize, work: impl FnOnce(usize) -> T) -> Option<T> {
        let spare = lock(&self.spare_scratch).pop().filter(|spare| spare.size() >= bytes);
        let scratch = spare.or_else(|| Mapping::private(bytes.checked_next_power_of_two()?))?;
        let result = work(scratch.address());
        lock(&self.spare_scratch).push(scratch);
        Some(result)
    }

    /// How many of so many threads have had a core lately, with the caller. The launch would take `nanos` on one.
    pub fn threads_with_cores(&'static self, most: usize, nanos: u64) -> usize {
        let Ok(crew) = self.crew.try_lock() else { return 1 };
        most - crew.helpers.iter().take(most - 1).filter(|helper| !helper.has_core(self.spawn, nanos)).count()
    }

    /// Uses fewer threads if the helpers are taken or cannot start. They take none of the program's signals. `None`
    /// means that memory ran out and nothing was done.
    ///
    /// # Safety
    /// The arguments must be what the kernel was proved for.
    pub unsafe fn run(&'static self, launch: &Launch) -> Option<Outcome> {
        let Launch { kernel, arguments, threads, float_state, faults } = *launch;
        let whole = Part::whole(kernel.entry(), arguments.as_ptr() as usize, float_state, faults);
        // SAFETY: the caller's promise.
        unsafe { self.run_parts(whole, if kernel.parallel { threads } else { threads.alone() }, kernel.scratch_bytes) }
    }

    /// Calls `work` on up to so many threads, each with its number and their count.
    pub fn share<F: Fn(usize, usize) + Sync>(&'static self, threads: Threads, work: &F) {
        extern "C" fn entry<F: Fn(usize, usize)>(work: &F, member: &[usize; 2]) {
            work(member[Slot::Thread as usize], member[Slot::Threads as usize]);
        }
        let (entry, arguments) = (entry::<F> as *const () as usize, std::ptr::from_ref(work) as usize);
        let whole = Part::whole(entry, arguments, FloatState::current(), Faults::Kill);
        // SAFETY: the entry takes this closure, and a member's record starts with those two words.
        if threads.most() <= 1 || unsafe { self.run_parts(whole, threads, 0) }.is_none() {
            work(0, 1);
        }
    }

    /// Has a helper do `work` while the caller goes on. The work is dropped if none is free, or if that is dismissed first.
    pub fn send_on_errand(&'static self, work: impl FnOnce() + Send + 'static) {
        let Some(mut crew) = self.own_crew() else { return };
        if crew.helpers.is_empty() {
            crew.helpers.push(Helper::new(&self.board));
        }
        if let Some(helper) = crew.helpers.iter().find(|helper| helper.has_core(self.spawn, ERRAND_NANOS)) {
            helper.send_on(Box::new(work), self.spawn);
        }
    }

    fn own_crew(&'static self) -> Option<MutexGuard<'static, Crew>> {
        (self.process == std::process::id()).then(|| self.crew.try_lock().ok())?
    }

    /// Each thread runs a part that is like `whole`.
    ///
    /// # Safety
    /// The entry may be called with those arguments, and so much scratch memory.
    unsafe fn run_parts(&'static self, whole: Part, wanted: Threads, scratch_bytes: usize) -> Option<Outcome> {
        let (most, each) = (wanted.most().clamp(1, MAX_THREADS), scratch_bytes.next_multiple_of(outboard_os::PAGE));
        let (manner, is_watched) = match wanted {
            Threads::Exactly(_) => (Manner::Yield, false),
            Threads::UpTo { nanos_alone, .. } => (Manner::Spin, nanos_alone >= LEAST_WATCHED_NANOS),
        };
        self.with_scratch(most * each, |scratch| {
            let mut stopwatch = is_watched.then(Stopwatch::start);
            let mut crew = self.gather(wanted, most - 1);
            let helpers = crew.as_ref().map_or(&[][..], |crew| &crew.chosen);
            let threads = helpers.len() + 1;
            let part = |thread| Part { scratch: scratch + thread * each, thread, threads, manner, ..whole };
            let board = (threads > 1).then_some(&self.board);
            board.iter().for_each(|board| board.start_launch());
            helpers.iter().zip(1..).for_each(|(helper, thread)| helper.give(part(thread)));
            // SAFETY: the caller's promise. Each thread has its own part of the scratch memory.
            let mut all = unsafe { part(0).run(board) };
            helpers.iter().for_each(|helper| helper.finish(manner, &mut all));
            stopwatch.iter_mut().for_each(|stopwatch| stopwatch.slept_nanos = all.slept_nanos);
            let (nanos, lost_nanos) = stopwatch.as_mut().map_or((0, 0), Stopwatch::lap);
            if let Some(crew) = crew.as_deref_mut()
                && let Some(last) = crew.chosen.last()
                && let Some(leave) = crew.callers_attendance.note(nanos, lost_nanos)
            {
                last.send_away(leave);
            }
            Outcome { flags: all.flags, errno: all.latest.errno, threads, lost_nanos }
        })
    }

    /// Invites up to so many helpers, and chooses those that come in time.
    fn gather(&'static self, wanted: Threads, most: usize) -> Option<MutexGuard<'static, Crew>> {
        let mut crew = (most > 0).then(|| self.own_crew())??;
        let Crew { helpers, chosen, .. } = &mut *crew;
        helpers.extend((helpers.len()..most).map(|_| Helper::new(&self.board)));
        let is_wanted = |helper: &&'static Helper| match wanted {
            Threads::Exactly(_) => !helper.is_on_errand(),
            Threads::UpTo { nanos_alone, .. } => helper.has_core(self.spawn, nanos_alone),
        };
        chosen.clear();
        chosen.extend(helpers[..most].iter().copied().filter(is_wanted).take_while(|helper| helper.invite(self.spawn)));
        let (manner, deadline) = match wanted {
            Threads::Exactly(_) => (Manner::Yield, u64::MAX),
            Threads::UpTo { nanos_alone, .. } => {
                (Manner::Spin, now() + (nanos_alone / WAITING_ONE_IN).min(MAX_WAITING_NANOS))
            }
        };
        chosen.iter().for_each(|helper| _ = wait_until(manner, || !helper.is_awaited() || now() > deadline));
        chosen.retain(|helper| helper.has_come());
        Some(crew)
    }

    /// Subtracts the helpers from a count of threads. The result is never too low.
    pub fn without_helpers(&self, count: impl FnOnce() -> Option<usize>) -> Option<usize> {
        let crew = self.crew.try_lock().ok()?;
        count()?.checked_sub(crew.helpers.iter().filter(|helper| helper.is_alive()).count())
    }

    /// Ends the helpers now, for calls that need a process with one thread.
    pub fn dismiss(&self) {
        lock(&self.crew).helpers.iter().for_each(|helper| helper.dismiss());
    }
}
