//! The quick way from a patched site into a kernel, for single loops that are called very often.
//!
//! It saves only what the kernel may change, and makes no system call. A signal that comes meanwhile is postponed by
//! the delivery of signals. Where the program handles faults, the kernel tries each page before its first store.

use crate::code::Onward;
use crate::short_kernel::Timed;
use crate::timing::Stamps;
use crate::trampoline::Trampoline;
use outboard_agent_process::signal_frame::Interrupted;
use outboard_agent_process::signals::actions;
use outboard_agent_process::thread::state::ThreadState;
use outboard_agent_process::{attachment, presence};
use outboard_contract::short::Frame;
use outboard_team::FloatState;
use std::mem::offset_of;

/// False if the visit must take the long way.
extern "C" fn entered(trampoline: &'static Trampoline, state: &ThreadState) -> bool {
    if !presence::is_active() || attachment::has_bare_handlers() || Stamps::of_trial(state).is_some() {
        return false;
    }
    // SAFETY: the thread holds its state, and nothing else uses the frame during the entry.
    let frame = unsafe { &mut *state.frame.get() };
    let traps = FloatState { mxcsr: frame.mxcsr, x87_control: 0 }.traps();
    let Some(short) = trampoline.short().filter(|short| !traps && !short.has_wasted_much()) else { return false };
    frame.module_base = trampoline.module_base;
    frame.must_probe = actions::has_handled_faults().into();
    let timed = short.is_timing_due().then(|| short.next_timing(trampoline.stamps().keep_copy_end()));
    frame.must_decline = (timed == Some(Timed::Original)).into();
    // SAFETY: the code is a short entry for this site, which checks its own guard, and the frame is the thread's.
    unsafe { short.call(frame) };
    let (iterations, is_done) = match frame.outcome {
        0 => return false,
        done @ 1.. => (done as u64, true),
        few => (!few as u64, false),
    };
    if is_done {
        short.count_launch(iterations);
    } else {
        short.count_small_call();
        Trampoline::send_onward(Onward::Copy);
    }
    if let Some(timed) = timed.filter(|timed| is_done || *timed == Timed::Original) {
        Trampoline::send_onward(Onward::TimedCopy);
        short.note_timed_call(timed, iterations);
    }
    true
}

/// After a fault. If the kernel was only trying its pages, the visit ends there and the original runs the call.
pub fn abandon_probe(state: &ThreadState, context: &mut Interrupted) -> bool {
    if !state.entry_stack().contains(&context.get(libc::REG_RSP)) {
        return false;
    }
    // SAFETY: the thread is in a visit, which it is not running now.
    let iterations = std::mem::take(unsafe { &mut (*state.frame.get()).probing });
    if iterations > 0 {
        // SAFETY: a visit has named its trampoline before it calls a stub.
        let trampoline = unsafe { Trampoline::visited_by(state) };
        trampoline.skip(iterations);
        trampoline.short().iter().for_each(|short| short.count_fault());
        context.set(libc::REG_RSP, state.address() - 8);
        context.set(libc::REG_RIP, give_up as *const () as usize);
    }
    iterations > 0
}

/// The frame lies above a stub's return address.
const FRAME: usize = 8 + offset_of!(ThreadState, frame);

macro_rules! restore_vectors {
    () => {
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        vmovups xmm\\n, [rsp + {vectors} + 32 * \\n]
        .endr"
    };
}

/// Returns from [`stub`].
#[unsafe(naked)]
unsafe extern "C" fn give_up() {
    std::arch::naked_asm!("vzeroupper", restore_vectors!(), "ret", vectors = const FRAME + offset_of!(Frame, vectors))
}

/// Tries [`entered`], and goes on to [`crate::entry::stub`] if that will not do.
///
/// # Safety
/// As for that stub. The processor has AVX2.
#[unsafe(naked)]
pub unsafe extern "C" fn stub() {
    std::arch::naked_asm!(
        "endbr64",
        // It is slow, and runs while the registers are being saved.
        "stmxcsr [rsp + {mxcsr}]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "vmovups [rsp + {vectors} + 32 * \\n], xmm\\n",
        ".endr",
        // A caller that knows this function may keep values in the upper halves.
        "vextractf128 [rsp + {vectors} + 16], ymm0, 1",
        ".irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15", "vorps ymm0, ymm0, ymm\\n", ".endr",
        "vextractf128 xmm0, ymm0, 1", "vptest xmm0, xmm0", "jnz 3f",
        "lea rsi, [rsp + 8]", "push rdi",
        "vzeroupper",
        "call {entered}",
        "pop rdi",
        restore_vectors!(),
        "test al, al", "jz {long}",
        "ret",
        "3:", "vmovups ymm0, [rsp + {vectors}]",
        "jmp {long}",
        mxcsr = const FRAME + offset_of!(Frame, mxcsr),
        vectors = const FRAME + offset_of!(Frame, vectors),
        entered = sym entered,
        long = sym crate::entry::stub,
    )
}
