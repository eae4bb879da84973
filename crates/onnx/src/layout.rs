//! How a tensor lies in an engine's memory.

use crate::constant::{Values, dense_strides, positions};
use crate::fixed::{Format, to_fixed};

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub format: Format,
    pub shape: Vec<usize>,
    /// The shape with the spare channels that fill a vector. Their values mean nothing.
    pub(crate) stored_shape: Vec<usize>,
    /// The axes from the slowest to the fastest.
    pub(crate) order: Vec<usize>,
}

impl Layout {
    pub(crate) fn dense(format: Format, shape: &[usize]) -> Layout {
        Layout { format, shape: shape.into(), stored_shape: shape.into(), order: (0..shape.len()).collect() }
    }

    pub(crate) fn strides(&self) -> Vec<usize> {
        let in_order = dense_strides(&self.order.iter().map(|axis| self.stored_shape[*axis]).collect::<Vec<_>>());
        let mut strides = vec![0; self.order.len()];
        self.order.iter().zip(in_order).for_each(|(axis, stride)| strides[*axis] = stride);
        strides
    }

    pub fn bytes(&self) -> usize {
        self.stored_shape.iter().product::<usize>() * self.format.ty().bytes()
    }

    /// For a network's input, which is dense.
    pub fn encode(&self, values: &[f32]) -> Vec<u8> {
        match self.format {
            Format::Fixed(fraction) => {
                values.iter().flat_map(|value| to_fixed(*value, fraction).to_le_bytes()).collect()
            }
            _ => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
        }
    }

    /// The values in the order of the shape.
    pub fn decode(&self, bytes: &[u8]) -> Values {
        let all = positions(&self.shape, &self.strides().iter().map(|step| *step as isize).collect::<Vec<_>>(), 0);
        match self.format {
            Format::Float => Values::Floats(all.map(|at| f32::from_le_bytes(bytes.as_chunks().0[at])).collect()),
            Format::Integer => Values::Integers(all.map(|at| i64::from_le_bytes(bytes.as_chunks().0[at])).collect()),
            Format::Fixed(fraction) => {
                let unit = 2f32.powi(-fraction);
                Values::Floats(all.map(|at| f32::from(i16::from_le_bytes(bytes.as_chunks().0[at])) * unit).collect())
            }
        }
    }
}
