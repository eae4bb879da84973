//! Starts the program, waits for it, and ends as it has.

use crate::forward::Forwarder;
use crate::inherited::{InheritedSignals, restore_write_signals};
use crate::signals::{signal_file, take_default_action};
use crate::witness::{Request, Witness, WitnessStarter};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

pub struct Supervised {
    pid: i32,
    forward: Forwarder,
}

impl Supervised {
    /// Blocks every signal in the calling thread, so call it before starting others.
    pub fn spawn(mut command: Command) -> io::Result<Supervised> {
        let inherited = InheritedSignals::take_over();
        let signals = signal_file().ok_or_else(io::Error::last_os_error)?;
        let (witness, starter) = Witness::prepare().unzip();
        // SAFETY: the closure makes only calls that are safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                // Whoever kills the launcher outright means the program.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                starter.iter().for_each(WitnessStarter::start);
                inherited.restore();
                Ok(())
            });
        }
        let child = command.spawn();
        // This closes our copy of the witness's socket, so that a witness that never started is not waited for.
        drop(command);
        let witness = witness.and_then(Witness::await_greeting);
        let pid = child?.id() as i32;
        Ok(Supervised { pid, forward: Forwarder::new(signals, witness, pid) })
    }

    /// The child's id, if this process leads a group that the child would lead without it.
    pub fn id_as_leader(&self) -> Option<i32> {
        // SAFETY: has no arguments and cannot fail.
        (unsafe { libc::getpgrp() } as u32 == std::process::id()).then_some(self.pid)
    }

    /// Passes signals and stops on until the child ends.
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

    /// StopMirror as the program has, so that whoever started us learns of it.
    fn stop(&mut self, signal: i32) {
        if self.forward.holds_continue() {
            return;
        }
        match self.forward.witness.as_ref().filter(|witness| witness.is_standing_by()) {
            Some(witness) => {
                witness.ask(Request::Stopping);
                take_default_action(signal);
                witness.ask(Request::Running);
            }
            // A debugger or a job scheduler continues the program alone, and nobody would continue us.
            None if signal == libc::SIGSTOP => {}
            None => take_default_action(signal),
        }
    }
}

/// Makes this process the command, where it may not stand in for it. Returns only on failure.
pub fn hand_over(mut command: Command) -> io::Error {
    // SAFETY: the closure only sets how signals are handled.
    unsafe {
        command.pre_exec(|| {
            restore_write_signals();
            Ok(())
        })
    }
    .exec()
}

/// Ends this process with the same status, or by the same signal.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // SAFETY: concerns this process only. The child has dumped its core, and ours must not replace it.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
        take_default_action(signal);
    }
    std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}
