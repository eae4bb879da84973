//! The command line's shape, and the settings that come from the environment.

use crate::Failure;
use clap::{Args, Parser, Subcommand};
use outboard_engine_cpu::Vectors;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::PathBuf;

/// Makes an unmodified Linux binary faster, with the same results bit for bit.
#[derive(Parser)]
#[command(name = "outboard", version, after_help = "Example: outboard run -- ./solver input.dat")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a program faster
    Run(Invocation),
    /// Speed up a process that is already running; Ctrl-C detaches
    Attach {
        #[command(flatten)]
        options: Options,
        /// The process
        #[arg(value_parser = clap::value_parser!(i32).range(1..))]
        pid: i32,
    },
    /// Run a program without and with Outboard, and compare time and output
    Compare(Invocation),
    /// Run a program unchanged, and say how much it could gain
    Trace {
        /// Write its library calls and hot loop nests to FILE as a flow
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Also keep a sample of each call's inputs and outputs, in FILE.data
        #[arg(long, requires = "output")]
        data: bool,
        #[command(flatten)]
        invocation: Invocation,
    },
    /// Print or draw a flow
    Show {
        /// The flow [default: the last one that was traced]
        file: Option<PathBuf>,
        /// Draw it in FILE, whose name ends in .svg or .dot
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Check what is usable on this machine
    Doctor,
    /// List or clear the compiled kernels
    Cache {
        #[command(subcommand)]
        action: CacheAction,
    },
    #[command(hide = true)]
    Worker { settings: String },
    #[command(hide = true)]
    Inject { pid: i32, library: String },
}

#[derive(Subcommand)]
pub enum CacheAction {
    /// List the compiled kernels
    List,
    /// Remove everything that Outboard has cached
    Clear,
}

#[derive(Args)]
pub struct Options {
    /// Use N threads [default: the cores that affinity and quotas allow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub threads: Option<u16>,
    /// Leave alone a library (libblas.so.3), a function (dgemm_) or a region (app+0x1a20); may be repeated
    #[arg(long, value_name = "LIBRARY_OR_REGION", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub exclude: Vec<String>,
    /// Follow the choices in a flow file from `outboard trace -o`
    #[arg(long, value_name = "FILE")]
    pub flow: Option<PathBuf>,
    /// Add your own functions and kernels to the catalogue; may be repeated
    #[arg(long, alias = "catalog", value_name = "FILE")]
    pub catalogue: Vec<PathBuf>,
    /// Write the report to FILE as JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Run the original too, keep its results, and report any difference
    #[arg(long)]
    pub verify: bool,
    /// Neither read nor write compiled kernels
    #[arg(long)]
    pub no_cache: bool,
    /// Print the summary even if standard error is not a terminal
    #[arg(long, conflicts_with = "quiet")]
    pub summary: bool,
    /// Print no summary
    #[arg(long)]
    pub quiet: bool,
}

#[derive(Args)]
pub struct Invocation {
    #[command(flatten)]
    pub options: Options,
    /// The program, which may be LLVM IR (.ll or .bc), and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Accelerate,
    /// With the folder for samples of pixels, if they are wanted.
    Trace(Option<OsString>),
}

/// What the launcher tells the worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerSettings {
    pub session: String,
    pub mode: Mode,
    pub exclude: Vec<String>,
    pub use_cache: bool,
    /// Where the worker can read the [`crate::choices::Choices`], which may be too large for an argument.
    pub choices: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into())
}

pub fn is_patient() -> bool {
    variable("OUTBOARD_PATIENT").is_some_and(|value| value != "0")
}

/// The fewest operations that are worth a launch.
pub fn least_work() -> Result<u64, Failure> {
    const DEFAULT: u64 = 40_000;
    let parse = |value: String| {
        value.parse().map_err(|_| format!("OUTBOARD_LEAST_WORK must be a whole number, not `{value}`").into())
    };
    variable("OUTBOARD_LEAST_WORK").map_or(Ok(DEFAULT), parse)
}

/// The widest vectors that the processor has and the user allows.
pub fn vectors() -> Result<Vectors, Failure> {
    let Some(wanted) = variable("OUTBOARD_VECTORS") else { return Ok(Vectors::widest()) };
    let named = Vectors::ALL
        .into_iter()
        .find(|vectors| vectors.name().replace('-', "").eq_ignore_ascii_case(&wanted.replace('-', "")));
    Ok(named
        .ok_or_else(|| format!("OUTBOARD_VECTORS must be sse2, avx2 or avx512, not `{wanted}`"))?
        .min(Vectors::widest()))
}
