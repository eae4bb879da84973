//! The engines that one inference has opened. The cores work in this process, and any other engine in its own.

use crate::error::Error;
use crate::in_process::InProcess;
use crate::options::NetworkOptions;
use outboard_engine_cpu::Host;
use outboard_engines::drivers::{self, DriverSettings};
use outboard_engines::measure::{self, Wanted};
use outboard_engines::{Connector, FpgaSettings};
use outboard_planner::{Engine, Rates};
use outboard_protocol::{Definition, EngineInfo};
use outboard_transport::{self as transport, Connection};
use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The most that the weights and a batch's tensors may take on the cores. A judgement of what a workstation has.
const MAX_MEMORY_BYTES: u64 = 16 << 30;

/// The threads of all stages on one engine share this.
pub struct OpenEngine {
    pub engine: Engine,
    pub about: EngineInfo,
    connection: Mutex<Box<dyn Connection>>,
    /// The keys of the kernels that it has been sent.
    defined: Mutex<HashSet<u64>>,
}

impl OpenEngine {
    fn new(engine: Engine, connection: Box<dyn Connection>) -> OpenEngine {
        let about = connection.about().clone();
        OpenEngine { engine, about, connection: Mutex::new(connection), defined: Mutex::default() }
    }

    pub fn lock(&self) -> MutexGuard<'_, Box<dyn Connection>> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn failure(&self, source: transport::Error) -> Error {
        Error::EngineFailed { engine: self.engine, source }
    }

    /// Gives the kernel's key. Layers that differ only in their weights share a kernel.
    pub fn define(&self, text: &str) -> Result<u64, transport::Error> {
        let key = xxhash_rust::xxh3::xxh3_64(text.as_bytes());
        let is_new = self.defined.lock().unwrap_or_else(PoisonError::into_inner).insert(key);
        if is_new {
            self.lock().define(&Definition { key, text: text.into(), ..Definition::default() })?;
        }
        Ok(key)
    }
}

pub struct OpenEngines {
    /// This machine's processor.
    pub host: Host,
    connector: Connector,
    open: BTreeMap<Engine, OpenEngine>,
    uses_cache: bool,
}

impl OpenEngines {
    /// Opens the cores only.
    pub fn new(options: &NetworkOptions, fpga: Option<FpgaSettings>) -> Result<OpenEngines, Error> {
        let uses_cache = !options.no_cache;
        let host = drivers::host(options.threads)?;
        let settings =
            DriverSettings { threads: options.threads, memory_bytes: MAX_MEMORY_BYTES, uses_cache, fpga: None };
        let cores = InProcess::new(drivers::cores(&settings)?);
        let mut engines = OpenEngines { host, connector: Connector::local(fpga)?, open: BTreeMap::new(), uses_cache };
        engines.insert(Engine::Cpu, Box::new(cores));
        Ok(engines)
    }

    pub fn insert(&mut self, engine: Engine, connection: Box<dyn Connection>) {
        self.open.insert(engine, OpenEngine::new(engine, connection));
    }

    /// Does nothing if the engine is open already.
    pub fn connect(&mut self, engine: Engine) -> Result<(), Error> {
        if !self.open.contains_key(&engine) {
            let connection = self.connector.connect(engine, None);
            self.insert(engine, connection.map_err(|source| Error::EngineUnusable { engine, source })?);
        }
        Ok(())
    }

    /// The engine must be open.
    pub fn get(&self, engine: Engine) -> &OpenEngine {
        &self.open[&engine]
    }

    /// The engines that the planner may pick, with their rates. The cores are always among them.
    pub fn measure_candidates(&mut self) -> BTreeMap<Engine, Rates> {
        let accelerators: Vec<Engine> =
            Engine::local().filter(|engine| *engine != Engine::Cpu && self.connect_if_real(*engine)).collect();
        // Without another engine to compare them with, the cores are not worth the time of a measurement.
        let cores = if accelerators.is_empty() { None } else { self.measure(Engine::Cpu) };
        let Some(cores) = cores else { return [(Engine::Cpu, Rates::default())].into() };
        let measured = accelerators.into_iter().filter_map(|engine| Some((engine, self.measure(engine)?)));
        measured.chain([(Engine::Cpu, cores)]).collect()
    }

    /// The times of a simulated engine would mislead the planner.
    fn connect_if_real(&mut self, engine: Engine) -> bool {
        drivers::is_worth_trying(engine.description().driver)
            && self.connect(engine).is_ok()
            && !self.get(engine).about.simulated
    }

    /// `None` if the engine fails, or refuses the kernel that it is measured with.
    fn measure(&self, engine: Engine) -> Option<Rates> {
        let wanted = Wanted { link: engine != Engine::Cpu, computing: true, is_strict: false };
        let connection = &mut **self.get(engine).lock();
        let rates = measure::rates(connection, engine.description().title, wanted, self.uses_cache);
        rates.ok().filter(|rates| rates.nanos_per_work > 0)
    }
}

impl Drop for OpenEngines {
    fn drop(&mut self) {
        self.connector.disconnect();
    }
}
