//! The kernel knows one alternate signal stack for each thread, and that is the agent's. The program's is kept on the
//! side, under the kernel's rules.

use crate::home::{self, Home, Local};
use crate::{presence, system};
use std::ops::Range;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

const AUTODISARM: i32 = 1 << 31;
const LEAST_BYTES: usize = 2048;
/// The return from a handler sets the stack that its context names, but ignores one with a flag that is unknown.
const UNKNOWN_FLAG: i32 = 1 << 30;

/// As `stack_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SignalStack {
    pub start: usize,
    flags: i32,
    pub len: usize,
}

impl SignalStack {
    pub const NONE: SignalStack = SignalStack { start: 0, flags: libc::SS_DISABLE, len: 0 };

    pub fn range(self) -> Range<usize> {
        self.start..self.start.wrapping_add(self.len)
    }

    pub fn disarms(self) -> bool {
        self.flags & AUTODISARM != 0
    }

    pub fn is_in_use(self, stack_pointer: usize) -> bool {
        !self.disarms() && self.range().contains(&stack_pointer.wrapping_sub(1))
    }

    /// For a context that a handler may read, but that must not change the kernel's stack.
    pub fn for_show(self) -> SignalStack {
        SignalStack { flags: self.flags | UNKNOWN_FLAG, ..self }
    }

    /// Undoes [`SignalStack::for_show`].
    pub fn shown(self) -> Option<SignalStack> {
        (self.flags & UNKNOWN_FLAG != 0).then_some(SignalStack { flags: self.flags & !UNKNOWN_FLAG, ..self })
    }
}

pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack)) };
    pointer
}

/// Gives the calling thread its home's signal stack.
pub fn replace(local: &Local, home: &Home) -> bool {
    let ours = SignalStack { start: home.signal_stack().start, flags: 0, len: home.signal_stack().len() };
    home.program_stack.set(SignalStack::NONE);
    home.first_stack_pointer.set(stack_pointer());
    local.keep_off(home.signal_stack());
    // SAFETY: the stack is never unmapped, and the one before is written to a field of this thread's own.
    unsafe {
        system::call(libc::SYS_sigaltstack, [&raw const ours as usize, home.program_stack.as_ptr() as usize]) == 0
    }
}

fn replaced_home() -> Option<&'static Home> {
    home::own().filter(|home| {
        home::local().is_some_and(|local| local.signal_stack_start.load(SeqCst) == home.signal_stack().start)
    })
}

/// Whether the caller runs on the program's alternate stack, which the kernel does not know of.
pub fn is_on_programs() -> bool {
    replaced_home().is_some_and(|home| home.program_stack.get().is_in_use(stack_pointer()))
}

/// Does what the system call does, and gives its result.
///
/// # Safety
/// The pointers are null or valid.
pub unsafe fn change(new: *const SignalStack, old: *mut SignalStack) -> i64 {
    if presence::is_active() && home::own().is_none() && !new.is_null() {
        // A handler that has not asked for the new stack must not arrive there.
        presence::acting(|| crate::sampler::start_thread(None, false));
    }
    let Some(home) = replaced_home().filter(|home| !presence::is_active() || home.is_callers()) else {
        // SAFETY: the caller's promise.
        return unsafe { system::call(libc::SYS_sigaltstack, [new as usize, old as usize]) };
    };
    let before = home.program_stack.get();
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
        unsafe { (&raw mut (*home.program_stack.as_ptr()).len).write_volatile(0) };
        compiler_fence(SeqCst);
        home.program_stack.set(SignalStack { len: 0, ..new });
        compiler_fence(SeqCst);
        home.program_stack.set(new);
    }
    let state = match before.len {
        0 => libc::SS_DISABLE,
        _ if is_in_use => libc::SS_ONSTACK,
        _ => 0,
    };
    // SAFETY: the caller's promise.
    if let Some(old) = unsafe { old.as_mut() } {
        *old = SignalStack { flags: state | before.flags & AUTODISARM, ..before };
    }
    0
}
