//! Sends batches through the parts. Each part has a thread, so different engines work on different batches at once.

use super::job::Plan;
use super::parts::{self, Part, Visit};
use super::stations::Stations;
use outboard_dataset::Samples;
use outboard_onnx::{TensorId, Values};
use outboard_protocol::{Call, Run};
use outboard_transport::{Connection, Error};
use std::collections::BTreeMap;
use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};

/// What one step has cost.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub launches: u64,
    pub nanos: u64,
    /// The rest of the time of its calls.
    pub transfer_nanos: u64,
    pub bytes: u64,
    pub cycles: u64,
}

pub struct Timing {
    /// From the first input to the last output.
    pub elapsed: Duration,
    pub steps: Vec<Tally>,
}

struct Batch {
    /// The last batch is filled up with zeros, whose results are dropped.
    samples: usize,
    tensors: BTreeMap<TensorId, Vec<u8>>,
}

fn call(
    engine: &mut dyn Connection,
    call: &Call,
    mut input: &[u8],
    output: &mut Vec<u8>,
    tally: &mut Tally,
) -> Result<(), Error> {
    let started = Instant::now();
    let done = engine.start(call, &mut input)?;
    engine.finish(call, output)?;
    tally.launches += 1;
    tally.cycles += done.cycles;
    tally.nanos += done.nanos;
    tally.transfer_nanos += (started.elapsed().as_nanos() as u64).saturating_sub(done.nanos);
    tally.bytes += Run::bytes(&call.writes) + Run::bytes(&call.reads);
    Ok(())
}

impl Visit {
    fn run(&self, engine: &mut dyn Connection, batch: &mut Batch, tally: &mut Tally) -> Result<(), Error> {
        let (joined, mut output);
        let input = if let [only] = &self.sends[..] {
            &batch.tensors[only]
        } else {
            joined = self.sends.iter().map(|tensor| &batch.tensors[tensor][..]).collect::<Vec<_>>().concat();
            &joined
        };
        let [sent, received] = [&self.call.writes, &self.call.reads].map(|runs| Run::bytes(runs) as usize);
        output = Vec::with_capacity(received);
        if self.is_single {
            let mut samples = input.chunks(sent.max(1)).take(batch.samples);
            samples.try_for_each(|sample| call(engine, &self.call, sample, &mut output, tally))?;
            output.resize(input.len() / sent.max(1) * received, 0);
        } else {
            call(engine, &self.call, input, &mut output, tally)?;
        }
        batch.tensors.extend(self.receives.map(|tensor| (tensor, output)));
        Ok(())
    }
}

impl Part<'_> {
    fn run(&self, mut batch: Batch, tallies: &mut [Tally]) -> Result<Batch, String> {
        let engine = &mut **self.station.engine();
        for (visit, tally) in self.visits.iter().zip(tallies) {
            visit.run(engine, &mut batch, tally).map_err(|why| self.station.failure(why))?;
        }
        batch.tensors.retain(|tensor, _| self.kept.contains(tensor));
        Ok(batch)
    }

    /// Drivers compile at the first launch, and memory is mapped at its first use. Neither is a layer's time.
    fn warm_up(&self) -> Result<(), String> {
        for visit in self.visits.iter().filter(|visit| !visit.is_single) {
            let launch = Call { launch: visit.call.launch.clone(), ..Call::default() };
            let done = call(&mut **self.station.engine(), &launch, &[], &mut Vec::new(), &mut Tally::default());
            done.map_err(|why| self.station.failure(why))?;
        }
        Ok(())
    }
}

/// Runs the first `count` samples. `deliver` gets each batch's number of samples and its outputs, in order.
pub fn run(
    plan: &Plan,
    stations: &Stations,
    (samples, count): (&Samples, usize),
    deliver: &mut dyn FnMut(usize, Vec<Values>),
) -> Result<Timing, String> {
    let (parts, layouts, input) = (parts::load(plan, stations)?, &plan.program.layouts, plan.network.inputs[0]);
    if count > plan.batch {
        parts.iter().try_for_each(Part::warm_up)?;
    }
    let mut tallies: Vec<_> = parts.iter().map(|part| vec![Tally::default(); part.visits.len()]).collect();
    let (size, started) = (samples.size(), Instant::now());
    let mut values = vec![0.0; plan.batch * size];
    let mut batches = (0..count).step_by(plan.batch).map(|first| {
        let len = plan.batch.min(count - first);
        (0..len).try_for_each(|at| samples.fill(first + at, &mut values[at * size..][..size]))?;
        values[len * size..].fill(0.0);
        Ok(Batch { samples: len, tensors: [(input, layouts[input].encode(&values))].into() })
    });
    let mut finish = |batch: Result<Batch, String>| {
        let Batch { samples, tensors } = batch?;
        deliver(samples, plan.network.outputs.iter().map(|output| layouts[*output].decode(&tensors[output])).collect());
        Ok::<(), String>(())
    };
    if let ([only], [tallies]) = (&parts[..], &mut tallies[..]) {
        // Handing a small batch to another thread would take longer than computing it.
        batches.try_for_each(|batch| finish(batch.and_then(|batch| only.run(batch, tallies))))?;
    } else {
        // An error travels in place of its batch. Once the end hangs up, each thread before it does too.
        std::thread::scope(|scope| {
            let (first, mut queue) = sync_channel(1);
            scope.spawn(move || batches.try_for_each(|batch| first.send(batch).ok()));
            for (part, tallies) in parts.iter().zip(&mut tallies) {
                let (onwards, next) = sync_channel(1);
                let arrivals = std::mem::replace(&mut queue, next);
                scope.spawn(move || {
                    let mut has_failed = false;
                    while let (false, Ok(batch)) = (has_failed, arrivals.recv()) {
                        let batch = batch.and_then(|batch| part.run(batch, tallies));
                        has_failed = batch.is_err() | onwards.send(batch).is_err();
                    }
                });
            }
            queue.into_iter().try_for_each(finish)
        })?;
    }
    Ok(Timing { elapsed: started.elapsed(), steps: tallies.concat() })
}
