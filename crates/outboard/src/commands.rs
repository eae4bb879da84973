//! The commands. Each takes its options from the crate that carries it out.

use clap::{Parser, Subcommand};
use outboard_launcher::{CompareOptions, Invocation, Options};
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
    /// Run a neural network across the engines
    Infer(outboard_infer::InferOptions),
    /// Run a program without and with Outboard, and compare time, output and files
    Compare {
        #[command(flatten)]
        options: CompareOptions,
        #[command(flatten)]
        invocation: Invocation,
    },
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
    Synth(outboard_synth_plan::SynthOptions),
    /// Lend this machine's engines to `outboard run --server`
    Serve(outboard_engines::ServeOptions),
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
    Engine { settings: String },
}

#[derive(Subcommand)]
pub enum CacheAction {
    /// List the compiled kernels
    List,
    /// Remove everything that Outboard has cached
    Clear,
}
