//! The report of a run. Its JSON form is described in `docs/reports.md`.

use crate::ledger::{Account, Item};
use outboard_link::TICK_NANOS;
use outboard_runtime::session::{Counters, Header};
use serde::Serialize;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const FORMAT_VERSION: u32 = 1;
/// A region with no kernel is listed from this share of the time on.
const LEAST_SHARE: f64 = 0.02;
/// Stands in for the original's speed where it was not timed: scalar code on a core of about 4 GHz.
const ASSUMED_SECONDS_PER_OPERATION: f64 = 0.1e-9;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    /// From the start of the program to its end.
    pub seconds: f64,
    /// An estimate.
    pub saved_seconds: f64,
    pub problems: Vec<String>,
    pub regions: Vec<Region>,
    /// Of each traced process.
    #[serde(skip)]
    pub flows: Vec<outboard_flow::Flow>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Accelerated,
    /// `outboard trace` only.
    Liftable,
    Declined,
}

#[derive(Serialize)]
pub struct Region {
    kind: &'static str,
    pub program: String,
    pub pid: u32,
    #[serde(rename = "where")]
    pub place: String,
    pub symbol: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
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
    #[serde(skip_serializing_if = "is_zero")]
    pub mismatches: u64,
}

#[derive(Serialize)]
pub struct Launches {
    engine: &'static str,
    simulated: bool,
    pub launches: u64,
    pub seconds: f64,
    /// What the original would have taken for the same iterations. An estimate.
    pub replaced_seconds: f64,
    transfer_seconds: f64,
    bytes_moved: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

pub fn launches(counters: &Counters) -> Option<Launches> {
    let get = |counter: &AtomicU64| counter.load(Relaxed);
    let (launches, taken) = (get(&counters.launches), seconds(get(&counters.nanos)));
    let replaced_seconds = match get(&counters.original_work) {
        0 => taken.max(get(&counters.work) as f64 * ASSUMED_SECONDS_PER_OPERATION),
        timed => seconds(get(&counters.original_nanos)) * get(&counters.work) as f64 / timed as f64,
    };
    (launches > 0).then_some(Launches {
        engine: "cpu",
        simulated: false,
        launches,
        seconds: taken,
        replaced_seconds,
        transfer_seconds: 0.0,
        bytes_moved: 0,
    })
}

fn region(account: &Account, item: &Item, header: Option<&Header>) -> Region {
    let counters = item.counters.and_then(|number| header?.counters.get(number));
    let original_seconds = seconds(item.ticks * TICK_NANOS + item.nanos);
    // A chain that has been dropped is declined, though it has run for a while.
    let launches = counters.and_then(launches).filter(|_| item.calls.is_empty() || item.reason.is_none());
    let unused = |counters: &Counters| match (counters.trapping.load(Relaxed), counters.too_small.load(Relaxed)) {
        (1.., _) if !item.calls.is_empty() => {
            "its kernel is for the default rounding and for OpenCV's AVX2 code, which were not in use"
        }
        (1.., _) => "floating-point exceptions are unmasked, and a kernel could not trap where the original would",
        (_, 1..) => "its calls are too small to gain from a kernel",
        _ if item.method.is_some() => {
            "only whole video files on FFmpeg are overlapped, and this was another kind or ended first"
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
    Region {
        kind: if item.calls.is_empty() { "loop" } else { "calls" },
        calls: item.calls.clone(),
        method: item.method.clone().filter(|_| status != Status::Declined),
        program: account.program.clone(),
        pid: account.pid,
        place: item.place.clone(),
        symbol: item.symbol.clone(),
        share: 0.0,
        status,
        reason,
        launches,
        original_seconds,
        mismatches: counters.map_or(0, |counters| counters.mismatches.load(Relaxed)),
    }
}

impl Report {
    pub fn new(elapsed: f64, accounts: &[Account], header: Option<&Header>, problems: Vec<String>) -> Report {
        let mut regions: Vec<Region> = accounts
            .iter()
            .flat_map(|account| account.items.iter().map(|item| region(account, item, header)))
            .collect();
        // Under `--verify` the original runs too, and has been sampled.
        let verifying = header.is_some_and(|header| header.verify.load(Relaxed));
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
        let saved = regions
            .iter()
            .map(|region| replaced(region) - region.launches.as_ref().map_or(0.0, |launches| launches.seconds));
        let flows = accounts.iter().filter_map(|account| account.flow.clone()).collect();
        Report {
            version: FORMAT_VERSION,
            seconds: elapsed,
            saved_seconds: saved.sum::<f64>() + 0.0,
            problems,
            regions,
            flows,
        }
    }
}

/// Opened before the program starts, so that a bad path does not cost a long run its report.
pub struct Destination {
    path: PathBuf,
    file: File,
    /// Whether opening made the file, and nothing has been written to it.
    is_placeholder: bool,
}

impl Destination {
    pub fn open(path: &Path) -> Result<Destination, String> {
        let is_placeholder = !path.exists();
        let file = File::options()
            .append(true)
            .create(true)
            .open(path)
            .map_err(|why| format!("cannot write {}: {why}", path.display()))?;
        Ok(Destination { path: path.into(), file, is_placeholder })
    }

    pub fn write(self, report: &Report) -> Result<(), String> {
        self.write_text(&format!("{}\n", serde_json::to_string_pretty(report).unwrap_or_default()))
    }

    pub fn write_text(mut self, text: &str) -> Result<(), String> {
        self.is_placeholder = false;
        // A stream such as `/dev/stdout` may be a file that holds the program's output.
        if !self.path.starts_with("/dev") && !self.path.starts_with("/proc") {
            let _ = self.file.set_len(0);
        }
        self.file.write_all(text.as_bytes()).map_err(|why| format!("cannot write {}: {why}", self.path.display()))
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if self.is_placeholder {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
