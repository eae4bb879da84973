//! Runs kernels in the simulator, and compares them with the interpreter.

use outboard_conformance::Trial;
use outboard_conformance::board::Folder;
use outboard_engine_api::{Device, Error, SafeKernel};
use outboard_engine_fpga::tools::Scratch;
use outboard_engine_fpga::{
    Design, Fpga, Hardware, Simulator, Source, Unstreamable, dense_strides, first_cell, first_passes,
};
use outboard_ir::{Arguments, Kernel, parse};
use outboard_protocol::{Definition, EngineInfo, Launch, StridedRange};

pub const STORE: Folder = Folder(env!("CARGO_TARGET_TMPDIR"));

pub fn on(hardware: impl Hardware + 'static) -> Fpga {
    Fpga::new(EngineInfo { memory_bytes: 1 << 32, ..EngineInfo::default() }, Box::new(hardware), Vec::new())
}

pub fn simulated(stall_seed: u64) -> Fpga {
    let mut simulator = Simulator::new(Box::new(STORE)).unwrap();
    simulator.stall_seed = stall_seed;
    on(simulator)
}

pub fn kernel(text: &str) -> Kernel {
    parse(text).unwrap_or_else(|why| panic!("{why}\n{text}"))
}

pub fn designs(text: &str, sizes: &[i64]) -> Result<Vec<Design>, Unstreamable> {
    first_passes(&kernel(text).specialised(sizes), &[])
}

pub fn lint(sources: &[Source]) {
    let scratch = Scratch::new(sources).unwrap();
    let mut command = std::process::Command::new("verilator");
    command.args(["--lint-only", "-Wall", "--top-module", &sources[0].name]).args(scratch.files());
    let output = command.current_dir(scratch.path()).output().unwrap();
    assert!(output.status.success(), "{}\n{}", String::from_utf8_lossy(&output.stderr), sources[0].text);
}

/// Gives the arrays afterwards, and the cycles. The arrays must be dense.
pub fn launch(fpga: &mut Fpga, text: &str, given: &Arguments) -> Result<(Vec<Vec<u64>>, u64), Error> {
    let definition = Definition { key: 1, text: text.into(), typical: given.sizes.clone(), ..Definition::default() };
    fpga.compile(SafeKernel::new(&definition, &[]).unwrap(), &definition)?;
    let (kernel, mut memory, mut bases) = (kernel(text).specialised(&given.sizes), vec![0], Vec::new());
    for (array, cells) in kernel.arrays.iter().zip(&given.arrays) {
        bases.push(memory.len() as i64 - first_cell(array, &dense_strides(array)) * array.ty.bytes() as i64);
        cells.iter().for_each(|cell| memory.extend(&cell.to_le_bytes()[..array.ty.bytes()]));
    }
    let whole = StridedRange::contiguous(0, memory.len() as u64);
    fpga.reserve(whole.len).unwrap();
    fpga.write(whole, &mut &memory[..]).unwrap();
    let done = fpga.launch(&Launch {
        key: 1,
        sizes: given.sizes.clone(),
        scalars: given.scalars.clone(),
        bases,
        ..Launch::default()
    })?;
    fpga.read(whole, &mut &mut memory[..]).unwrap();
    let mut rest = &memory[1..];
    let cells = |array: &outboard_ir::Array| {
        let bytes = rest.split_off(..array.cells(&[]) * array.ty.bytes()).unwrap().chunks(array.ty.bytes());
        bytes.map(|cell| cell.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte))).collect()
    };
    Ok((kernel.arrays.iter().map(cells).collect(), done.cycles))
}

/// Tries each style of data. Gives the cycles of the last run.
pub fn conforms(fpga: &mut Fpga, text: &str, sizes: &[i64]) -> u64 {
    let kernel = kernel(text);
    let round = |round: usize| {
        let trial = Trial::new(&kernel, sizes, round, false);
        let (arrays, cycles) = launch(fpga, text, &trial.given).unwrap_or_else(|why| panic!("{why}\n{text}"));
        trial.check(&kernel, None, |array, at| arrays[array][at]).unwrap_or_else(|why| panic!("{why}\n{text}"));
        cycles
    };
    (0..4).map(round).last().unwrap()
}

/// Dense layers in fixed point, one after the other.
pub fn dense(sizes: &[i64]) -> String {
    let (mut arrays, mut body) = (format!("in x0: i16[{}]\n", sizes[0]), String::new());
    for (at, pair) in (1..).zip(sizes.windows(2)) {
        let (inputs, units, before, kind) =
            (pair[0], pair[1], at - 1, if at + 1 == sizes.len() { "out" } else { "temp" });
        arrays += &format!(
            "in w{at}: i16[{units}, {inputs}] in b{at}: i32[{units}] temp s{at}: i32[{units}] {kind} x{at}: i16[{units}]\n"
        );
        body += &format!(
            "for u in {units} {{ s{at}[u] = b{at}[u] for k in {inputs} {{ s{at}[u] = s{at}[u] + sext.i32(w{at}[u, k]) * sext.i32(x{before}[k]) }}
             x{at}[u] = saturate.i16(sar(s{at}[u] + 128i32, 8i32)) }}\n"
        );
    }
    format!("outboard 1 kernel dense {{ {arrays}{body} }}")
}
