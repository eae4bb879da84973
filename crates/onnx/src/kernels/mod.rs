//! Gives each tensor its layout, and each layer its kernel.

mod functions;
mod lowerer;
mod maps;
mod pooling;
mod single_sample;
mod sums;
mod weighted;
mod windows;
mod writer;

pub use lowerer::Lowering;
pub use writer::Argument;

use crate::error::LoweringError;
use crate::layout::Layout;
use crate::network::{Kind, Layer, Network};
use lowerer::Lowerer;
use outboard_ir::Kernel;
use std::ops::Range;

#[derive(Clone)]
pub struct Step {
    pub layers: Range<usize>,
    pub kernel: Kernel,
    /// One for each of the kernel's arrays.
    pub arguments: Vec<Argument>,
    /// Whether the kernel takes one sample: one slice along the first axis of its input and its output.
    pub is_single: bool,
}

pub struct Program {
    pub steps: Vec<Step>,
    /// For each tensor. Only those of the steps' inputs and outputs mean anything.
    pub layouts: Vec<Layout>,
}

impl Program {
    pub fn new(network: &Network, lowering: Lowering) -> Result<Program, LoweringError> {
        let mut lowerer = Lowerer::new(network, lowering);
        let uses = network.uses();
        let shares_previous_kernel = |at: usize| {
            let follows = |next: &Layer| next.inputs[0] == network.layers[at - 1].output && uses[next.inputs[0]] == 1;
            lowering.is_single(at - 1) && lowering.is_single(at) && follows(&network.layers[at])
        };
        let (mut steps, mut first) = (Vec::new(), 0);
        for end in (1..=network.layers.len()).filter(|end| !shares_previous_kernel(*end)) {
            let (layers, is_single) = (&network.layers[first..end], lowering.is_single(first));
            let name = if is_single {
                single_sample::layers(&mut lowerer, layers)?;
                "layers"
            } else {
                write_layer(&mut lowerer, &layers[0]);
                kernel_name(&layers[0].kind)
            };
            let (kernel, arguments) = std::mem::take(&mut lowerer.writer).finish(name)?;
            steps.push(Step { layers: first..end, kernel, arguments, is_single });
            first = end;
        }
        Ok(Program { steps, layouts: lowerer.layouts })
    }
}

fn write_layer(lowerer: &mut Lowerer, layer: &Layer) {
    match &layer.kind {
        Kind::Conv { window, groups } => weighted::weighted(lowerer, layer, window, *groups),
        Kind::Pool { window, pooling } => pooling::pool(lowerer, layer, window, *pooling),
        Kind::MatMul => sums::product(lowerer, layer),
        Kind::Mean(axes) => sums::mean(lowerer, layer, axes),
        Kind::Softmax { axes, is_log } => sums::softmax(lowerer, layer, axes, *is_log),
        Kind::Map(function) => maps::map(lowerer, layer, *function),
        Kind::Concat(axis) => maps::concat(lowerer, layer, *axis),
        Kind::Reshape => maps::reshape(lowerer, layer),
        Kind::Rearrange(sources) => maps::rearrange(lowerer, layer, sources),
    }
}

fn kernel_name(kind: &Kind) -> &'static str {
    match kind {
        Kind::Conv { window, .. } if window.is_empty() => "dense",
        Kind::Conv { .. } => "convolution",
        Kind::Pool { .. } => "pool",
        Kind::MatMul => "product",
        Kind::Mean(_) => "mean",
        Kind::Softmax { .. } => "softmax",
        Kind::Map(_) => "elementwise",
        Kind::Concat(_) => "concatenate",
        Kind::Reshape => "reshape",
        Kind::Rearrange(_) => "rearrange",
    }
}
