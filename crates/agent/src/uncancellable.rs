//! Stands in for the C library's points of cancellation, within the agent alone.
//!
//! A thread may have a cancellation pending while the agent works on it, and the library would act on that here. The
//! symbols are hidden, so the linker binds the calls of Rust's own library to them, and the program never sees them.

use outboard_agent_process::system::{self, with_errno};

macro_rules! stand_ins {
    ($($name:ident($($argument:ident),*) => $result:expr;)*) => {$(
        /// # Safety
        /// As for the C library's function.
        unsafe extern "C" fn $name($($argument: usize),*) -> i64 {
            // SAFETY: the caller's promise.
            unsafe { $result }
        }

        std::arch::global_asm!(
            ".pushsection .text",
            concat!(".globl ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(stringify!($name), ": endbr64; jmp {}"),
            ".popsection",
            sym $name,
        );
    )*};
}

stand_ins! {
    open64(path, flags, mode) => with_errno(system::call(libc::SYS_openat, [libc::AT_FDCWD as usize, path, flags, mode]));
    close(file) => with_errno(system::call(libc::SYS_close, [file]));
    read(file, bytes, len) => with_errno(system::call(libc::SYS_read, [file, bytes, len]));
    write(file, bytes, len) => with_errno(system::call(libc::SYS_write, [file, bytes, len]));
    writev(file, parts, count) => with_errno(system::call(libc::SYS_writev, [file, parts, count]));
    pause() => with_errno(system::call(libc::SYS_pause, []));
    clock_nanosleep(clock, flags, time, rest) => -system::call(libc::SYS_clock_nanosleep, [clock, flags, time, rest]);
}
