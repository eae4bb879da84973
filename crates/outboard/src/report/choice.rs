//! How a region's calls were shared between engines, and why.

use super::seconds;
use crate::engines::Log;
use crate::ledger::Item;
use outboard_planner::{Engine, Placement};
use outboard_protocol::flags;
use outboard_shared_memory::session::{Counters, EngineCounters};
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether the summary gives the reason: the user chose the engine, or it has voided a launch.
    #[serde(skip)]
    pub is_explained: bool,
    #[serde(skip)]
    pub work: u64,
}

/// What the launches would take in hardware.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Clock {
    pub cycles: u64,
    pub clock_megahertz: f64,
    pub clock_seconds: f64,
}

impl Clock {
    pub fn new(cycles: u64, hertz: u64) -> Option<Clock> {
        let clock_seconds = cycles as f64 / hertz as f64;
        (cycles > 0 && hertz > 0).then_some(Clock { cycles, clock_megahertz: hertz as f64 / 1e6, clock_seconds })
    }
}

fn get(counter: &AtomicU64) -> u64 {
    counter.load(Relaxed)
}

fn estimate(nanos: &AtomicU64) -> Option<f64> {
    Some(get(nanos)).filter(|nanos| *nanos > 0).map(seconds)
}

fn why_void(doubts: u32) -> String {
    if doubts & flags::OTHER_BITS != 0 {
        return "its results differed from those of the cores, as a NaN's sign and payload do, so the cores' were kept"
            .into();
    }
    let names = [
        (flags::INVALID, "invalid"),
        (flags::DENORMAL_OPERAND, "denormal operand"),
        (flags::UNDERFLOW, "underflow"),
        (flags::INEXACT, "inexact"),
    ];
    let doubted: Vec<&str> = names.iter().filter(|name| doubts & name.0 != 0).map(|name| name.1).collect();
    format!(
        "some launches ran here, since it could not tell whether they raise a floating-point flag: {}",
        doubted.join(", ")
    )
}

fn reason(counters: &Counters, own: &EngineCounters, log: &Log, item: &Item, is_named: bool) -> Option<String> {
    let known = item.kept_here.clone().or(log.refusals.get(&get(&counters.key)).cloned());
    let reason = match () {
        () if known.is_some() => return known,
        () if get(&own.other_modes) > 0 => {
            "the program changed how floats are rounded or flushed to zero, as -ffast-math does, and it needs the default rounding"
        }
        () if get(&own.too_large) > 0 => "the arrays are too large for its memory, or too scattered",
        () if own.doubts.load(Relaxed) != 0 => return Some(why_void(own.doubts.load(Relaxed))),
        () if get(&own.unwritable) > 0 => "its results were for pages that the program had protected",
        () if get(&own.failures) > 0 => {
            return Some(
                log.problem
                    .clone()
                    .unwrap_or("a signal came, so the call ran here and its handler did not have to wait".into()),
            );
        }
        () if get(&own.launches) > 0 => return None,
        () if log.problem.is_some() => return log.problem.clone(),
        // Only the entry for short calls launches without giving a score.
        () if is_named && get(&counters.launches) > 0 && get(&counters.score) == 0 => {
            "the calls were too short to be worth sending away"
        }
        () if is_named => "it had compiled the kernel only after its last use; a longer run will use it",
        () if log.about.as_ref().is_some_and(|about| about.simulated) => {
            "it is a simulator or the processor itself, which `auto` never picks; name it with --engine"
        }
        () if log.about.is_none() => "the calls were too short, or below --threshold, to be worth sending away",
        () => "another engine was expected to end sooner, or was ready first",
    };
    Some(reason.into())
}

impl Choice {
    pub fn new(counters: &Counters, logs: &[(Engine, Log)], item: &Item) -> Option<Choice> {
        let is_named = |venue: Engine| item.placement == Placement::On(venue);
        let considered = logs.iter().filter(|(venue, log)| {
            is_named(*venue) || item.placement == Placement::Auto && (log.is_expected || log.about.is_some())
        });
        let share = |(venue, log): &(Engine, Log)| {
            let own = &counters.by_engine[*venue as usize];
            Share {
                engine: venue.name().into(),
                device: log.about.as_ref().map(|about| about.description.clone()),
                simulated: log.about.as_ref().is_some_and(|about| about.simulated),
                estimated_seconds: estimate(&own.estimate_nanos),
                launches: get(&own.launches),
                seconds: seconds(get(&own.nanos)),
                transfer_seconds: seconds(get(&own.transfer_nanos)),
                clock: log.about.as_ref().and_then(|about| Clock::new(get(&own.cycles), about.clock_hertz)),
                reason: reason(counters, own, log, item, is_named(*venue)),
                is_explained: is_named(*venue) || own.doubts.load(Relaxed) != 0,
                work: get(&own.work),
            }
        };
        let here = |all: &AtomicU64, away: fn(&EngineCounters) -> &AtomicU64| {
            get(all).saturating_sub(counters.by_engine.iter().map(|own| get(away(own))).sum())
        };
        let cpu = Share {
            engine: "cpu".into(),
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
