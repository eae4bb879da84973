//! What the launcher and the witness send each other over their socket.

use std::io;
use std::os::fd::RawFd;
use std::time::Duration;

/// Only a parent is told when a process stops, so the witness has to look, and so has the launcher when the witness does
/// not answer. A judgement: a stop is passed on before a person notices, and the witness still costs next to nothing.
pub const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// What the witness says. A signal of zero is no signal: it introduces the witness, or answers [`Request::Flush`].
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct SignalReport {
    pub signal: i32,
    pub code: i32,
    pub sender: i32,
}

impl SignalReport {
    pub fn of(info: &libc::signalfd_siginfo) -> SignalReport {
        SignalReport { signal: info.ssi_signo as i32, code: info.ssi_code, sender: info.ssi_pid as i32 }
    }
}

#[repr(u8)]
#[derive(Clone, Copy)]
pub enum Request {
    /// Asks for every signal that the witness has got so far.
    Flush,
    /// The launcher is about to stop because the program has.
    Stopping,
    Running,
}

pub fn send<T>(socket: RawFd, message: T) -> bool {
    // SAFETY: the kernel reads the bytes of a local.
    unsafe { libc::send(socket, (&raw const message).cast(), size_of::<T>(), libc::MSG_NOSIGNAL) > 0 }
}

pub enum Received<T> {
    Message(T),
    Nothing,
    Closed,
}

/// `T` is made of integers.
pub fn receive<T: Default>(socket: RawFd) -> Received<T> {
    let mut message = T::default();
    // SAFETY: the kernel writes within a local, for which any bytes are valid.
    match unsafe { libc::recv(socket, (&raw mut message).cast(), size_of::<T>(), libc::MSG_DONTWAIT) } {
        1.. => Received::Message(message),
        -1 if io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock => Received::Nothing,
        _ => Received::Closed,
    }
}
