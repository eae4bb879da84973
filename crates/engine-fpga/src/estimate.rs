//! What a circuit should take of an FPGA, without synthesis. The factors are fitted to Yosys's counts for Xilinx's
//! 7 series, and are good to about a third.

use crate::circuit::{BinaryOp, Kind, Node, Unit};
use crate::interface::Interface;
use crate::resources::Resources;

/// As in `ob_delay`.
const LONGEST_SHIFT_REGISTER: u64 = 64;
/// The widths and depths of a block RAM of 18 Kibit.
const BLOCK_SHAPES: [(u64, u64); 6] = [(1, 16384), (2, 8192), (4, 4096), (9, 2048), (18, 1024), (36, 512)];

fn logic(luts: u64, flip_flops: u64) -> Resources {
    Resources { luts, flip_flops, ..Resources::NONE }
}

fn block_rams(bits: u64, cells: u64) -> u64 {
    BLOCK_SHAPES.iter().map(|(width, depth)| bits.div_ceil(*width) * cells.div_ceil(*depth)).min().unwrap_or(0)
}

/// A DSP of the 7 series multiplies 25 bits by 18.
fn multipliers(a: u64, b: u64) -> u64 {
    a.max(b).div_ceil(25) * a.min(b).div_ceil(18)
}

fn of_unit(unit: &Unit, bits: u64) -> Resources {
    let operand = unit.operands.first().map_or(0, |operand| u64::from(operand.bits));
    let mantissa = if operand == 64 { 53 } else { 24 };
    match unit.module.trim_start_matches("ob_").trim_start_matches("float_") {
        "add" => logic(18 * bits, 7 * bits),
        "multiply" => Resources { dsps: multipliers(mantissa, mantissa), ..logic(20 * bits, 8 * bits) },
        "fma" => Resources { dsps: multipliers(mantissa, mantissa), ..logic(50 * bits, 16 * bits) },
        "divide" | "sqrt" | "quotient" => logic(3 * bits * bits / 2, 2 * bits * bits),
        "compare" => logic(operand, 1),
        "from_int" => logic(10 * operand, 4 * operand),
        _ => logic(4 * bits.max(operand), 2 * bits),
    }
}

fn of_node(node: &Node, nodes: &[Node], interface: &Interface) -> Resources {
    let bits = u64::from(node.range.bits());
    let operand = |at: usize| u64::from(nodes[node.operands[at].node].range.bits());
    match &node.kind {
        Kind::Unit(unit) => of_unit(unit, bits),
        Kind::Binary(BinaryOp::Mul) => Resources { dsps: multipliers(operand(0), operand(1)), ..logic(0, bits) },
        Kind::Binary(_) | Kind::Coordinate { .. } => logic(bits, bits),
        Kind::Choice => logic(bits * (node.operands.len() as u64).div_ceil(5), bits),
        Kind::Less | Kind::Equal => logic(operand(0).max(operand(1)) / 2 + 1, 1),
        Kind::ShiftLeftBy | Kind::ShiftRightBy => logic(3 * bits, bits),
        Kind::During(windows) => logic(10 * windows.len() as u64, 3),
        Kind::Setting(_) => logic(2, bits),
        Kind::Read(memory) => {
            let cells = interface.memory(*memory).cells() as u64;
            Resources { block_rams: block_rams(bits, cells.next_power_of_two()), ..logic(4, bits) }
        }
        _ => Resources::NONE,
    }
}

fn of_delay_line(bits: u64, steps: u64) -> Resources {
    match steps {
        ..3 => logic(0, bits * steps),
        3..=LONGEST_SHIFT_REGISTER => logic(bits * steps.div_ceil(32), 0),
        _ => Resources { block_rams: block_rams(bits, steps), ..logic(16, bits + 22) },
    }
}

/// `delays` has those at which each node is tapped, in order.
pub fn resources(nodes: &[Node], delays: &[Vec<i64>], interface: &Interface) -> Resources {
    let port_bits: u64 = interface.channels().map(|channel| u64::from(channel.bits) + 16).sum();
    let mut parts = vec![logic(80 + port_bits, 100 + 2 * port_bits)];
    for (node, delays) in nodes.iter().zip(delays) {
        parts.push(of_node(node, nodes, interface));
        for (shorter, delay) in [0].iter().chain(delays).zip(delays) {
            parts.push(of_delay_line(node.range.bits().into(), (delay - shorter) as u64));
        }
    }
    parts.into_iter().sum()
}

/// The bits that are kept in memories and delay lines.
pub fn memory_bits(nodes: &[Node], delays: &[Vec<i64>], interface: &Interface) -> u64 {
    let of_node = |(node, delays): (&Node, &Vec<i64>)| {
        let cells = if let Kind::Read(memory) = node.kind { interface.memory(memory).cells() } else { 0 };
        u64::from(node.range.bits()) * (cells + delays.last().unwrap_or(&0)) as u64
    };
    nodes.iter().zip(delays).map(of_node).sum()
}
