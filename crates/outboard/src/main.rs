//! The command line, and the worker that it starts.
//!
//! Invariants:
//! - The program's streams, signals and exit status are its own. Outboard writes to standard error only after the
//!   program has ended, or when it cannot start it.
//! - The launcher never loads LLVM, except for a network, or for a program that is given as LLVM IR.
//! - Whatever happens to the worker or the cache, the program runs.
#![forbid(unsafe_code)]

mod agent_file;
mod attach;
mod backing;
mod cache;
mod choices;
mod compare;
mod doctor;
mod engines;
mod infer;
mod launch;
mod ledger;
mod manual;
mod options;
mod program;
mod report;
mod serve;
mod show;
mod summary;
mod synth;
mod text_file;
mod trace;
mod units;
mod worker;

use clap::Parser;
use options::{CacheAction, Cli, Command, Invocation, Mode, Options};
use outboard_supervise::exit_like;
use report::{Destination, Report};
use std::io::{IsTerminal, Write};
use std::process::ExitCode;

/// Outboard's own failure, with the exit status that `env` would give.
pub struct Failure {
    status: u8,
    message: String,
}

impl From<String> for Failure {
    fn from(message: String) -> Failure {
        Failure { status: 125, message }
    }
}

/// Standard output may be a closed pipe, which is no reason to panic.
fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

fn complain(message: &str) {
    let _ = writeln!(std::io::stderr(), "outboard: {message}");
}

fn run(Invocation { options, command }: &Invocation) -> Result<ExitCode, Failure> {
    let (program, mode) = (program::Program::find(command)?, Mode::Accelerate);
    let summarise = !options.quiet && (options.summary || std::io::stderr().is_terminal());
    let destination = options.report.as_deref().map(Destination::open).transpose()?;
    let wants_report = summarise || destination.is_some() || options.verify;
    if !outboard_seccomp::inherited_filters_spare_supervisor() {
        let problem = format!("the program ran unaided: {}", backing::SANDBOXED);
        publish(&Report::new(0.0, &[], None, vec![problem]), options, destination, None);
        return Err(program.cannot_start(&outboard_supervise::hand_over(program.command())));
    }
    // An MPI rank needs the descriptors that `mpirun` gave it.
    let is_rank = matches!(options.server, Some(outboard_transport::Address::Mpi));
    let release = || _ = (!is_rank).then(|| outboard_os::process::release_inherited_descriptors(wants_report));
    let (status, report) =
        launch::Run::start_then(&program, program.command(), options, &mode, release)?.finish(wants_report);
    drop(program);
    publish(&report, options, destination, summarise.then_some(&mode));
    exit_like(status)
}

/// Writes the report, the summary if there is a `mode` for it, and any difference that `--verify` found.
fn publish(report: &Report, options: &Options, destination: Option<Destination>, mode: Option<&Mode>) {
    if let Some(Err(why)) = destination.map(|destination| destination.write(report)) {
        complain(&why);
    }
    if let Some(mode) = mode {
        let _ = std::io::stderr().write_all(summary::summary(report, mode).as_bytes());
    }
    for region in report.regions.iter().filter(|region| options.verify && region.mismatches > 0) {
        complain(&format!(
            "--verify: the kernel for {0} gave another result than the original, which was kept. That is a bug in Outboard, unless another thread changes those arrays; --exclude {0} avoids it",
            region.place
        ));
    }
}

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        let _ = error.print();
        std::process::exit(if error.use_stderr() { 125 } else { 0 })
    });
    let result = match cli.command {
        Command::Run(invocation) => run(&invocation),
        Command::Attach { options, pid } => attach::attach(pid, &options),
        Command::Trace { output, data, invocation } => trace::trace(&invocation, output.as_deref(), data),
        Command::Show { file, output } => show::show(file, output.as_deref()),
        Command::Infer(inference) => infer::infer(&inference),
        Command::Compare(invocation) => compare::compare(&invocation),
        Command::Synth(synthesis) => synth::synth(&synthesis),
        Command::Serve(serving) => serve::serve(&serving),
        Command::Lend { settings } => serve::lend(&settings),
        Command::Doctor => Ok(doctor::doctor()),
        Command::Cache { action: CacheAction::List } => cache::list(),
        Command::Cache { action: CacheAction::Clear } => cache::clear(),
        Command::Completions { shell } => Ok(manual::completions(shell)),
        Command::ManPages { folder } => manual::man_pages(&folder),
        Command::Worker { settings } => worker::serve(&settings),
        Command::Inject { pid, library } => attach::inject(pid, &library),
    };
    result.unwrap_or_else(|failure| {
        complain(&failure.message);
        ExitCode::from(failure.status)
    })
}
