//! Turns a chain of calls into one compiled kernel, on a thread of its own.

use crate::portable::portable;
use outboard_cache::Cache;
use outboard_catalog::{Composed, arithmetic, compose, delegate, notice_nans};
use outboard_contract::hook::{Arithmetic, Bindings};
use outboard_contract::{Binary, Call, Portable, Weights};
use outboard_dump::dump;
use outboard_engine_cpu::{Host, compile, translate};
use outboard_schedule::{schedule, schedule_rows};
use outboard_worker_api::ledger::Listing;

pub struct Product {
    pub bindings: Bindings,
    pub arithmetic: Arithmetic,
    pub binary: Binary,
    pub portable: Option<Result<Portable, String>>,
    pub listing: Listing,
}

pub struct Build {
    pub name: String,
    /// Each call's kernel, and the user's module that does its arithmetic on an FPGA.
    pub parts: Vec<(Composed, Option<String>)>,
    /// For a C function, how its arguments reach the kernel, and one of its calls.
    pub generic: Option<(Bindings, Call)>,
    pub host: Host,
    pub uses_cache: bool,
    pub weights: Option<Weights>,
}

impl Build {
    fn joined(&self, parts: Vec<Composed>) -> Composed {
        if self.generic.is_some() { parts[0].clone() } else { compose(&parts) }
    }

    fn portable(&self, typical: &[i64], weights: &Weights) -> Result<Portable, String> {
        let delegated = |(part, module): &(Composed, Option<String>)| match module {
            Some(module) => delegate(&part.kernel, module).map(|kernel| Composed { kernel, ..part.clone() }),
            None => Ok(part.clone()),
        };
        let kernel = self.joined(self.parts.iter().map(delegated).collect::<Result<_, _>>()?).kernel;
        let modules: Vec<String> = self.parts.iter().filter_map(|part| part.1.clone()).collect();
        let mut portable = portable(&kernel, typical, self.generic.is_none(), weights, &modules)?;
        let undelegated = || self.joined(self.parts.iter().map(|part| part.0.clone()).collect()).kernel.to_string();
        portable.definition.without_modules = (!modules.is_empty()).then(undelegated);
        Ok(portable)
    }

    pub fn run(self) -> Result<Product, String> {
        let Composed { mut kernel, storage } = self.joined(self.parts.iter().map(|part| part.0.clone()).collect());
        let mut arithmetic = arithmetic(&kernel);
        if self.generic.is_none() {
            notice_nans(&mut kernel, &mut arithmetic);
        }
        let text = kernel.to_string();
        dump(&self.name, "kernel", || text.clone());
        let recipe = format!("{:?}{text}", self.host);
        let typical = self.generic.as_ref().map_or(Vec::new(), |(bindings, call)| bindings.sizes_of(call));
        let portable = self.weights.as_ref().map(|weights| self.portable(&typical, weights));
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
        if let Some((arrays, binary, schedule)) = cache.as_ref().and_then(|cache| cache.get(&recipe)) {
            let listing = Listing { kernel: text, schedule };
            return Ok(Product { bindings: bindings(arrays), arithmetic, binary, portable, listing });
        }
        std::thread::spawn(outboard_engine_cpu::load_llvm);
        outboard_poly::verify(&kernel)
            .map_err(|why| format!("its kernel is not safe, since it may reach outside its arrays: {why}"))?;
        let scheduled = match &self.generic {
            Some(_) => schedule(&kernel, &typical, &self.host.target)?,
            None => schedule_rows(&mut kernel, &self.host.target)?,
        };
        let listing = Listing { kernel: text, schedule: scheduled.show(&kernel) };
        dump(&self.name, "schedule", || listing.schedule.clone());
        dump(&self.name, "ll", || translate(&kernel, &scheduled, &self.host));
        let binary = compile(&kernel, &scheduled, &self.host)?;
        if let Some(cache) = &mut cache {
            cache.set(&recipe, Some(&self.name), &(kernel.arrays.clone(), binary.clone(), listing.schedule.clone()));
        }
        Ok(Product { bindings: bindings(kernel.arrays), arithmetic, binary, portable, listing })
    }
}
