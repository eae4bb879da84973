//! The example network and its digits, for tests.

use crate::error::Error;
use crate::options::InferOptions;
use crate::workload::Workload;
use clap::{Args, FromArgMatches};

pub fn parse(arguments: &[&str]) -> Result<InferOptions, clap::Error> {
    let [model, digits] = ["lenet.onnx", "digits.idx.gz"]
        .map(|name| format!("{}/../../examples/lenet/{name}", env!("CARGO_MANIFEST_DIR")));
    let line = [&["infer", &model, &digits, "--no-cache"], arguments].concat();
    let command = InferOptions::augment_args(clap::Command::new("infer"));
    InferOptions::from_arg_matches(&command.try_get_matches_from(line)?)
}

pub fn open(options: &InferOptions) -> Result<Workload, Error> {
    Workload::open(&options.model, &options.inputs, &options.network)
}
