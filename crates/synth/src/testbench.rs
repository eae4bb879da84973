//! A testbench that checks itself, and the files that it reads.

use outboard_engine_fpga::tree::{Item, Module, literal};
use outboard_engine_fpga::{Data, Design, Job, Walk, dense_strides, first_cell};
use outboard_ir::{Arguments, Kernel, Type};

pub const LIBRARY: [(&str, &str); 3] = [
    ("ob_test_host", include_str!("../../../rtl/test/ob_test_host.v")),
    ("ob_test_sink", include_str!("../../../rtl/test/ob_test_sink.v")),
    ("ob_test_source", include_str!("../../../rtl/test/ob_test_source.v")),
];

/// The interpreter's arrays.
pub struct State<'a>(pub &'a Kernel, pub &'a Arguments);

impl Data for State<'_> {
    fn scalar(&self, number: usize) -> u64 {
        self.1.scalars[number]
    }

    fn gather(&self, walk: &Walk) -> Vec<u8> {
        let (array, cells, mut bytes) = (&self.0.arrays[walk.array], &self.1.arrays[walk.array], Vec::new());
        let strides = dense_strides(array);
        let first = first_cell(array, &strides);
        walk.for_each(array, &strides, |at| {
            bytes.extend(&at.map_or(0, |at| cells[(at - first) as usize]).to_le_bytes()[..array.ty.bytes()])
        });
        bytes
    }
}

fn hex(bytes: &[u8], beat: usize) -> String {
    let digits = |byte: &u8| [byte >> 4, byte & 15].map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)]));
    bytes.chunks(beat).flat_map(|beat| beat.iter().rev().flat_map(digits).chain(['\n'])).collect()
}

fn instance(module: &mut Module, kind: &str, name: &str, numbers: &[(&str, u64)], file: &str, ports: &[(&str, &str)]) {
    module.instance(kind, name, numbers, &[&[("clk", "clk"), ("reset", "reset")], ports].concat());
    if let Some(Item::Instance { parameters, .. }) = module.items.last_mut() {
        parameters.push(("FILE".into(), format!("\"{file}\"")));
    }
}

/// Gives the files with their paths. `origin` says where the data is from.
pub fn testbench(design: &Design, job: &Job, after: &State, origin: &str) -> Vec<(String, String)> {
    let (name, interface) = (&design.module.name, &design.interface);
    let header = vec![format!("Checks {name} on {origin}, under random stalls. It prints PASS, or fails.")];
    let mut module = Module { name: format!("{name}_test"), header, ports: Vec::new(), items: Vec::new() };
    design.module.ports.iter().for_each(|port| module.declare(&port.name, port.bits));
    let ports: Vec<_> = design.module.ports.iter().map(|port| (&port.name[..], &port.name[..])).collect();
    module.instance(name, "tested", &[], &ports);
    module.assign("{s_axi_wvalid, s_axi_bready, s_axi_arvalid, s_axi_rready}", "{s_axi_awvalid, 3'b100}");
    module.assign("s_axi_araddr", &literal(0, interface.address_bits));
    let (mut files, mut complete) = (Vec::new(), Vec::new());
    let inputs = interface.inputs.iter().zip(&job.inputs).map(|(channel, bytes)| (channel, bytes.clone(), false));
    for (channel, bytes, is_output) in
        inputs.chain(interface.outputs.iter().map(|channel| (channel, after.gather(&channel.walk), true)))
    {
        let [data, valid, ready, last, is_complete] =
            ["tdata", "tvalid", "tready", "tlast", "is_complete"].map(|end| format!("{}_{end}", channel.name));
        let (file, ty) = (format!("test/{name}-{}.hex", channel.name), after.0.arrays[channel.walk.array].ty);
        let fraction = if ty == Type::F32 { 23 } else { 52 * u64::from(ty.is_float()) };
        let numbers = [
            ("W", channel.bits.into()),
            ("BEATS", channel.walk.beats() as u64),
            ("CELL", ty.bits().into()),
            ("M", fraction),
        ];
        let ports =
            [("data", &data[..]), ("valid", &valid), ("ready", &ready), ("last", &last), ("is_complete", &is_complete)];
        if is_output {
            module.declare(&is_complete, 1);
            instance(&mut module, "ob_test_sink", &channel.name, &numbers, &file, &ports);
            complete.push(is_complete);
        } else {
            instance(&mut module, "ob_test_source", &channel.name, &numbers[..2], &file, &ports[..3]);
        }
        files.push((file, hex(&bytes, channel.beat_bytes())));
    }
    let (writes, file) = ([&job.writes[..], &[(0, 1)]].concat(), format!("test/{name}-writes.hex"));
    let limit = (64 * design.cycles() + 8 * writes.len() as u64 + 1000).min(i32::MAX as u64);
    let numbers = [("A", interface.address_bits.into()), ("WRITES", writes.len() as u64), ("LIMIT", limit)];
    let lite =
        [("address", "s_axi_awaddr"), ("data", "s_axi_wdata"), ("valid", "s_axi_awvalid"), ("ready", "s_axi_awready")];
    instance(
        &mut module,
        "ob_test_host",
        "host",
        &numbers,
        &file,
        &[&lite[..], &[("done", "done"), ("is_complete", &complete.join(" && "))]].concat(),
    );
    let digits = (interface.address_bits as usize).div_ceil(4);
    files.push((file, writes.iter().map(|(word, value)| format!("{:0digits$x}{value:08x}\n", 4 * word)).collect()));
    files.push((format!("test/{name}_test.v"), module.to_string()));
    files
}
