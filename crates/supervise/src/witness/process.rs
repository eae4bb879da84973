//! Starts the witness, and is all that it runs.

use super::messages::{POLL_INTERVAL, Received, Request, SignalReport, receive, send};
use super::stop_mirror::StopMirror;
use crate::signals::{next_signal, signal_file, wait_readable};
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};

/// It must not answer to `pkill outboard`, or that signal would seem to be the group's.
const NAME: &std::ffi::CStr = c"signal-witness";

/// What the witness needs, gathered before the `fork`, while that may still allocate.
pub struct WitnessStarter {
    socket: OwnedFd,
    launcher: i32,
    launcher_state: Option<File>,
    command_line_bytes: usize,
}

impl WitnessStarter {
    pub(super) fn new(socket: OwnedFd) -> WitnessStarter {
        WitnessStarter {
            socket,
            launcher: std::process::id() as i32,
            launcher_state: File::open("/proc/self/stat").ok(),
            command_line_bytes: std::env::args_os().map(|argument| argument.len() + 1).sum(),
        }
    }

    /// Starts the witness as the launcher's child. The caller is the program's process before its `exec`, with every
    /// signal blocked. So the witness gets no signal that the program has missed.
    pub fn start(&self) {
        // SAFETY: the path is a C string. Without a stack, `clone` is a `fork`, and the new process never returns,
        // so it has no use for the descriptors that it closes.
        unsafe {
            let program = libc::getpid();
            let program_state = libc::open(c"/proc/self/stat".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
            if libc::syscall(libc::SYS_clone, libc::CLONE_PARENT | libc::SIGCHLD, 0usize, 0usize, 0usize, 0usize) == 0 {
                let launcher_state = self.launcher_state.as_ref().map_or(-1, File::as_raw_fd);
                outboard_os::process::end_with_parent();
                outboard_os::process::close_all_but([self.socket.as_raw_fd(), launcher_state, program_state]);
                self.rename();
                let stops = StopMirror {
                    launcher: self.launcher,
                    launcher_state,
                    program,
                    program_state,
                    is_program_stopped_too: false,
                };
                self.watch(stops);
                libc::_exit(0);
            }
        }
    }

    fn rename(&self) {
        unsafe extern "C" {
            static program_invocation_name: *mut u8;
        }
        // SAFETY: the arguments lie one after the other from the first, and this process no longer needs them.
        unsafe {
            libc::prctl(libc::PR_SET_NAME, NAME.as_ptr());
            let line = std::slice::from_raw_parts_mut(program_invocation_name, self.command_line_bytes);
            let len = NAME.count_bytes().min(line.len().saturating_sub(1));
            line.fill(0);
            line[..len].copy_from_slice(&NAME.to_bytes()[..len]);
        }
    }

    /// Returns when the launcher is gone.
    fn watch(&self, mut stops: StopMirror) {
        let socket = self.socket.as_raw_fd();
        let signals = signal_file();
        // SAFETY: has no arguments and cannot fail.
        send(socket, SignalReport { sender: unsafe { libc::getpid() }, ..SignalReport::default() });
        let Some(signals) = signals else { return };
        loop {
            let is_quiet = !wait_readable([Some(socket), Some(signals.as_raw_fd())], Some(POLL_INTERVAL));
            let request = receive::<u8>(socket);
            while let Some(info) = next_signal(&signals) {
                stops.is_program_stopped_too &= info.ssi_signo != libc::SIGCONT as u32;
                send(socket, SignalReport::of(&info));
            }
            match request {
                Received::Closed => return,
                Received::Message(request) => {
                    stops.is_program_stopped_too = request == Request::Stopping as u8;
                    if request == Request::Flush as u8 {
                        send(socket, SignalReport::default());
                    }
                }
                Received::Nothing if is_quiet => stops.mirror(),
                Received::Nothing => {}
            }
        }
    }
}
