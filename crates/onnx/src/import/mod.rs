//! Turns a model's nodes into layers. Whatever depends only on shapes and constants is computed here.

mod arithmetic;
mod axes;
mod importer;
mod shapes;
mod windows;

use crate::constant::Constant;
use crate::error::{ModelError, NodeProblem};
use crate::limits::{FOLDED_PER_STORED_VALUE, FOLDED_VALUES};
use crate::model::Model;
use crate::network::{Function, Kind, Network};
use crate::proto;
use importer::{Importer, Outputs};
use std::sync::Arc;

/// What the caller has for one of a model's inputs.
#[derive(Clone)]
pub enum InputValue {
    /// Floats that come later.
    Shape(Vec<usize>),
    Constant(Arc<Constant>),
}

type Operator = fn(&mut Importer) -> Outputs;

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

impl Network {
    /// `given` has an entry for each of the model's inputs.
    pub fn import(model: &Model, given: &[InputValue]) -> Result<Network, ModelError> {
        let weights: usize = model.weights.values().map(|weight| weight.values.len()).sum();
        let copy = proto::Node { name: "output".into(), op_type: "Identity".into(), ..Default::default() };
        let (network, named) = Default::default();
        let mut importer = Importer {
            model,
            node: &copy,
            network,
            named,
            allowance: FOLDED_VALUES + FOLDED_PER_STORED_VALUE * weights,
        };
        for (name, weight) in &model.weights {
            importer.named.insert(name, importer.network.add_constant(weight.clone()));
        }
        for (input, given) in model.inputs.iter().zip(given) {
            let tensor = match given {
                InputValue::Constant(constant) => {
                    importer.allowance += FOLDED_PER_STORED_VALUE * constant.values.len();
                    importer.network.add_constant(constant.clone())
                }
                InputValue::Shape(shape) => {
                    importer.variable(shape.clone()).inspect(|input| importer.network.inputs.push(*input))?
                }
            };
            importer.named.insert(&input.name, tensor);
        }
        for node in &model.nodes {
            importer.node = node;
            add_node(&mut importer).map_err(|problem| ModelError::Node {
                operator: node.op_type.clone(),
                name: node.label().into(),
                problem,
            })?;
        }
        importer.node = &copy;
        for name in &model.outputs {
            let mut output = importer.find(name).map_err(ModelError::Output)?;
            if importer.network.layers.iter().all(|layer| layer.output != output) {
                output = importer
                    .copy(Kind::Map(Function::Copy), &[output], importer.shape(output))
                    .map_err(ModelError::Output)?;
            }
            importer.network.outputs.push(output);
        }
        importer.network.prune();
        Ok(importer.network)
    }
}

fn add_node(importer: &mut Importer) -> Result<(), NodeProblem> {
    let outputs = operator(&importer.node.op_type).ok_or(NodeProblem::UnsupportedOperator)?(importer)?;
    for (at, name) in importer.node.output.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        // An output that is not computed is a fault only if something reads it.
        match outputs.get(at) {
            Some(output) => importer.named.insert(name, *output),
            None => importer.named.remove(&name[..]),
        };
    }
    Ok(())
}
