//! Joins a run of a flow's calls into one kernel.

use crate::error::{CallObstacle, InputError};
use crate::fixed_sizes::kernel_with_sizes;
use crate::test_data;
use outboard_catalog::{Composed, compose, delegate};
use outboard_contract::hook::Storage;
use outboard_engine_fpga::tree::identifier;
use outboard_flow::{Call, Flow};
use outboard_ir::{Array, Kernel};
use outboard_synth::KernelUnderTest;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub struct CallKernels<'a> {
    pub flow: &'a Flow,
    /// One for each call.
    kernels: Vec<Result<CallKernel, Arc<CallObstacle>>>,
}

struct CallKernel {
    traced: Composed,
    /// The traced kernel, or one that leaves its arithmetic to the user's Verilog.
    for_hardware: Composed,
}

impl<'a> CallKernels<'a> {
    pub fn new(flow: &'a Flow) -> CallKernels<'a> {
        CallKernels { flow, kernels: flow.calls.iter().map(|call| call_kernel(flow, call).map_err(Arc::new)).collect() }
    }

    /// Whether the call at this position, which is not the first, can share a kernel with the one before.
    pub fn joins_previous(&self, position: usize) -> bool {
        let previous = &self.flow.calls[position - 1];
        let call = &self.flow.calls[position];
        let is_view = |name: &str| self.flow.buffers.iter().any(|buffer| buffer.name == name && buffer.from.is_some());
        call.chain.is_some()
            && call.chain == previous.chain
            && !call.writes.is_empty()
            && !Call::buffers(&call.reads).any(is_view)
    }

    pub fn for_hardware(&self, calls: Range<usize>) -> Result<Kernel, InputError> {
        let kernel = self.join(calls, |call| &call.for_hardware)?;
        // The kernels and the buffers are from a file, and may not agree.
        outboard_ir::check_types(&kernel)?;
        Ok(kernel)
    }

    /// The names of samples are relative to `flow_file`.
    pub fn with_test_data(&self, calls: Range<usize>, flow_file: &Path) -> Result<KernelUnderTest, InputError> {
        let kernel = self.for_hardware(calls.clone())?;
        let reference = self.join(calls.clone(), |call| &call.traced)?;
        let sample_file = |array: &Array| {
            let name = self.flow.calls[calls.clone()].iter().find_map(|call| sample_name(call, array))?;
            Some(flow_file.with_file_name(name))
        };
        Ok(test_data::with_samples(kernel, reference, &sample_file)?)
    }

    /// The kernel is named after the first call, and its arrays after the flow's buffers.
    fn join(&self, calls: Range<usize>, version: fn(&CallKernel) -> &Composed) -> Result<Kernel, InputError> {
        let mut parts = Vec::new();
        for position in calls.clone() {
            let call = self.kernels[position].as_ref().map_err(|obstacle| InputError::Call {
                position,
                function: self.flow.calls[position].function.clone(),
                obstacle: obstacle.clone(),
            })?;
            parts.push(version(call).clone());
        }
        let Composed { mut kernel, storage } = if parts.len() == 1 { parts.remove(0) } else { compose(&parts) };
        for (array, storage) in kernel.arrays.iter_mut().zip(storage) {
            if let Storage::Buffer(buffer) = storage {
                array.name = identifier(&self.flow.buffers[buffer as usize].name);
            }
        }
        let function = self.flow.calls[calls.start].function.rsplit(':').next().unwrap_or_default();
        kernel.name = identifier(&format!("{function}_{}", calls.start + 1));
        Ok(kernel)
    }
}

fn call_kernel(flow: &Flow, call: &Call) -> Result<CallKernel, CallObstacle> {
    if call.kernel.is_some() {
        return Err(CallObstacle::UsersKernel);
    }
    let traced = call.traced.as_ref().and_then(|name| flow.kernels.get(name));
    let traced = traced.ok_or_else(|| CallObstacle::NotTraced { note: call.note.clone() })?;
    let kernel = kernel_with_sizes(&traced.text, &traced.sizes)?;
    let storage: Vec<Storage> = kernel.arrays.iter().map(|array| storage_of(flow, call, array)).collect();
    let for_hardware = match &call.verilog {
        Some(verilog) => delegate(&kernel, verilog.module())?,
        None => kernel.clone(),
    };
    Ok(CallKernel {
        traced: Composed { kernel, storage: storage.clone() },
        for_hardware: Composed { kernel: for_hardware, storage },
    })
}

/// In a call's own kernel, an array is named after its argument. One that is no argument is a temporary.
fn storage_of(flow: &Flow, call: &Call, array: &Array) -> Storage {
    let name = value_of(&call.reads, &array.name).or(value_of(&call.writes, &array.name));
    let buffer = flow.buffers.iter().position(|buffer| Some(buffer.name.as_str()) == name);
    buffer.map_or(Storage::Temp, |position| Storage::Buffer(position as u64))
}

/// The call's sample of an array that is named after its buffer.
fn sample_name<'a>(call: &'a Call, array: &Array) -> Option<&'a str> {
    let bindings = if array.writable { &call.writes } else { &call.reads };
    let argument = bindings.iter().find_map(|binding| binding.strip_suffix(&array.name)?.strip_suffix('='))?;
    value_of(&call.samples, argument)
}

/// Looks an argument up in a list of `argument=value`.
fn value_of<'a>(bindings: &'a [String], argument: &str) -> Option<&'a str> {
    bindings.iter().find_map(|binding| binding.strip_prefix(argument)?.strip_prefix('='))
}
