//! Why a network cannot be run.

use outboard_dataset::DatasetError;
use outboard_onnx::{LoweringError, ShapeError, printable};
use outboard_planner::Engine;
use outboard_transport as transport;
use outboard_user_io::{CannotWrite, InFile, InvalidVariable};
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] InFile),
    #[error(transparent)]
    Dataset(#[from] DatasetError),
    #[error(transparent)]
    Shape(#[from] ShapeError),
    #[error(transparent)]
    Variable(#[from] InvalidVariable),
    #[error(transparent)]
    EngineSettings(#[from] outboard_engines::Error),
    #[error(transparent)]
    CannotWrite(#[from] CannotWrite),
    #[error("{}: it has {labels} labels, and there are {inputs} inputs", file.display())]
    LabelCount { file: PathBuf, labels: usize, inputs: usize },

    #[error("--bind names `{}`, which is not an input of the model", printable(.0))]
    UnknownInput(String),
    #[error("{}: its shape {shape:?} is not that of the input {}", file.display(), printable(.input))]
    BoundShape { file: PathBuf, shape: Vec<usize>, input: String },
    #[error("{}: the input {} takes integers", file.display(), printable(.input))]
    BoundFloats { file: PathBuf, input: String },
    #[error("the model has more inputs: add --bind {}=FILE", printable(.0))]
    UnboundInput(String),
    #[error("the model has no input left for the data")]
    AllInputsBound,
    #[error("the model's input {} does not take 32-bit floats", printable(.0))]
    InputNotFloat(String),
    #[error("--result must name one of the model's outputs, which are {}", printable(&.outputs.join(", ")))]
    UnknownOutput { outputs: Vec<String> },
    #[error("--batch must be {0} for this model")]
    BatchIsFixed(usize),

    #[error("--place names `{}`, which is no layer of the model. Its operators are {}", printable(.name), .operators.join(", "))]
    UnknownLayer { name: String, operators: Vec<String> },
    #[error("--calibrate is for --precision fix16")]
    CalibrationUnused,
    #[error("the samples give infinities or NaNs, which fixed point cannot hold; check --scale, --mean and --std")]
    CalibrationNotFinite,
    #[error("layers on the FPGA need --precision fix16")]
    FpgaNeedsFixedPoint,
    #[error("the FPGA cannot be used: {0}")]
    UnfitForFpga(#[from] LoweringError),
    #[error("--link is for layers on the FPGA: add --place Gemm=fpga")]
    LinkUnused,

    #[error("{} cannot be used: {source}", title(.engine))]
    EngineUnusable { engine: Engine, source: transport::Error },
    #[error("{} cannot run {}: {source}", title(.engine), printable(.layer))]
    LayerRefused { engine: Engine, layer: String, source: transport::Error },
    #[error(
        "the layers on {} need {} KiB, and the limit there is {}: try a smaller --batch",
        title(.engine), .needed_bytes >> 10, .available_bytes >> 10
    )]
    OutOfMemory { engine: Engine, needed_bytes: u64, available_bytes: u64 },
    #[error("{} failed: {source}", title(.engine))]
    EngineFailed { engine: Engine, source: transport::Error },

    #[error("{}: no layer is placed on the FPGA; name some with --place", model.display())]
    NothingOnFpga { model: PathBuf },
    #[error("{}: it leaves the size of its input open: name a sample input", model.display())]
    InputSizeOpen { model: PathBuf },
    #[error("a temporary file cannot be written: {0}")]
    TemporaryFile(std::io::Error),
}

fn title(engine: &Engine) -> &'static str {
    engine.description().title
}
