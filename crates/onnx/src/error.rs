//! What can be wrong with a model. Every message is one line.

use crate::limits::{MAX_ELEMENTS, MAX_FILE_BYTES, MAX_GATHERED, MAX_LAYERS, MAX_NODES, MAX_RANK};
use crate::limits::{MAX_WEIGHTS, MAX_WINDOW_SETTING};
use std::collections::BTreeMap;

/// A name from a file, fit for one line of a terminal.
pub fn printable(name: &str) -> String {
    name.chars().take(100).map(|letter| if letter.is_control() { '?' } else { letter }).collect()
}

/// Why a file does not give a [`Model`](crate::Model), or a model a [`Network`](crate::Network).
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("a model must be a file of at most {} GiB", MAX_FILE_BYTES >> 30)]
    NotAFileWithinLimit,
    #[error("it is cut short, damaged, or not an ONNX model")]
    Damaged,
    #[error("it has {0} nodes, and the limit is {MAX_NODES}")]
    TooManyNodes(usize),
    #[error("its weights are over the limit of 2^{} values", MAX_WEIGHTS.ilog2())]
    TooManyWeights,
    /// Each operator, with the names of its nodes.
    #[error("these operators are not supported: {}", listed(.0))]
    UnsupportedOperators(BTreeMap<String, Vec<String>>),
    #[error("the input {} is not a tensor", printable(.0))]
    InputNotATensor(String),
    #[error("the input {} needs a shape of up to {MAX_RANK} dimensions", printable(.0))]
    InputWithoutShape(String),
    #[error(transparent)]
    InputShape(#[from] ShapeError),
    #[error("the tensor {} cannot be used: {problem}", printable(.name))]
    Tensor { name: String, problem: TensorProblem },
    #[error("the {operator} node {} cannot be used: {problem}", printable(.name))]
    Node { operator: String, name: String, problem: NodeProblem },
    #[error(transparent)]
    Output(NodeProblem),
}

fn listed(operators: &BTreeMap<String, Vec<String>>) -> String {
    Vec::from_iter(operators.iter().map(|(operator, nodes)| format!("{operator} ({})", nodes.join(", ")))).join("; ")
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShapeError {
    #[error("a tensor has {0} dimensions, and the limit is {MAX_RANK}")]
    TooManyDimensions(usize),
    #[error("a tensor of shape {0:?} is over the limit of 2^{limit} elements", limit = MAX_ELEMENTS.ilog2())]
    TooManyElements(Vec<usize>),
    #[error("a dimension is {0}")]
    NegativeLength(i64),
}

/// What is wrong with a tensor whose values the model stores.
#[derive(Debug, thiserror::Error)]
pub enum TensorProblem {
    #[error(transparent)]
    Shape(#[from] ShapeError),
    #[error("its type is number {0}, and only float, int32, int64 and bool are read")]
    UnsupportedType(i32),
    #[error("its shape {shape:?} needs {needed} values, and it has {found}")]
    ValueCount { shape: Vec<usize>, needed: usize, found: usize },
    #[error("its external data has no location")]
    NoLocation,
    #[error("its {key} is not a number")]
    NotANumber { key: &'static str },
    #[error("its file {} cannot be read: {error}", printable(.file))]
    FileUnreadable { file: String, error: std::io::Error },
    #[error("{} is not a file inside the model's folder", printable(.file))]
    FileOutsideFolder { file: String },
    #[error("it needs {needed} bytes of {}, which has {available} for it", printable(.file))]
    FileTooShort { file: String, needed: usize, available: u64 },
}

/// Why a node cannot become layers.
#[derive(Debug, thiserror::Error)]
pub enum NodeProblem {
    #[error(transparent)]
    Shape(#[from] ShapeError),
    #[error(transparent)]
    Tensor(#[from] TensorProblem),
    #[error("its operator is not supported")]
    UnsupportedOperator,
    #[error("nothing supported gives the value {}", printable(.0))]
    UndefinedValue(String),
    /// The position counts from zero.
    #[error("its input {} is missing", .position + 1)]
    MissingInput { position: usize },
    #[error("it has no {attribute}")]
    MissingAttribute { attribute: &'static str },
    #[error("its {attribute} must be integers that do not depend on the data")]
    NotConstantIntegers { attribute: &'static str },
    #[error("it computes constants that are far larger than the model")]
    ConstantsTooLarge,
    #[error("the model is over the limit of {MAX_LAYERS} layers")]
    TooManyLayers,
    #[error("it takes integers, and only floats are supported")]
    IntegerOperands,
    #[error("the axis {axis} is not among {rank} dimensions")]
    AxisOutOfRange { axis: i64, rank: usize },
    #[error("it names an axis twice")]
    RepeatedAxis,
    #[error("{expected} axes were expected in the shape {shape:?}")]
    AxisCount { expected: usize, shape: Vec<usize> },
    #[error("the shapes {first:?} and {second:?} do not fit each other")]
    CannotBroadcast { first: Vec<usize>, second: Vec<usize> },
    #[error("the shapes {left:?} and {right:?} cannot be multiplied")]
    CannotMultiply { left: Vec<usize>, right: Vec<usize> },
    #[error("the shape {from:?} cannot become {to:?}")]
    CannotReshape { from: Vec<usize>, to: Vec<usize> },
    #[error("its shape is ambiguous")]
    AmbiguousShape,
    #[error("a part of shape {shape:?} does not fit the first in shape or type")]
    CannotConcatenate { shape: Vec<usize> },
    #[error("its value is not a dense tensor of numbers")]
    ValueNotDense,
    #[error("its value must be one number")]
    ValueNotScalar,
    #[error("it is in training mode")]
    TrainingMode,
    #[error("it may cast to float, int32 or int64 only")]
    UnsupportedCast,
    #[error("only constants and shapes can change their type")]
    CastOfData,
    #[error("each of its axes needs a start, an end, and a step that is not zero")]
    IncompleteSlice,
    #[error("it may take from 1 to {MAX_GATHERED} indices of the data")]
    GatherCount,
    #[error("the index {0} is outside the data")]
    IndexOutOfRange(i64),
    #[error("its data has no channels")]
    NoChannels,
    #[error("its {attribute} must be {count} numbers from {least} to {MAX_WINDOW_SETTING}")]
    WindowSetting { attribute: &'static str, count: usize, least: i64 },
    #[error("a window of {taps:?} does not suit data of shape {data:?}")]
    WindowMismatch { taps: Vec<usize>, data: Vec<usize> },
    #[error("its window is larger than the data, of shape {data:?}")]
    WindowTooLarge { data: Vec<usize> },
    #[error("its auto_pad is not a known one")]
    UnknownAutoPad,
    #[error("weights of shape {weights:?} in {groups} groups do not suit data of shape {data:?}")]
    WeightsMismatch { weights: Vec<usize>, groups: usize, data: Vec<usize> },
}

/// Why a network does not give a [`Program`](crate::Program).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoweringError {
    /// The layer was chosen for a kernel that takes a single sample, and cannot be part of one.
    #[error("{} {problem}", printable(.layer))]
    SingleSample { layer: String, problem: SingleSampleProblem },
    /// No model should cause this.
    #[error("a layer's kernel is malformed, which is a fault in Outboard: {0}")]
    Malformed(#[from] outboard_ir::BuildError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SingleSampleProblem {
    #[error("is not a dense layer, a convolution without groups, Relu, Clip or a reshape")]
    UnsupportedLayer,
    #[error("does not have the batch as its first axis")]
    BatchNotFirst,
    #[error("has an input that is not in fixed point")]
    InputNotFixed,
    #[error("clips to values that the format of its input cannot hold")]
    ClipOutOfRange,
    #[error("has weights that are not constant")]
    VariableWeights,
    #[error("follows a reshape of a convolution's result")]
    AfterReshape,
}
