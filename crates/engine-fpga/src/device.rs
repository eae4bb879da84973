//! The FPGA as an engine with its own memory: the host's side of each pass.

use crate::walk::Walk;
use crate::{Custom, Data, Design, Hardware, Job, MAX_PASSES, first_passes, for_each_pass};
use outboard_engine_api::{Device, Proved, UNDEFINED, check_run, dump, temporaries};
use outboard_ir::{Array, Kernel, Storage};
use outboard_protocol::{About, Definition, Done, FloatMode, Launch, Run};
use std::collections::HashMap;
use std::io::{self, Read, Write};

/// The caller's memory, followed by the temporaries.
struct Memory<'a> {
    kernel: &'a Kernel,
    scalars: &'a [u64],
    bytes: &'a mut [u8],
    /// For each array, the offset of its subscripts zero, and its strides in bytes.
    layouts: Vec<(i64, Vec<i64>)>,
}

/// The strides of a dense array, in cells.
pub fn dense_strides(array: &Array) -> Vec<i64> {
    (0..array.dims.len()).map(|at| array.dims[at + 1..].iter().map(|dim| dim.len(&[])).product()).collect()
}

/// What the strides give for an array's first cell.
pub fn first_cell(array: &Array, strides: &[i64]) -> i64 {
    array.dims.iter().zip(strides).map(|(dim, stride)| dim.start.eval(&[]) * stride).sum()
}

fn layout(array: &Array, base: i64, temporary: Option<u64>) -> (i64, Vec<i64>) {
    let strides = match &array.storage {
        Storage::View { strides } => strides.iter().map(|stride| stride.eval(&[])).collect(),
        _ => dense_strides(array),
    };
    let strides: Vec<i64> = strides.iter().map(|stride| stride * array.ty.bytes() as i64).collect();
    (temporary.map_or(base, |offset| offset as i64 - first_cell(array, &strides)), strides)
}

impl Data for Memory<'_> {
    fn scalar(&self, number: usize) -> u64 {
        self.scalars[number]
    }

    fn gather(&self, walk: &Walk) -> Vec<u8> {
        let (array, (base, strides), mut found) =
            (&self.kernel.arrays[walk.array], &self.layouts[walk.array], Vec::new());
        walk.for_each(array, strides, |at| {
            found.extend(&at.map_or(&[0; 8][..], |at| &self.bytes[(base + at) as usize..])[..array.ty.bytes()])
        });
        found
    }
}

impl Memory<'_> {
    fn scatter(&mut self, walk: &Walk, bytes: &[u8]) {
        let (array, (base, strides)) = (&self.kernel.arrays[walk.array], &self.layouts[walk.array]);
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
    settings: HashMap<u64, Vec<(u32, u32)>>,
}

impl Board {
    /// Weights are sent once, and again only where they change.
    fn run(&mut self, design: &Design, memory: &mut Memory) -> Result<u64, String> {
        let (mut job, known) = (Job::new(design, memory), self.settings.remove(&design.id).unwrap_or_default());
        let (all, mut known) = (job.writes.clone(), known.into_iter());
        job.writes.retain(|write| known.next() != Some(*write));
        let (outputs, cycles) = self.hardware.run(design, &job)?;
        self.settings.insert(design.id, all);
        design.interface.outputs.iter().zip(outputs).for_each(|(channel, bytes)| memory.scatter(&channel.walk, &bytes));
        Ok(cycles)
    }
}

struct Defined {
    kernel: Proved,
    /// For the latest sizes, if there are only a few passes.
    passes: Option<(Vec<i64>, Vec<Design>)>,
}

pub struct Fpga {
    about: About,
    board: Board,
    customs: Vec<Custom>,
    kernels: HashMap<u64, Defined>,
    memory: Vec<u8>,
    reserved: u64,
}

impl Fpga {
    pub fn new(about: About, hardware: Box<dyn Hardware>, customs: Vec<Custom>) -> Fpga {
        let board = Board { hardware, settings: HashMap::new() };
        Fpga { about, board, customs, kernels: HashMap::new(), memory: Vec::new(), reserved: 0 }
    }
}

impl Device for Fpga {
    fn about(&self) -> About {
        self.about.clone()
    }

    fn functions(&self) -> Vec<String> {
        self.customs.iter().map(|custom| custom.module.clone()).collect()
    }

    fn compile(&mut self, kernel: Proved, definition: &Definition) -> Result<u64, String> {
        let designs = first_passes(&kernel.specialised(&definition.typical), &self.customs)?;
        for design in &designs {
            dump(&format!("{:016x}-{:016x}", definition.key, design.id), "v", || design.sources[0].1.clone());
            // The sizes of a loop's first launch are seldom the typical ones, so it is built then.
            kernel.sizes.is_empty().then(|| self.board.hardware.prepare(design)).transpose()?;
        }
        let passes = (designs.len() < MAX_PASSES).then(|| (definition.typical.clone(), designs));
        self.kernels.insert(definition.key, Defined { kernel, passes });
        Ok(1)
    }

    fn reserve(&mut self, bytes: u64) -> Result<(), String> {
        self.memory.resize(bytes as usize, 0);
        self.reserved = bytes;
        Ok(())
    }

    fn write(&mut self, run: Run, from: &mut dyn Read) -> io::Result<()> {
        check_run(run, self.reserved)?;
        run.rows().try_for_each(|row| from.read_exact(&mut self.memory[row]))
    }

    fn read(&mut self, run: Run, to: &mut dyn Write) -> io::Result<()> {
        check_run(run, self.reserved)?;
        run.rows().try_for_each(|row| to.write_all(&self.memory[row]))
    }

    fn launch(&mut self, launch: &Launch) -> Result<Done, String> {
        let Defined { kernel, passes } = self.kernels.get_mut(&launch.key).ok_or(UNDEFINED)?;
        kernel.check(launch, self.reserved)?;
        if launch.mode != FloatMode::default() {
            return Err("an FPGA needs the default rounding".into());
        }
        let kernel = &kernel.specialised(&launch.sizes);
        if passes.as_ref().is_some_and(|passes| passes.0 != launch.sizes) {
            let designs = first_passes(kernel, &self.customs)?;
            *passes = (designs.len() < MAX_PASSES).then(|| (launch.sizes.clone(), designs));
        }
        let (offsets, bytes) = temporaries(&kernel.arrays, &[], self.about.memory_bytes.saturating_sub(self.reserved))?;
        self.memory.resize((self.reserved + bytes) as usize, 0);
        let places = launch.bases.iter().zip(offsets).zip(&kernel.arrays);
        let layouts =
            places.map(|((base, offset), array)| layout(array, *base, offset.map(|at| at + self.reserved))).collect();
        let (mut memory, mut done) =
            (Memory { kernel, scalars: &launch.scalars, bytes: &mut self.memory, layouts }, Done::default());
        let mut run = |design: &Design| self.board.run(design, &mut memory).map(|cycles| done.cycles += cycles);
        match passes {
            Some((_, designs)) => designs.iter().try_for_each(run)?,
            None => for_each_pass(kernel, &self.customs, &mut |pass| run(&pass.design).map(|()| true))?,
        }
        Ok(done)
    }
}
