//! Fills in the report of an inference. Each step is one of its regions.

use crate::energy::Power;
use crate::engines::OpenEngines;
use crate::pipeline::{StepCounters, Timing};
use crate::plan::{Plan, inputs};
use crate::workload::Workload;
use outboard_engine_cpu::Host;
use outboard_onnx::{Argument, Format, Step};
use outboard_planner::Engine;
use outboard_report::Clock;
use outboard_report::network::{EngineUse, FORMAT_VERSION, Layer, NetworkReport};
use std::collections::BTreeSet;

pub fn report(
    workload: &Workload,
    plan: &Plan,
    engines: &OpenEngines,
    timing: &Timing,
    power: &Power,
) -> NetworkReport {
    let steps = plan.program.steps.iter().zip(&timing.steps);
    let mut regions: Vec<Layer> = steps.map(|(step, counters)| region(plan, engines, step, counters)).collect();
    // At least a nanosecond, so that the shares are numbers.
    let total_seconds = regions.iter().map(busy_seconds).sum::<f64>().max(1e-9);
    for region in &mut regions {
        region.share = busy_seconds(region) / total_seconds;
    }
    let used: BTreeSet<Engine> = plan.engines.iter().copied().collect();
    let uses: Vec<EngineUse> = used.into_iter().map(|engine| engine_use(engine, engines, &regions, power)).collect();
    let joules: Option<f64> = uses.iter().map(|engine| Some(engine.busy_seconds * engine.assumed_watts?)).sum();
    let count = workload.samples.count();
    NetworkReport {
        version: FORMAT_VERSION,
        model: String::new(),
        inputs: count,
        batch: workload.batch,
        seconds: timing.elapsed.as_secs_f64(),
        accuracy: None,
        fixed_point: None,
        estimated_joules_per_input: joules.map(|joules| joules / count as f64),
        engines: uses,
        regions,
    }
}

/// Adds each region's kernel. Engines keep no schedules, so those for the cores are worked out again.
pub fn add_listings(report: &mut NetworkReport, plan: &Plan, host: &Host) {
    for (region, step) in report.regions.iter_mut().zip(&plan.program.steps) {
        let kernel = &step.kernel;
        if region.engine == Engine::Cpu {
            let schedule =
                outboard_schedule::schedule(kernel, outboard_schedule::Workload::Nest { typical: &[] }, &host.machine);
            region.schedule = schedule.ok().map(|schedule| schedule.show(kernel));
        }
        region.kernel = Some(kernel.to_string());
    }
}

/// Its share is left for the caller, who knows the total.
fn region(plan: &Plan, engines: &OpenEngines, step: &Step, counters: &StepCounters) -> Layer {
    let layers = &plan.network.layers[step.layers.clone()];
    let mut origins: Vec<_> = layers.iter().flat_map(|layer| &layer.origins).collect();
    origins.dedup();
    let engine = plan.engine_of(step);
    let about = &engines.get(engine).about;
    // The cores are in this process, so nothing crosses a link.
    let has_link = engine != Engine::Cpu;
    let steps = &plan.program.steps;
    let format = plan.program.layouts[layers[layers.len() - 1].output].format;
    Layer {
        kind: "layer".into(),
        name: origins[0].name.clone(),
        nodes: origins.iter().map(|origin| origin.name.clone()).collect(),
        operators: origins.iter().map(|origin| origin.operator.clone()).collect(),
        reads: (0..steps.len()).filter(|earlier| feeds(&steps[*earlier], step)).collect(),
        share: 0.0,
        status: "accelerated".into(),
        engine,
        simulated: about.simulated,
        fraction_bits: if let Format::Fixed(bits) = format { Some(bits) } else { None },
        launches: counters.launches,
        seconds: counters.compute_nanos as f64 / 1e9,
        transfer_seconds: if has_link { counters.transfer_nanos as f64 / 1e9 } else { 0.0 },
        bytes_moved: if has_link { counters.bytes_moved } else { 0 },
        clock: Clock::new(counters.cycles, about.clock_hertz),
        kernel: None,
        schedule: None,
    }
}

fn feeds(earlier: &Step, later: &Step) -> bool {
    let is_read = |tensor| inputs(later).any(|input| input == tensor);
    earlier.arguments.iter().any(|argument| matches!(argument, Argument::Output(tensor) if is_read(*tensor)))
}

/// Hardware is timed by its cycles, since a simulator's time says nothing of a board's.
fn busy_seconds(region: &Layer) -> f64 {
    region.clock.map_or(region.seconds + region.transfer_seconds, |clock| clock.clock_seconds)
}

fn engine_use(engine: Engine, engines: &OpenEngines, regions: &[Layer], power: &Power) -> EngineUse {
    let about = &engines.get(engine).about;
    let assumed = power.of(engine, about.simulated, engines.host.machine.threads);
    EngineUse {
        engine,
        device: about.description.clone(),
        simulated: about.simulated,
        busy_seconds: regions.iter().filter(|region| region.engine == engine).map(busy_seconds).sum(),
        assumed_watts: assumed.as_ref().map(|device| device.watts),
        assumed_device: assumed.map(|device| device.name),
    }
}
