//! The steps of `outboard synth`, from its options to the folder for a board.

use crate::costs::Platform;
use crate::error::{Error, InputError};
use crate::flow_file::{self, Selection};
use crate::kernel_file;
use crate::options::{SynthOptions, budget};
use outboard_engine_fpga::serial::Line;
use outboard_engine_fpga::tools;
use outboard_engines::ToolStore;
use outboard_flow::Flow;
use outboard_infer::FpgaKernel;
use outboard_synth::{Board, KernelUnderTest, Project};
use outboard_user_io::{complain, environment, print, read_text};
use std::time::Instant;

const PLANNED_FLOW: &str = "planned.flow";

pub fn synth(options: &SynthOptions) -> Result<(), Error> {
    let started = Instant::now();
    let mut board = outboard_engines::board(&options.board)?;
    let line = serial_line(&board, options.baud)?;
    if let Some(line) = line {
        board = board.with_baud(line.baud);
    }
    let platform = Platform {
        board: &board,
        budget: budget(board.resources, &options.cap),
        slowdown: options.slowdown,
        threads: environment::threads(options.network.threads),
    };

    let selection = select(options, &platform)?;
    if let Some(flow) = selection.planned_flow {
        write_planned_flow(flow, options)?;
    }
    if options.plan || selection.kernels.is_empty() {
        return Ok(());
    }

    let summary = Project {
        board: &board,
        budget: platform.budget,
        line,
        customs: &selection.customs,
        folder: &options.output,
        store: &mut ToolStore::open_if(!options.network.no_cache),
        progress: &|step: &str| complain(format!("{:5.1} s: {step}", started.elapsed().as_secs_f64())),
    }
    .build(&selection.kernels)?;
    print(&format!("\n{summary}"));
    complain(format!("wrote {}", options.output.display()));
    Ok(())
}

/// `None` for a board with DMA.
fn serial_line(board: &Board, asked: Option<Line>) -> Result<Option<Line>, Error> {
    match &board.serial {
        Some(serial) => Ok(Some(asked.unwrap_or(Line::at(serial.baud)))),
        None if asked.is_some() => Err(Error::BaudUnused { board: board.name.clone() }),
        None => Ok(None),
    }
}

fn select(options: &SynthOptions, platform: &Platform) -> Result<Selection, Error> {
    let selection = if options.file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("onnx")) {
        let kernels = outboard_infer::fpga_kernels(&options.file, &options.inputs, &options.network)?;
        select_from_network(kernels, !options.inputs.is_empty(), platform)
    } else if options.inputs.is_empty() && options.network.rules.is_empty() {
        select_from_text(options, platform)
    } else {
        return Err(Error::NetworkOptionsUnused);
    };
    selection.map_err(|source| Error::Input { file: options.file.clone(), source: Box::new(source) })
}

fn select_from_network(
    layers: Vec<FpgaKernel>,
    has_inputs: bool,
    platform: &Platform,
) -> Result<Selection, InputError> {
    let origin =
        if has_inputs { "the model's weights and its first input" } else { "the model's weights and a random input" };
    let mut kernels = Vec::new();
    for FpgaKernel { kernel, arguments } in layers {
        print(&format!("{}\n", platform.verdict(&kernel)?));
        kernels.push(KernelUnderTest { reference: kernel.clone(), kernel, given: arguments, results: None, origin });
    }
    Ok(Selection::of(kernels))
}

fn select_from_text(options: &SynthOptions, platform: &Platform) -> Result<Selection, InputError> {
    let text = read_text(&options.file)?;
    if kernel_file::is_kernel_file(&options.file, &text) {
        kernel_file::kernels(&text, &options.size, platform).map(Selection::of)
    } else {
        flow_file::select(&options.file, &text, platform)
    }
}

fn write_planned_flow(mut flow: Flow, options: &SynthOptions) -> Result<(), Error> {
    // A flow names files as seen from its own folder, and this one goes to another.
    let original = std::path::absolute(&options.file).map_err(Error::NoWorkingFolder)?;
    for call in &mut flow.calls {
        if let Some(file) = &mut call.kernel {
            *file = original.with_file_name(&*file).to_string_lossy().into();
        }
        call.samples.clear();
    }
    tools::write(&options.output, PLANNED_FLOW, flow.to_toml())?;
    complain(format!("wrote {}, which `outboard run --flow` follows", options.output.join(PLANNED_FLOW).display()));
    Ok(())
}
