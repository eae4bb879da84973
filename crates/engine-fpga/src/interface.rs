//! A design's streams, registers and memories, as the host sees them.

use crate::circuit::{Circuit, Interval, Kind, Timing};
use crate::raster::{COLUMNS, Outside, Stream, first_time};
use crate::tree::identifier;
use crate::walk::Walk;
use outboard_ir::{Kernel, Type};
use std::collections::BTreeSet;

/// The words before it are for control.
const FIRST_SETTING: u32 = 4;

/// An AXI4-Stream port.
#[derive(Clone, Debug)]
pub struct Channel {
    pub name: String,
    pub bits: u32,
    /// Its axes are the rows and the columns.
    pub walk: Walk,
    pub(crate) first_step: i64,
    row_steps: i64,
}

/// What a register or a memory is filled from.
#[derive(Clone, Debug)]
pub enum Contents {
    Scalar(usize),
    Cells(Walk),
}

/// A register or a memory behind AXI4-Lite. A cell takes one word, or two if it has 64 bits.
#[derive(Clone, Debug)]
pub struct Setting {
    pub name: String,
    pub word: u32,
    pub ty: Type,
    pub contents: Contents,
    number: usize,
}

#[derive(Clone, Debug)]
pub struct Interface {
    pub inputs: Vec<Channel>,
    pub outputs: Vec<Channel>,
    pub settings: Vec<Setting>,
    pub memories: Vec<Setting>,
    pub address_bits: u32,
    /// Of one run.
    pub steps: i64,
}

impl Channel {
    /// The name of one of its wires, such as `tdata`.
    pub fn signal(&self, ending: &str) -> String {
        format!("{}_{ending}", self.name)
    }

    /// The step in which a beat passes.
    pub fn step_of(&self, beat: i64) -> i64 {
        let columns = self.walk.axes[COLUMNS].count;
        self.first_step + beat / columns * self.row_steps + beat % columns
    }

    pub(crate) fn last_step(&self) -> i64 {
        self.step_of(self.walk.beats() - 1)
    }

    pub fn beat_bytes(&self) -> usize {
        self.bits as usize / 8
    }

    pub fn bytes(&self) -> usize {
        self.walk.beats() as usize * self.beat_bytes()
    }
}

impl Setting {
    pub fn cells(&self) -> i64 {
        if let Contents::Cells(walk) = &self.contents { walk.beats() } else { 1 }
    }

    pub(crate) fn cell_address_bits(&self) -> u32 {
        Interval::around([i128::from(self.cells()) - 1]).bits()
    }
}

impl Interface {
    pub(crate) fn setting(&self, number: usize) -> &Setting {
        &self.settings[self.settings.partition_point(|setting| setting.number < number)]
    }

    pub(crate) fn memory(&self, number: usize) -> &Setting {
        &self.memories[self.memories.partition_point(|memory| memory.number < number)]
    }

    /// The inputs, and then the outputs.
    pub fn channels(&self) -> impl Iterator<Item = &Channel> {
        self.inputs.iter().chain(&self.outputs)
    }

    pub(crate) fn new(kernel: &Kernel, outside: &Outside, circuit: &Circuit, timing: &Timing) -> Interface {
        let mut names = BTreeSet::new();
        let mut fresh = |name: &str, ending: &str| {
            let plain = format!("{}_{ending}", identifier(name));
            let mut candidates = [plain.clone()].into_iter().chain((2..).map(|count| format!("{plain}{count}")));
            candidates.find(|name| names.insert(name.clone())).unwrap_or_default()
        };
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        let (mut settings, mut memories) = (BTreeSet::new(), BTreeSet::new());
        for (node, start) in circuit.nodes.iter().zip(&timing.starts) {
            let mut channel = |stream: &Stream, ending: &str| Channel {
                name: fresh(&kernel.arrays[stream.array].name, ending),
                bits: kernel.arrays[stream.array].ty.bits() * stream.lanes.len() as u32,
                walk: stream.walk(),
                first_step: start + first_time(stream.area, circuit.width),
                row_steps: circuit.width,
            };
            match node.kind {
                Kind::Input(at) => inputs.push(channel(&outside.inputs[at], "in")),
                Kind::Output(at) => outputs.push(channel(&outside.outputs[at], "out")),
                Kind::Setting(at) => drop(settings.insert(at)),
                Kind::Read(at) => drop(memories.insert(at)),
                _ => {}
            }
        }
        let mut end = FIRST_SETTING;
        let mut place = |number: usize, contents: Contents, is_memory: bool| {
            let (name, ty) = match &contents {
                Contents::Scalar(at) => (&kernel.scalars[*at].name, kernel.scalars[*at].ty),
                Contents::Cells(walk) => (&kernel.arrays[walk.array].name, kernel.arrays[walk.array].ty),
            };
            let name = fresh(name, if is_memory { "memory" } else { "setting" });
            let setting = Setting { name, word: 0, ty, contents, number };
            let words = ty.bits().div_ceil(32) << if is_memory { setting.cell_address_bits() } else { 0 };
            end = end.next_multiple_of(words) + words;
            Setting { word: end - words, ..setting }
        };
        let contents = |at: usize| {
            at.checked_sub(kernel.scalars.len())
                .map_or(Contents::Scalar(at), |at| Contents::Cells(outside.registers[at].clone()))
        };
        let settings = settings.into_iter().map(|at| place(at, contents(at), false)).collect();
        let memories =
            memories.into_iter().map(|at| place(at, Contents::Cells(outside.memories[at].clone()), true)).collect();
        let steps = inputs.iter().chain(&outputs).map(|channel| channel.last_step() + 1).max().unwrap_or(0);
        Interface { inputs, outputs, settings, memories, address_bits: 2 + end.next_power_of_two().ilog2(), steps }
    }
}
