//! Cuts a program into parts that each stay on one engine, and loads them there.
//!
//! An engine's memory holds its weights, and after them the tensors of whichever of its parts is running.

use super::job::Plan;
use super::stations::{Station, Stations};
use outboard_onnx::{Argument, Step, TensorId, printable};
use outboard_planner::Engine;
use outboard_protocol::{Call, Launch, Run};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const ALIGNMENT: u64 = 64;

/// One step on its engine.
pub struct Visit {
    pub call: Call,
    /// The tensors that the call's writes and its read stand for.
    pub sends: Vec<TensorId>,
    pub receives: Option<TensorId>,
    /// Whether the call is made once for each sample.
    pub is_single: bool,
}

pub struct Part<'a> {
    pub station: &'a Station,
    pub visits: Vec<Visit>,
    /// The tensors that are still needed after it.
    pub kept: BTreeSet<TensorId>,
}

fn inputs(step: &Step) -> impl Iterator<Item = TensorId> {
    step.arguments
        .iter()
        .filter_map(|argument| if let Argument::Input(tensor) = argument { Some(*tensor) } else { None })
}

fn run(place: &Range<u64>) -> Option<Run> {
    (!place.is_empty()).then(|| Run { start: place.start, len: place.end - place.start, gap: 0, count: 1 })
}

/// The first gap from `start` on that is large enough. Using memory again keeps it in the caches.
fn room(taken: &BTreeMap<TensorId, Range<u64>>, mut start: u64, len: u64) -> Range<u64> {
    let mut taken: Vec<&Range<u64>> = taken.values().collect();
    taken.sort_by_key(|place| place.start);
    for place in taken {
        if place.start < start + len {
            start = start.max(place.end.next_multiple_of(ALIGNMENT));
        }
    }
    start..start + len
}

#[derive(Default)]
struct Memory<'a> {
    constants: Vec<(Run, &'a [u8])>,
    /// Where the next constant goes.
    next: u64,
    /// What the tensors take, after all the constants.
    tensors: Range<u64>,
}

impl<'a> Memory<'a> {
    fn add_constant(&mut self, bytes: &'a [u8]) -> u64 {
        let place = self.next..self.next + bytes.len() as u64;
        self.constants.extend(run(&place).map(|run| (run, bytes)));
        self.next = place.end.next_multiple_of(ALIGNMENT);
        place.start
    }

    fn upload(&self, station: &Station) -> Result<(), String> {
        let (bytes, most) = (self.tensors.end.max(ALIGNMENT), station.about.memory_bytes);
        if bytes > most {
            let (name, bytes, most) = (&station.name, bytes >> 10, most >> 10);
            return Err(format!("the layers on {name} need {bytes} KiB, and it has {most}: try a smaller --batch"));
        }
        let engine = &mut *station.engine();
        let reserve = (Call { reserve: Some(bytes), ..Call::default() }, &[][..]);
        let writes = self.constants.iter().map(|(run, bytes)| (Call { writes: vec![*run], ..Call::default() }, *bytes));
        for (call, mut bytes) in [reserve].into_iter().chain(writes) {
            let done = engine.start(&call, &mut bytes).and_then(|_| engine.finish(&call, &mut std::io::sink()));
            done.map_err(|why| station.failure(why))?;
        }
        Ok(())
    }
}

fn part<'a, 'p>(
    plan: &'p Plan,
    own: Range<usize>,
    station: &'a Station,
    memory: &mut Memory<'p>,
) -> Result<Part<'a>, String> {
    let steps = &plan.program.steps;
    let kept: BTreeSet<TensorId> =
        steps[own.end..].iter().flat_map(inputs).chain(plan.network.outputs.clone()).collect();
    let (mut resident, mut visits) = (BTreeMap::new(), Vec::new());
    for (step, number) in steps[own.clone()].iter().zip(own.clone()) {
        let key = station.define(&step.text).map_err(|why| {
            let name = printable(&plan.network.layers[step.layers.start].origins[0].name);
            format!("{} cannot run {name}: {why}", station.name)
        })?;
        let (mut call, mut bases, mut sends, mut receives) = (Call::default(), Vec::new(), Vec::new(), None);
        for argument in &step.arguments {
            bases.push(match argument {
                Argument::Temporary => 0,
                Argument::Constant(bytes) => memory.add_constant(bytes),
                Argument::Input(tensor) | Argument::Output(tensor) if !resident.contains_key(tensor) => {
                    let samples = if step.is_single { plan.network.shape(*tensor)[0] } else { 1 };
                    let len = plan.program.layouts[*tensor].bytes() / samples;
                    let place = room(&resident, memory.tensors.start, len as u64);
                    if let Argument::Input(_) = argument {
                        call.writes.extend(run(&place));
                        sends.push(*tensor);
                    } else if kept.contains(tensor) {
                        call.reads.extend(run(&place));
                        receives = Some(*tensor);
                    }
                    memory.tensors.end = memory.tensors.end.max(place.end);
                    resident.entry(*tensor).or_insert(place).start
                }
                Argument::Input(tensor) | Argument::Output(tensor) => resident[tensor].start,
            } as i64);
        }
        resident.retain(|tensor, _| steps[number + 1..own.end].iter().flat_map(inputs).any(|input| input == *tensor));
        call.launch = Some(Launch { key, bases, ..Launch::default() });
        visits.push(Visit { call, sends, receives, is_single: step.is_single });
    }
    Ok(Part { station, visits, kept })
}

/// Replaces whatever the engines had in their memories.
pub fn load<'a>(plan: &Plan, stations: &'a Stations) -> Result<Vec<Part<'a>>, String> {
    let (steps, mut memories) = (&plan.program.steps, BTreeMap::<Engine, Memory>::new());
    for step in steps {
        let tensors = &mut memories.entry(plan.place(step)).or_default().tensors;
        for argument in &step.arguments {
            if let Argument::Constant(bytes) = argument {
                tensors.start += (bytes.len() as u64).next_multiple_of(ALIGNMENT);
                tensors.end = tensors.start;
            }
        }
    }
    let (mut parts, mut first) = (Vec::new(), 0);
    for together in steps.chunk_by(|a, b| plan.place(a) == plan.place(b) && !a.is_single && !b.is_single) {
        let (place, own) = (plan.place(&together[0]), first..first + together.len());
        first = own.end;
        parts.push(part(plan, own, stations.at(place), memories.entry(place).or_default())?);
    }
    memories.iter().try_for_each(|(place, memory)| memory.upload(stations.at(*place))).and(Ok(parts))
}
