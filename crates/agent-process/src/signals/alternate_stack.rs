//! The kernel knows one alternate signal stack for each thread, and that is the agent's. The program's is kept on the
//! side, under the kernel's rules.

use crate::presence;
use crate::signal_frame::{AUTODISARM, SignalStack};
use crate::system::{self, stack_pointer};
use crate::thread::state::{self, ThreadState};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

/// The kernel's `MINSIGSTKSZ`.
const LEAST_BYTES: usize = 2048;

fn replaced_state() -> Option<&'static ThreadState> {
    state::own().filter(|state| {
        state::local().is_some_and(|local| local.signal_stack_start.load(SeqCst) == state.signal_stack().start)
    })
}

/// Whether the caller runs on the program's alternate stack, which the kernel does not know of.
pub fn is_on_programs() -> bool {
    replaced_state().is_some_and(|state| state.program_stack.get().is_in_use(stack_pointer()))
}

/// Does what the system call does, and gives its result.
///
/// # Safety
/// The pointers are null or valid.
pub unsafe fn change(new: *const SignalStack, old: *mut SignalStack) -> i64 {
    if presence::is_active() && state::own().is_none() && !new.is_null() {
        // A handler that has not asked for the new stack must not arrive there.
        presence::acting(|| state::register_caller(None, false));
    }
    let Some(state) = replaced_state().filter(|state| !presence::is_active() || state.is_callers()) else {
        // SAFETY: the caller's promise.
        return unsafe { system::call(libc::SYS_sigaltstack, [new as usize, old as usize]) };
    };
    let before = state.program_stack.get();
    let is_in_use = before.is_in_use(stack_pointer());
    // SAFETY: the caller's promise.
    if let Some(new) = unsafe { new.as_ref() }.copied() {
        let new = match new.flags & !AUTODISARM {
            _ if is_in_use => return -i64::from(libc::EPERM),
            libc::SS_DISABLE => SignalStack { start: 0, len: 0, ..new },
            0 | libc::SS_ONSTACK if new.len < LEAST_BYTES => return -i64::from(libc::ENOMEM),
            0 | libc::SS_ONSTACK => new,
            _ => return -i64::from(libc::EINVAL),
        };
        // SAFETY: the field is this thread's own. A signal that comes in between finds no stack, and not half of one.
        unsafe { (&raw mut (*state.program_stack.as_ptr()).len).write_volatile(0) };
        compiler_fence(SeqCst);
        state.program_stack.set(SignalStack { len: 0, ..new });
        compiler_fence(SeqCst);
        state.program_stack.set(new);
    }
    let usage = match before.len {
        0 => libc::SS_DISABLE,
        _ if is_in_use => libc::SS_ONSTACK,
        _ => 0,
    };
    // SAFETY: the caller's promise.
    if let Some(old) = unsafe { old.as_mut() } {
        *old = SignalStack { flags: usage | before.flags & AUTODISARM, ..before };
    }
    0
}
