//! Does for a stopped launcher what it cannot do itself: stops the program with it, and continues it with the program.

use std::os::fd::RawFd;

/// The letter that `ps` shows, from an open `/proc/PID/stat`.
fn state(file: RawFd) -> Option<u8> {
    let mut line = [0u8; 64];
    // SAFETY: the kernel writes within a local.
    unsafe { libc::pread(file, line.as_mut_ptr().cast(), line.len(), 0) };
    line.get(line.iter().rposition(|byte| *byte == b')')? + 2).copied()
}

/// Each state is an open `/proc/PID/stat`.
pub struct StopMirror {
    pub launcher: i32,
    pub launcher_state: RawFd,
    pub program: i32,
    pub program_state: RawFd,
    /// Whether the program has been stopped during this stop of the launcher's.
    pub is_program_stopped_too: bool,
}

impl StopMirror {
    pub fn mirror(&mut self) {
        let launcher_is_stopped = || state(self.launcher_state) == Some(b'T');
        // SAFETY: takes plain numbers. A stopped launcher reaps nothing, so both ids are still those processes'.
        let signal = |process: i32, signal: i32| _ = unsafe { libc::kill(process, signal) };
        if !launcher_is_stopped() {
            self.is_program_stopped_too = false;
            return;
        }
        match state(self.program_state) {
            None => {}
            Some(b'T' | b't') => self.is_program_stopped_too = true,
            // The program was continued or killed by itself.
            Some(_) if self.is_program_stopped_too => {
                self.is_program_stopped_too = false;
                signal(self.launcher, libc::SIGCONT);
            }
            Some(_) => {
                self.is_program_stopped_too = true;
                signal(self.program, libc::SIGSTOP);
                // The group was continued meanwhile.
                if !launcher_is_stopped() {
                    signal(self.program, libc::SIGCONT);
                }
            }
        }
    }
}
