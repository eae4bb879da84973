//! `outboard compare`: the same command without and with Outboard, in turns.
//!
//! The first run is alone, and each later one is held against it.

mod files;
mod ignored_files;
mod input;
mod judge;
mod options;
mod runner;
mod tally;
mod times;

pub use options::CompareOptions;

use crate::agent_file::AgentImage;
use crate::error::{Error, Obstacle};
use crate::options::Invocation;
use crate::program::Program;
use crate::publish::exit_if_different;
use crate::user_files::Loaded;
use files::Files;
use input::Input;
use outboard_difference::IgnoredLines;
use outboard_report::{Report, summary};
use outboard_supervise::{exit_like, interruption};
use outboard_user_io::{Destination, complain, print, printable};
use runner::{Runner, Side};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use tally::Tally;

/// SIGINT and SIGTERM.
const INTERRUPTS: [i32; 2] = [2, 15];

enum Ending {
    /// With the report of the last run.
    Finished(Box<(Tally, Report)>),
    Interrupted(ExitStatus),
}

fn run_pairs(
    runner: &mut Runner,
    pairs: u16,
    files: &mut Option<Files>,
    ignored: &IgnoredLines,
) -> Result<Ending, Error> {
    let first = runner.run(Side::Alone, files.as_mut())?;
    if first.status.signal().is_some_and(|signal| INTERRUPTS.contains(&signal)) {
        return Ok(Ending::Interrupted(first.status));
    }
    let (mut tally, mut side, mut pairs_left) = (Tally::new(&first), Side::WithOutboard, pairs);
    loop {
        // An interrupt that comes between runs reaches no program, so it is looked for after each step.
        if interruption().is_none() {
            files.as_mut().map(Files::rewind).transpose()?;
        }
        let run = interruption().is_none().then(|| runner.run(side, files.as_mut())).transpose()?;
        let Some(run) = run.filter(|_| interruption().is_none()) else {
            return Ok(Ending::Interrupted(interruption().unwrap_or_default()));
        };
        let judgement = judge::judge([&first, &run], side, files.as_ref(), ignored).map_err(Error::CannotCapture)?;
        if tally.add(side, &run, judgement) {
            files.iter_mut().for_each(Files::keep_latest);
        }
        side = if side == Side::Alone { Side::WithOutboard } else { Side::Alone };
        if let Some(report) = run.report {
            pairs_left -= 1;
            if pairs_left == 0 || tally.has_failure() {
                return Ok(Ending::Finished(Box::new((tally, report))));
            }
        }
    }
}

/// Why the program's files cannot be watched.
fn obstacle_to_watching(program: &Program) -> Option<String> {
    if matches!(program.obstacle(), Some(Obstacle::SetId)) {
        return Some("the program would lose its setuid or setgid rights".into());
    }
    outboard_write_watch::check_available().err().map(|why| why.to_string())
}

fn unmatched_patterns(lines: &IgnoredLines, files: Option<&Files>) -> Vec<String> {
    let lines = lines.unmatched().map(|own| format!("--ignore {own} matched no line of the output or of a text file"));
    let globs = files.into_iter().flat_map(|files| files.ignored.unmatched());
    lines.chain(globs.map(|own| format!("--ignore-file {own} matched no file that the program changed"))).collect()
}

pub fn compare(invocation: &Invocation, own: &CompareOptions, agent: AgentImage) -> Result<ExitCode, Error> {
    let (program, options) = (Program::find(&invocation.command)?, &invocation.options);
    let destination = options.report.as_deref().map(Destination::open).transpose()?;
    // A mistake in them should not cost a whole run of the program.
    Loaded::read(options, program.path())?;
    let mut runner = Runner { program: &program, options, agent, input: Input::save().map_err(Error::CannotCapture)? };
    let ignored = IgnoredLines::new(&own.ignore);
    let obstacle = if own.no_files { None } else { obstacle_to_watching(&program) };
    let mut files = (!own.no_files && obstacle.is_none()).then(|| Files::new(own)).transpose()?;

    let ending = run_pairs(&mut runner, own.repeat, &mut files, &ignored);

    let mut gaps = Vec::from_iter(obstacle.map(|why| format!("files were neither compared nor put back, since {why}")));
    gaps.extend(files.iter().flat_map(Files::gaps));
    let outputs = runner.input.outputs.iter().filter(|_| !own.no_files);
    gaps.extend(outputs.map(|number| format!("what is written to descriptor {number} is neither compared nor undone")));
    let not_put_back = files.as_ref().and_then(Files::not_put_back);
    let mut warnings = unmatched_patterns(&ignored, files.as_ref());
    let is_same = matches!(&ending, Ok(Ending::Finished(found)) if found.0.is_same());
    let whereabouts = files.and_then(|files| files.close(is_same).unwrap_or_else(|error| Some(error.to_string())));
    if !matches!(ending, Ok(Ending::Finished(_))) {
        whereabouts.iter().for_each(complain);
    }
    let (tally, mut report) = match ending? {
        Ending::Finished(found) => *found,
        Ending::Interrupted(status) => {
            drop((destination, runner));
            drop(program);
            exit_like(status)
        }
    };
    let written = destination.map(|destination| destination.write(&report)).transpose();
    warnings.extend(report.problems.extract_if(.., |problem| crate::unused::is_warning(problem)));
    if !options.quiet {
        print(&summary(&report));
    }
    print(&tally.text(!gaps.is_empty()));
    for note in gaps.into_iter().chain(not_put_back).chain(tally.note_on_times()).chain(whereabouts) {
        print(&format!("note:          {note}\n"));
    }
    warnings.iter().filter(|_| !options.quiet).for_each(|warning| complain(printable(warning)));
    written?;
    exit_if_different(&report, options);
    Ok(ExitCode::from(tally.exit_status()))
}
