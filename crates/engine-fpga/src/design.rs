//! One module of hardware, and what the host must know to use it.

use crate::circuit::{Circuit, Interval, Kind, Timing, Unit, times};
use crate::raster::{Boundary, Outside, Raster, Stream};
use crate::verilog::tree::{self, Module, identifier};
use crate::verilog::{self, Source, with_library};
use crate::walk::Walk;
use crate::{Resources, estimate};
use outboard_ir::{Function, Item, Kernel, Type};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use xxhash_rust::xxh3::xxh3_64;

/// The words before it are for control.
const FIRST_SETTING: u32 = 4;
const MAX_LATENCY: u32 = 1000;

/// A user's module, which a kernel calls as an `extern` function of the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Custom {
    pub module: String,
    pub text: String,
    /// The enabled cycles from its operands to its result.
    pub latency: u32,
}

impl Custom {
    pub fn new(module: &str, text: String, latency: u32) -> Result<Custom, String> {
        let words: Vec<&str> =
            text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
        if identifier(module) != module
            || module.starts_with("ob_")
            || !words.windows(2).any(|pair| pair == ["module", module])
        {
            return Err(
                "it must hold a module of its own name, which is a plain word that does not start with `ob_`".into()
            );
        }
        if !(1..=MAX_LATENCY).contains(&latency) {
            return Err(format!("the latency is from 1 to {MAX_LATENCY} cycles"));
        }
        Ok(Custom { module: module.into(), text, latency })
    }

    pub(crate) fn unit(&self, function: &Function) -> Unit {
        let operands = (b'a'..).zip(&function.params).map(|(port, ty)| (char::from(port).into(), ty.bits())).collect();
        Unit {
            module: self.module.clone(),
            parameters: Vec::new(),
            operands,
            latency: self.latency.into(),
            may_stall: true,
        }
    }
}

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

pub struct Design {
    pub module: Module,
    /// What word 1 reads as.
    pub id: u32,
    pub interface: Interface,
    /// Clock cycles for each step.
    pub interval: i64,
    /// Of line buffers and memories.
    pub memory_bits: u64,
    pub estimate: Resources,
    /// The module's own comes first.
    pub sources: Vec<Source>,
}

impl Channel {
    /// The step in which a beat passes.
    pub fn step_of(&self, beat: i64) -> i64 {
        let columns = self.walk.axes[1].0;
        self.first_step + beat / columns * self.row_steps + beat % columns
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

    fn new(kernel: &Kernel, outside: &Outside, circuit: &Circuit, timing: &Timing) -> Interface {
        let mut names = BTreeSet::new();
        let mut fresh = |name: &str, ending: &str| {
            let numbered = (1..).map(|count| {
                format!("{}_{ending}{}", identifier(name), if count == 1 { String::new() } else { count.to_string() })
            });
            numbered.into_iter().find(|name| names.insert(name.clone())).unwrap_or_default()
        };
        let (mut inputs, mut outputs, mut settings, mut memories) =
            (Vec::new(), Vec::new(), BTreeSet::new(), BTreeSet::new());
        for (node, start) in circuit.nodes.iter().zip(&timing.starts) {
            let mut channel = |stream: &Stream, ending: &str| Channel {
                name: fresh(&kernel.arrays[stream.array].name, ending),
                bits: kernel.arrays[stream.array].ty.bits() * stream.lanes.len() as u32,
                walk: stream.walk(),
                first_step: start + times(stream, circuit.width).0,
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
        let steps = inputs
            .iter()
            .chain(&outputs)
            .map(|channel| channel.step_of(channel.walk.beats() - 1) + 1)
            .max()
            .unwrap_or(0);
        Interface { inputs, outputs, settings, memories, address_bits: 2 + end.next_power_of_two().ilog2(), steps }
    }
}

/// For each node, the delays at which it is tapped, in order and without zero.
fn delays(circuit: &Circuit, timing: &Timing) -> Vec<Vec<i64>> {
    let mut delays = vec![BTreeSet::new(); circuit.nodes.len()];
    for (reader, node) in circuit.nodes.iter().enumerate() {
        node.operands.iter().for_each(|tap| _ = delays[tap.node].insert(timing.delay(&circuit.nodes, reader, *tap)));
    }
    delays.into_iter().map(|own| own.into_iter().filter(|delay| *delay != 0).collect()).collect()
}

fn header(kernel: &Kernel, interface: &Interface, interval: i64) -> Vec<String> {
    let pace = if interval == 1 { "one clock cycle".into() } else { format!("{interval} clock cycles") };
    let mut lines = vec![
        format!(
            "Generated by Outboard from the kernel `{}`. A run has {} steps of {pace}.",
            kernel.name, interface.steps
        ),
        "Write 1 to address 0 to start it. In each beat, the first cell is in the lowest bits.".into(),
    ];
    lines.extend(interface.inputs.iter().chain(&interface.outputs).map(|Channel { name, walk, .. }| {
        let (lanes, array) = (walk.lanes.len(), &kernel.arrays[walk.array]);
        format!(
            "  {name}: {} rows of {} beats, each {lanes} x {} of `{}`",
            walk.axes[0].0,
            walk.axes[1].0,
            array.ty.name(),
            array.name
        )
    }));
    lines
}

/// A hash of the Verilog without the kernel's names, so that a board serves every kernel that gives the same hardware.
fn identity(raster: &Raster, circuit: &Circuit, timing: &Timing, delays: &[Vec<i64>], customs: &[Source]) -> u32 {
    let mut nameless = Kernel { body: Vec::new(), ..raster.kernel.clone() };
    nameless.arrays.iter_mut().for_each(|array| array.name.clear());
    nameless.scalars.iter_mut().for_each(|scalar| scalar.name.clear());
    let interface = Interface::new(&nameless, &raster.outside, circuit, timing);
    let mut module = verilog::module("", &nameless, (circuit, timing), delays, &interface, 0);
    module.items.retain(|item| !matches!(item, tree::Item::Comment(_)));
    xxh3_64(format!("{module}{customs:?}").as_bytes()) as u32
}

impl Design {
    /// `None` if the items leave nothing behind. They have no free variable.
    pub(crate) fn new(
        name: &str,
        kernel: &Kernel,
        items: &[Item],
        boundary: &Boundary,
        customs: &[Custom],
    ) -> Result<Option<Design>, String> {
        let raster = Raster::new(kernel, items, boundary)?;
        if raster.results.is_empty() {
            return Ok(None);
        }
        let circuit = Circuit::new(&raster, customs)?;
        let timing = Timing::new(&circuit).map_err(|array| {
            let site = raster.live.iter().map(|site| &raster.sites[*site]).rfind(|site| site.target.array == array);
            format!("`{}` needs a value before the stream gets to it", site.map_or("", |site| &site.text))
        })?;
        let (interface, delays) =
            (Interface::new(kernel, &raster.outside, &circuit, &timing), delays(&circuit, &timing));
        let is_used = |custom: &&Custom| {
            circuit.nodes.iter().any(|node| matches!(&node.kind, Kind::Unit(unit) if unit.module == custom.module))
        };
        let customs: Vec<Source> =
            customs.iter().filter(is_used).map(|custom| (custom.module.clone(), custom.text.clone())).collect();
        let id = identity(&raster, &circuit, &timing, &delays, &customs);
        let module = verilog::module(name, kernel, (&circuit, &timing), &delays, &interface, id);
        let module = Module { header: header(kernel, &interface, timing.interval), ..module };
        let (estimate, memory_bits) = estimate::resources(&circuit.nodes, &delays, &interface);
        let sources = with_library([vec![(name.into(), module.to_string())], customs].concat());
        Ok(Some(Design { module, id, interface, interval: timing.interval, memory_bits, estimate, sources }))
    }

    /// Of one run whose streams never wait.
    pub fn cycles(&self) -> u64 {
        (self.interface.steps * self.interval) as u64 + 2
    }

    /// The cycles from the first beat in to the first beat out.
    pub fn latency(&self) -> u64 {
        let first = |channels: &[Channel]| channels.iter().map(|channel| channel.first_step).min().unwrap_or(0);
        ((first(&self.interface.outputs) - first(&self.interface.inputs)).max(0) * self.interval) as u64 + 2
    }

    pub fn bytes_moved(&self) -> u64 {
        self.interface.inputs.iter().chain(&self.interface.outputs).map(|channel| channel.bytes() as u64).sum()
    }
}
