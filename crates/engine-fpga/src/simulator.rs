//! Runs designs in Verilator. Each is a process of its own, so a user's Verilog can crash nothing else.

use crate::design::Channel;
use crate::tools::{self, Store, cached};
use crate::{Design, Hardware, Job, Source};
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

const HARNESS: &str = include_str!("harness.cpp");
/// A run may take this many times its cycles, for the sake of modules that stall.
const PATIENCE: u64 = 64;
const FLAGS: [&str; 6] = ["-std=gnu++17", "-O1", "-w", "-fno-strict-aliasing", "-pthread", "-DVL_TIME_CONTEXT"];

/// Compiles Verilog with a C++ program that includes `Vdesign.h`. The first source is the top module.
pub fn verilate(sources: &[Source], program: &str, store: &mut dyn Store) -> Result<Vec<u8>, String> {
    let version = tools::run("verilator", &["--version"], Path::new("/"))?;
    cached(store, &format!("{version}{sources:?}{program}"), |store| {
        let (folder, files) = tools::workshop(sources)?;
        let (folder, files): (_, Vec<&str>) = (folder.path(), files.iter().map(String::as_str).collect());
        let options = [
            "--cc",
            "-O3",
            "--no-timing",
            "-Wno-fatal",
            "--prefix",
            "Vdesign",
            "-Mdir",
            ".",
            "--top-module",
            &sources[0].0,
        ];
        tools::run("verilator", &[&options[..], &files].concat(), folder)?;
        let root = tools::run("verilator", &["--getenv", "VERILATOR_ROOT"], folder)?;
        let includes = ["", "/vltstd"].map(|part| format!("-I{}/include{part}", root.trim()));
        let compile = |text: String, more: &[&str]| {
            tools::write(folder, "all.cc", text)?;
            tools::run(
                "g++",
                &[&FLAGS[..], &[&includes[0], &includes[1], "all.cc", "-o", "made"], more].concat(),
                folder,
            )?;
            tools::read(folder, "made")
        };
        let runtime =
            |_: &mut dyn Store| compile("#include <verilated.cpp>\n#include <verilated_threads.cpp>\n".into(), &["-c"]);
        tools::write(folder, "runtime.o", cached(store, &version, runtime)?)?;
        let made = std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let parts: String =
            made.filter(|name| name.ends_with(".cpp")).map(|name| format!("#include \"{name}\"\n")).collect();
        compile(parts + program, &["runtime.o", "-s"])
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
    pub fn new(store: Box<dyn Store>) -> Result<Simulator, String> {
        tools::find(&["verilator", "g++"])?;
        Ok(Simulator { store, processes: HashMap::new(), stall_seed: 0 })
    }

    /// The harness describes the exchange.
    fn exchange(&mut self, design: &Design, job: &Job, limit: u64) -> io::Result<(u64, u64, Vec<Vec<u8>>)> {
        let Some(Process(Child { stdin: Some(to), stdout: Some(from), .. })) = self.processes.get_mut(&design.id)
        else {
            return Err(io::ErrorKind::NotFound.into());
        };
        let writes = job.writes.iter().map(|(word, value)| u64::from(*word) << 32 | u64::from(*value));
        let words = [limit, self.stall_seed, job.writes.len() as u64].into_iter().chain(writes);
        to.write_all(&words.flat_map(u64::to_le_bytes).collect::<Vec<u8>>())?;
        job.inputs.iter().try_for_each(|bytes| to.write_all(bytes))?;
        let mut head = [[0; 8]; 2];
        from.read_exact(head.as_flattened_mut())?;
        let mut outputs: Vec<Vec<u8>> =
            design.interface.outputs.iter().map(|channel| vec![0; channel.bytes()]).collect();
        outputs.iter_mut().try_for_each(|bytes| from.read_exact(bytes))?;
        Ok((u64::from_le_bytes(head[0]), u64::from_le_bytes(head[1]), outputs))
    }
}

impl Hardware for Simulator {
    fn prepare(&mut self, design: &Design) -> Result<(), String> {
        if !self.processes.contains_key(&design.id) {
            let list = |channels: &[Channel]| {
                channels
                    .iter()
                    .map(|own| format!(" EACH({}, {}, {})", own.name, own.beat_bytes(), own.bytes()))
                    .collect::<String>()
            };
            let (inputs, outputs) = (list(&design.interface.inputs), list(&design.interface.outputs));
            let program = format!("#define INPUTS(EACH){inputs}\n#define OUTPUTS(EACH){outputs}\n{HARNESS}");
            let executable = verilate(&design.sources, &program, &mut *self.store)?;
            self.processes.insert(
                design.id,
                spawn(&executable).map_err(|why| format!("the simulator cannot be started: {why}"))?,
            );
        }
        Ok(())
    }

    fn run(&mut self, design: &Design, job: &Job) -> Result<(Vec<Vec<u8>>, u64), String> {
        self.prepare(design)?;
        let limit = PATIENCE * design.cycles() + 10_000;
        let problem = match self.exchange(design, job, limit) {
            Ok((0, cycles, outputs)) => return Ok((outputs, cycles)),
            Ok((1, ..)) => format!("hung, and was stopped at its limit of {limit} cycles"),
            Ok(_) => "broke the rules of AXI4-Stream".into(),
            Err(why) => format!("ended its simulator ({why})"),
        };
        self.processes.remove(&design.id);
        Err(format!("the design {problem}"))
    }
}
