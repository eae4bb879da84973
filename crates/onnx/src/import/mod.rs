//! Turns a model's nodes into layers. Whatever depends only on shapes and constants is computed here.

mod arithmetic;
mod shapes;
mod windows;

use crate::constant::{Constant, Values, elements};
use crate::model::Model;
use crate::network::{Function, Kind, Layer, Network, Origin, Tensor, TensorId, UNBOUNDED};
use crate::{Result, printable, proto};
use std::collections::HashMap;
use std::sync::Arc;

/// Constants may be computed up to this many values, plus a few for each of the model's own.
const FOLDED_VALUES: usize = 1 << 22;
const MAX_LAYERS: usize = 2_000;

/// What the caller has for one of a model's inputs.
#[derive(Clone)]
pub enum Given {
    /// Floats that come later.
    Shape(Vec<usize>),
    Constant(Arc<Constant>),
}

/// Gives the node's outputs.
type Operator = fn(&mut Importer) -> Result<Vec<TensorId>>;

pub fn operator(name: &str) -> Option<Operator> {
    Some(match name {
        "Add" => |i| arithmetic::binary(i, Function::Add),
        "AveragePool" => windows::average_pool,
        "BatchNormalization" => arithmetic::batch_normalization,
        "Cast" => shapes::cast,
        "Clip" => arithmetic::clip,
        "Concat" => shapes::concat,
        "Constant" => shapes::constant,
        "ConstantOfShape" => shapes::constant_of_shape,
        "Conv" => windows::conv,
        "Div" => |i| arithmetic::binary(i, Function::Div),
        "Dropout" | "Identity" => shapes::identity,
        "Expand" => shapes::expand,
        "Flatten" => shapes::flatten,
        "Gather" => shapes::gather,
        "Gemm" => arithmetic::gemm,
        "GlobalAveragePool" => windows::global_average_pool,
        "LogSoftmax" => |i| arithmetic::softmax(i, true),
        "MatMul" => arithmetic::mat_mul,
        "MaxPool" => windows::max_pool,
        "Mul" => |i| arithmetic::binary(i, Function::Mul),
        "ReduceMean" => arithmetic::reduce_mean,
        "Relu" => arithmetic::relu,
        "Reshape" => shapes::reshape,
        "Shape" => shapes::shape,
        "Sigmoid" => |i| arithmetic::unary(i, Function::Sigmoid),
        "Slice" => shapes::slice,
        "Softmax" => |i| arithmetic::softmax(i, false),
        "Squeeze" => shapes::squeeze,
        "Sub" => |i| arithmetic::binary(i, Function::Sub),
        "Tanh" => |i| arithmetic::unary(i, Function::Tanh),
        "Transpose" => shapes::transpose,
        "Unsqueeze" => shapes::unsqueeze,
        _ => return None,
    })
}

pub struct Importer<'a> {
    model: &'a Model,
    node: &'a proto::Node,
    network: Network,
    named: HashMap<&'a str, TensorId>,
    /// How many more values of constants may be computed.
    allowance: usize,
}

impl Network {
    /// `given` has an entry for each of the model's inputs.
    pub fn import(model: &Model, given: &[Given]) -> Result<Network> {
        let weights: usize = model.weights.values().map(|weight| weight.values.len()).sum();
        let copy = proto::Node { name: "output".into(), op_type: "Identity".into(), ..Default::default() };
        let (network, named) = Default::default();
        let mut importer = Importer { model, node: &copy, network, named, allowance: FOLDED_VALUES + 4 * weights };
        for (name, weight) in &model.weights {
            importer.named.insert(name, importer.network.add_constant(weight.clone()));
        }
        for (port, given) in model.inputs.iter().zip(given) {
            let tensor = match given {
                Given::Constant(constant) => {
                    importer.allowance += 4 * constant.values.len();
                    importer.network.add_constant(constant.clone())
                }
                Given::Shape(shape) => {
                    importer.variable(shape.clone()).inspect(|input| importer.network.inputs.push(*input))?
                }
            };
            importer.named.insert(&port.name, tensor);
        }
        for node in &model.nodes {
            importer.node = node;
            let place = || format!("the {} node {}", node.op_type, printable(node.label()));
            importer.add_node().map_err(|why| format!("{} cannot be used: {why}", place()))?;
        }
        importer.node = &copy;
        for name in &model.outputs {
            let mut output = importer.find(name)?;
            if importer.network.layers.iter().all(|layer| layer.output != output) {
                output = importer.copy(Kind::Map(Function::Copy), &[output], importer.shape(output))?;
            }
            importer.network.outputs.push(output);
        }
        importer.network.prune();
        Ok(importer.network)
    }
}

impl Importer<'_> {
    fn add_node(&mut self) -> Result<()> {
        let outputs = operator(&self.node.op_type).ok_or("its operator is not supported")?(self)?;
        for (at, name) in self.node.output.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            // An output that is not computed is a fault only if something reads it.
            match outputs.get(at) {
                Some(output) => self.named.insert(name, *output),
                None => self.named.remove(&name[..]),
            };
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<TensorId> {
        self.named.get(name).copied().ok_or_else(|| format!("nothing supported gives the value {}", printable(name)))
    }

    fn optional(&self, at: usize) -> Result<Option<TensorId>> {
        self.node.input.get(at).filter(|name| !name.is_empty()).map(|name| self.find(name)).transpose()
    }

    fn input(&self, at: usize) -> Result<TensorId> {
        self.optional(at)?.ok_or_else(|| format!("its input {} is missing", at + 1))
    }

    fn shape(&self, tensor: TensorId) -> Vec<usize> {
        self.network.shape(tensor).into()
    }

    fn known(&self, tensor: TensorId) -> Option<Arc<Constant>> {
        self.network.tensors[tensor].constant.clone()
    }

    /// A list that older versions of an operator take as an attribute, and newer ones as an input.
    fn list(&self, attribute: &str, at: usize) -> Result<Option<Vec<i64>>> {
        let Some(tensor) = self.optional(at)? else { return Ok(self.node.ints(attribute).map(Vec::from)) };
        let values = self.known(tensor).and_then(|constant| constant.values.integers().map(Vec::from));
        values.map(Some).ok_or_else(|| format!("its {attribute} must be integers that do not depend on the data"))
    }

    fn required_list(&self, attribute: &str, at: usize) -> Result<Vec<i64>> {
        self.list(attribute, at)?.ok_or_else(|| format!("it has no {attribute}"))
    }

    fn variable(&mut self, shape: Vec<usize>) -> Result<TensorId> {
        elements(&shape)?;
        self.network.tensors.push(Tensor { shape, is_integer: false, constant: None });
        Ok(self.network.tensors.len() - 1)
    }

    /// `values` runs only once the shape is known to be within the limits.
    fn fold(&mut self, shape: Vec<usize>, values: impl FnOnce(&[usize]) -> Values) -> Result<TensorId> {
        let left = self.allowance.checked_sub(elements(&shape)?);
        self.allowance = left.ok_or("it computes constants that are far larger than the model")?;
        let values = values(&shape);
        Ok(self.network.add_constant(Arc::new(Constant { shape, values })))
    }

    fn filled(&mut self, shape: Vec<usize>, value: f32) -> Result<TensorId> {
        self.fold(shape, |shape| Values::Floats(vec![value; shape.iter().product()]))
    }

    /// A layer that only moves values, and so takes integers too.
    fn copy(&mut self, kind: Kind, inputs: &[TensorId], shape: Vec<usize>) -> Result<TensorId> {
        if self.network.layers.len() == MAX_LAYERS {
            return Err(format!("the model is over the limit of {MAX_LAYERS} layers"));
        }
        let output = self.variable(shape)?;
        self.network.tensors[output].is_integer = self.network.tensors[inputs[0]].is_integer;
        let origins = vec![Origin { name: self.node.label().into(), operator: self.node.op_type.clone() }];
        self.network.layers.push(Layer { origins, inputs: inputs.into(), output, kind, clamp: UNBOUNDED });
        Ok(output)
    }

    fn layer(&mut self, kind: Kind, inputs: &[TensorId], shape: Vec<usize>) -> Result<TensorId> {
        if inputs.iter().any(|input| self.network.tensors[*input].is_integer) {
            return Err("it takes integers, and only floats are supported".into());
        }
        self.copy(kind, inputs, shape)
    }
}

/// Counts from the end if negative.
fn axis(axis: i64, rank: usize) -> Result<usize> {
    let from_start = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
    from_start.filter(|axis| *axis < rank).ok_or_else(|| format!("the axis {axis} is not among {rank} dimensions"))
}

fn axes(list: &[i64], rank: usize) -> Result<Vec<usize>> {
    let axes = list.iter().take(rank + 1).map(|one| axis(*one, rank)).collect::<Result<Vec<_>>>()?;
    if (1..axes.len()).any(|at| axes[..at].contains(&axes[at])) {
        Err("it names an axis twice".into())
    } else {
        Ok(axes)
    }
}

fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let len = |shape: &[usize], back: usize| shape.len().checked_sub(back).map_or(1, |axis| shape[axis]);
    let joint = |back: usize| match (len(a, back), len(b, back)) {
        (1, len) | (len, 1) => Ok(len),
        (first, second) if first == second => Ok(first),
        _ => Err(format!("the shapes {a:?} and {b:?} do not fit each other")),
    };
    (1..=a.len().max(b.len())).rev().map(joint).collect()
}
