//! Writes the folder for one board.

use crate::board::{Board, Family, Serial};
use crate::error::{Basis, Error};
use crate::summary::{FORMAT_VERSION, Row, Summary};
use crate::testbench::{self, File, State, testbench};
use crate::{lattice, registers, vivado, yosys};
use outboard_engine_fpga::serial::{self, Line};
use outboard_engine_fpga::tools::{self, Store};
use outboard_engine_fpga::{
    Channel, Custom, Design, Job, MAX_PASSES, Pass, Resources, Source, Unstreamable, first_passes, for_each_pass,
};
use outboard_ir::{Arguments, Kernel, interpret};
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;

/// A design whose estimate is over the budget by this factor is not worth synthesising. It is far beyond the error of
/// estimates, which is about a third.
const HOPELESS: u64 = 3;

/// A kernel without sizes, and data to test it on.
pub struct KernelUnderTest {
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

/// A design, and the files that go with it.
struct Part {
    design: Design,
    register_map: String,
    testbench: Vec<File>,
}

/// All the designs, with what connects them to the board.
struct Whole {
    resources: Resources,
    /// Only if it was routed.
    fmax_megahertz: Option<f64>,
}

impl KernelUnderTest {
    fn unstreamable(&self, why: Unstreamable) -> Error {
        Error::Unstreamable { kernel: self.kernel.name.clone(), why }
    }

    /// Follows the data through the passes, and adds a part for each design that is new.
    fn add_parts(&self, customs: &[Custom], parts: &mut Vec<Part>) -> Result<(), Error> {
        let kernel = &self.kernel;
        let is_one_pass = first_passes(kernel, customs).map_err(|why| self.unstreamable(why))?.len() == 1;
        // The interpreter has no Verilog, so a pass with a user's module is checked only against the whole kernel.
        let has_expected = is_one_pass || kernel.functions.is_empty();
        let mut arguments = self.given.clone();
        let mut add = |Pass { design, items }: Pass| {
            let job = Job::new(&design, &State { kernel, arguments: &arguments });
            match &self.results {
                Some(results) if is_one_pass => arguments = results.clone(),
                _ if is_one_pass => interpret(&self.reference, &mut arguments)?,
                _ if has_expected => interpret(&Kernel { body: items.into(), ..kernel.clone() }, &mut arguments)?,
                _ => {}
            }
            if parts.iter().any(|part| part.design.id == design.id) {
                return Ok(());
            }
            if parts.iter().any(|part| part.design.module.name == design.module.name) {
                return Err(Error::DesignVaries { module: design.module.name });
            }
            let after = State { kernel, arguments: &arguments };
            let testbench = if has_expected { testbench(&design, &job, &after, self.origin) } else { Vec::new() };
            parts.push(Part { register_map: registers::register_map(kernel, &design), design, testbench });
            Ok(())
        };
        let (mut passes, mut outcome) = (0, Ok(()));
        let visited = for_each_pass(kernel, customs, &mut |pass| {
            passes += 1;
            outcome = add(pass);
            Ok(if outcome.is_ok() && passes < MAX_PASSES { Continue(()) } else { Break(()) })
        });
        visited.map_err(|why| self.unstreamable(why)).and(outcome)
    }
}

impl Project<'_> {
    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), Error> {
        Ok(tools::write(self.folder, name, contents)?)
    }

    fn write_sources(&self, sources: &[Source]) -> Result<(), Error> {
        sources.iter().try_for_each(|source| self.write(&format!("rtl/{}", source.file_name()), &source.text))
    }

    fn write_for_vivado(&self, files: vivado::Files) -> Result<(), Error> {
        self.write("build.tcl", files.script)?;
        self.write("pins.xdc", files.constraints)
    }

    fn check_fit(&self, needed: Resources, basis: Basis) -> Result<(), Error> {
        let board = self.board.name.clone();
        needed.check_within(self.budget).map_err(|shortfall| Error::DoesNotFit { board, basis, shortfall })
    }

    /// Refuses, before any tool runs, what does not stream or is far too large.
    fn check_estimate(&self, kernels: &[KernelUnderTest]) -> Result<(), Error> {
        let mut designs = Vec::new();
        for tested in kernels {
            designs.extend(first_passes(&tested.kernel, self.customs).map_err(|why| tested.unstreamable(why))?);
        }
        designs.sort_by_key(|design| design.id);
        designs.dedup_by_key(|design| design.id);
        let estimate: Resources = designs.iter().map(|design| self.board.expects(design)).sum();
        let at_best = Resources::from_counts(estimate.counts().map(|count| count / HOPELESS));
        at_best.check_within(self.budget).or_else(|_| self.check_fit(estimate, Basis::Estimate))
    }

    fn write_parts(&self, kernels: &[KernelUnderTest]) -> Result<Vec<Part>, Error> {
        (self.progress)("writing the Verilog and its testbenches");
        let mut parts = Vec::new();
        kernels.iter().try_for_each(|kernel| kernel.add_parts(self.customs, &mut parts))?;
        if parts.is_empty() {
            return Err(Error::NothingStored);
        }
        for part in &parts {
            self.write_sources(&part.design.sources)?;
            part.testbench.iter().try_for_each(|file| self.write(&file.path, &file.text))?;
        }
        testbench::LIBRARY.iter().try_for_each(|(name, text)| self.write(&format!("test/{name}.v"), text))?;
        let maps: String = parts.iter().map(|part| &part.register_map[..]).collect();
        self.write("registers.md", format!("{}{}\n", registers::PREFACE, maps.trim_end()))?;
        Ok(parts)
    }

    fn synthesise_module(&mut self, design: &Design) -> Result<Row, Error> {
        let module = design.module.name.clone();
        (self.progress)(&format!("synthesising {module}"));
        let netlist = yosys::synthesise(&design.sources, self.board.family, self.store)?;
        self.write(&format!("netlist/{module}.v"), netlist.verilog)?;
        let bits = |channels: &[Channel]| channels.iter().map(|channel| channel.bits).collect();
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

    fn behind_serial_line(&mut self, designs: &[&Design], serial: &Serial, line: Line) -> Result<Whole, Error> {
        let board = self.board;
        let sources = serial::top(designs, board.clock_hertz(), line)?;
        self.write_sources(&sources)?;
        (self.progress)("synthesising the whole, with its serial link");
        let netlist = yosys::synthesise(&sources, board.family, self.store)?;
        self.check_fit(netlist.resources, Basis::Yosys)?;
        if board.family == Family::Xc7 {
            self.write_for_vivado(vivado::with_serial(board, serial))?;
            return Ok(Whole { resources: netlist.resources, fmax_megahertz: None });
        }
        (self.progress)("placing and routing");
        let routed = lattice::route(&sources, &netlist.json, board, serial, self.store)?;
        routed.files.iter().try_for_each(|(name, contents)| self.write(name, contents))?;
        Ok(Whole { resources: netlist.resources, fmax_megahertz: Some(routed.megahertz) })
    }

    /// `modules` is what the designs take by themselves.
    fn connect(&mut self, designs: &[&Design], modules: Resources) -> Result<Whole, Error> {
        let board = self.board;
        if let Some(dma) = &board.dma {
            self.write_for_vivado(vivado::with_dma(board, dma, designs))?;
        } else if let Some((serial, line)) = board.serial.as_ref().zip(self.line) {
            return self.behind_serial_line(designs, serial, line);
        }
        Ok(Whole { resources: modules, fmax_megahertz: None })
    }

    pub fn build(&mut self, kernels: &[KernelUnderTest]) -> Result<Summary, Error> {
        self.check_estimate(kernels)?;
        tools::find(&["yosys"])?;
        let parts = self.write_parts(kernels)?;
        let designs: Vec<&Design> = parts.iter().map(|part| &part.design).collect();
        let modules = designs.iter().map(|design| self.synthesise_module(design)).collect::<Result<Vec<_>, _>>()?;
        let sum = modules.iter().map(|row| row.resources).sum();
        self.check_fit(sum, Basis::Yosys)?;
        let whole = self.connect(&designs, sum)?;
        let summary = Summary {
            version: FORMAT_VERSION,
            board: self.board.name.clone(),
            megahertz: self.board.megahertz,
            link: self.line.map(|line| line.to_string()),
            modules,
            total: whole.resources,
            budget: self.budget,
            fmax_megahertz: whole.fmax_megahertz,
        };
        self.write("resources.md", summary.to_string())?;
        self.write("resources.json", serde_json::to_string_pretty(&summary).unwrap_or_default() + "\n")?;
        Ok(summary)
    }
}
