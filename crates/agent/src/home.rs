//! What the agent keeps for each of the program's threads, so that it needs none of the program's stacks.
//!
//! A thread that the agent did not see start has no home. It is not sampled, and runs the original at every site.

use crate::delivery::RunningHandler;
use crate::signal_frame::Copied;
use crate::signal_stack::SignalStack;
use crate::suspension::Suspension;
use crate::trampoline::Trampoline;
use crate::{sampler, system};
use outboard_contract::short::Frame;
use outboard_os::Mapping;
use std::cell::{Cell, UnsafeCell};
use std::ops::Range;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32, AtomicUsize, Ordering::*};

/// Go runs its own handlers on a signal stack that it finds in place.
const SIGNAL_STACK_BYTES: usize = 64 << 10;
/// Long work moves on to [`crate::stack::with_room`].
const ENTRY_STACK_BYTES: usize = 64 << 10;
/// How many homes are looked at for one whose thread has ended.
const REUSE_TRIES: usize = 6;
/// Tells the C library's thread-local storage from whatever else a thread may have pointed FS at.
pub const MARK: u32 = 0x6f75_7462;

const VACANT: i32 = 0;
const RESERVED: i32 = -1;

/// What a trampoline reaches through FS, before it has a free register.
#[repr(C)]
pub struct Local {
    pub mark: u32,
    /// One while the thread has a home, and nobody is in it. A raw `clone` lets several threads share these fields.
    pub is_open: AtomicU32,
    /// The program's, during a visit.
    pub stack_pointer: AtomicUsize,
    pub home: AtomicPtr<Home>,
    /// The signal stack that the kernel knows. If a thread left it for a visit, the next signal would overwrite it.
    pub signal_stack_start: AtomicUsize,
    pub signal_stack_end: AtomicUsize,
}

std::arch::global_asm!(
    ".pushsection .tdata, \"awT\", @progbits",
    ".globl outboard_local", ".hidden outboard_local", ".type outboard_local, @object", ".balign 8",
    "outboard_local: .long {mark}", ".zero {rest}",
    ".popsection",
    mark = const MARK,
    rest = const size_of::<Local>() - 4,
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
pub fn local() -> Option<&'static Local> {
    // SAFETY: with the mark in place this is the thread's own copy, and the first word at FS is the thread pointer.
    unsafe {
        let (mark, thread): (u32, usize);
        std::arch::asm!("mov {:e}, fs:[{}]", "mov {}, fs:[0]", out(reg) mark, in(reg) local_offset(), out(reg) thread);
        (mark == MARK).then(|| &*(thread.wrapping_add_signed(local_offset()) as *const Local))
    }
}

impl Local {
    pub fn home(&self) -> Option<&'static Home> {
        // SAFETY: homes are never unmapped.
        unsafe { self.home.load(Relaxed).as_ref() }
    }

    pub fn keep_off(&self, signal_stack: Range<usize>) {
        self.signal_stack_start.store(signal_stack.start, Relaxed);
        self.signal_stack_end.store(signal_stack.end, Relaxed);
    }
}

/// It lies just above the stack for visits, and that above the stack for signals. Zeros are a vacant home.
#[repr(C)]
pub struct Home {
    /// The program's registers during a visit.
    pub frame: UnsafeCell<Frame>,
    /// The one through which the visit came.
    pub trampoline: AtomicPtr<Trampoline>,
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
    /// Its id plus one.
    timer: AtomicI32,
    /// A thread's id, `VACANT` or `RESERVED`.
    owner: AtomicI32,
    next: AtomicPtr<Home>,
    pub copied: UnsafeCell<Copied>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Start {
    pub function: usize,
    pub argument: usize,
    pub is_sampled: bool,
}

/// Homes are never removed from the list, so it needs no lock.
static FIRST: AtomicPtr<Home> = AtomicPtr::new(std::ptr::null_mut());
static NEXT_TO_TRY: AtomicPtr<Home> = AtomicPtr::new(std::ptr::null_mut());

fn homes_from(first: &AtomicPtr<Home>) -> impl Iterator<Item = &'static Home> + use<> {
    // SAFETY: homes are never unmapped.
    let follow = |link: &AtomicPtr<Home>| unsafe { link.load(Acquire).as_ref() };
    std::iter::successors(follow(first), move |home| follow(&home.next))
}

pub fn all() -> impl Iterator<Item = &'static Home> {
    homes_from(&FIRST)
}

pub fn own() -> Option<&'static Home> {
    local()?.home()
}

impl Home {
    /// Nothing tells of a thread's end, since that would take one of the program's keys and come too early.
    pub fn reserve() -> Option<&'static Home> {
        let mut candidates = homes_from(&NEXT_TO_TRY).chain(all()).take(REUSE_TRIES);
        let reused = candidates.find(|home| {
            NEXT_TO_TRY.store(home.next.load(Relaxed), Release);
            let owner = home.owner.load(Acquire);
            let is_free = owner == VACANT || owner != RESERVED && !home.is_lived_in();
            is_free && home.owner.compare_exchange(owner, RESERVED, AcqRel, Relaxed).is_ok()
        });
        let home = reused.or_else(Home::build)?;
        home.set_timer(None);
        home.postponed.store(0, Relaxed);
        home.held_mask.set(None);
        home.suspension.take();
        home.handler.take();
        Some(home)
    }

    fn build() -> Option<&'static Home> {
        let below = SIGNAL_STACK_BYTES + ENTRY_STACK_BYTES;
        let pages = std::mem::ManuallyDrop::new(Mapping::private(below + size_of::<Home>())?);
        let place = (pages.address() + below) as *mut Home;
        // SAFETY: the pages are ours for good, and hold zeros. Only the option needs a value to be valid.
        let home = unsafe {
            (&raw mut (*place).held_mask).write(Cell::new(None));
            &*place
        };
        home.owner.store(RESERVED, Relaxed);
        let _ = FIRST.fetch_update(AcqRel, Acquire, |first| {
            home.next.store(first, Relaxed);
            Some(place)
        });
        Some(home)
    }

    /// Makes a reserved home the calling thread's.
    pub fn move_in(&'static self, local: &Local) {
        self.owner.store(system::thread_id(), Release);
        local.home.store(std::ptr::from_ref(self).cast_mut(), Relaxed);
        local.is_open.store(1, Release);
    }

    pub fn vacate(&self) {
        self.owner.store(VACANT, Release);
    }

    pub fn is_lived_in(&self) -> bool {
        let owner = self.owner.load(Acquire);
        owner > 0 && system::signal_thread(owner, 0) != -i64::from(libc::ESRCH)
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
            sampler::stop_timer(before - 1);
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
    for home in all() {
        home.timer.store(0, Relaxed);
        home.vacate();
    }
    own().iter().for_each(|home| home.owner.store(system::thread_id(), Release));
}
