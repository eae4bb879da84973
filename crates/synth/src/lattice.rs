//! Places and routes with nextpnr, and packs the bitstream.

use crate::board::{Board, Family, Pin, Serial};
use crate::yosys::made_once;
use outboard_engine_fpga::Source;
use outboard_engine_fpga::tools::{self, Store};
use std::path::Path;

pub struct Routed {
    pub megahertz: f64,
    /// Each with its file's name.
    pub files: [(&'static str, Vec<u8>); 2],
}

fn constraints(family: Family, serial: &Serial) -> String {
    let line = |(port, Pin { pin, standard }): (&str, &Pin)| match (family, standard) {
        (Family::Ice40, _) => format!("set_io {port} {}\n", pin.0),
        (_, None) => format!("LOCATE COMP \"{port}\" SITE \"{}\";\n", pin.0),
        (_, Some(standard)) => {
            format!("LOCATE COMP \"{port}\" SITE \"{}\";\nIOBUF PORT \"{port}\" IO_TYPE={};\n", pin.0, standard.0)
        }
    };
    serial.pins().map(line).concat()
}

/// `netlist` was made from the sources.
pub fn route(
    sources: &[Source],
    netlist: &[u8],
    board: &Board,
    serial: &Serial,
    store: &mut dyn Store,
) -> Result<Routed, String> {
    let ([placer, packer], [pins_option, layout_option], [pins, bitstream]) = match board.family {
        Family::Ice40 => (["nextpnr-ice40", "icepack"], ["--pcf", "--asc"], ["pins.pcf", "bitstream.bin"]),
        _ => (["yowasp-nextpnr-ecp5", "yowasp-ecppack"], ["--lpf", "--textcfg"], ["pins.lpf", "bitstream.bit"]),
    };
    let (part, megahertz, speed) =
        (format!("--{}", board.part.0), board.megahertz.to_string(), board.speed.map(|speed| speed.to_string()));
    let package = board.package.clone().unwrap_or_default().0;
    let mut options =
        vec![&part[..], "--package", &package, "--freq", &megahertz, pins_option, pins, layout_option, "layout"];
    options.extend(["--json", "netlist.json", "--report", "report.json", "--seed", "1", "--timing-allow-fail"]);
    options.extend(speed.iter().filter(|_| board.family == Family::Ecp5).flat_map(|speed| ["--speed", speed]));
    let constraints = constraints(board.family, serial);
    let recipe = format!(
        "{}{options:?}{constraints}",
        tools::run(placer, &["--version"], Path::new("/"))?.lines().last().unwrap_or_default()
    );
    let [report, packed] = made_once(store, &recipe, ["report.json", bitstream], sources, |folder, _| {
        tools::write(folder, "netlist.json", netlist).and(tools::write(folder, pins, &constraints))?;
        tools::run(placer, &options, folder).and_then(|_| tools::run(packer, &["layout", bitstream], folder)).map(drop)
    })?;
    let report: serde_json::Value = serde_json::from_slice(&report).unwrap_or_default();
    let clocks = report["fmax"].as_object().into_iter().flatten().filter_map(|clock| clock.1["achieved"].as_f64());
    let megahertz = clocks.reduce(f64::min).ok_or("nextpnr's report names no clock")?;
    Ok(Routed { megahertz, files: [(pins, constraints.into()), (bitstream, packed)] })
}
