//! Cuts a plan into the stages of a pipeline, each on one engine, and loads them there.

use crate::engines::{OpenEngine, OpenEngines};
use crate::error::Error;
use crate::memory::{Memory, transfer_of};
use crate::plan::{Plan, inputs};
use outboard_onnx::{Argument, Step, TensorId};
use outboard_planner::Engine;
use outboard_protocol::{Call, Launch};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Consecutive steps on one engine. Tensors pass from one of them to the next in the engine's memory.
pub struct Stage<'a> {
    pub engine: &'a OpenEngine,
    pub steps: Vec<LoadedStep>,
    /// The tensors that later stages or the caller need.
    pub live_out: BTreeSet<TensorId>,
}

/// A step whose kernel and weights are on its engine.
#[derive(Default)]
pub struct LoadedStep {
    pub call: Call,
    /// The tensors that the call writes to the engine, in order.
    pub sends: Vec<TensorId>,
    /// The tensor that the call reads back.
    pub receives: Option<TensorId>,
    /// Whether the call is made once for each sample, and not once for the batch.
    pub is_per_sample: bool,
}

/// Replaces whatever the engines had in their memories.
pub fn load<'a>(plan: &Plan, engines: &'a OpenEngines) -> Result<Vec<Stage<'a>>, Error> {
    let steps = &plan.program.steps;
    // A step that takes one sample at a time never has a whole tensor in the engine's memory, so it stands alone.
    let share_a_stage = |a: &Step, b: &Step| plan.engine_of(a) == plan.engine_of(b) && !a.is_single && !b.is_single;
    let mut memories = BTreeMap::<Engine, Memory>::new();
    let mut stages = Vec::new();
    let mut end = 0;
    for own in steps.chunk_by(share_a_stage) {
        end += own.len();
        let engine = plan.engine_of(&own[0]);
        let on_engine = steps.iter().filter(|step| plan.engine_of(step) == engine);
        let loader = StageLoader {
            plan,
            engine: engines.get(engine),
            memory: memories.entry(engine).or_insert_with(|| Memory::for_steps(on_engine)),
            live_out: steps[end..].iter().flat_map(inputs).chain(plan.network.outputs.iter().copied()).collect(),
            resident: BTreeMap::new(),
        };
        stages.push(loader.load(own)?);
    }
    for (engine, memory) in &memories {
        memory.upload(engines.get(*engine))?;
    }
    Ok(stages)
}

struct StageLoader<'engine, 'plan, 'memory> {
    plan: &'plan Plan,
    engine: &'engine OpenEngine,
    memory: &'memory mut Memory<'plan>,
    live_out: BTreeSet<TensorId>,
    /// The tensors that are in the engine's memory at the present step, and where.
    resident: BTreeMap<TensorId, Range<u64>>,
}

impl<'engine, 'plan> StageLoader<'engine, 'plan, '_> {
    fn load(mut self, steps: &'plan [Step]) -> Result<Stage<'engine>, Error> {
        let mut loaded = Vec::new();
        for (position, step) in steps.iter().enumerate() {
            loaded.push(self.load_step(step)?);
            let later = &steps[position + 1..];
            self.resident.retain(|tensor, _| later.iter().flat_map(inputs).any(|input| input == *tensor));
        }
        Ok(Stage { engine: self.engine, steps: loaded, live_out: self.live_out })
    }

    fn load_step(&mut self, step: &'plan Step) -> Result<LoadedStep, Error> {
        let key = self.engine.define(&step.kernel.to_string()).map_err(|source| Error::LayerRefused {
            engine: self.engine.engine,
            layer: self.plan.network.layers[step.layers.start].origins[0].name.clone(),
            source,
        })?;
        let mut loaded = LoadedStep { is_per_sample: step.is_single, ..LoadedStep::default() };
        let mut bases = Vec::new();
        for argument in &step.arguments {
            let offset = match argument {
                // The engine keeps temporaries in a memory of their own.
                Argument::Temporary => 0,
                Argument::Constant(bytes) => self.memory.add_constant(bytes),
                Argument::Input(tensor) | Argument::Output(tensor) if self.resident.contains_key(tensor) => {
                    self.resident[tensor].start
                }
                Argument::Input(tensor) => {
                    let range = self.allocate(*tensor, step);
                    loaded.call.writes.extend(transfer_of(&range));
                    loaded.sends.push(*tensor);
                    range.start
                }
                Argument::Output(tensor) => {
                    let range = self.allocate(*tensor, step);
                    if self.live_out.contains(tensor) {
                        loaded.call.reads.extend(transfer_of(&range));
                        loaded.receives = Some(*tensor);
                    }
                    range.start
                }
            };
            bases.push(offset as i64);
        }
        loaded.call.launch = Some(Launch { key, bases, ..Launch::default() });
        Ok(loaded)
    }

    /// Finds room for as much of the tensor as one call of the step takes.
    fn allocate(&mut self, tensor: TensorId, step: &Step) -> Range<u64> {
        let calls = if step.is_single { self.plan.network.shape(tensor)[0] } else { 1 };
        let len = self.plan.program.layouts[tensor].bytes() / calls;
        let range = self.memory.allocate_tensor(len as u64, self.resident.values().cloned());
        self.resident.insert(tensor, range.clone());
        range
    }
}
