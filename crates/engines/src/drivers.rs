//! All that differs between kinds of engine. A new `Driver` gets an arm in each `match` here, and nowhere else.

use crate::check::{Check, Found};
use crate::error::Error;
use crate::fpga::FpgaSettings;
use crate::stores::KernelStore;
use outboard_cache::Cache;
use outboard_engine_api::{CrossChecked, Device};
use outboard_engine_cpu::{Cpu, Host, Vectors, compile, load_llvm};
use outboard_engine_fpga::tools;
use outboard_engine_gpu::Gpu;
use outboard_planner::{Driver, Engine};
use outboard_protocol::EngineInfo;
use outboard_team::Loaded;
use outboard_user_io::{AnyError, InvalidVariable, environment};
use std::path::Path;

const TRIAL_KERNEL: &str = "outboard 1 kernel double { size n out a: f64[n] for i in n { a[i] = a[i] + a[i] } }";
/// What the drivers of NVIDIA, AMD, WSL and Intel make.
const GPU_DEVICE_FILES: [&str; 4] = ["/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/dri/renderD128"];

pub struct DriverSettings<'a> {
    pub threads: Option<u16>,
    pub memory_bytes: u64,
    pub uses_cache: bool,
    /// Only this machine's own programs get the FPGA, since its settings may hold Verilog.
    pub fpga: Option<&'a FpgaSettings>,
}

/// Opens the engine of this machine that a client has asked for.
pub fn open_by_name(name: &str, settings: &DriverSettings) -> Result<Box<dyn Device>, AnyError> {
    let is_offered = |engine: &Engine| match engine.description().driver {
        Driver::Cores | Driver::OpenCl => true,
        Driver::Verilog => settings.fpga.is_some(),
    };
    let offered = || Engine::local().filter(is_offered);
    let unknown = || Error::NoSuchEngine { asked: name.into(), offered: offered().map(Engine::name).collect() };
    Ok(match offered().find(|engine| engine.name() == name).ok_or_else(unknown)?.description().driver {
        Driver::Cores => Box::new(cores(settings)?),
        Driver::OpenCl => Box::new(Gpu::open(settings.memory_bytes)?),
        Driver::Verilog => {
            let fpga = settings.fpga.ok_or_else(unknown)?.open(settings.memory_bytes)?;
            Box::new(CrossChecked::new(fpga, Box::new(cores(settings)?)))
        }
    })
}

/// Whether `auto` should try this machine's engine. It must be quick, so it opens nothing.
pub fn is_worth_trying(driver: Driver) -> bool {
    match driver {
        Driver::Cores => true,
        Driver::OpenCl => {
            let has_device = GPU_DEVICE_FILES.iter().any(|path| Path::new(path).exists());
            has_device && Path::new("/etc/OpenCL/vendors").exists() || std::env::var_os("OCL_ICD_VENDORS").is_some()
        }
        Driver::Verilog => false,
    }
}

/// Tries this machine's engine for `outboard doctor`. `connect` opens it in a process of its own.
pub(crate) fn check(driver: Driver, connect: impl FnOnce() -> Result<EngineInfo, AnyError>) -> Check {
    match driver {
        Driver::Cores => check_cores(),
        Driver::OpenCl => Ok(match connect()? {
            EngineInfo { simulated: true, description, .. } => Found::Simulated(format!(
                "{description} is no real GPU, so only --engine gpu uses it; for a real one, install its OpenCL driver"
            )),
            about => Found::Usable(about.description),
        }),
        Driver::Verilog => {
            tools::find(&["verilator", "g++"])?;
            Ok(Found::Simulated("Verilator runs the designs; a real board takes the uart link".into()))
        }
    }
}

pub fn cores(settings: &DriverSettings) -> Result<Cpu, InvalidVariable> {
    let store = Cache::open_if(settings.uses_cache).map(|cache| Box::new(KernelStore(cache)) as _);
    Ok(Cpu::new(host(settings.threads)?, settings.memory_bytes, store))
}

/// This machine's processor, as far as the user lets kernels use it.
pub fn host(threads: Option<u16>) -> Result<Host, InvalidVariable> {
    Ok(Host::new(Vectors::ALL[widest_vectors()?], environment::threads(threads)))
}

/// The position in `Vectors::ALL` of the widest vectors that the processor has and the user allows.
pub fn widest_vectors() -> Result<usize, InvalidVariable> {
    let available = Vectors::ALL.iter().rposition(|vectors| *vectors <= Vectors::widest()).unwrap_or(0);
    let Some(wanted) = environment::variable("OUTBOARD_VECTORS") else { return Ok(available) };
    let is_wanted = |vectors: &Vectors| vectors.name().replace('-', "").eq_ignore_ascii_case(&wanted.replace('-', ""));
    let allowed = Vectors::ALL.iter().position(is_wanted).ok_or(InvalidVariable::Vectors(wanted))?;
    Ok(allowed.min(available))
}

fn check_cores() -> Check {
    let host = host(None)?;
    load_llvm()?;
    let kernel = outboard_ir::parse(TRIAL_KERNEL).expect("the trial is a kernel");
    let schedule =
        outboard_schedule::schedule(&kernel, outboard_schedule::Workload::Nest { typical: &[1 << 20] }, &host.machine)?;
    Loaded::new(&compile(&kernel, &schedule, &host)?, |_| None)?;
    let threads = environment::threads(None);
    let cores = if threads == 1 { "core" } else { "cores" };
    let (vectors, isl) = (host.vectors.name(), outboard_isl::version());
    Ok(Found::Usable(format!("{threads} {cores} with {vectors}; LLVM 19 and {isl} compile a kernel")))
}
