//! The report of a run. Its JSON form is described in `docs/reports.md`.

mod choice;
mod destination;
mod graph;
mod pipeline;

pub use choice::{Choice, Clock};
pub use destination::Destination;
pub use pipeline::Pipeline;

use crate::engines::Log;
use crate::ledger::{Account, Item};
use outboard_contract::TICK_NANOS;
use outboard_planner::Engine;
use outboard_shared_memory::session::{Counters, Header};
use serde::{Deserialize, Serialize};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub const FORMAT_VERSION: u32 = 1;
/// A region with no kernel is listed from this share of the time on.
const LEAST_SHARE: f64 = 0.02;
/// Only so many regions have their kernels in the report, since a tree of processes may have thousands.
const MAX_LISTINGS: usize = 100;
/// Stands in for the original's speed where it was not timed: scalar code on a core of about 4 GHz.
pub const ASSUMED_SECONDS_PER_OPERATION: f64 = 0.1e-9;

#[derive(Serialize, Deserialize)]
pub struct Report {
    version: u32,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub traced: bool,
    /// From the start of the program to its end.
    pub seconds: f64,
    /// An estimate.
    pub saved_seconds: f64,
    pub problems: Vec<String>,
    pub regions: Vec<Region>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<Pipeline>,
    /// Of the process that spent the most in library calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow: Option<outboard_flow::Flow>,
    /// Of each process.
    #[serde(skip)]
    pub flows: Vec<outboard_flow::Flow>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Accelerated,
    /// `outboard trace` only.
    Liftable,
    Declined,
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
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// Of the time that the run would have taken unaided.
    pub share: f64,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(flatten)]
    pub launches: Option<Launches>,
    /// Time that was still spent in the original code.
    pub original_seconds: f64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub mismatches: u64,
    /// If other engines were considered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<Choice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schedule: Option<String>,
}

/// The run's counters, and what is known of its engines outside the program.
type Totals<'a> = Option<(&'a Header, &'a [(Engine, Log)])>;

#[derive(Serialize, Deserialize)]
pub struct Launches {
    /// The one that did the most work.
    pub engine: String,
    pub simulated: bool,
    pub launches: u64,
    pub seconds: f64,
    /// What the original would have taken for the same iterations. An estimate.
    pub replaced_seconds: f64,
    transfer_seconds: f64,
    bytes_moved: u64,
    #[serde(flatten)]
    clock: Option<Clock>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

pub fn launches(counters: &Counters, choice: Option<&Choice>) -> Option<Launches> {
    let get = |counter: &AtomicU64| counter.load(Relaxed);
    let (launches, taken) = (get(&counters.launches), seconds(get(&counters.nanos)));
    let bytes_moved = counters.by_engine.iter().map(|away| get(&away.bytes)).sum();
    // A forced engine, such as a simulator, may be far slower than the original.
    let least = if bytes_moved == 0 { taken } else { 0.0 };
    let replaced_seconds = match get(&counters.original_work) {
        0 => least.max(get(&counters.work) as f64 * ASSUMED_SECONDS_PER_OPERATION),
        timed => seconds(get(&counters.original_nanos)) * get(&counters.work) as f64 / timed as f64,
    };
    let engines = || choice.iter().flat_map(|choice| &choice.engines);
    (launches > 0).then_some(Launches {
        engine: engines().max_by_key(|engine| engine.work).map_or("cpu", |engine| &engine.engine).into(),
        simulated: engines().any(|engine| engine.simulated && engine.launches > 0),
        launches,
        seconds: taken,
        replaced_seconds,
        transfer_seconds: seconds(counters.by_engine.iter().map(|away| get(&away.transfer_nanos)).sum()),
        bytes_moved,
        clock: engines().find_map(|engine| engine.clock),
    })
}

fn region(account: &Account, item: &Item, totals: Totals) -> Region {
    let counters = item.counters.and_then(|number| totals?.0.counters.get(number));
    let choice = counters.zip(totals).and_then(|(counters, (_, logs))| Choice::new(counters, logs, item));
    let original_seconds = seconds(item.ticks * TICK_NANOS + item.nanos);
    // A chain that has been dropped is declined, though it has run for a while.
    let launches = counters
        .and_then(|counters| launches(counters, choice.as_ref()))
        .filter(|_| item.calls.is_empty() || item.reason.is_none());
    let unused = |counters: &Counters| match (counters.trapping.load(Relaxed), counters.too_small.load(Relaxed)) {
        (1.., _) if !item.calls.is_empty() => {
            "its kernel matches OpenCV's AVX2 code in the default rounding, and this processor or program uses another"
        }
        (1.., _) => {
            "floating-point exceptions are unmasked, so the program must stop exactly at a bad operation; \
             leave out -ffpe-trap or feenableexcept"
        }
        _ if counters.mirrored.load(Relaxed) > 0 => {
            "memory that it writes is mapped a second time, at an address that it may also use"
        }
        _ if counters.protected.load(Relaxed) > 0 => "it touches memory that is protected or not there",
        _ if counters.unchecked_accesses.load(Relaxed) > 0 => {
            "some of its loads or stores have no effect, and the program would catch a fault in one"
        }
        _ if counters.flag_fields.load(Relaxed) > 0 => {
            "a field that it sets may tell another thread or process that the record is ready"
        }
        (_, 1..) => "its calls are too small to gain from a kernel",
        _ if item.method.is_some() => {
            "only video files that OpenCV handles through FFmpeg are overlapped; this was a camera, a pipe, \
             another format, or too short"
        }
        _ => "its kernel was ready only after its last use; the next run will have it from the start",
    };
    let reason = item.reason.clone().or(counters.map(|counters| unused(counters).into()));
    let (status, reason) = match (&launches, reason) {
        // Guards refuse the odd iteration at a nest's edges, which is not worth a word.
        (Some(run), _) => (Status::Accelerated, item.reason.clone().filter(|_| original_seconds > run.seconds + 0.1)),
        (None, None) => (Status::Liftable, None),
        (None, reason) => (Status::Declined, reason),
    };
    let lifted = || account.flow.as_ref()?.loops.iter().find(|nest| nest.at == item.place).map(|nest| &nest.lifted);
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
        hint: item.hint.clone(),
        share: 0.0,
        status,
        reason,
        launches,
        original_seconds,
        choice,
        mismatches: counters.map_or(0, |counters| counters.mismatches.load(Relaxed)),
        kernel: item.listing.as_ref().map(|listing| &listing.kernel).or_else(lifted).cloned(),
        schedule: item.listing.as_ref().map(|listing| listing.schedule.clone()),
    }
}

impl Report {
    pub fn new(elapsed: f64, accounts: &[Account], totals: Totals, mut problems: Vec<String>) -> Report {
        for (_, log) in
            totals.iter().flat_map(|totals| totals.1).filter(|log| log.1.is_expected || log.1.about.is_some())
        {
            let fate = if log.about.is_some() { "was lost, and its calls ran here" } else { "could not be used" };
            problems.extend(log.problem.iter().map(|problem| format!("{} {fate}: {problem}", log.name)));
        }
        let mut regions: Vec<Region> = accounts
            .iter()
            .flat_map(|account| account.items.iter().map(|item| region(account, item, totals)))
            .collect();
        // Under `--verify` the original runs too, and has been sampled.
        let verifying = totals.is_some_and(|(header, _)| header.verify.load(Relaxed));
        let is_refuted = |region: &&Region| !verifying && region.mismatches > 0 && region.calls.is_empty();
        problems.extend(regions.iter().filter(is_refuted).map(|region| {
            format!(
                "a kernel for {} gave another result than the original when they were compared, so it was never used. \
                 Unless another thread changed its data meanwhile, that is a bug in Outboard",
                region.place
            )
        }));
        let replaced = |region: &Region| {
            region.launches.as_ref().filter(|_| !verifying).map_or(0.0, |launches| launches.replaced_seconds)
        };
        let measured = |account: &Account| account.items.iter().map(|item| item.nanos).sum::<u64>();
        let total = seconds(accounts.iter().map(|account| account.ticks * TICK_NANOS + measured(account)).sum())
            + regions.iter().map(replaced).sum::<f64>();
        regions
            .iter_mut()
            .for_each(|region| region.share = (region.original_seconds + replaced(region)) / total.max(1e-9));
        regions.retain(|region| region.share >= LEAST_SHARE || region.launches.is_some() || !region.calls.is_empty());
        regions.sort_by(|a, b| b.share.total_cmp(&a.share));
        regions.iter_mut().skip(MAX_LISTINGS).for_each(|region| (region.kernel, region.schedule) = (None, None));
        let traced = totals.is_some_and(|(header, _)| header.traces.load(Relaxed));
        let saved = regions
            .iter()
            .map(|region| replaced(region) - region.launches.as_ref().map_or(0.0, |launches| launches.seconds));
        let flows = accounts.iter().filter_map(|account| account.flow.as_deref().cloned()).collect();
        Report {
            version: FORMAT_VERSION,
            traced,
            flow: graph::flow(accounts, &regions, traced),
            seconds: elapsed,
            saved_seconds: saved.sum::<f64>() + 0.0,
            problems,
            regions,
            pipeline: totals.and_then(|(header, logs)| Pipeline::new(header, logs)),
            flows,
        }
    }
}
