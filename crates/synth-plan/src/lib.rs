//! `outboard synth`: chooses what of a kernel file, a flow or a network becomes hardware, and says whether that pays.
//! The crate `outboard-synth` then writes the folder for the board.
//!
//! `command` tells the three kinds of file apart. Each gives kernels with `fixed_sizes` and `test_data`:
//! - `kernel_file` gives all its kernels.
//! - `flow_file` gives a flow's loops, and those runs of its calls that `call_plan` picks. `call_kernels` joins a run
//!   into one kernel.
//! - `outboard-infer` gives the layers of a network that are placed on the FPGA.
//!
//! Invariants:
//! - Whether hardware pays is for `outboard-planner` to say. `costs` only puts the board's and the processor's times in
//!   its terms. Every time is shown as an estimate or a prediction.
//! - What the user places on the FPGA is built, whether it pays or not.
//! - A kernel from a file passes the checks that an engine would make, before anything else is done with it.
//! - Test data is the same from one run to the next.
#![forbid(unsafe_code)]

mod call_kernels;
mod call_plan;
mod command;
mod costs;
mod error;
mod fixed_sizes;
mod flow_file;
mod kernel_file;
mod options;
mod test_data;

pub use command::synth;
pub use error::{CallObstacle, Error, InputError, KernelError};
pub use options::SynthOptions;
