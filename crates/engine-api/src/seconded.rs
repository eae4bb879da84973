//! An engine that knows neither exception flags nor the payloads of NaNs, with a second one that does.

use crate::{Device, Proved};
use outboard_ir::{Item, Kernel, Statement, Value};
use outboard_protocol::{About, Definition, Done, Launch, Run, flags};
use std::collections::HashSet;
use std::io::{self, Read, Write};

/// A strict kernel that computes with floats runs on both. The second gives the flags, and the launch is void unless the
/// results agree. That suits only a first engine whose link is far slower than the second's arithmetic.
pub struct Seconded {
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

fn contents(device: &mut dyn Device, whole: Run) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    device.read(whole, &mut bytes).map_err(|why| why.to_string())?;
    Ok(bytes)
}

impl Seconded {
    pub fn new(first: Box<dyn Device>, second: Box<dyn Device>) -> Seconded {
        Seconded { first, second, shared_keys: HashSet::new(), reserved: 0 }
    }
}

impl Device for Seconded {
    fn about(&self) -> About {
        self.first.about()
    }

    fn functions(&self) -> Vec<String> {
        self.first.functions()
    }

    fn compile(&mut self, kernel: Proved, definition: &Definition) -> Result<u64, String> {
        let text = definition.without_modules.as_ref().unwrap_or(&definition.text).clone();
        let plain = Definition { text, without_modules: None, ..definition.clone() };
        let reference = match definition.without_modules {
            Some(_) => Proved::new(&plain, &self.second.functions())?,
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

    fn reserve(&mut self, bytes: u64) -> Result<(), String> {
        self.reserved = 0;
        self.first.reserve(bytes)?;
        self.reserved = bytes;
        Ok(())
    }

    fn write(&mut self, run: Run, from: &mut dyn Read) -> io::Result<()> {
        self.first.write(run, from)
    }

    fn read(&mut self, run: Run, to: &mut dyn Write) -> io::Result<()> {
        self.first.read(run, to)
    }

    fn launch(&mut self, launch: &Launch) -> Result<Done, String> {
        if !self.shared_keys.contains(&launch.key) {
            return self.first.launch(launch);
        }
        let whole = Run { start: 0, len: self.reserved, gap: 0, count: 1 };
        let before = contents(&mut *self.first, whole)?;
        self.second.reserve(self.reserved)?;
        self.second.write(whole, &mut &before[..]).map_err(|why| why.to_string())?;
        drop(before);
        let raised = self.second.launch(launch)?.flags;
        let done = self.first.launch(launch)?;
        let agree = contents(&mut *self.first, whole)? == contents(&mut *self.second, whole)?;
        Ok(Done { flags: raised, doubts: if agree { 0 } else { flags::OTHER_BITS }, ..done })
    }
}
