//! One loop nest, or one chain of library calls, in the report of a run.

use crate::choice::Choice;
use crate::clock::{Clock, seconds};
use crate::engine_log::EngineLog;
use crate::explanation::Explanation;
use outboard_contract::TICK_NANOS;
use outboard_planner::{Engine, Placement};
use outboard_reason::{AgentReason, Reason, Scope, WorkerReason};
use outboard_shared_memory::session::{Counters, Header};
use outboard_worker_api::ledger::{Account, Item, LibraryCall};
use serde::{Deserialize, Serialize};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Guards refuse the odd iteration at a nest's edges. That is worth a word only if it costs this much more than the
/// kernel took.
const NOTEWORTHY_SECONDS: f64 = 0.1;
/// A later run takes some ticks to start its worker and read the cache. A region that is this long outlasts that.
const OUTLASTS_START_NANOS: u64 = 50_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Accelerated,
    /// `outboard trace` only.
    Liftable,
    Declined,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Way {
    Proved,
    Checked,
}

#[derive(Serialize, Deserialize)]
pub struct Region {
    kind: String,
    pub program: String,
    pub pid: u32,
    #[serde(rename = "where")]
    pub place: String,
    pub symbol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library_call: Option<LibraryCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// Of the time that the run would have taken unaided.
    pub share: f64,
    pub status: Status,
    #[serde(flatten)]
    pub reason: Option<Explanation>,
    #[serde(flatten)]
    pub launches: Option<Launches>,
    /// For a loop that is accelerated. Reports from before there were checks have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub way: Option<Way>,
    /// Of a checked loop: those that were committed, and those that were discarded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chunks: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflicts: Option<u64>,
    /// Those of proved kernels inside its chunks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inner_launches: Option<u64>,
    /// Why a checked loop has no kernel, and why a declined one did not gain with checks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unproved: Option<Explanation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<Explanation>,
    /// Time that was still spent in the original code.
    pub original_seconds: f64,
    /// Net, if it has had a kernel. A loss is negative.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_seconds: Option<f64>,
    /// Launches that were compared with the original, and those of them that differed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub comparisons: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub mismatches: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub users_kernel: bool,
    /// If other engines were considered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<Choice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schedule: Option<String>,
}

/// The run's counters, and what is known of its engines outside the program.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    pub header: &'a Header,
    pub engines: &'a [EngineLog],
}

#[derive(Serialize, Deserialize)]
pub struct Launches {
    /// The one that did the most work.
    pub engine: String,
    pub simulated: bool,
    pub launches: u64,
    pub seconds: f64,
    /// What the original would have taken for the same iterations, going by those that it was timed on. Until it has
    /// been timed, this is the same as `seconds`.
    pub replaced_seconds: f64,
    transfer_seconds: f64,
    bytes_moved: u64,
    #[serde(flatten)]
    clock: Option<Clock>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// What the original would have taken for the launches' work, less what they took.
fn gain_seconds(counters: &Counters) -> f64 {
    let get = |counter: &AtomicU64| counter.load(Relaxed) as f64;
    let nanos = match counters.original_work.load(Relaxed) {
        0 => counters.gain_nanos.load(Relaxed) as f64,
        timed => get(&counters.original_nanos) * get(&counters.work) / timed as f64 - get(&counters.nanos),
    };
    nanos / 1e9
}

/// Net, so far.
pub fn saved_seconds(counters: &Counters) -> f64 {
    gain_seconds(counters) - seconds(counters.overhead_nanos.load(Relaxed))
}

impl Launches {
    fn new(counters: &Counters, choice: Option<&Choice>) -> Option<Launches> {
        let get = |counter: &AtomicU64| counter.load(Relaxed);
        let (launches, taken) = (get(&counters.launches), seconds(get(&counters.nanos)));
        let bytes_moved = counters.by_engine.iter().map(|own| get(&own.bytes)).sum();
        let engines = || choice.iter().flat_map(|choice| &choice.engines);
        (launches > 0).then_some(Launches {
            engine: engines()
                .max_by_key(|engine| engine.work)
                .map_or(Engine::Cpu.name(), |engine| &engine.engine)
                .into(),
            simulated: engines().any(|engine| engine.simulated && engine.launches > 0),
            launches,
            seconds: taken,
            replaced_seconds: (taken + gain_seconds(counters)).max(0.0),
            transfer_seconds: seconds(counters.by_engine.iter().map(|own| get(&own.transfer_nanos)).sum()),
            bytes_moved,
            clock: engines().find_map(|engine| engine.clock),
        })
    }
}

/// For a region that was given a kernel, and never launched it.
fn why_unused(counters: &Counters, item: &Item) -> Reason {
    match counters.why_not_launched(!item.calls.is_empty()) {
        Some(reason) => reason.into(),
        None if item.method.is_some() => WorkerReason::VideoNotOverlapped.into(),
        None if item.is_newly_cached && item.ticks * TICK_NANOS + item.nanos >= OUTLASTS_START_NANOS => {
            WorkerReason::KernelTooLate.into()
        }
        None => WorkerReason::KernelNotUsed.into(),
    }
}

impl Region {
    pub fn drop_listing(&mut self) {
        self.kernel = None;
        self.schedule = None;
    }

    pub fn new(account: &Account, item: &Item, observed: Option<Observed>) -> Region {
        let mut region = Region::with_kernels(account, item, observed);
        region.unchecked = item.unchecked.clone().filter(|_| region.status == Status::Declined).map(Into::into);
        if let Some((number, observed)) = item.check_counters.zip(observed)
            && let Some(counters) = observed.header.counters.get(number)
        {
            region.add_checks(counters, item);
        }
        region
    }

    /// The way that has run longer stands for the region.
    fn add_checks(&mut self, counters: &Counters, item: &Item) {
        let (saved, get) = (saved_seconds(counters), |counter: &AtomicU64| counter.load(Relaxed));
        self.saved_seconds = Some(self.saved_seconds.unwrap_or(0.0) + saved);
        (self.comparisons, self.mismatches) =
            (self.comparisons + get(&counters.comparisons), self.mismatches + get(&counters.mismatches));
        if get(&counters.chunks) + get(&counters.conflicts) > 0 {
            (self.chunks, self.conflicts) = (Some(get(&counters.chunks)), Some(get(&counters.conflicts)));
        }
        let is_longer = |own: &Launches| self.launches.as_ref().is_none_or(|other| own.seconds > other.seconds);
        let Some(launches) =
            Launches::new(counters, None).filter(|own| is_longer(own) && (item.unchecked.is_none() || saved > 0.0))
        else {
            return;
        };
        let later = item.unchecked.clone().filter(|_| self.original_seconds > launches.seconds + NOTEWORTHY_SECONDS);
        self.unproved = std::mem::replace(&mut self.reason, later.map(|reason| reason.within(Scope::SomeCalls).into()));
        (self.status, self.way, self.launches, self.unchecked) =
            (Status::Accelerated, Some(Way::Checked), Some(launches), None);
        self.inner_launches = Some(get(&counters.inner_launches)).filter(|launches| *launches > 0);
    }

    fn with_kernels(account: &Account, item: &Item, observed: Option<Observed>) -> Region {
        let counters = item.counters.and_then(|number| observed?.header.counters.get(number));
        let choice =
            counters.zip(observed).and_then(|(counters, observed)| Choice::new(counters, observed.engines, item));
        let original_seconds = seconds(item.ticks * TICK_NANOS + item.nanos);
        let saved_seconds = counters.map(saved_seconds);
        let is_kept = item.placement != Placement::Auto || observed.is_some_and(|own| own.header.patient.load(Relaxed));
        let has_lost =
            !is_kept && saved_seconds < Some(0.0) && counters.is_some_and(|own| own.slower.load(Relaxed) > 0);
        // A kernel that has lost to the original, or a chain that was dropped, is declined though it has run for a while.
        let launches = counters
            .and_then(|counters| Launches::new(counters, choice.as_ref()))
            .filter(|_| !has_lost && (item.calls.is_empty() || item.reason.is_none()));
        let slower = has_lost.then(|| AgentReason::KernelSlower.into());
        let reason = slower.or(item.reason.clone()).or(counters.map(|counters| why_unused(counters, item)));
        let (status, reason) = match (&launches, reason) {
            (Some(run), _) => (
                Status::Accelerated,
                item.reason.clone().filter(|_| original_seconds > run.seconds + NOTEWORTHY_SECONDS),
            ),
            (None, None) => (Status::Liftable, None),
            // With no launch at all, what kept some calls from the kernel is the reason for the whole region.
            (None, Some(reason)) if reason.scope == Scope::SomeCalls => {
                (Status::Declined, Some(reason.within(Scope::All)))
            }
            (None, reason) => (Status::Declined, reason),
        };
        let lifted = || {
            account
                .flow
                .as_ref()?
                .loops
                .iter()
                .find(|nest| nest.at == item.place && !nest.lifted.is_empty())
                .map(|nest| &nest.lifted)
        };
        Region {
            kind: if item.calls.is_empty() { "loop" } else { "calls" }.into(),
            calls: item.calls.clone(),
            method: item.method.clone().filter(|_| status != Status::Declined),
            program: account.program.clone(),
            pid: account.pid,
            place: item.place.clone(),
            symbol: item.symbol.clone(),
            caller: item.caller.clone(),
            source: item.source.clone(),
            library_call: item.library_call.clone(),
            hint: item.hint.clone(),
            share: 0.0,
            status,
            reason: reason.map(Into::into),
            way: (launches.is_some() && item.calls.is_empty()).then_some(Way::Proved),
            chunks: None,
            conflicts: None,
            inner_launches: None,
            unproved: None,
            unchecked: None,
            launches,
            original_seconds,
            choice,
            saved_seconds,
            users_kernel: item.is_users_kernel,
            comparisons: counters.map_or(0, |counters| counters.comparisons.load(Relaxed)),
            mismatches: counters.map_or(0, |counters| counters.mismatches.load(Relaxed)),
            kernel: item.listing.as_ref().map(|listing| &listing.kernel).or_else(lifted).cloned(),
            schedule: item.listing.as_ref().map(|listing| listing.schedule.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_with_no_launch_is_not_said_to_have_missed_only_some_calls() {
        let account = Account {
            pid: 1,
            program: "solver".into(),
            ticks: 0,
            scheduling: Default::default(),
            items: Vec::new(),
            flow: None,
            uses: Default::default(),
        };
        let cause = Reason::from(WorkerReason::TooFewIterations);
        let item = Item { reason: Some(cause.clone().within(Scope::SomeCalls)), ..Item::default() };
        let region = Region::new(&account, &item, None);
        assert!(region.status == Status::Declined);
        assert_eq!(region.reason.unwrap().to_string(), cause.to_string());
    }
}
