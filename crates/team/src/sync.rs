//! What a kernel's threads call while they run: barriers, task claims, pipeline progress and `errno`.

use crate::landing::{Landing, with_faults_open};
use crate::waiting::{Manner, wait_until};
use crate::{Faults, FloatState, Loaded, Outcome};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::*};

/// Each thread has a cache line on the board. A judgement: a launch of 80 ms gains little from more.
pub const MAX_THREADS: usize = 256;
/// The longest vector of loop counters by which two calls are put in their original order.
const MAX_TIME: usize = 32;

/// A value on a cache line of its own.
#[repr(align(64))]
struct Line<T>(T);

impl<T> std::ops::Deref for Line<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// A task's number, and how far it has come.
struct Progress {
    task: AtomicI64,
    step: AtomicI64,
}

/// Shared by the threads of one launch.
pub struct Board {
    arrived: Line<AtomicUsize>,
    rounds: Line<AtomicUsize>,
    claims: Line<AtomicI64>,
    /// The claims before the last barrier. Task numbers never repeat, so progress needs no clearing.
    base: Line<AtomicI64>,
    /// Set once a thread has left the kernel after a fault. Nobody may wait for it.
    abandoned: Line<AtomicBool>,
    /// A pipeline's tasks end in order, so fewer than this many are ever in flight.
    progress: [Line<Progress>; MAX_THREADS + 1],
}

/// The first fields are those of `outboard_contract::Slot`, in order.
#[repr(C)]
pub struct Member<'a> {
    thread: usize,
    threads: usize,
    scratch: usize,
    errno: *mut i32,
    claim: extern "C" fn(&mut Member) -> i64,
    barrier: extern "C" fn(&mut Member),
    wait: extern "C" fn(&mut Member, i64, i64),
    post: extern "C" fn(&mut Member, i64, i64),
    note_errno: unsafe extern "C" fn(&mut Member, *const i64, usize),
    escaped: u64,
    /// `None` for a thread that works alone.
    board: Option<&'a Board>,
    landing: Option<&'static Landing>,
    own_claims: i64,
    latest: LatestErrno,
    manner: Manner,
    slept_nanos: u64,
}

/// An `errno` with its place in the original order. Zero means that none was set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LatestErrno {
    time: [i64; MAX_TIME],
    pub errno: i32,
}

impl LatestErrno {
    pub const NONE: LatestErrno = LatestErrno { time: [i64::MIN; MAX_TIME], errno: 0 };
}

/// What one thread's part of a launch has left.
pub struct PartOutcome {
    /// As in [`Outcome`].
    pub flags: u32,
    pub latest: LatestErrno,
    /// While it waited for the others. Merging leaves it alone.
    pub slept_nanos: u64,
}

impl PartOutcome {
    pub const NOTHING: PartOutcome = PartOutcome { flags: 0, latest: LatestErrno::NONE, slept_nanos: 0 };

    pub fn merge(&mut self, other: &PartOutcome) {
        self.flags |= other.flags;
        self.latest = self.latest.max(other.latest);
    }
}

impl Board {
    pub const fn new() -> Board {
        Board {
            arrived: Line(AtomicUsize::new(0)),
            rounds: Line(AtomicUsize::new(0)),
            claims: Line(AtomicI64::new(0)),
            base: Line(AtomicI64::new(0)),
            abandoned: Line(AtomicBool::new(false)),
            progress: [const { Line(Progress { task: AtomicI64::new(0), step: AtomicI64::new(0) }) }; MAX_THREADS + 1],
        }
    }

    pub fn start_launch(&self) {
        self.abandoned.store(false, Relaxed);
        self.start_round();
    }

    /// Before a launch, and at each barrier.
    fn start_round(&self) {
        self.arrived.store(0, Relaxed);
        self.base.store(self.claims.fetch_add(1, Relaxed) + 1, Relaxed);
    }

    fn progress(&self, task: i64) -> (i64, &Progress) {
        let number = self.base.load(Relaxed) + task;
        (number, &self.progress[number as usize % self.progress.len()].0)
    }
}

impl Member<'_> {
    /// Does not return if the launch is abandoned.
    fn wait_until(&mut self, done: impl Fn() -> bool) {
        let way_out = self.landing.zip(self.board);
        let abandoned = || way_out.filter(|(_, board)| board.abandoned.load(Acquire));
        // SAFETY: `errno` is this thread's own. A sleep may set it, and it would pass for that of the next call of
        // libm.
        unsafe {
            let errno = self.errno.read();
            self.slept_nanos += wait_until(self.manner, || done() || abandoned().is_some());
            self.errno.write(errno);
        }
        if let Some((landing, _)) = abandoned() {
            // SAFETY: only a kernel calls this, through functions that own nothing.
            unsafe { landing.leave() }
        }
    }
}

extern "C" fn claim(member: &mut Member) -> i64 {
    member.own_claims += 1;
    member.board.map_or(member.own_claims - 1, |board| board.claims.fetch_add(1, Relaxed) - board.base.load(Relaxed))
}

extern "C" fn barrier(member: &mut Member) {
    member.own_claims = 0;
    let Some(board) = member.board else { return };
    let round = board.rounds.load(Acquire);
    if board.arrived.fetch_add(1, AcqRel) + 1 == member.threads {
        board.start_round();
        board.rounds.store(round + 1, Release);
    } else {
        member.wait_until(|| board.rounds.load(Acquire) != round);
    }
}

extern "C" fn wait(member: &mut Member, task: i64, step: i64) {
    if let Some((number, progress)) = member.board.filter(|_| task >= 0).map(|board| board.progress(task)) {
        member.wait_until(|| (progress.task.load(Acquire), progress.step.load(Acquire)) >= (number, step));
    }
}

extern "C" fn post(member: &mut Member, task: i64, step: i64) {
    if let Some((number, progress)) = member.board.map(|board| board.progress(task)) {
        progress.step.store(step, Release);
        progress.task.store(number, Release);
    }
}

/// # Safety
/// `time` points at `len` values.
unsafe extern "C" fn note_errno(member: &mut Member, time: *const i64, len: usize) {
    let mut noted = LatestErrno::NONE;
    // SAFETY: the caller's promise, and `errno` is this thread's own.
    unsafe {
        noted.time[..len.min(MAX_TIME)].copy_from_slice(std::slice::from_raw_parts(time, len.min(MAX_TIME)));
        noted.errno = member.errno.replace(0);
    }
    if noted.time >= member.latest.time {
        member.latest = noted;
    }
}

/// One thread's share of a launch.
#[derive(Clone, Copy)]
pub struct Part {
    pub entry: usize,
    pub arguments: usize,
    pub scratch: usize,
    pub thread: usize,
    pub threads: usize,
    pub float_state: FloatState,
    pub faults: Faults,
    pub manner: Manner,
}

impl Part {
    /// For a thread that works alone, and has no scratch memory yet.
    pub fn whole(entry: usize, arguments: usize, float_state: FloatState, faults: Faults) -> Part {
        Part { entry, arguments, scratch: 0, thread: 0, threads: 1, float_state, faults, manner: Manner::Spin }
    }

    /// # Safety
    /// As for `Launch`. `scratch` is this thread's own, and large enough.
    pub unsafe fn run(self, board: Option<&Board>) -> PartOutcome {
        // SAFETY: the caller's promise.
        let run = |landing| unsafe { self.run_with(board, landing, libc::__errno_location()) };
        let ended = match self.faults {
            Faults::Kill => run(None),
            Faults::Deliver => with_faults_open(|| run(None)),
            Faults::Abandon => Landing::with(|landing| run(Some(landing))).flatten(),
        };
        ended.unwrap_or_else(|| {
            board.iter().for_each(|board| board.abandoned.store(true, Release));
            PartOutcome { flags: Outcome::ESCAPED, ..PartOutcome::NOTHING }
        })
    }

    /// `None` if the kernel was abandoned.
    ///
    /// # Safety
    /// As for `run`, and `errno` is this thread's to write.
    unsafe fn run_with(
        self,
        board: Option<&Board>,
        landing: Option<&'static Landing>,
        errno: *mut i32,
    ) -> Option<PartOutcome> {
        let Part { thread, threads, scratch, manner, .. } = self;
        // SAFETY: the caller's promise.
        unsafe {
            let latest = LatestErrno::NONE;
            let mut member = Member {
                thread,
                threads,
                scratch,
                errno,
                claim,
                barrier,
                wait,
                post,
                note_errno,
                escaped: 0,
                board,
                landing,
                own_claims: 0,
                latest,
                manner,
                slept_nanos: 0,
            };
            let kernel = std::mem::transmute::<usize, extern "C" fn(usize, &mut Member)>(self.entry);
            errno.write(0);
            let x87_before = FloatState::x87_flags();
            let mut finished = true;
            let after = self.float_state.run(|| match landing {
                Some(landing) => finished = landing.call(self.entry, self.arguments, &raw mut member as usize),
                None => kernel(self.arguments, &mut member),
            });
            // Some of libm raises its flags in the x87 unit.
            let flags = after.mxcsr & FloatState::FLAGS | FloatState::x87_flags() & !x87_before;
            let escaped = if member.escaped == 0 { 0 } else { Outcome::ESCAPED };
            finished.then_some(PartOutcome {
                flags: flags | escaped,
                latest: member.latest,
                slept_nanos: member.slept_nanos,
            })
        }
    }
}

impl Loaded {
    /// Runs it on the calling thread, whose `errno` it leaves alone. Gives the exception flags, unless it escapes.
    ///
    /// # Safety
    /// It calls no function. The arguments are what it was proved for, and `scratch` is as large as it needs.
    pub unsafe fn run_here(&self, arguments: &[u64], scratch: usize, float_state: FloatState) -> Option<u32> {
        let part =
            Part { scratch, ..Part::whole(self.entry(), arguments.as_ptr() as usize, float_state, Faults::Kill) };
        // SAFETY: the caller's promise.
        let flags = unsafe { part.run_with(None, None, &mut 0) }?.flags;
        (flags & Outcome::ESCAPED == 0).then_some(flags & FloatState::FLAGS)
    }
}
