//! The FPGA as an engine with its own memory: the host's side of each pass.

use crate::custom::Custom;
use crate::design::Design;
use crate::hardware::{Data, Finished, Hardware, Job, WordWrite};
use crate::passes::{MAX_PASSES, first_passes, for_each_pass};
use crate::walk::{Walk, dense_strides, first_cell};
use outboard_dump::dump;
use outboard_engine_api::{Device, Error, SafeKernel, Temporaries, check_transfer};
use outboard_ir::{Array, Kernel, Storage};
use outboard_protocol::{Definition, EngineInfo, FloatMode, Launch, LaunchOutcome, StridedRange};
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::ops::ControlFlow;

#[derive(Debug, thiserror::Error)]
#[error("an FPGA needs the default rounding")]
struct OtherRounding;

/// The caller's memory, followed by the temporaries.
struct Memory<'a> {
    kernel: &'a Kernel,
    scalars: &'a [u64],
    bytes: &'a mut [u8],
    /// By array.
    layouts: Vec<Layout>,
}

/// Where an array lies in the memory, in bytes.
struct Layout {
    /// Of its subscripts zero.
    base: i64,
    strides: Vec<i64>,
}

fn layout(array: &Array, base: i64, temporary: Option<u64>) -> Layout {
    let strides = match &array.storage {
        Storage::View { strides } => strides.iter().map(|stride| stride.eval(&[])).collect(),
        _ => dense_strides(array),
    };
    let strides: Vec<i64> = strides.iter().map(|stride| stride * array.ty.bytes() as i64).collect();
    Layout { base: temporary.map_or(base, |offset| offset as i64 - first_cell(array, &strides)), strides }
}

impl Data for Memory<'_> {
    fn scalar(&self, number: usize) -> u64 {
        self.scalars[number]
    }

    fn gather(&self, walk: &Walk) -> Vec<u8> {
        let (array, Layout { base, strides }) = (&self.kernel.arrays[walk.array], &self.layouts[walk.array]);
        let mut found = Vec::new();
        walk.for_each(array, strides, |at| {
            found.extend(&at.map_or(&[0; 8][..], |at| &self.bytes[(base + at) as usize..])[..array.ty.bytes()])
        });
        found
    }
}

impl Memory<'_> {
    fn scatter(&mut self, walk: &Walk, bytes: &[u8]) {
        let (array, Layout { base, strides }) = (&self.kernel.arrays[walk.array], &self.layouts[walk.array]);
        let mut cells = bytes.chunks(array.ty.bytes());
        walk.for_each(array, strides, |at| {
            if let Some((at, cell)) = at.zip(cells.next()) {
                self.bytes[(base + at) as usize..][..cell.len()].copy_from_slice(cell);
            }
        });
    }
}

/// The hardware, and what each of its designs has been told.
struct Board {
    hardware: Box<dyn Hardware>,
    settings: HashMap<u64, Vec<WordWrite>>,
}

impl Board {
    /// Weights are sent once, and again only where they change.
    fn run(&mut self, design: &Design, memory: &mut Memory) -> Result<u64, Error> {
        let mut job = Job::new(design, memory);
        let all = job.writes.clone();
        // They are forgotten until the run has ended well, since a failure may have lost them.
        let mut known = self.settings.remove(&design.id).unwrap_or_default().into_iter();
        job.writes.retain(|write| known.next() != Some(*write));
        let Finished { outputs, cycles } = self.hardware.run(design, &job)?;
        self.settings.insert(design.id, all);
        design.interface.outputs.iter().zip(outputs).for_each(|(channel, bytes)| memory.scatter(&channel.walk, &bytes));
        Ok(cycles)
    }
}

/// The designs of all of a kernel's passes, for one set of sizes.
struct Passes {
    sizes: Vec<i64>,
    designs: Vec<Design>,
}

impl Passes {
    /// `None` if there are too many to keep. Each launch then makes them as it goes.
    fn keep(sizes: &[i64], designs: Vec<Design>) -> Option<Passes> {
        (designs.len() < MAX_PASSES).then(|| Passes { sizes: sizes.into(), designs })
    }
}

struct Defined {
    kernel: SafeKernel,
    /// For the latest sizes.
    passes: Option<Passes>,
}

pub struct Fpga {
    about: EngineInfo,
    board: Board,
    customs: Vec<Custom>,
    kernels: HashMap<u64, Defined>,
    memory: Vec<u8>,
    reserved: u64,
}

impl Fpga {
    pub fn new(about: EngineInfo, hardware: Box<dyn Hardware>, customs: Vec<Custom>) -> Fpga {
        let board = Board { hardware, settings: HashMap::new() };
        Fpga { about, board, customs, kernels: HashMap::new(), memory: Vec::new(), reserved: 0 }
    }
}

impl Device for Fpga {
    fn about(&self) -> EngineInfo {
        self.about.clone()
    }

    fn functions(&self) -> Vec<String> {
        self.customs.iter().map(|custom| custom.module.clone()).collect()
    }

    fn compile(&mut self, kernel: SafeKernel, definition: &Definition) -> Result<u64, Error> {
        let designs = first_passes(&kernel.specialised(&definition.typical), &self.customs)?;
        for design in &designs {
            dump(&format!("{:016x}-{:016x}", definition.key, design.id), "v", || design.sources[0].text.clone());
            // The sizes of a loop's first launch are seldom the typical ones, so it is built then.
            if kernel.sizes.is_empty() {
                self.board.hardware.prepare(design)?;
            }
        }
        let passes = Passes::keep(&definition.typical, designs);
        self.kernels.insert(definition.key, Defined { kernel, passes });
        Ok(1)
    }

    fn reserve(&mut self, bytes: u64) -> Result<(), Error> {
        self.memory.resize(bytes as usize, 0);
        self.reserved = bytes;
        Ok(())
    }

    fn write(&mut self, range: StridedRange, from: &mut dyn Read) -> io::Result<()> {
        check_transfer(range, self.reserved)?;
        range.rows().try_for_each(|row| from.read_exact(&mut self.memory[row]))
    }

    fn read(&mut self, range: StridedRange, to: &mut dyn Write) -> io::Result<()> {
        check_transfer(range, self.reserved)?;
        range.rows().try_for_each(|row| to.write_all(&self.memory[row]))
    }

    fn launch(&mut self, launch: &Launch) -> Result<LaunchOutcome, Error> {
        let Defined { kernel, passes } = self.kernels.get_mut(&launch.key).ok_or(Error::UndefinedKernel)?;
        kernel.check(launch, self.reserved)?;
        if launch.mode != FloatMode::default() {
            return Err(Error::engine(OtherRounding));
        }
        let kernel = &kernel.specialised(&launch.sizes);
        if passes.as_ref().is_some_and(|passes| passes.sizes != launch.sizes) {
            *passes = Passes::keep(&launch.sizes, first_passes(kernel, &self.customs)?);
        }
        let Temporaries { offsets, bytes } =
            Temporaries::lay_out(&kernel.arrays, &[], self.about.memory_bytes.saturating_sub(self.reserved))?;
        self.memory.resize((self.reserved + bytes) as usize, 0);
        let places = launch.bases.iter().zip(offsets).zip(&kernel.arrays);
        let layouts =
            places.map(|((base, offset), array)| layout(array, *base, offset.map(|at| at + self.reserved))).collect();
        let mut memory = Memory { kernel, scalars: &launch.scalars, bytes: &mut self.memory, layouts };
        let mut outcome = LaunchOutcome::default();
        let mut run = |design: &Design| self.board.run(design, &mut memory).map(|cycles| outcome.cycles += cycles);
        match passes {
            Some(passes) => passes.designs.iter().try_for_each(run)?,
            None => for_each_pass(kernel, &self.customs, &mut |pass| run(&pass.design).map(ControlFlow::Continue))?,
        }
        Ok(outcome)
    }
}
