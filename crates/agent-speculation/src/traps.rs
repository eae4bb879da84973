//! Catches the faults of translated code, and ends code that does not end by itself.
//!
//! The program's handlers for faults are set aside meanwhile. None of its threads runs, so it cannot notice.

use outboard_agent_process::signals::actions::{self, Action, flag};
use outboard_agent_process::signals::lookout::{MASK, SIGNALS};
use outboard_agent_process::system::{self, bit};
use outboard_agent_process::{attachment, presence, timer};
use outboard_os::{PAGE, now};
use outboard_team::MAX_THREADS;
use outboard_translate::layout::Context;
use std::arch::{asm, naked_asm};
use std::mem::offset_of;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::*};

/// In place of the number of an exit. A fault leaves its address in the context's `target`.
pub const FAULTED: u64 = u64::MAX;
pub const ABANDONED: u64 = u64::MAX - 1;

/// Our own interruptions come by this one, and carry the mark.
const INTERRUPT: i32 = libc::SIGFPE;
const MARK: usize = 0x6f62_7370;
const WATCH_NANOS: u64 = 4_000_000;
/// How long a signal of the program's may wait for a chunk to end.
const SIGNAL_PATIENCE_NANOS: u64 = 80_000_000;

/// A thread, and a `siginfo_t`.
type Stray = (i32, [u8; 128]);

/// Only one thread at a time sets traps, so these describe its launch.
static CODE: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
/// The code that a helper may be running meanwhile, or while the program does.
static LOOKOUTS_CODE: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
static IS_GIVEN_UP: AtomicBool = AtomicBool::new(false);
static IS_UNDISTURBED: AtomicBool = AtomicBool::new(false);
static DEADLINE: AtomicU64 = AtomicU64::new(0);
static STARTED: AtomicU64 = AtomicU64::new(0);
static WANTED_SIGNALS: AtomicU64 = AtomicU64::new(0);
/// The first is that of the program's thread.
pub static POSTS: [Post; MAX_THREADS] =
    [const { Post { thread: AtomicI32::new(0), was_interrupted: Mutex::new(false) } }; MAX_THREADS];
/// Signals that somebody has sent meanwhile, each with the thread that it was for, or zero for the process.
static STRAYS: Mutex<[Option<Stray>; 4]> = Mutex::new([None; 4]);
/// The process and thread that the timer was made for, and its id.
static TIMER: Mutex<Option<(u32, i32, i32)>> = Mutex::new(None);

pub struct Traps {
    set_aside: [Action; 4],
    timer: i32,
    thread: Option<Inside>,
}

/// A thread that takes the signals.
pub struct Inside {
    mask: u64,
}

/// Lets other threads interrupt one that runs translated code.
#[repr(align(64))]
pub struct Post {
    thread: AtomicI32,
    /// Held while it is interrupted, and says whether it has been.
    was_interrupted: Mutex<bool>,
}

impl Inside {
    pub fn enter() -> Inside {
        Inside { mask: system::change_mask(libc::SIG_UNBLOCK, MASK) }
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        system::change_mask(libc::SIG_SETMASK, self.mask);
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    // Waiting in the kernel could set `errno`, which belongs to the loop.
    for tries in 1u32.. {
        if let Ok(guard) = mutex.try_lock() {
            return guard;
        }
        if tries.is_multiple_of(256) { std::thread::yield_now() } else { std::hint::spin_loop() }
    }
    lock(mutex)
}

impl Post {
    pub fn open(&self) {
        self.thread.store(system::thread_id(), Release);
    }

    pub fn is_open(&self) -> bool {
        self.thread.load(Acquire) != 0
    }

    pub fn close(&self) {
        let mut was_interrupted = lock(&self.was_interrupted);
        self.thread.store(0, Release);
        if std::mem::take(&mut *was_interrupted) {
            // The return from any system call delivers the signal, which must not stay pending.
            system::thread_id();
        }
    }

    /// It is safe in a signal handler, and does nothing if the post is just being interrupted or closed.
    pub fn interrupt(&self) {
        let Ok(mut was_interrupted) = self.was_interrupted.try_lock() else { return };
        let (thread, process) = (self.thread.load(Acquire), std::process::id() as usize);
        if thread != 0 {
            *was_interrupted = true;
            let info: [usize; 16] = std::array::from_fn(|at| {
                [INTERRUPT as usize, libc::SI_QUEUE as u32 as usize, process, MARK].get(at).copied().unwrap_or(0)
            });
            // SAFETY: the kernel only reads the local, which is laid out as a `siginfo_t`.
            unsafe {
                system::call(
                    libc::SYS_rt_tgsigqueueinfo,
                    [process, thread as usize, INTERRUPT as usize, info.as_ptr() as usize],
                )
            };
        }
    }
}

impl Traps {
    /// For the code at these addresses. `blocked` are the signals that the program has blocked.
    pub fn set(code: Range<u64>, blocked: u64, deadline: u64) -> Option<Traps> {
        let timer = own_timer()?;
        CODE[0].store(code.start, Relaxed);
        CODE[1].store(code.end, Relaxed);
        IS_GIVEN_UP.store(false, Relaxed);
        DEADLINE.store(deadline, Relaxed);
        STARTED.store(now(), Relaxed);
        WANTED_SIGNALS.store(!blocked & !bit(timer::signal()), Relaxed);
        let flags = flag(libc::SA_SIGINFO | libc::SA_RESTART) | actions::SA_RESTORER;
        let ours = Action {
            handler: on_signal as *const () as usize,
            flags,
            restorer: actions::plain_restorer as *const () as usize,
            mask: !0,
        };
        let set_aside = SIGNALS.map(|signal| actions::exchange(signal, Some(ours)));
        // One look falls just after the deadline.
        let left = deadline.saturating_sub(now()).clamp(WATCH_NANOS / 8, u32::MAX.into());
        timer::set_period(timer, left.div_ceil(left.div_ceil(WATCH_NANOS)));
        Some(Traps { set_aside, timer, thread: Some(Inside::enter()) })
    }
}

impl Drop for Traps {
    fn drop(&mut self) {
        timer::set_period(self.timer, 0);
        drop(self.thread.take());
        let process = std::process::id() as usize;
        for ((signal, action), stray) in
            SIGNALS.into_iter().zip(self.set_aside).zip(std::mem::take(&mut *lock(&STRAYS)))
        {
            actions::exchange(signal, Some(action));
            // SAFETY: the kernel only reads the information. It takes that from the first thread only, if `kill` made it.
            unsafe {
                match stray {
                    Some((0, info))
                        if system::call(
                            libc::SYS_rt_sigqueueinfo,
                            [process, signal as usize, info.as_ptr() as usize],
                        ) != 0 =>
                    {
                        system::call(libc::SYS_kill, [process, signal as usize]);
                    }
                    Some((thread @ 1.., _)) => _ = system::signal_thread(thread, signal),
                    _ => {}
                }
            }
        }
    }
}

fn own_timer() -> Option<i32> {
    let (mut known, process, thread) = (lock(&TIMER), std::process::id(), system::thread_id());
    if let Some((_, _, timer)) = known.take_if(|(_, owner, _)| *owner != thread).filter(|(owner, ..)| *owner == process)
    {
        timer::delete(timer);
    }
    if known.is_none() {
        *known = Some((process, thread, timer::create(thread, INTERRUPT, MARK)?));
    }
    known.map(|(_, _, timer)| timer)
}

pub fn give_up() {
    IS_GIVEN_UP.store(true, Release);
}

pub fn is_given_up() -> bool {
    IS_GIVEN_UP.load(Acquire)
}

/// For code that stores to the program's memory, and so must not be abandoned. Only one thread at a time runs that.
pub fn undisturbed<T>(work: impl FnOnce() -> T) -> T {
    IS_UNDISTURBED.store(true, Release);
    let result = work();
    IS_UNDISTURBED.store(false, Release);
    result
}

pub fn set_deadline(deadline: u64) {
    DEADLINE.store(deadline, Relaxed);
}

/// Whether the program or the agent waits for the launch to end. Only the program's thread can tell.
pub fn is_awaited() -> bool {
    system::pending_signals() & WANTED_SIGNALS.load(Relaxed) != 0 || !presence::is_active() || attachment::is_leaving()
}

/// On the program's thread, now and then.
pub fn watch() {
    let time = now();
    if time > DEADLINE.load(Relaxed) || time > STARTED.load(Relaxed) + SIGNAL_PATIENCE_NANOS && is_awaited() {
        give_up();
    }
}

fn is_in(code: &[AtomicU64; 2], context: &libc::mcontext_t) -> bool {
    (code[0].load(Relaxed)..code[1].load(Relaxed)).contains(&(context.gregs[libc::REG_RIP as usize] as u64))
}

extern "C" fn on_signal(signal: i32, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let context = &mut context.uc_mcontext;
    // SAFETY: a timer and a queued signal have a value, and a fault has an address.
    let (value, fault_address) = unsafe { (info.si_value().sival_ptr as usize, info.si_addr() as u64) };
    match info.si_code {
        libc::SI_TIMER | libc::SI_QUEUE if value == MARK => {
            if info.si_code == libc::SI_TIMER {
                watch();
                // This thread may be waiting for a lock that a runaway holds, as the scout does.
                POSTS[1..].iter().filter(|post| post.is_open() && is_given_up()).for_each(Post::interrupt);
            }
            if is_in(&CODE, context) && is_given_up() && !IS_UNDISTURBED.load(Acquire) {
                leave_code(context, ABANDONED, 0);
            }
        }
        ..=0 => keep_stray(signal, info),
        _ if is_in(&CODE, context) => leave_code(context, FAULTED, fault_address),
        _ if rescue(context) => {}
        // It is Outboard's own, and will come again.
        _ => drop_handler(signal),
    }
}

/// The code that the lookout is about to run, or none.
pub fn set_lookouts_code(code: Range<u64>) {
    LOOKOUTS_CODE[1].store(0, SeqCst);
    LOOKOUTS_CODE[0].store(code.start, SeqCst);
    LOOKOUTS_CODE[1].store(code.end, SeqCst);
}

/// From the lookout's code or a probe.
pub fn rescue(context: &mut libc::mcontext_t) -> bool {
    let address = &mut context.gregs[libc::REG_RIP as usize];
    let probes = [probe_read as *const (), probe_write as *const (), copy_or_fail as *const ()];
    if probes.contains(&(*address as *const ())) {
        *address = probe_failed as *const () as i64;
        return true;
    }
    is_in(&LOOKOUTS_CODE, context).then(|| leave_code(context, FAULTED, 0)).is_some()
}

/// The thread must be in translated code.
fn leave_code(context: &mut libc::mcontext_t, exit: u64, fault_address: u64) {
    let registers = &mut context.gregs;
    // SAFETY: `gs` has a context whenever translated code runs, and the context says where its runtime waits.
    unsafe {
        asm!(
            "mov gs:[{exit}], {0}", "mov gs:[{target}], {1}", "mov {0}, gs:[{stack}]", "mov {1}, gs:[{address}]",
            inout(reg) exit => registers[libc::REG_RSP as usize], inout(reg) fault_address => registers[libc::REG_RIP as usize],
            exit = const offset_of!(Context, exit), target = const offset_of!(Context, target),
            stack = const offset_of!(Context, host_stack_pointer), address = const offset_of!(Context, host_address),
        );
    }
}

fn drop_handler(signal: i32) {
    actions::exchange(signal, Some(Action::default()));
}

fn keep_stray(signal: i32, info: &libc::siginfo_t) {
    let thread = if info.si_code == libc::SI_TKILL { system::thread_id() } else { 0 };
    // SAFETY: the information is 128 plain bytes.
    let bytes = unsafe { std::ptr::from_ref(info).cast::<[u8; 128]>().read() };
    SIGNALS.iter().position(|own| *own == signal).into_iter().for_each(|at| lock(&STRAYS)[at] = Some((thread, bytes)));
}

#[unsafe(naked)]
extern "C" fn probe_read(address: u64) -> bool {
    naked_asm!("mov al, [rdi]", "mov eax, 1", "ret")
}

/// It is atomic, since a commit may be storing there.
#[unsafe(naked)]
extern "C" fn probe_write(address: u64) -> bool {
    naked_asm!("lock or byte ptr [rdi], 0", "mov eax, 1", "ret")
}

/// The length is the fourth argument, since that is in the register that the instruction counts with.
#[unsafe(naked)]
unsafe extern "C" fn copy_or_fail(to: *mut u8, from: u64, _: usize, len: usize) -> bool {
    naked_asm!("rep movsb", "mov eax, 1", "ret")
}

/// From memory that the program may be unmapping. False if it could not be read, for which traps must be set.
pub fn copy(from: u64, to: &mut [u8]) -> bool {
    // SAFETY: it writes only the slice, and a fault makes it return.
    unsafe { copy_or_fail(to.as_mut_ptr(), from, 0, to.len()) }
}

#[unsafe(naked)]
extern "C" fn probe_failed() -> bool {
    naked_asm!("xor eax, eax", "ret")
}

fn each_page(bytes: &Range<u64>) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(bytes.start), |at| (at | (PAGE as u64 - 1)).checked_add(1))
        .take_while(|at| *at < bytes.end)
}

/// Traps must be set, for this and the next.
pub fn can_read(bytes: &Range<u64>) -> bool {
    each_page(bytes).all(|address| probe_read(address))
}

pub fn can_write(bytes: &Range<u64>) -> bool {
    each_page(bytes).all(|address| probe_write(address))
}
