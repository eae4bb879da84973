//! The report of an inference, as JSON and as a table. `docs/reports.md` describes the fields.

use super::energy::Power;
use super::job::{Job, Plan};
use super::outputs::Deviation;
use super::pipeline::{Tally, Timing};
use super::stations::Stations;
use crate::report::{Clock, FORMAT_VERSION};
use crate::units::measured;
use outboard_onnx::{Argument, Format, Step, printable};
use outboard_planner::Engine;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fmt::Write;

#[derive(Serialize, Deserialize)]
pub struct Report {
    version: u32,
    #[serde(default)]
    pub model: String,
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

#[derive(Serialize, Deserialize)]
struct EngineUse {
    engine: Engine,
    device: String,
    simulated: bool,
    busy_seconds: f64,
    assumed_watts: Option<f64>,
    assumed_device: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Region {
    kind: String,
    #[serde(rename = "where")]
    name: String,
    nodes: Vec<String>,
    operators: Vec<String>,
    /// The positions of the regions whose results it reads.
    #[serde(default)]
    reads: Vec<usize>,
    share: f64,
    status: String,
    engine: Engine,
    simulated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    fraction_bits: Option<i32>,
    launches: u64,
    seconds: f64,
    transfer_seconds: f64,
    bytes_moved: u64,
    #[serde(flatten)]
    clock: Option<Clock>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schedule: Option<String>,
}

fn feeds(earlier: &Step, later: &Step) -> bool {
    let is_read = |tensor| later.arguments.iter().any(|own| matches!(own, Argument::Input(read) if read == tensor));
    earlier.arguments.iter().any(|own| matches!(own, Argument::Output(tensor) if is_read(tensor)))
}

fn region(plan: &Plan, stations: &Stations, step: &Step, tally: &Tally) -> Region {
    let (layers, engine) = (&plan.network.layers[step.layers.clone()], plan.place(step));
    let mut origins: Vec<_> = layers.iter().flat_map(|layer| &layer.origins).collect();
    origins.dedup();
    // The cores are in this process, so nothing crosses a link.
    let (transfer_nanos, bytes_moved) =
        if engine == Engine::Cpu { (0, 0) } else { (tally.transfer_nanos, tally.bytes) };
    let format = plan.program.layouts[layers[layers.len() - 1].output].format;
    Region {
        kind: "layer".into(),
        name: origins[0].name.clone(),
        nodes: origins.iter().map(|origin| origin.name.clone()).collect(),
        operators: origins.iter().map(|origin| origin.operator.clone()).collect(),
        reads: (0..).zip(&plan.program.steps).filter(|(_, earlier)| feeds(earlier, step)).map(|own| own.0).collect(),
        share: 0.0,
        status: "accelerated".into(),
        engine,
        simulated: stations.at(engine).about.simulated,
        fraction_bits: if let Format::Fixed(bits) = format { Some(bits) } else { None },
        launches: tally.launches,
        seconds: tally.nanos as f64 / 1e9,
        transfer_seconds: transfer_nanos as f64 / 1e9,
        bytes_moved,
        clock: Clock::new(tally.cycles, stations.at(engine).about.clock_hertz),
        kernel: None,
        schedule: None,
    }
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
        let used = |engine: Engine| {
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
            model: String::new(),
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

    /// Engines keep no schedules, so those for the cores are worked out again.
    pub fn add_listings(&mut self, plan: &Plan, stations: &Stations) {
        for (region, step) in self.regions.iter_mut().zip(&plan.program.steps) {
            let Ok(kernel) = step.kernel() else { continue };
            let schedule = || outboard_schedule::schedule(&kernel, &[], &stations.host.target).ok();
            region.schedule = (region.engine == Engine::Cpu).then(schedule).flatten().map(|own| own.show(&kernel));
            region.kernel = Some(kernel.to_string());
        }
    }

    pub fn table(&self) -> String {
        let each =
            |value: f64, unit: &str| if value > 0.0 { measured(value / self.inputs as f64, unit) } else { "-".into() };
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
