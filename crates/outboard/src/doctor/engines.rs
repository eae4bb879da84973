//! Tries each of this machine's engines.

use super::{Check, Found};
use crate::engines::Reach;
use crate::options;
use outboard_engine_cpu::{Host, compile, load_llvm};
use outboard_engine_fpga::tools;
use outboard_planner::Engine;
use outboard_team::Loaded;
use outboard_transport::Pulse;
use std::sync::Arc;

const TRIAL_KERNEL: &str = "outboard 1 kernel double { size n out a: f64[n] for i in n { a[i] = a[i] + a[i] } }";

pub fn cpu() -> Check {
    let threads = options::threads(None);
    let host = Host::new(options::vectors().map_err(|failure| failure.message)?, threads);
    load_llvm()?;
    let kernel = outboard_ir::parse(TRIAL_KERNEL).map_err(|why| why.to_string())?;
    let schedule = outboard_schedule::schedule(&kernel, &[1 << 20], &host.target)?;
    Loaded::new(&compile(&kernel, &schedule, &host)?, |_| None)?;
    let (cores, vectors) = (if threads == 1 { "core" } else { "cores" }, host.vectors.name());
    Ok(Found::Usable(format!(
        "{threads} {cores} with {vectors}; LLVM 19 and {} compile a kernel",
        outboard_isl::version()
    )))
}

pub fn gpu() -> Check {
    let (reach, pulse): (_, Pulse) = (Reach::local()?, Arc::new(|| ()));
    let about = reach.connect(Engine::Gpu, &pulse).map(|engine| engine.about().clone());
    reach.leave();
    match about.map_err(|why| why.to_string())? {
        about if about.simulated => Ok(Found::Simulated(format!(
            "{} is no real GPU, so only --engine gpu uses it; for a real one, install its OpenCL driver",
            about.description
        ))),
        about => Ok(Found::Usable(about.description)),
    }
}

pub fn fpga() -> Check {
    tools::find(&["verilator", "g++"])?;
    Ok(Found::Simulated("Verilator runs the designs; a real board takes the uart link".into()))
}
