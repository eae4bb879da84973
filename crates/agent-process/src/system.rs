//! System calls that pass through none of the agent's wrappers, and leave `errno` alone.

use outboard_os::SET_ID_SIGNAL;

/// Every signal that the program can see. The C library's signal for `setuid` stays open: a thread in `setuid` waits
/// for the others to take it, and meanwhile holds a lock that starting a helper needs.
pub const HELD_SIGNALS: u64 = !bit(SET_ID_SIGNAL);

/// A set of signals, as the kernel has it.
pub const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// Gives a negated error number on failure. Arguments that are left out are zero.
///
/// # Safety
/// As for the call.
pub unsafe fn call<const N: usize>(number: i64, arguments: [usize; N]) -> i64 {
    let [a, b, c, d, e, f] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
    let result;
    // SAFETY: the caller's promise.
    unsafe {
        std::arch::asm!(
            "syscall", inout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e,
            in("r9") f, out("rcx") _, out("r11") _, options(nostack),
        );
    }
    result
}

/// Turns the kernel's result into the C library's.
pub extern "C" fn with_errno(result: i64) -> i64 {
    if !(-4095..0).contains(&result) {
        return result;
    }
    // SAFETY: `errno` is the calling thread's own.
    unsafe { *libc::__errno_location() = -result as i32 };
    -1
}

/// Runs `work`, and puts `errno` back as it was unless `work` gives another.
pub fn keeping_errno(work: impl FnOnce() -> Option<i32>) {
    // SAFETY: `errno` is the calling thread's own.
    unsafe {
        let errno = libc::__errno_location();
        let before = *errno;
        *errno = work().unwrap_or(before);
    }
}

pub fn thread_id() -> i32 {
    // SAFETY: has no arguments and cannot fail.
    unsafe { call(libc::SYS_gettid, []) as i32 }
}

/// Sends a signal to a thread of this process. Signal zero only asks whether that exists.
pub fn signal_thread(thread: i32, signal: i32) -> i64 {
    // SAFETY: has no pointer arguments.
    unsafe { call(libc::SYS_tgkill, [std::process::id() as usize, thread as usize, signal as usize]) }
}

/// `rt_sigprocmask`, without touching `errno` or passing through a wrapper.
///
/// # Safety
/// `old` is null or writable.
#[unsafe(naked)]
pub unsafe extern "C" fn raw_signal_mask(how: i32, new: *const u64, old: *mut u64) -> i64 {
    std::arch::naked_asm!("mov r10d, 8", "mov eax, {}", "syscall", "ret", const libc::SYS_rt_sigprocmask)
}

/// Runs `work` with every signal blocked. Those that came meanwhile are handled on the way out.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (all, mut before) = (HELD_SIGNALS, 0);
    // SAFETY: both masks are locals.
    unsafe { raw_signal_mask(libc::SIG_BLOCK, &raw const all, &raw mut before) };
    let result = work();
    // SAFETY: as above.
    unsafe { raw_signal_mask(libc::SIG_SETMASK, &raw const before, std::ptr::null_mut()) };
    result
}

/// Gives the signals that were blocked before.
pub fn change_mask(how: i32, signals: u64) -> u64 {
    let mut before = 0;
    // SAFETY: both masks are locals.
    unsafe { raw_signal_mask(how, &raw const signals, &raw mut before) };
    before
}

pub fn blocked_signals() -> u64 {
    change_mask(libc::SIG_BLOCK, 0)
}

pub fn pending_signals() -> u64 {
    let mut pending = 0u64;
    // SAFETY: the kernel writes eight bytes to a local.
    unsafe { call(libc::SYS_rt_sigpending, [&raw mut pending as usize, 8]) };
    pending
}

pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack)) };
    pointer
}
