//! The kernels that a model's placement gives the FPGA, with data to try them on.

use super::job::{Job, Plan, bindings};
use super::options::{Precision, Setup};
use super::pipeline;
use super::place::rule;
use super::stations::Stations;
use outboard_dataset::npy_header;
use outboard_ir::{Arguments, Array, Kernel};
use outboard_onnx::{Argument, Model, Network, Step, TensorId, Values, elements};
use outboard_planner::Engine;
use outboard_synth::Subject;
use std::path::{Path, PathBuf};

pub fn cells(bytes: &[u8], array: &Array) -> Vec<u64> {
    bytes.chunks(array.ty.bytes()).map(|cell| cell.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte))).collect()
}

/// The tensors that a step reads and writes, in that order.
fn ends(step: &Step) -> impl Iterator<Item = TensorId> {
    step.arguments.iter().filter_map(|argument| match argument {
        Argument::Input(tensor) | Argument::Output(tensor) => Some(*tensor),
        _ => None,
    })
}

/// One random input for the model.
fn noise(model: &Model, setup: &Setup) -> Result<tempfile::NamedTempFile, String> {
    let lengths =
        bindings(model, setup)?.0.shape.iter().enumerate().map(|(axis, len)| len.or((axis == 0).then_some(1)));
    let shape: Vec<usize> =
        lengths.collect::<Option<_>>().ok_or("it leaves the size of its input open: name a sample input")?;
    let mut random = fastrand::Rng::with_seed(1);
    let values = Values::Floats((0..elements(&shape)?).map(|_| random.f32()).collect());
    let file = tempfile::NamedTempFile::new()
        .and_then(|file| std::fs::write(&file, [npy_header("<f4", &shape), values.to_bytes()].concat()).map(|()| file));
    file.map_err(|why| format!("a temporary file cannot be written: {why}"))
}

/// Without a placement, the dense layers go to the FPGA. Only the cores are used.
pub fn subjects(path: &Path, inputs: &[PathBuf], setup: &Setup) -> Result<Vec<Subject>, String> {
    let model = Model::read(path).map_err(|why| format!("{}: {why}", path.display()))?;
    let noise = inputs
        .is_empty()
        .then(|| noise(&model, setup))
        .transpose()
        .map_err(|why| format!("{}: {why}", path.display()))?;
    let inputs = noise.as_ref().map_or(inputs.into(), |file| vec![file.path().into()]);
    let mut setup = Setup { precision: Precision::Fix16, ..setup.clone() };
    let mut job = Job::open(path, &inputs, &setup)?;
    if setup.place.is_empty() {
        let has = |operator: &&str| {
            job.network.layers.iter().flat_map(|layer| &layer.origins).any(|own| own.operator == *operator)
        };
        setup.place =
            ["Gemm", "MatMul"].into_iter().filter(has).flat_map(|operator| rule(&format!("{operator}=fpga"))).collect();
        job = Job::open(path, &inputs, &setup)?;
    }
    let mut stations = Stations::new(&setup, None)?;
    let plan = job.planned(&setup, &mut stations)?;
    let outputs: Vec<_> = plan.program.steps.iter().filter(|step| step.is_single).flat_map(ends).collect();
    if outputs.is_empty() {
        return Err(format!("{}: no layer is placed on the FPGA; name some with --place", path.display()));
    }
    let (places, network) = (vec![Engine::Cpu; plan.places.len()], Network { outputs, ..plan.network });
    let (plan, mut values) = (Plan { network, places, ..plan }, Vec::new());
    pipeline::run(&plan, &stations, (&job.samples, 1), &mut |_, outputs| values = outputs)?;
    let subject = |(number, step): (usize, &Step)| {
        let all = values[2 * number].to_floats();
        let input = plan.program.layouts[plan.network.outputs[2 * number]].encode(&all[..all.len() / plan.batch]);
        let kernel = Kernel { name: format!("layers_{}", number + 1), ..step.kernel()? };
        let fill = |(array, argument): (&Array, &Argument)| match argument {
            Argument::Constant(bytes) => cells(bytes, array),
            Argument::Input(_) => cells(&input, array),
            _ => vec![0; array.cells(&[])],
        };
        let given =
            Arguments { arrays: kernel.arrays.iter().zip(&step.arguments).map(fill).collect(), ..Arguments::default() };
        let origin = if noise.is_some() {
            "the model's weights and a random input"
        } else {
            "the model's weights and its first input"
        };
        Ok(Subject { reference: kernel.clone(), kernel, given, results: None, origin })
    };
    plan.program.steps.iter().filter(|step| step.is_single).enumerate().map(subject).collect()
}
