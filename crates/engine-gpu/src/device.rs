//! An OpenCL device as an engine. Its memory is one buffer, which keeps its contents from launch to launch.

use crate::driver::{Buffer, Direction, Driver, Event, Function, complete};
use crate::error::{Error, Flaw};
use crate::program::{HostStep, Program, float_types};
use crate::{probe, strict};
use outboard_dump::dump;
use outboard_engine_api::{Device, Error as EngineError, SafeKernel, Temporaries, check_transfer};
use outboard_ir::{Storage, Type};
use outboard_protocol::{Definition, EngineInfo, FloatMode, Launch, LaunchOutcome, StridedRange, flags};
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::rc::Rc;

/// The most that one command transfers. A judgement: enough to hide the cost of a command, and little to keep.
const STAGING_BYTES: u64 = 4 << 20;
/// A long loop on the host would otherwise fill the queue without bound. The number is a judgement.
const MAX_QUEUED: usize = 512;

struct Compiled {
    kernel: SafeKernel,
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
    /// The client's.
    memory: Memory,
    temporaries: Memory,
    arguments: Memory,
    reserved: u64,
    staging: Vec<u8>,
    /// For each type that has been tried, what is wrong with its arithmetic.
    flaws: HashMap<Type, Option<Flaw>>,
}

/// The last is waited for first, so that the thread wakes once.
fn complete_all(queued: &mut Vec<Event>) -> Result<(), Error> {
    queued.drain(..).rev().try_for_each(|command| complete(&command))
}

impl Memory {
    fn grow(&mut self, driver: &Driver, bytes: u64) -> Result<(), Error> {
        if bytes > self.bytes {
            // The old buffer goes first, as the device may not have room for both.
            *self = Memory { buffer: driver.buffer(0)?, bytes: 0 };
            *self = Memory { buffer: driver.buffer(bytes)?, bytes };
        }
        Ok(())
    }
}

impl Gpu {
    /// `OUTBOARD_GPU` may hold part of the device's name.
    pub fn open(max_bytes: u64) -> Result<Gpu, Error> {
        let driver = Driver::open(&std::env::var("OUTBOARD_GPU").unwrap_or_default())?;
        Gpu::on(Rc::new(driver), max_bytes)
    }

    fn on(driver: Rc<Driver>, max_bytes: u64) -> Result<Gpu, Error> {
        let empty = || driver.buffer(0).map(|buffer| Memory { buffer, bytes: 0 });
        Ok(Gpu {
            max_bytes: max_bytes.min(driver.max_buffer_bytes),
            kernels: HashMap::new(),
            memory: empty()?,
            temporaries: empty()?,
            arguments: empty()?,
            reserved: 0,
            staging: Vec::new(),
            flaws: HashMap::new(),
            driver,
        })
    }

    fn check_arithmetic(&mut self, ty: Type) -> Result<(), EngineError> {
        if !self.flaws.contains_key(&ty) {
            let mut scratch = Gpu::on(self.driver.clone(), u64::MAX)?;
            self.flaws.insert(ty, probe::find_flaw(&mut scratch, ty, self.driver.abilities.divides(ty))?);
        }
        self.flaws[&ty].map_or(Ok(()), |flaw| Err(Error::WrongArithmetic { ty, flaw }.into()))
    }

    /// Calls `pass` with each part of the range in the staging memory, before it goes to the device or after it comes.
    fn transfer(
        &mut self,
        range: StridedRange,
        direction: Direction,
        pass: &mut dyn FnMut(&mut [u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        check_transfer(range, self.reserved)?;
        let (pitch, buffer) = (range.len + range.padding, &mut self.memory.buffer);
        // Drivers want a rectangle that does not wrap around, and whose last row has a whole pitch of room.
        let is_rectangle =
            |start: u64, count: u64| start % pitch + range.len <= pitch && start + count * pitch <= self.reserved;
        let mut row = 0;
        while row < range.count {
            let start = range.start + row * pitch;
            let fitting = (STAGING_BYTES / range.len).clamp(1, range.count - row);
            let count =
                [fitting, fitting - 1].into_iter().find(|count| *count > 0 && is_rectangle(start, *count)).unwrap_or(1);
            for offset in (0..range.len).step_by(STAGING_BYTES as usize) {
                let part =
                    StridedRange { start: start + offset, len: STAGING_BYTES.min(range.len - offset), count, ..range };
                self.staging.resize(self.staging.len().max((part.len * count) as usize), 0);
                let bytes = &mut self.staging[..(part.len * count) as usize];
                if direction == Direction::ToDevice {
                    pass(bytes)?;
                }
                self.driver.transfer(buffer, part, bytes, direction).map_err(io::Error::other)?;
                if direction == Direction::FromDevice {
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
    ) -> Result<(), Error> {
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
                        let buffers = [&self.memory.buffer, &self.temporaries.buffer, &self.arguments.buffer];
                        queued.push(self.driver.enqueue(&functions[*function], buffers, counters, items, *group)?);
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
    fn about(&self) -> EngineInfo {
        let Driver { name, is_processor, .. } = &*self.driver;
        EngineInfo {
            description: name.clone(),
            simulated: *is_processor,
            memory_bytes: self.max_bytes,
            has_float_modes: false,
            clock_hertz: 0,
        }
    }

    fn compile(&mut self, kernel: SafeKernel, definition: &Definition) -> Result<u64, EngineError> {
        let Program { source, functions, steps } = Program::generate(&kernel, definition, &self.driver.abilities)?;
        if definition.is_strict {
            float_types(&kernel).into_iter().try_for_each(|ty| self.check_arithmetic(ty))?;
        }
        dump(&format!("{:016x}", definition.key), "cl", || source.clone());
        let functions = if functions.is_empty() { Vec::new() } else { self.driver.build(&source, &functions)? };
        self.kernels.insert(definition.key, Compiled { kernel, steps, functions, is_strict: definition.is_strict });
        Ok(1)
    }

    fn reserve(&mut self, bytes: u64) -> Result<(), EngineError> {
        self.reserved = 0;
        self.memory.grow(&self.driver, bytes)?;
        self.reserved = bytes;
        Ok(())
    }

    fn write(&mut self, range: StridedRange, from: &mut dyn Read) -> io::Result<()> {
        self.transfer(range, Direction::ToDevice, &mut |bytes| from.read_exact(bytes))
    }

    fn read(&mut self, range: StridedRange, to: &mut dyn Write) -> io::Result<()> {
        self.transfer(range, Direction::FromDevice, &mut |bytes| to.write_all(bytes))
    }

    fn launch(&mut self, launch: &Launch) -> Result<LaunchOutcome, EngineError> {
        let Compiled { kernel, steps, functions, is_strict } =
            self.kernels.get(&launch.key).ok_or(EngineError::UndefinedKernel)?;
        kernel.check(launch, self.reserved)?;
        let mut views = kernel.arrays.iter().zip(&launch.bases).filter(|(array, _)| array.storage != Storage::Temp);
        if launch.mode != FloatMode::default() || views.any(|(array, base)| base % array.ty.bytes() as i64 != 0) {
            return Err(Error::UnsupportedLaunch.into());
        }
        let Temporaries { offsets, bytes } =
            Temporaries::lay_out(&kernel.arrays, &launch.sizes, self.max_bytes.saturating_sub(self.reserved))?;
        let bases = launch.bases.iter().zip(offsets).map(|(base, temp)| temp.unwrap_or(*base as u64));
        let words = launch.sizes.iter().map(|size| *size as u64).chain(launch.scalars.iter().copied()).chain(bases);
        let raised = launch.raised & flags::EXCEPTIONS;
        let mut arguments: Vec<u8> = words.chain([raised.into(), 0]).flat_map(u64::to_le_bytes).collect();
        let whole = StridedRange::contiguous(0, arguments.len() as u64);
        self.temporaries.grow(&self.driver, bytes)?;
        self.arguments.grow(&self.driver, whole.len)?;
        self.driver.transfer(&mut self.arguments.buffer, whole, &mut arguments, Direction::ToDevice)?;
        let mut queued = Vec::new();
        self.run(functions, steps, &mut launch.sizes.clone(), &[], &mut queued)?;
        complete_all(&mut queued)?;
        let mut word = [0; 4];
        if *is_strict {
            let last = StridedRange { start: whole.len - 8, len: 4, ..whole };
            self.driver.transfer(&mut self.arguments.buffer, last, &mut word, Direction::FromDevice)?;
        }
        Ok(strict::outcome(u32::from_le_bytes(word), raised))
    }
}
