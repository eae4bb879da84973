//! What the kernels of all layers share: the choice of each tensor's format and layout.

use super::writer::{Argument, Loop, View, Writer};
use crate::fixed::{FixedSum, Format};
use crate::layout::Layout;
use crate::network::{Function, Kind, Layer, Network, Pooling, TensorId};
use outboard_ir::{Cell, Expr, Index, Type};

/// How a network is to be turned into kernels.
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

impl Lowering<'_> {
    pub(super) fn is_single(&self, layer: usize) -> bool {
        self.single.get(layer) == Some(&true)
    }

    pub(super) fn multiply_add(&self, a: Expr, b: Expr, sum: Expr) -> Expr {
        if self.has_fma { a.fma(b, sum) } else { sum + a * b }
    }
}

pub struct Lowerer<'a> {
    pub network: &'a Network,
    pub lowering: Lowering<'a>,
    /// For each tensor. The kernel that computes one decides its layout.
    pub layouts: Vec<Layout>,
    /// The tensors that kernels for a single sample read.
    pub must_be_dense: Vec<bool>,
    /// The kernel that is being written.
    pub writer: Writer,
}

impl<'a> Lowerer<'a> {
    pub fn new(network: &'a Network, lowering: Lowering<'a>) -> Lowerer<'a> {
        let format = |is_integer: bool| if is_integer { Format::Integer } else { Format::Float };
        let layouts = network.tensors.iter().map(|tensor| Layout::dense(format(tensor.is_integer), &tensor.shape));
        let mut must_be_dense = vec![false; network.tensors.len()];
        for (at, layer) in network.layers.iter().enumerate() {
            must_be_dense[layer.inputs[0]] |= lowering.is_single(at);
        }
        let mut lowerer =
            Lowerer { network, lowering, layouts: layouts.collect(), must_be_dense, writer: Writer::default() };
        network.inputs.iter().for_each(|input| lowerer.layouts[*input].format = lowerer.calibrated(*input));
        lowerer
    }

    fn calibrated(&self, tensor: TensorId) -> Format {
        match self.lowering.magnitudes {
            _ if self.network.tensors[tensor].is_integer => Format::Integer,
            Some(magnitudes) => Format::for_samples(magnitudes[tensor]),
            None => Format::Float,
        }
    }

    /// For a layer with constant weights and an input in fixed point.
    pub fn fixed_sum(&self, layer: &Layer) -> Option<FixedSum> {
        let formats = (self.layouts[layer.inputs[0]].format, self.calibrated(layer.output));
        let (Kind::Conv { .. }, [_, weights, bias], (Format::Fixed(input), Format::Fixed(output))) =
            (&layer.kind, &layer.inputs[..], formats)
        else {
            return None;
        };
        Some(FixedSum::new(self.network.floats(*weights)?, self.network.floats(*bias)?, input, output))
    }

    pub fn output_format(&self, layer: &Layer) -> Format {
        let (given, own) = (self.layouts[layer.inputs[0]].format, self.calibrated(layer.output));
        let only_selects = matches!(
            layer.kind,
            Kind::Reshape | Kind::Rearrange(_) | Kind::Map(Function::Copy) | Kind::Pool { pooling: Pooling::Max, .. }
        );
        match (given, own) {
            (Format::Fixed(given), Format::Fixed(own)) if only_selects => Format::Fixed(given.min(own)),
            // What was computed in floats is not rounded just to be handed out.
            (_, Format::Fixed(_)) if self.network.outputs.contains(&layer.output) => Format::Float,
            _ => own,
        }
    }

    pub fn input(&mut self, name: &str, tensor: TensorId) -> View {
        let constant = self.network.tensors[tensor].constant.as_ref();
        let argument = constant.map_or(Argument::Input(tensor), |known| Argument::Constant(known.values.to_bytes()));
        self.writer.view(name, &self.layouts[tensor], argument)
    }

    /// `layout` is used unless the tensor must be dense.
    pub fn output_as(&mut self, layer: &Layer, layout: Layout) -> View {
        let is_dense = self.must_be_dense[layer.output];
        self.layouts[layer.output] = if is_dense { Layout::dense(layout.format, &layout.shape) } else { layout };
        self.writer.view("result", &self.layouts[layer.output], Argument::Output(layer.output))
    }

    /// Its axes keep the order that they have in the first of `like` with as many.
    pub fn output(&mut self, layer: &Layer, like: &[View]) -> View {
        let dense = Layout::dense(self.output_format(layer), self.network.shape(layer.output));
        let model = like.iter().map(|view| &view.layout).find(|layout| layout.order.len() == dense.order.len());
        self.output_as(layer, Layout { order: model.unwrap_or(&dense).order.clone(), ..dense })
    }

    /// The cell for a sum of floats: the result's own if that is a float.
    pub fn float_cell(&mut self, result: &View, subscripts: &[Index], loops: &[Loop]) -> Cell {
        if result.layout.format == Format::Float {
            return result.at(subscripts);
        }
        self.writer.cell_per_point("sum", Type::F32, loops)
    }
}
