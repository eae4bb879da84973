//! Opens files without taking a descriptor's number, which another thread of the program may be counting on.

/// A thread for which its creator waits. So it can use the creator's stack and thread-local storage.
pub const STAND_IN: i32 = libc::CLONE_VM
    | libc::CLONE_FS
    | libc::CLONE_FILES
    | libc::CLONE_SYSVSEM
    | libc::CLONE_SIGHAND
    | libc::CLONE_THREAD
    | libc::CLONE_VFORK;

/// Runs `work` with an empty table of descriptors, where the system allows that. Signals must be blocked.
pub fn apart<T>(work: impl FnOnce() -> T) -> T {
    extern "C" fn stand_in(work: &mut &mut dyn FnMut()) {
        // SAFETY: gives this thread a table of its own, and closes nothing in the shared one.
        unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) };
        work();
    }
    let (mut work, mut result) = (Some(work), None);
    let mut once: &mut dyn FnMut() = &mut || result = result.take().or_else(|| Some(work.take()?()));
    // SAFETY: the new thread runs below this frame while this one sleeps, and ends without leaving the block.
    unsafe {
        std::arch::asm!(
            "syscall", "test rax, rax", "jnz 2f",
            "mov rdi, r9", "call {stand_in}", "xor edi, edi", "mov eax, {exit}", "syscall",
            "2:",
            stand_in = sym stand_in, exit = const libc::SYS_exit,
            inout("rax") libc::SYS_clone => _, in("rdi") i64::from(STAND_IN), in("rsi") 0usize, in("r9") &raw mut once,
            clobber_abi("C"),
        );
    }
    // Does nothing unless there was no thread to be had.
    once();
    result.expect("the work has run")
}
