//! What the agent keeps for each of the program's threads, so that it needs none of the program's stacks.
//!
//! A thread that the agent did not see start has no state. It is not sampled, and runs the original at every site.

use crate::detour::Detour;
use crate::signal_frame::{Copied, SignalStack};
use crate::system::{self, stack_pointer};
use crate::{attachment, memory, timer};
use outboard_contract::short::Frame;
use outboard_os::Mapping;
use std::cell::{Cell, UnsafeCell};
use std::ops::Range;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU8, AtomicU32, AtomicUsize, Ordering::*};

/// Go runs its own handlers on a signal stack that it finds in place.
const SIGNAL_STACK_BYTES: usize = 64 << 10;
/// Long work moves on to [`crate::stack::run_on_spare`].
const ENTRY_STACK_BYTES: usize = 64 << 10;
/// How many thread states are looked at for one whose thread has ended. A judgement: each costs a system call.
const REUSE_TRIES: usize = 6;
/// Tells the C library's thread-local storage from whatever else a thread may have pointed FS at.
pub const MARK: u32 = 0x6f75_7462;

const UNUSED: i32 = 0;
const RESERVED: i32 = -1;

/// What a trampoline reaches through FS, before it has a free register.
#[repr(C)]
pub struct ThreadLocal {
    pub mark: u32,
    /// One while the thread has a state that no visit is using. A raw `clone` lets several threads share these fields.
    pub is_free: AtomicU32,
    /// The program's stack pointer, during a visit.
    pub stack_pointer: AtomicUsize,
    pub state: AtomicPtr<ThreadState>,
    /// The signal stack that the kernel knows. If a thread left it for a visit, the next signal would overwrite it.
    pub signal_stack_start: AtomicUsize,
    pub signal_stack_end: AtomicUsize,
    /// The program's RAX and RDX, while a trampoline reads a clock.
    pub borrowed: [AtomicUsize; 2],
    /// Where the trampoline sends the thread after a visit.
    pub onward: AtomicU8,
}

std::arch::global_asm!(
    ".pushsection .tdata, \"awT\", @progbits",
    ".globl outboard_local", ".hidden outboard_local", ".type outboard_local, @object", ".balign 8",
    "outboard_local: .long {mark}", ".zero {rest}",
    ".popsection",
    mark = const MARK,
    rest = const size_of::<ThreadLocal>() - 4,
);

/// From the thread pointer, and the same in every thread.
pub fn local_offset() -> isize {
    let offset;
    // SAFETY: reads a word that the loader has filled in.
    unsafe {
        std::arch::asm!("mov {}, [rip + outboard_local@GOTTPOFF]", out(reg) offset, options(pure, nomem, nostack))
    };
    offset
}

/// `None` if the thread has storage that is not the C library's. It must not touch `errno` then.
pub fn local() -> Option<&'static ThreadLocal> {
    // SAFETY: with the mark in place this is the thread's own copy, and the first word at FS is the thread pointer.
    unsafe {
        let (mark, thread): (u32, usize);
        std::arch::asm!("mov {:e}, fs:[{}]", "mov {}, fs:[0]", out(reg) mark, in(reg) local_offset(), out(reg) thread);
        (mark == MARK).then(|| &*(thread.wrapping_add_signed(local_offset()) as *const ThreadLocal))
    }
}

impl ThreadLocal {
    pub fn state(&self) -> Option<&'static ThreadState> {
        // SAFETY: thread states are never unmapped.
        unsafe { self.state.load(Relaxed).as_ref() }
    }

    pub fn keep_off(&self, signal_stack: Range<usize>) {
        self.signal_stack_start.store(signal_stack.start, Relaxed);
        self.signal_stack_end.store(signal_stack.end, Relaxed);
    }
}

/// It lies just above the stack for visits, and that above the stack for signals. Zeros are a state that is unused.
#[repr(C)]
pub struct ThreadState {
    /// The program's registers during a visit.
    pub frame: UnsafeCell<Frame>,
    /// The one through which the visit came.
    pub detour: AtomicPtr<Detour>,
    /// What the layer above keeps about the loop that the thread runs against the clock, or null.
    pub trial: AtomicPtr<()>,
    /// The frame, in `copied`, of a signal that waits for the visit to end. Or zero.
    pub postponed: AtomicUsize,
    pub postponed_signal: Cell<i32>,
    pub postponed_action: Cell<usize>,
    /// The program's mask, while a visit keeps its signals blocked to the very end.
    pub held_mask: Cell<Option<u64>>,
    /// The stack that the program believes to be the thread's alternate one.
    pub program_stack: Cell<SignalStack>,
    /// Where the thread's own stack is, roughly.
    pub first_stack_pointer: Cell<usize>,
    /// The outermost handler that may still be running.
    pub handler: Cell<RunningHandler>,
    pub suspension: Cell<Suspension>,
    /// What a new thread is to run.
    pub start: Cell<Start>,
    /// The id of the thread's timer plus one, or zero.
    timer: AtomicI32,
    /// A thread's id, `UNUSED` or `RESERVED`.
    owner: AtomicI32,
    next: AtomicPtr<ThreadState>,
    pub copied: UnsafeCell<Copied>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Start {
    pub function: usize,
    pub argument: usize,
    pub is_sampled: bool,
}

/// A handler has not returned while the stack pointer is below its frame, and its return address is in place.
#[derive(Clone, Copy, Default)]
pub struct RunningHandler {
    pub frame: usize,
    pub restorer: usize,
}

impl RunningHandler {
    pub fn is_above(self, stack_pointer: usize) -> bool {
        /// A judgement of the most stack that a handler uses.
        const DEPTH: usize = 1 << 20;
        self.frame.wrapping_sub(stack_pointer) < DEPTH
    }
}

/// Whether the caller's latest visit came from one of the program's handlers. Signals must be blocked.
pub fn is_in_handler() -> bool {
    own().is_some_and(|state| {
        let handler = state.handler.get();
        // SAFETY: the frame is this thread's own.
        handler.is_above(unsafe { (*state.frame.get()).general[4] } as usize)
            && memory::copy(handler.frame, 8) == handler.restorer.to_le_bytes()
    })
}

/// A thread's latest call that waits under a signal mask of its own.
/// It is still under way while its return address is in place.
#[derive(Clone, Copy, Default)]
pub struct Suspension {
    pub number: i64,
    pub mask: usize,
    pub return_slot: usize,
    pub return_address: usize,
}

/// Thread states are never removed from the list, so it needs no lock.
static FIRST: AtomicPtr<ThreadState> = AtomicPtr::new(std::ptr::null_mut());
static NEXT_TO_TRY: AtomicPtr<ThreadState> = AtomicPtr::new(std::ptr::null_mut());

fn states_from(first: &AtomicPtr<ThreadState>) -> impl Iterator<Item = &'static ThreadState> + use<> {
    // SAFETY: thread states are never unmapped.
    let follow = |link: &AtomicPtr<ThreadState>| unsafe { link.load(Acquire).as_ref() };
    std::iter::successors(follow(first), move |state| follow(&state.next))
}

pub fn all() -> impl Iterator<Item = &'static ThreadState> {
    states_from(&FIRST)
}

pub fn own() -> Option<&'static ThreadState> {
    local()?.state()
}

impl ThreadState {
    /// Nothing tells of a thread's end, since that would take one of the program's keys and come too early.
    pub fn reserve() -> Option<&'static ThreadState> {
        let mut candidates = states_from(&NEXT_TO_TRY).chain(all()).take(REUSE_TRIES);
        let reused = candidates.find(|state| {
            NEXT_TO_TRY.store(state.next.load(Relaxed), Release);
            let owner = state.owner.load(Acquire);
            let is_free = owner == UNUSED || owner != RESERVED && !state.has_live_owner();
            is_free && state.owner.compare_exchange(owner, RESERVED, AcqRel, Relaxed).is_ok()
        });
        let state = reused.or_else(ThreadState::build)?;
        state.set_timer(None);
        state.postponed.store(0, Relaxed);
        state.trial.store(std::ptr::null_mut(), Relaxed);
        state.held_mask.set(None);
        state.suspension.take();
        state.handler.take();
        Some(state)
    }

    fn build() -> Option<&'static ThreadState> {
        let below = SIGNAL_STACK_BYTES + ENTRY_STACK_BYTES;
        let pages = std::mem::ManuallyDrop::new(Mapping::private(below + size_of::<ThreadState>())?);
        let place = (pages.address() + below) as *mut ThreadState;
        // SAFETY: the pages are ours for good, and hold zeros. Only the option needs a value to be valid.
        let state = unsafe {
            (&raw mut (*place).held_mask).write(Cell::new(None));
            &*place
        };
        state.owner.store(RESERVED, Relaxed);
        let _ = FIRST.fetch_update(AcqRel, Acquire, |first| {
            state.next.store(first, Relaxed);
            Some(place)
        });
        Some(state)
    }

    /// Makes a reserved thread state the calling thread's.
    pub fn assign_to_caller(&'static self, local: &ThreadLocal) {
        self.owner.store(system::thread_id(), Release);
        local.state.store(std::ptr::from_ref(self).cast_mut(), Relaxed);
        local.is_free.store(1, Release);
    }

    pub fn release(&self) {
        self.owner.store(UNUSED, Release);
    }

    pub fn has_live_owner(&self) -> bool {
        let owner = self.owner.load(Acquire);
        owner > 0 && system::signal_thread(owner, 0) != -i64::from(libc::ESRCH)
    }

    pub fn owner(&self) -> i32 {
        self.owner.load(Relaxed)
    }

    /// False in a thread or a child that merely has the owner's thread-local storage.
    pub fn is_callers(&self) -> bool {
        self.owner.load(Relaxed) == system::thread_id()
    }

    pub fn timer(&self) -> Option<i32> {
        Some(self.timer.load(Relaxed) - 1).filter(|timer| *timer >= 0)
    }

    /// Deletes the one before.
    pub fn set_timer(&self, timer: Option<i32>) {
        let before = self.timer.swap(timer.map_or(0, |timer| timer + 1), SeqCst);
        if before > 0 {
            timer::delete(before - 1);
        }
    }

    pub fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    pub fn entry_stack(&self) -> Range<usize> {
        self.address() - ENTRY_STACK_BYTES..self.address() + 1
    }

    pub fn signal_stack(&self) -> Range<usize> {
        self.entry_stack().start - SIGNAL_STACK_BYTES..self.entry_stack().start
    }
}

/// A forked child has no timer, and no thread but the caller.
pub fn forget_other_threads() {
    for state in all() {
        state.timer.store(0, Relaxed);
        state.release();
    }
    own().iter().for_each(|state| state.owner.store(system::thread_id(), Release));
}

/// Gives the calling thread a state, with a stack for its ticks.
pub(crate) fn register_caller(reserved: Option<&'static ThreadState>, is_sampled: bool) -> Option<()> {
    let (local, state) = (local()?, reserved.or_else(ThreadState::reserve)?);
    state.assign_to_caller(local);
    if !attachment::is_attached() {
        replace_signal_stack(local, state).then_some(())?;
    }
    state.set_timer(is_sampled.then(|| timer::start(system::thread_id()))?);
    Some(())
}

/// Gives the calling thread the signal stack of its state.
fn replace_signal_stack(local: &ThreadLocal, state: &ThreadState) -> bool {
    let ours = SignalStack { start: state.signal_stack().start, flags: 0, len: state.signal_stack().len() };
    state.program_stack.set(SignalStack::NONE);
    state.first_stack_pointer.set(stack_pointer());
    local.keep_off(state.signal_stack());
    // SAFETY: the stack is never unmapped, and the one before is written to a field of this thread's own.
    unsafe {
        system::call(libc::SYS_sigaltstack, [&raw const ours as usize, state.program_stack.as_ptr() as usize]) == 0
    }
}
