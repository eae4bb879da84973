//! A timer on a thread's CPU clock, and the signal that it sends. It leaves a sleeping thread alone, and needs no
//! privilege.

use crate::signal_frame::Frame;
use crate::system;
use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

/// glibc keeps this signal for cancelling threads. It lets no program handle, block or wait for it, and its own handler
/// ignores a timer's. `exec` discards a timer's pending signal.
pub const SIGNAL: i32 = 32;
/// `posix_spawn` leaves [`SIGNAL`] ignored, and `/proc` shows that. So in such a process the first tick comes by a
/// signal that Linux never sends, and the many that end sooner are left as they were.
pub const FIRST_SIGNAL: i32 = libc::SIGSTKFLT;
/// Tells our ticks from other uses of the signal.
const MARK: usize = 0x6f75_7462;

static CURRENT_SIGNAL: AtomicI32 = AtomicI32::new(SIGNAL);

pub fn signal() -> i32 {
    CURRENT_SIGNAL.load(Relaxed)
}

/// For timers that are started from now on.
pub(crate) fn use_signal(signal: i32) {
    CURRENT_SIGNAL.store(signal, Relaxed);
}

/// Gives the timer's id.
pub fn start(thread: i32) -> Option<i32> {
    create(thread, signal(), MARK).inspect(|timer| set_period(*timer, outboard_contract::TICK_NANOS))
}

/// One that is not running yet. Its signal carries the `mark`.
pub fn create(thread: i32, signal: i32, mark: usize) -> Option<i32> {
    let mut timer = -1i32;
    // How the kernel numbers the CPU clock of a thread.
    let clock = !thread << 3 | 6;
    // SAFETY: the structures are initialised locals. The raw call gives the kernel's own timer id, and does not
    // allocate.
    unsafe {
        let mut event: libc::sigevent = std::mem::zeroed();
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = signal;
        event.sigev_notify_thread_id = thread;
        event.sigev_value.sival_ptr = mark as *mut c_void;
        let arguments = [clock as usize, &raw const event as usize, &raw mut timer as usize];
        (system::call(libc::SYS_timer_create, arguments) == 0).then_some(())?;
    }
    Some(timer)
}

/// A period of zero stops it.
pub fn set_period(timer: i32, nanos: u64) {
    let tick = libc::timespec { tv_sec: 0, tv_nsec: nanos as i64 };
    let period = libc::itimerspec { it_interval: tick, it_value: tick };
    // SAFETY: the timer is ours, and the kernel only reads the period.
    unsafe { system::call(libc::SYS_timer_settime, [timer as usize, 0, &raw const period as usize]) };
}

pub fn delete(timer: i32) {
    // SAFETY: the id is from `start`.
    unsafe { system::call(libc::SYS_timer_delete, [timer as usize]) };
}

pub(crate) fn is_tick(signal: i32, frame: &Frame) -> bool {
    // SAFETY: the value is read only for a timer's signal, which has one.
    [SIGNAL, FIRST_SIGNAL].contains(&signal)
        && frame.info.si_code == libc::SI_TIMER
        && unsafe { frame.info.si_value().sival_ptr } as usize == MARK
}

/// Starting the process's first thread unblocks the C library's signals in the caller.
pub(crate) fn block_ticks_again() {
    system::change_mask(libc::SIG_BLOCK, system::bit(SIGNAL));
}
