//! An OpenCL device as an engine. Its memory is one buffer, which keeps its contents from launch to launch.

use crate::driver::{Buffer, Driver, Event, Function, complete};
use crate::program::{HostStep, Program, float_types};
use crate::{probe, strict};
use outboard_engine_api::{Device, Proved, UNDEFINED, check_run, dump, temporaries};
use outboard_ir::{Storage, Type};
use outboard_protocol::{About, Definition, Done, FloatMode, Launch, Run, flags};
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::rc::Rc;

const STAGING_BYTES: u64 = 4 << 20;
/// A long loop on the host would otherwise fill the queue without bound.
const MAX_QUEUED: usize = 512;

struct Compiled {
    kernel: Proved,
    steps: Vec<HostStep>,
    functions: Vec<Function>,
    is_strict: bool,
}

/// It grows and never shrinks.
struct Memory {
    buffer: Buffer,
    bytes: u64,
}

pub struct Gpu {
    driver: Rc<Driver>,
    max_bytes: u64,
    kernels: HashMap<u64, Compiled>,
    /// The client's, the temporaries, and the arguments.
    memories: [Memory; 3],
    reserved: u64,
    staging: Vec<u8>,
    /// Whether the arithmetic on each type that has been tried is exact.
    probed: HashMap<Type, Result<(), String>>,
}

/// The last is waited for first, so that the thread wakes once.
fn complete_all(queued: &mut Vec<Event>) -> Result<(), String> {
    queued.drain(..).rev().try_for_each(|command| complete(&command))
}

impl Memory {
    fn grow(&mut self, driver: &Driver, bytes: u64) -> Result<(), String> {
        if bytes > self.bytes {
            *self = Memory { buffer: driver.buffer(0)?, bytes: 0 };
            *self = Memory { buffer: driver.buffer(bytes)?, bytes };
        }
        Ok(())
    }
}

impl Gpu {
    /// `OUTBOARD_GPU` may hold part of the device's name.
    pub fn open(max_bytes: u64) -> Result<Gpu, String> {
        let driver = Driver::open(&std::env::var("OUTBOARD_GPU").unwrap_or_default())?;
        Gpu::on(Rc::new(driver), max_bytes)
    }

    fn on(driver: Rc<Driver>, max_bytes: u64) -> Result<Gpu, String> {
        let empty = || driver.buffer(0).map(|buffer| Memory { buffer, bytes: 0 });
        let (memories, max_bytes) = ([empty()?, empty()?, empty()?], max_bytes.min(driver.max_buffer_bytes));
        Ok(Gpu {
            driver,
            max_bytes,
            kernels: HashMap::new(),
            memories,
            reserved: 0,
            staging: Vec::new(),
            probed: HashMap::new(),
        })
    }

    fn check_arithmetic(&mut self, ty: Type) -> Result<(), String> {
        let driver = &self.driver;
        let probe = || probe::check(&mut Gpu::on(driver.clone(), u64::MAX)?, ty, driver.abilities.divides(ty));
        self.probed.entry(ty).or_insert_with(probe).clone()
    }

    /// Calls `pass` with each part of the run in the staging memory, before it goes to the device or after it comes.
    fn transfer(
        &mut self,
        run: Run,
        to_device: bool,
        pass: &mut dyn FnMut(&mut [u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        check_run(run, self.reserved)?;
        let (pitch, buffer) = (run.len + run.gap, &mut self.memories[0].buffer);
        // Drivers want a rectangle that does not wrap around, and whose last row has a whole pitch of room.
        let is_rectangle =
            |start: u64, count: u64| start % pitch + run.len <= pitch && start + count * pitch <= self.reserved;
        let mut row = 0;
        while row < run.count {
            let start = run.start + row * pitch;
            let fitting = (STAGING_BYTES / run.len).clamp(1, run.count - row);
            let count =
                [fitting, fitting - 1].into_iter().find(|count| *count > 0 && is_rectangle(start, *count)).unwrap_or(1);
            for offset in (0..run.len).step_by(STAGING_BYTES as usize) {
                let part = Run { start: start + offset, len: STAGING_BYTES.min(run.len - offset), count, ..run };
                self.staging.resize(self.staging.len().max((part.len * count) as usize), 0);
                let bytes = &mut self.staging[..(part.len * count) as usize];
                if to_device {
                    pass(bytes)?;
                }
                self.driver.transfer(buffer, part, bytes, to_device).map_err(io::Error::other)?;
                if !to_device {
                    pass(bytes)?;
                }
            }
            row += count;
        }
        Ok(())
    }

    fn run(
        &self,
        functions: &[Function],
        steps: &[HostStep],
        vars: &mut Vec<i64>,
        counters: &[i64],
        queued: &mut Vec<Event>,
    ) -> Result<(), String> {
        for step in steps {
            match step {
                HostStep::Repeat(span, body) => {
                    vars.resize(vars.len().max(span.var + 1), 0);
                    for counter in span.first.eval(vars)..=span.last.eval(vars) {
                        vars[span.var] = counter;
                        self.run(functions, body, vars, &[counters, &[counter]].concat(), queued)?;
                    }
                }
                HostStep::Launch { function, axes, group, tile } => {
                    let points = |at: usize| {
                        axes.get(at).map_or(1, |axis| (axis.last.eval(vars) - axis.first.eval(vars) + 1).max(0))
                            as usize
                    };
                    let items = [0, 1, 2].map(|at| points(at).div_ceil(tile[at]) * group[at]);
                    if !items.contains(&0) {
                        let buffers = self.memories.each_ref().map(|memory| &memory.buffer);
                        queued.push(self.driver.enqueue(&functions[*function], buffers, counters, [items, *group])?);
                        if queued.len() == MAX_QUEUED {
                            complete_all(queued)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

impl Device for Gpu {
    fn about(&self) -> About {
        let Driver { name, is_processor, .. } = &*self.driver;
        About {
            description: name.clone(),
            simulated: *is_processor,
            memory_bytes: self.max_bytes,
            has_float_modes: false,
            clock_hertz: 0,
        }
    }

    fn compile(&mut self, kernel: Proved, definition: &Definition) -> Result<u64, String> {
        let Program { source, functions, steps } = Program::generate(&kernel, definition, &self.driver.abilities)?;
        if definition.is_strict {
            float_types(&kernel).into_iter().try_for_each(|ty| self.check_arithmetic(ty))?;
        }
        dump(&format!("{:016x}", definition.key), "cl", || source.clone());
        let functions = if functions.is_empty() { Vec::new() } else { self.driver.build(&source, &functions)? };
        self.kernels.insert(definition.key, Compiled { kernel, steps, functions, is_strict: definition.is_strict });
        Ok(1)
    }

    fn reserve(&mut self, bytes: u64) -> Result<(), String> {
        self.reserved = 0;
        self.memories[0].grow(&self.driver, bytes)?;
        self.reserved = bytes;
        Ok(())
    }

    fn write(&mut self, run: Run, from: &mut dyn Read) -> io::Result<()> {
        self.transfer(run, true, &mut |bytes| from.read_exact(bytes))
    }

    fn read(&mut self, run: Run, to: &mut dyn Write) -> io::Result<()> {
        self.transfer(run, false, &mut |bytes| to.write_all(bytes))
    }

    fn launch(&mut self, launch: &Launch) -> Result<Done, String> {
        let Compiled { kernel, steps, functions, is_strict } = self.kernels.get(&launch.key).ok_or(UNDEFINED)?;
        kernel.check(launch, self.reserved)?;
        let mut views = kernel.arrays.iter().zip(&launch.bases).filter(|array| array.0.storage != Storage::Temp);
        if launch.mode != FloatMode::default() || views.any(|(array, base)| base % array.ty.bytes() as i64 != 0) {
            return Err("a GPU needs the default rounding, and aligned arrays".into());
        }
        let (offsets, bytes) =
            temporaries(&kernel.arrays, &launch.sizes, self.max_bytes.saturating_sub(self.reserved))?;
        let bases = launch.bases.iter().zip(offsets).map(|(base, temp)| temp.unwrap_or(*base as u64));
        let words = launch.sizes.iter().map(|size| *size as u64).chain(launch.scalars.iter().copied()).chain(bases);
        let raised = launch.raised & flags::EXCEPTIONS;
        let mut arguments: Vec<u8> = words.chain([raised.into(), 0]).flat_map(u64::to_le_bytes).collect();
        let whole = Run { start: 0, len: arguments.len() as u64, gap: 0, count: 1 };
        self.memories[1].grow(&self.driver, bytes)?;
        self.memories[2].grow(&self.driver, whole.len)?;
        self.driver.transfer(&mut self.memories[2].buffer, whole, &mut arguments, true)?;
        let mut queued = Vec::new();
        self.run(functions, steps, &mut launch.sizes.clone(), &[], &mut queued)?;
        complete_all(&mut queued)?;
        let mut word = [0; 4];
        if *is_strict {
            let last = Run { start: whole.len - 8, len: 4, ..whole };
            self.driver.transfer(&mut self.memories[2].buffer, last, &mut word, false)?;
        }
        Ok(strict::outcome(u32::from_le_bytes(word), raised))
    }
}
