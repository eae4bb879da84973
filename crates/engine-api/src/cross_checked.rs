//! An engine that knows neither exception flags nor the payloads of NaNs, with a second one that does.

use crate::device::Device;
use crate::error::Error;
use crate::safe_kernel::SafeKernel;
use outboard_ir::{Item, Kernel, Statement, Value};
use outboard_protocol::{Definition, EngineInfo, Launch, LaunchOutcome, StridedRange, flags};
use std::collections::HashSet;
use std::io::{self, Read, Write};

/// A strict kernel that computes with floats runs on both. The second gives the flags, and the launch is void unless the
/// results agree. That suits only a first engine whose link is far slower than the second's arithmetic.
pub struct CrossChecked {
    first: Box<dyn Device>,
    second: Box<dyn Device>,
    /// The kernels that run on both.
    shared_keys: HashSet<u64>,
    reserved: u64,
}

fn may_raise(kernel: &Kernel) -> bool {
    let raises = |statement: &Statement| {
        statement.nodes.iter().any(|node| match (&node.value, node.args.last()) {
            (Value::Op(op), Some(last)) => op.may_raise(statement.nodes[*last].ty),
            _ => false,
        })
    };
    kernel.body.iter().flat_map(Item::statements).any(raises)
}

fn contents(device: &mut dyn Device, whole: StridedRange) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    device.read(whole, &mut bytes)?;
    Ok(bytes)
}

impl CrossChecked {
    pub fn new(first: Box<dyn Device>, second: Box<dyn Device>) -> CrossChecked {
        CrossChecked { first, second, shared_keys: HashSet::new(), reserved: 0 }
    }
}

impl Device for CrossChecked {
    fn about(&self) -> EngineInfo {
        self.first.about()
    }

    fn functions(&self) -> Vec<String> {
        self.first.functions()
    }

    fn compile(&mut self, kernel: SafeKernel, definition: &Definition) -> Result<u64, Error> {
        let text = definition.without_modules.as_ref().unwrap_or(&definition.text).clone();
        let plain = Definition { text, without_modules: None, ..definition.clone() };
        let reference = match definition.without_modules {
            Some(_) => SafeKernel::new(&plain, &self.second.functions())?,
            None => kernel.clone(),
        };
        let granule = self.first.compile(kernel, definition)?;
        self.shared_keys.remove(&definition.key);
        if definition.is_strict && may_raise(&reference) {
            self.shared_keys.insert(definition.key);
            self.second.compile(reference, &plain)?;
        }
        Ok(granule)
    }

    fn reserve(&mut self, bytes: u64) -> Result<(), Error> {
        self.reserved = 0;
        self.first.reserve(bytes)?;
        self.reserved = bytes;
        Ok(())
    }

    fn write(&mut self, range: StridedRange, from: &mut dyn Read) -> io::Result<()> {
        self.first.write(range, from)
    }

    fn read(&mut self, range: StridedRange, to: &mut dyn Write) -> io::Result<()> {
        self.first.read(range, to)
    }

    fn launch(&mut self, launch: &Launch) -> Result<LaunchOutcome, Error> {
        if !self.shared_keys.contains(&launch.key) {
            return self.first.launch(launch);
        }
        let whole = StridedRange::contiguous(0, self.reserved);
        let before = contents(&mut *self.first, whole)?;
        self.second.reserve(self.reserved)?;
        self.second.write(whole, &mut &before[..])?;
        drop(before);
        let raised = self.second.launch(launch)?.flags;
        let done = self.first.launch(launch)?;
        let agree = contents(&mut *self.first, whole)? == contents(&mut *self.second, whole)?;
        Ok(LaunchOutcome { flags: raised, doubts: if agree { 0 } else { flags::OTHER_BITS }, ..done })
    }
}
