//! Faults in kernels, for programs that handle their own. The kernel is given up, so that the original takes the fault.

use super::{actions, lookout};
use crate::signal_frame::Frame;
use crate::system::{self, bit};
use crate::thread::state;
use crate::upcalls;
use outboard_team::landing;

/// Whether the program has a handler for `SIGSEGV` or `SIGBUS`. If so, a launch can now catch faults.
pub fn program_catches() -> bool {
    let catches = |signal| actions::for_program(signal, actions::adopt(signal)).is_handler();
    actions::FAULT_SIGNALS.map(catches).contains(&true)
}

/// True if the signal is no business of the program's, or not yet.
pub fn absorb(signal: i32, frame: &mut Frame) -> bool {
    let is_lookouts = lookout::SIGNALS.contains(&signal) && lookout::is_this_thread();
    if is_lookouts {
        let is_fault = frame.is_fault(signal);
        if lookout::rescue(&mut frame.context.machine, !is_fault) && is_fault {
            return true;
        }
    } else if !actions::FAULT_SIGNALS.contains(&signal) {
        return false;
    }
    if frame.is_fault(signal) {
        return landing::abandon_kernel(&mut frame.context.machine)
            || state::own()
                .zip(upcalls::get())
                .is_some_and(|(state, up)| (up.abandon_probe)(state, &mut frame.context));
    }
    // Somebody has sent it, and it came only because a launch lets faults in. It must wait like any other.
    let is_early = is_lookouts || landing::is_catching_faults();
    if is_early {
        frame.context.mask |= bit(signal);
        let (process, info) = (std::process::id() as usize, &raw const frame.info as usize);
        // SAFETY: the kernel only reads the information. It takes that from the first thread only, if `kill` made it.
        unsafe {
            if frame.info.si_code == libc::SI_TKILL {
                system::signal_thread(system::thread_id(), signal);
            } else if system::call(libc::SYS_rt_sigqueueinfo, [process, signal as usize, info]) != 0 {
                system::call(libc::SYS_kill, [process, signal as usize]);
            }
        }
    }
    is_early
}
