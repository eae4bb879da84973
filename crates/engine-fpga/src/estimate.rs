//! What a circuit should take of an FPGA, without synthesis. The factors are fitted to Yosys's counts for Xilinx's
//! 7 series, and are good to about a third.

use crate::circuit::{Kind, Node, Unit};
use crate::design::Interface;
use serde::{Deserialize, Serialize};

/// As in `ob_delay`.
const LONGEST_SHIFT_REGISTER: u64 = 64;
/// The widths and depths of a block RAM of 18 Kibit.
const BLOCK_SHAPES: [(u64, u64); 6] = [(1, 16384), (2, 8192), (4, 4096), (9, 2048), (18, 1024), (36, 512)];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resources {
    pub luts: u64,
    pub flip_flops: u64,
    pub dsps: u64,
    pub block_rams: u64,
}

impl Resources {
    pub const NAMES: [&str; 4] = ["LUTs", "flip-flops", "DSPs", "block RAMs"];

    pub fn counts(self) -> [u64; 4] {
        [self.luts, self.flip_flops, self.dsps, self.block_rams]
    }

    pub fn from_counts([luts, flip_flops, dsps, block_rams]: [u64; 4]) -> Resources {
        Resources { luts, flip_flops, dsps, block_rams }
    }

    /// Names what there is too little of.
    pub fn check_within(self, budget: Resources) -> Result<(), String> {
        let (needed, there) = (self.counts(), budget.counts());
        let short = (0..4).filter(|at| needed[*at] > there[*at]);
        let short: Vec<_> =
            short.map(|at| format!("{} {}, and there are {}", needed[at], Resources::NAMES[at], there[at])).collect();
        if short.is_empty() { Ok(()) } else { Err(format!("it needs {}", short.join("; "))) }
    }
}

impl std::iter::Sum for Resources {
    fn sum<I: Iterator<Item = Resources>>(parts: I) -> Resources {
        Resources::from_counts(parts.fold([0; 4], |sum, part| std::array::from_fn(|at| sum[at] + part.counts()[at])))
    }
}

fn block_rams(bits: u64, depth: u64) -> u64 {
    BLOCK_SHAPES.iter().map(|shape| bits.div_ceil(shape.0) * depth.div_ceil(shape.1)).min().unwrap_or(0)
}

fn multipliers(a: u64, b: u64) -> u64 {
    a.max(b).div_ceil(25) * a.min(b).div_ceil(18)
}

/// LUTs, flip-flops and DSPs.
fn unit(unit: &Unit, bits: u64) -> [u64; 3] {
    let operand = unit.operands.first().map_or(0, |operand| u64::from(operand.1));
    let mantissa = if operand == 64 { 53 } else { 24 };
    match unit.module.trim_start_matches("ob_").trim_start_matches("float_") {
        "add" => [18 * bits, 7 * bits, 0],
        "multiply" => [20 * bits, 8 * bits, multipliers(mantissa, mantissa)],
        "fma" => [50 * bits, 16 * bits, multipliers(mantissa, mantissa)],
        "divide" | "sqrt" | "quotient" => [3 * bits * bits / 2, 2 * bits * bits, 0],
        "compare" => [operand, 1, 0],
        "from_int" => [10 * operand, 4 * operand, 0],
        _ => [4 * bits.max(operand), 2 * bits, 0],
    }
}

/// Also gives the bits that are kept in memories and delay lines.
pub fn resources(nodes: &[Node], delays: &[Vec<i64>], interface: &Interface) -> (Resources, u64) {
    let ports: u64 =
        interface.inputs.iter().chain(&interface.outputs).map(|channel| u64::from(channel.bits) + 16).sum();
    let (mut parts, mut memory_bits) = (vec![[80 + ports, 100 + 2 * ports, 0, 0]], 0);
    for (node, delays) in nodes.iter().zip(delays) {
        let (bits, operands) = (u64::from(node.range.bits()), node.operands.len() as u64);
        let operand = |at: usize| u64::from(nodes[node.operands[at].node].range.bits());
        parts.push(match &node.kind {
            Kind::Unit(own) => std::array::from_fn(|at| unit(own, bits).get(at).copied().unwrap_or(0)),
            Kind::Binary('*') => [0, bits, multipliers(operand(0), operand(1)), 0],
            Kind::Binary(_) | Kind::Coordinate { .. } => [bits, bits, 0, 0],
            Kind::Choice => [bits * operands.div_ceil(5), bits, 0, 0],
            Kind::Less | Kind::Equal => [operand(0).max(operand(1)) / 2 + 1, 1, 0, 0],
            Kind::ShiftLeftBy | Kind::ShiftRightBy => [3 * bits, bits, 0, 0],
            Kind::During(windows) => [10 * windows.len() as u64, 3, 0, 0],
            Kind::Setting(_) => [2, bits, 0, 0],
            Kind::Read(memory) => {
                let cells = interface.memory(*memory).cells() as u64;
                memory_bits += bits * cells;
                [4, bits, 0, block_rams(bits, cells.next_power_of_two())]
            }
            _ => [0; 4],
        });
        memory_bits += bits * delays.last().map_or(0, |longest| *longest as u64);
        parts.extend([0].iter().chain(delays).zip(delays).map(|(shorter, delay)| match (delay - shorter) as u64 {
            short @ ..3 => [0, bits * short, 0, 0],
            middling @ ..=LONGEST_SHIFT_REGISTER => [bits * middling.div_ceil(32), 0, 0, 0],
            long => [16, bits + 22, 0, block_rams(bits, long)],
        }));
    }
    (parts.into_iter().map(Resources::from_counts).sum(), memory_bits)
}
