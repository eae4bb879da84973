//! The tests that come with the ONNX standard, where Debian's `libonnx-testdata` installs them.

use outboard_onnx::proto::{self, Message};
use outboard_onnx::{Constant, Model, Values};
use std::path::{Path, PathBuf};

const DATA: &str = "/usr/share/libonnx-testdata/data";
/// Written out, so that losing an operator fails its tests and does not skip them.
const OPERATORS: &str = "Add AveragePool BatchNormalization Cast Clip Concat Constant ConstantOfShape Conv Div Expand \
                         Flatten Gather Gemm GlobalAveragePool Identity LogSoftmax MatMul MaxPool Mul ReduceMean Relu \
                         Reshape Shape Sigmoid Slice Softmax Squeeze Sub Tanh Transpose Unsqueeze";

pub struct Case {
    pub path: PathBuf,
    pub model: Model,
    pub inputs: Vec<Constant>,
    pub outputs: Vec<Constant>,
}

/// `None` for a test of other operators, or of other types than floats and integers for shapes.
fn case(folder: &Path) -> Option<Case> {
    let path = folder.join("model.onnx");
    let graph = proto::Model::decode(&std::fs::read(&path).ok()?[..]).unwrap().graph.unwrap();
    let is_plain = |info: &proto::ValueInfo| {
        let tensor = info.ty.as_ref().and_then(|ty| ty.tensor_type.as_ref());
        tensor.is_some_and(|tensor| [proto::FLOAT, proto::INT32, proto::INT64].contains(&tensor.elem_type))
    };
    let is_ours = graph.node.iter().all(|node| OPERATORS.split(' ').any(|name| name == node.op_type));
    if !is_ours || !graph.input.iter().chain(&graph.output).all(is_plain) {
        return None;
    }
    let tensors = |stem: &str| {
        let files = (0..).map_while(|at| std::fs::read(folder.join(format!("test_data_set_0/{stem}_{at}.pb"))).ok());
        files.map(|bytes| Constant::read(&proto::Tensor::decode(&bytes[..]).unwrap(), folder).unwrap()).collect()
    };
    let model = Model::read(&path).unwrap_or_else(|why| panic!("{}: {why}", path.display()));
    let case = Case { path, model, inputs: tensors("input"), outputs: tensors("output") };
    case.inputs.iter().chain(&case.outputs).any(|tensor| tensor.values.floats().is_some()).then_some(case)
}

pub fn cases() -> Vec<Case> {
    let suites = std::fs::read_dir(DATA).expect("libonnx-testdata is needed").map(|suite| suite.unwrap().path());
    let mut folders: Vec<_> = suites.flat_map(|suite| suite.read_dir().unwrap()).map(|f| f.unwrap().path()).collect();
    folders.sort();
    folders.iter().filter_map(|folder| case(folder)).collect()
}

impl Case {
    /// The standard allows ten times the relative error.
    pub fn check(&self, output: usize, shape: &[usize], values: &Values) {
        let (name, expected) = (self.path.display(), &self.outputs[output]);
        assert_eq!(
            (shape, values.floats().is_some()),
            (&expected.shape[..], expected.values.floats().is_some()),
            "{name}"
        );
        for (at, (got, wanted)) in values.to_floats().into_iter().zip(expected.values.to_floats()).enumerate() {
            let is_close = (got - wanted).abs() <= 1e-6 + 1e-4 * wanted.abs();
            assert!(is_close, "{name}: element {at} of output {output} is {got}, not {wanted}");
        }
    }
}
