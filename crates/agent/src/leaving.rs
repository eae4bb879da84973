//! Gives the program its own code back, and ends the agent's timers and threads.

use outboard_agent_calls::endings;
use outboard_agent_mailbox::{self as mailbox, Connection};
use outboard_agent_process::signals::{actions, lookout};
use outboard_agent_process::thread::helpers;
use outboard_agent_process::{attachment, presence, sampler};
use outboard_os::now;
use std::time::Duration;

/// How long a thread that is about to set a seccomp filter waits for others to finish their hooked calls. A judgement.
const RESTORE_NANOS: u64 = 2_000_000_000;

/// False if it must be tried again.
pub fn restore_code(connection: &mut Connection) -> bool {
    outboard_agent_loops::restore_code(connection);
    outboard_agent_pages::restore_code(connection);
    outboard_agent_calls::unhook(connection)
}

/// Leaves while the agent's system calls are still allowed. Signals must be blocked.
pub fn before_sandbox() {
    presence::leave(|| {
        sampler::stop();
        let deadline = now() + RESTORE_NANOS;
        while mailbox::try_with(restore_code) != Some(true) && now() < deadline {
            std::thread::yield_now();
        }
        endings::finish_writing();
        helpers::dismiss_team();
        lookout::stand_down();
        // From now on the kernel resets these where the program asks for that.
        for signal in actions::FAULT_SIGNALS {
            actions::give_back(signal);
            actions::adopt(signal);
        }
    });
}

/// For an agent that `attach` has loaded.
pub fn detach() {
    attachment::begin_leaving();
    presence::leave(|| {
        while mailbox::try_with(restore_code) != Some(true) {
            std::thread::sleep(Duration::from_millis(1));
        }
        helpers::dismiss_team();
        sampler::stop();
        actions::FAULT_SIGNALS.into_iter().for_each(actions::give_back);
    });
}
