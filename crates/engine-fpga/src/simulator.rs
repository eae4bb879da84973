//! Runs designs in Verilator. Each is a process of its own, so a user's Verilog can crash nothing else.

use crate::design::Design;
use crate::hardware::{Finished, Hardware, Job};
use crate::interface::Channel;
use crate::library::Source;
use crate::tools::{self, Scratch, Store, ToolError, cached};
use outboard_engine_api::Error;
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};

const HARNESS: &str = include_str!("harness.cpp");
/// A run may take this many times its cycles, and so many more. A judgement of how long users' modules may stall.
const CYCLE_LIMIT_FACTOR: u64 = 64;
const CYCLE_LIMIT_MARGIN: u64 = 10_000;
// The values of `Outcome` in the harness.
const DONE: u64 = 0;
const HUNG: u64 = 1;
const FLAGS: [&str; 6] = ["-std=gnu++17", "-O1", "-w", "-fno-strict-aliasing", "-pthread", "-DVL_TIME_CONTEXT"];

#[derive(Debug, thiserror::Error)]
enum SimulationError {
    #[error("the simulator cannot be started: {0}")]
    NotStarted(io::Error),
    #[error("the design hung, and was stopped at its limit of {limit} cycles")]
    Hung { limit: u64 },
    #[error("the design broke the rules of AXI4-Stream")]
    BrokeProtocol,
    #[error("the design ended its simulator ({0})")]
    Ended(io::Error),
}

/// The installed Verilator. Asking it takes a twentieth of a second, so a process asks once.
struct Verilator {
    version: String,
    /// Options for the C++ compiler.
    includes: [String; 2],
}

impl Verilator {
    fn installed() -> Result<&'static Verilator, ToolError> {
        static INSTALLED: OnceLock<Verilator> = OnceLock::new();
        if let Some(known) = INSTALLED.get() {
            return Ok(known);
        }
        let version = tools::run("verilator", &["--version"], Path::new("/"))?;
        let root = tools::run("verilator", &["--getenv", "VERILATOR_ROOT"], Path::new("/"))?;
        let includes = ["", "/vltstd"].map(|part| format!("-I{}/include{part}", root.trim()));
        Ok(INSTALLED.get_or_init(|| Verilator { version, includes }))
    }

    /// Writes the sources' model as C++ files beside them, and gives the lines that include those.
    fn translate(scratch: &Scratch, top: &str) -> Result<String, ToolError> {
        let options = ["--cc", "-O3", "--no-timing", "-Wno-fatal", "--prefix", "Vdesign", "-Mdir", "."];
        tools::run("verilator", &[&options[..], &["--top-module", top], &scratch.files()].concat(), scratch.path())?;
        let entries = std::fs::read_dir(scratch.path()).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        Ok(names.filter(|name| name.ends_with(".cpp")).map(|name| format!("#include \"{name}\"\n")).collect())
    }

    /// All is one unit of translation, since Verilator's headers take as long to compile as a small design.
    fn compile(&self, folder: &Path, text: &str, options: &[&str]) -> Result<Vec<u8>, ToolError> {
        tools::write(folder, "all.cc", text)?;
        let [include, standard] = &self.includes;
        tools::run("g++", &[&FLAGS[..], &[include, standard, "all.cc", "-o", "made"], options].concat(), folder)?;
        tools::read(folder, "made")
    }

    /// The object file that every model is linked with.
    fn runtime(&self, folder: &Path, store: &mut dyn Store) -> Result<Vec<u8>, ToolError> {
        // It takes longer to build than most designs, so a thread waits for another's.
        static BUILDING: Mutex<()> = Mutex::new(());
        let _building = BUILDING.lock();
        let text = "#include <verilated.cpp>\n#include <verilated_threads.cpp>\n";
        cached(store, &self.version, |_| self.compile(folder, text, &["-c"]))
    }
}

/// Compiles Verilog with a C++ program that includes `Vdesign.h`. The first source is the top module.
pub fn verilate(sources: &[Source], program: &str, store: &mut dyn Store) -> Result<Vec<u8>, ToolError> {
    let verilator = Verilator::installed()?;
    cached(store, &format!("{}{sources:?}{program}", verilator.version), |store| {
        let scratch = Scratch::new(sources)?;
        let model = Verilator::translate(&scratch, &sources[0].name)?;
        tools::write(scratch.path(), "runtime.o", verilator.runtime(scratch.path(), store)?)?;
        verilator.compile(scratch.path(), &(model + program), &["runtime.o", "-s"])
    })
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn spawn(executable: &[u8]) -> io::Result<Process> {
    let mut file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempfile()?;
    file.write_all(executable)?;
    let path = file.into_temp_path();
    loop {
        match Command::new(&path).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() {
            // Another thread's child has the file open until it starts its own program.
            Err(why) if why.kind() == io::ErrorKind::ExecutableFileBusy => std::thread::yield_now(),
            other => return other.map(Process),
        }
    }
}

pub struct Simulator {
    store: Box<dyn Store>,
    processes: HashMap<u64, Process>,
    /// Unless it is zero, every stream and every handshake stalls at random.
    pub stall_seed: u64,
}

impl Simulator {
    pub fn new(store: Box<dyn Store>) -> Result<Simulator, ToolError> {
        tools::find(&["verilator", "g++"])?;
        Ok(Simulator { store, processes: HashMap::new(), stall_seed: 0 })
    }

    /// The top of the harness describes the exchange. Gives its `Outcome` too.
    fn exchange(&mut self, design: &Design, job: &Job, limit: u64) -> io::Result<(u64, Finished)> {
        let Some(Process(Child { stdin: Some(to), stdout: Some(from), .. })) = self.processes.get_mut(&design.id)
        else {
            return Err(io::ErrorKind::NotFound.into());
        };
        let writes = job.writes.iter().map(|write| u64::from(write.word) << 32 | u64::from(write.value));
        let words = [limit, self.stall_seed, job.writes.len() as u64].into_iter().chain(writes);
        to.write_all(&words.flat_map(u64::to_le_bytes).collect::<Vec<u8>>())?;
        job.inputs.iter().try_for_each(|bytes| to.write_all(bytes))?;

        let mut head = [[0; 8]; 2];
        from.read_exact(head.as_flattened_mut())?;
        let [outcome, cycles] = head.map(u64::from_le_bytes);
        let mut outputs: Vec<Vec<u8>> =
            design.interface.outputs.iter().map(|channel| vec![0; channel.bytes()]).collect();
        outputs.iter_mut().try_for_each(|bytes| from.read_exact(bytes))?;
        Ok((outcome, Finished { outputs, cycles }))
    }
}

/// The harness, with the lists of streams that it expects.
fn harness_for(design: &Design) -> String {
    let entry = |channel: &Channel| format!(" EACH({}, {}, {})", channel.name, channel.beat_bytes(), channel.bytes());
    let [inputs, outputs] = [&design.interface.inputs, &design.interface.outputs]
        .map(|channels| channels.iter().map(entry).collect::<String>());
    format!("#define INPUTS(EACH){inputs}\n#define OUTPUTS(EACH){outputs}\n{HARNESS}")
}

impl Hardware for Simulator {
    fn prepare(&mut self, design: &Design) -> Result<(), Error> {
        if !self.processes.contains_key(&design.id) {
            let executable = verilate(&design.sources, &harness_for(design), &mut *self.store)?;
            let process = spawn(&executable).map_err(|why| Error::engine(SimulationError::NotStarted(why)))?;
            self.processes.insert(design.id, process);
        }
        Ok(())
    }

    fn run(&mut self, design: &Design, job: &Job) -> Result<Finished, Error> {
        self.prepare(design)?;
        let limit = CYCLE_LIMIT_FACTOR * design.cycles() + CYCLE_LIMIT_MARGIN;
        let error = match self.exchange(design, job, limit) {
            Ok((DONE, finished)) => return Ok(finished),
            Ok((HUNG, _)) => SimulationError::Hung { limit },
            Ok(_) => SimulationError::BrokeProtocol,
            Err(why) => SimulationError::Ended(why),
        };
        self.processes.remove(&design.id);
        Err(Error::engine(error))
    }
}
