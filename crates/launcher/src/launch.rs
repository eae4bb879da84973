//! Starts the program with the agent in it.

use crate::agent_file::{AgentFile, AgentImage};
use crate::error::{Error, Obstacle};
use crate::options::Options;
use crate::program::Program;
use crate::services::Services;
use outboard_report::Report;
use outboard_shared_memory::session;
use outboard_supervise::Supervised;
use outboard_worker_api::Mode;
use std::ffi::OsString;
use std::process::{Command, ExitStatus};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

pub struct Launch<'a> {
    pub program: &'a Program,
    pub options: &'a Options,
    pub mode: &'a Mode,
    pub agent: AgentImage,
    /// How many seccomp filters the command sets before its `exec`. They must spare the agent.
    pub added_filters: u32,
}

pub struct Running {
    program: Supervised,
    started: Instant,
    is_traced: bool,
    aid: Result<Aid, Obstacle>,
    /// The warnings for a run without aid.
    moot: Vec<String>,
}

struct Aid {
    services: Services,
    agent: AgentFile,
}

impl Launch<'_> {
    /// `after_spawn` runs before any other process or thread is started.
    pub fn start(self, mut command: Command, after_spawn: impl FnOnce()) -> Result<Running, Error> {
        let called = Instant::now();
        let services = Services::new(self.options, self.mode, self.program.path())?;
        let mut aid = match self.program.obstacle() {
            Some(obstacle) => Err(obstacle),
            None => services.and_then(|services| Ok(Aid { services, agent: AgentFile::provide(self.agent)? })),
        };
        if let Ok(Aid { services, agent }) = &aid {
            let address = vouching_for_more(&services.session.address(), self.added_filters);
            command.env("LD_PRELOAD", preload(agent)).env(session::VARIABLE, address);
        }
        let started = Instant::now();
        let program = Supervised::spawn(command).map_err(|error| self.program.cannot_start(error))?;
        after_spawn();
        if let Ok(Aid { services, .. }) = &mut aid {
            services.session.header().would_lead_group.store(program.id_as_leader().unwrap_or(0), Relaxed);
            services.session.header().start_nanos.store(called.elapsed().as_nanos() as u64, Relaxed);
            services.start();
        }
        let moot = crate::unused::moot(self.options);
        Ok(Running { program, started, is_traced: *self.mode != Mode::Accelerate, aid, moot })
    }
}

impl Running {
    /// Waits for the program. Unless `thorough`, the report may lack regions.
    pub fn finish(self, thorough: bool) -> (ExitStatus, Report) {
        let (status, elapsed) = (self.program.wait(), self.started.elapsed());
        let mut report = match self.aid {
            Ok(Aid { services, agent }) => {
                let session = services.session.clone();
                let report = services.finish(thorough, elapsed);
                agent.outlast_loaders(session.header());
                report
            }
            Err(obstacle) => Report::unaided(elapsed.as_secs_f64(), [vec![obstacle.as_problem()], self.moot].concat()),
        };
        report.traced = self.is_traced;
        (status, report)
    }
}

/// A session's address ends with the number of filters that an agent may trust.
fn vouching_for_more(address: &str, filters: u32) -> String {
    let trusted = session::Session::trusted_filters(address).unwrap_or(0) + filters;
    let start = address.trim_end_matches(|letter: char| letter.is_ascii_digit());
    format!("{start}{trusted:0digits$}", digits = session::FILTER_DIGITS)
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
