//! Finds the range of each tensor, from which fixed point gets its scales.

use crate::engines::OpenEngines;
use crate::error::Error;
use crate::pipeline;
use crate::plan::Plan;
use crate::workload::Workload;
use outboard_onnx::TensorId;

/// How many of the inputs are used without `--calibrate`. A judgement: enough to come near each tensor's extremes, and a
/// small part of a long run. The scales, and so users' results and hardware, change with it.
const DEFAULT_SAMPLES: usize = 256;

/// The greatest magnitude that the samples give each tensor, when the network runs in floats.
pub fn magnitudes(workload: &Workload, engines: &OpenEngines) -> Result<Vec<f32>, Error> {
    let network = &workload.network;
    let results = network.layers.iter().map(|layer| layer.output);
    let watched: Vec<TensorId> = results.chain(network.inputs.iter().copied()).collect();
    let plan = Plan::in_floats(workload, &watched, &engines.host)?;
    let (samples, count) = match &workload.calibration {
        Some(samples) => (samples, samples.count()),
        None => (&workload.samples, workload.samples.count().min(DEFAULT_SAMPLES)),
    };

    let mut magnitudes = vec![0f32; network.tensors.len()];
    let mut are_finite = true;
    pipeline::run(&plan, engines, samples, count, &mut |batch| {
        for (&tensor, values) in watched.iter().zip(batch.outputs) {
            let mut values = values.floats().unwrap_or_default();
            if workload.has_batch_axis && network.shape(tensor).first() == Some(&workload.batch) {
                // What comes of the zeros that fill up the last batch must not count.
                values = &values[..values.len() / workload.batch * batch.samples];
            }
            are_finite &= values.iter().all(|value| value.is_finite());
            magnitudes[tensor] = values.iter().fold(magnitudes[tensor], |most, value| most.max(value.abs()));
        }
    })?;
    if are_finite { Ok(magnitudes) } else { Err(Error::CalibrationNotFinite) }
}
