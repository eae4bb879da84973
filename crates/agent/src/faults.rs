//! Faults in kernels, for programs that handle their own.

/// Whether the program has a handler for `SIGSEGV` or `SIGBUS`.
#[allow(dead_code)]
pub fn program_catches() -> bool {
    [libc::SIGSEGV, libc::SIGBUS]
        .into_iter()
        .any(|signal| crate::interpose::real_action(signal).sa_sigaction > libc::SIG_IGN)
}
