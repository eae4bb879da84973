//! The worker's main thread. It sleeps until an agent or a job rings, and never waits for either.

use crate::context::{Context, write_to_ledger};
use crate::job::{Event, RunningJob};
use crate::process::Process;
use outboard_os::{process_time, stop_preempting};
use outboard_policy::LoopId;
use outboard_shared_memory::session::{MAILBOXES, Mailbox, Session};
use outboard_worker_api::WorkerSettings;
use outboard_worker_api::ledger::Line;
use std::collections::HashMap;
use std::convert::Infallible;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

/// A shell script starts a few hundred processes a second, and there are 512 mailboxes to free.
const SWEEP_INTERVAL: Duration = Duration::from_millis(100);
/// While nothing rings, there is only sweeping to do.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// A program that is all in kernels sends no samples, but earns a job more time.
const SLEEP_DURING_JOB: Duration = Duration::from_millis(20);
/// Each step costs a write to the cache.
const PROGRESS_STEP: Duration = Duration::from_millis(50);
/// The solver's own time limits are far shorter. Past this much processor time, it is stuck where it cannot be stopped.
const STUCK: Duration = Duration::from_secs(25);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the worker is started by `outboard run` only")]
    StartedByHand,
    #[error("the run is over")]
    RunIsOver,
    #[error("the solver is stuck")]
    Stuck,
}

/// The nest that is being compiled.
struct Current {
    /// [`Process::number`], since a mailbox may pass to another process.
    process: usize,
    nest: LoopId,
    /// The worker's processor time then. Unlike the wall clock, it tells the same on a busy machine.
    started: u64,
    /// What it had taken when that was last noted.
    noted: Duration,
    job: RunningJob,
}

impl Current {
    fn took(&self) -> Duration {
        Duration::from_nanos(process_time() - self.started)
    }
}

struct Worker {
    context: Context,
    /// Both by the number of the mailbox.
    mailboxes: HashMap<usize, Arc<Mailbox>>,
    processes: HashMap<usize, Process>,
    processes_seen: usize,
    current: Option<Current>,
}

/// The worker's `main`. The process ends when the run is closed, or when its standard input is.
pub fn serve(settings: &str) -> Result<Infallible, Error> {
    let settings: WorkerSettings = serde_json::from_str(settings).map_err(|_| Error::StartedByHand)?;
    let session = Arc::new(Session::join(&settings.session).ok_or(Error::RunIsOver)?);
    std::thread::spawn(|| {
        let _ = std::io::stdin().read(&mut [0]);
        std::process::exit(0);
    });
    // It wakes at every sample, and the program is what woke it.
    stop_preempting();
    let context = Context::new(settings, session.clone());
    let mut worker =
        Worker { context, mailboxes: HashMap::new(), processes: HashMap::new(), processes_seen: 0, current: None };
    let (header, mut swept) = (session.header(), Instant::now());
    loop {
        let (heard, closed) = (header.rings_so_far(), header.closed.load(Relaxed));
        worker.hear_agents();
        worker.context.update_budget();
        if closed {
            worker.processes.values_mut().for_each(|process| process.close(&worker.context));
            write_to_ledger(&Line::Finished);
            std::process::exit(0);
        }
        worker.hear_job();
        worker.watch_job();
        worker.start_work();
        if swept.elapsed() > SWEEP_INTERVAL {
            worker.sweep();
            swept = Instant::now();
        }
        if worker.current.as_ref().is_some_and(|current| current.took() > STUCK) {
            header.closed.store(true, Relaxed);
            return Err(Error::Stuck);
        }
        header.listen(heard, if worker.current.is_some() { SLEEP_DURING_JOB } else { LONGEST_SLEEP });
    }
}

impl Worker {
    fn hear_agents(&mut self) {
        let session = self.context.session.clone();
        for (number, pid) in (0..MAILBOXES).filter_map(|number| Some((number, session.header().owner(number)?))) {
            if !self.processes.contains_key(&number) {
                let mailbox = self.mailboxes.get(&number).cloned().or_else(|| session.mailbox(number).map(Arc::new));
                let Some(mailbox) = mailbox else { continue };
                self.mailboxes.insert(number, mailbox.clone());
                self.processes.insert(number, Process::new(&self.context, self.processes_seen, pid, mailbox));
                self.processes_seen += 1;
            }
            let Some(process) = self.processes.get_mut(&number) else { continue };
            let pages = process.hear(&mut self.context);
            if let Some(current) = self.current.as_ref().filter(|current| current.process == process.number) {
                pages.into_iter().for_each(|page| current.job.deliver(page));
            }
        }
    }

    fn hear_job(&mut self) {
        while let Some(current) = &self.current
            && let Some(event) = current.job.next_event()
        {
            let is_last = matches!(event, Event::Done(_));
            if let Some(process) = self.processes.values_mut().find(|process| process.number == current.process) {
                process.hear_job(&mut self.context, current.nest, event, current.took());
            }
            if is_last {
                self.current = None;
            }
        }
    }

    fn watch_job(&mut self) {
        let Some(current) = &mut self.current else { return };
        let Some(process) = self.processes.values_mut().find(|process| process.number == current.process) else {
            return;
        };
        let took = current.took();
        if process.has_outstayed(&self.context, current.nest, took) {
            current.job.proof.call_off();
        }
        // The launcher may kill the worker as soon as the program ends, so what a job has cost is noted as it goes.
        if took > current.noted + PROGRESS_STEP {
            current.noted = took;
            process.note_progress(&mut self.context, current.nest, took);
        }
    }

    fn start_work(&mut self) {
        for process in self.processes.values_mut() {
            let is_building = process.advance_calls(&mut self.context);
            let wanted = process.choose_loop(&mut self.context);
            if let (Some(nest), None) = (wanted, &self.current) {
                let job = process.begin(&mut self.context, nest).start(self.context.session.clone());
                self.current = Some(Current {
                    process: process.number,
                    nest,
                    started: process_time(),
                    noted: Duration::ZERO,
                    job,
                });
            }
            let is_served = self.current.as_ref().is_some_and(|current| current.process == process.number);
            process.mailbox.busy.store(wanted.is_some() || is_served || is_building, SeqCst);
        }
    }

    /// Frees the mailboxes of processes that have ended. One that is being compiled for waits, for the cache's sake.
    fn sweep(&mut self) {
        let served = self.current.as_ref().map(|current| current.process);
        self.processes.retain(|number, process| {
            let lives = process.look_at() || served == Some(process.number);
            if !lives {
                process.close(&self.context);
                self.context.header().release(*number, &process.mailbox);
            }
            lives
        });
    }
}
