//! `registers.md`: how to drive each module.

use crate::markdown::{strings, table};
use outboard_engine_fpga::{Axis, Channel, Contents, Design, Setting, Walk};
use outboard_ir::Kernel;

fn cells(kernel: &Kernel, walk: &Walk) -> String {
    let at = |subscripts: &Vec<i64>| format!("{}{subscripts:?}", kernel.arrays[walk.array].name).replace("[]", "");
    let steps = walk
        .axes
        .iter()
        .rev()
        .filter(|axis| axis.count > 1)
        .map(|Axis { count, step }| format!(", {count} times in steps of {step:?}"));
    walk.lanes.iter().map(at).collect::<Vec<_>>().join(" ") + &steps.collect::<String>()
}

pub fn register_map(kernel: &Kernel, design: &Design) -> String {
    let interface = &design.interface;
    let register = |setting: &Setting| {
        let contents = match &setting.contents {
            Contents::Scalar(number) => kernel.scalars[*number].name.clone(),
            Contents::Cells(walk) => cells(kernel, walk),
        };
        strings([
            &format!("{:#x}", 4 * setting.word),
            "write",
            &format!("{} x {}", setting.cells(), setting.ty.name()),
            &contents,
        ])
    };
    let fixed = [
        strings(["Address", "Access", "Cells", "Contents"]),
        strings(["0x0", "write", "", "1 starts a run"]),
        strings(["0x0", "read", "", "Bit 0 is busy, and bit 1 done"]),
        strings(["0x4", "read", "", &format!("The ID, {:#010x}", design.id as u32)]),
    ];
    let registers: Vec<_> =
        fixed.into_iter().chain(interface.settings.iter().chain(&interface.memories).map(register)).collect();
    let stream = |own: &Channel| {
        strings([&own.name, &own.bits.to_string(), &own.walk.beats().to_string(), &cells(kernel, &own.walk)])
    };
    let streams: Vec<_> = [strings(["Stream", "Bits", "Beats", "Contents"])]
        .into_iter()
        .chain(interface.channels().map(stream))
        .collect();
    format!("## {}\n\n{}\n{}\n", design.module.name, table(&registers), table(&streams))
}

pub const PREFACE: &str = "\
# Registers and streams

A cell takes one 32-bit word, or two if it has 64 bits, the low one first. Write them while the design is idle; they
stay from run to run. All streams of a design must be served at once. In a beat the first cell has the lowest bits, and
`tlast` marks an output's last beat. Send zero for a cell that lies outside its array.

";
