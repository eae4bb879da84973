//! Everything that a lower layer calls in a higher one.

use crate::leaving;
use outboard_agent_calls as calls;
use outboard_agent_loops as loops;
use outboard_agent_mailbox::{self as mailbox, Connection};
use outboard_agent_patch::{self as patch, sites};
use outboard_agent_process::purse::PURSE;
use outboard_agent_process::sampler::{self, Tick};
use outboard_agent_process::signals::delivery;
use outboard_agent_process::{attachment, memory, session, upcalls};
use outboard_contract::{TICK_NANOS, ToAgent, ToWorker};
use outboard_os::now;
use std::sync::atomic::Ordering::Relaxed;

/// An answer must fit in the mailbox beside the other messages.
const MAX_READ_BYTES: usize = 1 << 16;
/// What a timer's signal and the return from it take, which no clock can be read around.
const SIGNAL_NANOS: u64 = 5000;
/// A tick that takes longer has lost its core, or waits for the worker because it was told to.
const MAX_TICK_NANOS: u64 = 500_000;

static FROM_PROCESS: upcalls::Upcalls = upcalls::Upcalls {
    on_tick: |signal, frame| sampler::on_tick(signal, frame, serve_tick),
    on_signal: delivery::arrive,
    abandon_probe: patch::abandon_probe,
};

static FROM_MAILBOX: mailbox::Upcalls =
    mailbox::Upcalls { obey, after_unmapping: loops::forget_unloaded, after_report: calls::patch_bound_slots };

pub fn install() {
    upcalls::install(&FROM_PROCESS);
    mailbox::install(&FROM_MAILBOX);
}

fn serve_tick(tick: &Tick) {
    let started = now();
    PURSE.pass_time(u64::from(tick.weight) * TICK_NANOS);
    mailbox::try_with(|connection| {
        if attachment::is_leaving() {
            leaving::restore_code(connection);
            return;
        }
        let is_programs = !sites::absorb_tick(connection, tick);
        if let Some(number) = connection.on_tick(tick, is_programs) {
            calls::on_tick(connection, number);
            loops::on_tick(connection, tick);
            if outboard_agent_pages::on_tick(connection) {
                loops::measure_anew(connection);
            }
        }
    });
    let nanos = SIGNAL_NANOS + (now() - started).min(MAX_TICK_NANOS);
    session::settings().iter().for_each(|settings| _ = settings.overhead_nanos.fetch_add(nanos, Relaxed));
}

fn obey(connection: &mut Connection, message: ToAgent) {
    match message {
        ToAgent::SendMaps => connection.send_maps(),
        ToAgent::Read { address, len } => {
            let bytes = memory::copy(address as usize, len.min(MAX_READ_BYTES));
            connection.send(&ToWorker::Memory { address, bytes });
        }
        ToAgent::Calls(order) => calls::obey(connection, order),
        ToAgent::Watch { module_base, site, after } => loops::watch(connection, module_base, site, after),
        ToAgent::Record { site, guard, outer_block, is_major } => {
            loops::record(connection, site, *guard, outer_block, is_major)
        }
        ToAgent::Install { module_base, plan, placement, counters } => {
            loops::install(connection, module_base, *plan, placement, counters)
        }
        ToAgent::Check(order) => loops::check(connection, &order),
        ToAgent::Approve { site } => loops::approve(connection, site),
        ToAgent::StopChecking { site } => loops::stop_checking(connection, site),
        ToAgent::SampleDeeper => connection.sample_deeper(),
        ToAgent::Settle { site } => loops::settle(connection, site),
    }
}
