//! Synthesises with Yosys, and counts the cells.

use crate::board::Family;
use outboard_engine_fpga::tools::{self, Store, cached};
use outboard_engine_fpga::{Resources, Source};
use std::path::Path;

pub struct Netlist {
    pub resources: Resources,
    pub verilog: Vec<u8>,
    /// For nextpnr.
    pub json: Vec<u8>,
}

/// What cells count for, by how their names start: the kind of resource, and how many. Memory that is made of LUTs
/// counts as those, and a Xilinx block RAM of 36 Kibit as two.
const CELLS: [(&str, usize, u64); 24] = [
    ("LUT", 0, 1),
    ("INV", 0, 1),
    ("SRL", 0, 1),
    ("RAM32M", 0, 4),
    ("RAM64M", 0, 4),
    ("RAM32X1", 0, 2),
    ("RAM64X1", 0, 2),
    ("RAM128X1", 0, 4),
    ("RAM256X1", 0, 4),
    ("FD", 1, 1),
    ("DSP48", 2, 1),
    ("RAMB18", 3, 1),
    ("RAMB36", 3, 2),
    ("CCU2C", 0, 2),
    ("TRELLIS_DPR16X4", 0, 6),
    ("TRELLIS_FF", 1, 1),
    ("MULT18X18D", 2, 1),
    ("DP16KD", 3, 1),
    ("PDPW16KD", 3, 1),
    ("SB_LUT4", 0, 1),
    ("SB_DFF", 1, 1),
    ("SB_MAC16", 2, 1),
    ("SB_RAM40", 3, 1),
    ("SB_SPRAM", 3, 1),
];

fn count(statistics: &[u8]) -> Option<Resources> {
    let statistics: serde_json::Value = serde_json::from_slice(statistics).ok()?;
    let mut counts = [0; 4];
    for (cell, number) in statistics["modules"].as_object()?.values().next()?["num_cells_by_type"].as_object()? {
        if let Some((_, kind, each)) = CELLS.iter().find(|known| cell.starts_with(known.0)) {
            counts[*kind] += each * number.as_u64()?;
        }
    }
    Some(Resources::from_counts(counts))
}

/// Runs a tool in a folder of its own, unless all that it makes is in the store.
pub fn made_once<const N: usize>(
    store: &mut dyn Store,
    recipe: &str,
    names: [&str; N],
    sources: &[Source],
    make: impl Fn(&Path, &[String]) -> Result<(), String>,
) -> Result<[Vec<u8>; N], String> {
    let (mut folder, mut made) = (None, [const { Vec::new() }; N]);
    for (name, made) in names.into_iter().zip(&mut made) {
        *made = cached(store, &format!("{recipe}{sources:?}{name}"), |_| {
            let own = match folder.take() {
                Some(known) => known,
                None => tools::workshop(sources).and_then(|(new, files)| make(new.path(), &files).map(|()| new))?,
            };
            tools::read(folder.insert(own).path(), name)
        })?;
    }
    Ok(made)
}

/// The first source is the top module.
pub fn synthesise(sources: &[Source], family: Family, store: &mut dyn Store) -> Result<Netlist, String> {
    let flow = match family {
        Family::Xc7 => "synth_xilinx -family xc7 -flatten -noiopad",
        Family::Ecp5 => "synth_ecp5",
        Family::Ice40 => "synth_ice40",
    };
    let json = if family == Family::Xc7 { "tee -q -o netlist.json log" } else { "write_json netlist.json" };
    let steps = format!(
        "{flow} -top {}; tee -q -o cells.json stat -json; {json}; write_verilog -noattr netlist.v",
        sources[0].0
    );
    let recipe = tools::run("yosys", &["-V"], Path::new("/"))? + &steps;
    let [cells, verilog, json] =
        made_once(store, &recipe, ["cells.json", "netlist.v", "netlist.json"], sources, |folder, files| {
            tools::run("yosys", &["-q", "-p", &format!("read_verilog -defer {}; {steps}", files.join(" "))], folder)
                .map(drop)
        })?;
    Ok(Netlist { resources: count(&cells).ok_or("Yosys's statistics cannot be read")?, verilog, json })
}
