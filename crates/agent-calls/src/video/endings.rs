//! Lets video frames that are written behind reach their encoder, however the process ends.

use outboard_agent_process::interpose::real_sigaction;
use outboard_agent_process::signals::actions;
use outboard_agent_process::{presence, system};
use outboard_os::now;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};

/// An encoder that takes longer than this for one frame is stuck, perhaps on a lock that the dying thread holds. A
/// judgement.
const STUCK_NANOS: u64 = 10_000_000_000;

pub(crate) static FRAMES_QUEUED: AtomicU64 = AtomicU64::new(0);
pub(crate) static FRAMES_WRITTEN: AtomicU64 = AtomicU64::new(0);
static GUARDED: AtomicBool = AtomicBool::new(false);

/// Safe in a signal handler.
pub extern "C" fn finish_writing() {
    if presence::is_absent() {
        return;
    }
    let (target, mut last_seen, mut seen_at) = (FRAMES_QUEUED.load(Acquire), None, 0);
    while let Some(written) = Some(FRAMES_WRITTEN.load(Acquire)).filter(|written| *written < target) {
        if last_seen != Some(written) {
            last_seen = Some(written);
            seen_at = now();
        } else if now() > seen_at + STUCK_NANOS {
            return;
        }
        std::thread::yield_now();
    }
}

fn is_fatal(number: i32) -> bool {
    use libc::*;
    let others = [SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGCHLD, SIGURG, SIGWINCH];
    ((1..32).contains(&number) || (SIGRTMIN()..=SIGRTMAX()).contains(&number)) && !others.contains(&number)
}

extern "C" fn die(signal: i32) {
    finish_writing();
    // The handler was reset on entry, so the signal takes its default action.
    system::signal_thread(system::thread_id(), signal);
}

/// Stands in for the signal's default action, if that is in force and would end the process.
pub fn guard(signal: i32) {
    if GUARDED.load(Relaxed) && is_fatal(signal) && actions::in_kernel(signal).handler == libc::SIG_DFL {
        // SAFETY: zeros are a valid action, and the handler takes the signal's number.
        unsafe {
            let action = libc::sigaction {
                sa_sigaction: die as *const () as usize,
                sa_flags: libc::SA_RESETHAND | libc::SA_ONSTACK,
                ..std::mem::zeroed()
            };
            real_sigaction()(signal, &raw const action, std::ptr::null_mut());
        }
    }
}

/// Whether the program should see this handler as the default action.
pub fn is_stand_in(handler: usize) -> bool {
    handler == die as *const () as usize
}

pub(crate) fn guard_all() {
    if !GUARDED.swap(true, Relaxed) {
        // SAFETY: the function takes no argument. It runs before the destructors of what exists by now.
        unsafe { libc::atexit(finish_writing) };
        (1..=64).for_each(guard);
    }
}
