//! Lets video frames that are written behind reach their encoder, however the process ends.

use crate::interpose::{look_up, real_action, real_sigaction};
use outboard_runtime::now;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};

/// An encoder that takes longer than this for one frame is stuck, perhaps on a lock that the dying thread holds.
const STUCK_NANOS: u64 = 10_000_000_000;

pub static FRAMES_QUEUED: AtomicU64 = AtomicU64::new(0);
pub static FRAMES_WRITTEN: AtomicU64 = AtomicU64::new(0);
static GUARDED: AtomicBool = AtomicBool::new(false);

/// Safe in a signal handler.
pub extern "C" fn finish_writing() {
    let (target, mut progress) = (FRAMES_QUEUED.load(Acquire), (0, 0));
    while let Some(written) = Some(FRAMES_WRITTEN.load(Acquire)).filter(|written| *written < target) {
        if progress.0 != written + 1 {
            progress = (written + 1, now());
        } else if now() > progress.1 + STUCK_NANOS {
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
    // SAFETY: the handler was reset on entry, so the signal takes its default action when this returns.
    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), libc::gettid(), signal) };
}

/// Stands in for the signal's default action, if that is in force and would end the process.
pub fn guard(signal: i32) {
    if GUARDED.load(Relaxed) && is_fatal(signal) && real_action(signal).sa_sigaction == libc::SIG_DFL {
        let action = libc::sigaction {
            sa_sigaction: die as *const () as usize,
            sa_flags: libc::SA_RESETHAND | libc::SA_ONSTACK,
            ..real_action(signal)
        };
        // SAFETY: the action is initialised, and the handler takes the signal's number.
        unsafe { real_sigaction()(signal, &raw const action, std::ptr::null_mut()) };
    }
}

/// A handler as the program should see it.
pub fn disguise(handler: usize) -> usize {
    if handler == die as *const () as usize { libc::SIG_DFL } else { handler }
}

pub fn guard_all() {
    if !GUARDED.swap(true, Relaxed) {
        // SAFETY: the function takes no argument. It runs before the destructors of what exists by now.
        unsafe { libc::atexit(finish_writing) };
        (1..=64).for_each(guard);
    }
}

/// Functions that end the process or its program, and run no exit handler. Some are variadic, so each wrapper keeps
/// the registers and jumps to the original.
macro_rules! endings {
    ($($name:ident)*) => {
        $(#[allow(non_snake_case)] mod $name {
            use super::*;

            pub extern "C" fn original() -> usize {
                static ADDRESS: AtomicUsize = AtomicUsize::new(0);
                if ADDRESS.load(Relaxed) == 0 {
                    let name = std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes());
                    ADDRESS.store(look_up(libc::RTLD_NEXT, name.unwrap_or_default()), Relaxed);
                }
                ADDRESS.load(Relaxed)
            }

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                std::arch::naked_asm!(
                    "endbr64", "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
                    "call {}", "call {}", "mov r11, rax",
                    "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi", "jmp r11",
                    sym finish_writing, sym original,
                )
            }
        })*

        /// Looking them up later would not be safe in a signal handler, or after `vfork`.
        pub fn find_originals() {
            $($name::original();)*
        }
    };
}

endings!(_exit _Exit quick_exit abort raise execve execv execvp execvpe execl execlp execle fexecve);
