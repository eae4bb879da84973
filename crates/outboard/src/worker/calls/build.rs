//! Turns a chain of calls into one compiled kernel, on a thread of its own.

use crate::cache::Cache;
use crate::worker::portable::portable;
use outboard_catalog::{Composed, Instance, compose};
use outboard_device::dump;
use outboard_engine_cpu::{Host, compile, translate};
use outboard_link::hook::Bindings;
use outboard_link::{Argument, Binary, Call, Portable, Weights};
use outboard_schedule::{schedule, schedule_rows};

pub struct Product {
    pub bindings: Bindings,
    pub binary: Binary,
    pub portable: Option<Result<Portable, String>>,
}

pub struct Build {
    pub name: String,
    pub instances: Vec<Instance>,
    /// For a C function, how its arguments reach the kernel, and one of its calls.
    pub generic: Option<(Bindings, Call)>,
    pub host: Host,
    pub uses_cache: bool,
    pub weights: Option<Weights>,
}

impl Build {
    pub fn run(self) -> Result<Product, String> {
        let Composed { mut kernel, storage } = match self.generic {
            Some(_) => {
                Composed { kernel: self.instances[0].kernel.clone(), storage: self.instances[0].storage.clone() }
            }
            None => compose(&self.instances),
        };
        let text = kernel.to_string();
        dump(&self.name, "kernel", || text.clone());
        let recipe = format!("{:?}{text}", self.host);
        let sizes =
            self.generic.iter().flat_map(|(bindings, call)| bindings.sizes.iter().map(|at| &call.arguments[*at]));
        let typical: Vec<i64> =
            sizes.map(|size| if let Argument::Bits(bits) = size { *bits as i64 } else { 0 }).collect();
        let portable =
            self.weights.as_ref().map(|weights| portable(&kernel, &typical, self.generic.is_none(), weights));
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
        if let Some((arrays, binary)) = cache.as_ref().and_then(|cache| cache.compiled(&recipe)) {
            return Ok(Product { bindings: bindings(arrays), binary, portable });
        }
        std::thread::spawn(outboard_engine_cpu::load_llvm);
        outboard_poly::verify(&kernel).map_err(|why| format!("its kernel is not safe: {why}"))?;
        let scheduled = match &self.generic {
            Some(_) => schedule(&kernel, &typical, &self.host.target)?,
            None => schedule_rows(&mut kernel, &self.host.target)?,
        };
        dump(&self.name, "schedule", || scheduled.show(&kernel));
        dump(&self.name, "ll", || translate(&kernel, &scheduled, &self.host));
        let binary = compile(&kernel, &scheduled, &self.host)?;
        cache.iter_mut().for_each(|cache| cache.keep_compiled(&recipe, &self.name, &kernel.arrays, &binary));
        Ok(Product { bindings: bindings(kernel.arrays), binary, portable })
    }
}
