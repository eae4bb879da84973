//! A timer on each thread's CPU clock. It leaves sleeping threads alone, and needs no privilege.

use crate::actions::{self, Action};
use crate::home::{self, Home};
use crate::signal_frame::Frame;
use crate::system::{self, bit};
use crate::{attached, faults, presence, sandbox, signal_stack, suspension};
use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, Ordering::*};

pub use crate::threads::{all_threads_started_in, is_alone};

/// glibc keeps this signal for cancelling threads. It lets no program handle, block or wait for it, and its own handler
/// ignores a timer's. `exec` discards a timer's pending signal.
pub const SIGNAL: i32 = 32;
/// `posix_spawn` leaves [`SIGNAL`] ignored, and `/proc` shows that. So in such a process the first tick comes by a signal
/// that Linux never sends, and the many that end sooner are left as they were.
pub const FIRST_SIGNAL: i32 = libc::SIGSTKFLT;
/// Tells our ticks from other uses of the signal.
const MARK: usize = 0x6f75_7462;

static CURRENT_SIGNAL: AtomicI32 = AtomicI32::new(SIGNAL);

pub fn signal() -> i32 {
    CURRENT_SIGNAL.load(Relaxed)
}

/// Takes the signal, and samples the calling thread.
pub fn start() {
    let is_first_free =
        actions::in_kernel(FIRST_SIGNAL).handler == libc::SIG_DFL && system::blocked_signals() & bit(FIRST_SIGNAL) == 0;
    crate::memory::without_signals(|| {
        if actions::in_kernel(SIGNAL).handler == libc::SIG_IGN && is_first_free {
            CURRENT_SIGNAL.store(FIRST_SIGNAL, Relaxed);
        }
        if actions::adopt(signal()).is_wrapped() {
            start_thread(None, true);
        } else {
            presence::fall_silent();
        }
    });
}

/// Moves on from the first signal, at its tick, or before the program has a use for it or a second thread.
pub fn leave_first_signal() {
    if signal() != FIRST_SIGNAL || !presence::is_active_here() {
        return;
    }
    crate::memory::without_signals(|| {
        if signal() == FIRST_SIGNAL {
            stop();
            CURRENT_SIGNAL.store(SIGNAL, Relaxed);
            if actions::adopt(SIGNAL).is_wrapped() {
                home::own().iter().for_each(|home| home.set_timer(start_timer(system::thread_id())));
            }
        }
    });
}

/// Deletes every timer that a home has, and gives the signal back.
pub fn stop() {
    home::all().for_each(|home| home.set_timer(None));
    let action = actions::for_program(signal(), actions::in_kernel(signal()));
    if !action.is_handler() {
        // Ignoring the signal discards the ticks that are pending.
        actions::exchange(signal(), Some(Action { handler: libc::SIG_IGN, ..action }));
    }
    actions::exchange(signal(), Some(action));
}

/// A new program inherits an ignored signal, but not a handler that stands in for that.
pub fn before_exec() {
    let action = || actions::for_program(SIGNAL, actions::in_kernel(SIGNAL));
    if let Some(ignored) = presence::is_active().then(action).filter(|action| action.handler == libc::SIG_IGN) {
        actions::exchange(SIGNAL, Some(ignored));
    }
}

/// Gives the calling thread a home, with a stack for its ticks.
pub fn start_thread(reserved: Option<&'static Home>, is_sampled: bool) -> Option<()> {
    let (local, home) = (home::local()?, reserved.or_else(Home::reserve)?);
    home.move_in(local);
    if !attached::is_attached() {
        signal_stack::replace(local, home).then_some(())?;
    }
    home.set_timer(is_sampled.then(|| start_timer(system::thread_id()))?);
    Some(())
}

pub fn start_in_child() {
    home::forget_other_threads();
    match home::own() {
        Some(home) => home.set_timer(start_timer(system::thread_id())),
        None => _ = start_thread(None, true),
    }
}

pub fn start_timer(thread: i32) -> Option<i32> {
    let mut timer = -1i32;
    // How the kernel numbers the CPU clock of a thread.
    let clock = !thread << 3 | 6;
    // SAFETY: the structures are initialised locals. The raw call gives the kernel's own timer id, and does not allocate.
    unsafe {
        let mut event: libc::sigevent = std::mem::zeroed();
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = signal();
        event.sigev_notify_thread_id = thread;
        event.sigev_value.sival_ptr = MARK as *mut c_void;
        let arguments = [clock as usize, &raw const event as usize, &raw mut timer as usize];
        (system::call(libc::SYS_timer_create, arguments) == 0).then_some(())?;
    }
    set_period(timer, outboard_contract::TICK_NANOS);
    Some(timer)
}

fn set_period(timer: i32, nanos: u64) {
    let tick = libc::timespec { tv_sec: 0, tv_nsec: nanos as i64 };
    let period = libc::itimerspec { it_interval: tick, it_value: tick };
    // SAFETY: the timer is ours, and the kernel only reads the period.
    unsafe { system::call(libc::SYS_timer_settime, [timer as usize, 0, &raw const period as usize]) };
}

pub fn stop_timer(timer: i32) {
    // SAFETY: the id is from `start_timer`.
    unsafe { system::call(libc::SYS_timer_delete, [timer as usize]) };
}

/// Runs `work`, which gives the signal a new handler, while no tick comes.
pub fn while_handler_changes(work: impl FnOnce()) {
    home::all().filter_map(Home::timer).for_each(|timer| set_period(timer, 0));
    work();
    actions::adopt(SIGNAL);
    home::all().filter_map(Home::timer).for_each(|timer| set_period(timer, outboard_contract::TICK_NANOS));
}

pub fn is_tick(signal: i32, frame: &Frame) -> bool {
    // SAFETY: the value is read only for a timer's signal, which has one.
    [SIGNAL, FIRST_SIGNAL].contains(&signal)
        && frame.info.si_code == libc::SI_TIMER
        && unsafe { frame.info.si_value().sival_ptr } as usize == MARK
}

pub fn on_tick(signal: i32, frame: &mut Frame) {
    presence::acting(|| {
        if !sandbox::is_mode_known() {
            return;
        }
        suspension::repeat_if_overtaken(&mut frame.context);
        if is_fit_to_sample(frame) {
            crate::keeping_errno(|| {
                crate::stack::with_room(|| sample(signal, frame));
                None
            });
        }
    });
}

/// A thread is sampled no more once it has set its own signal stack or thread pointer behind the wrappers' backs.
fn is_fit_to_sample(frame: &Frame) -> bool {
    let stack = frame.context.stack.range();
    let Some(local) = home::local() else {
        // SAFETY: a timer's id is where a sender's is.
        set_period(unsafe { frame.info.si_pid() }, 0);
        return false;
    };
    local.keep_off(stack.clone());
    match local.home() {
        None => crate::keeping_errno(|| start_thread(None, false).and(None)),
        Some(home) if !attached::is_attached() && stack != home.signal_stack() => {
            home.set_timer(None);
            return false;
        }
        Some(_) => {}
    }
    true
}

fn sample(signal: i32, frame: &Frame) {
    if signal == FIRST_SIGNAL {
        leave_first_signal();
    }
    // This finds handlers that no wrapper has seen. Under `attach` they are left alone until there is a kernel.
    if !attached::is_attached() {
        faults::program_catches();
    }
    // SAFETY: a timer's overrun count is where a sender's user is.
    let missed = unsafe { frame.info.si_uid() };
    let [address, stack, frame_pointer] =
        [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|register| frame.context.get(register));
    // A tick that waited for a launch to end is that launch's time, which is measured by itself.
    let was_launching = address.wrapping_sub(crate::memory::raw_signal_mask as *const () as usize) < 32;
    crate::service::tick(
        address,
        [stack, frame_pointer],
        !actions::may_be_in_handler(frame.context.mask),
        if was_launching { 0 } else { missed.saturating_add(1) },
    );
}
