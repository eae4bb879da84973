//! How a region's calls were shared between engines, and why.

use crate::clock::{Clock, seconds};
use crate::engine_log::EngineLog;
use crate::explanation::Explanation;
use outboard_planner::{Engine, Placement};
use outboard_reason::{OffloadReason, Reason};
use outboard_shared_memory::session::{Counters, EngineCounters};
use outboard_worker_api::ledger::Item;
use serde::{Deserialize, Serialize};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The score, bytes and estimates are those of the call with the highest score.
#[derive(Serialize, Deserialize)]
pub struct Choice {
    by: String,
    score: u64,
    bytes: u64,
    pub engines: Vec<Share>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Share {
    pub engine: String,
    pub device: Option<String>,
    pub simulated: bool,
    estimated_seconds: Option<f64>,
    pub launches: u64,
    seconds: f64,
    pub transfer_seconds: f64,
    #[serde(flatten)]
    pub clock: Option<Clock>,
    /// Why it was not used, or not always.
    #[serde(flatten)]
    pub reason: Option<Explanation>,
    /// Whether the summary gives the reason: the user chose the engine, or its results were discarded.
    #[serde(skip)]
    pub is_explained: bool,
    #[serde(skip)]
    pub work: u64,
}

fn get(counter: &AtomicU64) -> u64 {
    counter.load(Relaxed)
}

fn estimate(nanos: &AtomicU64) -> Option<f64> {
    Some(get(nanos)).filter(|nanos| *nanos > 0).map(seconds)
}

/// Why the engine was not used for a kernel that could have left the program, or not always.
fn why_unused(counters: &Counters, log: &EngineLog, is_named: bool) -> Option<OffloadReason> {
    use OffloadReason::*;
    if let Some(refusal) = log.refusals.get(&get(&counters.key)) {
        return Some(EngineRefused(refusal.clone()));
    }
    let own = &counters.by_engine[log.engine as usize];
    let problem = log.problem.clone().map(EngineUnavailable);
    Some(match own.why_not_offloaded() {
        Some(reason) => reason,
        _ if get(&own.failures) > 0 => problem.unwrap_or(SignalEndedOffload),
        _ if get(&own.launches) > 0 => return None,
        _ if problem.is_some() => return problem,
        // Only the entry for short calls launches without giving a score.
        _ if is_named && get(&counters.launches) > 0 && get(&counters.score) == 0 => TooSmallToOffload,
        _ if is_named => EngineTooLate,
        _ if log.is_simulated() => EngineSimulated,
        _ if log.about.is_none() => TooSmallToOffload,
        _ => OtherEngineFaster,
    })
}

impl Choice {
    pub fn new(counters: &Counters, logs: &[EngineLog], item: &Item) -> Option<Choice> {
        let is_named = |log: &EngineLog| item.placement == Placement::On(log.engine);
        let considered =
            logs.iter().filter(|log| is_named(log) || item.placement == Placement::Auto && log.is_of_interest());
        let share = |log: &EngineLog| {
            let own = &counters.by_engine[log.engine as usize];
            let reason = item.kept_here.clone().or_else(|| why_unused(counters, log, is_named(log)).map(Reason::from));
            Share {
                engine: log.engine.name().into(),
                device: log.about.as_ref().map(|about| about.description.clone()),
                simulated: log.is_simulated(),
                estimated_seconds: estimate(&own.estimate_nanos),
                launches: get(&own.launches),
                seconds: seconds(get(&own.nanos)),
                transfer_seconds: seconds(get(&own.transfer_nanos)),
                clock: log.about.as_ref().and_then(|about| Clock::new(get(&own.cycles), about.clock_hertz)),
                reason: reason.map(Into::into),
                is_explained: is_named(log) || own.doubts.load(Relaxed) != 0,
                work: get(&own.work),
            }
        };
        let here = |all: &AtomicU64, part: fn(&EngineCounters) -> &AtomicU64| {
            get(all).saturating_sub(counters.by_engine.iter().map(|own| get(part(own))).sum())
        };
        let cpu = Share {
            engine: Engine::Cpu.name().into(),
            estimated_seconds: estimate(&counters.estimate_nanos),
            launches: here(&counters.launches, |own| &own.launches),
            seconds: seconds(here(&counters.nanos, |own| &own.nanos)),
            work: here(&counters.work, |own| &own.work),
            ..Share::default()
        };
        let engines: Vec<Share> = [cpu].into_iter().chain(considered.map(share)).collect();
        let by = if item.placement == Placement::Auto { "auto" } else { "user" }.into();
        (engines.len() > 1 && item.method.is_none()).then_some(Choice {
            by,
            score: get(&counters.score),
            bytes: get(&counters.bytes),
            engines,
        })
    }
}
