//! Sends batches through the stages. Each stage has a thread, so different engines work on different batches at once.

use crate::engines::OpenEngines;
use crate::error::Error;
use crate::plan::Plan;
use crate::stages::{self, LoadedStep, Stage};
use outboard_dataset::Dataset;
use outboard_onnx::{TensorId, Values};
use outboard_protocol::{Call, StridedRange};
use outboard_transport::{self as transport, Connection};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

/// What the calls of one step have cost.
#[derive(Clone, Copy, Default)]
pub struct StepCounters {
    pub launches: u64,
    /// The time of the launches, by the engine's clock.
    pub compute_nanos: u64,
    /// The rest of the time of the calls.
    pub transfer_nanos: u64,
    pub bytes_moved: u64,
    /// Only hardware counts these.
    pub cycles: u64,
}

pub struct Timing {
    /// From the first input to the last output.
    pub elapsed: Duration,
    pub steps: Vec<StepCounters>,
}

pub struct FinishedBatch {
    /// How many samples it had. The last batch is filled up with zeros, whose results follow those of the samples.
    pub samples: usize,
    /// One for each of the network's outputs.
    pub outputs: Vec<Values>,
}

/// A batch between two stages.
struct Batch {
    samples: usize,
    tensors: BTreeMap<TensorId, Vec<u8>>,
}

/// Runs the first `count` samples. `deliver` gets the batches in order.
pub fn run(
    plan: &Plan,
    engines: &OpenEngines,
    samples: &Dataset,
    count: usize,
    deliver: &mut dyn FnMut(FinishedBatch),
) -> Result<Timing, Error> {
    let stages = stages::load(plan, engines)?;
    // For a single batch, warming up would double the time.
    if count > plan.batch {
        stages.iter().try_for_each(warm_up)?;
    }
    let mut counters: Vec<_> = stages.iter().map(|stage| vec![StepCounters::default(); stage.steps.len()]).collect();
    let started = Instant::now();
    let batches = read_batches(plan, samples, count);
    let mut finish = |batch: Batch| {
        let decode = |output: &TensorId| plan.program.layouts[*output].decode(&batch.tensors[output]);
        deliver(FinishedBatch { samples: batch.samples, outputs: plan.network.outputs.iter().map(decode).collect() });
    };
    if let [only] = &stages[..] {
        // Handing a small batch to another thread would take longer than computing it.
        for batch in batches {
            finish(run_stage(only, batch?, &mut counters[0])?);
        }
    } else {
        run_on_threads(&stages, &mut counters, batches, finish)?;
    }
    Ok(Timing { elapsed: started.elapsed(), steps: counters.concat() })
}

fn read_batches(plan: &Plan, samples: &Dataset, count: usize) -> impl Iterator<Item = Result<Batch, Error>> + Send {
    let input = plan.network.inputs[0];
    let size = samples.size();
    let mut values = vec![0.0; plan.batch * size];
    (0..count).step_by(plan.batch).map(move |first| {
        let len = plan.batch.min(count - first);
        for at in 0..len {
            samples.fill(first + at, &mut values[at * size..][..size])?;
        }
        values[len * size..].fill(0.0);
        Ok(Batch { samples: len, tensors: [(input, plan.program.layouts[input].encode(&values))].into() })
    })
}

/// An error travels down the queues in place of its batch. Once it has arrived, the last queue is dropped, and each
/// thread before it ends when it finds that nobody takes its batches.
fn run_on_threads(
    stages: &[Stage],
    counters: &mut [Vec<StepCounters>],
    mut batches: impl Iterator<Item = Result<Batch, Error>> + Send,
    mut finish: impl FnMut(Batch),
) -> Result<(), Error> {
    // One waiting batch is enough to keep the next stage busy.
    let new_queue = || sync_channel(1);
    std::thread::scope(|scope| {
        let (to_first, mut queue) = new_queue();
        scope.spawn(move || batches.try_for_each(|batch| to_first.send(batch).ok()));
        for (stage, counters) in stages.iter().zip(counters) {
            let (onwards, next_queue) = new_queue();
            let arrivals = std::mem::replace(&mut queue, next_queue);
            scope.spawn(move || serve_stage(stage, counters, arrivals, onwards));
        }
        queue.into_iter().try_for_each(|batch| batch.map(&mut finish))
    })
}

fn serve_stage(
    stage: &Stage,
    counters: &mut [StepCounters],
    arrivals: Receiver<Result<Batch, Error>>,
    onwards: SyncSender<Result<Batch, Error>>,
) {
    for batch in arrivals {
        let batch = batch.and_then(|batch| run_stage(stage, batch, counters));
        let has_failed = batch.is_err();
        if onwards.send(batch).is_err() || has_failed {
            break;
        }
    }
}

/// Drivers compile at the first launch, and memory is mapped at its first use. Neither is a layer's time.
fn warm_up(stage: &Stage) -> Result<(), Error> {
    for step in stage.steps.iter().filter(|step| !step.is_per_sample) {
        let launch = Call { launch: step.call.launch.clone(), ..Call::default() };
        let done = timed_call(&mut **stage.engine.lock(), &launch, &[], &mut Vec::new(), &mut StepCounters::default());
        done.map_err(|why| stage.engine.failure(why))?;
    }
    Ok(())
}

fn run_stage(stage: &Stage, mut batch: Batch, counters: &mut [StepCounters]) -> Result<Batch, Error> {
    // The stages of one engine use the same memory for their tensors, so the lock is held for all the steps.
    let connection = &mut **stage.engine.lock();
    for (step, counters) in stage.steps.iter().zip(counters) {
        run_step(connection, step, &mut batch, counters).map_err(|why| stage.engine.failure(why))?;
    }
    batch.tensors.retain(|tensor, _| stage.live_out.contains(tensor));
    Ok(batch)
}

fn run_step(
    connection: &mut dyn Connection,
    step: &LoadedStep,
    batch: &mut Batch,
    counters: &mut StepCounters,
) -> Result<(), transport::Error> {
    let bytes_of = |tensor: &TensorId| &batch.tensors[tensor][..];
    let input = match &step.sends[..] {
        [only] => Cow::Borrowed(bytes_of(only)),
        several => Cow::Owned(several.iter().map(bytes_of).collect::<Vec<_>>().concat()),
    };
    let received_per_call = StridedRange::bytes(&step.call.reads) as usize;
    let mut output = Vec::with_capacity(received_per_call);
    if step.is_per_sample {
        let sent_per_call = (StridedRange::bytes(&step.call.writes) as usize).max(1);
        for sample in input.chunks(sent_per_call).take(batch.samples) {
            timed_call(connection, &step.call, sample, &mut output, counters)?;
        }
        // The zeros that fill up the last batch are not sent, but the tensor must have its whole size.
        output.resize(input.len() / sent_per_call * received_per_call, 0);
    } else {
        timed_call(connection, &step.call, &input, &mut output, counters)?;
    }
    if let Some(tensor) = step.receives {
        batch.tensors.insert(tensor, output);
    }
    Ok(())
}

fn timed_call(
    connection: &mut dyn Connection,
    call: &Call,
    mut input: &[u8],
    output: &mut Vec<u8>,
    counters: &mut StepCounters,
) -> Result<(), transport::Error> {
    let started = Instant::now();
    let outcome = connection.start(call, &mut input)?;
    connection.finish(call, output)?;
    counters.launches += 1;
    counters.cycles += outcome.cycles;
    counters.compute_nanos += outcome.nanos;
    counters.transfer_nanos += (started.elapsed().as_nanos() as u64).saturating_sub(outcome.nanos);
    counters.bytes_moved += StridedRange::bytes(&call.writes) + StridedRange::bytes(&call.reads);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{example, planning};
    use outboard_planner::Engine;
    use outboard_protocol::{Definition, EngineInfo, LaunchOutcome};
    use std::io::{self, BufRead, Read, Write};

    type Hook = Box<dyn FnMut() -> io::Result<()> + Send>;

    /// An engine whose results are all zeros. It calls its hook whenever a batch arrives.
    struct Watched {
        about: EngineInfo,
        on_batch: Hook,
    }

    impl Connection for Watched {
        fn about(&self) -> &EngineInfo {
            &self.about
        }

        fn define(&mut self, _: &Definition) -> Result<u64, transport::Error> {
            Ok(1)
        }

        fn start(&mut self, call: &Call, _: &mut dyn BufRead) -> Result<LaunchOutcome, transport::Error> {
            if call.launch.is_some() && !call.writes.is_empty() {
                (self.on_batch)()?;
            }
            Ok(LaunchOutcome::default())
        }

        fn finish(&mut self, call: &Call, output: &mut dyn Write) -> Result<(), transport::Error> {
            io::copy(&mut io::repeat(0).take(StridedRange::bytes(&call.reads)), output)?;
            Ok(())
        }
    }

    /// Runs 500 samples through a stage on the cores and then one on the GPU. Gives each batch's number of samples.
    fn run_two_stages(batch: &str, on_cores: Hook, on_gpu: Hook) -> Result<Vec<usize>, Error> {
        let options = example::parse(&["--place=cpu,Softmax=gpu", "--batch", batch]).unwrap();
        let workload = example::open(&options)?;
        let mut engines = OpenEngines::new(&options.network, None)?;
        for (engine, on_batch) in [(Engine::Cpu, on_cores), (Engine::Gpu, on_gpu)] {
            let about = EngineInfo { memory_bytes: u64::MAX, ..EngineInfo::default() };
            engines.insert(engine, Box::new(Watched { about, on_batch }));
        }
        let plan = planning::plan(&workload, &options.network, &mut engines)?;
        let mut delivered = Vec::new();
        run(&plan, &engines, &workload.samples, 500, &mut |batch| delivered.push(batch.samples))?;
        Ok(delivered)
    }

    #[test]
    fn one_engine_takes_the_next_batch_while_another_has_this_one() {
        let (began, beginnings) = std::sync::mpsc::channel();
        let on_cores = move || began.send(()).map_err(io::Error::other);
        // The GPU holds on to the first batch until the cores have begun both.
        let mut awaited = 0..2;
        let on_gpu = move || {
            awaited.try_for_each(|_| beginnings.recv_timeout(Duration::from_secs(60)).map_err(io::Error::other))
        };
        assert_eq!(run_two_stages("300", Box::new(on_cores), Box::new(on_gpu)).unwrap(), [300, 200]);
    }

    #[test]
    fn a_failing_stage_ends_all_the_others() {
        let working = || -> Hook { Box::new(|| Ok(())) };
        let failing = || -> Hook { Box::new(|| Err(io::ErrorKind::BrokenPipe.into())) };
        let in_first = run_two_stages("10", failing(), working());
        assert!(matches!(in_first, Err(Error::EngineFailed { engine: Engine::Cpu, .. })));
        let in_last = run_two_stages("10", working(), failing());
        assert!(matches!(in_last, Err(Error::EngineFailed { engine: Engine::Gpu, .. })));
    }
}
