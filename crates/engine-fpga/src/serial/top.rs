//! The top module of a board: the designs, a queue for each of their streams, and the bridge.

use super::line::Line;
use crate::design::Design;
use crate::interface::Channel;
use crate::library::{Source, with_library};
use crate::tree::{Direction, Expr, Instance, Module, Port, literal, slice, truth, wire};
use crate::verilog::{LITE_PREFIX, lite_ports};

/// What the host may push or pull on one stream before it must serve the others. It is one block RAM of an iCE40.
pub const QUEUE_BYTES: usize = 512;
/// A command names its design or its stream in so many bits.
const TARGET_BITS: u32 = 6;
/// A judgement of how many cycles of the clock the receiver needs in a bit to find its middle.
const LEAST_CYCLES_PER_BIT: u64 = 8;
const NAME: &str = "outboard_top";

#[derive(Debug, thiserror::Error)]
pub enum TopError {
    #[error("a clock of {} MHz is too slow for {baud} baud; lower --baud", *clock_hertz as f64 / 1e6)]
    ClockTooSlow { clock_hertz: u64, baud: u32 },
    #[error("{module} has {streams} streams one way, and the serial link can serve {limit}")]
    TooManyStreams { module: String, streams: usize, limit: usize },
}

/// The streams of design n are numbered from n times this, so that the host needs to know only its own.
pub fn streams_per_design(designs: usize) -> usize {
    (1 << TARGET_BITS) / designs.max(1)
}

fn is_target(number: usize) -> Expr {
    wire("target").equals(literal(number as u64, TARGET_BITS))
}

/// The wire `{kind}{target}_{ending}` of the request's target, and zero for any other.
fn of_target(targets: &[usize], kind: &str, ending: &str, bits: u32) -> Expr {
    let case = |target: &usize| (is_target(*target), wire(format!("{kind}{target}_{ending}")));
    Expr::first_of(targets.iter().map(case).collect(), literal(0, bits))
}

fn bridge(module: &mut Module, designs: &[&Design], clock_hertz: u64, line: Line) {
    let flags = ["reset", "writes", "pushes", "pulls", "is_written", "has_room", "has_result"].map(|name| (name, 1));
    let wires = [&[("target", TARGET_BITS), ("word", 24), ("data", 32), ("result", 8)][..], &flags].concat();
    wires.iter().for_each(|(name, bits)| module.declare(name, *bits));
    let bridge = Instance::new("ob_bridge", "bridge")
        .number("CLOCK", clock_hertz)
        .number("BAUD", line.baud)
        .number("PARITY", line.parity as u64)
        .number("STOPS", line.stop_bits)
        .number("DESIGNS", designs.len() as u64)
        .parameter("IDS", Expr::Concat(designs.iter().rev().map(|design| literal(design.id, 32)).collect()))
        .namesakes(["clk", "rx", "tx"])
        .namesakes(wires.iter().map(|(name, _)| *name));
    module.add(bridge);
}

/// A design with its control connected. The bridge only writes, and takes each answer at once.
fn controlled(module: &mut Module, design: &Design, number: usize) -> Instance {
    let address_bits = design.interface.address_bits;
    let mut connect = |port: &Port| match &port.name[..] {
        "awaddr" => Expr::Concat(vec![slice("word", 0, address_bits - 2), literal(0, 2)]),
        "awvalid" | "wvalid" => wire("writes").and(is_target(number)),
        "wdata" => wire("data"),
        "araddr" => literal(0, address_bits),
        signal if port.direction == Direction::Input => truth(signal != "arvalid"),
        signal => {
            let name = format!("{}design{number}_{signal}", if signal == "awready" { "" } else { "unused_" });
            module.declare(&name, port.bits);
            wire(name)
        }
    };
    let lite = lite_ports(address_bits).map(|port| (format!("{LITE_PREFIX}{}", port.name), connect(&port)));
    let instance = Instance::new(&design.module.name, format!("design{number}"))
        .namesakes(["clk", "reset"])
        .port("done", connect(&Port::output("done", 1)));
    lite.into_iter().fold(instance, |instance, (port, value)| instance.port(port, value))
}

/// Puts a queue between the bridge's bytes and one of the design's streams.
fn with_queue(
    module: &mut Module,
    design: Instance,
    channel: &Channel,
    direction: Direction,
    target: usize,
) -> Instance {
    let name = format!("{}{target}", if direction == Direction::Output { "output" } else { "input" });
    let signal = |ending: &str| wire(format!("{name}_{ending}"));
    for (ending, bits) in [("tdata", channel.bits), ("tvalid", 1), ("tready", 1), ("answer", 1)] {
        module.declare(&format!("{name}_{ending}"), bits);
    }
    let handshake = ["tdata", "tvalid", "tready"];
    let design =
        handshake.into_iter().fold(design, |design, ending| design.port(channel.signal(ending), signal(ending)));
    let queue = |kind: &str| {
        Instance::new(kind, format!("{name}_queue"))
            .number("N", channel.beat_bytes() as u64)
            .number("A", QUEUE_BYTES.ilog2())
            .namesakes(["clk", "reset"])
    };
    if direction == Direction::Input {
        let queue = queue("ob_bytes_to_beats")
            .port("s_data", slice("data", 24, 8))
            .port("s_valid", wire("pushes").and(is_target(target)))
            .port("s_ready", signal("answer"))
            .port("m_data", signal("tdata"))
            .port("m_valid", signal("tvalid"))
            .port("m_ready", signal("tready"));
        module.add(queue);
        return design;
    }
    let is_last = format!("unused_{name}_tlast");
    module.declare(&format!("{name}_byte"), 8);
    module.declare(&is_last, 1);
    let queue = queue("ob_beats_to_bytes")
        .port("s_data", signal("tdata"))
        .port("s_valid", signal("tvalid"))
        .port("s_ready", signal("tready"))
        .port("m_data", signal("byte"))
        .port("m_valid", signal("answer"))
        .port("m_ready", wire("pulls").and(is_target(target)));
    module.add(queue);
    design.port(channel.signal("tlast"), wire(is_last))
}

/// The top module, and all that it needs. Its ports are `clk`, `rx` and `tx`.
pub fn top(designs: &[&Design], clock_hertz: u64, line: Line) -> Result<Vec<Source>, TopError> {
    if clock_hertz < LEAST_CYCLES_PER_BIT * u64::from(line.baud) {
        return Err(TopError::ClockTooSlow { clock_hertz, baud: line.baud });
    }
    let mut module = Module::new(NAME, vec![Port::input("clk", 1), Port::input("rx", 1), Port::output("tx", 1)]);
    module.header = vec![format!(
        "Generated by Outboard: designs behind a serial line at {line}, for a clock of {clock_hertz} Hz."
    )];
    bridge(&mut module, designs, clock_hertz, line);

    let limit = streams_per_design(designs.len());
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    for (number, design) in designs.iter().enumerate() {
        module.comment(&design.module.name);
        let mut instance = controlled(&mut module, design, number);
        for (direction, channels, targets) in [
            (Direction::Input, &design.interface.inputs, &mut inputs),
            (Direction::Output, &design.interface.outputs, &mut outputs),
        ] {
            if channels.len() > limit {
                return Err(TopError::TooManyStreams {
                    module: design.module.name.clone(),
                    streams: channels.len(),
                    limit,
                });
            }
            for (target, channel) in (number * limit..).zip(channels) {
                instance = with_queue(&mut module, instance, channel, direction, target);
                targets.push(target);
            }
        }
        module.add(instance);
    }
    module.comment("What the bridge hears back");
    module.assign("is_written", of_target(&Vec::from_iter(0..designs.len()), "design", "awready", 1));
    module.assign("has_room", of_target(&inputs, "input", "answer", 1));
    module.assign("has_result", of_target(&outputs, "output", "answer", 1));
    module.assign("result", of_target(&outputs, "output", "byte", 8));
    module.define("unused", 1, Expr::Sink(vec!["word".into(), "pushes".into()]));

    let mut sources = vec![Source::new(NAME, module.to_string())];
    for source in designs.iter().flat_map(|design| &design.sources) {
        if !sources.contains(source) {
            sources.push(source.clone());
        }
    }
    Ok(with_library(sources))
}
