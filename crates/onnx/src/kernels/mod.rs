//! Gives each tensor its layout, and each layer its kernel.

mod functions;
mod maps;
mod single;
mod sums;
mod weighted;
mod windows;
mod writer;

use crate::error::LoweringError;
use crate::fixed::{FixedSum, Format};
use crate::layout::Layout;
use crate::network::{Function, Kind, Layer, Network, Pooling, TensorId};
use outboard_ir::Kernel;
use std::ops::Range;
use writer::{View, Writer};

/// What one of a kernel's arrays stands for.
#[derive(Clone)]
pub enum Argument {
    Input(TensorId),
    Output(TensorId),
    /// Little-endian, in the array's own layout.
    Constant(Vec<u8>),
    Temporary,
}

#[derive(Clone)]
pub struct Step {
    pub layers: Range<usize>,
    pub text: String,
    /// One for each of the kernel's arrays.
    pub arguments: Vec<Argument>,
    /// Whether the kernel takes one sample: one slice along the first axis of its input and its output.
    pub is_single: bool,
}

#[derive(Clone, Copy)]
pub struct Lowering<'a> {
    /// For fixed point, the greatest magnitude that the samples gave each tensor.
    pub magnitudes: Option<&'a [f32]>,
    /// The layers that go into kernels for a single sample. They have plain loops and dense arrays, and layers that
    /// follow each other share a kernel.
    pub single: &'a [bool],
    /// Whether sums of floats use fused multiply-add.
    pub has_fma: bool,
}

pub struct Program {
    pub steps: Vec<Step>,
    /// For each tensor. Only those of the steps' inputs and outputs mean anything.
    pub layouts: Vec<Layout>,
}

struct Lowerer<'a> {
    network: &'a Network,
    lowering: Lowering<'a>,
    layouts: Vec<Layout>,
    /// The tensors that kernels for a single sample read.
    must_be_dense: Vec<bool>,
    writer: Writer,
}

impl Step {
    pub fn kernel(&self) -> Result<Kernel, outboard_ir::ParseError> {
        outboard_ir::parse(&self.text)
    }
}

impl Program {
    pub fn new(network: &Network, lowering: Lowering) -> Result<Program, LoweringError> {
        let format = |is_integer: bool| if is_integer { Format::Integer } else { Format::Float };
        let layouts = network.tensors.iter().map(|tensor| Layout::dense(format(tensor.is_integer), &tensor.shape));
        let must_be_dense = vec![false; network.tensors.len()];
        let mut lowerer =
            Lowerer { network, lowering, layouts: layouts.collect(), must_be_dense, writer: Writer::default() };
        let is_single = |at: usize| lowering.single.get(at) == Some(&true);
        for (at, layer) in network.layers.iter().enumerate() {
            lowerer.must_be_dense[layer.inputs[0]] |= is_single(at);
        }
        network.inputs.iter().for_each(|input| lowerer.layouts[*input].format = lowerer.calibrated(*input));
        let (uses, mut steps, mut first) = (network.uses(), Vec::new(), 0);
        let goes_on = |at: usize| {
            let follows = |next: &Layer| next.inputs[0] == network.layers[at - 1].output && uses[next.inputs[0]] == 1;
            is_single(at - 1) && is_single(at) && follows(&network.layers[at])
        };
        for end in (1..=network.layers.len()).filter(|end| !goes_on(*end)) {
            let layers = &network.layers[first..end];
            let name = if is_single(first) { lowerer.single(layers)? } else { lowerer.layer(&layers[0]) };
            let (text, arguments) = std::mem::take(&mut lowerer.writer).finish(name);
            steps.push(Step { layers: first..end, text, arguments, is_single: is_single(first) });
            first = end;
        }
        Ok(Program { steps, layouts: lowerer.layouts })
    }
}

impl Lowerer<'_> {
    /// Writes the layer, and gives a name for its kernel.
    fn layer(&mut self, layer: &Layer) -> &'static str {
        match &layer.kind {
            Kind::Conv { window, groups } => self.weighted(layer, window, *groups),
            Kind::Pool { window, pooling } => self.pool(layer, window, *pooling),
            Kind::MatMul => self.product(layer),
            Kind::Mean(axes) => self.mean(layer, axes),
            Kind::Softmax { axes, is_log } => self.softmax(layer, axes, *is_log),
            Kind::Map(function) => self.map(layer, *function),
            Kind::Concat(axis) => self.concat(layer, *axis),
            Kind::Reshape => self.reshape(layer),
            Kind::Pick(courses) => self.pick(layer, courses),
        }
    }

    fn calibrated(&self, tensor: TensorId) -> Format {
        match self.lowering.magnitudes {
            _ if self.network.tensors[tensor].is_integer => Format::Integer,
            Some(magnitudes) => Format::for_samples(magnitudes[tensor]),
            None => Format::Float,
        }
    }

    /// For a layer with constant weights and an input in fixed point.
    fn fixed_sum(&self, layer: &Layer) -> Option<FixedSum> {
        let formats = (self.layouts[layer.inputs[0]].format, self.calibrated(layer.output));
        let (Kind::Conv { .. }, [_, weights, bias], (Format::Fixed(input), Format::Fixed(output))) =
            (&layer.kind, &layer.inputs[..], formats)
        else {
            return None;
        };
        Some(FixedSum::new(self.network.floats(*weights)?, self.network.floats(*bias)?, input, output))
    }

    fn output_format(&self, layer: &Layer) -> Format {
        let (given, own) = (self.layouts[layer.inputs[0]].format, self.calibrated(layer.output));
        let only_selects = matches!(
            layer.kind,
            Kind::Reshape | Kind::Pick(_) | Kind::Map(Function::Copy) | Kind::Pool { pooling: Pooling::Max, .. }
        );
        match (given, own) {
            (Format::Fixed(given), Format::Fixed(own)) if only_selects => Format::Fixed(given.min(own)),
            // What was computed in floats is not rounded just to be handed out.
            (_, Format::Fixed(_)) if self.network.outputs.contains(&layer.output) => Format::Float,
            _ => own,
        }
    }

    fn input(&mut self, name: &str, tensor: TensorId) -> View {
        let constant = self.network.tensors[tensor].constant.as_ref();
        let argument = constant.map_or(Argument::Input(tensor), |known| Argument::Constant(known.values.to_bytes()));
        self.writer.view("in", name, &self.layouts[tensor], argument)
    }

    /// `layout` is used unless the tensor must be dense.
    fn output_as(&mut self, layer: &Layer, layout: Layout) -> View {
        let is_dense = self.must_be_dense[layer.output];
        self.layouts[layer.output] = if is_dense { Layout::dense(layout.format, &layout.shape) } else { layout };
        self.writer.view("out", "result", &self.layouts[layer.output], Argument::Output(layer.output))
    }

    /// Its axes keep the order that they have in the first of `like` with as many.
    fn output(&mut self, layer: &Layer, like: &[View]) -> View {
        let dense = Layout::dense(self.output_format(layer), self.network.shape(layer.output));
        let model = like.iter().map(|view| &view.layout).find(|layout| layout.order.len() == dense.order.len());
        self.output_as(layer, Layout { order: model.unwrap_or(&dense).order.clone(), ..dense })
    }

    fn multiply_add(&self, a: &str, b: &str, sum: &str) -> String {
        if self.lowering.has_fma { format!("fma({a}, {b}, {sum})") } else { format!("{sum} + {a} * {b}") }
    }

    /// The cell for a sum of floats: the result's own if that is a float.
    fn float_cell(&mut self, result: &View, subscripts: &[String], loops: &[(String, usize)]) -> String {
        if result.layout.format == Format::Float {
            return result.at(subscripts);
        }
        self.writer.own_cell("sum", outboard_ir::Type::F32, loops)
    }
}
