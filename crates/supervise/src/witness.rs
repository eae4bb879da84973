//! A process that only sits in the program's process group, and tells the launcher which signals it gets.
//!
//! Nothing in a signal says whether it was sent to a process or to its group. Nobody signals the witness alone, so what
//! reaches it has reached the program too. It also stands by while the launcher is stopped.
//!
//! It is a copy of a process that may have had threads, so it neither allocates nor takes a lock.

use super::{next_signal, signal_file, wait_for};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

/// Only a parent is told when a process stops, so the witness has to look.
const LOOK_EVERY: Duration = Duration::from_millis(40);
/// It must not answer to `pkill outboard`, or that signal would seem to be the group's.
const NAME: &std::ffi::CStr = c"signal-witness";

/// What the witness says. A signal of zero is no signal: it introduces the witness, or answers [`Request::Flush`].
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Sighting {
    pub signal: i32,
    pub code: i32,
    pub sender: i32,
}

impl Sighting {
    pub fn of(info: &libc::signalfd_siginfo) -> Sighting {
        Sighting { signal: info.ssi_signo as i32, code: info.ssi_code, sender: info.ssi_pid as i32 }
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

fn send<T>(socket: RawFd, message: T) -> bool {
    // SAFETY: the kernel reads the bytes of a local.
    unsafe { libc::send(socket, (&raw const message).cast(), size_of::<T>(), libc::MSG_NOSIGNAL) > 0 }
}

enum Heard<T> {
    Message(T),
    Nothing,
    Closed,
}

/// `T` is made of integers.
fn receive<T: Default>(socket: RawFd) -> Heard<T> {
    let mut message = T::default();
    // SAFETY: the kernel writes within a local, for which any bytes are valid.
    match unsafe { libc::recv(socket, (&raw mut message).cast(), size_of::<T>(), libc::MSG_DONTWAIT) } {
        1.. => Heard::Message(message),
        -1 if io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock => Heard::Nothing,
        _ => Heard::Closed,
    }
}

/// What the witness takes with it.
pub struct Kit {
    socket: OwnedFd,
    launcher: i32,
    launcher_state: Option<File>,
    command_line_bytes: usize,
}

/// The launcher's end.
pub struct Witness {
    socket: OwnedFd,
    pid: Option<i32>,
    is_gone: bool,
}

impl Witness {
    pub fn prepare() -> Option<(Witness, Kit)> {
        let mut ends = [0; 2];
        // SAFETY: the kernel fills in the two descriptors, which are then ours alone.
        let [own, other] = unsafe {
            let kind = libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC;
            (libc::socketpair(libc::AF_UNIX, kind, 0, ends.as_mut_ptr()) == 0).then_some(())?;
            ends.map(|end| OwnedFd::from_raw_fd(end))
        };
        let kit = Kit {
            socket: other,
            launcher: std::process::id() as i32,
            launcher_state: File::open("/proc/self/stat").ok(),
            command_line_bytes: std::env::args_os().map(|argument| argument.len() + 1).sum(),
        };
        Some((Witness { socket: own, pid: None, is_gone: false }, kit))
    }

    /// Waits for its first word. The kit must have been dropped.
    pub fn meet(mut self) -> Option<Witness> {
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
    pub fn next(&mut self, limit: Option<Duration>) -> Option<Sighting> {
        wait_for([Some(self.descriptor()?), None], limit);
        match receive(self.socket.as_raw_fd()) {
            Heard::Message(sighting) => return Some(sighting),
            Heard::Nothing => {}
            Heard::Closed => self.is_gone = true,
        }
        None
    }

    /// Every signal that it has got by now, and not yet told of.
    pub fn flush(&mut self) -> Vec<Sighting> {
        let mut sightings = Vec::new();
        self.is_gone |= !self.ask(Request::Flush);
        while !self.is_gone {
            match self.next(Some(LOOK_EVERY)) {
                Some(Sighting { signal: 0, .. }) => break,
                Some(sighting) => sightings.push(sighting),
                None => self.wake(),
            }
        }
        sightings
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

/// The letter that `ps` shows, from an open `/proc/PID/stat`.
fn state(file: RawFd) -> Option<u8> {
    let mut line = [0u8; 64];
    // SAFETY: the kernel writes within a local.
    unsafe { libc::pread(file, line.as_mut_ptr().cast(), line.len(), 0) };
    line.get(line.iter().rposition(|byte| *byte == b')')? + 2).copied()
}

fn close_all_but(mut kept: [RawFd; 3]) {
    /// Without `close_range`, only so many are tried.
    const MOST_TRIED: u32 = 4096;
    let close = |first: u32, last: u32| {
        // SAFETY: this process uses no other descriptors from now on.
        unsafe {
            if first <= last && libc::syscall(libc::SYS_close_range, first, last, 0) != 0 {
                (first..=last.min(MOST_TRIED)).for_each(|descriptor| _ = libc::close(descriptor as i32));
            }
        }
    };
    kept.sort_unstable();
    let mut first = 0;
    for descriptor in kept.into_iter().filter_map(|descriptor| u32::try_from(descriptor).ok()) {
        if descriptor > first {
            close(first, descriptor - 1);
        }
        first = descriptor + 1;
    }
    close(first, u32::MAX);
}

impl Kit {
    /// Starts the witness as the launcher's child. The caller is the program's process before its `exec`, with every
    /// signal blocked. So the witness gets no signal that the program has missed.
    pub fn start(&self) {
        // SAFETY: the path is a C string. Without a stack, `clone` is a `fork`, and the new process never returns.
        unsafe {
            let program = libc::getpid();
            let program_state = libc::open(c"/proc/self/stat".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
            if libc::syscall(libc::SYS_clone, libc::CLONE_PARENT | libc::SIGCHLD, 0usize, 0usize, 0usize, 0usize) == 0 {
                let launcher_state = self.launcher_state.as_ref().map_or(-1, File::as_raw_fd);
                outboard_os::process::end_with_parent();
                close_all_but([self.socket.as_raw_fd(), launcher_state, program_state]);
                self.rename();
                let stops = Stops { launcher: self.launcher, launcher_state, program, program_state, are_joint: false };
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
    fn watch(&self, mut stops: Stops) {
        let socket = self.socket.as_raw_fd();
        let signals = signal_file();
        // SAFETY: has no arguments and cannot fail.
        send(socket, Sighting { sender: unsafe { libc::getpid() }, ..Sighting::default() });
        let Some(signals) = signals else { return };
        loop {
            let is_quiet = !wait_for([Some(socket), Some(signals.as_raw_fd())], Some(LOOK_EVERY));
            let request = receive::<u8>(socket);
            while let Some(info) = next_signal(&signals) {
                stops.are_joint &= info.ssi_signo != libc::SIGCONT as u32;
                send(socket, Sighting::of(&info));
            }
            match request {
                Heard::Closed => return,
                Heard::Message(request) => {
                    stops.are_joint = request == Request::Stopping as u8;
                    if request == Request::Flush as u8 {
                        send(socket, Sighting::default());
                    }
                }
                Heard::Nothing if is_quiet => stops.mirror(),
                Heard::Nothing => {}
            }
        }
    }
}

/// Does for a stopped launcher what it cannot do itself.
struct Stops {
    launcher: i32,
    launcher_state: RawFd,
    program: i32,
    program_state: RawFd,
    /// Whether the program has been stopped during this stop of the launcher's.
    are_joint: bool,
}

impl Stops {
    fn mirror(&mut self) {
        let launcher_is_stopped = || state(self.launcher_state) == Some(b'T');
        // SAFETY: takes plain numbers. A stopped launcher reaps nothing, so both ids are still those processes'.
        let signal = |process: i32, signal: i32| _ = unsafe { libc::kill(process, signal) };
        if !launcher_is_stopped() {
            self.are_joint = false;
            return;
        }
        match state(self.program_state) {
            None => {}
            Some(b'T' | b't') => self.are_joint = true,
            // The program was continued or killed by itself.
            Some(_) if self.are_joint => {
                self.are_joint = false;
                signal(self.launcher, libc::SIGCONT);
            }
            Some(_) => {
                self.are_joint = true;
                signal(self.program, libc::SIGSTOP);
                // The group was continued meanwhile.
                if !launcher_is_stopped() {
                    signal(self.program, libc::SIGCONT);
                }
            }
        }
    }
}
