//! Layers that sum along whole axes, in floats.

use super::functions::{exp, log};
use super::lowerer::Lowerer;
use super::writer::{Loop, View, counters_of, keep, lens_of, reduce};
use crate::network::Layer;
use outboard_ir::Type;
use std::ops::Range;

/// The loops over the other axes, and over those that are summed.
fn split(data: &View, axes: &[Loop], is_summed: impl Fn(&usize) -> bool) -> (Vec<Loop>, Vec<Loop>) {
    let others = data.layout.order.iter().filter(|axis| !is_summed(axis)).map(|axis| axes[*axis]);
    // The terms keep the order of the shape, so that no layout changes a result.
    let terms = (0..axes.len()).filter(&is_summed).map(|axis| axes[axis]);
    (others.collect(), terms.collect())
}

pub fn product(l: &mut Lowerer, layer: &Layer) {
    let left = l.input("left", layer.inputs[0]);
    let right = l.input("right", layer.inputs[1]);
    let result = l.output(layer, &[]);
    let axes = l.writer.axes("i", &result.layout.shape);
    let k = l.writer.new_loop("k", left.layout.shape[left.rank() - 1]);
    let (at, loops, lowering) = (counters_of(&axes), result.in_memory_order(&axes), l.lowering);
    let operand = |view: &View, from_end: usize| {
        let mut subscripts = at.clone();
        subscripts[at.len() - from_end] = k.counter.into();
        view.load(&view.broadcast(&subscripts))
    };
    let sum = l.float_cell(&result, &at, &loops);
    l.writer.nest(&loops, |b| {
        reduce(b, &sum, 0f32, &[k], |sum| lowering.multiply_add(operand(&left, 1), operand(&right, 2), sum));
        result.store(b, &at, sum.load());
    });
}

pub fn mean(l: &mut Lowerer, layer: &Layer, summed: &[usize]) {
    let data = l.input("data", layer.inputs[0]);
    let result = l.output(layer, std::slice::from_ref(&data));
    let axes = l.writer.axes("i", &data.layout.shape);
    let (loops, terms) = split(&data, &axes, |axis| summed.contains(axis));
    let from = counters_of(&axes);
    let to = result.broadcast(&from);
    let sum = l.float_cell(&result, &to, &loops);
    let count: usize = lens_of(&terms).iter().product();
    l.writer.nest(&loops, |b| {
        reduce(b, &sum, 0f32, &terms, |sum| sum + data.load(&from));
        result.store(b, &to, sum.load() / count as f32);
    });
}

/// Subtracts the greatest element first, so that no power overflows.
pub fn softmax(l: &mut Lowerer, layer: &Layer, summed: &Range<usize>, is_log: bool) {
    let data = l.input("data", layer.inputs[0]);
    let result = l.output(layer, std::slice::from_ref(&data));
    let axes = l.writer.axes("i", &data.layout.shape);
    let (loops, terms) = split(&data, &axes, |axis| summed.contains(axis));
    let (at, all) = (counters_of(&axes), data.in_memory_order(&axes));
    let [top, total] = ["top", "total"].map(|name| l.writer.cell_per_point(name, Type::F32, &loops));
    let power = l.writer.cell_per_point("power", Type::F32, &all);
    let shifted = || data.load(&at) - top.load();
    l.writer.nest(&loops, |b| {
        reduce(b, &top, f32::NEG_INFINITY, &terms, |top| data.load(&at).max(top));
        keep(b, &top);
    });
    l.writer.nest(&all, |b| b.store(&power, exp(shifted())));
    l.writer.nest(&loops, |b| {
        reduce(b, &total, 0f32, &terms, |total| total + power.load());
        b.store(&total, if is_log { log(total.load()) } else { total.load() });
    });
    let value = if is_log { shifted() - total.load() } else { power.load() / total.load() };
    l.writer.nest(&all, |b| result.store(b, &at, value));
}
