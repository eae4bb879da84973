//! Whether the user has asked the launcher to end. A program may catch that signal, or none may be running.

use crate::signals::is_ignored;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::OnceLock;

const INTERRUPTS: [i32; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
static FIRST: OnceLock<i32> = OnceLock::new();

pub fn note(signal: i32) {
    // A blocked signal arrives even if it is ignored, as it is under `nohup`.
    if INTERRUPTS.contains(&signal) && !is_ignored(signal) {
        FIRST.get_or_init(|| signal);
    }
}

/// The status of a process that the first such signal has ended, if one has come since a program was started.
pub fn interruption() -> Option<ExitStatus> {
    // SAFETY: the set is a local, for which any bytes are valid.
    let is_pending = |signal: &i32| unsafe {
        let mut pending = std::mem::zeroed();
        libc::sigpending(&raw mut pending) == 0 && libc::sigismember(&raw const pending, *signal) == 1
    };
    INTERRUPTS.into_iter().filter(is_pending).for_each(note);
    FIRST.get().copied().map(ExitStatus::from_raw)
}
