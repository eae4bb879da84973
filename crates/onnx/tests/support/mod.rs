//! Builds small models, finds the standard's tests, and runs programs on the interpreter.
#![allow(dead_code, reason = "each test file uses its own part")]

pub mod standard;

use outboard_ir::{Arguments, Storage, interpret};
use outboard_onnx::proto::{self, Message};
use outboard_onnx::{Argument, Lowering, Model, ModelError, Network, Program, Values};
use std::collections::HashMap;

pub const FLOAT: Lowering = Lowering { magnitudes: None, single: &[], has_fma: true };

/// A graph with the input `x`, whose first axis is open.
pub struct Builder {
    pub graph: proto::Graph,
    random: fastrand::Rng,
}

impl Builder {
    pub fn new(sample: &[i64]) -> Builder {
        let lens = [None].into_iter().chain(sample.iter().copied().map(Some));
        let shape = Some(proto::Shape { dim: lens.map(|dim_value| proto::Dimension { dim_value }).collect() });
        let ty = Some(proto::Type { tensor_type: Some(proto::TensorType { elem_type: proto::FLOAT, shape }) });
        let graph = proto::Graph { input: vec![proto::ValueInfo { name: "x".into(), ty }], ..Default::default() };
        Builder { graph, random: fastrand::Rng::with_seed(1) }
    }

    fn add(&mut self, tensor: proto::Tensor) -> String {
        let name = format!("w{}", self.graph.initializer.len());
        self.graph.initializer.push(proto::Tensor { name: name.clone(), ..tensor });
        name
    }

    pub fn floats(&mut self, dims: &[i64], float_data: Vec<f32>) -> String {
        self.add(proto::Tensor { dims: dims.into(), data_type: proto::FLOAT, float_data, ..Default::default() })
    }

    pub fn integers(&mut self, dims: &[i64], values: &[i64]) -> String {
        let (dims, int64_data) = (dims.into(), values.into());
        self.add(proto::Tensor { dims, data_type: proto::INT64, int64_data, ..Default::default() })
    }

    /// Random numbers from `least` to 1.
    pub fn weights(&mut self, dims: &[i64], least: f32) -> String {
        let values = (0..dims.iter().product()).map(|_: i64| least + (1.0 - least) * self.random.f32()).collect();
        self.floats(dims, values)
    }

    /// Gives the name of its output, which is its own too. Each attribute serves as a number and as a list.
    pub fn node(&mut self, operator: &str, inputs: &[&str], attributes: &[(&str, &[i64])]) -> String {
        let name = format!("{}{}", operator.to_lowercase(), self.graph.node.len());
        let attribute = |(name, ints): &(&str, &[i64])| proto::Attribute {
            name: (*name).into(),
            i: ints[0],
            ints: (*ints).into(),
            ..Default::default()
        };
        self.graph.node.push(proto::Node {
            input: inputs.iter().map(|input| (*input).into()).collect(),
            output: vec![name.clone()],
            op_type: operator.into(),
            attribute: attributes.iter().map(attribute).collect(),
            ..Default::default()
        });
        name
    }

    /// A convolution or a dense layer, with a bias.
    pub fn weighted(&mut self, input: &str, dims: &[i64], attributes: &[(&str, &[i64])]) -> String {
        let (weights, bias) = (self.weights(dims, -1.0), self.weights(&dims[..1], -1.0));
        let (operator, extra): (_, &[(&str, &[i64])]) =
            if dims.len() == 2 { ("Gemm", &[("transB", &[1])]) } else { ("Conv", &[]) };
        self.node(operator, &[input, &weights, &bias], &[attributes, extra].concat())
    }

    /// The last node gives the output.
    pub fn proto(&self) -> proto::Model {
        let name = self.graph.node.last().unwrap().output[0].clone();
        let graph = proto::Graph { output: vec![proto::ValueInfo { name, ty: None }], ..self.graph.clone() };
        proto::Model {
            graph: Some(graph),
            opset_import: vec![proto::OperatorSet { domain: String::new(), version: 17 }],
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.proto().encode_to_vec()
    }

    pub fn model(&self) -> Result<Model, ModelError> {
        Model::decode(self.bytes(), ".".as_ref())
    }
}

/// Has every kind of layer, a branch, and the shape arithmetic that PyTorch exports for `x.view(x.size(0), -1)`.
pub fn residual_network() -> Builder {
    let (mut b, pads): (_, (_, &[i64])) = (Builder::new(&[3, 7, 6]), ("pads", &[1; 4]));
    let first = b.weighted("x", &[6, 3, 3, 3], &[pads]);
    let statistics = [-1.0, -1.0, -1.0, 0.5].map(|least| b.weights(&[6], least));
    let normal =
        b.node("BatchNormalization", &[&[&first[..]], &statistics.each_ref().map(|s| &s[..])[..]].concat(), &[]);
    let active = b.node("Relu", &[&normal], &[]);
    let depthwise = b.weighted(&active, &[6, 1, 3, 3], &[pads, ("group", &[6])]);
    let joined = b.node("Add", &[&active, &depthwise], &[]);
    let grouped = b.weighted(&joined, &[4, 3, 1, 1], &[("group", &[2])]);
    let both = b.node("Concat", &[&grouped, &active], &[("axis", &[1])]);
    let top = b.node("MaxPool", &[&both], &[("kernel_shape", &[3, 3]), ("strides", &[2, 2]), pads]);
    let smooth = b.node("AveragePool", &[&top], &[("kernel_shape", &[2, 2])]);
    let (shape, zero, zeros, rest) =
        (b.node("Shape", &[&smooth], &[]), b.integers(&[], &[0]), b.integers(&[1], &[0]), b.integers(&[1], &[-1]));
    let batch = b.node("Gather", &[&shape, &zero], &[]);
    let batch = b.node("Unsqueeze", &[&batch, &zeros], &[]);
    let shape = b.node("Concat", &[&batch, &rest], &[("axis", &[0])]);
    let flat = b.node("Reshape", &[&smooth, &shape], &[]);
    let (scores, cooling) = (b.weighted(&flat, &[5, 60], &[]), b.floats(&[], vec![0.01]));
    let scores = b.node("Mul", &[&scores, &cooling], &[]);
    let scores = b.node("Tanh", &[&scores], &[]);
    b.node("LogSoftmax", &[&scores], &[]);
    b
}

pub fn noise(count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(2);
    (0..count).map(|_| 2.0 * random.f32() - 1.0).collect()
}

/// Where each cell of a kernel's array lies in its bytes.
fn offsets(array: &outboard_ir::Array) -> Vec<usize> {
    let Storage::View { strides } = &array.storage else { return Vec::new() };
    array.dims.iter().zip(strides).fold(vec![0], |outer, (dim, stride)| {
        let steps = (0..dim.len(&[])).map(|at| (at * stride.eval(&[])) as usize * array.ty.bytes());
        outer.iter().flat_map(|start| steps.clone().map(move |step| start + step)).collect()
    })
}

/// Proves each kernel in bounds, and gives the network's outputs.
pub fn run(network: &Network, lowering: Lowering, inputs: &[&[f32]]) -> Vec<Values> {
    let program = Program::new(network, lowering).unwrap();
    let mut memory: HashMap<usize, Vec<u8>> =
        network.inputs.iter().zip(inputs).map(|(id, values)| (*id, program.layouts[*id].encode(values))).collect();
    for step in &program.steps {
        // Engines are sent the text.
        let kernel =
            outboard_ir::parse(&step.kernel.to_string()).unwrap_or_else(|why| panic!("{why}\n{}", step.kernel));
        outboard_poly::prove_safe(&kernel).unwrap_or_else(|why| panic!("{why}\n{}", step.kernel));
        let samples = if step.is_single { network.shape(network.inputs[0])[0] } else { 1 };
        for sample in 0..samples {
            let cells = |(array, argument): (&outboard_ir::Array, &Argument)| {
                let bytes = match argument {
                    Argument::Input(id) => &memory[id][sample * memory[id].len() / samples..],
                    Argument::Constant(bytes) => bytes,
                    _ => return vec![u64::MAX; array.cells(&[])],
                };
                let cell =
                    |at: usize| bytes[at..][..array.ty.bytes()].iter().rfold(0, |bits, b| bits << 8 | u64::from(*b));
                offsets(array).into_iter().map(cell).collect()
            };
            let arrays = kernel.arrays.iter().zip(&step.arguments).map(cells).collect();
            let mut arguments = Arguments { arrays, ..Arguments::default() };
            interpret(&kernel, &mut arguments).unwrap();
            for ((array, argument), cells) in kernel.arrays.iter().zip(&step.arguments).zip(arguments.arrays) {
                let Argument::Output(id) = argument else { continue };
                let (len, size) = (program.layouts[*id].bytes(), array.ty.bytes());
                let bytes = &mut memory.entry(*id).or_insert(vec![0; len])[sample * len / samples..];
                for (at, cell) in offsets(array).into_iter().zip(cells) {
                    bytes[at..][..size].copy_from_slice(&cell.to_le_bytes()[..size]);
                }
            }
        }
    }
    network.outputs.iter().map(|id| program.layouts[*id].decode(&memory[id])).collect()
}

pub fn greatest_error(a: &Values, b: &Values) -> f32 {
    let (a, b) = (a.to_floats(), b.to_floats());
    assert!(a.len() == b.len() && a.iter().chain(&b).all(|value| value.is_finite()));
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}
