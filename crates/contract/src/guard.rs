//! What a kernel's proof assumed, checked at each entry, and how to find its arguments.

use crate::{Footprint, Work};
use outboard_ir::{Array, Cond, Index, Statement, Storage, Type, Value};
use outboard_reason::AgentReason;
use serde::{Deserialize, Serialize};

/// How a guard's indices number their variables.
pub mod vars {
    /// The first variables are parameters, computed from the inputs.
    pub const PARAMS: usize = 4;
    /// Variable `INPUTS + n` is how far input `n` has moved from its snapshot.
    pub const INPUTS: usize = 16;
}

pub const ERRNO_BYTES: i64 = 4;

/// Bytes of the register file or the stack frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Cell {
    /// An offset in the layout of [`crate::registers`].
    Register(usize),
    /// An offset from the stack pointer.
    Frame(i64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    Cell(Cell),
    /// The address may use earlier inputs only.
    Memory(Index),
    ModuleBase,
}

/// A value that the nest starts from, read with its sign.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub source: Source,
    pub ty: Type,
    pub snapshot: i64,
}

/// A cell that each outer iteration advances.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub cell: Cell,
    pub ty: Type,
    pub stride: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Binding {
    Address(Index),
    Temp,
    /// A value that is carried from one outer iteration to the next. It is copied in and out.
    Cell(Cell),
}

/// Code and constants that a proof read, by their offset in a module. The agent compares them with memory.
pub type Evidence = Vec<(u64, Vec<u8>)>;

/// Row pointers or indices that must be evenly spaced: entry `n` holds `origin + n * pitch`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    pub address: Index,
    pub ty: Type,
    pub step: i64,
    pub first: Index,
    pub last: Index,
    pub origin: Index,
    pub pitch: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guard {
    pub inputs: Vec<Input>,
    pub params: Vec<Index>,
    pub conditions: Vec<Cond>,
    /// Predicates on floating-point inputs that must be true. A `Scalar` node names an input.
    pub checks: Vec<Statement>,
    /// The scalars that must not be NaNs, with their types.
    pub numbers: Vec<(usize, Type)>,
    pub tables: Vec<Table>,
    /// Outer iterations that the kernel may take. The original runs the rest, and so leaves the loop itself.
    pub iterations: Index,
    /// How many iterations after those read arrays.
    pub left_to_original: u64,
    /// Whether `checks` looks at data of those iterations. The nest must not change that data.
    pub foresees: bool,
    /// Whether the original also touches memory that the kernel has no use for, and so no footprint of.
    pub skips_accesses: bool,
    /// Visits to the site that make one iteration.
    pub period: u64,
    /// Whether a launch must leave one more iteration, and have the first prelude check that one too.
    pub checks_ahead: bool,
    pub steps: Vec<Step>,
    /// Frame bytes that the nest only reads, and those that it writes: offset from the stack pointer, and length.
    pub frame_reads: Vec<(i64, i64)>,
    pub frame_writes: Vec<(i64, i64)>,
    /// Those that a launch leaves stale, for the original's last iterations to write.
    pub stale_slots: Vec<(i64, i64)>,
    /// The kernel's sizes but the last, which is the number of iterations to run.
    pub sizes: Vec<Index>,
    pub scalars: Vec<Index>,
    pub arrays: Vec<(Array, Binding)>,
    /// Arrays that the kernel may read where the original would not have.
    pub speculative: Vec<usize>,
    /// Whether the kernel also reads at addresses that are data.
    pub gathers: bool,
    pub functions: Vec<Index>,
    /// Other modules whose functions were inlined, each with its base.
    pub modules: Vec<(Index, Evidence)>,
    pub work: Work,
}

/// A thread stopped at a nest's site.
pub trait Machine {
    fn register(&self, offset: usize, len: usize) -> u64;
    /// `None` where the memory cannot be read.
    fn load(&self, address: u64, len: usize) -> Option<u64>;
    fn module_base(&self) -> u64;

    /// The range is of whole pages.
    fn is_readable(&self, _pages: std::ops::Range<u64>) -> bool {
        true
    }

    /// Whether `count` integers, `step` bytes apart from `start` on, go up by `pitch` from `first`.
    fn is_evenly_spaced(
        &self,
        ty: Type,
        [start, step]: [i64; 2],
        [first, pitch]: [i64; 2],
        count: i64,
    ) -> Option<bool> {
        for n in 0..count {
            let entry = self.load(start.wrapping_add(n.wrapping_mul(step)) as u64, ty.bytes())?;
            if ty.signed(entry) != first.wrapping_add(n.wrapping_mul(pitch)) {
                return Some(false);
            }
        }
        Some(true)
    }

    fn stack_pointer(&self) -> u64 {
        self.register(crate::registers::RSP, 8)
    }

    fn cell(&self, cell: Cell, len: usize) -> Option<u64> {
        match cell {
            Cell::Register(offset) => Some(self.register(offset, len)),
            Cell::Frame(offset) => self.load(self.stack_pointer().wrapping_add_signed(offset), len),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    Changed,
    Overlap,
    Unreadable,
    UnevenRows,
    Errno,
    Nan,
}

/// The inputs of an entry that met the guard's conditions.
pub struct Admitted {
    vars: Vec<i64>,
    pub iterations: u64,
}

/// The arguments of one launch. Pointers to temporaries and cells are left zero, for the caller to fill in.
#[derive(Clone)]
pub struct Bound {
    pub sizes: Vec<i64>,
    pub arguments: Vec<u64>,
    pub first_array: usize,
    pub footprints: Vec<Option<Footprint>>,
}

fn in_frame(machine: &impl Machine, spans: &[(i64, i64)]) -> Vec<Footprint> {
    let stack = i128::from(machine.stack_pointer());
    spans.iter().map(|&(offset, len)| Footprint::bytes(stack + i128::from(offset), len.into())).collect()
}

impl Guard {
    pub fn admit(&self, machine: &impl Machine) -> Result<Admitted, Refusal> {
        let mut vars = Vec::with_capacity(vars::INPUTS + self.inputs.len());
        vars.resize(vars::INPUTS, 0);
        for input in &self.inputs {
            let bits = input.read(machine, &vars).ok_or(Refusal::Unreadable)?;
            vars.push(bits.wrapping_sub(input.snapshot));
        }
        for (at, param) in self.params.iter().enumerate() {
            vars[at] = param.eval(&vars);
        }
        if !self.conditions.iter().all(|cond| cond.eval(&vars)) || !self.checks.iter().all(|c| self.holds(c, &vars)) {
            return Err(Refusal::Changed);
        }
        if self.numbers.iter().any(|(scalar, ty)| ty.is_nan(self.scalars[*scalar].eval(&vars) as u64)) {
            return Err(Refusal::Nan);
        }
        Ok(Admitted { iterations: self.iterations.eval(&vars).max(0) as u64, vars })
    }

    fn holds(&self, check: &Statement, vars: &[i64]) -> bool {
        let mut values: Vec<u64> = Vec::new();
        for node in &check.nodes {
            let args: Vec<u64> = node.args.iter().map(|arg| values[*arg]).collect();
            values.push(match node.value {
                Value::Constant(bits) => bits,
                Value::Scalar(n) => {
                    vars[vars::INPUTS + n].wrapping_add(self.inputs[n].snapshot) as u64 & node.ty.mask()
                }
                Value::Op(op) => op.eval(check.nodes[node.args[args.len() - 1]].ty, node.ty, &args),
                _ => return false,
            });
        }
        values[check.value] != 0
    }

    /// Where the other modules must be, and what they must hold.
    pub fn modules(&self, admitted: &Admitted) -> impl Iterator<Item = (u64, &Evidence)> {
        self.modules.iter().map(|(base, evidence)| (base.eval(&admitted.vars) as u64, evidence))
    }

    /// The kernel's sizes for a launch of `count` iterations.
    pub fn sizes(&self, admitted: &Admitted, count: u64) -> Vec<i64> {
        self.sizes.iter().map(|size| size.eval(&admitted.vars)).chain([count as i64]).collect()
    }

    /// The operations in the next `count` iterations, roughly.
    pub fn work(&self, admitted: &Admitted, count: u64) -> u64 {
        self.work.estimate(&mut self.sizes(admitted, count))
    }

    /// The operations in one iteration of a nest that is a single loop.
    pub fn work_per_iteration(&self) -> u64 {
        let mut sizes: Vec<i64> = self.sizes.iter().map(|_| 0).chain([1]).collect();
        self.work.estimate(&mut sizes).max(1)
    }

    /// The bytes of temporaries that `count` iterations need.
    pub fn temp_bytes(&self, admitted: &Admitted, count: u64) -> usize {
        self.bytes(admitted, count, |array| array.storage == Storage::Temp)
    }

    /// The bytes of the program's memory that `count` iterations may write.
    pub fn written_bytes(&self, admitted: &Admitted, count: u64) -> usize {
        self.bytes(admitted, count, |array| array.writable && array.storage != Storage::Temp)
    }

    fn bytes(&self, admitted: &Admitted, count: u64, is_counted: impl Fn(&Array) -> bool) -> usize {
        let sizes = self.sizes(admitted, count);
        let arrays = self.arrays.iter().filter(|(array, _)| is_counted(array));
        arrays.fold(0, |sum, (array, _)| array.cells(&sizes).saturating_mul(array.ty.bytes()).saturating_add(sum))
    }

    /// For each array in the program's memory, what `count` iterations may touch.
    pub fn footprints(&self, admitted: &Admitted, count: u64) -> Vec<Option<Footprint>> {
        let sizes = self.sizes(admitted, count);
        self.arrays.iter().map(|(array, at)| Footprint::of(array, at.base(&admitted.vars)?.into(), &sizes)).collect()
    }

    /// Checks memory for a launch of `count` iterations, and gives its arguments.
    pub fn bind(&self, machine: &impl Machine, admitted: &Admitted, count: u64) -> Result<Bound, Refusal> {
        assert!(count <= admitted.iterations, "the proof covers admitted iterations only");
        let vars = &admitted.vars;
        let sizes = self.sizes(admitted, count);
        let mut arguments: Vec<u64> = sizes.iter().map(|size| *size as u64).collect();
        arguments.extend(self.scalars.iter().map(|scalar| scalar.eval(vars) as u64));
        let first_array = arguments.len();
        arguments.extend(self.arrays.iter().map(|(_, binding)| binding.base(vars).unwrap_or(0) as u64));
        let footprints = self.footprints(admitted, count);
        arguments.extend(self.functions.iter().map(|function| function.eval(vars) as u64));
        if !footprints.iter().flatten().all(Footprint::is_plausible) {
            return Err(Refusal::Unreadable);
        }
        self.check_overlap(machine, vars, &footprints)?;
        self.check_errno(machine, admitted, &footprints)?;
        self.check_last_iterations(machine, admitted)?;
        self.tables.iter().try_for_each(|table| table.check(machine, vars))?;
        for footprint in self.speculative.iter().filter_map(|array| footprints[*array]) {
            machine.is_readable(footprint.pages()).then_some(()).ok_or(Refusal::Unreadable)?;
        }
        Ok(Bound { sizes, arguments, first_array, footprints })
    }

    /// The inputs that are in memory outside the frame.
    pub fn memory_inputs(&self, admitted: &Admitted) -> impl Iterator<Item = Footprint> {
        self.inputs.iter().filter_map(|input| input.footprint(&admitted.vars))
    }

    /// What the guard itself reads outside the frame.
    pub fn memory_read(&self, admitted: &Admitted) -> impl Iterator<Item = Footprint> {
        self.tables.iter().filter_map(|table| table.footprint(&admitted.vars)).chain(self.memory_inputs(admitted))
    }

    /// The footprints of the arrays that are written.
    pub fn written<'f>(&self, footprints: &'f [Option<Footprint>]) -> impl Iterator<Item = &'f Footprint> {
        footprints
            .iter()
            .zip(&self.arrays)
            .filter_map(|(footprint, (array, _))| footprint.as_ref().filter(|_| array.writable))
    }

    /// The proof does not see that a call of libm may write `errno`, or that the agent borrows it during a visit.
    fn check_errno(
        &self,
        machine: &impl Machine,
        admitted: &Admitted,
        arrays: &[Option<Footprint>],
    ) -> Result<(), Refusal> {
        let errno = Footprint::bytes(machine.register(crate::registers::ERRNO, 8).into(), ERRNO_BYTES.into());
        let mut touched = arrays.iter().flatten().copied().chain(self.memory_read(admitted));
        if touched.any(|footprint| footprint.overlaps(&errno)) { Err(Refusal::Errno) } else { Ok(()) }
    }

    /// The original's last iterations must read no stale slot through an array. Nor may they, or other launches, change
    /// data between its check and its use.
    fn check_last_iterations(&self, machine: &impl Machine, admitted: &Admitted) -> Result<(), Refusal> {
        if !self.foresees && self.stale_slots.is_empty() {
            return Ok(());
        }
        let to_the_end = self.footprints(admitted, admitted.iterations + self.left_to_original);
        let stale = in_frame(machine, &self.stale_slots);
        let reads_stale = to_the_end.iter().flatten().any(|array| stale.iter().any(|slot| array.overlaps(slot)));
        let mut checked = self.checks.iter().flat_map(|check| &check.nodes).filter_map(|node| match node.value {
            Value::Scalar(input) => self.inputs[input].footprint(&admitted.vars),
            _ => None,
        });
        let changes = self.foresees && checked.any(|cell| self.written(&to_the_end).any(|array| array.overlaps(&cell)));
        if reads_stale || changes { Err(Refusal::Overlap) } else { Ok(()) }
    }

    /// The proof took arrays, inputs and frame cells to be different memory.
    fn check_overlap(&self, machine: &impl Machine, vars: &[i64], arrays: &[Option<Footprint>]) -> Result<(), Refusal> {
        let [cells_read, cells_written] = [&self.frame_reads, &self.frame_writes].map(|spans| in_frame(machine, spans));
        let tables = self.tables.iter().filter_map(|table| table.footprint(vars));
        let memory_read: Vec<Footprint> =
            tables.chain(self.inputs.iter().filter_map(|input| input.footprint(vars))).collect();
        let hits = |one: &Footprint, others: &[Footprint]| others.iter().any(|other| one.overlaps(other));
        let mut clash = memory_read.iter().any(|read| hits(read, &cells_written));
        for (at, footprint) in arrays.iter().enumerate() {
            let Some(footprint) = footprint else { continue };
            clash |= hits(footprint, &cells_written);
            if self.arrays[at].0.writable {
                clash |= hits(footprint, &cells_read) || hits(footprint, &memory_read);
                clash |= arrays.iter().enumerate().any(|(n, other)| n != at && hits(footprint, other.as_slice()));
            }
        }
        if clash { Err(Refusal::Overlap) } else { Ok(()) }
    }
}

impl Binding {
    fn base(&self, vars: &[i64]) -> Option<i64> {
        if let Binding::Address(address) = self { Some(address.eval(vars)) } else { None }
    }
}

impl From<Refusal> for AgentReason {
    fn from(refusal: Refusal) -> AgentReason {
        match refusal {
            Refusal::Changed => AgentReason::CallSizesChanged,
            Refusal::Overlap => AgentReason::CallArraysOverlap,
            Refusal::Unreadable => AgentReason::CallArraysUnreadable,
            Refusal::UnevenRows => AgentReason::CallRowsUneven,
            Refusal::Errno => AgentReason::CallTouchesErrno,
            Refusal::Nan => AgentReason::CallHasNanFactor,
        }
    }
}

impl Input {
    fn footprint(&self, vars: &[i64]) -> Option<Footprint> {
        let Source::Memory(address) = &self.source else { return None };
        Some(Footprint::bytes(address.eval(vars).into(), self.ty.bytes() as i128))
    }

    /// `vars` holds the movements of the earlier inputs.
    pub fn read(&self, machine: &impl Machine, vars: &[i64]) -> Option<i64> {
        let bits = match &self.source {
            Source::Cell(cell) => machine.cell(*cell, self.ty.bytes())?,
            Source::Memory(address) => machine.load(address.eval(vars) as u64, self.ty.bytes())?,
            Source::ModuleBase => machine.module_base(),
        };
        Some(self.ty.signed(bits))
    }
}

impl Table {
    fn entry(&self, vars: &[i64], n: i64) -> i64 {
        self.address.eval(vars).wrapping_add(n.wrapping_mul(self.step))
    }

    fn footprint(&self, vars: &[i64]) -> Option<Footprint> {
        let (first, last) = (self.first.eval(vars), self.last.eval(vars));
        let ends = [first, last].map(|n| i128::from(self.entry(vars, n)));
        (first <= last).then(|| Footprint {
            start: ends[0].min(ends[1]),
            end: ends[0].max(ends[1]) + self.ty.bytes() as i128,
            rows: None,
        })
    }

    pub fn check(&self, machine: &impl Machine, vars: &[i64]) -> Result<(), Refusal> {
        let (first, last) = (self.first.eval(vars), self.last.eval(vars));
        let values = [self.origin.eval(vars).wrapping_add(first.wrapping_mul(self.pitch)), self.pitch];
        let is_even = machine.is_evenly_spaced(self.ty, [self.entry(vars, first), self.step], values, last - first + 1);
        is_even.ok_or(Refusal::Unreadable)?.then_some(()).ok_or(Refusal::UnevenRows)
    }
}
