//! Turns a chain of calls into one compiled kernel, on a thread of its own.

use crate::compiling::{portable, why_not_compiled};
use outboard_cache::Cache;
use outboard_catalog::{Composed, arithmetic, compose, delegate, notice_nans};
use outboard_contract::hook::{Arithmetic, Bindings};
use outboard_contract::{Binary, Portable, Weights};
use outboard_dump::dump;
use outboard_engine_cpu::{Host, compile, translate};
use outboard_ir::{Array, Cond, Kernel};
use outboard_reason::{Reason, WorkerReason};
use outboard_schedule::{Workload, schedule};
use outboard_worker_api::ledger::Listing;
use serde::{Deserialize, Serialize};

pub struct Build {
    pub name: String,
    pub parts: Vec<Part>,
    /// Set for a C function, which is never chained.
    pub function: Option<FunctionCall>,
    pub host: Host,
    pub uses_cache: bool,
    pub weights: Option<Weights>,
}

/// One call of the chain.
pub struct Part {
    pub code: Composed,
    /// The user's module that does its arithmetic on an FPGA.
    pub module: Option<String>,
}

pub struct FunctionCall {
    /// How its arguments reach the kernel.
    pub bindings: Bindings,
    /// The sizes of one of its calls.
    pub typical: Vec<i64>,
}

pub struct Product {
    pub bindings: Bindings,
    pub arithmetic: Arithmetic,
    pub binary: Binary,
    pub portable: Option<Result<Portable, Reason>>,
    pub listing: Listing,
    pub was_cached: bool,
}

/// What the cache keeps.
#[derive(Serialize, Deserialize)]
struct Compiled {
    /// As the schedule has left them, which shrinks temporaries.
    arrays: Vec<Array>,
    binary: Binary,
    schedule: String,
}

impl Build {
    pub fn run(self) -> Result<Product, Reason> {
        let Composed { mut kernel, storage } = self.undelegated();
        let mut arithmetic = arithmetic(&kernel);
        if self.function.is_none() {
            notice_nans(&mut kernel, &mut arithmetic);
        }
        let text = kernel.to_string();
        dump(&self.name, "kernel", || text.clone());
        let portable = self.weights.as_ref().map(|weights| self.portable(weights));
        let (Compiled { arrays, binary, schedule }, was_cached) = self.compile_or_recall(kernel, &text)?;
        let plain = Bindings { requires: Cond::TRUE, sizes: Vec::new(), scalars: Vec::new(), arrays: Vec::new() };
        let bindings = Bindings {
            arrays: arrays.into_iter().zip(storage).collect(),
            ..self.function.map_or(plain, |function| function.bindings)
        };
        Ok(Product { bindings, arithmetic, binary, portable, listing: Listing { kernel: text, schedule }, was_cached })
    }

    fn typical(&self) -> &[i64] {
        self.function.as_ref().map_or(&[], |function| &function.typical)
    }

    fn joined(&self, mut parts: Vec<Composed>) -> Composed {
        if self.function.is_some() { parts.remove(0) } else { compose(&parts) }
    }

    /// The chain with its own arithmetic, and none of the user's modules.
    fn undelegated(&self) -> Composed {
        self.joined(self.parts.iter().map(|part| part.code.clone()).collect())
    }

    fn portable(&self, weights: &Weights) -> Result<Portable, Reason> {
        let delegated = |Part { code, module }: &Part| match module {
            Some(module) => delegate(&code.kernel, module).map(|kernel| Composed { kernel, ..code.clone() }),
            None => Ok(code.clone()),
        };
        let kernel = self.joined(self.parts.iter().map(delegated).collect::<Result<_, _>>()?).kernel;
        let modules: Vec<String> = self.parts.iter().filter_map(|part| part.module.clone()).collect();
        let mut portable = portable(&kernel, self.typical(), self.function.is_none(), weights, &modules)?;
        portable.definition.without_modules = (!modules.is_empty()).then(|| self.undelegated().kernel.to_string());
        Ok(portable)
    }

    /// Also says whether it came from the cache.
    fn compile_or_recall(&self, kernel: Kernel, text: &str) -> Result<(Compiled, bool), Reason> {
        let (recipe, cache) = (format!("{:?}{text}", self.host), Cache::open_if(self.uses_cache));
        if let Some(compiled) = cache.as_ref().and_then(|cache| cache.get(&recipe)) {
            return Ok((compiled, true));
        }
        let compiled = self.compile(kernel)?;
        if let Some(mut cache) = cache {
            cache.set(&recipe, Some(&self.name), &compiled);
        }
        Ok((compiled, false))
    }

    fn compile(&self, kernel: Kernel) -> Result<Compiled, Reason> {
        std::thread::spawn(outboard_engine_cpu::load_llvm);
        outboard_poly::prove_safe(&kernel)
            .map_err(|why| WorkerReason::CallKernelUnsafe { message: why.to_string() })?;
        let workload = match self.function {
            Some(_) => Workload::Nest { typical: self.typical() },
            None => Workload::Chain,
        };
        let scheduled = schedule(&kernel, workload, &self.host.machine)?;
        let schedule = scheduled.show(&kernel);
        dump(&self.name, "schedule", || schedule.clone());
        dump(&self.name, "ll", || translate(&kernel, &scheduled, &self.host));
        let binary = compile(&kernel, &scheduled, &self.host).map_err(why_not_compiled)?;
        Ok(Compiled { arrays: scheduled.arrays, binary, schedule })
    }
}
