//! What each module takes of the board: `resources.json`, and its wording in `resources.md`.

use crate::markdown::{strings, table};
use outboard_engine_fpga::Resources;
use serde::{Deserialize, Serialize};
use std::fmt;

pub const FORMAT_VERSION: u32 = 1;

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
    pub(crate) version: u32,
    pub board: String,
    pub megahertz: f64,
    pub link: Option<String>,
    pub modules: Vec<Row>,
    pub total: Resources,
    pub budget: Resources,
    pub fmax_megahertz: Option<f64>,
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
