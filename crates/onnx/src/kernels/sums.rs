//! Layers that sum along whole axes, in floats.

use super::Lowerer;
use super::functions::{exp, log};
use super::writer::{Loops, View, counters, float, fold};
use crate::network::Layer;
use outboard_ir::Type;
use std::ops::Range;

/// The loops over the other axes, and over those that are summed.
fn split(data: &View, at: &[String], is_summed: impl Fn(usize) -> bool) -> (Loops, Loops) {
    let loops = |summed: bool, axes: Vec<usize>| {
        let own = axes.into_iter().filter(|axis| is_summed(*axis) == summed);
        own.map(|axis| (at[axis].clone(), data.layout.shape[axis])).collect()
    };
    // The terms keep the order of the shape, so that no layout changes a result.
    (loops(false, data.layout.order.clone()), loops(true, (0..at.len()).collect()))
}

impl Lowerer<'_> {
    pub(super) fn product(&mut self, layer: &Layer) -> &'static str {
        let (left, right) = (self.input("left", layer.inputs[0]), self.input("right", layer.inputs[1]));
        let result = self.output(layer, &[]);
        let (at, depth) = (counters("i", result.layout.shape.len()), left.layout.shape[left.layout.shape.len() - 1]);
        let operand = |view: &View, from_end: usize| {
            let mut subscripts = at.clone();
            subscripts[at.len() - from_end] = "k".into();
            view.load(&view.broadcast(&subscripts))
        };
        let loops = result.loops(&at, &result.layout.shape);
        let sum = self.float_cell(&result, &at, &loops);
        let step = self.multiply_add(&operand(&left, 1), &operand(&right, 2), &sum);
        self.writer.add(&loops, fold(&sum, "0f32", &[("k".into(), depth)], &step, result.store(&at, &sum)));
        "product"
    }

    pub(super) fn mean(&mut self, layer: &Layer, axes: &[usize]) -> &'static str {
        let data = self.input("data", layer.inputs[0]);
        let result = self.output(layer, std::slice::from_ref(&data));
        let at = counters("i", data.layout.shape.len());
        let ((loops, terms), own) = (split(&data, &at, |axis| axes.contains(&axis)), result.broadcast(&at));
        let (sum, count) = (self.float_cell(&result, &own, &loops), terms.iter().map(|term| term.1).product::<usize>());
        let finish = result.store(&own, &format!("{sum} / {}", float(count as f32)));
        self.writer.add(&loops, fold(&sum, "0f32", &terms, &format!("{sum} + {}", data.load(&at)), finish));
        "mean"
    }

    pub(super) fn softmax(&mut self, layer: &Layer, axes: &Range<usize>, is_log: bool) -> &'static str {
        let data = self.input("data", layer.inputs[0]);
        let result = self.output(layer, std::slice::from_ref(&data));
        let at = counters("i", data.layout.shape.len());
        let ((loops, terms), all) =
            (split(&data, &at, |axis| axes.contains(&axis)), data.loops(&at, &data.layout.shape));
        let [top, total] = ["top", "total"].map(|name| self.writer.own_cell(name, Type::F32, &loops));
        let (power, value) = (self.writer.own_cell("power", Type::F32, &all), data.load(&at));
        let (lowest, shifted) = (float(f32::NEG_INFINITY), format!("{value} - {top}"));
        self.writer.add(&loops, fold(&top, &lowest, &terms, &format!("max({value}, {top})"), format!("{top} = {top}")));
        self.writer.add(&all, vec![exp(&shifted).statement(|value| format!("{power} = {value}"))]);
        let (finish, value) = if is_log {
            (log(&total).statement(|value| format!("{total} = {value}")), format!("{shifted} - {total}"))
        } else {
            (format!("{total} = {total}"), format!("{power} / {total}"))
        };
        self.writer.add(&loops, fold(&total, "0f32", &terms, &format!("{total} + {power}"), finish));
        self.writer.add(&all, vec![result.store(&at, &value)]);
        "softmax"
    }
}
