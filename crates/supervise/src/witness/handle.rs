//! The launcher's side of the witness.

use super::messages::{POLL_INTERVAL, Received, Request, SignalReport, receive, send};
use super::process::WitnessStarter;
use crate::signals::wait_readable;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

/// Dropping this ends the witness.
pub struct Witness {
    socket: OwnedFd,
    pid: Option<i32>,
    is_gone: bool,
}

impl Witness {
    pub fn prepare() -> Option<(Witness, WitnessStarter)> {
        let mut ends = [0; 2];
        // SAFETY: the kernel fills in the two descriptors, which are then ours alone.
        let [own, other] = unsafe {
            let kind = libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC;
            (libc::socketpair(libc::AF_UNIX, kind, 0, ends.as_mut_ptr()) == 0).then_some(())?;
            ends.map(|end| OwnedFd::from_raw_fd(end))
        };
        Some((Witness { socket: own, pid: None, is_gone: false }, WitnessStarter::new(other)))
    }

    /// Waits for its first word. The starter must have been dropped.
    pub fn await_greeting(mut self) -> Option<Witness> {
        self.pid = Some(self.next(None)?.sender);
        Some(self)
    }

    pub fn pid(&self) -> Option<i32> {
        self.pid
    }

    pub fn descriptor(&self) -> Option<RawFd> {
        (!self.is_gone).then(|| self.socket.as_raw_fd())
    }

    /// Whether it can end a stop of the launcher's.
    pub fn is_standing_by(&self) -> bool {
        !self.is_gone && std::path::Path::new("/proc/self/stat").exists()
    }

    pub fn ask(&self, request: Request) -> bool {
        send(self.socket.as_raw_fd(), request)
    }

    /// `None` once the limit has passed, or the witness is gone.
    pub fn next(&mut self, limit: Option<Duration>) -> Option<SignalReport> {
        wait_readable([Some(self.descriptor()?), None], limit);
        match receive(self.socket.as_raw_fd()) {
            Received::Message(report) => return Some(report),
            Received::Nothing => {}
            Received::Closed => self.is_gone = true,
        }
        None
    }

    /// Every signal that it has got by now, and not yet told of.
    pub fn flush(&mut self) -> Vec<SignalReport> {
        let mut reports = Vec::new();
        self.is_gone |= !self.ask(Request::Flush);
        while !self.is_gone {
            match self.next(Some(POLL_INTERVAL)) {
                Some(SignalReport { signal: 0, .. }) => break,
                Some(report) => reports.push(report),
                None => self.wake(),
            }
        }
        reports
    }

    /// The group may have been stopped, and the launcher continued alone.
    fn wake(&self) {
        let Some(pid) = self.pid else { return };
        // SAFETY: concerns our own child, which is not reaped here. The result goes to a local.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, pid as u32, &raw mut info, libc::WSTOPPED | libc::WNOHANG);
            if info.si_pid() == pid {
                libc::kill(pid, libc::SIGCONT);
            }
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(pid) = self.pid {
            // SAFETY: it is our own child, and not yet reaped.
            unsafe {
                libc::kill(pid, libc::SIGKILL);
                libc::waitpid(pid, std::ptr::null_mut(), 0);
            }
        }
    }
}
