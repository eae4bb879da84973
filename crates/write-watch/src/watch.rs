//! The thread that tells an observer of one command's changes.

use crate::caller::Caller;
use crate::calls::HeldCall;
use crate::change::{Observer, Permission};
use crate::filter::Filter;
use crate::listener::{Arrival, Listener};
use crate::standby::Standby;
use std::io;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(20);

pub struct Watch<O> {
    thread: JoinHandle<Watched<O>>,
    deadline: Arc<OnceLock<Instant>>,
}

pub struct Watched<O> {
    pub observer: O,
    /// Whether some of the command's processes are still running. They are no longer watched.
    pub has_survivors: bool,
}

fn tell(observer: &mut impl Observer, call: &libc::seccomp_notif) -> Permission {
    let caller = Caller { thread: call.pid };
    match (HeldCall { caller: &caller, data: &call.data }).change() {
        Ok(Some(change)) => return observer.before(change),
        Ok(None) => {}
        Err(_) => observer.missed(caller.name()),
    }
    Permission::Granted
}

fn serve<O: Observer>(socket: &UnixStream, mut observer: O, deadline: &OnceLock<Instant>) -> Watched<O> {
    let Some(listener) = Listener::receive(socket) else { return Watched { observer, has_survivors: false } };
    let standby = Standby::start(&listener).ok();
    while deadline.get().is_none_or(|deadline| Instant::now() < *deadline) {
        let arrival = listener.next(Some(TICK));
        observer.tick();
        match arrival {
            Arrival::Call(call) => {
                standby.iter().for_each(|standby| standby.note_arrival(call.id));
                listener.answer(call.id, tell(&mut observer, &call));
            }
            Arrival::Nothing => {}
            Arrival::End => {
                standby.into_iter().for_each(Standby::dismiss);
                return Watched { observer, has_survivors: false };
            }
        }
    }
    Watched { observer, has_survivors: true }
}

/// A thread inherits its mask, and signals are for the threads that expect them.
fn with_signals_blocked<T>(start_thread: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are locals, for which any bytes are valid. Only the calling thread's mask changes.
    unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut before);
        let started = start_thread();
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, std::ptr::null_mut());
        started
    }
}

impl<O: Observer> Watch<O> {
    /// The command is then to be spawned once, and dropped. It will be under one more seccomp filter than this process.
    pub fn start(command: &mut Command, observer: O) -> io::Result<Watch<O>> {
        let ((ours, theirs), filter) = (UnixStream::pair()?, Filter::new());
        let deadline = Arc::new(OnceLock::new());
        let shared = deadline.clone();
        let serving = move || serve(&ours, observer, &shared);
        let thread = with_signals_blocked(|| std::thread::Builder::new().spawn(serving))?;
        // SAFETY: the closure makes only system calls, which is safe between fork and exec.
        unsafe { command.pre_exec(move || Listener(filter.install()?).send(&theirs)) };
        Ok(Watch { thread, deadline })
    }

    /// Goes on until all of the command's processes have ended, but no longer than `patience`.
    pub fn finish(self, patience: Duration) -> Watched<O> {
        _ = self.deadline.set(Instant::now() + patience);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
