//! Starts the program with the agent in it.

use crate::Failure;
use crate::agent_file::AgentFile;
use crate::backing::Backing;
use crate::options::{Mode, Options};
use crate::program::Program;
use crate::report::Report;
use outboard_shared_memory::session;
use outboard_supervise::Supervised;
use std::ffi::OsString;
use std::process::{Command, ExitStatus};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

pub struct Run {
    program: Supervised,
    started: Instant,
    aid: Option<(Backing, AgentFile)>,
    problems: Vec<String>,
}

impl Run {
    pub fn start(program: &Program, command: Command, options: &Options, mode: &Mode) -> Result<Run, Failure> {
        Run::start_then(program, command, options, mode, || ())
    }

    /// `after_spawn` runs before any other process or thread is started.
    pub fn start_then(
        program: &Program,
        mut command: Command,
        options: &Options,
        mode: &Mode,
        after_spawn: impl FnOnce(),
    ) -> Result<Run, Failure> {
        let (backing, obstacle) = (Backing::new(options, mode, program.path())?, program.obstacle());
        let unaided = |why: &str| format!("the program ran unaided: {why}");
        let mut problems: Vec<String> = obstacle.iter().map(|why| unaided(why)).collect();
        let aid = obstacle.is_none().then(|| Ok((backing?, AgentFile::provide()?)));
        let mut aid = aid.and_then(|aid| aid.map_err(|why: String| problems.push(unaided(&why))).ok());
        if let Some((backing, agent)) = &aid {
            command.env("LD_PRELOAD", preload(agent)).env(session::VARIABLE, backing.session.address());
        }
        let started = Instant::now();
        let supervised = Supervised::spawn(command).map_err(|error| program.cannot_start(&error))?;
        after_spawn();
        if let Some((backing, _)) = &mut aid {
            backing.session.header().would_lead_group.store(supervised.id_as_leader().unwrap_or(0), Relaxed);
            backing.serve();
        }
        Ok(Run { program: supervised, started, aid, problems })
    }

    /// Waits for the program. Unless `thorough`, the report may lack regions.
    pub fn finish(self, thorough: bool) -> (ExitStatus, Report) {
        let (status, elapsed) = (self.program.wait(), self.started.elapsed());
        let report = match self.aid {
            Some((backing, agent)) => {
                let session = backing.session.clone();
                let report = backing.finish(thorough, elapsed, self.problems);
                agent.outlast_loaders(session.header());
                report
            }
            None => Report::new(elapsed.as_secs_f64(), &[], None, self.problems),
        };
        (status, report)
    }
}

/// The user's own libraries keep their precedence. The agent of an enclosing run gives way to this one.
fn preload(agent: &AgentFile) -> OsString {
    use std::os::unix::ffi::OsStringExt;
    let given = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    let nested = std::env::var_os(session::VARIABLE).is_some();
    let is_agent = |path: &&[u8]| nested && (path.ends_with(b".agent") || path.starts_with(b"/proc/"));
    let others =
        given.as_encoded_bytes().split(|byte| b" :".contains(byte)).filter(|path| !path.is_empty() && !is_agent(path));
    OsString::from_vec(others.chain([agent.path.as_encoded_bytes()]).collect::<Vec<_>>().join(&b':'))
}
