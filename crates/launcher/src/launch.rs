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
}

pub struct Running {
    program: Supervised,
    started: Instant,
    is_traced: bool,
    aid: Result<Aid, Obstacle>,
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
            command.env("LD_PRELOAD", preload(agent)).env(session::VARIABLE, services.session.address());
        }
        let started = Instant::now();
        let program = Supervised::spawn(command).map_err(|error| self.program.cannot_start(error))?;
        after_spawn();
        if let Ok(Aid { services, .. }) = &mut aid {
            services.session.header().would_lead_group.store(program.id_as_leader().unwrap_or(0), Relaxed);
            services.session.header().start_nanos.store(called.elapsed().as_nanos() as u64, Relaxed);
            services.start();
        }
        Ok(Running { program, started, is_traced: *self.mode != Mode::Accelerate, aid })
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
            Err(obstacle) => Report::unaided(elapsed.as_secs_f64(), vec![obstacle.as_problem()]),
        };
        report.traced = self.is_traced;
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
