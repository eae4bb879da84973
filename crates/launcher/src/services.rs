//! What stands behind the agents of one run: their shared memory, the relays to other engines, and the worker once an
//! agent has something to say.

use crate::error::{Error, Obstacle};
use crate::options::Options;
use crate::unused::Wishes;
use crate::user_files::Loaded;
use crate::worker_process::WorkerProcess;
use outboard_engines::{Offloading, drivers};
use outboard_os::process::memory_file;
use outboard_report::{Observed, Report};
use outboard_shared_memory::session::Session;
use outboard_user_io::environment;
use outboard_worker_api::{Mode, WorkerSettings};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::Duration;

/// How long the worker may take to finish its ledger. It needs milliseconds unless it is stuck, and the user is waiting.
const CLOSING_TIME: Duration = Duration::from_millis(500);
/// A trace is worth waiting for.
const TRACE_CLOSING_TIME: Duration = Duration::from_secs(10);
/// The thread only waits and spawns, and a larger stack would count against a limit on address space.
const STARTER_STACK_BYTES: usize = 256 << 10;

pub struct Services {
    pub session: Arc<Session>,
    settings: WorkerSettings,
    /// The worker reads them from this file in memory.
    _user_files: std::fs::File,
    offloading: Offloading,
    wishes: Wishes,
    /// Gives the worker, if one was needed.
    starter: Option<JoinHandle<Result<Option<WorkerProcess>, Obstacle>>>,
}

impl Services {
    /// A bad setting is the user's to mend. An obstacle is no reason not to run the program.
    pub fn new(options: &Options, mode: &Mode, executable: &Path) -> Result<Result<Services, Obstacle>, Error> {
        let (least_work, vectors) = (environment::least_work()?, drivers::widest_vectors()?);
        let chunk_iterations = environment::chunk_iterations()?;
        let Loaded { files, customs } = Loaded::read(options, executable)?;
        let offloading = Offloading::new(&options.engines, mode, files.flow.as_ref(), &customs, !options.no_cache)?;
        if !outboard_seccomp::inherited_filters_spare_us() {
            return Ok(Err(Obstacle::Sandboxed));
        }
        let prepare = || {
            let (session, (mut file, path)) = (Session::create()?, memory_file(c"outboard-user-files")?);
            file.write_all(&serde_json::to_vec(&files)?)?;
            let header = session.header();
            offloading.announce(&session, &options.engines);
            header.threads.store(environment::threads(options.threads), Relaxed);
            header.exact_threads.store(options.threads.is_some(), Relaxed);
            header.verify.store(options.verify, Relaxed);
            // Hardware is asked for to be tried, and is built too slowly for a short program to get to it.
            let is_patient = environment::is_patient() || offloading.settings.has_fpga;
            header.patient.store(is_patient, Relaxed);
            header.traces.store(*mode != Mode::Accelerate, Relaxed);
            header.eager.store(*mode != Mode::Accelerate || files.flow.is_some() || is_patient, Relaxed);
            header.chunk_iterations.store(chunk_iterations, Relaxed);
            header.least_work.store(least_work, Relaxed);
            let settings = WorkerSettings {
                session: session.address(),
                mode: mode.clone(),
                exclude: options.exclude.clone(),
                use_cache: !options.no_cache,
                is_detailed: *mode != Mode::Accelerate || options.report.is_some(),
                engines: offloading.settings.clone(),
                vectors,
                user_files: path,
            };
            let wishes = Wishes::new(options, files.flow.as_ref(), executable);
            Ok(Services { session: Arc::new(session), settings, starter: None, _user_files: file, offloading, wishes })
        };
        Ok(prepare().map_err(Obstacle::NoSharedMemory))
    }

    /// Starts threads, so signals must be set up first.
    pub fn start(&mut self) {
        self.offloading.start(&self.session);
        let (session, settings) = (self.session.clone(), self.settings.clone());
        let thread = std::thread::Builder::new().stack_size(STARTER_STACK_BYTES);
        self.starter = thread.spawn(move || WorkerProcess::start_when_needed(&session, &settings)).ok();
    }

    /// Unless `thorough`, the worker is ended at once, and the report may lack regions.
    pub fn finish(self, thorough: bool, elapsed: Duration) -> Report {
        let (header, mut problems) = (self.session.header(), Vec::new());
        header.closed.store(true, Relaxed);
        header.ring();
        if header.sandboxed.load(Relaxed) {
            let why = Obstacle::Sandboxed;
            problems.push(format!("a process ran unaided from when it entered a sandbox: {why}, or may do so"));
        }
        let accounts = match self.starter.and_then(|starter| starter.join().ok()) {
            Some(Ok(Some(worker))) => {
                let time = if self.settings.mode == Mode::Accelerate { CLOSING_TIME } else { TRACE_CLOSING_TIME };
                worker.stop(thorough.then_some(time), &mut problems)
            }
            Some(Err(obstacle)) => {
                problems.push(obstacle.as_problem());
                Vec::new()
            }
            _ => Vec::new(),
        };
        if thorough {
            problems.extend(self.wishes.unmet(&accounts));
        }
        let observed = Observed { header, engines: &self.offloading.logs() };
        Report::new(elapsed.as_secs_f64(), &accounts, Some(observed), problems)
    }
}
