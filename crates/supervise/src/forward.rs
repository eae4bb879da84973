//! Passes on each signal that the launcher gets, unless the program has got it too.

use crate::signals::{next_signal, wait_readable};
use crate::witness::{SignalReport, Witness};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

/// `timeout` and service managers signal the launcher, and the rest of the group just after. That is one signal.
/// The time is a judgement: far longer than lies between two system calls, and too short to delay a signal noticeably.
const GRACE: Duration = Duration::from_millis(2);
/// The kernel queues signals from this number on, and merges lower ones that are pending.
const FIRST_QUEUED: i32 = 32;
const STOPS: [i32; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];
/// How long a full queue is waited for, in tries a millisecond apart. A judgement: a program that takes no signal
/// for a second may never take one, and the launcher must go on.
const QUEUE_TRIES: usize = 1000;

/// Who has got a signal.
#[derive(Clone, Copy, PartialEq)]
enum Recipients {
    /// So far, only the launcher is known to have got it.
    Launcher,
    Group,
    /// A stop that was continued, or the reverse.
    Cancelled,
}

/// A signal that waits until it is known whether the program has got it too.
struct Held {
    info: libc::signalfd_siginfo,
    recipients: Recipients,
}

pub struct Forwarder {
    signals: OwnedFd,
    pub witness: Option<Witness>,
    program: i32,
    /// Its id may then be another process's.
    pub is_program_reaped: bool,
    held: Vec<Held>,
}

/// The start of the kernel's `siginfo` for a queued signal.
#[repr(C)]
struct Queued {
    signal: i32,
    errno: i32,
    code: i32,
    padding: i32,
    sender: u32,
    user: u32,
    value: u64,
    rest: [u64; 12],
}

/// The kernel signals a group member by member, under a lock. This call needs that lock, and then fails.
fn await_signals_under_way() {
    // SAFETY: no process has this id.
    unsafe { libc::setpgid(i32::MAX, 0) };
}

/// Keeps the sender and the value where the kernel allows it, which is for all but a plain `kill`.
fn resend(process: i32, info: &libc::signalfd_siginfo) {
    let signal = info.ssi_signo as i32;
    if info.ssi_code >= 0 || info.ssi_code == libc::SI_TKILL {
        // SAFETY: takes plain numbers.
        unsafe { libc::kill(process, signal) };
        return;
    }
    let queued = Queued {
        signal,
        errno: info.ssi_errno,
        code: info.ssi_code,
        padding: 0,
        sender: info.ssi_pid,
        user: info.ssi_uid,
        value: info.ssi_ptr,
        rest: [0; 12],
    };
    for _ in 0..QUEUE_TRIES {
        // SAFETY: the kernel reads a local of a `siginfo`'s size.
        let failed = unsafe { libc::syscall(libc::SYS_rt_sigqueueinfo, process, signal, &raw const queued) } != 0;
        if !failed || std::io::Error::last_os_error().raw_os_error() != Some(libc::EAGAIN) {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl Forwarder {
    pub fn new(signals: OwnedFd, witness: Option<Witness>, program: i32) -> Forwarder {
        Forwarder { signals, witness, program, is_program_reaped: false, held: Vec::new() }
    }

    /// Sleeps until there is something for [`Forwarder::step`] to do.
    pub fn wait(&self) {
        if self.held.is_empty() {
            wait_readable([Some(self.signals.as_raw_fd()), self.witness.as_ref().and_then(Witness::descriptor)], None);
        }
    }

    /// Deals with the signals that have come so far.
    pub fn step(&mut self) {
        self.take_own();
        let due = self.held.len();
        let is_open = |held: &Held| held.recipients == Recipients::Launcher;
        let may_merge = self.held.iter().any(|held| is_open(held) && (held.info.ssi_signo as i32) < FIRST_QUEUED);
        let mut limit = if may_merge { GRACE } else { Duration::ZERO };
        let reports = std::iter::from_fn(|| self.witness.as_mut()?.next(Some(std::mem::take(&mut limit)))).collect();
        self.attribute(reports);
        if self.held[..due].iter().any(is_open) {
            await_signals_under_way();
            let reports = self.witness.as_mut().map(Witness::flush).unwrap_or_default();
            self.attribute(reports);
        }
        for held in self.held.drain(..due).collect::<Vec<_>>() {
            self.deliver(&held);
        }
    }

    /// Whether the program has been continued, or is about to be.
    pub fn holds_continue(&mut self) -> bool {
        self.take_own();
        self.held
            .iter()
            .any(|held| held.info.ssi_signo == libc::SIGCONT as u32 && held.recipients != Recipients::Cancelled)
    }

    fn is_ours(&self, report: SignalReport) -> bool {
        let is_ours = |sender| sender == std::process::id() as i32 || Some(sender) == self.witness_pid();
        report.code <= 0 && is_ours(report.sender) || report.signal == libc::SIGCHLD && report.code > 0
    }

    fn witness_pid(&self) -> Option<i32> {
        self.witness.as_ref().and_then(Witness::pid)
    }

    fn take_own(&mut self) {
        while let Some(info) = next_signal(&self.signals) {
            let signal = info.ssi_signo as i32;
            if self.is_ours(SignalReport::of(&info)) {
                continue;
            }
            if info.ssi_pid as i32 != self.program {
                crate::interruption::note(signal);
            }
            // The kernel does the same to pending signals, so the witness may never tell of the earlier one.
            let undoes = |earlier: i32| match signal {
                libc::SIGCONT => STOPS.contains(&earlier),
                _ => STOPS.contains(&signal) && earlier == libc::SIGCONT,
            };
            for held in self.held.iter_mut().filter(|held| undoes(held.info.ssi_signo as i32)) {
                held.recipients = Recipients::Cancelled;
            }
            self.held.push(Held { info, recipients: Recipients::Launcher });
        }
    }

    /// Finds the launcher's copies of the witness's signals.
    fn attribute(&mut self, reports: Vec<SignalReport>) {
        if reports.is_empty() {
            return;
        }
        await_signals_under_way();
        self.take_own();
        for report in reports {
            if self.is_ours(report) {
                continue;
            }
            // One report of a signal that merges may stand for several, from any senders.
            let merges = report.signal < FIRST_QUEUED;
            let is_copy = |held: &&mut Held| {
                let own = SignalReport::of(&held.info);
                held.recipients == Recipients::Launcher
                    && own.signal == report.signal
                    && (merges || own.code == report.code && own.sender == report.sender)
            };
            let copies = self.held.iter_mut().filter(is_copy).take(if merges { usize::MAX } else { 1 });
            copies.for_each(|held| held.recipients = Recipients::Group);
        }
    }

    fn deliver(&self, Held { info, recipients }: &Held) {
        let SignalReport { signal, code, sender } = SignalReport::of(info);
        let own = std::process::id() as i32;
        // SAFETY: these only ask for ids.
        let [group, programs_group] = unsafe { [libc::getpgrp(), libc::getpgid(self.program)] };
        // SAFETY: as above.
        let [session, parent] = unsafe { [libc::getsid(0), libc::getppid()] };
        let is_from_program = code <= 0 && sender == self.program;
        let is_for_program = match recipients {
            Recipients::Cancelled => false,
            // A program that has made a group of its own would, in the launcher's place, have led this one all along.
            Recipients::Group => group == own && programs_group == self.program,
            Recipients::Launcher if is_from_program => {
                // It means its parent. Without a witness, it may have meant the group.
                if parent > 0 && self.witness.as_ref().and_then(Witness::descriptor).is_some() {
                    resend(parent, info);
                }
                false
            }
            // Of the kernel's signals, only an inherited alarm and a session leader's hang-up are the program's.
            Recipients::Launcher => {
                code <= 0
                    || signal == libc::SIGALRM
                    || session == own && [libc::SIGHUP, libc::SIGCONT].contains(&signal)
            }
        };
        if is_for_program && !self.is_program_reaped {
            resend(self.program, info);
        }
    }
}
