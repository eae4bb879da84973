//! Synthesises with Yosys, and counts the cells.

use crate::board::Family;
use crate::error::Error;
use outboard_engine_fpga::tools::{self, Scratch, Store, ToolError, cached};
use outboard_engine_fpga::{Resources, Source};
use std::path::Path;

pub struct Netlist {
    pub resources: Resources,
    pub verilog: Vec<u8>,
    /// For nextpnr.
    pub json: Vec<u8>,
}

const FLIP_FLOP: Resources = Resources { flip_flops: 1, ..Resources::NONE };
const DSP: Resources = Resources { dsps: 1, ..Resources::NONE };

const fn luts(luts: u64) -> Resources {
    Resources { luts, ..Resources::NONE }
}

const fn block_rams(block_rams: u64) -> Resources {
    Resources { block_rams, ..Resources::NONE }
}

/// What cells count for, by how their names start. Memory that is made of LUTs counts as those, and a Xilinx block RAM
/// of 36 Kibit as two.
const CELLS: [(&str, Resources); 24] = [
    ("LUT", luts(1)),
    ("INV", luts(1)),
    ("SRL", luts(1)),
    ("RAM32M", luts(4)),
    ("RAM64M", luts(4)),
    ("RAM32X1", luts(2)),
    ("RAM64X1", luts(2)),
    ("RAM128X1", luts(4)),
    ("RAM256X1", luts(4)),
    ("FD", FLIP_FLOP),
    ("DSP48", DSP),
    ("RAMB18", block_rams(1)),
    ("RAMB36", block_rams(2)),
    ("CCU2C", luts(2)),
    ("TRELLIS_DPR16X4", luts(6)),
    ("TRELLIS_FF", FLIP_FLOP),
    ("MULT18X18D", DSP),
    ("DP16KD", block_rams(1)),
    ("PDPW16KD", block_rams(1)),
    ("SB_LUT4", luts(1)),
    ("SB_DFF", FLIP_FLOP),
    ("SB_MAC16", DSP),
    ("SB_RAM40", block_rams(1)),
    ("SB_SPRAM", block_rams(1)),
];

fn count(statistics: &[u8]) -> Option<Resources> {
    let statistics: serde_json::Value = serde_json::from_slice(statistics).ok()?;
    let mut parts = Vec::new();
    for (cell, number) in statistics["modules"].as_object()?.values().next()?["num_cells_by_type"].as_object()? {
        if let Some((_, each)) = CELLS.iter().find(|(prefix, _)| cell.starts_with(prefix)) {
            let number = number.as_u64()?;
            parts.push(Resources::from_counts(each.counts().map(|count| count * number)));
        }
    }
    Some(parts.into_iter().sum())
}

/// Runs a tool in a folder of its own, unless all the files that it makes are in the store. Gives their contents.
pub fn made_once<const N: usize>(
    store: &mut dyn Store,
    recipe: &str,
    names: [&str; N],
    sources: &[Source],
    make: impl Fn(&Scratch) -> Result<(), ToolError>,
) -> Result<[Vec<u8>; N], ToolError> {
    let mut used: Option<Scratch> = None;
    let mut made = [const { Vec::new() }; N];
    for (name, made) in names.into_iter().zip(&mut made) {
        *made = cached(store, &format!("{recipe}{sources:?}{name}"), |_| {
            let scratch = match used.take() {
                Some(scratch) => scratch,
                None => Scratch::new(sources).and_then(|scratch| make(&scratch).map(|()| scratch))?,
            };
            tools::read(used.insert(scratch).path(), name)
        })?;
    }
    Ok(made)
}

/// The first source is the top module.
pub fn synthesise(sources: &[Source], family: Family, store: &mut dyn Store) -> Result<Netlist, Error> {
    let flow = match family {
        Family::Xc7 => "synth_xilinx -family xc7 -flatten -noiopad",
        Family::Ecp5 => "synth_ecp5",
        Family::Ice40 => "synth_ice40",
    };
    let json = if family == Family::Xc7 { "tee -q -o netlist.json log" } else { "write_json netlist.json" };
    let steps = format!(
        "{flow} -top {}; tee -q -o cells.json stat -json; {json}; write_verilog -noattr netlist.v",
        sources[0].name
    );
    let recipe = tools::run("yosys", &["-V"], Path::new("/"))? + &steps;
    let [cells, verilog, json] =
        made_once(store, &recipe, ["cells.json", "netlist.v", "netlist.json"], sources, |scratch| {
            let script = format!("read_verilog -defer {}; {steps}", scratch.files().join(" "));
            tools::run("yosys", &["-q", "-p", &script], scratch.path()).map(drop)
        })?;
    Ok(Netlist { resources: count(&cells).ok_or(Error::UnreadableStatistics)?, verilog, json })
}
