//! Layers in which each element of the result comes from one element of each input.

use super::functions::{sigmoid, tanh};
use super::lowerer::Lowerer;
use super::writer::{View, clamped, counters_of};
use crate::fixed::Format;
use crate::layout::Layout;
use crate::network::{Clamp, Function, Layer, SourceIndex};
use outboard_ir::Index;

fn operands(l: &mut Lowerer, layer: &Layer) -> Vec<View> {
    layer.inputs.iter().enumerate().map(|(number, input)| l.input(&format!("data{number}"), *input)).collect()
}

pub fn map(l: &mut Lowerer, layer: &Layer, function: Function) {
    let operands = operands(l, layer);
    let result = l.output(layer, &operands);
    let axes = l.writer.axes("i", &result.layout.shape);
    let at = counters_of(&axes);
    let operand = |number: usize| operands[number].load(&operands[number].broadcast(&at));
    let value = match function {
        Function::Copy => operand(0),
        Function::Add => operand(0) + operand(1),
        Function::Sub => operand(0) - operand(1),
        Function::Mul => operand(0) * operand(1),
        Function::Div => operand(0) / operand(1),
        // The data is the second operand, so that a NaN in it stays one.
        Function::Max => operand(1).max(operand(0)),
        Function::Min => operand(1).min(operand(0)),
        Function::Sqrt => operand(0).sqrt(),
        Function::Sigmoid => sigmoid(operand(0)),
        Function::Tanh => tanh(|| operand(0)),
        Function::ScaleShift => l.lowering.multiply_add(operand(0), operand(1), operand(2)),
    };
    l.writer.nest(&result.in_memory_order(&axes), |b| {
        if function == Function::Copy && layer.clamp == Clamp::NONE {
            result.copy(b, &at, &operands[0], &at);
        } else {
            result.store(b, &at, clamped(Format::Float, value, layer.clamp));
        }
    });
}

pub fn concat(l: &mut Lowerer, layer: &Layer, axis: usize) {
    let parts = operands(l, layer);
    let result = l.output(layer, &parts);
    let mut start = 0;
    for part in &parts {
        let axes = l.writer.axes("i", &part.layout.shape);
        let from = counters_of(&axes);
        let mut to = from.clone();
        to[axis] = axes[axis].counter + start;
        l.writer.nest(&result.in_memory_order(&axes), |b| result.copy(b, &to, part, &from));
        start += axes[axis].len as i64;
    }
}

/// The result is dense, so this kernel may see it in the input's shape.
pub fn reshape(l: &mut Lowerer, layer: &Layer) {
    let data = l.input("data", layer.inputs[0]);
    let format = l.output_format(layer);
    let result = l.output_as(layer, Layout::dense(format, &data.layout.shape));
    l.layouts[layer.output] = Layout::dense(format, l.network.shape(layer.output));
    let axes = l.writer.axes("i", &data.layout.shape);
    let at = counters_of(&axes);
    l.writer.nest(&axes, |b| result.copy(b, &at, &data, &at));
}

pub fn rearrange(l: &mut Lowerer, layer: &Layer, sources: &[SourceIndex]) {
    let data = l.input("data", layer.inputs[0]);
    let result = l.output(layer, &[]);
    let axes = l.writer.axes("i", &result.layout.shape);
    let subscript = |&SourceIndex { start, step, along }: &SourceIndex| {
        along.map_or(Index::from(0), |axis| axes[axis].counter * step as i64) + start as i64
    };
    let from: Vec<Index> = sources.iter().map(subscript).collect();
    l.writer.nest(&result.in_memory_order(&axes), |b| result.copy(b, &counters_of(&axes), &data, &from));
}
