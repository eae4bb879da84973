//! Runs the program's signal handlers as the kernel would: at one of the program's own instructions, with its
//! registers, and on the stack that it has asked for.
//!
//! A signal arrives on the agent's stack, with every signal blocked. If the thread is on its way into a visit or out of
//! one, its context is put back to the site. If it is at work there, the signal waits until the visit ends. The frame
//! is then moved to the program's stack, and one `rt_sigreturn` starts the handler with its mask. That is the only
//! system call needed, and any sandbox that lets a handler return allows it.

use super::actions::{self, Action};
use super::{faults, lookout, rerouting, suspension};
use crate::detour::{self, Phase};
use crate::signal_frame::{Frame, Interrupted, SignalStack, XSAVE_COMPONENTS};
use crate::system::{self, bit};
use crate::thread::state::{self, RunningHandler, ThreadState};
use crate::{presence, timer};
use libc::{REG_EFL, REG_RAX, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP};
use outboard_os::{PAGE, SET_ID_SIGNAL};
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::*};

const RED_ZONE: usize = 128;
const CARRY_FLAG: usize = 1;
const TRAP_FLAG: usize = 1 << 8;
const DIRECTION_FLAG: usize = 1 << 10;
const RESUME_FLAG: usize = 1 << 16;
/// A frame that ends this near to where it should has only been aligned.
const SLACK: usize = 256;
/// A stack pointer that is further than this from the thread's first is on a stack that a language's runtime has made.
const OWN_STACK_REACH: usize = 1 << 32;

static HANDLERS_RUN: AtomicU64 = AtomicU64::new(0);

/// Whether some thread or coroutine may have a handler to return from.
pub fn has_run_handler() -> bool {
    handlers_run() > 0
}

pub fn handlers_run() -> u64 {
    HANDLERS_RUN.load(Relaxed)
}

pub fn arrive(signal: i32, frame: &mut Frame, entry: usize) {
    let (action, is_fault) = (actions::at(entry), frame.is_fault(signal));
    if faults::absorb(signal, frame) {
        return;
    }
    if rerouting::pass_on(signal, frame, action) {
        return;
    }
    let phase = detour::phase_at(frame.context.get(REG_RIP));
    let is_working = phase.is_none_or(|(_, phase, _)| phase == Phase::Working);
    let visited = state::own().filter(|state| state.entry_stack().contains(&frame.context.get(REG_RSP)));
    if let Some(state) = visited.filter(|_| is_working) {
        if !is_fault && postpone(state, signal, frame, entry) {
            return;
        }
        // Another thread has taken a page away since it was probed. The handler may give it back.
        // SAFETY: the trampoline has saved the registers, and this thread is not running the visit now.
        let stack_pointer = unsafe { (*state.frame.get()).general[4] } as usize;
        return run_handler(signal, frame, action, stack_pointer);
    }
    if let Some((detour, phase, address)) = phase {
        let interrupted = frame.context.get(REG_RIP);
        // A program that steps through itself takes the site's own instructions as the step.
        let is_stepping = signal == libc::SIGTRAP && frame.context.get(REG_EFL) & TRAP_FLAG != 0;
        if is_stepping && phase == Phase::Outside {
            return frame.context.set(REG_RIP, detour.displaced_at(0));
        }
        leave_detour(&mut frame.context, phase);
        frame.context.set(REG_RIP, address);
        if is_fault {
            frame.move_fault_address(interrupted, address);
        }
    }
    let stack_pointer = frame.context.get(REG_RSP);
    run_handler(signal, frame, action, stack_pointer);
}

/// Gives the context the program's registers.
fn leave_detour(context: &mut Interrupted, phase: Phase) {
    let Some(local) = state::local() else { return };
    match phase {
        Phase::Displaced | Phase::Outside | Phase::Leaving | Phase::Working => return,
        Phase::Claiming if context.get(REG_EFL) & CARRY_FLAG == 0 => return,
        Phase::Claiming | Phase::Claimed => {}
        Phase::Timing => {
            context.set(REG_RAX, local.borrowed[0].load(Relaxed));
            context.set(REG_RDX, local.borrowed[1].load(Relaxed));
        }
        Phase::Saving => context.set(REG_RSP, local.stack_pointer.load(Relaxed)),
        Phase::Restoring => {
            // SAFETY: the visit has finished with the registers.
            local.state().iter().for_each(|state| context.set_general(unsafe { &(*state.frame.get()).general }))
        }
    }
    local.is_free.store(1, Release);
}

/// Lets the visit go on with signals blocked. Its trampoline then comes to [`end_visit`].
fn postpone(state: &ThreadState, signal: i32, frame: &mut Frame, entry: usize) -> bool {
    let room = state.copied.get() as usize;
    let place = frame.place_below(room + size_of_val(&state.copied));
    if place < room || state.postponed.load(Relaxed) != 0 {
        return false;
    }
    // SAFETY: the room is free, and large enough.
    unsafe { frame.copy_to(place) };
    state.postponed_signal.set(signal);
    state.postponed_action.set(entry);
    state.postponed.store(place, Relaxed);
    frame.context.mask |= !(bit(libc::SIGSEGV) | bit(libc::SIGBUS) | bit(SET_ID_SIGNAL));
    true
}

/// Has the visit end with `mask` in force, so that the signals that wait meet the program's own context even if their
/// handlers are not wrapped. Signals must be blocked.
pub fn unblock_at_site(state: &ThreadState, mask: u64) {
    state.held_mask.set(Some(mask));
    system::signal_thread(system::thread_id(), timer::SIGNAL);
    system::change_mask(libc::SIG_UNBLOCK, bit(timer::SIGNAL));
    if state.postponed.load(Relaxed) == 0 {
        state.held_mask.set(None);
        system::change_mask(libc::SIG_SETMASK, mask);
    }
}

/// Saves the vector registers, which are the program's again, in the postponed signal's frame.
///
/// # Safety
/// Only a trampoline may jump here, with the stack pointer at a thread state that has a postponed signal.
#[unsafe(naked)]
pub unsafe extern "C" fn end_visit() {
    std::arch::naked_asm!(
        "endbr64",
        "mov rdi, rsp", "mov rsi, [rdi + {postponed}]", "mov rcx, [rsi + {float_state}]",
        "xor edx, edx", "mov eax, {components}", "xsave64 [rcx]",
        "pushfq", "pop rdx", "cld",
        "call {run}",
        postponed = const offset_of!(ThreadState, postponed),
        float_state = const offset_of!(Frame, context.machine.fpregs),
        components = const XSAVE_COMPONENTS,
        run = sym run_postponed,
    )
}

extern "C" fn run_postponed(state: &ThreadState, frame: &mut Frame, flags: usize) -> ! {
    // SAFETY: the visit has finished with the registers, and trampolines are never freed.
    let (general, site) = unsafe { ((*state.frame.get()).general, (*state.detour.load(Relaxed)).site.start) };
    frame.context.set_general(&general);
    frame.context.set(REG_RIP, site);
    frame.context.set(REG_EFL, flags);
    state.postponed.store(0, Relaxed);
    state::local().iter().for_each(|local| local.is_free.store(1, Release));
    match state.held_mask.take() {
        Some(mask) => frame.context.mask = mask,
        None => {
            let (action, stack_pointer) = (actions::at(state.postponed_action.get()), frame.context.get(REG_RSP));
            run_handler(state.postponed_signal.get(), frame, action, stack_pointer);
        }
    }
    // SAFETY: the context is the program's at the site.
    unsafe { frame.context.resume() }
}

/// Returns only if there is no handler to run. `stack_pointer` is the program's.
fn run_handler(signal: i32, frame: &mut Frame, action: Action, stack_pointer: usize) {
    if !action.is_handler() {
        if action.handler == libc::SIG_DFL {
            die_on_return(signal, frame);
        }
        return;
    }
    let state = state::own().filter(|state| frame.context.stack.start == state.signal_stack().start);
    let alternate = state.map_or(frame.context.stack, |state| state.program_stack.get());
    let Some(frame) = place(frame, &action, stack_pointer, state, alternate) else {
        return no_room(signal, frame, stack_pointer);
    };
    HANDLERS_RUN.fetch_add(1, Relaxed);
    actions::reset_if_asked(signal, &action);
    if let Some(state) = state {
        frame.context.stack = alternate.for_show();
        if alternate.disarms() {
            state.program_stack.set(SignalStack::NONE);
            frame.restorer = restorer as *const () as usize + 1;
        }
    }
    // A fault's handler may step over the instruction.
    if detour::may_hide(frame.context.get(REG_RIP), frame.is_fault(signal)) {
        frame.restorer = restorer as *const () as usize + 1;
    }
    // A handler that interrupts another finds that one's signal blocked.
    if let Some(state) = state.filter(|state| frame.context.mask == 0 || !state.handler.get().is_above(stack_pointer)) {
        state.handler.set(RunningHandler { frame: frame.address(), restorer: frame.restorer });
    }
    let mut start = frame.context;
    start.set(REG_RIP, action.handler);
    start.set(REG_RSP, frame.address());
    start.set(REG_RDI, signal as usize);
    start.set(REG_RSI, &raw const frame.info as usize);
    start.set(REG_RDX, &raw const frame.context as usize);
    start.set(REG_RAX, 0);
    start.set(REG_EFL, start.get(REG_EFL) & !(TRAP_FLAG | DIRECTION_FLAG | RESUME_FLAG));
    // A handler starts with the floating-point unit reset.
    start.machine.fpregs = std::ptr::null_mut();
    start.stack = SignalStack::NONE.for_show();
    start.mask = suspension::mask_in_force(&frame.context)
        | action.mask
        | if action.has(libc::SA_NODEFER) { 0 } else { bit(signal) };
    // SAFETY: this is the context in which the kernel would have started the handler.
    unsafe { start.resume() }
}

/// Moves the frame to where the kernel would have put it without the agent. `None` if there is no room there.
fn place<'f>(
    frame: &mut Frame,
    action: &Action,
    stack_pointer: usize,
    state: Option<&ThreadState>,
    alternate: SignalStack,
) -> Option<&'f mut Frame> {
    let below = stack_pointer.wrapping_sub(RED_ZONE);
    let wants_other = action.has(libc::SA_ONSTACK) && !alternate.is_in_use(below);
    let enters_alternate = wants_other && alternate.len > 0;
    // Go asks the kernel itself for the thread's signal stack, and sets none of its own if it finds ours.
    let lent = state.filter(|state| {
        wants_other
            && actions::has_go()
            && stack_pointer.abs_diff(state.first_stack_pointer.get()) > OWN_STACK_REACH
            && !state.signal_stack().contains(&stack_pointer)
    });
    let top =
        if enters_alternate { alternate.range().end } else { lent.map_or(below, |state| state.signal_stack().end) };
    if top.wrapping_sub(frame.end()) < SLACK {
        // SAFETY: the frame stays where it is, for as long as the handler runs.
        return Some(unsafe { &mut *std::ptr::from_mut(frame) });
    }
    let place = frame.place_below(top);
    let overflows = (enters_alternate || alternate.is_in_use(stack_pointer)) && place <= alternate.start;
    // Without a handler for that, a fault in the copy ends the process just as the kernel would.
    let is_missing = || actions::has_handled_faults() && presence::is_active() && !is_stack(place..top);
    // SAFETY: this is the free part of the stack that the program has for the handler.
    (!overflows && !is_missing()).then(|| unsafe { frame.copy_to(place) })
}

/// Has the kernel write to each page, which also makes a stack grow.
fn is_stack(bytes: std::ops::Range<usize>) -> bool {
    let places = (bytes.start..bytes.end.saturating_sub(8)).step_by(PAGE).chain([bytes.end.wrapping_sub(8)]);
    // SAFETY: the kernel checks the pointer, and the bytes are free.
    places.rev().all(|at| unsafe { system::raw_signal_mask(0, std::ptr::null(), at as *mut u64) } == 0)
}

/// The kernel raises `SIGSEGV` if it cannot push a frame, and lets that kill if it cannot be handled either.
fn no_room(signal: i32, frame: &mut Frame, stack_pointer: usize) {
    let action = actions::for_program(libc::SIGSEGV, actions::in_kernel(libc::SIGSEGV));
    if signal == libc::SIGSEGV || !action.is_handler() || frame.context.mask & bit(libc::SIGSEGV) != 0 {
        return die_on_return(libc::SIGSEGV, frame);
    }
    // SAFETY: zeros are valid information.
    frame.info = unsafe { std::mem::zeroed() };
    frame.info.si_signo = libc::SIGSEGV;
    frame.info.si_code = libc::SI_KERNEL;
    run_handler(libc::SIGSEGV, frame, action, stack_pointer);
}

fn die_on_return(signal: i32, frame: &mut Frame) {
    actions::exchange(signal, Some(Action::default()));
    // Such a fault comes again by itself, and a core dump then has its address.
    if !(lookout::SIGNALS.contains(&signal) && frame.is_fault(signal)) {
        system::signal_thread(system::thread_id(), signal);
    }
    frame.context.mask &= !bit(signal);
}

/// Where a handler returns to if something must be done first. It is entered one byte in, since an unwinder looks up
/// the byte before a return address. Its unwind information is that of the C library's restorer.
#[unsafe(naked)]
extern "C" fn restorer() {
    std::arch::naked_asm!(
        ".cfi_startproc simple", ".cfi_signal_frame",
        // DW_CFA_def_cfa_expression: the saved RSP.
        ".cfi_escape 0x0f, 4, 0x77, 0xa0, 0x01, 0x06",
        // DW_CFA_expression: DWARF's register is in this slot of the context.
        ".macro outboard_saved register, slot",
        ".cfi_escape 0x10, \\register, 3, 0x77, ((40 + 8 * \\slot) & 0x7f) | 0x80, (40 + 8 * \\slot) >> 7",
        ".endm",
        ".irp n, 8, 9, 10, 11, 12, 13, 14, 15", "outboard_saved \\n, (\\n-8)", ".endr",
        "outboard_saved 5, 8", "outboard_saved 4, 9", "outboard_saved 6, 10", "outboard_saved 3, 11",
        "outboard_saved 1, 12", "outboard_saved 0, 13", "outboard_saved 2, 14", "outboard_saved 7, 15",
        "outboard_saved 16, 16",
        ".purgem outboard_saved",
        "nop",
        "mov rdi, rsp", "call {returning}",
        "mov eax, {sigreturn}", "syscall",
        ".cfi_endproc",
        returning = sym returning,
        sigreturn = const libc::SYS_rt_sigreturn,
    )
}

extern "C" fn returning(context: &mut Interrupted) {
    if let Some((state, stack)) = state::own().zip(context.stack.shown().filter(|stack| stack.disarms())) {
        state.program_stack.set(stack);
    }
    context.set(REG_RIP, detour::way_back_to(context.get(REG_RIP)));
}
