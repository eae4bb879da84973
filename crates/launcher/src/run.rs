//! `outboard run`.

use crate::agent_file::AgentImage;
use crate::error::{Error, Obstacle};
use crate::launch::Launch;
use crate::options::Invocation;
use crate::program::Program;
use crate::publish::{exit_if_different, publish};
use outboard_report::Report;
use outboard_supervise::{exit_like, hand_over};
use outboard_transport::Address;
use outboard_user_io::Destination;
use outboard_worker_api::Mode;
use std::convert::Infallible;
use std::io::IsTerminal;

/// This process ends as the program did.
pub fn run(Invocation { options, command }: &Invocation, agent: AgentImage) -> Result<Infallible, Error> {
    let program = Program::find(command)?;
    let wants_summary = !options.quiet && (options.summary || std::io::stderr().is_terminal());
    let destination = options.report.as_deref().map(Destination::open).transpose()?;
    let wants_report = wants_summary || destination.is_some() || options.verify || crate::unused::may_warn(options);
    if !outboard_seccomp::inherited_filters_spare_supervisor() {
        publish(&Report::unaided(0.0, vec![Obstacle::Sandboxed.as_problem()]), options, destination, false);
        return Err(program.cannot_start(hand_over(program.command())));
    }
    let release_descriptors = || {
        // An MPI rank needs those that `mpirun` gave it.
        if !matches!(options.engines.server, Some(Address::Mpi)) {
            outboard_os::process::release_inherited_descriptors(wants_report);
        }
    };
    let launch = Launch { program: &program, options, mode: &Mode::Accelerate, agent, added_filters: 0 };
    let (status, report) = launch.start(program.command(), release_descriptors)?.finish(wants_report);
    drop(program);
    publish(&report, options, destination, wants_summary);
    exit_if_different(&report, options);
    exit_like(status)
}
