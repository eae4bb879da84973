//! Starts and stops the sampling of the program's threads, and turns a timer's signal into a [`Tick`].

use crate::signal_frame::Frame;
use crate::signals::actions::{self, Action};
use crate::signals::{self, faults};
use crate::system::{self, bit, keeping_errno};
use crate::thread::state::{self, ThreadState};
use crate::timer::{self, FIRST_SIGNAL, SIGNAL, set_period, signal};
use crate::{attachment, detour, presence, sandbox, stack};

/// Where a timer has found a thread.
pub struct Tick {
    /// The thread will go on at this instruction, or at a copy of it.
    pub address: usize,
    pub stack_pointer: usize,
    pub frame_pointer: usize,
    /// Whether it is certain that the thread was in none of the program's signal handlers.
    pub is_outside_handlers: bool,
    /// How many periods of the timer it stands for. Zero if that time was a launch's.
    pub weight: u32,
}

/// Takes the signal, and samples the calling thread.
pub fn start() {
    let is_first_free =
        actions::in_kernel(FIRST_SIGNAL).handler == libc::SIG_DFL && system::blocked_signals() & bit(FIRST_SIGNAL) == 0;
    system::without_signals(|| {
        if actions::in_kernel(SIGNAL).handler == libc::SIG_IGN && is_first_free {
            timer::use_signal(FIRST_SIGNAL);
        }
        if actions::adopt(signal()).is_wrapped() {
            state::register_caller(None, true);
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
    system::without_signals(|| {
        if signal() == FIRST_SIGNAL {
            stop();
            timer::use_signal(SIGNAL);
            if actions::adopt(SIGNAL).is_wrapped() {
                state::own().iter().for_each(|state| state.set_timer(timer::start(system::thread_id())));
            }
        }
    });
}

/// Deletes every timer that a thread state has, and gives the signal back.
pub fn stop() {
    state::all().for_each(|state| state.set_timer(None));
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

pub fn start_in_child() {
    state::forget_other_threads();
    match state::own() {
        Some(state) => state.set_timer(timer::start(system::thread_id())),
        None => _ = state::register_caller(None, true),
    }
}

/// Runs `work`, which gives the signal a new handler, while no tick comes.
pub fn while_handler_changes(work: impl FnOnce()) {
    state::all().filter_map(ThreadState::timer).for_each(|timer| set_period(timer, 0));
    work();
    actions::adopt(SIGNAL);
    state::all().filter_map(ThreadState::timer).for_each(|timer| set_period(timer, outboard_contract::TICK_NANOS));
}

/// Handles a timer's signal. `serve` runs on a spare stack, if the thread can be sampled.
pub fn on_tick(signal: i32, frame: &mut Frame, serve: fn(&Tick)) {
    presence::acting(|| {
        if !sandbox::is_mode_known() {
            return;
        }
        signals::repeat_if_overtaken(&mut frame.context);
        if is_fit_to_sample(frame) {
            keeping_errno(|| {
                stack::run_on_spare(|| serve(&sample(signal, frame)));
                None
            });
        }
    });
}

/// A thread is sampled no more once it has set its own signal stack or thread pointer behind the wrappers' backs.
fn is_fit_to_sample(frame: &Frame) -> bool {
    let stack = frame.context.stack.range();
    let Some(local) = state::local() else {
        // SAFETY: a timer's id is where a sender's is.
        set_period(unsafe { frame.info.si_pid() }, 0);
        return false;
    };
    local.keep_off(stack.clone());
    match local.state() {
        None => keeping_errno(|| state::register_caller(None, false).and(None)),
        Some(state) if !attachment::is_attached() && stack != state.signal_stack() => {
            state.set_timer(None);
            return false;
        }
        Some(_) => {}
    }
    true
}

fn sample(signal: i32, frame: &Frame) -> Tick {
    if signal == FIRST_SIGNAL {
        leave_first_signal();
    }
    // This finds handlers that no wrapper has seen. Under `attach` they are left alone until there is a kernel.
    if !attachment::is_attached() {
        faults::program_catches();
    }
    // SAFETY: a timer's overrun count is where a sender's user is.
    let missed = unsafe { frame.info.si_uid() };
    let [address, stack_pointer, frame_pointer] =
        [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|register| frame.context.get(register));
    // A tick that waited for a launch to end is that launch's time, which is measured by itself.
    let was_launching = address.wrapping_sub(system::raw_signal_mask as *const () as usize) < 32;
    Tick {
        address: detour::in_program(address),
        stack_pointer,
        frame_pointer,
        is_outside_handlers: !actions::may_be_in_handler(frame.context.mask),
        weight: if was_launching { 0 } else { missed.saturating_add(1) },
    }
}
