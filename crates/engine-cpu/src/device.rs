//! The cores as an engine with its own memory, which a server can lend.

use crate::compile::compile;
use crate::error::CompileError;
use crate::host::Host;
use crate::llvm::load_llvm;
use outboard_contract::{Binary, Work};
use outboard_dump::dump;
use outboard_engine_api::{Device, Error, SafeKernel, Temporaries, check_transfer};
use outboard_ir::Array;
use outboard_os::Mapping;
use outboard_protocol::{Definition, EngineInfo, Launch, LaunchOutcome, StridedRange};
use outboard_schedule::{Workload, schedule};
use outboard_team::{Faults, FloatState, Loaded, Team, threads_worth_waking};
use std::collections::HashMap;
use std::io::{self, Read, Write};

/// Keeps compiled kernels, with the arrays that their schedules need. It is trusted with machine code.
pub trait Store: Send {
    fn load(&self, recipe: &str) -> Option<(Vec<Array>, Binary)>;
    fn save(&mut self, recipe: &str, arrays: &[Array], binary: &Binary);
}

struct Compiled {
    kernel: SafeKernel,
    arrays: Vec<Array>,
    work: Work,
    code: Loaded,
    /// A small launch takes less time than checking it, and is often the same as the one before.
    last: Option<Checked>,
}

/// A launch that was found to be safe, and what follows from it.
struct Checked {
    launch: Launch,
    reserved: u64,
    offsets: Vec<Option<u64>>,
    scratch_bytes: u64,
    threads: usize,
}

pub struct Cpu {
    host: Host,
    max_bytes: u64,
    store: Option<Box<dyn Store>>,
    team: &'static Team,
    kernels: HashMap<u64, Compiled>,
    memory: Option<Mapping>,
    reserved: u64,
}

impl Cpu {
    pub fn new(host: Host, max_bytes: u64, store: Option<Box<dyn Store>>) -> Cpu {
        Cpu { host, max_bytes, store, team: Team::plain(), kernels: HashMap::new(), memory: None, reserved: 0 }
    }

    fn build(&self, kernel: &SafeKernel, definition: &Definition) -> Result<(Vec<Array>, Binary), CompileError> {
        std::thread::spawn(load_llvm);
        let workload =
            if definition.is_chain { Workload::Chain } else { Workload::Nest { typical: &definition.typical } };
        let scheduled = schedule(kernel, workload, &self.host.machine)?;
        let name = format!("{:016x}", definition.key);
        dump(&name, "schedule", || format!("{}{}", **kernel, scheduled.show(kernel)));
        compile(kernel, &scheduled, &self.host).map(|binary| (scheduled.arrays, binary))
    }

    fn bytes(&mut self) -> &mut [u8] {
        self.memory.as_mut().map_or(&mut [], Mapping::bytes_mut)
    }
}

impl Device for Cpu {
    fn about(&self) -> EngineInfo {
        let description = format!("{} with {} threads", self.host.vectors.name(), self.host.machine.threads);
        EngineInfo {
            description: description.replace("with 1 threads", "with 1 thread"),
            simulated: false,
            memory_bytes: self.max_bytes,
            has_float_modes: true,
            clock_hertz: 0,
        }
    }

    fn compile(&mut self, kernel: SafeKernel, definition: &Definition) -> Result<u64, Error> {
        let recipe = format!("served {:?} {} {}", self.host, definition.is_chain, definition.text);
        let (arrays, binary) = match self.store.as_ref().and_then(|store| store.load(&recipe)) {
            Some(known) => known,
            None => self.build(&kernel, definition).map_err(Error::engine).inspect(|(arrays, binary)| {
                self.store.iter_mut().for_each(|store| store.save(&recipe, arrays, binary));
            })?,
        };
        let (code, work) = (Loaded::new(&binary, |_| None).map_err(Error::engine)?, Work::of(&kernel));
        let granule = code.granule;
        self.kernels.insert(definition.key, Compiled { kernel, arrays, work, code, last: None });
        Ok(granule)
    }

    fn reserve(&mut self, bytes: u64) -> Result<(), Error> {
        if self.memory.as_ref().is_none_or(|memory| (memory.size() as u64) < bytes) {
            self.memory = None;
            self.reserved = 0;
            self.memory = Some(Mapping::private(bytes as usize).ok_or(Error::OutOfMemory)?);
        }
        self.reserved = bytes;
        Ok(())
    }

    fn write(&mut self, run: StridedRange, from: &mut dyn Read) -> io::Result<()> {
        check_transfer(run, self.reserved)?;
        run.rows().try_for_each(|row| from.read_exact(&mut self.bytes()[row]))
    }

    fn read(&mut self, run: StridedRange, to: &mut dyn Write) -> io::Result<()> {
        check_transfer(run, self.reserved)?;
        run.rows().try_for_each(|row| to.write_all(&self.bytes()[row]))
    }

    fn launch(&mut self, launch: &Launch) -> Result<LaunchOutcome, Error> {
        let Compiled { kernel, arrays, work, code, last } =
            self.kernels.get_mut(&launch.key).ok_or(Error::UndefinedKernel)?;
        let reserved = self.reserved;
        let Checked { offsets, scratch_bytes, threads, .. } = &*match last {
            Some(known) if known.launch == *launch && known.reserved == reserved => known,
            _ => {
                kernel.check(launch, reserved)?;
                let Temporaries { offsets, bytes: scratch_bytes } =
                    Temporaries::lay_out(arrays, &launch.sizes, self.max_bytes.saturating_sub(reserved))?;
                let threads =
                    threads_worth_waking(work.estimate(&mut launch.sizes.clone())).min(self.host.machine.threads);
                last.insert(Checked { launch: launch.clone(), reserved, offsets, scratch_bytes, threads })
            }
        };
        let (memory, threads) = (self.memory.as_ref().map_or(0, Mapping::address) as u64, *threads);
        let run = |temps: usize| {
            let place = |(base, temp): (&i64, &Option<u64>)| {
                temp.map_or(memory.wrapping_add_signed(*base), |at| temps as u64 + at)
            };
            let numbers = launch.sizes.iter().map(|size| *size as u64).chain(launch.scalars.iter().copied());
            let arguments: Vec<u64> = numbers.chain(launch.bases.iter().zip(offsets).map(place)).collect();
            let float_state = FloatState::in_mode(launch.mode);
            // SAFETY: the kernel is proved in bounds, its arrays were found to lie in our memory, and its
            // temporaries have their sizes. Arrays that overlap only give wrong numbers, and no number is an address.
            unsafe {
                self.team.run(&outboard_team::Launch {
                    kernel: code,
                    arguments: &arguments,
                    threads: outboard_team::Threads::Exactly(threads),
                    float_state,
                    faults: Faults::Kill,
                })
            }
        };
        let outcome = self.team.with_scratch(*scratch_bytes as usize, run).flatten().ok_or(Error::OutOfMemory)?;
        Ok(LaunchOutcome { flags: outcome.flags, ..LaunchOutcome::default() })
    }
}
