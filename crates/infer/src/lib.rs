//! `outboard infer`: runs a network on a list of inputs, with its layers spread over the engines.
//!
//! `command` takes these steps:
//! 1. `workload` reads the model and its inputs, chooses the batch size and fuses layers.
//! 2. `planning` gives each layer an engine, by the user's `rules` and otherwise by the planner (`placement`). For fixed
//!    point it measures each tensor's range (`calibration`). The result is a `plan`, with a kernel for each step.
//! 3. `stages` groups consecutive steps of one engine, and lays their weights and tensors out in its `memory`.
//! 4. `pipeline` sends the batches through the stages, and `outputs` and `report` tell what came of it.
//!
//! `outboard synth` takes the first two steps too, through [`fpga_kernels`], so that it builds the very kernels that
//! `infer` will launch.
//!
//! Invariants:
//! - Neither the placement nor the batch size changes a bit of the outputs.
//! - Costs are the planner's. This crate only says how much work a layer is, and how many bytes cross between layers.
//! - A simulated engine is used only where the user asks for it, and its times are labelled.
//! - Every file is opened before any engine is, and every error is one line.
#![forbid(unsafe_code)]

mod bindings;
mod calibration;
mod command;
mod energy;
mod engines;
mod error;
#[cfg(test)]
mod example;
mod fpga_kernels;
mod in_process;
mod memory;
mod options;
mod outputs;
mod pipeline;
mod placement;
mod plan;
mod planning;
mod progress;
mod report;
mod rules;
mod stages;
mod workload;

pub use command::infer;
pub use error::Error;
pub use fpga_kernels::{FpgaKernel, fpga_kernels};
pub use options::{InferOptions, NetworkOptions};
