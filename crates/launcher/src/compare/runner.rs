//! Makes one run, alone or with Outboard, and keeps what it prints.

use super::files::Files;
use super::input::Input;
use crate::agent_file::AgentImage;
use crate::error::Error;
use crate::launch::Launch;
use crate::options::Options;
use crate::program::Program;
use outboard_report::Report;
use outboard_supervise::Supervised;
use outboard_worker_api::Mode;
use std::fs::File;
use std::io;
use std::process::{Command, ExitStatus};
use std::time::Instant;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Alone,
    WithOutboard,
}

pub struct Run {
    pub status: ExitStatus,
    /// Without the time for which copying its files held it up.
    pub seconds: f64,
    pub held_up_seconds: f64,
    /// Standard output and standard error.
    pub streams: [File; 2],
    pub report: Option<Report>,
}

pub struct Runner<'a> {
    pub program: &'a Program,
    pub options: &'a Options,
    pub agent: AgentImage,
    pub input: Input,
}

impl Runner<'_> {
    fn captured(&mut self) -> io::Result<(Command, [File; 2])> {
        let (mut command, streams) = (self.program.command(), [tempfile::tempfile()?, tempfile::tempfile()?]);
        command.stdin(self.input.rewind()?).stdout(streams[0].try_clone()?).stderr(streams[1].try_clone()?);
        Ok((command, streams))
    }

    fn alone(&self, command: Command) -> Result<(ExitStatus, f64, Option<Report>), Error> {
        let started = Instant::now();
        let status = Supervised::spawn(command).map_err(|error| self.program.cannot_start(error))?.wait();
        Ok((status, started.elapsed().as_secs_f64(), None))
    }

    fn with_outboard(&self, command: Command, is_watched: bool) -> Result<(ExitStatus, f64, Option<Report>), Error> {
        let Runner { program, options, agent, .. } = *self;
        let launch = Launch { program, options, mode: &Mode::Accelerate, agent, added_filters: is_watched.into() };
        let (status, report) = launch.start(command, || ())?.finish(true);
        Ok((status, report.seconds, Some(report)))
    }

    pub fn run(&mut self, side: Side, mut files: Option<&mut Files>) -> Result<Run, Error> {
        let (mut command, streams) = self.captured().map_err(Error::CannotCapture)?;
        let watch = files.as_mut().map(|files| files.watch(&mut command)).transpose()?;
        let ended = match side {
            Side::Alone => self.alone(command),
            Side::WithOutboard => self.with_outboard(command, watch.is_some()),
        };
        let held_up = files.zip(watch).map_or(0.0, |(files, watch)| files.finish(watch).as_secs_f64());
        let (status, seconds, report) = ended?;
        // More than the whole time was spent on processes that outlived the program.
        let held_up_seconds = if held_up < seconds { held_up } else { 0.0 };
        Ok(Run { status, seconds: seconds - held_up_seconds, held_up_seconds, streams, report })
    }
}
