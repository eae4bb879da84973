//! `outboard synth`: from a kernel or a flow to the folder for a board.
#![forbid(unsafe_code)]

mod calls;
mod data;
mod planning;

use clap::Args;
use outboard_contract::Work;
use outboard_engine_fpga::serial::Line;
use outboard_engine_fpga::{Custom, MAX_PASSES, Resources, first_passes};
use outboard_engines::{ToolStore, load_customs};
use outboard_flow::Flow;
use outboard_ir::Kernel;
use outboard_report::ASSUMED_SECONDS_PER_OPERATION;
use outboard_synth::{Board, Project, Subject};
use outboard_user_io::read_text;
use outboard_user_io::units::duration;
use outboard_user_io::{AnyError, complain, print};
use std::path::PathBuf;
use std::time::Instant;

const RESOURCES: [&str; 4] = ["luts", "flip_flops", "dsps", "block_rams"];

#[derive(Args)]
pub struct Synthesis {
    /// A kernel, a flow from `outboard trace -o`, or a network whose name ends in .onnx
    file: PathBuf,
    /// For a network, inputs for its testbench
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// zedboard, nexys-a7-100t, versa-ecp5, ice40-hx8k, or a board file
    #[arg(long, value_name = "BOARD")]
    board: PathBuf,
    /// The folder to write
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The sizes of a kernel, as in h=720,w=1280
    #[arg(long, value_name = "NAME=N", value_delimiter = ',', value_parser = named_number)]
    size: Vec<(String, i64)>,
    /// Use no more of the board than this: luts, flip_flops, dsps or block_rams, as in luts=5000,dsps=10
    #[arg(long, value_name = "RESOURCE=N", value_delimiter = ',', value_parser = cap)]
    cap: Vec<(usize, u64)>,
    /// Plan for a processor that is X times slower than the one that was traced
    #[arg(long, value_name = "X", default_value = "1", value_parser = |text: &str| outboard_user_io::values::number(text, 0.001..=1e6))]
    slowdown: f64,
    /// The serial line, as 115200 or 115200,8E2 [default: the board's]
    #[arg(long, value_name = "BAUD")]
    baud: Option<Line>,
    /// Write only the plan, without synthesis
    #[arg(long)]
    plan: bool,
    #[command(flatten, next_help_heading = "As for infer")]
    setup: outboard_infer::Setup,
}

fn named_number(text: &str) -> Result<(String, i64), String> {
    let parsed = text.split_once('=').and_then(|(name, value)| Some((name.trim().into(), value.trim().parse().ok()?)));
    parsed.ok_or_else(|| "write a name, `=` and a whole number".into())
}

fn cap(text: &str) -> Result<(usize, u64), String> {
    let (name, count) = named_number(text)?;
    let kind = RESOURCES.iter().position(|known| known.eq_ignore_ascii_case(&name.replace('-', "_")));
    Ok((
        kind.ok_or_else(|| format!("the resources are {}", RESOURCES.join(", ")))?,
        count.try_into().map_err(|_| "it cannot be negative")?,
    ))
}

/// Checks a kernel as an engine would, and gives it its sizes.
fn concrete(text: &str, sizes: &[i64]) -> Result<Kernel, String> {
    let definition = outboard_protocol::Definition { text: text.into(), typical: sizes.into(), ..Default::default() };
    let kernel = outboard_engine_api::Proved::new(&definition, &[])?;
    if !kernel.requires.eval(sizes) {
        return Err(format!(
            "the sizes break what `{}` requires: {}",
            kernel.name,
            kernel.requires.show(&kernel.sizes)
        ));
    }
    Ok(kernel.specialised(sizes))
}

impl Synthesis {
    /// Says whether the kernel gains from the board.
    fn verdict(&self, kernel: &Kernel, board: &Board) -> Result<String, String> {
        let designs = first_passes(kernel, &[]).map_err(|why| format!("`{}`: {why}", kernel.name))?;
        if designs.len() == MAX_PASSES {
            return Ok(format!(
                "`{}` needs the host to run its outer loop, so its time is not predicted.\n",
                kernel.name
            ));
        }
        let there: f64 = designs.iter().map(|design| board.run_time(design).seconds).sum();
        let here = Work::of(kernel).estimate(&mut Vec::new()) as f64 * ASSUMED_SECONDS_PER_OPERATION * self.slowdown;
        Ok(format!(
            "Off-loading `{}` {}: an estimated {} on the board with its link, against {} in software.\n",
            kernel.name,
            if there < here { "pays" } else { "does not pay" },
            duration(there),
            duration(here)
        ))
    }

    fn kernels(&self, text: &str, board: &Board) -> Result<Vec<Subject>, String> {
        let kernels = outboard_ir::parse_all(text).map_err(|why| why.to_string())?;
        if let Some((name, _)) =
            self.size.iter().find(|size| kernels.iter().all(|kernel| !kernel.sizes.contains(&size.0)))
        {
            return Err(format!("it has no size `{name:.40}`"));
        }
        let subject = |kernel: &Kernel| {
            let size = |name: &String| self.size.iter().rfind(|size| size.0 == *name).map(|size| size.1);
            let missing = || format!("hardware is made for fixed sizes: add --size {}=N", kernel.sizes.join("=N,"));
            let sizes = kernel.sizes.iter().map(size).collect::<Option<Vec<_>>>().ok_or_else(missing)?;
            let kernel = concrete(&kernel.to_string(), &sizes)?;
            print(&self.verdict(&kernel, board)?);
            data::subject(kernel.clone(), kernel, &|_| None)
        };
        kernels.iter().map(subject).collect()
    }

    fn subjects(&self, board: &Board, budget: Resources) -> Result<(Vec<Subject>, Vec<Custom>), String> {
        let text = read_text(&self.file)?;
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        if lines.next().is_some_and(|first| first.starts_with("outboard"))
            || self.file.extension().is_some_and(|ending| ending == "kernel")
        {
            return Ok((self.kernels(&text, board)?, Vec::new()));
        }
        let flow = Flow::parse(&text)?;
        let customs = load_customs(&self.file, &text, &flow).map_err(|why| why.to_string())?;
        Ok((planning::subjects(self, flow, &customs, board, budget)?, customs))
    }
}

pub fn synth(synthesis: &Synthesis) -> Result<(), AnyError> {
    let (board, started) = (outboard_engines::board(&synthesis.board)?, Instant::now());
    let mut budget = board.resources.counts();
    synthesis.cap.iter().for_each(|(kind, count)| budget[*kind] = budget[*kind].min(*count));
    let (budget, line) = (
        Resources::from_counts(budget),
        board.serial.as_ref().map(|serial| synthesis.baud.unwrap_or(Line::at(serial.baud))),
    );
    if synthesis.baud.is_some() && line.is_none() {
        return Err(format!("--baud is for a serial line, and the {} has DMA", board.name).into());
    }
    let board = line.map_or(board.clone(), |line| board.with_baud(line.baud));
    let (subjects, customs) = if synthesis.file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("onnx")) {
        let subjects = outboard_infer::subjects(&synthesis.file, &synthesis.inputs, &synthesis.setup)?;
        subjects.iter().try_for_each(|own| synthesis.verdict(&own.kernel, &board).map(|verdict| print(&verdict)))?;
        (subjects, Vec::new())
    } else if synthesis.inputs.is_empty() && synthesis.setup.place.is_empty() {
        synthesis.subjects(&board, budget).map_err(|why| format!("{}: {why}", synthesis.file.display()))?
    } else {
        return Err("inputs and --place are for a network, whose file's name ends in .onnx".to_owned().into());
    };
    if !synthesis.plan && !subjects.is_empty() {
        let progress = &|step: &str| complain(format!("{:5.1} s: {step}", started.elapsed().as_secs_f64()));
        let (folder, store) = (&synthesis.output, &mut ToolStore::open_if(!synthesis.setup.no_cache));
        let summary = Project { board: &board, budget, line, customs: &customs, folder, store, progress }
            .build(&subjects)
            .map_err(String::from)?;
        print(&format!("\n{summary}"));
        complain(format!("wrote {}", folder.display()));
    }
    Ok(())
}
