//! Stands in for a child process: passes signals down, and stops and ends as it does.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;
use std::sync::OnceLock;

/// The launcher ignores these, so that a failed write is an error and not its end.
const WRITE_SIGNALS: [i32; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
static WERE_IGNORED: OnceLock<[bool; 2]> = OnceLock::new();

/// Rust ignores `SIGPIPE` and opens closed streams before `main`, and the child must get what we were given.
#[used]
#[cfg(feature = "launcher")]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = remember_start;

#[cfg(feature = "launcher")]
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

pub struct Supervised {
    pid: i32,
    all: libc::sigset_t,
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
            command.pre_exec(move || {
                // Whoever kills the launcher outright means the program.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                for (signal, ignored) in ignored.clone() {
                    libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL });
                }
                libc::pthread_sigmask(libc::SIG_SETMASK, &raw const given, null_mut());
                Ok(())
            });
            Ok(Supervised { pid: command.spawn()?.id() as i32, all })
        }
    }

    pub fn wait(self) -> ExitStatus {
        loop {
            let mut status = 0;
            // SAFETY: the calls write to locals, and signal only our own child, which is not yet reaped.
            unsafe {
                let mut info: libc::siginfo_t = std::mem::zeroed();
                let signal = libc::sigwaitinfo(&raw const self.all, &raw mut info);
                // The terminal signals the whole group, so the child has those already.
                let from_process =
                    signal > 0 && info.si_code <= 0 && ![self.pid, libc::getpid()].contains(&info.si_pid());
                let hung_up = signal == libc::SIGHUP && libc::getsid(0) == libc::getpid();
                if from_process || hung_up || signal == libc::SIGALRM {
                    libc::kill(self.pid, signal);
                }
                if libc::waitpid(self.pid, &raw mut status, libc::WNOHANG | libc::WUNTRACED) != self.pid {
                    continue;
                }
            }
            match libc::WIFSTOPPED(status).then(|| libc::WSTOPSIG(status)) {
                // A debugger or a job scheduler stops and continues the child alone.
                Some(libc::SIGSTOP) => {}
                Some(signal) => suffer(signal),
                None => return ExitStatus::from_raw(status),
            }
        }
    }
}

pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // SAFETY: concerns this process only. The child has dumped its core, and ours must not replace it.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
        suffer(signal);
    }
    std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}
