//! What stands behind the agents of one run: their shared memory, and the worker once one of them has something to say.

use crate::Failure;
use crate::choices::Choices;
use crate::engines::Outside;
use crate::ledger::{Account, Line};
use crate::options::{self, Mode, Options, WorkerSettings};
use crate::report::Report;
use outboard_os::process::memory_file;
use outboard_shared_memory::session::Session;
use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long the worker may take over its last words.
const FAREWELL: Duration = Duration::from_millis(500);
/// A trace is worth waiting for.
const TRACE_FAREWELL: Duration = Duration::from_secs(10);

pub const SANDBOXED: &str = "a seccomp filter forbids system calls that Outboard needs";

pub struct Backing {
    pub session: Arc<Session>,
    settings: WorkerSettings,
    _choices: std::fs::File,
    outside: Outside,
    /// Gives the worker, if one was needed.
    keeper: Option<JoinHandle<Result<Option<Worker>, String>>>,
}

struct Worker {
    child: Child,
    ledger: String,
    _ledger_file: std::fs::File,
}

impl Backing {
    /// A bad setting is the user's to mend. The inner error is no reason not to run the program.
    pub fn new(options: &Options, mode: &Mode, executable: &Path) -> Result<Result<Backing, String>, Failure> {
        let least_work = options::least_work()?;
        options::vectors()?;
        let choices = Choices::load(options, executable)?;
        let outside = Outside::new(options, mode, &choices)?;
        if !outboard_seccomp::inherited_filters_spare_us() {
            return Ok(Err(SANDBOXED.into()));
        }
        let prepare = || {
            let (session, (mut file, path)) = (Session::create()?, memory_file(c"outboard-choices")?);
            file.write_all(&serde_json::to_vec(&choices)?)?;
            let header = session.header();
            outside.announce(&session, options);
            header.threads.store(options::threads(options.threads), Relaxed);
            header.exact_threads.store(options.threads.is_some(), Relaxed);
            header.verify.store(options.verify, Relaxed);
            // Hardware is asked for to be tried, and is built too slowly for a short program to get to it.
            let is_patient = options::is_patient() || outside.settings.has_fpga;
            header.patient.store(is_patient, Relaxed);
            header.traces.store(*mode != Mode::Accelerate, Relaxed);
            header.eager.store(*mode != Mode::Accelerate || choices.flow.is_some() || is_patient, Relaxed);
            header.least_work.store(least_work, Relaxed);
            let settings = WorkerSettings {
                session: session.address(),
                mode: mode.clone(),
                exclude: options.exclude.clone(),
                use_cache: !options.no_cache,
                is_detailed: *mode != Mode::Accelerate || options.report.is_some(),
                engines: outside.settings.clone(),
                choices: path,
            };
            Ok(Backing { session: Arc::new(session), settings, keeper: None, _choices: file, outside })
        };
        Ok(prepare().map_err(|why: std::io::Error| format!("there is no shared memory: {why}")))
    }

    /// Starts a thread, so signals must be set up first.
    pub fn serve(&mut self) {
        self.outside.start(&self.session);
        let (session, settings) = (self.session.clone(), self.settings.clone());
        self.keeper =
            std::thread::Builder::new().stack_size(256 << 10).spawn(move || keep_worker(&session, &settings)).ok();
    }

    /// Unless `thorough`, the worker is ended at once, and the report may lack regions.
    pub fn finish(self, thorough: bool, elapsed: Duration, mut problems: Vec<String>) -> Report {
        let header = self.session.header();
        header.closed.store(true, Relaxed);
        header.ring();
        if header.sandboxed.load(Relaxed) {
            problems.push(format!("a process ran unaided from when it entered a sandbox: {SANDBOXED}, or may do so"));
        }
        let accounts = match self.keeper.and_then(|keeper| keeper.join().ok()) {
            Some(Ok(Some(worker))) => {
                let patience = if self.settings.mode == Mode::Accelerate { FAREWELL } else { TRACE_FAREWELL };
                worker.dismiss(thorough.then_some(patience), &mut problems)
            }
            Some(Err(why)) => {
                problems.push(format!("the program ran unaided: the worker could not start: {why}"));
                Vec::new()
            }
            _ => Vec::new(),
        };
        Report::new(elapsed.as_secs_f64(), &accounts, Some((header, &self.outside.logs())), problems)
    }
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

    fn dismiss(mut self, patience: Option<Duration>, problems: &mut Vec<String>) -> Vec<Account> {
        let deadline = Instant::now() + patience.unwrap_or_default();
        let ended = loop {
            match self.child.try_wait() {
                Ok(None) if Instant::now() < deadline => std::thread::sleep(Duration::from_micros(200)),
                ended => break ended.ok().flatten(),
            }
        };
        let _ = self.child.kill().and_then(|()| self.child.wait());
        let (mut accounts, mut listings, mut finished) = (BTreeMap::new(), BTreeMap::new(), false);
        for line in if patience.is_some() { self.lines() } else { Vec::new() } {
            match line {
                Line::Process(number, account) => drop(accounts.insert(number, account)),
                Line::Listing(counters, listing) => drop(listings.insert(counters, listing)),
                Line::Problem(problem) if !problems.contains(&problem) => problems.push(problem),
                Line::Problem(_) => {}
                Line::Finished => finished = true,
            }
        }
        if !finished {
            let fate = ended.map_or("stopped answering".into(), |status| format!("ended early ({status})"));
            problems.push(format!("the worker {fate}; loops that had no kernel by then ran unaided. If it happens again, try `outboard doctor`"));
        }
        for item in accounts.values_mut().flat_map(|account| &mut account.items) {
            item.listing = item.counters.and_then(|counters| listings.remove(&counters));
        }
        accounts.into_values().collect()
    }
}
