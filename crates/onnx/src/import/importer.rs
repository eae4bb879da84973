//! The network so far, and what every operator needs to read its node and to add to it.

use crate::constant::{Constant, Values, elements};
use crate::error::{NodeProblem, ShapeError};
use crate::limits::MAX_LAYERS;
use crate::model::Model;
use crate::network::{Clamp, Kind, Layer, Network, Origin, Tensor, TensorId};
use crate::proto;
use std::collections::HashMap;
use std::sync::Arc;

pub type Result<T> = std::result::Result<T, NodeProblem>;
/// What an operator gives: a tensor for each of the node's outputs that it computes.
pub type Outputs = Result<Vec<TensorId>>;

pub struct Importer<'a> {
    pub model: &'a Model,
    pub node: &'a proto::Node,
    pub network: Network,
    pub named: HashMap<&'a str, TensorId>,
    /// How many more values of constants may be computed.
    pub allowance: usize,
}

impl Importer<'_> {
    pub fn find(&self, name: &str) -> Result<TensorId> {
        self.named.get(name).copied().ok_or_else(|| NodeProblem::UndefinedValue(name.into()))
    }

    pub fn optional(&self, at: usize) -> Result<Option<TensorId>> {
        self.node.input.get(at).filter(|name| !name.is_empty()).map(|name| self.find(name)).transpose()
    }

    pub fn input(&self, at: usize) -> Result<TensorId> {
        self.optional(at)?.ok_or(NodeProblem::MissingInput { position: at })
    }

    pub fn shape(&self, tensor: TensorId) -> Vec<usize> {
        self.network.shape(tensor).into()
    }

    pub fn known(&self, tensor: TensorId) -> Option<Arc<Constant>> {
        self.network.tensors[tensor].constant.clone()
    }

    /// A list that older versions of an operator take as an attribute, and newer ones as an input.
    pub fn list(&self, attribute: &'static str, at: usize) -> Result<Option<Vec<i64>>> {
        let Some(tensor) = self.optional(at)? else { return Ok(self.node.ints(attribute).map(Vec::from)) };
        let values = self.known(tensor).and_then(|constant| constant.values.integers().map(Vec::from));
        values.map(Some).ok_or(NodeProblem::NotConstantIntegers { attribute })
    }

    pub fn required_list(&self, attribute: &'static str, at: usize) -> Result<Vec<i64>> {
        self.list(attribute, at)?.ok_or(NodeProblem::MissingAttribute { attribute })
    }

    pub fn variable(&mut self, shape: Vec<usize>) -> std::result::Result<TensorId, ShapeError> {
        elements(&shape)?;
        self.network.tensors.push(Tensor { shape, is_integer: false, constant: None });
        Ok(self.network.tensors.len() - 1)
    }

    /// `values` runs only once the shape is known to be within the limits.
    pub fn fold(&mut self, shape: Vec<usize>, values: impl FnOnce(&[usize]) -> Values) -> Result<TensorId> {
        let left = self.allowance.checked_sub(elements(&shape)?);
        self.allowance = left.ok_or(NodeProblem::ConstantsTooLarge)?;
        let values = values(&shape);
        Ok(self.network.add_constant(Arc::new(Constant { shape, values })))
    }

    pub fn filled(&mut self, shape: Vec<usize>, value: f32) -> Result<TensorId> {
        self.fold(shape, |shape| Values::Floats(vec![value; shape.iter().product()]))
    }

    /// A layer that only moves values, and so takes integers too.
    pub fn copy(&mut self, kind: Kind, inputs: &[TensorId], shape: Vec<usize>) -> Result<TensorId> {
        if self.network.layers.len() == MAX_LAYERS {
            return Err(NodeProblem::TooManyLayers);
        }
        let output = self.variable(shape)?;
        self.network.tensors[output].is_integer = self.network.tensors[inputs[0]].is_integer;
        let origins = vec![Origin { name: self.node.label().into(), operator: self.node.op_type.clone() }];
        self.network.layers.push(Layer { origins, inputs: inputs.into(), output, kind, clamp: Clamp::NONE });
        Ok(output)
    }

    pub fn layer(&mut self, kind: Kind, inputs: &[TensorId], shape: Vec<usize>) -> Result<TensorId> {
        if inputs.iter().any(|input| self.network.tensors[*input].is_integer) {
            return Err(NodeProblem::IntegerOperands);
        }
        self.copy(kind, inputs, shape)
    }
}
