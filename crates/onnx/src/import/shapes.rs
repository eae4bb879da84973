//! Operators that make constants, or only move values. On constants they leave no layer.

use super::axes::{axes, axis, broadcast};
use super::importer::{Importer, Outputs, Result};
use crate::constant::{Constant, Values, dense_strides, elements, lengths, positions};
use crate::error::NodeProblem;
use crate::limits::{FOLDED_PER_STORED_VALUE, MAX_GATHERED, MAX_RANK};
use crate::network::{Kind, SourceIndex, TensorId};
use crate::proto;
use std::sync::Arc;

fn whole(axis: usize) -> SourceIndex {
    SourceIndex { start: 0, step: 1, along: Some(axis) }
}

impl Importer<'_> {
    pub(super) fn reshaped(&mut self, tensor: TensorId, shape: Vec<usize>) -> Result<TensorId> {
        let old = self.shape(tensor);
        match self.known(tensor) {
            _ if old == shape => Ok(tensor),
            _ if elements(&old)? != elements(&shape)? => Err(NodeProblem::CannotReshape { from: old, to: shape }),
            Some(constant) => self.fold(shape, |_| constant.values.clone()),
            None => self.copy(Kind::Reshape, &[tensor], shape),
        }
    }

    fn rearranged(&mut self, tensor: TensorId, sources: Vec<SourceIndex>, shape: Vec<usize>) -> Result<TensorId> {
        let Some(constant) = self.known(tensor) else { return self.copy(Kind::Rearrange(sources), &[tensor], shape) };
        let (mut first, mut steps) = (0, vec![0; shape.len()]);
        for (source, stride) in sources.iter().zip(dense_strides(&constant.shape)) {
            first += source.start * stride;
            source.along.iter().for_each(|axis| steps[*axis] = source.step * stride as isize);
        }
        self.fold(shape, |shape| constant.values.select(positions(shape, &steps, first)))
    }

    pub(super) fn transposed(&mut self, tensor: TensorId, order: &[usize]) -> Result<TensorId> {
        let old = self.shape(tensor);
        if order.len() != old.len() {
            return Err(NodeProblem::AxisCount { expected: order.len(), shape: old });
        }
        let sources = (0..old.len()).map(|own| SourceIndex { along: order.iter().position(|a| *a == own), ..whole(0) });
        self.rearranged(tensor, sources.collect(), order.iter().map(|axis| old[*axis]).collect())
    }

    /// `shape` is one that the tensor broadcasts to.
    pub(super) fn expanded(&mut self, tensor: TensorId, shape: Vec<usize>) -> Result<TensorId> {
        let old = self.shape(tensor);
        let source = |(own, len): (usize, &usize)| {
            let along = own + shape.len() - old.len();
            SourceIndex { along: (*len == shape[along]).then_some(along), ..whole(0) }
        };
        if old == shape {
            Ok(tensor)
        } else {
            self.rearranged(tensor, old.iter().enumerate().map(source).collect(), shape)
        }
    }

    fn joined(&mut self, parts: &[TensorId], axis: usize) -> Result<TensorId> {
        let (mut shape, is_integer) = (self.shape(parts[0]), self.network.tensors[parts[0]].is_integer);
        for part in parts[1..].iter().map(|part| &self.network.tensors[*part]) {
            let fits = |own: usize| own == axis || part.shape[own] == shape[own];
            if part.is_integer != is_integer || part.shape.len() != shape.len() || !(0..shape.len()).all(fits) {
                return Err(NodeProblem::CannotConcatenate { shape: part.shape.clone() });
            }
            shape[axis] += part.shape[axis];
        }
        let Some(constants) = parts.iter().map(|part| self.known(*part)).collect::<Option<Vec<_>>>() else {
            return self.copy(Kind::Concat(axis), parts, shape);
        };
        fn interleave<T: Copy>(parts: Vec<&[T]>, rounds: usize) -> Vec<T> {
            let round =
                |at| parts.iter().flat_map(move |part| &part[at * part.len() / rounds..][..part.len() / rounds]);
            (0..rounds).flat_map(round).copied().collect()
        }
        self.fold(shape, |shape| {
            let (rounds, values) = (shape[..axis].iter().product(), constants.iter().map(|part| &part.values));
            match is_integer {
                _ if shape.contains(&0) => constants[0].values.clone(),
                true => Values::Integers(interleave(values.filter_map(Values::integers).collect(), rounds)),
                false => Values::Floats(interleave(values.filter_map(Values::floats).collect(), rounds)),
            }
        })
    }

    fn tensor_attribute(&self) -> Result<Option<Constant>> {
        let tensor = self.node.attribute("value").and_then(|value| value.t.as_deref());
        Ok(tensor.map(|tensor| Constant::read(tensor, &self.model.folder)).transpose()?)
    }
}

pub fn constant(i: &mut Importer) -> Outputs {
    let attribute = i.node.attribute.first().ok_or(NodeProblem::MissingAttribute { attribute: "value" })?;
    let (shape, values) = match (i.tensor_attribute()?, &attribute.name[..]) {
        (Some(Constant { shape, values }), _) => (shape, values),
        (_, "value_float") => (vec![], Values::Floats(vec![attribute.f])),
        (_, "value_int") => (vec![], Values::Integers(vec![attribute.i])),
        (_, "value_floats") => (vec![attribute.floats.len()], Values::Floats(attribute.floats.clone())),
        (_, "value_ints") => (vec![attribute.ints.len()], Values::Integers(attribute.ints.clone())),
        _ => return Err(NodeProblem::ValueNotDense),
    };
    i.allowance += FOLDED_PER_STORED_VALUE * values.len();
    Ok(vec![i.network.add_constant(Arc::new(Constant { shape, values }))])
}

pub fn constant_of_shape(i: &mut Importer) -> Outputs {
    let value = i.tensor_attribute()?.map_or(Values::Floats(vec![0.0]), |constant| constant.values);
    if value.len() != 1 {
        return Err(NodeProblem::ValueNotScalar);
    }
    let shape = lengths(&i.required_list("shape", 0)?)?;
    Ok(vec![i.fold(shape, |shape| value.select(std::iter::repeat_n(0, shape.iter().product())))?])
}

pub fn shape(i: &mut Importer) -> Outputs {
    let all = i.shape(i.input(0)?);
    let rank = all.len() as i64;
    let [start, end] = [i.node.int("start", 0), i.node.int("end", rank)]
        .map(|bound| if bound < 0 { bound + rank } else { bound }.clamp(0, rank) as usize);
    let part = &all[start..end.max(start)];
    Ok(vec![i.fold(vec![part.len()], |_| Values::Integers(part.iter().map(|len| *len as i64).collect()))?])
}

pub fn identity(i: &mut Importer) -> Outputs {
    let is_off = |mode: Arc<Constant>| mode.values.integers() == Some(&[0]);
    if i.optional(2)?.is_some_and(|mode| !i.known(mode).is_some_and(is_off)) {
        return Err(NodeProblem::TrainingMode);
    }
    Ok(vec![i.input(0)?])
}

pub fn cast(i: &mut Importer) -> Outputs {
    let (input, to) = (i.input(0)?, i.node.int("to", 0));
    let to_integer = [proto::INT32, proto::INT64].map(i64::from).contains(&to);
    let output = match i.known(input) {
        _ if !to_integer && to != proto::FLOAT.into() => return Err(NodeProblem::UnsupportedCast),
        _ if to_integer == i.network.tensors[input].is_integer => input,
        Some(constant) => i.fold(constant.shape.clone(), |_| match &constant.values {
            Values::Floats(values) => Values::Integers(values.iter().map(|value| *value as i64).collect()),
            integers => Values::Floats(integers.to_floats()),
        })?,
        None => return Err(NodeProblem::CastOfData),
    };
    Ok(vec![output])
}

pub fn reshape(i: &mut Importer) -> Outputs {
    let (input, mut wanted) = (i.input(0)?, i.required_list("shape", 1)?);
    let old = i.shape(input);
    if i.node.int("allowzero", 0) == 0 {
        wanted.iter_mut().zip(&old).filter(|(len, _)| **len == 0).for_each(|(len, old)| *len = *old as i64);
    }
    if let Some(open) = wanted.iter().position(|len| *len == -1) {
        wanted[open] = 1;
        wanted[open] =
            elements(&old)?.checked_div(elements(&lengths(&wanted)?)?).ok_or(NodeProblem::AmbiguousShape)? as i64;
    }
    Ok(vec![i.reshaped(input, lengths(&wanted)?)?])
}

pub fn flatten(i: &mut Importer) -> Outputs {
    let (input, at) = (i.input(0)?, i.node.int("axis", 1));
    let old = i.shape(input);
    let (front, back) = old.split_at(if at == old.len() as i64 { old.len() } else { axis(at, old.len())? });
    Ok(vec![i.reshaped(input, vec![front.iter().product(), back.iter().product()])?])
}

pub fn squeeze(i: &mut Importer) -> Outputs {
    let input = i.input(0)?;
    let old = i.shape(input);
    let named = i.list("axes", 1)?.map(|list| axes(&list, old.len())).transpose()?;
    let stays = |axis: &usize| named.as_ref().map_or(old[*axis] != 1, |named| !named.contains(axis));
    Ok(vec![i.reshaped(input, (0..old.len()).filter(stays).map(|axis| old[axis]).collect())?])
}

pub fn unsqueeze(i: &mut Importer) -> Outputs {
    let (input, list) = (i.input(0)?, i.required_list("axes", 1)?);
    let mut shape = i.shape(input);
    let mut added = axes(&list, shape.len() + list.len().min(MAX_RANK))?;
    added.sort_unstable();
    added.into_iter().for_each(|axis| shape.insert(axis.min(shape.len()), 1));
    Ok(vec![i.reshaped(input, shape)?])
}

pub fn transpose(i: &mut Importer) -> Outputs {
    let input = i.input(0)?;
    let rank = i.shape(input).len();
    let order = i.node.ints("perm").map_or(Ok((0..rank).rev().collect()), |order| axes(order, rank))?;
    Ok(vec![i.transposed(input, &order)?])
}

pub fn expand(i: &mut Importer) -> Outputs {
    let input = i.input(0)?;
    let shape = broadcast(&i.shape(input), &lengths(&i.required_list("shape", 1)?)?)?;
    Ok(vec![i.expanded(input, shape)?])
}

pub fn concat(i: &mut Importer) -> Outputs {
    let parts = (0..i.node.input.len().max(1)).map(|at| i.input(at)).collect::<Result<Vec<_>>>()?;
    let axis = axis(i.node.int("axis", 1), i.shape(parts[0]).len())?;
    Ok(vec![i.joined(&parts, axis)?])
}

pub fn slice(i: &mut Importer) -> Outputs {
    let (input, starts, ends) = (i.input(0)?, i.required_list("starts", 1)?, i.required_list("ends", 2)?);
    let mut shape = i.shape(input);
    let cut = axes(&i.list("axes", 3)?.unwrap_or((0..starts.len() as i64).collect()), shape.len())?;
    let steps = i.list("steps", 4)?.unwrap_or(vec![1; cut.len()]);
    if [starts.len(), ends.len(), steps.len()] != [cut.len(); 3] || steps.contains(&0) {
        return Err(NodeProblem::IncompleteSlice);
    }
    let mut sources: Vec<SourceIndex> = (0..shape.len()).map(whole).collect();
    for (at, axis) in cut.into_iter().enumerate() {
        let len = shape[axis] as i64;
        let (step, lowest) = (steps[at].clamp(-len - 1, len + 1), -i64::from(steps[at] < 0));
        let from_start = |bound: i64| if bound < 0 { bound + len } else { bound };
        let start = from_start(starts[at]).max(0).min(len + lowest);
        let end = from_start(ends[at]).clamp(lowest, len + lowest);
        shape[axis] = ((end - start + step - step.signum()) / step).max(0) as usize;
        sources[axis] = SourceIndex { start: start.max(0) as usize, step: step as isize, along: Some(axis) };
    }
    Ok(vec![i.rearranged(input, sources, shape)?])
}

pub fn gather(i: &mut Importer) -> Outputs {
    let (input, indices) = (i.input(0)?, i.required_list("indices", 1)?);
    let old = i.shape(input);
    let axis = axis(i.node.int("axis", 0), old.len())?;
    let around = |middle: &[usize]| [&old[..axis], middle, &old[axis + 1..]].concat();
    if indices.is_empty() || indices.len() > MAX_GATHERED && i.known(input).is_none() {
        return Err(NodeProblem::GatherCount);
    }
    let part = |index: &i64| {
        let start = super::axes::axis(*index, old[axis]).map_err(|_| NodeProblem::IndexOutOfRange(*index))?;
        let mut sources: Vec<SourceIndex> = (0..old.len()).map(whole).collect();
        sources[axis].start = start;
        i.rearranged(input, sources, around(&[1]))
    };
    let parts = indices.iter().map(part).collect::<Result<Vec<_>>>()?;
    let joined = if let [only] = parts[..] { only } else { i.joined(&parts, axis)? };
    Ok(vec![i.reshaped(joined, around(&i.shape(i.input(1)?)))?])
}
