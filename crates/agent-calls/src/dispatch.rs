//! The stub that stands in for a hooked function, and the path that it gives each call.

use crate::abi::load_arguments;
use crate::chain::{self, Runner};
use crate::frame::Frame;
use crate::invocation::{self, Invocation};
use crate::observe::{self, Note};
use crate::uninterrupted::{HAS_PENDING, uninterrupted};
use crate::{deferral, video};
use outboard_agent_process::system::keeping_errno;
use outboard_agent_process::{attachment, presence};
use outboard_contract::Role;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering::*};

thread_local! {
    static RUNNER: RefCell<Runner> = RefCell::default();
    static SEQUENCE: Cell<u64> = const { Cell::new(0) };
}

/// Threads that have put off a call, or may be about to. They rely on their next hook.
static DECIDING: AtomicUsize = AtomicUsize::new(0);

/// Whether the hooks can be removed. No call is put off once the agent is leaving.
pub fn is_unrelied_on() -> bool {
    DECIDING.load(SeqCst) == 0
}

#[repr(u32)]
enum Path {
    /// The call has been done or put off, and `results` is set.
    Return,
    Original,
    /// The original, and then [`after`].
    Observe,
}

/// Stands in for a library function. No Rust frame is on the stack while the original runs, so its exceptions pass.
///
/// # Safety
/// Only a hook's thunk may jump here, with the hook in R11.
#[unsafe(naked)]
pub unsafe extern "C" fn stub() {
    std::arch::naked_asm!(
        ".cfi_startproc", "endbr64",
        "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16", "mov rbp, rsp", ".cfi_def_cfa_register rbp",
        "sub rsp, 256",
        "mov [rsp + 64], rdi; mov [rsp + 72], rsi; mov [rsp + 80], rdx; mov [rsp + 88], rcx; mov [rsp + 96], r8; mov [rsp + 104], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq qword ptr [rsp + 112 + 8 * \\n], xmm\\n",
        ".endr",
        "mov [rsp + 176], rax; mov [rsp + 192], rbx; mov [rsp + 200], r12; mov [rsp + 208], r13; mov [rsp + 216], r14",
        "mov [rsp + 224], r15; mov [rsp + 232], r11; mov rdi, rsp",
        "call {before}",
        "cmp eax, 1; jb 3f",
        load_arguments!(),
        "mov rax, [rsp + 176]; mov r11, [rsp + 240]; ja 2f",
        ".cfi_remember_state", "leave", ".cfi_def_cfa rsp, 8", "jmp r11", ".cfi_restore_state",
        // The second halves of a large result are kept where the arguments were.
        "2: call r11",
        "mov [rsp + 176], rax; movq qword ptr [rsp + 184], xmm0; mov [rsp], rdx; movq qword ptr [rsp + 8], xmm1; mov rdi, rsp",
        "call {after}",
        "mov rdx, [rsp]; movq xmm1, qword ptr [rsp + 8]",
        "3: mov rax, [rsp + 176]; movq xmm0, qword ptr [rsp + 184]",
        "leave", ".cfi_def_cfa rsp, 8", "ret", ".cfi_endproc",
        before = sym before,
        after = sym after,
    )
}

extern "C" fn before(frame: &mut Frame) -> Path {
    let hook = frame.hook;
    frame.original = hook.original;
    if !presence::is_active() && !HAS_PENDING.get() {
        return Path::Original;
    }
    let sequence = SEQUENCE.replace(SEQUENCE.get() + 1);
    hook.unrecorded.fetch_add(1, Relaxed);
    let is_planned =
        HAS_PENDING.get() || chain::may_start(hook.function, frame.site) || video::concerns(hook, frame.site);
    if !is_planned && !observe::is_wanted() {
        return Path::Original;
    }
    frame.fetch_stack_arguments();
    let mut path = Path::Original;
    keeping_errno(|| {
        video::await_result(hook, frame.site);
        invocation::take_errno();
        path = uninterrupted(|| {
            let decided = RUNNER
                .try_with(|runner| runner.try_borrow_mut().map(|mut runner| decide(&mut runner, frame, sequence)));
            decided.ok().and_then(Result::ok).unwrap_or(Path::Original)
        });
        invocation::take_errno()
    });
    if matches!(path, Path::Observe) {
        // SAFETY: `decide` has just made the note.
        unsafe { &mut *frame.note.cast::<Note>() }.start();
    }
    path
}

fn decide(runner: &mut Runner, frame: &mut Frame, sequence: u64) -> Path {
    let (hook, raw) = (frame.hook, frame.registers.arguments(&frame.hook.parameters));
    if !HAS_PENDING.get() {
        DECIDING.fetch_add(1, SeqCst);
    }
    // SAFETY: the program is making this call, and its hook has not returned.
    let outcome = unsafe {
        let mut invocation = Invocation::read(hook, frame.site, &raw);
        if hook.role != Role::Pure
            || runner.is_ahead_of(&invocation)
            || video::concerns(hook, frame.site)
            || attachment::is_leaving()
        {
            runner.flush();
            invocation = Invocation::read(hook, frame.site, &raw);
        }
        match video::serve(&mut invocation) {
            Some(result) => Ok(result),
            None if hook.role != Role::Pure || attachment::is_leaving() => Err(invocation),
            None => runner.offer(invocation, |pixels| deferral::may_wait(frame, pixels) == Some(true)),
        }
    };
    HAS_PENDING.set(!runner.is_idle());
    if runner.is_idle() {
        DECIDING.fetch_sub(1, SeqCst);
    }
    match outcome {
        Ok(results) => {
            hook.unrecorded.fetch_sub(hook.unrecorded.load(Relaxed).min(1), Relaxed);
            frame.registers.results = results;
            Path::Return
        }
        Err(invocation) if observe::is_wanted() => {
            frame.note = Box::into_raw(Box::new(Note::new(invocation, raw, sequence))).cast();
            Path::Observe
        }
        Err(_) => Path::Original,
    }
}

extern "C" fn after(frame: &mut Frame) {
    let ended = outboard_os::now();
    keeping_errno(|| {
        // SAFETY: `decide` made the note for this frame, and the original has returned.
        uninterrupted(|| unsafe { Box::from_raw(frame.note.cast::<Note>()).finish(frame, ended) });
        None
    });
}
