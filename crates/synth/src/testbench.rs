//! A testbench that checks itself, and the files that it reads.

use outboard_engine_fpga::tree::{Expr, Instance, Module, literal, truth, wire};
use outboard_engine_fpga::{Channel, Data, Design, Job, Walk, WordWrite, dense_strides, first_cell};
use outboard_ir::{Arguments, Kernel, Type};

pub const LIBRARY: [(&str, &str); 3] = [
    ("ob_test_host", include_str!("../../../rtl/test/ob_test_host.v")),
    ("ob_test_sink", include_str!("../../../rtl/test/ob_test_sink.v")),
    ("ob_test_source", include_str!("../../../rtl/test/ob_test_source.v")),
];

/// The interpreter's arrays.
pub struct State<'a> {
    pub kernel: &'a Kernel,
    pub arguments: &'a Arguments,
}

impl Data for State<'_> {
    fn scalar(&self, number: usize) -> u64 {
        self.arguments.scalars[number]
    }

    fn gather(&self, walk: &Walk) -> Vec<u8> {
        let (array, cells) = (&self.kernel.arrays[walk.array], &self.arguments.arrays[walk.array]);
        let mut bytes = Vec::new();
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

pub struct File {
    /// Within the project's folder.
    pub path: String,
    pub text: String,
}

/// A source or a sink, whose beats are in the file.
fn stream_end(kind: &str, channel: &Channel, file: &File) -> Instance {
    Instance::new(kind, &channel.name)
        .number("W", channel.bits)
        .number("BEATS", channel.walk.beats() as u64)
        .parameter("FILE", Expr::Text(file.path.clone()))
        .namesakes(["clk", "reset"])
        .port("data", wire(channel.signal("tdata")))
        .port("valid", wire(channel.signal("tvalid")))
        .port("ready", wire(channel.signal("tready")))
}

/// Makes the job's writes and starts the run. It fails a run that takes 64 times its cycles, as the simulator does.
fn host(module: &mut Module, design: &Design, job: &Job) -> File {
    let address_bits = design.interface.address_bits;
    let writes = [&job.writes[..], &[WordWrite { word: 0, value: 1 }]].concat();
    let digits = (address_bits as usize).div_ceil(4);
    let file = File {
        path: format!("test/{}-writes.hex", design.module.name),
        text: writes.iter().map(|write| format!("{:0digits$x}{:08x}\n", 4 * write.word, write.value)).collect(),
    };
    let limit = (64 * design.cycles() + 8 * writes.len() as u64 + 1000).min(i32::MAX as u64);
    let is_complete = design.interface.outputs.iter().map(|channel| wire(channel.signal("is_complete")));
    let host = Instance::new("ob_test_host", "host")
        .number("A", address_bits)
        .number("WRITES", writes.len() as u64)
        .number("LIMIT", limit)
        .parameter("FILE", Expr::Text(file.path.clone()))
        .namesakes(["clk", "reset", "done"])
        .port("address", wire("s_axi_awaddr"))
        .port("data", wire("s_axi_wdata"))
        .port("valid", wire("s_axi_awvalid"))
        .port("ready", wire("s_axi_awready"))
        .port("is_complete", Expr::all(is_complete));
    module.add(host);
    module.assign("s_axi_wvalid", wire("s_axi_awvalid"));
    module.assign("s_axi_bready", truth(true));
    module.assign("s_axi_arvalid", truth(false));
    module.assign("s_axi_rready", truth(false));
    module.assign("s_axi_araddr", literal(0, address_bits));
    file
}

/// `after` has the results to expect, and `origin` says where the data is from.
pub fn testbench(design: &Design, job: &Job, after: &State, origin: &str) -> Vec<File> {
    let (name, ports) = (&design.module.name, &design.module.ports);
    let mut module = Module::new(format!("{name}_test"), Vec::new());
    module.header = vec![format!("Checks {name} on {origin}, under random stalls. It prints PASS, or fails.")];
    ports.iter().for_each(|port| module.declare(&port.name, port.bits));
    module.add(Instance::new(name, "tested").namesakes(ports.iter().map(|port| &port.name[..])));

    let beats = |channel: &Channel, bytes: &[u8]| File {
        path: format!("test/{name}-{}.hex", channel.name),
        text: hex(bytes, channel.beat_bytes()),
    };
    let mut files = Vec::new();
    module.comment("Sends the inputs, and compares the outputs");
    for (channel, bytes) in design.interface.inputs.iter().zip(&job.inputs) {
        let file = beats(channel, bytes);
        module.add(stream_end("ob_test_source", channel, &file));
        files.push(file);
    }
    for channel in &design.interface.outputs {
        let (file, ty) = (beats(channel, &after.gather(&channel.walk)), after.kernel.arrays[channel.walk.array].ty);
        let fraction_bits: u32 = match ty {
            Type::F32 => 23,
            Type::F64 => 52,
            _ => 0,
        };
        let sink = stream_end("ob_test_sink", channel, &file)
            .number("CELL", ty.bits())
            .number("M", fraction_bits)
            .port("last", wire(channel.signal("tlast")))
            .port("is_complete", wire(channel.signal("is_complete")));
        module.declare(&channel.signal("is_complete"), 1);
        module.add(sink);
        files.push(file);
    }
    module.comment("Writes the registers, and starts the run");
    files.push(host(&mut module, design, job));
    files.push(File { path: format!("test/{name}_test.v"), text: module.to_string() });
    files
}
