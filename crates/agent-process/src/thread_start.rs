//! What the agent does when the program starts or cancels a thread.

use crate::interpose::{real_pthread_cancel, real_pthread_create};
use crate::system::{self, bit, keeping_errno};
use crate::thread::census;
use crate::thread::state::{self, Start, ThreadState};
use crate::{attachment, presence, sampler, timer};
use std::ffi::c_void;
use std::sync::Once;

pub fn before_clone(flags: usize) {
    census::note_clone(flags);
    sampler::leave_first_signal();
}

/// Has `spawn` start a thread that runs `function`, with a thread state if it can have one. Zero means success.
pub fn create(function: usize, argument: usize, spawn: impl FnOnce(usize, usize) -> i32) -> i32 {
    let mut state = None;
    keeping_errno(|| {
        sampler::leave_first_signal();
        census::note_start(function);
        state = presence::acting(|| {
            let state = (!attachment::is_attached()).then(ThreadState::reserve)??;
            // Only the agent blocks this signal. Its threads use its allocator, where a tick must not come.
            let is_sampled = system::blocked_signals() & bit(timer::SIGNAL) == 0;
            state.start.set(Start { function, argument, is_sampled });
            Some(state)
        })?;
        None
    });
    let Some(state) = state else { return spawn(function, argument) };
    let is_agents = !state.start.get().is_sampled;
    let error = spawn(thread_start as *const () as usize, state.address());
    if is_agents {
        timer::block_ticks_again();
    }
    if error != 0 {
        state.release();
    }
    error
}

#[repr(C)]
struct Handover {
    function: usize,
    argument: usize,
}

extern "C" fn prepare_thread(state: &'static ThreadState) -> Handover {
    let Start { function, argument, is_sampled } = state.start.get();
    presence::acting(|| state::register_caller(Some(state), is_sampled));
    Handover { function, argument }
}

/// Jumps to the program's function, so that `pthread_exit` and cancellation unwind through no frame of ours.
#[unsafe(naked)]
extern "C" fn thread_start(state: *mut c_void) -> *mut c_void {
    std::arch::naked_asm!("endbr64", "push rax", "call {}", "pop rcx", "mov rdi, rdx", "jmp rax", sym prepare_thread)
}

/// glibc sets its handler for cancelling at the first call, and would use it before the agent could wrap it. So a
/// thread of ours makes the first call, to no effect.
pub fn before_cancel() {
    extern "C" fn cancel_in_vain(_: *mut c_void) -> *mut c_void {
        const DISABLE: i32 = 1;
        unsafe extern "C" {
            fn pthread_setcancelstate(state: i32, before: *mut i32) -> i32;
        }
        // SAFETY: both concern this thread only, which cannot be cancelled.
        unsafe {
            pthread_setcancelstate(DISABLE, &mut 0);
            real_pthread_cancel()(libc::pthread_self());
        }
        std::ptr::null_mut()
    }
    // SAFETY: the function takes no argument, and the thread is joined once.
    let provoke = || unsafe {
        let mut thread = 0;
        if real_pthread_create()(&raw mut thread, std::ptr::null(), cancel_in_vain, std::ptr::null_mut()) == 0 {
            // Unlike `pthread_join`, this is no point at which the caller could be cancelled.
            while libc::pthread_tryjoin_np(thread, std::ptr::null_mut()) == libc::EBUSY {
                std::thread::yield_now();
            }
        }
    };
    static PROVOKED: Once = Once::new();
    if !PROVOKED.is_completed() && presence::is_active() {
        sampler::leave_first_signal();
        system::without_signals(|| presence::acting(|| PROVOKED.call_once(|| sampler::while_handler_changes(provoke))));
    }
}
