//! Fills in the report of an inference.

use super::energy::Power;
use super::job::{Job, Plan};
use super::pipeline::{Tally, Timing};
use super::stations::Stations;
use outboard_onnx::{Argument, Format, Step};
use outboard_planner::Engine;
use outboard_report::Clock;
use outboard_report::network::{EngineUse, FORMAT_VERSION, Layer, NetworkReport};
use std::collections::BTreeSet;

fn feeds(earlier: &Step, later: &Step) -> bool {
    let is_read = |tensor| later.arguments.iter().any(|own| matches!(own, Argument::Input(read) if read == tensor));
    earlier.arguments.iter().any(|own| matches!(own, Argument::Output(tensor) if is_read(tensor)))
}

fn region(plan: &Plan, stations: &Stations, step: &Step, tally: &Tally) -> Layer {
    let (layers, engine) = (&plan.network.layers[step.layers.clone()], plan.place(step));
    let mut origins: Vec<_> = layers.iter().flat_map(|layer| &layer.origins).collect();
    origins.dedup();
    // The cores are in this process, so nothing crosses a link.
    let (transfer_nanos, bytes_moved) =
        if engine == Engine::Cpu { (0, 0) } else { (tally.transfer_nanos, tally.bytes) };
    let format = plan.program.layouts[layers[layers.len() - 1].output].format;
    Layer {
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

pub fn report(job: &Job, plan: &Plan, stations: &Stations, timing: &Timing, power: &Power) -> NetworkReport {
    let steps = plan.program.steps.iter().zip(&timing.steps);
    let mut regions: Vec<Layer> = steps.map(|(step, tally)| region(plan, stations, step, tally)).collect();
    let busy =
        |region: &Layer| region.clock.map_or(region.seconds + region.transfer_seconds, |clock| clock.clock_seconds);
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
    NetworkReport {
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
pub fn add_listings(report: &mut NetworkReport, plan: &Plan, stations: &Stations) {
    for (region, step) in report.regions.iter_mut().zip(&plan.program.steps) {
        let Ok(kernel) = step.kernel() else { continue };
        let schedule = || outboard_schedule::schedule(&kernel, &[], &stations.host.target).ok();
        region.schedule = (region.engine == Engine::Cpu).then(schedule).flatten().map(|own| own.show(&kernel));
        region.kernel = Some(kernel.to_string());
    }
}
