//! The kernels that a model's placement gives the FPGA, with data to try them on.

use super::job::{Job, Plan};
use super::options::Setup;
use super::pipeline;
use super::place::Place;
use super::stations::Stations;
use outboard_ir::Kernel;
use outboard_onnx::{Argument, Network, Step, TensorId};
use std::path::{Path, PathBuf};

/// One run of layers, for one sample.
pub struct Design {
    /// The name of its first node.
    pub name: String,
    pub kernel: Kernel,
    /// For each of the kernel's arrays, what it stands for. A constant has its bytes.
    pub arguments: Vec<Argument>,
    /// What the first of the inputs gives `x`, and what the cores then compute for `y`.
    pub sample: [Vec<u8>; 2],
}

/// The tensors that a step reads and writes, in that order.
fn ends(step: &Step) -> impl Iterator<Item = TensorId> {
    step.arguments.iter().filter_map(|argument| match argument {
        Argument::Input(tensor) | Argument::Output(tensor) => Some(*tensor),
        _ => None,
    })
}

/// `inputs` choose the scales, as in an inference. Only the cores are used.
pub fn designs(model: &Path, inputs: &[PathBuf], setup: &Setup) -> Result<Vec<Design>, String> {
    let (job, mut stations) = (Job::open(model, inputs, setup)?, Stations::new(setup)?);
    let plan = job.planned(setup, &mut stations)?;
    let outputs = plan.program.steps.iter().filter(|step| step.is_single).flat_map(ends).collect();
    let (places, network) = (vec![Place::Cpu; plan.places.len()], Network { outputs, ..plan.network });
    let (plan, mut values) = (Plan { network, places, ..plan }, Vec::new());
    pipeline::run(&plan, &stations, (&job.samples, 1), &mut |_, outputs| values = outputs)?;
    let bytes = |at: usize| {
        let all = values[at].to_floats();
        plan.program.layouts[plan.network.outputs[at]].encode(&all[..all.len() / plan.batch])
    };
    let design = |(number, step): (usize, &Step)| {
        let (name, sample) =
            (plan.network.layers[step.layers.start].origins[0].name.clone(), [0, 1].map(|end| bytes(2 * number + end)));
        Ok(Design { name, kernel: step.kernel()?, arguments: step.arguments.clone(), sample })
    };
    plan.program.steps.iter().filter(|step| step.is_single).enumerate().map(design).collect()
}

#[cfg(test)]
mod tests {
    use super::super::lenet;
    use super::*;
    use outboard_ir::{Arguments, interpret};

    #[test]
    fn the_end_of_lenet_is_one_kernel_that_recognises_the_first_digit() {
        let options = lenet(&["--place=/6/Conv=fpga,Gemm=fpga", "--precision=fix16"]);
        let designs = designs(&options.model, &options.inputs, &options.setup).unwrap();
        let [Design { name, kernel, arguments, sample: [x, y] }] = &designs[..] else { panic!("one was expected") };
        assert_eq!((&name[..], x.len(), y.len()), ("/6/Conv", 800, 20));
        let cells = |bytes: &[u8], size: usize| -> Vec<u64> {
            bytes.chunks(size).map(|cell| cell.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte))).collect()
        };
        let arrays = kernel.arrays.iter().zip(arguments).map(|(array, argument)| match argument {
            Argument::Constant(bytes) => cells(bytes, array.ty.bytes()),
            Argument::Input(_) => cells(x, 2),
            _ => vec![0; array.cells(&[])],
        });
        let mut given = Arguments { arrays: arrays.collect(), ..Arguments::default() };
        interpret(kernel, &mut given).unwrap();
        let scores = &given.arrays[kernel.arrays.iter().position(|array| array.name == "y").unwrap()];
        assert_eq!((scores, (0..10).max_by_key(|class| scores[*class] as i16)), (&cells(y, 2), Some(7)));
    }
}
