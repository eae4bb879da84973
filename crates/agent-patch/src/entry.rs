//! The long way from a trampoline into Rust: with every register saved, and with signals blocked.

use crate::code::Onward;
use crate::context::{Context, component};
use crate::trampoline::Trampoline;
use crate::{AfterVisit, VisitClock, cycles};
use outboard_agent_process::signal_frame::XSAVE_COMPONENTS;
use outboard_agent_process::signals::{actions, delivery, rerouting};
use outboard_agent_process::system::{self, bit, keeping_errno};
use outboard_agent_process::thread::state::ThreadState;
use outboard_agent_process::{attachment, presence, sandbox, stack, timer};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static XSAVE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// `None` if the processor cannot save its state as [`stub`] does.
pub fn prepare() -> Option<()> {
    is_x86_feature_detected!("xsave").then_some(())?;
    let end = [2, 5, 6, 7].into_iter().map(component).map(|(start, len)| start + len).max()?;
    XSAVE_BYTES.store(end.max(576).next_multiple_of(64), Relaxed);
    cycles::calibrate();
    Some(())
}

/// Saves what the trampoline has not, calls [`entered`], and restores what that leaves.
///
/// # Safety
/// Only a trampoline may call it.
#[unsafe(naked)]
pub unsafe extern "C" fn stub() {
    std::arch::naked_asm!(
        "endbr64",
        "lea rsi, [rsp + 8]",
        "pushfq",
        "mov rbx, rsp",
        "sub rsp, [rip + {bytes}]",
        "and rsp, -64",
        "xor edx, edx",
        ".irp offset, 512, 520, 528, 536, 544, 552, 560, 568",
        "mov [rsp + \\offset], rdx",
        ".endr",
        "mov eax, {components}",
        "xsave64 [rsp]",
        "cld",
        // The program may have values on the x87 stack, and libm needs room there.
        "fninit",
        "mov rdx, rsp",
        "call {entered}",
        "xor edx, edx",
        "mov eax, {components}",
        "xrstor64 [rsp]",
        "mov rsp, rbx",
        "popfq",
        "ret",
        bytes = sym XSAVE_BYTES,
        components = const XSAVE_COMPONENTS,
        entered = sym entered,
    )
}

extern "C" fn entered(trampoline: &'static Trampoline, state: &ThreadState, xsave: *mut u8) {
    let clock = VisitClock::start(trampoline.stamps(), state);
    let may_visit = || sandbox::is_mode_known() && state.is_callers();
    let Some(ending) = presence::acting(|| may_visit().then(|| visit(trampoline, state, xsave, clock))).flatten()
    else {
        // A thread that only shares the owner's thread-local storage leaves the count to the others after the next
        // tick.
        return trampoline.skip_regardless(if presence::is_active() { 1 << 12 } else { u64::MAX });
    };
    let AfterVisit { uses_copy, timed_nanos, .. } = ending.after;
    let is_timed = timed_nanos.is_some();
    if uses_copy {
        Trampoline::send_onward(if is_timed { Onward::TimedCopy } else { Onward::Copy });
    }
    clock.stop(state, ending.handled, is_timed && !uses_copy);
    timed_nanos.into_iter().for_each(|most| clock.begin_timing(most));
}

/// What the handler said last, and the count of cycles then.
struct Ending {
    after: AfterVisit,
    handled: u64,
}

/// Launches until the loop is nearly done, or a signal has come.
fn visit(trampoline: &Trampoline, state: &ThreadState, xsave: *mut u8, clock: VisitClock) -> Ending {
    let after = AfterVisit { visits_again: true, ..AfterVisit::default() };
    let mut ending = Ending { after, handled: cycles::count() };
    let Some(handler) = trampoline.handler.get() else { return ending };
    // SAFETY: these are the save areas of the trampoline and the stub, which live until this returns.
    let mut context = unsafe { Context::new(state.frame.get().cast(), xsave, trampoline.module_base, clock) };
    while ending.after.visits_again && presence::is_active() {
        let blocked = system::change_mask(libc::SIG_BLOCK, system::HELD_SIGNALS);
        if state.postponed.load(Relaxed) != 0 {
            break;
        }
        // SAFETY: `errno` is the calling thread's own.
        (context.blocked_signals, context.errno) = (blocked, unsafe { *libc::__errno_location() });
        let must_end_holding = rerouting::begin_holding(blocked);
        keeping_errno(|| {
            let after = stack::run_on_spare(|| handler.visit(&mut context)).unwrap_or_default();
            ending = Ending { after, handled: cycles::count() };
            ending.after.errno
        });
        must_end_holding.then(rerouting::end_holding);
        if attachment::is_attached() && has_bare_signal(blocked) {
            delivery::unblock_at_site(state, blocked);
            break;
        }
        system::change_mask(libc::SIG_SETMASK, blocked);
        context.forget_pages();
        context.clock.restart();
    }
    ending
}

/// Under `attach`, whether a signal waits whose handler may not be wrapped.
fn has_bare_signal(blocked: u64) -> bool {
    let waiting = system::pending_signals() & !blocked;
    if waiting != 0 {
        // The C library takes the signal when a thread is first cancelled, which may be just now.
        actions::adopt(timer::SIGNAL);
    }
    waiting & !bit(timer::SIGNAL) != 0
}
