//! The options of the commands that run a program.

use clap::Args;
use outboard_engines::EngineOptions;
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub engines: EngineOptions,
    /// Use N threads [default: the cores that affinity and quotas allow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub threads: Option<u16>,
    /// Leave alone a library (libblas.so.3), a function (relax), a line (solver.c:12) or a region (app+0x1a20); may be repeated
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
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
    /// Exit with this status if --verify finds a difference
    #[arg(long, value_name = "STATUS", requires = "verify", value_parser = clap::value_parser!(u8).range(1..))]
    pub difference_status: Option<u8>,
    /// Neither read nor write compiled kernels
    #[arg(long)]
    pub no_cache: bool,
    /// Print the summary even if standard error is not a terminal
    #[arg(long, conflicts_with = "quiet")]
    pub summary: bool,
    /// Print no summary, and no warning about options that changed nothing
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
