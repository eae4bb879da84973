//! Turns a chain of calls into one compiled kernel, on a thread of its own.

use crate::cache::Cache;
use crate::worker::job::dump;
use outboard_catalog::{Composed, Instance, compose};
use outboard_engine_cpu::{Host, compile, translate};
use outboard_link::hook::Bindings;
use outboard_link::{Argument, Binary, Call};
use outboard_schedule::{schedule, schedule_rows};
use xxhash_rust::xxh3::xxh3_64;

pub struct Build {
    pub name: String,
    pub instances: Vec<Instance>,
    /// For a C function, how its arguments reach the kernel, and one of its calls.
    pub generic: Option<(Bindings, Call)>,
    pub host: Host,
    pub uses_cache: bool,
}

impl Build {
    pub fn run(self) -> Result<(Bindings, Binary), String> {
        let Composed { mut kernel, storage } = match self.generic {
            Some(_) => {
                Composed { kernel: self.instances[0].kernel.clone(), storage: self.instances[0].storage.clone() }
            }
            None => compose(&self.instances),
        };
        let text = kernel.to_string();
        dump(&self.name, "kernel", || text.clone());
        let key = xxh3_64(format!("{:?}{text}", self.host).as_bytes());
        let mut cache = self.uses_cache.then(Cache::open).and_then(Result::ok);
        let bindings = |arrays: Vec<outboard_ir::Array>| {
            let plain = Bindings {
                requires: outboard_ir::Cond::TRUE,
                sizes: Vec::new(),
                scalars: Vec::new(),
                arrays: Vec::new(),
            };
            Bindings {
                arrays: arrays.into_iter().zip(storage.iter().copied()).collect(),
                ..self.generic.as_ref().map_or(plain, |generic| generic.0.clone())
            }
        };
        if let Some((arrays, binary)) = cache.as_ref().and_then(|cache| cache.chain(key)) {
            return Ok((bindings(arrays), binary));
        }
        std::thread::spawn(outboard_engine_cpu::load_llvm);
        outboard_poly::verify(&kernel).map_err(|why| format!("its kernel is not safe: {why}"))?;
        let scheduled = match &self.generic {
            Some((bindings, call)) => {
                let size = |at: &usize| if let Argument::Bits(bits) = call.arguments[*at] { bits as i64 } else { 0 };
                schedule(&kernel, &bindings.sizes.iter().map(size).collect::<Vec<_>>(), &self.host.target)?
            }
            None => schedule_rows(&mut kernel, &self.host.target)?,
        };
        dump(&self.name, "schedule", || scheduled.show(&kernel));
        dump(&self.name, "ll", || translate(&kernel, &scheduled, &self.host));
        let binary = compile(&kernel, &scheduled, &self.host)?;
        cache.iter_mut().for_each(|cache| cache.store_chain(key, &self.name, &kernel.arrays, &binary));
        Ok((bindings(kernel.arrays), binary))
    }
}
