//! The system calls for signals that both the launcher and the witness make. None of them allocates.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::ptr::null_mut;
use std::time::Duration;

/// Blocks every signal in the calling thread, and gives the mask that it had.
pub fn block_all() -> libc::sigset_t {
    // SAFETY: both sets are locals, for which any bytes are valid.
    unsafe {
        let mut all = std::mem::zeroed();
        let mut before = std::mem::zeroed();
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut before);
        before
    }
}

/// A signal that is not ignored gets its default action.
pub fn set_ignored(signal: i32, is_ignored: bool) {
    // SAFETY: neither disposition runs any code.
    unsafe { libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: only reads the disposition into a local.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Takes the signal's default action on this process.
pub fn take_default_action(signal: i32) {
    // SAFETY: changes only this process's handling of one signal, through initialised locals.
    unsafe {
        let mut only: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&raw mut only, signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only, null_mut());
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const only, null_mut());
    }
}

/// A descriptor from which the calling process reads its signals, which it must have blocked.
pub fn signal_file() -> Option<OwnedFd> {
    // SAFETY: the set is a local, and a descriptor that comes back is ours alone.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&raw mut all);
        let file = libc::signalfd(-1, &raw const all, libc::SFD_NONBLOCK | libc::SFD_CLOEXEC);
        (file >= 0).then(|| OwnedFd::from_raw_fd(file))
    }
}

pub fn next_signal(file: &OwnedFd) -> Option<libc::signalfd_siginfo> {
    // SAFETY: the kernel writes within a local, for which any bytes are valid.
    unsafe {
        let mut info: libc::signalfd_siginfo = std::mem::zeroed();
        (libc::read(file.as_raw_fd(), (&raw mut info).cast(), size_of_val(&info)) > 0).then_some(info)
    }
}

/// Says whether one of the descriptors became readable within the limit.
pub fn wait_readable(descriptors: [Option<RawFd>; 2], limit: Option<Duration>) -> bool {
    let mut asked = descriptors.map(|fd| libc::pollfd { fd: fd.unwrap_or(-1), events: libc::POLLIN, revents: 0 });
    let millis = limit.map_or(-1, |limit| limit.as_millis() as i32);
    // SAFETY: the kernel writes within a local. With every signal blocked, nothing interrupts the call.
    unsafe { libc::poll(asked.as_mut_ptr(), asked.len() as libc::nfds_t, millis) > 0 }
}
