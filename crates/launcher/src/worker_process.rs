//! Starts the worker, ends it, and reads its ledger.

use crate::error::Obstacle;
use outboard_os::process::memory_file;
use outboard_shared_memory::session::Session;
use outboard_worker_api::WorkerSettings;
use outboard_worker_api::ledger::{Account, Line};
use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Whatever this is adds to the time of every run that has a report.
const POLL: Duration = Duration::from_micros(200);
/// Its threads have a low priority, so on a busy machine they may wait long for the core that they need to end. The user
/// does not wait for that.
const DYING_TIME: Duration = Duration::from_millis(5);
/// A launcher that has waited for a core for this long is on a busy machine. A judgement.
const BUSY_WAIT_NANOS: u64 = 2_000_000;

fn is_machine_busy() -> bool {
    let times = procfs::process::Process::myself().and_then(|process| process.schedstat());
    times.is_ok_and(|times| times.run_delay > BUSY_WAIT_NANOS)
}

pub struct WorkerProcess {
    child: Child,
    ledger_path: String,
    ledger: std::fs::File,
}

impl WorkerProcess {
    /// Waits until an agent has something to say, or the run is over.
    pub fn start_when_needed(session: &Session, settings: &WorkerSettings) -> Result<Option<WorkerProcess>, Obstacle> {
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
            let (ledger, ledger_path) = memory_file(c"outboard-ledger")?;
            let mut command = Command::new(&executable);
            command.arg0("outboard").arg("worker").arg(serde_json::to_string(settings)?).env_remove("LD_PRELOAD");
            // It ends when its input closes, so also when the launcher is killed. The terminal's signals are not for it.
            command.stdin(Stdio::piped()).stdout(ledger.try_clone()?).stderr(Stdio::null()).process_group(0);
            Ok(Some(WorkerProcess { child: command.spawn()?, ledger_path, ledger }))
        };
        start().map_err(|source| {
            header.closed.store(true, Relaxed);
            Obstacle::NoWorker { executable: executable.into(), source }
        })
    }

    fn lines(&self) -> Vec<Line> {
        let ledger = std::fs::read(&self.ledger_path).unwrap_or_default();
        ledger.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    fn has_finished(&self) -> bool {
        let last_line = format!("{}\n", serde_json::to_string(&Line::Finished).unwrap_or_default());
        let (len, mut end) = (self.ledger.metadata().map_or(0, |about| about.len()), vec![0; last_line.len()]);
        self.ledger.read_exact_at(&mut end, len.saturating_sub(last_line.len() as u64)).is_ok()
            && end == last_line.as_bytes()
    }

    /// Until it has ended, for at most so long.
    fn wait(&mut self, limit: Duration, is_enough: fn(&WorkerProcess) -> bool) -> Option<ExitStatus> {
        let deadline = Instant::now() + limit;
        loop {
            match self.child.try_wait() {
                Ok(None) if Instant::now() < deadline && !is_enough(self) => std::thread::sleep(POLL),
                ended => return ended.ok().flatten(),
            }
        }
    }

    /// Without time to close, it is killed at once and its ledger is not read.
    pub fn stop(mut self, closing_time: Option<Duration>, problems: &mut Vec<String>) -> Vec<Account> {
        let ended = self.wait(closing_time.unwrap_or_default(), WorkerProcess::has_finished);
        let _ = self.child.kill();
        self.wait(if is_machine_busy() { Duration::ZERO } else { DYING_TIME }, |_| false);
        let (mut accounts, mut listings, mut finished) = (BTreeMap::new(), BTreeMap::new(), false);
        for line in if closing_time.is_some() { self.lines() } else { Vec::new() } {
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
            problems.push(format!(
                "the worker {fate}; loops that had no kernel by then ran unaided. If it happens again, try `outboard doctor`"
            ));
        }
        for item in accounts.values_mut().flat_map(|account| &mut account.items) {
            item.listing = item.counters.and_then(|counters| listings.remove(&counters));
        }
        accounts.into_values().collect()
    }
}
