//! The options of `outboard infer`.

use crate::rules::Rule;
use clap::{Args, ValueEnum};
use outboard_dataset::Preparation;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Precision {
    /// 32-bit floats
    Float,
    /// 16-bit fixed point, with a scale for each tensor
    Fix16,
}

impl Precision {
    pub fn value_bytes(self) -> u64 {
        match self {
            Precision::Float => 4,
            Precision::Fix16 => 2,
        }
    }
}

/// A value of `--bind`.
#[derive(Clone)]
pub struct Binding {
    pub input: String,
    pub file: PathBuf,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum InvalidValue {
    #[error("it must be a number, such as 0.5 or 1/255")]
    Number,
    #[error("it must be a number above 0")]
    Positive,
    #[error("write NAME=FILE")]
    Binding,
}

/// A number or a fraction.
fn finite(text: &str) -> Result<f32, InvalidValue> {
    let number = |text: &str| text.trim().parse::<f32>().map_err(|_| InvalidValue::Number);
    let value = match text.split_once('/') {
        Some((numerator, denominator)) => number(numerator)? / number(denominator)?,
        None => number(text)?,
    };
    if value.is_finite() { Ok(value) } else { Err(InvalidValue::Number) }
}

fn positive(text: &str) -> Result<f32, InvalidValue> {
    finite(text).ok().filter(|value| *value > 0.0).ok_or(InvalidValue::Positive)
}

fn binding(text: &str) -> Result<Binding, InvalidValue> {
    let (input, file) = text.split_once('=').ok_or(InvalidValue::Binding)?;
    Ok(Binding { input: input.into(), file: file.into() })
}

/// The options that decide a model's kernels, which `outboard synth` takes too.
#[derive(Args, Clone)]
pub struct NetworkOptions {
    /// Where layers run, by operator or node name, as in Conv=gpu,Gemm=fpga. An engine alone takes all the others
    #[arg(long = "place", value_name = "NAME=ENGINE", value_delimiter = ',')]
    pub rules: Vec<Rule>,
    #[arg(long, value_enum, default_value = "float")]
    pub precision: Precision,
    /// Choose the scales of fix16 from this file or folder; may be repeated [default: the first 256 inputs]
    #[arg(long, value_name = "INPUT")]
    pub calibrate: Vec<PathBuf>,
    /// Multiply the inputs by X [default: 1/255 for images and bytes, else 1]
    #[arg(long, value_name = "X", value_parser = finite, allow_negative_numbers = true)]
    pub scale: Option<f32>,
    /// Then subtract this, or one number for each channel
    #[arg(long, value_name = "X", value_delimiter = ',', default_value = "0", value_parser = finite, allow_hyphen_values = true)]
    pub mean: Vec<f32>,
    /// Then divide by this, or by one number for each channel
    #[arg(long, value_name = "X", value_delimiter = ',', default_value = "1", value_parser = positive)]
    pub std: Vec<f32>,
    /// Crop and scale images to the model's size
    #[arg(long)]
    pub resize: bool,
    /// Give another of the model's inputs a fixed value, from a .npy or IDX file; may be repeated
    #[arg(long, value_name = "NAME=FILE", value_parser = binding)]
    pub bind: Vec<Binding>,
    /// Which of the model's outputs to compute [default: the first]
    #[arg(long, value_name = "NAME")]
    pub result: Option<String>,
    /// Take N inputs at a time [default: up to 64, or what the model fixes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 16))]
    pub batch: Option<u32>,
    /// Use N threads [default: the cores that affinity and quotas allow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub threads: Option<u16>,
    /// Neither read nor write compiled kernels
    #[arg(long)]
    pub no_cache: bool,
}

#[derive(Args)]
pub struct InferOptions {
    /// The network, in ONNX
    pub model: PathBuf,
    /// .npy or IDX files (gzipped or not), PNG or JPEG images, or folders of images
    #[arg(value_name = "INPUT", required = true)]
    pub inputs: Vec<PathBuf>,
    /// Write the outputs to FILE as one .npy array, in place of printing classes
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Print the accuracy against these classes: text, .npy or IDX
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
    #[command(flatten)]
    pub network: NetworkOptions,
    #[command(flatten)]
    pub fpga: outboard_engines::FpgaOptions,
    /// Take an engine's watts from this device file; may be repeated
    #[arg(long, value_name = "FILE")]
    pub device: Vec<PathBuf>,
    /// Write the report to FILE as JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Print no progress and no table of layers
    #[arg(long)]
    pub quiet: bool,
}

impl NetworkOptions {
    pub fn preparation(&self) -> Preparation {
        Preparation { scale: self.scale, mean: self.mean.clone(), deviation: self.std.clone(), resizes: self.resize }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_may_be_fractions_and_must_be_finite() {
        assert_eq!(finite(" -1 / 4"), Ok(-0.25));
        for text in ["1/0", "nan", "1/2/3", ""] {
            assert_eq!(finite(text), Err(InvalidValue::Number), "{text}");
        }
        assert_eq!(positive("0"), Err(InvalidValue::Positive));
    }
}
