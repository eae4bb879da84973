//! The long way from a trampoline into Rust: with every register saved, and with signals blocked.

use crate::context::{Context, component};
use crate::home::Home;
use crate::system::{self, bit};
use crate::trampoline::Trampoline;
use crate::{actions, attached, delivery, presence, sampler, sandbox, strays};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// x87, SSE, AVX and the three parts of AVX-512. Nothing here touches the rest.
pub const COMPONENTS: u32 = 0xe7;

static XSAVE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// `None` if the processor cannot save its state as [`stub`] does.
pub fn prepare() -> Option<()> {
    is_x86_feature_detected!("xsave").then_some(())?;
    let end = [2, 5, 6, 7].into_iter().map(component).map(|(start, len)| start + len).max()?;
    XSAVE_BYTES.store(end.max(576).next_multiple_of(64), Relaxed);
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
        components = const COMPONENTS,
        entered = sym entered,
    )
}

extern "C" fn entered(trampoline: &Trampoline, home: &Home, xsave: *mut u8) {
    let may_visit = || sandbox::is_mode_known() && home.is_callers();
    if presence::acting(|| may_visit().then(|| visit(trampoline, home, xsave))).flatten().is_none() {
        // A thread that only shares the home's storage leaves the count to the others after the next tick.
        trampoline.skip(if presence::is_active() { 1 << 12 } else { u64::MAX });
    }
}

/// Launches until the loop is nearly done, or a signal has come.
fn visit(trampoline: &Trampoline, home: &Home, xsave: *mut u8) {
    let patched = trampoline.patched();
    // SAFETY: these are the save areas of the trampoline and the stub, which live until this returns.
    let mut context = unsafe { Context::new(home.frame.get().cast(), xsave, patched.module_base) };
    let mut more = true;
    while more && presence::is_active() {
        let blocked = system::change_mask(libc::SIG_BLOCK, crate::memory::HELD_SIGNALS);
        if home.postponed.load(Relaxed) != 0 {
            return;
        }
        context.blocked_signals = blocked;
        let may_stray = strays::begin_holding(blocked);
        crate::keeping_errno(|| {
            let (again, errno) = crate::stack::with_room(|| patched.visit(&mut context)).unwrap_or_default();
            more = again;
            errno
        });
        may_stray.then(strays::end_holding);
        if attached::is_attached() && has_bare_signal(blocked) {
            return delivery::unblock_at_site(home, blocked);
        }
        system::change_mask(libc::SIG_SETMASK, blocked);
        context.forget_pages();
    }
}

/// Under `attach`, whether a signal waits whose handler may not be wrapped.
fn has_bare_signal(blocked: u64) -> bool {
    let waiting = system::pending_signals() & !blocked;
    if waiting != 0 {
        // The C library takes the signal when a thread is first cancelled, which may be just now.
        actions::adopt(sampler::SIGNAL);
    }
    waiting & !bit(sampler::SIGNAL) != 0
}
