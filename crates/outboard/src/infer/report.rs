//! The report of an inference, as JSON and as a table. `docs/reports.md` describes the fields.

use super::energy::Power;
use super::job::{Job, Plan};
use super::outputs::Deviation;
use super::pipeline::{Tally, Timing};
use super::place::Place;
use super::stations::Stations;
use crate::report::Clock;
use outboard_onnx::{Format, Step, printable};
use serde::Serialize;
use std::collections::BTreeSet;
use std::fmt::Write;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    inputs: usize,
    batch: usize,
    seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed_point: Option<Deviation>,
    estimated_joules_per_input: Option<f64>,
    engines: Vec<EngineUse>,
    regions: Vec<Region>,
}

#[derive(Serialize)]
struct EngineUse {
    engine: Place,
    device: String,
    simulated: bool,
    busy_seconds: f64,
    assumed_watts: Option<f64>,
    assumed_device: Option<String>,
}

#[derive(Serialize)]
struct Region {
    kind: &'static str,
    #[serde(rename = "where")]
    name: String,
    nodes: Vec<String>,
    operators: Vec<String>,
    share: f64,
    status: &'static str,
    engine: Place,
    simulated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    fraction_bits: Option<i32>,
    launches: u64,
    seconds: f64,
    transfer_seconds: f64,
    bytes_moved: u64,
    #[serde(flatten)]
    clock: Option<Clock>,
}

fn region(plan: &Plan, stations: &Stations, step: &Step, tally: &Tally) -> Region {
    let (layers, engine) = (&plan.network.layers[step.layers.clone()], plan.place(step));
    let mut origins: Vec<_> = layers.iter().flat_map(|layer| &layer.origins).collect();
    origins.dedup();
    // The cores are in this process, so nothing crosses a link.
    let (transfer_nanos, bytes_moved) = if engine == Place::Cpu { (0, 0) } else { (tally.transfer_nanos, tally.bytes) };
    let format = plan.program.layouts[layers[layers.len() - 1].output].format;
    Region {
        kind: "layer",
        name: origins[0].name.clone(),
        nodes: origins.iter().map(|origin| origin.name.clone()).collect(),
        operators: origins.iter().map(|origin| origin.operator.clone()).collect(),
        share: 0.0,
        status: "accelerated",
        engine,
        simulated: stations.at(engine).about.simulated,
        fraction_bits: if let Format::Fixed(bits) = format { Some(bits) } else { None },
        launches: tally.launches,
        seconds: tally.nanos as f64 / 1e9,
        transfer_seconds: transfer_nanos as f64 / 1e9,
        bytes_moved,
        clock: Clock::new(tally.cycles, stations.at(engine).about.clock_hertz),
    }
}

/// With three digits, and the prefix that suits it.
fn measured(value: f64, unit: &str) -> String {
    let prefixes = [(1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, ""), (1e-3, "m"), (1e-6, "µ"), (1e-9, "n")];
    let Some((scale, prefix)) = prefixes.into_iter().find(|prefix| value >= prefix.0) else { return "-".into() };
    let value = value / scale;
    format!("{value:.*} {prefix}{unit}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

impl Report {
    pub fn new(job: &Job, plan: &Plan, stations: &Stations, timing: &Timing, power: &Power) -> Report {
        let steps = plan.program.steps.iter().zip(&timing.steps);
        let mut regions: Vec<Region> = steps.map(|(step, tally)| region(plan, stations, step, tally)).collect();
        let busy = |region: &Region| {
            region.clock.map_or(region.seconds + region.transfer_seconds, |clock| clock.clock_seconds)
        };
        let total: f64 = regions.iter().map(busy).sum();
        regions.iter_mut().for_each(|region| region.share = busy(region) / total.max(1e-9));
        let used = |engine: Place| {
            let about = &stations.at(engine).about;
            let assumed = power.of(engine, about.simulated, stations.host.target.threads);
            EngineUse {
                engine,
                device: about.description.clone(),
                simulated: about.simulated,
                busy_seconds: regions.iter().filter(|region| region.engine == engine).map(busy).sum(),
                assumed_watts: assumed.map(|assumed| assumed.0),
                assumed_device: assumed.map(|assumed| assumed.1.into()),
            }
        };
        let engines: Vec<EngineUse> = BTreeSet::from_iter(plan.places.iter().copied()).into_iter().map(used).collect();
        let joules: Option<f64> = engines.iter().map(|engine| Some(engine.busy_seconds * engine.assumed_watts?)).sum();
        Report {
            version: FORMAT_VERSION,
            inputs: job.samples.count(),
            batch: job.batch,
            seconds: timing.elapsed.as_secs_f64(),
            accuracy: None,
            fixed_point: None,
            estimated_joules_per_input: joules.map(|joules| joules / job.samples.count() as f64),
            engines,
            regions,
        }
    }

    pub fn table(&self) -> String {
        let each = |value: f64, unit: &str| measured(value / self.inputs as f64, unit);
        let label = |is_simulated: bool| if is_simulated { " (simulated)" } else { "" };
        let row = |region: &Region| {
            [
                printable(&region.name),
                region.operators.join("+"),
                format!("{}{}", region.engine.name(), label(region.simulated)),
                each(region.clock.map_or(region.seconds, |clock| clock.clock_seconds), "s"),
                each(region.clock.map_or(region.transfer_seconds, |_| 0.0), "s"),
                each(region.bytes_moved as f64, "B"),
            ]
        };
        let head = ["layer", "operators", "engine", "time/input", "link", "moved"].map(String::from);
        let rows: Vec<[String; 6]> = [head].into_iter().chain(self.regions.iter().map(row)).collect();
        let mut text = String::new();
        for row in &rows {
            for (column, cell) in row.iter().enumerate() {
                let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
                let _ = if column < 3 { write!(text, "  {cell:width$}") } else { write!(text, "  {cell:>width$}") };
            }
            text.push('\n');
        }
        for EngineUse { engine, device, simulated, .. } in &self.engines {
            let _ = writeln!(text, "outboard: {} is {device}{}", engine.name(), label(*simulated));
        }
        if let Some(Deviation { max_error, rms_error, changed_predictions: changed, .. }) = self.fixed_point {
            let _ = writeln!(
                text,
                "outboard: fix16 against float: greatest error {max_error:.1e}, RMS {rms_error:.1e}, {changed} of {} predictions changed",
                self.inputs
            );
        }
        let energy =
            self.estimated_joules_per_input.map(|joules| format!(" and {} (an estimate)", measured(joules, "J")));
        let (time, plural) = (measured(self.seconds, "s"), if self.inputs == 1 { "" } else { "s" });
        let (inputs, per_input, energy) = (self.inputs, each(self.seconds, "s"), energy.unwrap_or_default());
        let simulated = label(self.engines.iter().any(|engine| engine.simulated));
        text + &format!("outboard: {inputs} input{plural} in {time}{simulated}; each took {per_input}{energy}\n")
    }
}
