//! A timer on each thread's CPU clock. It leaves sleeping threads alone, and needs no privilege.

use crate::{attached, interpose};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// Ignored by default, so a tick that outlives its handler, as across `exec`, does no harm.
pub const SIGNAL: i32 = libc::SIGURG;
/// Tells our ticks from the program's own use of the signal.
const MARK: usize = 0x6f75_7462;

/// Holds each thread's timer plus two, since a key whose value is null has no destructor.
static TIMER_KEY: AtomicU32 = AtomicU32::new(0);
/// The program's own threads, as far as the wrapper of `pthread_create` has seen them.
pub static THREADS: AtomicUsize = AtomicUsize::new(1);

/// The functions that threads have started in. A last entry that is not zero means that there were more.
static STARTS: [AtomicUsize; 32] = [const { AtomicUsize::new(0) }; 32];

pub fn note_start(function: usize) {
    let _ = STARTS
        .iter()
        .find(|slot| slot.compare_exchange(0, function, Relaxed, Relaxed).err().is_none_or(|known| known == function));
}

/// Whether every thread but the first began in one of these ranges of code.
pub fn all_threads_started_in(ranges: &[(u64, u64)]) -> bool {
    let is_inside = |start: u64| start == 0 || ranges.iter().any(|range| (range.0..range.1).contains(&start));
    // SAFETY: these have no arguments and cannot fail.
    let is_first = unsafe { libc::gettid() == libc::getpid() };
    let is_complete = !attached::is_attached() && STARTS[STARTS.len() - 1].load(Relaxed) == 0;
    is_first && is_complete && STARTS.iter().all(|start| is_inside(start.load(Relaxed) as u64))
}

/// Whether the caller is the program's only thread.
pub fn is_alone() -> bool {
    if attached::is_attached() { attached::is_alone() } else { THREADS.load(Relaxed) == 1 }
}

pub fn install_handler() -> bool {
    extern "C" fn thread_ends(timer: *mut c_void) {
        THREADS.fetch_sub(1, Relaxed);
        stop_timer(timer as i32 - 2);
    }
    // SAFETY: the action and the key are initialised locals, and the handler has the signature that its flag asks.
    unsafe {
        let (mut key, mut action): (_, libc::sigaction) = (0, std::mem::zeroed());
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        libc::sigfillset(&raw mut action.sa_mask);
        let has_key = libc::pthread_key_create(&raw mut key, Some(thread_ends)) == 0;
        TIMER_KEY.store(key, Relaxed);
        has_key && interpose::take_over_signal(&action)
    }
}

/// False once the program has taken the signal in a way that no wrapper saw.
pub fn has_handler() -> bool {
    interpose::real_action(SIGNAL).sa_sigaction == on_signal as *const () as usize
}

/// Samples the calling thread until it ends.
pub fn start_thread() {
    // SAFETY: the key is ours, and its value is a number.
    unsafe {
        libc::pthread_setspecific(TIMER_KEY.load(Relaxed), (start_timer(libc::gettid()) as isize + 2) as *mut c_void)
    };
}

/// Gives the timer's id, or -1.
pub fn start_timer(thread: i32) -> i32 {
    let tick = libc::timespec { tv_sec: 0, tv_nsec: outboard_link::TICK_NANOS as i64 };
    let (period, mut timer) = (libc::itimerspec { it_interval: tick, it_value: tick }, -1i32);
    // How the kernel numbers the CPU clock of a thread.
    let clock = !thread << 3 | 6;
    // SAFETY: the structures are initialised locals. The raw calls give the kernel's own timer id, and do not allocate.
    unsafe {
        let mut event: libc::sigevent = std::mem::zeroed();
        (event.sigev_notify, event.sigev_signo, event.sigev_notify_thread_id) = (libc::SIGEV_THREAD_ID, SIGNAL, thread);
        event.sigev_value.sival_ptr = MARK as *mut c_void;
        if libc::syscall(libc::SYS_timer_create, clock, &raw const event, &raw mut timer) == 0 {
            libc::syscall(libc::SYS_timer_settime, timer, 0, &raw const period, 0usize);
        }
    }
    timer
}

pub fn stop_timer(timer: i32) {
    // SAFETY: the id is from `start_timer`. The kernel refuses -1.
    unsafe { libc::syscall(libc::SYS_timer_delete, timer) };
}

extern "C" fn on_signal(signal: i32, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    // SAFETY: the value is read only for a timer's signal, which has one. Its overrun count is where a sender's id is.
    let missed = unsafe {
        (info.si_code == libc::SI_TIMER && info.si_value().sival_ptr as usize == MARK).then(|| info.si_uid())
    };
    let Some(missed) = missed else { return interpose::forward_signal(signal, info, context) };
    let [address, stack, frame] = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP]
        .map(|register| context.uc_mcontext.gregs[register as usize] as usize);
    // A tick that waited for a launch to end is that launch's time, which is measured by itself.
    let was_launching = address.wrapping_sub(crate::memory::raw_signal_mask as *const () as usize) < 32;
    crate::keeping_errno(|| {
        crate::service::tick(
            address,
            [stack, frame],
            !interpose::may_be_in_handler(context),
            if was_launching { 0 } else { missed.saturating_add(1) },
        );
        None
    });
}
