//! The one kernel for a run of a flow's calls.

use super::{concrete, data};
use outboard_catalog::{Composed, compose, delegate};
use outboard_contract::hook::Storage;
use outboard_flow::{Call, Flow};
use outboard_ir::{Array, Kernel};
use outboard_synth::Subject;
use std::ops::Range;
use std::path::Path;

pub struct Calls<'a> {
    pub flow: &'a Flow,
    /// For each call: as it was traced, and with the user's module if it has one.
    parts: Vec<Result<[Composed; 2], String>>,
}

fn bound<'a>(list: &'a [String], argument: &str) -> Option<&'a str> {
    list.iter().find_map(|binding| binding.strip_prefix(argument)?.strip_prefix('='))
}

fn part(flow: &Flow, call: &Call) -> Result<[Composed; 2], String> {
    if call.kernel.is_some() {
        return Err("it has a kernel of your own: give that file to `synth`".into());
    }
    let traced = call.traced.as_ref().and_then(|name| flow.kernels.get(name));
    let traced = traced.ok_or_else(|| call.note.clone().unwrap_or("the flow has no kernel for it".into()))?;
    let kernel = concrete(&traced.text, &traced.sizes)?;
    let place = |array: &Array| {
        let buffer = bound(&call.reads, &array.name).or(bound(&call.writes, &array.name));
        flow.buffers
            .iter()
            .position(|own| Some(&own.name[..]) == buffer)
            .map_or(Storage::Temp, |at| Storage::Buffer(at as u64))
    };
    let storage: Vec<Storage> = kernel.arrays.iter().map(place).collect();
    let own = call.verilog.as_ref().map_or(Ok(kernel.clone()), |verilog| delegate(&kernel, verilog.module()))?;
    Ok([kernel, own].map(|kernel| Composed { kernel, storage: storage.clone() }))
}

impl<'a> Calls<'a> {
    pub fn new(flow: &'a Flow) -> Calls<'a> {
        Calls { flow, parts: flow.calls.iter().map(|call| part(flow, call)).collect() }
    }

    /// Whether a call can share a kernel with the one before.
    pub fn joins(&self, at: usize) -> bool {
        let [before, own] = [at - 1, at].map(|at| &self.flow.calls[at]);
        let is_view = |name: &str| self.flow.buffers.iter().any(|buffer| buffer.name == name && buffer.from.is_some());
        own.chain.is_some()
            && own.chain == before.chain
            && !own.writes.is_empty()
            && !Call::buffers(&own.reads).any(is_view)
    }

    /// The kernel as it was traced, and the one for hardware.
    pub fn kernels(&self, calls: Range<usize>) -> Result<[Kernel; 2], String> {
        let explain = |at: usize, why: &String| {
            format!("call {} ({:.60}) cannot go to hardware: {why}", at + 1, self.flow.calls[at].function)
        };
        let parts = calls
            .clone()
            .map(|at| self.parts[at].as_ref().map_err(|why| explain(at, why)))
            .collect::<Result<Vec<_>, _>>()?;
        let function = self.flow.calls[calls.start].function.rsplit(':').next().unwrap_or_default();
        let joined = |side: usize| {
            let Composed { mut kernel, storage } = match &parts[..] {
                [only] => only[side].clone(),
                _ => compose(&parts.iter().map(|part| part[side].clone()).collect::<Vec<_>>()),
            };
            for (array, storage) in kernel.arrays.iter_mut().zip(storage) {
                if let Storage::Buffer(at) = storage {
                    array.name = outboard_engine_fpga::tree::identifier(&self.flow.buffers[at as usize].name);
                }
            }
            Kernel {
                name: outboard_engine_fpga::tree::identifier(&format!("{function}_{}", calls.start + 1)),
                ..kernel
            }
        };
        let kernels = [joined(0), joined(1)];
        // The kernels and the buffers are from a file, and may not agree.
        outboard_ir::check_types(&kernels[1])?;
        Ok(kernels)
    }

    /// `file` is the flow's.
    pub fn subject(&self, calls: Range<usize>, file: &Path) -> Result<Subject, String> {
        let [reference, kernel] = self.kernels(calls.clone())?;
        let sample = |array: &Array| {
            self.flow.calls[calls.clone()].iter().find_map(|call| {
                let list = if array.writable { &call.writes } else { &call.reads };
                let argument = list.iter().find_map(|binding| binding.strip_suffix(&array.name)?.strip_suffix('='))?;
                Some(file.with_file_name(bound(&call.samples, argument)?))
            })
        };
        data::subject(kernel, reference, &sample)
    }
}
