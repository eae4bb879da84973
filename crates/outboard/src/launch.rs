//! Starts the program with the agent in it, and the worker once an agent has something to say.

use crate::Failure;
use crate::agent_file::AgentFile;
use crate::ledger::{Account, Line};
use crate::options::{self, Mode, RunOptions, WorkerSettings};
use crate::program::Program;
use crate::report::Report;
use outboard_runtime::session::{self, Session};
use outboard_runtime::supervise::{Supervised, memory_file};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long the worker may take over its last words.
const FAREWELL: Duration = Duration::from_millis(500);

struct Worker {
    child: Child,
    ledger: String,
    _ledger_file: std::fs::File,
}

pub struct Run {
    program: Supervised,
    started: Instant,
    session: Option<Arc<Session>>,
    /// Gives the worker, if one was needed.
    keeper: Option<JoinHandle<Result<Option<Worker>, String>>>,
    problems: Vec<String>,
    _agent: Option<AgentFile>,
}

pub fn trace_mode(output: Option<PathBuf>) -> Result<Mode, Failure> {
    let create = |path: PathBuf| match std::fs::write(&path, outboard_ir::TEXT_HEADER) {
        Ok(()) => Ok(OsString::from(path)),
        Err(why) => Err(format!("cannot write {}: {why}", path.display())),
    };
    Ok(Mode::Trace(output.map(create).transpose()?))
}

impl Run {
    pub fn start(program: &Program, mut command: Command, options: &RunOptions, mode: &Mode) -> Result<Run, Failure> {
        let least_work = options::least_work()?;
        options::vectors()?;
        let obstacle = program.obstacle();
        let mut problems: Vec<String> =
            obstacle.iter().map(|(why, _)| format!("the program ran unaided: {why}")).collect();
        let prepare = || {
            Ok((Session::create().map_err(|why| format!("there is no shared memory: {why}"))?, AgentFile::provide()?))
        };
        let prepared = obstacle.is_none_or(|(_, children_may)| children_may).then(prepare);
        let prepared = prepared.and_then(|prepared| {
            prepared.map_err(|why: String| problems.push(format!("the program ran unaided: {why}"))).ok()
        });
        let (session, agent) = prepared.map(|(session, agent)| (Arc::new(session), agent)).unzip();
        if let (Some(session), Some(agent)) = (&session, &agent) {
            let header = session.header();
            let allowed = || std::thread::available_parallelism().map_or(1, usize::from);
            header.threads.store(options.threads.map_or_else(allowed, usize::from), Relaxed);
            header.exact_threads.store(options.threads.is_some(), Relaxed);
            header.verify.store(options.verify, Relaxed);
            header.patient.store(options::is_patient(), Relaxed);
            header.least_work.store(least_work, Relaxed);
            command.env("LD_PRELOAD", preload(agent)).env(session::VARIABLE, session.address());
        }
        let started = Instant::now();
        let supervised = Supervised::spawn(command).map_err(|error| program.cannot_start(&error))?;
        let keeper = session.clone().and_then(|session| {
            let settings = WorkerSettings {
                session: session.address(),
                mode: mode.clone(),
                exclude: options.exclude.clone(),
                use_cache: !options.no_cache,
            };
            std::thread::Builder::new().stack_size(256 << 10).spawn(move || keep_worker(&session, &settings)).ok()
        });
        Ok(Run { program: supervised, started, session, keeper, problems, _agent: agent })
    }

    /// Waits for the program. Unless `thorough`, the worker is ended at once, and the report may lack regions.
    pub fn finish(mut self, thorough: bool) -> (ExitStatus, Report) {
        let status = self.program.wait();
        let elapsed = self.started.elapsed().as_secs_f64();
        let header = self.session.as_deref().map(Session::header);
        if let Some(header) = header {
            header.closed.store(true, Relaxed);
            header.ring();
        }
        let accounts = match self.keeper.and_then(|keeper| keeper.join().ok()) {
            Some(Ok(Some(worker))) => worker.dismiss(thorough, &mut self.problems),
            Some(Err(why)) => {
                self.problems.push(format!("the program ran unaided: the worker could not start: {why}"));
                Vec::new()
            }
            _ => Vec::new(),
        };
        (status, Report::new(elapsed, &accounts, header, self.problems))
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

fn keep_worker(session: &Session, settings: &WorkerSettings) -> Result<Option<Worker>, String> {
    let header = session.header();
    while header.rings_so_far() == 0 {
        header.listen(0, Duration::from_secs(3600));
    }
    if header.closed.load(Relaxed) {
        return Ok(None);
    }
    let executable =
        std::env::var_os("OUTBOARD_WORKER").unwrap_or_else(|| format!("/proc/{}/exe", std::process::id()).into());
    let start = || {
        let (file, ledger) = memory_file(c"outboard-ledger")?;
        let mut command = Command::new(&executable);
        command.arg0("outboard").arg("worker").arg(serde_json::to_string(settings)?).env_remove("LD_PRELOAD");
        // It ends when its input closes, so also when the launcher is killed. The terminal's signals are not for it.
        command.stdin(Stdio::piped()).stdout(file.try_clone()?).stderr(Stdio::null()).process_group(0);
        Ok(Worker { child: command.spawn()?, ledger, _ledger_file: file })
    };
    start().map(Some).map_err(|why: std::io::Error| {
        header.closed.store(true, Relaxed);
        format!("{}: {why}", executable.to_string_lossy())
    })
}

impl Worker {
    fn lines(&self) -> Vec<Line> {
        std::fs::read(&self.ledger)
            .unwrap_or_default()
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }

    fn dismiss(mut self, thorough: bool, problems: &mut Vec<String>) -> Vec<Account> {
        let deadline = Instant::now() + if thorough { FAREWELL } else { Duration::ZERO };
        let ended = loop {
            match self.child.try_wait() {
                Ok(None) if Instant::now() < deadline => std::thread::sleep(Duration::from_micros(200)),
                ended => break ended.ok().flatten(),
            }
        };
        let _ = self.child.kill().and_then(|()| self.child.wait());
        let (mut accounts, mut finished) = (BTreeMap::new(), false);
        for line in if thorough { self.lines() } else { Vec::new() } {
            match line {
                Line::Process(number, account) => drop(accounts.insert(number, account)),
                Line::Problem(problem) if !problems.contains(&problem) => problems.push(problem),
                Line::Problem(_) => {}
                Line::Finished => finished = true,
            }
        }
        if !finished {
            let fate = ended.map_or("stopped answering".into(), |status| format!("ended early ({status})"));
            problems.push(format!("the worker {fate}; loops that had no kernel by then ran unaided"));
        }
        accounts.into_values().collect()
    }
}
