//! What all processes of a run share.

use crate::choices::Choices;
use crate::maps::Libraries;
use crate::pace::Pace;
use outboard_cache::Cache;
use outboard_catalog::Catalogue;
use outboard_contract::TICK_NANOS;
use outboard_engine_cpu::{Host, Vectors};
use outboard_policy::Budget;
use outboard_reason::Reason;
use outboard_shared_memory::session::{COUNTERS, Header, Session};
use outboard_worker_api::ledger::{Line, Listing};
use outboard_worker_api::{Mode, WorkerSettings};
use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub struct Context {
    pub settings: WorkerSettings,
    pub session: Arc<Session>,
    pub host: Host,
    pub libraries: Libraries,
    pub cache: Option<Cache>,
    pub choices: Choices,
    pub catalogue: Catalogue,
    /// By a library's key and a loop's header. They spare later processes the attempt.
    pub refusals: HashMap<(u64, u64), Reason>,
    pub pace: Arc<Pace>,
    /// The samples of all processes so far.
    pub ticks: u64,
    counters_used: usize,
}

pub fn write_to_ledger(line: &Line) {
    let _ = writeln!(std::io::stdout(), "{}", serde_json::to_string(line).unwrap_or_default());
}

impl Context {
    pub fn new(settings: WorkerSettings, session: Arc<Session>) -> Context {
        let open_cache = || Cache::open().map_err(|why| write_to_ledger(&Line::Problem(why.to_string()))).ok();
        let cache = (settings.use_cache && settings.mode == Mode::Accelerate).then(open_cache).flatten();
        let host = Host::new(Vectors::ALL[settings.vectors], session.header().threads.load(Relaxed));
        let user_files = std::fs::read(&settings.user_files).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let choices = Choices::new(user_files.unwrap_or_default(), settings.exclude.clone());
        Context {
            libraries: Libraries::new(&host, &settings.engines),
            catalogue: choices.catalogue(),
            refusals: HashMap::new(),
            pace: Arc::new(Pace::new(session.clone())),
            ticks: 0,
            counters_used: 0,
            settings,
            session,
            host,
            cache,
            choices,
        }
    }

    pub fn header(&self) -> &Header {
        self.session.header()
    }

    /// Whether the run only finds out what could be accelerated.
    pub fn is_trace(&self) -> bool {
        self.settings.mode != Mode::Accelerate
    }

    pub fn update_budget(&self) {
        let counters = self.header().counters.iter().take(self.counters_used);
        let in_kernels: u64 = counters.clone().map(|own| own.nanos.load(Relaxed)).sum();
        let saved = counters.map(|own| own.saved_nanos()).sum::<i64>() + self.header().reuse_saved_nanos.load(Relaxed);
        self.pace.set(Budget {
            program: Duration::from_nanos(self.ticks * TICK_NANOS + in_kernels),
            saved: Duration::from_nanos(saved.max(0) as u64),
        });
    }

    pub fn has_free_counters(&self) -> bool {
        self.counters_used < COUNTERS
    }

    /// Where the agents are to count a region's launches. Past the last, they refuse the kernel.
    pub fn new_counters(&mut self) -> usize {
        self.counters_used += 1;
        self.counters_used - 1
    }

    /// Keeps a kernel's text for the report.
    pub fn list(&self, counters: usize, listing: Listing) {
        if self.settings.is_detailed {
            write_to_ledger(&Line::Listing(counters, listing));
        }
    }
}
