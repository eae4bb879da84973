//! Remembers how the launcher was started, so that the program can be started in the same way.

use crate::signals::{block_all, is_ignored, set_ignored};
use std::sync::OnceLock;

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

/// Puts back whether the signals of failed writes were ignored. It is safe between `fork` and `exec`.
pub fn restore_write_signals() {
    for (signal, was_ignored) in WRITE_SIGNALS.into_iter().zip(WERE_IGNORED.get().copied().unwrap_or_default()) {
        set_ignored(signal, was_ignored);
    }
}

/// What the launcher had before it first supervised a program.
#[derive(Clone, Copy)]
pub struct InheritedSignals {
    mask: libc::sigset_t,
    ignores_children: bool,
}

impl InheritedSignals {
    /// Blocks every signal in the calling thread, and stops ignoring `SIGCHLD`, which would have the kernel discard the
    /// program's status.
    pub fn take_over() -> InheritedSignals {
        // A launcher may run several programs in turn, and then finds its own settings here.
        static FIRST: OnceLock<InheritedSignals> = OnceLock::new();
        let mask = block_all();
        let inherited = *FIRST.get_or_init(|| InheritedSignals { mask, ignores_children: is_ignored(libc::SIGCHLD) });
        set_ignored(libc::SIGCHLD, false);
        inherited
    }

    /// It is safe between `fork` and `exec`.
    pub fn restore(&self) {
        restore_write_signals();
        set_ignored(libc::SIGCHLD, self.ignores_children);
        // SAFETY: the call only reads the set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const self.mask, std::ptr::null_mut()) };
    }
}
