//! Products, sums, and operators that work on each element.

use super::axes::{axes, axis, broadcast};
use super::importer::{Importer, Outputs, Result};
use crate::constant::Values;
use crate::error::NodeProblem;
use crate::network::{Clamp, Function, Kind, TensorId};

fn on_floats(function: Function, a: f32, b: f32) -> Option<f32> {
    Some(match function {
        Function::Add => a + b,
        Function::Sub => a - b,
        Function::Mul => a * b,
        Function::Div => a / b,
        Function::Sqrt => a.sqrt(),
        _ => return None,
    })
}

fn on_integers(function: Function, a: i64, b: i64) -> Option<i64> {
    match function {
        Function::Add => a.checked_add(b),
        Function::Sub => a.checked_sub(b),
        Function::Mul => a.checked_mul(b),
        Function::Div => a.checked_div(b),
        _ => None,
    }
}

impl Importer<'_> {
    fn map(&mut self, function: Function, operands: &[TensorId]) -> Result<TensorId> {
        let shape = operands.iter().try_fold(Vec::new(), |shape, operand| broadcast(&shape, &self.shape(*operand)))?;
        if operands.iter().all(|operand| self.known(*operand).is_some()) {
            let [a, b] = [operands[0], operands[operands.len() - 1]].map(|one| self.expanded(one, shape.clone()));
            let values = self.known(a?).zip(self.known(b?)).and_then(|(a, b)| match (&a.values, &b.values) {
                (Values::Floats(a), Values::Floats(b)) => {
                    a.iter().zip(b).map(|(a, b)| on_floats(function, *a, *b)).collect::<Option<_>>().map(Values::Floats)
                }
                (Values::Integers(a), Values::Integers(b)) => {
                    let each = a.iter().zip(b).map(|(a, b)| on_integers(function, *a, *b));
                    each.collect::<Option<_>>().map(Values::Integers)
                }
                _ => None,
            });
            if let Some(values) = values {
                return self.fold(shape, |_| values);
            }
        }
        self.layer(Kind::Map(function), operands, shape)
    }

    fn with_number(&mut self, function: Function, tensor: TensorId, number: f32) -> Result<TensorId> {
        if function == Function::Mul && number == 1.0 {
            return Ok(tensor);
        }
        let number = self.filled(Vec::new(), number)?;
        self.map(function, &[tensor, number])
    }

    fn clamped(&mut self, input: TensorId, clamp: Clamp) -> Result<TensorId> {
        let output = self.layer(Kind::Map(Function::Copy), &[input], self.shape(input))?;
        self.network.layers.last_mut().into_iter().for_each(|layer| layer.clamp = clamp);
        Ok(output)
    }

    pub(super) fn mean(&mut self, input: TensorId, axes: Vec<usize>) -> Result<TensorId> {
        let mut shape = self.shape(input);
        axes.iter().for_each(|axis| shape[*axis] = 1);
        if axes.is_empty() { Ok(input) } else { self.layer(Kind::Mean(axes), &[input], shape) }
    }

    /// `b` has a row for each column of the result if it `is_transposed`.
    fn product(&mut self, a: TensorId, b: TensorId, is_transposed: bool) -> Result<TensorId> {
        let (left, right) = (self.shape(a), self.shape(b));
        let misfit = || NodeProblem::CannotMultiply { left: left.clone(), right: right.clone() };
        let ([outer @ .., rows, depth], [other @ .., first, second]) = (&left[..], &right[..]) else {
            return Err(misfit());
        };
        let (inner, columns) = if is_transposed { (second, *first) } else { (first, *second) };
        if depth != inner {
            return Err(misfit());
        }
        let shape = [broadcast(outer, other)?, vec![*rows, columns]].concat();
        let is_dense = shape.len() == 2 && self.known(b).is_some() && !right.contains(&0);
        let b = if is_dense == is_transposed { b } else { self.transposed(b, &[1, 0])? };
        if !is_dense {
            return self.layer(Kind::MatMul, &[a, b], shape);
        }
        let bias = self.filled(vec![columns], 0.0)?;
        self.layer(Kind::Conv { window: Vec::new(), groups: 1 }, &[a, b, bias], shape)
    }
}

pub fn unary(i: &mut Importer, function: Function) -> Outputs {
    Ok(vec![i.map(function, &[i.input(0)?])?])
}

pub fn binary(i: &mut Importer, function: Function) -> Outputs {
    let (a, mut b) = (i.input(0)?, i.input(1)?);
    // Before version 7, an attribute said where the second operand's axes lie.
    if let Some(first) = i.node.attribute("axis") {
        let (rank, mut shape) = (i.shape(a).len(), i.shape(b));
        shape.resize(shape.len().max(rank - axis(first.i, rank)?), 1);
        b = i.reshaped(b, shape)?;
    }
    Ok(vec![i.map(function, &[a, b])?])
}

pub fn relu(i: &mut Importer) -> Outputs {
    Ok(vec![i.clamped(i.input(0)?, Clamp { least: 0.0, ..Clamp::NONE })?])
}

pub fn clip(i: &mut Importer) -> Outputs {
    let mut data = i.input(0)?;
    let mut clamp =
        Clamp { least: i.node.float("min", Clamp::NONE.least), most: i.node.float("max", Clamp::NONE.most) };
    for (position, function, side) in [(1, Function::Max, &mut clamp.least), (2, Function::Min, &mut clamp.most)] {
        let Some(bound) = i.optional(position)? else { continue };
        if let Some([number]) = i.network.floats(bound) {
            *side = *number;
        } else {
            data = i.map(function, &[data, bound])?;
        }
    }
    Ok(vec![i.clamped(data, clamp)?])
}

pub fn softmax(i: &mut Importer, is_log: bool) -> Outputs {
    let input = i.input(0)?;
    // Before version 13, it spanned all the axes from the given one on.
    let (shape, is_old) = (i.shape(input), i.model.opset < 13);
    let first = axis(i.node.int("axis", if is_old { 1 } else { -1 }), shape.len())?;
    let axes = first..if is_old { shape.len() } else { first + 1 };
    Ok(vec![i.layer(Kind::Softmax { axes, is_log }, &[input], shape)?])
}

pub fn reduce_mean(i: &mut Importer) -> Outputs {
    let input = i.input(0)?;
    let shape = i.shape(input);
    let mut axes = axes(&i.list("axes", 1)?.unwrap_or_default(), shape.len())?;
    if axes.is_empty() && i.node.int("noop_with_empty_axes", 0) == 0 {
        axes = (0..shape.len()).collect();
    }
    let kept = (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect();
    let mean = i.mean(input, axes)?;
    Ok(vec![if i.node.int("keepdims", 1) == 0 { i.reshaped(mean, kept)? } else { mean }])
}

pub fn gemm(i: &mut Importer) -> Outputs {
    let (mut a, b) = (i.input(0)?, i.input(1)?);
    if i.node.int("transA", 0) != 0 {
        a = i.transposed(a, &[1, 0])?;
    }
    let product = i.product(a, b, i.node.int("transB", 0) != 0)?;
    let scaled = i.with_number(Function::Mul, product, i.node.float("alpha", 1.0))?;
    let Some(c) = i.optional(2)? else { return Ok(vec![scaled]) };
    let c = i.with_number(Function::Mul, c, i.node.float("beta", 1.0))?;
    Ok(vec![i.map(Function::Add, &[scaled, c])?])
}

/// A vector on the left is a row, and one on the right a column. Neither leaves an axis in the result.
pub fn mat_mul(i: &mut Importer) -> Outputs {
    let (a, b) = (i.input(0)?, i.input(1)?);
    let (left, right) = (i.shape(a), i.shape(b));
    let a = if let [len] = left[..] { i.reshaped(a, vec![1, len])? } else { a };
    let b = if let [len] = right[..] { i.reshaped(b, vec![len, 1])? } else { b };
    let product = i.product(a, b, false)?;
    let mut shape = i.shape(product);
    let rows = shape.len() - 2;
    shape.drain(rows + usize::from(left.len() > 1)..rows + 1 + usize::from(right.len() == 1));
    Ok(vec![i.reshaped(product, shape)?])
}

pub fn batch_normalization(i: &mut Importer) -> Outputs {
    use Function::*;
    let input = i.input(0)?;
    let shape = i.shape(input);
    let channels = *shape.get(1).ok_or(NodeProblem::NoChannels)?;
    let by_channel = [vec![channels], vec![1; shape.len() - 2]].concat();
    let [scale, shift, mean, variance] = [1, 2, 3, 4].map(|at| i.reshaped(i.input(at)?, by_channel.clone()));
    let (mut statistics, mut outputs) = ([mean?, variance?], Vec::new());
    if i.node.int("training_mode", 0) != 0 {
        let others: Vec<usize> = (0..shape.len()).filter(|axis| *axis != 1).collect();
        let mean = i.mean(input, others.clone())?;
        let deviation = i.map(Sub, &[input, mean])?;
        let squares = i.map(Mul, &[deviation, deviation])?;
        let momentum = i.node.float("momentum", 0.9);
        for (running, current) in statistics.iter_mut().zip([mean, i.mean(squares, others)?]) {
            let parts = [i.with_number(Mul, *running, momentum)?, i.with_number(Mul, current, 1.0 - momentum)?];
            let updated = i.map(Add, &parts)?;
            outputs.push(i.reshaped(updated, vec![channels])?);
            *running = current;
        }
    }
    let variance = i.with_number(Add, statistics[1], i.node.float("epsilon", 1e-5))?;
    let deviation = i.map(Sqrt, &[variance])?;
    let factor = i.map(Div, &[scale?, deviation])?;
    let moved = i.map(Mul, &[statistics[0], factor])?;
    let offset = i.map(Sub, &[shift?, moved])?;
    outputs.insert(0, i.map(ScaleShift, &[input, factor, offset])?);
    Ok(outputs)
}
