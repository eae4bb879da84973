//! The command line's shape.

mod environment;
mod worker;

pub use environment::{config_folder, is_patient, least_work, link_timeout, threads, vectors};
pub use worker::{Engines, Mode, WorkerSettings};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use outboard_contract::Weights;
use outboard_planner::ENGINES;
use outboard_planner::Placement;
use outboard_transport::Address;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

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
    /// Run a neural network across the engines
    Infer(crate::infer::Inference),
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
    /// Print or draw a report or a flow
    Show {
        /// A report, a flow, or the resources.json of `synth` [default: the last flow that was traced]
        file: Option<PathBuf>,
        /// Write a page to FILE.html, or the flow's picture to FILE.svg or FILE.dot
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Make hardware for a kernel or a flow: Verilog, resources, timing and a bitstream
    Synth(crate::synth::Synthesis),
    /// Lend this machine's engines to `outboard run --server`
    Serve(Serving),
    /// List the engines and links that are usable here, and how to get the rest
    Doctor,
    /// List or clear the compiled kernels
    Cache {
        #[command(subcommand)]
        action: CacheAction,
    },
    /// Print the script with which a shell completes these commands
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    ManPages { folder: PathBuf },
    #[command(hide = true)]
    Worker { settings: String },
    #[command(hide = true)]
    Inject { pid: i32, library: String },
    #[command(hide = true)]
    Lend { settings: String },
}

#[derive(Subcommand)]
pub enum CacheAction {
    /// List the compiled kernels
    List,
    /// Remove everything that Outboard has cached
    Clear,
}

#[derive(Args)]
pub struct Serving {
    /// HOST[:PORT], shm[:NAME] for shared memory, or mpi
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1")]
    pub listen: Address,
    /// The credential for TCP, which is created if it is not there [default: outboard/credential in the config folder]
    #[arg(long, value_name = "FILE")]
    pub credential: Option<PathBuf>,
    /// Refuse clients beyond N at a time
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_clients: u16,
    #[command(flatten)]
    pub terms: Terms,
}

/// What each client of a server may use.
#[derive(Args, Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    /// Use N threads for each client [default: the cores that affinity and quotas allow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub threads: Option<u16>,
    /// The memory for each client's arrays, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 4096, value_parser = clap::value_parser!(u64).range(1..=1 << 24))]
    pub max_memory: u64,
    /// The time for compiling one kernel
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub max_compile_time: Duration,
    /// The time for one launch
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub max_run_time: Duration,
}

/// The values of `--engine`.
fn placement() -> impl TypedValueParser<Value = Placement> {
    let auto = PossibleValue::new(Placement::Auto.name()).help("For each call, the one that is expected to end first");
    let named = ENGINES.iter().filter_map(|row| Some(PossibleValue::new(row.name).help(row.help?)));
    PossibleValuesParser::new([auto].into_iter().chain(named)).map(|name| Placement::named(&name).unwrap_or_default())
}

pub fn number(text: &str, range: std::ops::RangeInclusive<f64>) -> Result<f64, String> {
    let problem = || format!("it must be a number from {} to {}", range.start(), range.end());
    text.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(problem)
}

fn seconds(text: &str) -> Result<Duration, String> {
    number(text, 0.001..=1e6).map(Duration::from_secs_f64)
}

fn weight(text: &str) -> Result<(String, u64), String> {
    let (name, value) = text.split_once('=').ok_or("write OPERATION=N, as in div=20")?;
    let known = || format!("the operations are {}", Weights::names().collect::<Vec<_>>().join(", "));
    let name = Weights::names().find(|own| *own == name.trim()).ok_or_else(known)?;
    let value = value.trim().parse().ok().filter(|value| *value <= 1_000_000);
    Ok((name.into(), value.ok_or("a weight is a whole number up to 1000000")?))
}

#[derive(Args)]
pub struct Options {
    /// Where kernels run. An engine that is named takes all that it can run exactly, even at a loss
    #[arg(long, value_parser = placement(), default_value = "auto")]
    pub engine: Placement,
    /// Also use the engines of `outboard serve` at HOST[:PORT], shm[:NAME] or mpi
    #[arg(long, value_name = "ADDR", required_if_eq("engine", "remote"))]
    pub server: Option<Address>,
    /// A copy of the server's credential [default: outboard/credential in the config folder]
    #[arg(long, value_name = "FILE", requires = "server")]
    pub credential: Option<PathBuf>,
    #[command(flatten)]
    pub fpga: crate::engines::FpgaOptions,
    /// What operations count for in a call's score, as in div=20,load=2 [default: 1 each]
    #[arg(long, value_name = "OPERATION=N", value_delimiter = ',', value_parser = weight)]
    pub weights: Vec<(String, u64)>,
    /// Send away the calls whose score per byte moved is above X, in place of comparing estimated times
    #[arg(long, value_name = "X", value_parser = |text: &str| number(text, 0.0..=1e12))]
    pub threshold: Option<f64>,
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
    /// Write the report to FILE as JSON, which `outboard show` makes a page of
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
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}
