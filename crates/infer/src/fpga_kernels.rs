//! For `outboard synth`: the kernels that a model's placement gives the FPGA, with arguments to test them on.

use crate::bindings::BoundInputs;
use crate::engines::OpenEngines;
use crate::error::Error;
use crate::options::{NetworkOptions, Precision};
use crate::plan::{self, Plan};
use crate::rules::Rule;
use crate::workload::{Workload, read_model};
use crate::{pipeline, planning};
use outboard_dataset::{Element, npy_header};
use outboard_ir::{Arguments, Array, Kernel};
use outboard_onnx::{Argument, Network, Step, Values, elements};
use outboard_planner::Engine;
use outboard_user_io::InFile;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The operators that go to the FPGA if the user places none.
const DENSE_OPERATORS: [&str; 2] = ["Gemm", "MatMul"];

pub struct FpgaKernel {
    pub kernel: Kernel,
    /// The model's weights, and what the layers before make of the first input.
    pub arguments: Arguments,
}

/// Without inputs, a random one is used. No FPGA is opened: the arguments are computed on the cores.
pub fn fpga_kernels(model: &Path, inputs: &[PathBuf], options: &NetworkOptions) -> Result<Vec<FpgaKernel>, Error> {
    let random = inputs.is_empty().then(|| random_input(model, options)).transpose()?;
    let inputs = random.as_ref().map_or(inputs.into(), |file| vec![file.path().into()]);
    let mut options = NetworkOptions { precision: Precision::Fix16, ..options.clone() };
    let mut workload = Workload::open(model, &inputs, &options)?;
    if options.rules.is_empty() {
        // The rules decide which layers are fused, so the workload is made again.
        options.rules = dense_layers_on_fpga(&workload.network);
        workload = Workload::open(model, &inputs, &options)?;
    }
    let mut engines = OpenEngines::new(&options, None)?;
    let mut plan = planning::plan(&workload, &options, &mut engines)?;
    if fpga_steps(&plan.program.steps).next().is_none() {
        return Err(Error::NothingOnFpga { model: model.into() });
    }

    // The same kernels run on the cores, and deliver the one input of each of the FPGA's steps.
    plan.engines.fill(Engine::Cpu);
    plan.network.outputs = fpga_steps(&plan.program.steps).flat_map(plan::inputs).collect();
    let mut step_inputs = Vec::new();
    pipeline::run(&plan, &engines, &workload.samples, 1, &mut |batch| step_inputs = batch.outputs)?;

    let mut kernels = Vec::new();
    for (position, step) in fpga_steps(&plan.program.steps).enumerate() {
        let kernel = Kernel { name: format!("layers_{}", position + 1), ..step.kernel.clone() };
        let input = first_sample(&plan, position, &step_inputs[position]);
        kernels.push(FpgaKernel { arguments: arguments(&kernel, step, &input), kernel });
    }
    Ok(kernels)
}

/// Only the FPGA's steps take a single sample.
fn fpga_steps(steps: &[Step]) -> impl Iterator<Item = &Step> {
    steps.iter().filter(|step| step.is_single)
}

fn dense_layers_on_fpga(network: &Network) -> Vec<Rule> {
    let origins = || network.layers.iter().flat_map(|layer| &layer.origins);
    let present = DENSE_OPERATORS.into_iter().filter(|operator| origins().any(|origin| origin.operator == *operator));
    present.map(|operator| Rule { name: Some(operator.into()), engine: Engine::Fpga }).collect()
}

/// The bytes of the first sample in a batch of one of the plan's outputs.
fn first_sample(plan: &Plan, output: usize, batch: &Values) -> Vec<u8> {
    let values = batch.to_floats();
    plan.program.layouts[plan.network.outputs[output]].encode(&values[..values.len() / plan.batch])
}

fn arguments(kernel: &Kernel, step: &Step, input: &[u8]) -> Arguments {
    let cells = |(array, argument): (&Array, &Argument)| match argument {
        Argument::Constant(bytes) => array.ty.values_from_bytes(bytes),
        Argument::Input(_) => array.ty.values_from_bytes(input),
        Argument::Output(_) | Argument::Temporary => vec![0; array.cells(&[])],
    };
    Arguments { arrays: kernel.arrays.iter().zip(&step.arguments).map(cells).collect(), ..Arguments::default() }
}

/// A `.npy` file of values from 0 to 1. They are the same each time, and so is the hardware that is calibrated on them.
fn random_input(model_file: &Path, options: &NetworkOptions) -> Result<NamedTempFile, Error> {
    let model = read_model(model_file)?;
    let mut shape = BoundInputs::new(&model, &options.bind)?.data.shape.clone();
    if let Some(batch) = shape.first_mut() {
        batch.get_or_insert(1);
    }
    let shape: Option<Vec<usize>> = shape.into_iter().collect();
    let shape = shape.ok_or_else(|| Error::InputSizeOpen { model: model_file.into() })?;
    let count = elements(&shape).map_err(|why| InFile::new(model_file, why))?;
    let mut random = fastrand::Rng::with_seed(1);
    let values = Values::Floats((0..count).map(|_| random.f32()).collect());
    let file = NamedTempFile::new().map_err(Error::TemporaryFile)?;
    std::fs::write(&file, [npy_header(Element::F32, &shape), values.to_bytes()].concat())
        .map_err(Error::TemporaryFile)?;
    Ok(file)
}
