//! Layers between tensors of known shape.

use crate::constant::Constant;
use std::ops::Range;
use std::sync::Arc;

pub type TensorId = usize;

#[derive(Clone)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub is_integer: bool,
    pub constant: Option<Arc<Constant>>,
}

/// A node of the model.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub name: String,
    pub operator: String,
}

/// How a window moves along one axis.
#[derive(Clone, Copy, PartialEq)]
pub struct WindowAxis {
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The padding at each end.
    pub before: usize,
    pub after: usize,
}

/// Of operands that are broadcast to the output's shape.
#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Copy,
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Sqrt,
    Sigmoid,
    Tanh,
    /// `a * b + c`.
    ScaleShift,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pooling {
    Max,
    Average {
        counts_padding: bool,
    },
    /// Where each maximum came from. The maxima are the second input.
    Positions {
        is_column_major: bool,
    },
}

/// An input's subscript: `start`, plus `step` times the output's subscript on the axis `along`.
#[derive(Clone, Copy, PartialEq)]
pub struct SourceIndex {
    pub start: usize,
    pub step: isize,
    pub along: Option<usize>,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    /// The inputs are the data, the weights, the bias, and perhaps a tensor that is added to the result. A dense layer
    /// has a window without axes.
    Conv {
        window: Vec<WindowAxis>,
        groups: usize,
    },
    MatMul,
    Pool {
        window: Vec<WindowAxis>,
        pooling: Pooling,
    },
    /// The output keeps the axes, with length 1.
    Mean(Vec<usize>),
    Softmax {
        axes: Range<usize>,
        is_log: bool,
    },
    Map(Function),
    Concat(usize),
    Reshape,
    /// Transposes, slices and repeats.
    Rearrange(Vec<SourceIndex>),
}

/// The least and the greatest result of a convolution or a map.
#[derive(Clone, Copy, PartialEq)]
pub struct Clamp {
    pub least: f32,
    pub most: f32,
}

impl Clamp {
    pub const NONE: Clamp = Clamp { least: f32::NEG_INFINITY, most: f32::INFINITY };
}

#[derive(Clone)]
pub struct Layer {
    /// The nodes that it computes, in order.
    pub origins: Vec<Origin>,
    pub inputs: Vec<TensorId>,
    pub output: TensorId,
    pub(crate) kind: Kind,
    pub(crate) clamp: Clamp,
}

#[derive(Clone, Default)]
pub struct Network {
    pub tensors: Vec<Tensor>,
    /// Each comes after those that it needs.
    pub layers: Vec<Layer>,
    pub inputs: Vec<TensorId>,
    pub outputs: Vec<TensorId>,
}

impl WindowAxis {
    /// How many elements one window spans.
    pub fn reach(&self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }
}

impl Layer {
    pub fn has_weights(&self) -> bool {
        matches!(self.kind, Kind::Conv { .. } | Kind::MatMul)
    }
}

impl Network {
    pub fn shape(&self, tensor: TensorId) -> &[usize] {
        &self.tensors[tensor].shape
    }

    pub(crate) fn floats(&self, tensor: TensorId) -> Option<&[f32]> {
        self.tensors[tensor].constant.as_ref()?.values.floats()
    }

    pub(crate) fn add_constant(&mut self, constant: Arc<Constant>) -> TensorId {
        let (shape, is_integer) = (constant.shape.clone(), constant.values.integers().is_some());
        self.tensors.push(Tensor { shape, is_integer, constant: Some(constant) });
        self.tensors.len() - 1
    }

    /// The inputs of a layer that are not constants.
    pub fn variables<'a>(&'a self, layer: &'a Layer) -> impl Iterator<Item = TensorId> + 'a {
        layer.inputs.iter().copied().filter(|input| self.tensors[*input].constant.is_none())
    }

    /// Roughly how many loads, stores and operations the layer takes, counted as in a plain loop.
    pub fn work(&self, layer: &Layer) -> u64 {
        // A judgement: two loads, a product, a sum, and the loop's own count and branch.
        const PER_TERM: u64 = 6;
        let count = |tensor: TensorId| self.shape(tensor).iter().product::<usize>() as u64;
        let terms = match &layer.kind {
            Kind::Conv { .. } => self.shape(layer.inputs[1])[1..].iter().product(),
            Kind::MatMul => self.shape(layer.inputs[0]).last().copied().unwrap_or(1),
            Kind::Pool { window, .. } => window.iter().map(|axis| axis.taps).product(),
            _ => 1,
        };
        PER_TERM * (count(layer.output) * terms as u64).max(count(layer.inputs[0]))
    }

    /// For each tensor, how often layers and the caller read it.
    pub(crate) fn uses(&self) -> Vec<usize> {
        let mut uses = vec![0; self.tensors.len()];
        self.layers.iter().flat_map(|layer| &layer.inputs).chain(&self.outputs).for_each(|tensor| uses[*tensor] += 1);
        uses
    }

    /// Drops the layers that no output needs.
    pub fn prune(&mut self) {
        let mut is_needed = vec![false; self.tensors.len()];
        self.outputs.iter().for_each(|output| is_needed[*output] = true);
        for layer in self.layers.iter().rev() {
            if is_needed[layer.output] {
                layer.inputs.iter().for_each(|input| is_needed[*input] = true);
            }
        }
        self.layers.retain(|layer| is_needed[layer.output]);
    }

    /// Whether the first axis of the inputs counts samples that have no effect on each other, up to the outputs.
    pub fn keeps_samples_apart(&self) -> bool {
        let Some(&batch) = self.inputs.first().and_then(|input| self.shape(*input).first()) else { return false };
        let is_apart = |layer: &Layer| {
            let is_constant = |at: usize| self.tensors[layer.inputs[at]].constant.is_some();
            let output = self.shape(layer.output);
            // An operand is either in step with the samples, or the same for all of them.
            let is_aligned = |at: usize| match self.shape(layer.inputs[at]) {
                shape if is_constant(at) => shape.len() < output.len() || shape[0] == 1,
                shape => shape.len() == output.len() && shape[0] == output[0],
            };
            let leads = output.first().is_some_and(|len| len.is_multiple_of(batch));
            self.variables(layer).next().is_none()
                || leads
                    && match &layer.kind {
                        Kind::Conv { .. } => is_constant(1) && is_constant(2),
                        Kind::MatMul if output.len() == 2 => is_constant(1),
                        Kind::MatMul | Kind::Map(_) => (0..layer.inputs.len()).all(is_aligned),
                        Kind::Pool { pooling, .. } => !matches!(pooling, Pooling::Positions { .. }),
                        Kind::Mean(axes) => !axes.contains(&0),
                        Kind::Softmax { axes, .. } => axes.start > 0,
                        Kind::Concat(axis) => *axis > 0,
                        Kind::Reshape => true,
                        Kind::Rearrange(sources) => {
                            is_aligned(0) && sources[0] == SourceIndex { start: 0, step: 1, along: Some(0) }
                        }
                    }
        };
        batch > 0
            && self.layers.iter().all(is_apart)
            && self.outputs.iter().all(|output| self.shape(*output).first() == Some(&batch))
    }
}
