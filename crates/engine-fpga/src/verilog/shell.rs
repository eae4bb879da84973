//! What surrounds the datapath: the ports, the host's registers, and the one signal that lets everything step.

use super::datapath::Datapath;
use super::position::{Position, bits_for};
use crate::circuit::{Circuit, Kind, Timing, Window};
use crate::interface::{Channel, Interface};
use crate::raster::{COLUMNS, ROWS, Span};
use crate::tree::{Case, Expr, Instance, Module, Operator, Port, literal, slice, wire};
use outboard_ir::Kernel;

/// A design's ports of AXI4-Lite have this before their names.
pub const LITE_PREFIX: &str = "s_axi_";

/// The signals of AXI4-Lite, as the slave sees them.
pub fn lite_ports(address_bits: u32) -> [Port; 16] {
    [
        Port::input("awaddr", address_bits),
        Port::input("awvalid", 1),
        Port::output("awready", 1),
        Port::input("wdata", 32),
        Port::input("wvalid", 1),
        Port::output("wready", 1),
        Port::output("bresp", 2),
        Port::output("bvalid", 1),
        Port::input("bready", 1),
        Port::input("araddr", address_bits),
        Port::input("arvalid", 1),
        Port::output("arready", 1),
        Port::output("rdata", 32),
        Port::output("rresp", 2),
        Port::output("rvalid", 1),
        Port::input("rready", 1),
    ]
}

fn ports(interface: &Interface) -> Vec<Port> {
    let mut ports = vec![Port::input("clk", 1), Port::input("reset", 1), Port::output("done", 1)];
    ports.extend(
        lite_ports(interface.address_bits).map(|port| Port { name: LITE_PREFIX.to_owned() + &port.name, ..port }),
    );
    for channel in &interface.inputs {
        ports.push(Port::input(channel.signal("tdata"), channel.bits));
        ports.push(Port::input(channel.signal("tvalid"), 1));
        ports.push(Port::output(channel.signal("tready"), 1));
    }
    for channel in &interface.outputs {
        ports.push(Port::output(channel.signal("tdata"), channel.bits));
        ports.push(Port::output(channel.signal("tvalid"), 1));
        ports.push(Port::input(channel.signal("tready"), 1));
        ports.push(Port::output(channel.signal("tlast"), 1));
    }
    ports
}

fn control(module: &mut Module, interface: &Interface, id: u32) {
    let word_bits = interface.address_bits - 2;
    module.comment("Control, and the registers that the host writes");
    let wires = [("busy", 1), ("write", 1), ("start", 1), ("word", word_bits), ("data", 32)];
    wires.iter().chain(&[("step", 1), ("ends", 1)]).for_each(|(name, bits)| module.declare(name, *bits));
    let mut control = Instance::new("ob_control", "control")
        .number("A", interface.address_bits)
        .number("ID", id)
        .namesakes(["clk", "reset", "done"])
        .namesakes(wires.map(|(name, _)| name));
    for Port { name, .. } in lite_ports(interface.address_bits) {
        control = control.port(&name, wire(format!("{LITE_PREFIX}{name}")));
    }
    module.add(control);
    let goes_on = wire("running").and(!wire("step").and(wire("ends")));
    module.register("running", 1, [Case::always((!wire("reset")).and(wire("start").or(goes_on)))]);
    for setting in &interface.settings {
        let (name, bits) = (&setting.name, setting.ty.bits());
        let is_written = |half: u32| wire("write").and(wire("word").equals(literal(setting.word + half, word_bits)));
        let cases = match bits {
            64 => vec![
                Case::when(is_written(0), Expr::Concat(vec![slice(name, 32, 32), wire("data")])),
                Case::when(is_written(1), Expr::Concat(vec![wire("data"), slice(name, 0, 32)])),
            ],
            _ => vec![Case::when(is_written(0), slice("data", 0, bits))],
        };
        module.register(name, bits, cases);
    }
}

/// A buffer of two beats, which keeps the handshakes of a stream apart from `step`.
fn skid(channel: &Channel, bits: u32) -> Instance {
    Instance::new("ob_skid", channel.signal("skid")).number("W", bits).namesakes(["clk", "reset"])
}

impl Datapath<'_> {
    /// Whether a beat passes in this step.
    fn has_beat(&mut self, channel: &Channel) -> Expr {
        let axes = &channel.walk.axes;
        let window = Window {
            from: Some(0),
            until: Some(channel.last_step() - channel.first_step + 1),
            columns: (axes[ROWS].count > 1).then_some(Span { start: 0, end: axes[COLUMNS].count }),
        };
        wire(self.position.during(&mut self.module, &[window], channel.first_step))
    }

    fn input(&mut self, number: usize, channel: &Channel) {
        let signal = |ending: &str| wire(channel.signal(ending));
        let (is_wanted, beat) = (self.has_beat(channel), self.name(number, 0));
        self.module.declare(&channel.signal("data"), channel.bits);
        self.module.declare(&channel.signal("valid"), 1);
        let buffer = skid(channel, channel.bits)
            .port("s_data", signal("tdata"))
            .port("s_valid", signal("tvalid"))
            .port("s_ready", signal("tready"))
            .port("m_data", signal("data"))
            .port("m_valid", signal("valid"))
            .port("m_ready", wire("step").and(is_wanted.clone()));
        self.module.add(buffer);
        self.stage(&beat, channel.bits, signal("data"));
        self.conditions.push(signal("valid").or(!is_wanted));
        self.unused.insert(beat);
    }

    fn output(&mut self, number: usize, channel: &Channel) {
        let signal = |ending: &str| wire(channel.signal(ending));
        let (is_offered, lanes) = (self.has_beat(channel), &self.nodes[number].operands);
        let is_last = self.position.after(&mut self.module, channel.last_step());
        let cells = lanes.iter().rev().map(|lane| self.part(number, *lane, 0, channel.bits / lanes.len() as u32));
        let beat = Expr::Concat([is_last].into_iter().chain(cells).collect());
        self.module.declare(&channel.signal("room"), 1);
        let buffer = skid(channel, channel.bits + 1)
            .port("s_data", beat)
            .port("s_valid", wire("step").and(is_offered.clone()))
            .port("s_ready", signal("room"))
            .port("m_data", Expr::Concat(vec![signal("tlast"), signal("tdata")]))
            .port("m_valid", signal("tvalid"))
            .port("m_ready", signal("tready"));
        self.module.add(buffer);
        self.conditions.push(signal("room").or(!is_offered));
    }

    fn finish(mut self) -> Module {
        self.module.comment("Everything steps at once, when the beats that are due can pass");
        if self.timing.interval > 1 {
            let (settling, bits) = (|| wire("settling"), bits_for(self.timing.interval));
            let cases = [
                Case::when(wire("step").or(!wire("running")), literal(self.timing.interval - 1, bits)),
                Case::when(settling().binary(Operator::Unequal, Expr::Integer(0)), Expr::Decrement(settling().into())),
            ];
            self.module.register("settling", bits, cases);
            self.conditions.push(settling().equals(Expr::Integer(0)));
        }
        let ends = self.position.after(&mut self.module, self.interface.steps - 1);
        let pending = self.interface.outputs.iter().map(|channel| wire(channel.signal("tvalid")));
        self.module.assign("step", Expr::all(self.conditions));
        self.module.assign("ends", ends);
        self.module.assign("busy", pending.fold(wire("running"), Expr::or));
        self.module.define("unused", 1, Expr::Sink(self.unused.into_iter().collect()));
        self.module
    }
}

/// `delays` has the taps of each node.
pub fn module(
    name: &str,
    kernel: &Kernel,
    circuit: &Circuit,
    timing: &Timing,
    delays: &[Vec<i64>],
    interface: &Interface,
    id: u32,
) -> Module {
    let nodes = &circuit.nodes[..];
    let mut module = Module::new(name, ports(interface));
    control(&mut module, interface, id);
    let mut path = Datapath {
        position: Position::new(&mut module, circuit.width, interface.steps),
        unused: ["write", "word", "data"].map(String::from).into(),
        conditions: vec![wire("running")],
        kernel,
        nodes,
        timing,
        interface,
        module,
    };
    let (mut inputs, mut outputs) = (interface.inputs.iter(), interface.outputs.iter());
    let mut heading = String::new();
    for (number, node) in nodes.iter().enumerate().filter(|(_, node)| !node.kind.is_timeless()) {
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
            Kind::Input(_) => path.input(number, inputs.next().expect("each input has a channel")),
            Kind::Output(_) => path.output(number, outputs.next().expect("each output has a channel")),
            _ => path.node(number, &delays[number]),
        }
    }
    let loops: Vec<usize> = (0..nodes.len()).filter(|number| nodes[*number].kind == Kind::Forward).collect();
    if !loops.is_empty() {
        path.module.comment("Values that come round again");
    }
    loops.into_iter().for_each(|number| path.close_loop(number));
    path.finish()
}
