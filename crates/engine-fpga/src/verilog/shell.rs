//! What surrounds the datapath: the ports, the host's registers, and the one signal that lets everything step.

use super::datapath::Datapath;
use super::flags::Flags;
use super::tree::{Module, Port, literal, slice};
use crate::circuit::{Circuit, Interval, Kind, Timing, Window};
use crate::design::{Channel, Interface};
use outboard_ir::Kernel;

/// The signals of AXI4-Lite: whether the slave drives each, and its width. Zero stands for that of an address.
pub const LITE: [(&str, bool, u32); 16] = [
    ("awaddr", false, 0),
    ("awvalid", false, 1),
    ("awready", true, 1),
    ("wdata", false, 32),
    ("wvalid", false, 1),
    ("wready", true, 1),
    ("bresp", true, 2),
    ("bvalid", true, 1),
    ("bready", false, 1),
    ("araddr", false, 0),
    ("arvalid", false, 1),
    ("arready", true, 1),
    ("rdata", true, 32),
    ("rresp", true, 2),
    ("rvalid", true, 1),
    ("rready", false, 1),
];

fn ports(interface: &Interface) -> Vec<Port> {
    let mut ports = vec![Port::new(false, "clk", 1), Port::new(false, "reset", 1), Port::new(true, "done", 1)];
    let lite = |(name, is_output, bits)| {
        Port::new(is_output, format!("s_axi_{name}"), if bits == 0 { interface.address_bits } else { bits })
    };
    ports.extend(LITE.map(lite));
    for (channels, is_output) in [(&interface.inputs, false), (&interface.outputs, true)] {
        for Channel { name, bits, .. } in channels {
            let signals =
                [("tdata", is_output, *bits), ("tvalid", is_output, 1), ("tready", !is_output, 1), ("tlast", true, 1)];
            let signals = signals.into_iter().take(3 + usize::from(is_output));
            ports.extend(
                signals.map(|(signal, is_output, bits)| Port::new(is_output, format!("{name}_{signal}"), bits)),
            );
        }
    }
    ports
}

fn control(module: &mut Module, interface: &Interface, id: u32) {
    let word_bits = interface.address_bits - 2;
    module.comment("Control, and the registers that the host writes");
    let wires = [("busy", 1), ("write", 1), ("start", 1), ("word", word_bits), ("data", 32)];
    wires.iter().chain(&[("step", 1), ("ends", 1)]).for_each(|(name, bits)| module.declare(name, *bits));
    let lite = LITE.map(|signal| (signal.0, format!("s_axi_{}", signal.0)));
    let own = ["clk", "reset", "done"].into_iter().chain(wires.map(|wire| wire.0)).map(|name| (name, name));
    let ports: Vec<_> = own.chain(lite.iter().map(|(port, wire)| (*port, &wire[..]))).collect();
    module.instance("ob_control", "control", &[("A", interface.address_bits.into()), ("ID", id.into())], &ports);
    module.register("running", 1, &[("", "!reset && (start || running && !(step && ends))")]);
    for setting in &interface.settings {
        let (name, bits) = (&setting.name, setting.ty.bits());
        let is_written = |half: u32| format!("write && word == {}", literal((setting.word + half).into(), word_bits));
        match bits {
            64 => {
                let values = [format!("{{{name}[63:32], data}}"), format!("{{data, {name}[31:0]}}")];
                module.register(name, bits, &[(&is_written(0), &values[0]), (&is_written(1), &values[1])]);
            }
            _ => module.register(name, bits, &[(&is_written(0), &slice("data", 0, bits))]),
        }
    }
}

impl Datapath<'_> {
    /// Whether a beat passes in this step.
    fn has_beat(&mut self, channel: &Channel) -> String {
        let columns = (channel.walk.axes[0].0 > 1).then_some((0, channel.walk.axes[1].0));
        let window = Window {
            from: Some(0),
            until: Some(channel.step_of(channel.walk.beats() - 1) - channel.first_step + 1),
            columns,
        };
        self.flags.during(&mut self.module, &[window], channel.first_step)
    }

    fn skid(&mut self, channel: &Channel, bits: u32, slave: [&str; 3], master: [&str; 3]) {
        let ports = ["clk", "reset", "s_data", "s_valid", "s_ready", "m_data", "m_valid", "m_ready"];
        let ports: Vec<_> = ports.into_iter().zip([&["clk", "reset"][..], &slave, &master].concat()).collect();
        self.module.instance("ob_skid", &format!("{}_skid", channel.name), &[("W", bits.into())], &ports);
    }

    fn input(&mut self, number: usize, channel: &Channel) {
        let [tdata, tvalid, tready, data, valid] =
            ["tdata", "tvalid", "tready", "data", "valid"].map(|end| format!("{}_{end}", channel.name));
        let (is_wanted, beat) = (self.has_beat(channel), self.name(number, 0));
        self.module.declare(&data, channel.bits);
        self.module.declare(&valid, 1);
        self.skid(channel, channel.bits, [&tdata, &tvalid, &tready], [&data, &valid, &format!("step && {is_wanted}")]);
        self.module.register(&beat, channel.bits, &[("step", &data)]);
        self.conditions.push(format!("({valid} || !{is_wanted})"));
        self.unused.push(beat);
    }

    fn output(&mut self, number: usize, channel: &Channel) {
        let [tdata, tvalid, tready, tlast, room] =
            ["tdata", "tvalid", "tready", "tlast", "room"].map(|end| format!("{}_{end}", channel.name));
        let (is_offered, lanes) = (self.has_beat(channel), &self.nodes[number].operands);
        let mut parts = vec![self.flags.after(&mut self.module, channel.step_of(channel.walk.beats() - 1))];
        parts.extend(lanes.iter().rev().map(|lane| self.part(number, *lane, 0, channel.bits / lanes.len() as u32)));
        self.module.declare(&room, 1);
        let slave = [&format!("{{{}}}", parts.join(", ")), &format!("step && {is_offered}"), &room];
        self.skid(
            channel,
            channel.bits + 1,
            slave.map(|text| &text[..]),
            [&format!("{{{tlast}, {tdata}}}"), &tvalid, &tready],
        );
        self.conditions.push(format!("({room} || !{is_offered})"));
    }

    fn stepping(&mut self) {
        self.module.comment("Everything steps at once, when the beats that are due can pass");
        if self.timing.interval > 1 {
            let (wait, bits) =
                (i128::from(self.timing.interval - 1), Interval::around([(self.timing.interval - 1).into()]).bits());
            self.module.register(
                "settling",
                bits,
                &[("step || !running", &literal(wait, bits)), ("settling != 0", "settling - 1'b1")],
            );
            self.conditions.push("settling == 0".into());
        }
        let ends = self.flags.after(&mut self.module, self.interface.steps - 1);
        let pending = self.interface.outputs.iter().map(|channel| format!(" || {}_tvalid", channel.name));
        self.module.assign("step", &self.conditions.join(" && "));
        self.module.assign("ends", &ends);
        self.module.assign("busy", &format!("running{}", pending.collect::<String>()));
        self.unused.sort();
        self.unused.dedup();
        let lines: Vec<String> = self.unused.chunks(4).map(|chunk| chunk.join(", ")).collect();
        self.module.wire("unused", 1, &format!("&{{1'b0, {}}}", lines.join(",\n        ")));
    }
}

/// `delays` has the taps of each node.
pub fn module(
    name: &str,
    kernel: &Kernel,
    (circuit, timing): (&Circuit, &Timing),
    delays: &[Vec<i64>],
    interface: &Interface,
    id: u32,
) -> Module {
    let mut module = Module { name: name.into(), header: Vec::new(), ports: ports(interface), items: Vec::new() };
    control(&mut module, interface, id);
    let (flags, nodes) = (Flags::new(&mut module, circuit.width, interface.steps), &circuit.nodes[..]);
    let (unused, conditions) = (["write", "word", "data"].map(String::from).into(), vec!["running".into()]);
    let mut path = Datapath { kernel, nodes, timing, interface, module, flags, unused, conditions };
    let (mut inputs, mut outputs, mut heading) = (interface.inputs.iter(), interface.outputs.iter(), String::new());
    for (number, node) in nodes.iter().enumerate().filter(|node| !node.1.kind.is_timeless()) {
        let verb = match node.kind {
            Kind::Input(_) => "Receives",
            Kind::Output(_) => "Sends",
            _ => "Computes",
        };
        let own = format!("{verb} `{}`", kernel.arrays[node.label].name);
        if node.kind != Kind::Forward && own != heading {
            path.module.comment(&own);
            heading = own;
        }
        match node.kind {
            Kind::Input(_) => inputs.next().into_iter().for_each(|channel| path.input(number, channel)),
            Kind::Output(_) => outputs.next().into_iter().for_each(|channel| path.output(number, channel)),
            _ => path.node(number, &delays[number]),
        }
    }
    for (at, (number, _)) in nodes.iter().enumerate().filter(|node| node.1.kind == Kind::Forward).enumerate() {
        (at == 0).then(|| path.module.comment("Values that come round again"));
        path.close_loop(number);
    }
    path.stepping();
    path.module
}
