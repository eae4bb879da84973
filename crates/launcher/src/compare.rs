//! `outboard compare`: the same command without and with Outboard.

use crate::agent_file::AgentImage;
use crate::error::Error;
use crate::launch::Launch;
use crate::options::Invocation;
use crate::program::Program;
use crate::user_files::Loaded;
use outboard_report::summary;
use outboard_supervise::{Supervised, exit_like};
use outboard_user_io::{Destination, print};
use outboard_worker_api::Mode;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

/// SIGINT and SIGTERM.
const INTERRUPTS: [i32; 2] = [2, 15];
const DIFFERENT: u8 = 1;
const BOTH_FAILED: u8 = 2;

/// Piped input is saved so that both runs can read it. Neither reads a terminal.
fn saved_input() -> io::Result<Option<File>> {
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let kind = input.metadata()?.file_type();
    if input.is_terminal() || !kind.is_file() && !kind.is_fifo() {
        return Ok(None);
    }
    let mut saved = tempfile::tempfile()?;
    io::copy(&mut input, &mut saved)?;
    Ok(Some(saved))
}

/// The command, and the files that take its two output streams.
fn captured(program: &Program, input: &mut Option<File>) -> io::Result<(Command, [File; 2])> {
    let (mut command, files) = (program.command(), [tempfile::tempfile()?, tempfile::tempfile()?]);
    let input = input.as_mut().map(|input| input.rewind().and_then(|()| input.try_clone())).transpose()?;
    command.stdin(input.map_or(Stdio::null(), Stdio::from)).stdout(files[0].try_clone()?).stderr(files[1].try_clone()?);
    Ok((command, files))
}

/// The number of the first line that differs.
fn first_difference(mut a: &File, mut b: &File) -> io::Result<Option<usize>> {
    a.rewind().and(b.rewind())?;
    let (mut a, mut b, mut line) = (BufReader::new(a), BufReader::new(b), 1);
    loop {
        let (x, y) = (a.fill_buf()?, b.fill_buf()?);
        let same = x.iter().zip(y).take_while(|(x, y)| x == y).count();
        if same == 0 {
            return Ok((!x.is_empty() || !y.is_empty()).then_some(line));
        }
        line += x[..same].iter().filter(|byte| **byte == b'\n').count();
        a.consume(same);
        b.consume(same);
    }
}

pub fn compare(Invocation { options, command }: &Invocation, agent: AgentImage) -> Result<ExitCode, Error> {
    let program = Program::find(command)?;
    let destination = options.report.as_deref().map(Destination::open).transpose()?;
    // A mistake in them should not cost a whole run of the program.
    Loaded::read(options, program.path())?;
    let mut input = saved_input().map_err(Error::CannotCapture)?;
    let (command, plain) = captured(&program, &mut input).map_err(Error::CannotCapture)?;
    let started = Instant::now();
    let plain_status = Supervised::spawn(command).map_err(|error| program.cannot_start(error))?.wait();
    let plain_seconds = started.elapsed().as_secs_f64();
    if plain_status.signal().is_some_and(|signal| INTERRUPTS.contains(&signal)) {
        exit_like(plain_status);
    }
    let (command, aided) = captured(&program, &mut input).map_err(Error::CannotCapture)?;
    let launch = Launch { program: &program, options, mode: &Mode::Accelerate, agent };
    let (status, report) = launch.start(command, || ())?.finish(true);
    let mut differences = Vec::new();
    for (stream, (plain, aided)) in ["output", "error"].into_iter().zip(plain.iter().zip(&aided)) {
        differences.extend(
            first_difference(plain, aided)
                .map_err(Error::CannotCapture)?
                .map(|line| format!("standard {stream} differs from line {line} on")),
        );
    }
    differences.extend(
        (status != plain_status)
            .then(|| format!("it ended with {plain_status} alone, and with {status} under Outboard")),
    );
    let (verdict, exit_code) = if !differences.is_empty() {
        (differences.join("; "), DIFFERENT)
    } else if status.success() {
        (format!("identical output, and {status}"), 0)
    } else {
        (format!("both runs failed in the same way, with {status}; run the program alone to see why"), BOTH_FAILED)
    };
    if !options.quiet {
        print(&summary(&report));
    }
    let seconds = report.seconds;
    // A run that failed may not have done its work.
    let gain = if plain_status.success() && status.success() {
        format!(", {:.2} times as fast", plain_seconds / seconds)
    } else {
        String::new()
    };
    print(&format!(
        "alone:         {plain_seconds:.3} s\nwith Outboard: {seconds:.3} s{gain}\nresult:        {verdict}\n"
    ));
    destination.map(|destination| destination.write(&report)).transpose()?;
    Ok(ExitCode::from(exit_code))
}
