//! Stands in for a child process: passes signals down, and stops and ends as it does.

mod forward;
mod witness;

use forward::Forwarder;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::time::Duration;
use witness::{Request, Witness};

/// The launcher ignores these, so that a failed write is an error and not its end.
const WRITE_SIGNALS: [i32; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
static WERE_IGNORED: OnceLock<[bool; 2]> = OnceLock::new();

/// Rust ignores `SIGPIPE` and opens closed streams before `main`, and the child must get what we were given.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = remember_start;

extern "C" fn remember_start() {
    WERE_IGNORED.get_or_init(|| WRITE_SIGNALS.map(is_ignored));
    // SAFETY: the path is a C string. A new descriptor is the lowest free one, which is the closed stream.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        for _ in (0..3).filter(|stream| libc::fcntl(*stream, libc::F_GETFD) < 0) {
            libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
        }
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: only reads the disposition into a local.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Takes the signal's default action on this process.
fn suffer(signal: i32) {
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
fn signal_file() -> Option<OwnedFd> {
    // SAFETY: the set is a local, and a descriptor that comes back is ours alone.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&raw mut all);
        let file = libc::signalfd(-1, &raw const all, libc::SFD_NONBLOCK | libc::SFD_CLOEXEC);
        (file >= 0).then(|| OwnedFd::from_raw_fd(file))
    }
}

fn next_signal(file: &OwnedFd) -> Option<libc::signalfd_siginfo> {
    // SAFETY: the kernel writes within a local, for which any bytes are valid.
    unsafe {
        let mut info: libc::signalfd_siginfo = std::mem::zeroed();
        (libc::read(file.as_raw_fd(), (&raw mut info).cast(), size_of_val(&info)) > 0).then_some(info)
    }
}

/// Says whether one of the descriptors became readable within the limit.
fn wait_for(descriptors: [Option<RawFd>; 2], limit: Option<Duration>) -> bool {
    let mut asked = descriptors.map(|fd| libc::pollfd { fd: fd.unwrap_or(-1), events: libc::POLLIN, revents: 0 });
    let millis = limit.map_or(-1, |limit| limit.as_millis() as i32);
    // SAFETY: the kernel writes within a local. With every signal blocked, nothing interrupts the call.
    unsafe { libc::poll(asked.as_mut_ptr(), asked.len() as libc::nfds_t, millis) > 0 }
}

pub struct Supervised {
    pid: i32,
    forward: Forwarder,
}

impl Supervised {
    /// Blocks every signal in the calling thread, so call it before starting others.
    pub fn spawn(mut command: Command) -> io::Result<Supervised> {
        static GIVEN: OnceLock<(libc::sigset_t, bool)> = OnceLock::new();
        // SAFETY: the sets are locals, and the closure makes only calls that are safe between fork and exec.
        unsafe {
            let (mut all, mut given) = (std::mem::zeroed(), std::mem::zeroed());
            libc::sigfillset(&raw mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut given);
            let (given, ignores_children) = *GIVEN.get_or_init(|| (given, is_ignored(libc::SIGCHLD)));
            let ignored = WRITE_SIGNALS
                .into_iter()
                .zip(WERE_IGNORED.get().copied().unwrap_or_default())
                .chain([(libc::SIGCHLD, ignores_children)]);
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            let signals = signal_file().ok_or_else(io::Error::last_os_error)?;
            let (witness, kit) = Witness::prepare().unzip();
            command.pre_exec(move || {
                // Whoever kills the launcher outright means the program.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                kit.iter().for_each(witness::Kit::start);
                for (signal, ignored) in ignored.clone() {
                    libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL });
                }
                libc::pthread_sigmask(libc::SIG_SETMASK, &raw const given, null_mut());
                Ok(())
            });
            let child = command.spawn();
            drop(command);
            let witness = witness.and_then(Witness::meet);
            let pid = child?.id() as i32;
            Ok(Supervised { pid, forward: Forwarder::new(signals, witness, pid) })
        }
    }

    /// The child's id, if this process leads a group that the child would lead without it.
    pub fn id_as_leader(&self) -> Option<i32> {
        // SAFETY: has no arguments and cannot fail.
        (unsafe { libc::getpgrp() } as u32 == std::process::id()).then_some(self.pid)
    }

    pub fn wait(mut self) -> ExitStatus {
        loop {
            self.forward.step();
            let mut status = 0;
            // SAFETY: the call writes to a local.
            if unsafe { libc::waitpid(self.pid, &raw mut status, libc::WNOHANG | libc::WUNTRACED) } != self.pid {
                self.forward.wait();
            } else if libc::WIFSTOPPED(status) {
                self.stop(libc::WSTOPSIG(status));
            } else {
                self.forward.is_program_reaped = true;
                self.forward.step();
                return ExitStatus::from_raw(status);
            }
        }
    }

    /// Stops as the program has, so that whoever started us learns of it.
    fn stop(&mut self, signal: i32) {
        if self.forward.holds_continue() {
            return;
        }
        match self.forward.witness.as_ref().filter(|witness| witness.is_standing_by()) {
            Some(witness) => {
                witness.ask(Request::Stopping);
                suffer(signal);
                witness.ask(Request::Running);
            }
            // A debugger or a job scheduler continues the program alone, and nobody would continue us.
            None if signal == libc::SIGSTOP => {}
            None => suffer(signal),
        }
    }
}

/// Makes this process the command, where it may not stand in for it. Returns only on failure.
pub fn hand_over(mut command: Command) -> io::Error {
    // SAFETY: the closure only sets how signals are handled.
    unsafe {
        command.pre_exec(|| {
            for (signal, ignored) in WRITE_SIGNALS.into_iter().zip(WERE_IGNORED.get().copied().unwrap_or_default()) {
                libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL });
            }
            Ok(())
        })
    }
    .exec()
}

pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // SAFETY: concerns this process only. The child has dumped its core, and ours must not replace it.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
        suffer(signal);
    }
    std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}
