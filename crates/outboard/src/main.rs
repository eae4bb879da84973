//! The command line. It only parses arguments and hands them to the crate that carries the command out.
//!
//! One executable holds the launcher, the worker and the engines' processes, as hidden commands. It also carries the
//! agent, which `build.rs` builds.
#![forbid(unsafe_code)]

mod cache;
mod commands;
mod doctor;
mod manual;

use clap::Parser;
use commands::{CacheAction, Cli, Command};
use outboard_launcher::{self as launcher, AgentImage};
use outboard_user_io::{AnyError, complain};
use std::process::ExitCode;

const AGENT: AgentImage = include_bytes!(concat!(env!("OUT_DIR"), "/agent.so"));
/// The status of Outboard's own failure, as it is of `env`'s.
const FAILED: u8 = 125;

fn execute(command: Command) -> Result<ExitCode, AnyError> {
    match command {
        Command::Run(invocation) => match launcher::run(&invocation, AGENT)? {},
        Command::Attach { options, pid } => launcher::attach(pid, &options, AGENT)?,
        Command::Compare { options, invocation } => return Ok(launcher::compare(&invocation, &options, AGENT)?),
        Command::Trace { output, data, invocation } => {
            match launcher::trace(&invocation, output.as_deref(), data, AGENT)? {}
        }
        Command::Show { file, output } => outboard_report::show(file, output.as_deref())?,
        Command::Infer(inference) => outboard_infer::infer(&inference)?,
        Command::Synth(synthesis) => outboard_synth_plan::synth(&synthesis)?,
        Command::Serve(options) => outboard_engines::serve(&options)?,
        Command::Doctor => return Ok(doctor::doctor(AGENT)),
        Command::Cache { action: CacheAction::List } => cache::list()?,
        Command::Cache { action: CacheAction::Clear } => cache::clear()?,
        Command::Completions { shell } => manual::completions(shell),
        Command::ManPages { folder } => manual::man_pages(&folder)?,
        Command::Worker { settings } => match outboard_worker::serve(&settings)? {},
        Command::Engine { settings } => match outboard_engines::engine_process(&settings)? {},
        Command::Inject { pid, library } => return Ok(launcher::inject(pid, &library)),
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        let _ = error.print();
        std::process::exit(if error.use_stderr() { FAILED.into() } else { 0 })
    });
    execute(cli.command).unwrap_or_else(|error| {
        complain(&error);
        error.downcast_ref().and_then(launcher::Error::exit_status).unwrap_or(FAILED).into()
    })
}
