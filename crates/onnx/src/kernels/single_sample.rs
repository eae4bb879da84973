//! One kernel for a run of layers and a single sample, in fixed point, with the loops that a textbook would give.
//! Hardware is made from such kernels.

use super::lowerer::Lowerer;
use super::weighted::{encode_bias, encode_weights, fixed_result, fixed_step};
use super::windows::Window;
use super::writer::{Argument, Loop, View, Writer, clamped, counters_of, lens_of, nest, offset};
use crate::constant::dense_strides;
use crate::error::{LoweringError, SingleSampleProblem};
use crate::fixed::Format;
use crate::layout::Layout;
use crate::network::{Function, Kind, Layer, WindowAxis};
use outboard_ir::{Cond, Index, KernelBuilder, Op, Type};

/// The position of an element of `shape` among all its elements.
fn flat(subscripts: &[Index], shape: &[usize]) -> Index {
    offset(subscripts, &dense_strides(shape))
}

/// The loops over an array, and its subscripts in them. An axis of length 1 gets no loop, unless it is the first.
fn all_of(writer: &mut Writer, array: &View, stem: &str) -> (Vec<Loop>, Vec<Index>) {
    let (mut loops, mut subscripts) = (Vec::new(), Vec::new());
    for (number, axis) in writer.axes(stem, &array.layout.shape).into_iter().enumerate() {
        if number > 0 && axis.len == 1 {
            subscripts.push(0.into());
        } else {
            subscripts.push(axis.counter.into());
            loops.push(axis);
        }
    }
    (loops, subscripts)
}

impl Layer {
    /// Whether its kind of work can be part of a kernel for a single sample.
    pub fn suits_single_kernel(&self) -> bool {
        matches!(self.kind, Kind::Conv { groups: 1, .. } | Kind::Map(Function::Copy) | Kind::Reshape)
    }
}

pub fn layers(l: &mut Lowerer, layers: &[Layer]) -> Result<(), LoweringError> {
    let (network, input) = (l.network, layers[0].inputs[0]);
    let batch = network.inputs.first().and_then(|input| network.shape(*input).first());
    let refusal =
        |layer: &Layer, problem| LoweringError::SingleSample { layer: layer.origins[0].name.clone(), problem };
    for layer in layers {
        let has_samples = |tensor: usize| network.shape(tensor).len() > 1 && network.shape(tensor).first() == batch;
        if !layer.suits_single_kernel() {
            return Err(refusal(layer, SingleSampleProblem::UnsupportedLayer));
        } else if !has_samples(layer.inputs[0]) || !has_samples(layer.output) {
            return Err(refusal(layer, SingleSampleProblem::BatchNotFirst));
        }
    }
    let format @ Format::Fixed(_) = l.layouts[input].format else {
        return Err(refusal(&layers[0], SingleSampleProblem::InputNotFixed));
    };
    // A reshape moves nothing: the next layer reads the same array in its own way.
    let mut working: Vec<&Layer> = layers.iter().filter(|layer| layer.kind != Kind::Reshape).collect();
    working.extend(layers.last().filter(|_| working.is_empty()));
    let layout = Layout::dense(format, &network.shape(working[0].inputs[0])[1..]);
    let mut data = l.writer.view("x", &layout, Argument::Input(input));
    for (number, layer) in (1..).zip(&working) {
        l.layouts[layer.inputs[0]].format = data.layout.format;
        let shape = match layer.kind {
            Kind::Conv { .. } => &network.shape(layer.output)[1..],
            _ => &data.layout.shape,
        };
        let layout = Layout::dense(l.fixed_sum(layer).map_or(data.layout.format, |sum| sum.output()), shape);
        let result = if number == working.len() {
            let output = layers[layers.len() - 1].output;
            l.layouts[output].format = layout.format;
            l.writer.view("y", &layout, Argument::Output(output))
        } else {
            l.writer.view(&format!("h{number}"), &layout, Argument::Temporary)
        };
        match &layer.kind {
            Kind::Conv { window, .. } => weighted(l, layer, number, window, &data, &result),
            _ => clip(l, layer, &data, &result),
        }
        .map_err(|problem| refusal(layer, problem))?;
        data = result;
    }
    Ok(())
}

fn clip(l: &mut Lowerer, layer: &Layer, data: &View, result: &View) -> Result<(), SingleSampleProblem> {
    if (layer.clamp.least > 0.0 || layer.clamp.most < 0.0) && l.output_format(layer) != data.layout.format {
        return Err(SingleSampleProblem::ClipOutOfRange);
    }
    let (loops, at) = all_of(&mut l.writer, data, "i");
    l.writer.nest(&loops, |b| b.store(&result.at(&at), clamped(data.layout.format, data.at(&at).load(), layer.clamp)));
    Ok(())
}

/// `number` tells the layer's arrays from those of the kernel's other layers.
fn weighted(
    l: &mut Lowerer,
    layer: &Layer,
    number: usize,
    window_axes: &[WindowAxis],
    data: &View,
    result: &View,
) -> Result<(), SingleSampleProblem> {
    let (network, fixed) = (l.network, l.fixed_sum(layer).ok_or(SingleSampleProblem::VariableWeights)?);
    // `data` may have the shape that it had before a reshape.
    let (input_shape, filters) = (&network.shape(layer.inputs[0])[1..], network.shape(layer.inputs[1]));
    let values = |at: usize| network.floats(layer.inputs[at]).unwrap_or_default().to_vec();
    let (ty, bytes) = encode_weights(Some(fixed), values(1));
    let weights = l.writer.constant(&format!("weights{number}"), ty, filters, bytes);
    let (ty, bytes) = encode_bias(Some(fixed), values(2));
    let bias = l.writer.constant(&format!("bias{number}"), ty, &filters[..1], bytes);
    // As data, it lets one design serve any calibration.
    let shift = l.writer.constant(&format!("shift{number}"), Type::I8, &[], vec![fixed.shift as u8]);

    let unit = l.writer.new_loop("u", result.layout.shape[0]);
    let window = Window::new(&mut l.writer, window_axes, &result.layout.shape[1..]);
    let loops = [&[unit], &window.points[..]].concat();
    // The input is not padded. The taps that fall outside it are skipped.
    let mut is_inside = Vec::new();
    for ((position, axis), len) in window.position.iter().zip(window_axes).zip(&input_shape[1..]) {
        is_inside.extend((axis.before > 0).then(|| position.clone().at_least(0)));
        is_inside.extend((axis.after > 0).then(|| position.clone().at_most(*len as i64 - 1)));
    }
    let (terms, weight, value) = if window_axes.is_empty() {
        let (terms, from) = all_of(&mut l.writer, data, "k");
        let weight = weights.at([unit.counter.into(), flat(&counters_of(&terms), &lens_of(&terms))]);
        (terms, weight, data.at(&from))
    } else {
        let channel = l.writer.new_loop("c", input_shape[0]);
        let from = [vec![channel.counter.into()], window.position].concat();
        let value = match &data.layout.shape[..] {
            same if same == input_shape => data.at(&from),
            [_] => data.at(&[flat(&from, input_shape)]),
            _ => return Err(SingleSampleProblem::AfterReshape),
        };
        let terms = [&[channel], &window.taps[..]].concat();
        let weight = weights.at(counters_of(&[&[unit], &terms[..]].concat()));
        (terms, weight, value)
    };

    let sum = l.writer.cell_per_point(&format!("sum{number}"), fixed.ty, &loops);
    let step = |b: &mut KernelBuilder| b.store(&sum, fixed_step(sum.load(), weight.load(), value.load()));
    l.writer.nest(&loops, |b| {
        b.store(&sum, bias.at([unit.counter]).load());
        nest(b, &terms, |b| if is_inside.is_empty() { step(b) } else { b.only_if(Cond::all(is_inside), step) });
        let shift = shift.only_cell().load().convert(Op::ZeroExtend, fixed.ty);
        b.store(&result.at(&counters_of(&loops)), fixed_result(fixed, sum.load(), shift, layer.clamp));
    });
    Ok(())
}
