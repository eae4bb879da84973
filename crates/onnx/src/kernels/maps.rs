//! Layers in which each element of the result comes from one element of each input.

use super::Lowerer;
use super::functions::{Formula, sigmoid, tanh};
use super::writer::{View, affine, clamped, counters};
use crate::fixed::Format;
use crate::layout::Layout;
use crate::network::{Course, Function, Layer, UNBOUNDED};

impl Lowerer<'_> {
    fn operands(&mut self, layer: &Layer) -> Vec<View> {
        counters("data", layer.inputs.len()).iter().zip(&layer.inputs).map(|(name, id)| self.input(name, *id)).collect()
    }

    pub(super) fn map(&mut self, layer: &Layer, function: Function) -> &'static str {
        let operands = self.operands(layer);
        let result = self.output(layer, &operands);
        let at = counters("i", result.layout.shape.len());
        let value = |number: usize| operands[number].load(&operands[number].broadcast(&at));
        let infix = |sign: &str| Formula::plain(format!("{} {sign} {}", value(0), value(1)));
        let formula = match function {
            Function::Copy => Formula::plain(value(0)),
            Function::Add => infix("+"),
            Function::Sub => infix("-"),
            Function::Mul => infix("*"),
            Function::Div => infix("/"),
            Function::Max => Formula::plain(format!("max({}, {})", value(1), value(0))),
            Function::Min => Formula::plain(format!("min({}, {})", value(1), value(0))),
            Function::Sqrt => Formula::plain(format!("sqrt({})", value(0))),
            Function::Sigmoid => sigmoid(&value(0)),
            Function::Tanh => tanh(&value(0)),
            Function::ScaleShift => Formula::plain(self.multiply_add(&value(0), &value(1), &value(2))),
        };
        let statement = if function == Function::Copy && layer.clamp == UNBOUNDED {
            result.copy(&at, &operands[0], &at)
        } else {
            formula.statement(|value| result.store(&at, &clamped(Format::Float, value.into(), layer.clamp)))
        };
        self.writer.add(&result.loops(&at, &result.layout.shape), vec![statement]);
        "elementwise"
    }

    pub(super) fn concat(&mut self, layer: &Layer, axis: usize) -> &'static str {
        let parts = self.operands(layer);
        let (result, mut start) = (self.output(layer, &parts), 0);
        for part in &parts {
            let from = counters("i", part.layout.shape.len());
            let mut to = from.clone();
            to[axis] = affine(&[(1, &from[axis])], start);
            self.writer.add(&result.loops(&from, &part.layout.shape), vec![result.copy(&to, part, &from)]);
            start += part.layout.shape[axis];
        }
        "concatenate"
    }

    /// The result is dense, so this kernel may see it in the input's shape.
    pub(super) fn reshape(&mut self, layer: &Layer) -> &'static str {
        let data = self.input("data", layer.inputs[0]);
        let (format, shape) = (self.output_format(layer), &data.layout.shape);
        let result = self.output_as(layer, Layout::dense(format, shape));
        self.layouts[layer.output] = Layout::dense(format, self.network.shape(layer.output));
        let at = counters("i", shape.len());
        self.writer.add(&result.loops(&at, shape), vec![result.copy(&at, &data, &at)]);
        "reshape"
    }

    pub(super) fn pick(&mut self, layer: &Layer, courses: &[Course]) -> &'static str {
        let (data, result) = (self.input("data", layer.inputs[0]), self.output(layer, &[]));
        let at = counters("i", result.layout.shape.len());
        let subscript = |Course { start, step, along }: &Course| match along {
            Some(axis) => format!("{step} * {} + {start}", at[*axis]),
            None => start.to_string(),
        };
        let from: Vec<String> = courses.iter().map(subscript).collect();
        self.writer.add(&result.loops(&at, &result.layout.shape), vec![result.copy(&at, &data, &from)]);
        "rearrange"
    }
}
