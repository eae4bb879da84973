//! Joins a layer to the one before it, where that saves a pass over memory.

use crate::constant::{Constant, Values};
use crate::network::{Clamp, Function, Kind, Layer, Network, TensorId};
use std::sync::Arc;

impl Network {
    /// Folds scales and shifts into weights, and clamps into the layer before them. `adds_tensors` also lets a
    /// convolution add a tensor to its result, which fixed point could not do in one format.
    pub fn fuse(&mut self, adds_tensors: bool, may_join: &dyn Fn(&Layer, &Layer) -> bool) {
        let uses = self.uses();
        for mut layer in std::mem::take(&mut self.layers) {
            for at in 0..layer.inputs.len() {
                let input = layer.inputs[at];
                let Some(place) = self.layers.iter().rposition(|first| first.output == input) else { continue };
                let first = self.layers[place].clone();
                let is_free = uses[input] == 1 && first.clamp == Clamp::NONE && may_join(&first, &layer);
                if is_free && let Some(inputs) = self.joint_inputs(&first, &layer, at, adds_tensors) {
                    let mut origins = [first.origins, layer.origins].concat();
                    origins.dedup();
                    // The joint layer takes the later place, where all its inputs are ready.
                    layer = Layer { origins, inputs, kind: first.kind, ..layer };
                    self.layers.remove(place);
                    break;
                }
            }
            self.layers.push(layer);
        }
    }

    /// What `first` would take to do the work of `second` too, whose input number `at` it gives.
    fn joint_inputs(&mut self, first: &Layer, second: &Layer, at: usize, adds_tensors: bool) -> Option<Vec<TensorId>> {
        let (Kind::Map(function), shape) = (&second.kind, self.shape(first.output).to_vec()) else { return None };
        if self.shape(second.output) != shape {
            return None;
        }
        let (data, weights, bias) = match (&first.kind, function, &first.inputs[..]) {
            (Kind::Conv { .. } | Kind::Map(_), Function::Copy, _) => return Some(first.inputs.clone()),
            (Kind::Conv { .. }, _, [data, weights, bias]) => (*data, *weights, *bias),
            _ => return None,
        };
        let operand = |at: usize| self.by_channel(second.inputs[at], &shape);
        let (factors, offsets) = match function {
            Function::Add if self.tensors[second.inputs[1 - at]].constant.is_none() => {
                let fits = adds_tensors && self.shape(second.inputs[1 - at]) == shape;
                return fits.then(|| vec![data, weights, bias, second.inputs[1 - at]]);
            }
            Function::Add => (None, Some(operand(1 - at)?)),
            Function::Mul => (Some(operand(1 - at)?), None),
            Function::ScaleShift if at == 0 => (Some(operand(1)?), Some(operand(2)?)),
            _ => return None,
        };
        let [mut weights, mut bias] = [weights, bias];
        if let Some(factors) = factors {
            weights = self.changed(weights, &factors, |value, factor| value * factor)?;
            bias = self.changed(bias, &factors, |value, factor| value * factor)?;
        }
        if let Some(offsets) = offsets {
            bias = self.changed(bias, &offsets, |value, offset| value + offset)?;
        }
        Some(vec![data, weights, bias])
    }

    /// A constant's value for each channel of `shape`, if it varies along no other axis.
    fn by_channel(&self, tensor: TensorId, shape: &[usize]) -> Option<Vec<f32>> {
        let own = self.shape(tensor);
        match self.floats(tensor)? {
            [value] => Some(vec![*value; shape[1]]),
            values => {
                let channels = own[(own.len() + 1).checked_sub(shape.len())?];
                (channels == values.len()).then(|| values.into())
            }
        }
    }

    /// A constant with one operand applied to each slice along its first axis.
    fn changed(&mut self, tensor: TensorId, operands: &[f32], change: fn(f32, f32) -> f32) -> Option<TensorId> {
        let old = self.floats(tensor)?;
        let slices = old.chunks(old.len() / operands.len()).zip(operands);
        let values = slices.flat_map(|(slice, operand)| slice.iter().map(|value| change(*value, *operand))).collect();
        let constant = Constant { shape: self.shape(tensor).into(), values: Values::Floats(values) };
        Some(self.add_constant(Arc::new(constant)))
    }
}
