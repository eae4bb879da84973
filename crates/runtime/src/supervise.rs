//! Stands in for a child process: passes signals down, and stops and ends as it does.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust ignores `SIGPIPE` before `main`, and the child must get what we were given.
#[used]
#[cfg(feature = "launcher")]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = remember_signals;

#[cfg(feature = "launcher")]
extern "C" fn remember_signals() {
    PIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), Relaxed);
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
            let ignored = [(libc::SIGPIPE, PIPE_WAS_IGNORED.load(Relaxed)), (libc::SIGCHLD, ignores_children)];
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            command.pre_exec(move || {
                // Whoever kills the launcher outright means the program.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                for (signal, ignored) in ignored {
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

pub fn user_id() -> u32 {
    // SAFETY: has no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

/// Whether libraries can be loaded from the file system that holds `path`.
pub fn allows_execution(path: &std::path::Path) -> bool {
    let Ok(path) = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()) else { return false };
    // SAFETY: the path is a C string, and the result goes to a local.
    unsafe {
        let mut info: libc::statvfs = std::mem::zeroed();
        libc::statvfs(path.as_ptr(), &raw mut info) == 0 && info.f_flag & libc::ST_NOEXEC == 0
    }
}

/// A file in memory, and the path by which child processes can open it while this one lives.
pub fn memory_file(name: &std::ffi::CStr) -> io::Result<(std::fs::File, String)> {
    // SAFETY: the name is a C string, and a descriptor that comes back is ours alone.
    unsafe {
        let fd = libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC);
        let path = format!("/proc/{}/fd/{fd}", std::process::id());
        (fd >= 0).then(|| (std::os::fd::FromRawFd::from_raw_fd(fd), path)).ok_or_else(io::Error::last_os_error)
    }
}
