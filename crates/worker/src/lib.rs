//! The worker: one process for a whole run, which hears every agent and compiles for them one nest at a time.
#![forbid(unsafe_code)]

mod calls;
mod choices;
mod findings;
mod job;
mod library;
mod names;
mod policy;
mod portable;
mod process;
mod regions;
mod room;
mod samples;

use crate::choices::Choices;
use job::{Event, Verdict};
use library::Libraries;
use outboard_cache::Cache;
use outboard_contract::ToAgent;
use outboard_engine_cpu::{Host, Vectors};
use outboard_shared_memory::session::{MAILBOXES, Mailbox, Session};
use outboard_worker_api::ledger::{Line, Listing};
use outboard_worker_api::{Mode, WorkerSettings};
use process::Process;
use std::collections::HashMap;
use std::io::{Read, Write};
use std::process::ExitCode;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

const PAGE: usize = 4096;
const SWEEP_INTERVAL: Duration = Duration::from_millis(100);
/// The solver's own time limits are far shorter. Past this, it is stuck where it cannot be stopped.
const STUCK: Duration = Duration::from_secs(25);

/// What all processes share.
struct Workshop {
    settings: WorkerSettings,
    session: Arc<Session>,
    host: Host,
    libraries: Libraries,
    cache: Option<Cache>,
    choices: Choices,
    catalogue: outboard_catalog::Catalogue,
    /// What this run has found out about each nest, by module key and header. It spares later processes the work.
    declined: HashMap<(u64, u64), String>,
    counters_used: usize,
}

impl Workshop {
    /// Past the last, the agent refuses the kernel.
    fn new_counters(&mut self) -> usize {
        self.counters_used += 1;
        self.counters_used - 1
    }

    fn list(&self, counters: usize, listing: Listing) {
        if self.settings.is_detailed {
            record(&Line::Listing(counters, listing));
        }
    }
}

/// The nest that is being compiled.
struct Running {
    process: usize,
    header: u64,
    started: Instant,
    events: mpsc::Receiver<Event>,
    pages: mpsc::Sender<Vec<u8>>,
}

struct Worker {
    shop: Workshop,
    mailboxes: HashMap<usize, Arc<Mailbox>>,
    processes: HashMap<usize, Process>,
    processes_seen: usize,
    running: Option<Running>,
}

fn record(line: &Line) {
    let _ = writeln!(std::io::stdout(), "{}", serde_json::to_string(line).unwrap_or_default());
}

pub fn serve(settings: &str) -> Result<ExitCode, String> {
    let settings: WorkerSettings =
        serde_json::from_str(settings).map_err(|_| "the worker is started by `outboard run` only".to_owned())?;
    let session = Arc::new(Session::join(&settings.session).ok_or_else(|| "the run is over".to_owned())?);
    std::thread::spawn(|| {
        let _ = std::io::stdin().read(&mut [0]);
        std::process::exit(0);
    });
    let wants_cache = settings.use_cache && settings.mode == Mode::Accelerate;
    let cache = wants_cache
        .then(Cache::open)
        .and_then(|cache| cache.map_err(|why| record(&Line::Problem(why.to_string()))).ok());
    let host = Host::new(Vectors::ALL[settings.vectors], session.header().threads.load(Relaxed));
    let libraries = Libraries::new(&host, &settings.engines);
    let user_files = std::fs::read(&settings.user_files).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let choices = Choices::new(user_files.unwrap_or_default());
    let shop = Workshop {
        catalogue: choices.catalogue(),
        choices,
        settings,
        session: session.clone(),
        host,
        libraries,
        cache,
        declined: HashMap::new(),
        counters_used: 0,
    };
    let mut worker =
        Worker { shop, mailboxes: HashMap::new(), processes: HashMap::new(), processes_seen: 0, running: None };
    let (header, mut swept) = (session.header(), Instant::now());
    loop {
        let (heard, closed) = (header.rings_so_far(), header.closed.load(Relaxed));
        worker.hear();
        if closed {
            worker.processes.values_mut().for_each(|process| process.close(&mut worker.shop));
            record(&Line::Finished);
            std::process::exit(0);
        }
        worker.attend_job();
        worker.start_job();
        if swept.elapsed() > SWEEP_INTERVAL {
            worker.sweep();
            swept = Instant::now();
        }
        if worker.running.as_ref().is_some_and(|running| running.started.elapsed() > STUCK) {
            header.closed.store(true, Relaxed);
            return Err("the solver is stuck".to_owned());
        }
        header.listen(heard, 10 * SWEEP_INTERVAL);
    }
}

impl Worker {
    fn hear(&mut self) {
        let session = self.shop.session.clone();
        for (number, pid) in (0..MAILBOXES).filter_map(|number| Some((number, session.header().owner(number)?))) {
            if !self.processes.contains_key(&number) {
                let Some(mailbox) =
                    self.mailboxes.get(&number).cloned().or_else(|| session.mailbox(number).map(Arc::new))
                else {
                    continue;
                };
                self.mailboxes.insert(number, mailbox.clone());
                self.processes.insert(number, Process::new(self.processes_seen, pid, mailbox));
                self.processes_seen += 1;
            }
            let Some(process) = self.processes.get_mut(&number) else { continue };
            let asked = self.running.as_ref().filter(|running| running.process == process.number);
            for page in process.hear(&mut self.shop) {
                let _ = asked.map(|running| running.pages.send(page));
            }
        }
    }

    fn attend_job(&mut self) {
        while let Some(running) = &self.running {
            let process = self.processes.values_mut().find(|process| process.number == running.process);
            let verdict = match running.events.try_recv() {
                Ok(Event::Fetch(address)) => {
                    process.into_iter().for_each(|process| process.send(&ToAgent::Read { address, len: PAGE }));
                    continue;
                }
                Ok(Event::Compiling { guard, outer_block }) => {
                    _ = process.map(|process| policy::record(&self.shop, process, running.header, guard, outer_block));
                    continue;
                }
                Ok(Event::Done(verdict)) => verdict,
                Err(mpsc::TryRecvError::Empty) => return,
                Err(mpsc::TryRecvError::Disconnected) => {
                    Verdict::Declined("Outboard failed on it, which is a bug".into(), outboard_lift::Retry::Never)
                }
            };
            if let Some(process) = process {
                policy::conclude(&mut self.shop, process, running.header, verdict, running.started.elapsed());
                process.publish();
            }
            self.running = None;
        }
    }

    fn start_job(&mut self) {
        for process in self.processes.values_mut() {
            let is_building = process.attend_calls(&mut self.shop);
            let wanted = policy::choose(&mut self.shop, process);
            if let (Some(header), None) = (wanted, &self.running) {
                let job = policy::begin(&mut self.shop, process, header);
                let (events, pages) = job::start(job, self.shop.session.clone());
                self.running =
                    Some(Running { process: process.number, header, started: Instant::now(), events, pages });
            }
            let is_served = self.running.as_ref().is_some_and(|running| running.process == process.number);
            process.mailbox.busy.store(wanted.is_some() || is_served || is_building, SeqCst);
        }
    }

    /// Frees the mailboxes of processes that have ended. One that is being compiled for waits, for the cache's sake.
    fn sweep(&mut self) {
        let session = self.shop.session.clone();
        let (header, running) = (session.header(), self.running.as_ref().map(|running| running.process));
        self.processes.retain(|number, process| {
            let lives =
                running == Some(process.number) || std::path::Path::new(&format!("/proc/{}", process.pid)).exists();
            if !lives {
                process.close(&mut self.shop);
                header.release(*number, &process.mailbox);
            }
            lives
        });
    }
}

fn bridge(text: impl ToString) -> outboard_reason::Reason {
    outboard_reason::WorkerReason::Unsorted(text.to_string()).into()
} // BRIDGE
