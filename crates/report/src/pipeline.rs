//! How the stages of a video's pipeline ran beside each other, over its last frames.

use crate::clock::{Clock, seconds};
use crate::engine_log::EngineLog;
use outboard_planner::{Cost, Engine, Load, Overlap};
use outboard_shared_memory::session::Header;
use outboard_shared_memory::timeline::Event;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Serialize, Deserialize)]
pub struct Pipeline {
    pub stages: Vec<Stage>,
    /// The time during which a stage on the FPGA and one in software both ran.
    pub overlap_seconds: f64,
    /// From the cycles of the stages on the FPGA, and the measured times of the others.
    pub frame_seconds: f64,
    timeline: Vec<Span>,
}

/// The figures are medians, for one frame.
#[derive(Serialize, Deserialize)]
pub struct Stage {
    stage: u64,
    seconds: f64,
    #[serde(flatten)]
    pub clock: Option<Clock>,
}

#[derive(Serialize, Deserialize)]
struct Span {
    stage: u64,
    frame: u64,
    start: f64,
    end: f64,
}

fn median(values: impl Iterator<Item = u64>) -> u64 {
    let mut values: Vec<u64> = values.collect();
    values.sort_unstable();
    values[values.len() / 2]
}

fn overlap(events: &[Event]) -> u64 {
    let mut edges: Vec<u64> = events.iter().flat_map(|event| [event.started, event.ended]).collect();
    edges.sort_unstable();
    let runs = |at: u64, on_fpga: bool| {
        events.iter().any(|own| (own.cycles > 0) == on_fpga && (own.started..own.ended).contains(&at))
    };
    edges.windows(2).filter(|pair| runs(pair[0], true) && runs(pair[0], false)).map(|pair| pair[1] - pair[0]).sum()
}

impl Pipeline {
    pub fn new(header: &Header, logs: &[EngineLog]) -> Option<Pipeline> {
        let events = header.timeline.events();
        let (origin, mut by_stage) = (events.first()?.started, BTreeMap::<u64, Vec<&Event>>::new());
        events.iter().for_each(|event| by_stage.entry(event.stage).or_default().push(event));
        let hertz = logs.iter().filter_map(|log| Some(log.about.as_ref()?.clock_hertz)).max().unwrap_or(0);
        let stage = |(stage, own): (u64, Vec<&Event>)| Stage {
            stage,
            seconds: seconds(median(own.iter().map(|event| event.ended - event.started))),
            clock: Clock::new(median(own.iter().map(|event| event.cycles)), hertz),
        };
        let stages: Vec<Stage> = by_stage.into_iter().map(stage).collect();
        let nanos = |seconds: f64| (seconds * 1e9).round() as u64;
        let load = stages.iter().fold(Load::default(), |load, stage| match stage.clock {
            Some(clock) => load.with(Engine::Fpga, Cost::offloaded(nanos(clock.clock_seconds), 0)),
            None => {
                load.with(Engine::Cpu, Cost { is_serial: stage.stage == 0, ..Cost::on_cores(nanos(stage.seconds)) })
            }
        });
        let span = |own: &Event| Span {
            stage: own.stage,
            frame: own.frame,
            start: seconds(own.started - origin),
            end: seconds(own.ended - origin),
        };
        Some(Pipeline {
            stages,
            overlap_seconds: seconds(overlap(&events)),
            frame_seconds: seconds(load.nanos(Overlap::Pipeline { threads: header.threads.load(Relaxed) })),
            timeline: events.iter().map(span).collect(),
        })
    }
}
