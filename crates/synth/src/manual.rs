//! The pages that go with the Verilog: what each module takes of the board, and how to drive it.

use crate::project::{Row, Summary};
use outboard_engine_fpga::{Channel, Contents, Design, Setting, Walk};
use outboard_ir::Kernel;
use std::fmt;

/// Markdown that also reads well as plain text.
fn table(rows: &[Vec<String>]) -> String {
    let widths: Vec<usize> =
        (0..rows[0].len()).map(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0)).collect();
    let line = |cells: &[String]| {
        cells.iter().zip(&widths).map(|(cell, width)| format!("| {cell:width$} ")).collect::<String>() + "|\n"
    };
    let rule: Vec<String> = widths.iter().map(|width| "-".repeat(*width)).collect();
    line(&rows[0]) + &line(&rule) + &rows[1..].iter().map(|row| line(row)).collect::<String>()
}

fn strings<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(String::from).into()
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let widths = |bits: &[u32]| bits.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
        let row = |row: &Row| {
            let timing = [
                row.latency_cycles.to_string(),
                row.cycles.to_string(),
                widths(&row.input_bits),
                widths(&row.output_bits),
            ];
            [&[row.module.clone()][..], &row.resources.counts().map(|count| count.to_string()), &timing].concat()
        };
        let total = |name: &str, counts: [u64; 4]| {
            [vec![name.into()], counts.map(|count| count.to_string()).into(), vec![String::new(); 4]].concat()
        };
        let head =
            strings(["Module", "LUTs", "Flip-flops", "DSPs", "Block RAMs", "Latency", "Cycles", "Bits in", "Bits out"]);
        let totals = [
            total(if self.link.is_some() { "All, with the link" } else { "All" }, self.total.counts()),
            total("The board", self.budget.counts()),
        ];
        let rows: Vec<_> = [head].into_iter().chain(self.modules.iter().map(row)).chain(totals).collect();
        writeln!(
            out,
            "{}\nFor the {} at {} MHz. The counts are Yosys's, and compare only loosely with a vendor's.",
            table(&rows),
            self.board,
            self.megahertz
        )?;
        match self.fmax_megahertz {
            Some(fmax) if fmax >= self.megahertz => {
                writeln!(out, "Timing closes: nextpnr gives an Fmax of {fmax:.1} MHz.")
            }
            Some(fmax) => writeln!(
                out,
                "Timing does NOT close: nextpnr gives an Fmax of {fmax:.1} MHz. Give the board a slower clock."
            ),
            None => writeln!(out, "Timing is unknown: build.tcl is for Vivado, and was not run."),
        }
    }
}

fn cells(kernel: &Kernel, walk: &Walk) -> String {
    let at = |subscripts: &Vec<i64>| format!("{}{subscripts:?}", kernel.arrays[walk.array].name).replace("[]", "");
    let steps = walk
        .axes
        .iter()
        .rev()
        .filter(|axis| axis.0 > 1)
        .map(|(count, step)| format!(", {count} times in steps of {step:?}"));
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
        strings(["0x4", "read", "", &format!("The ID, {:#010x}", design.id)]),
    ];
    let registers: Vec<_> =
        fixed.into_iter().chain(interface.settings.iter().chain(&interface.memories).map(register)).collect();
    let stream = |own: &Channel| {
        strings([&own.name, &own.bits.to_string(), &own.walk.beats().to_string(), &cells(kernel, &own.walk)])
    };
    let streams: Vec<_> = [strings(["Stream", "Bits", "Beats", "Contents"])]
        .into_iter()
        .chain(interface.inputs.iter().chain(&interface.outputs).map(stream))
        .collect();
    format!("## {}\n\n{}\n{}\n", design.module.name, table(&registers), table(&streams))
}

pub const REGISTERS_PREFACE: &str = "\
# Registers and streams

A cell takes one 32-bit word, or two if it has 64 bits, the low one first. Write them while the design is idle; they
stay from run to run. All streams of a design must be served at once. In a beat the first cell has the lowest bits, and
`tlast` marks an output's last beat. Send zero for a cell that lies outside its array.

";
