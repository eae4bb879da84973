//! Writes the folder for one board.

use crate::board::{Board, Family};
use crate::testbench::{self, State, testbench};
use crate::{lattice, manual, vivado, yosys};
use outboard_engine_fpga::serial::{self, Line};
use outboard_engine_fpga::tools::{self, Store};
use outboard_engine_fpga::{Channel, Custom, Design, Job, MAX_PASSES, Resources, first_passes, for_each_pass};
use outboard_ir::{Arguments, Kernel, interpret};
use serde::{Deserialize, Serialize};
use std::path::Path;

const FORMAT_VERSION: u32 = 1;
/// A design whose estimate is over the budget by this factor is not worth synthesising.
const HOPELESS: u64 = 3;

/// A kernel without sizes, and data to test it on.
pub struct Subject {
    pub kernel: Kernel,
    /// The same without the user's modules.
    pub reference: Kernel,
    pub given: Arguments,
    /// The arrays that the traced program got, if they were kept.
    pub results: Option<Arguments>,
    /// Where the data is from.
    pub origin: &'static str,
}

pub struct Project<'a> {
    pub board: &'a Board,
    pub budget: Resources,
    /// For a board that has a serial port.
    pub line: Option<Line>,
    pub customs: &'a [Custom],
    pub folder: &'a Path,
    pub store: &'a mut dyn Store,
    /// Hears of each step as it begins.
    pub progress: &'a dyn Fn(&str),
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub module: String,
    #[serde(flatten)]
    pub resources: Resources,
    pub estimate: Resources,
    pub latency_cycles: u64,
    pub cycles: u64,
    pub input_bits: Vec<u32>,
    pub output_bits: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct Summary {
    version: u32,
    pub board: String,
    pub megahertz: f64,
    pub link: Option<String>,
    pub modules: Vec<Row>,
    pub total: Resources,
    pub budget: Resources,
    pub fmax_megahertz: Option<f64>,
}

/// A design, with its register map and its testbench's files.
struct Part(Design, String, Vec<(String, String)>);

impl Subject {
    fn parts(&self, customs: &[Custom], parts: &mut Vec<Part>) -> Result<(), String> {
        let (kernel, mut state, mut passes) = (&self.kernel, self.given.clone(), 0);
        let is_one_pass = first_passes(kernel, customs)?.len() == 1;
        for_each_pass(kernel, customs, &mut |pass| {
            let job = Job::new(&pass.design, &State(kernel, &state));
            // The interpreter has no Verilog, so a pass with a user's module is checked only against the whole kernel.
            let is_known = is_one_pass || kernel.functions.is_empty();
            match &self.results {
                Some(results) if is_one_pass => state = results.clone(),
                _ if is_one_pass => interpret(&self.reference, &mut state)?,
                _ if is_known => interpret(&Kernel { body: pass.items.into(), ..kernel.clone() }, &mut state)?,
                _ => {}
            }
            if parts.iter().all(|part| part.0.id != pass.design.id) {
                if parts.iter().any(|part| part.0.module.name == pass.design.module.name) {
                    return Err(format!(
                        "the hardware for {} changes from one of the host's iterations to the next",
                        pass.design.module.name
                    ));
                }
                let files = is_known.then(|| testbench(&pass.design, &job, &State(kernel, &state), self.origin));
                let map = manual::register_map(kernel, &pass.design);
                parts.push(Part(pass.design, map, files.unwrap_or_default()));
            }
            passes += 1;
            Ok(passes < MAX_PASSES)
        })
    }
}

impl Project<'_> {
    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), String> {
        tools::write(self.folder, name, contents)
    }

    fn check_fit(&self, needed: Resources, by: &str) -> Result<(), String> {
        needed
            .check_within(self.budget)
            .map_err(|why| format!("the design does not fit the {}: by {by}, {why}", self.board.name))
    }

    fn row(&mut self, design: &Design) -> Result<Row, String> {
        let (module, bits) =
            (design.module.name.clone(), |channels: &[Channel]| channels.iter().map(|own| own.bits).collect());
        (self.progress)(&format!("synthesising {module}"));
        let netlist = yosys::synthesise(&design.sources, self.board.family, self.store)?;
        self.write(&format!("netlist/{module}.v"), netlist.verilog)?;
        Ok(Row {
            module,
            resources: netlist.resources,
            estimate: self.board.expects(design),
            latency_cycles: design.latency(),
            cycles: design.cycles(),
            input_bits: bits(&design.interface.inputs),
            output_bits: bits(&design.interface.outputs),
        })
    }

    /// Gives what the whole takes, and its Fmax if it was routed.
    fn complete(&mut self, designs: &[&Design], modules: Resources) -> Result<(Resources, Option<f64>), String> {
        let board = self.board;
        let (total, [script, constraints]) = match (&board.dma, board.serial.as_ref().zip(self.line)) {
            (Some(dma), _) => (modules, vivado::with_dma(board, dma, designs)),
            (None, None) => return Ok((modules, None)),
            (None, Some((serial, line))) => {
                let sources = serial::top(designs, board.clock_hertz(), line)?;
                sources.iter().try_for_each(|(name, text)| self.write(&format!("rtl/{name}.v"), text))?;
                (self.progress)("synthesising the whole, with its serial link");
                let netlist = yosys::synthesise(&sources, board.family, self.store)?;
                self.check_fit(netlist.resources, "Yosys's count")?;
                if board.family != Family::Xc7 {
                    (self.progress)("placing and routing");
                    let routed = lattice::route(&sources, &netlist.json, board, serial, self.store)?;
                    routed.files.iter().try_for_each(|(name, contents)| self.write(name, contents))?;
                    return Ok((netlist.resources, Some(routed.megahertz)));
                }
                (netlist.resources, vivado::with_serial(board, serial))
            }
        };
        self.write("build.tcl", script).and(self.write("pins.xdc", constraints)).map(|()| (total, None))
    }

    pub fn build(&mut self, subjects: &[Subject]) -> Result<Summary, String> {
        let estimates = subjects
            .iter()
            .map(|own| first_passes(&own.kernel, self.customs).map_err(|why| format!("`{}`: {why}", own.kernel.name)));
        let mut all: Vec<Design> = estimates.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        all.sort_by_key(|design| design.id);
        all.dedup_by_key(|design| design.id);
        let estimate: Resources = all.iter().map(|design| self.board.expects(design)).sum();
        if Resources::from_counts(estimate.counts().map(|count| count / HOPELESS)).check_within(self.budget).is_err() {
            self.check_fit(estimate, "an estimate")?;
        }
        tools::find(&["yosys"])?;
        (self.progress)("writing the Verilog and its testbenches");
        let mut parts = Vec::new();
        subjects.iter().try_for_each(|subject| subject.parts(self.customs, &mut parts))?;
        if parts.is_empty() {
            return Err("the kernel stores nothing, so there is no hardware to make".into());
        }
        for Part(design, _, files) in &parts {
            design.sources.iter().try_for_each(|(name, text)| self.write(&format!("rtl/{name}.v"), text))?;
            files.iter().try_for_each(|(path, text)| self.write(path, text))?;
        }
        testbench::LIBRARY.iter().try_for_each(|(name, text)| self.write(&format!("test/{name}.v"), text))?;
        self.write(
            "registers.md",
            manual::REGISTERS_PREFACE.to_owned()
                + parts.iter().map(|part| &part.1[..]).collect::<String>().trim_end()
                + "\n",
        )?;
        let designs: Vec<&Design> = parts.iter().map(|part| &part.0).collect();
        let modules = designs.iter().map(|design| self.row(design)).collect::<Result<Vec<_>, _>>()?;
        let sum = modules.iter().map(|row| row.resources).sum();
        self.check_fit(sum, "Yosys's count")?;
        let (total, fmax_megahertz) = self.complete(&designs, sum)?;
        let (board, megahertz, link) =
            (self.board.name.clone(), self.board.megahertz, self.line.map(|line| line.to_string()));
        let summary = Summary {
            version: FORMAT_VERSION,
            board,
            megahertz,
            link,
            modules,
            total,
            budget: self.budget,
            fmax_megahertz,
        };
        self.write("resources.md", summary.to_string())?;
        self.write("resources.json", serde_json::to_string_pretty(&summary).unwrap_or_default() + "\n")
            .map(|()| summary)
    }
}
