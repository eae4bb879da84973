//! A wire, a register or an instance for each node, and the delay lines between them.

use super::flags::{Flags, TRUE};
use super::tree::{Module, identifier, literal, slice};
use crate::circuit::{Kind, Node, Tap, Timing, Unit};
use crate::design::Interface;
use outboard_ir::Kernel;

pub struct Datapath<'a> {
    pub kernel: &'a Kernel,
    pub nodes: &'a [Node],
    pub timing: &'a Timing,
    pub interface: &'a Interface,
    pub module: Module,
    pub flags: Flags,
    /// Bits that nothing reads, which the linter must be told of.
    pub unused: Vec<String>,
    /// What must hold for the design to step.
    pub conditions: Vec<String>,
}

fn verb(kind: &Kind) -> &str {
    match kind {
        Kind::Binary('+') => "sum",
        Kind::Binary('-') => "difference",
        Kind::Binary('*') => "product",
        Kind::Binary(_) => "bits",
        Kind::Less | Kind::Equal => "test",
        Kind::Choice => "choice",
        Kind::Input(_) => "beat",
        Kind::Lane(_) => "lane",
        Kind::Forward => "loop",
        Kind::Read(_) => "cell",
        Kind::Unit(unit) => unit.module.strip_prefix("ob_").map_or("custom", |name| name.trim_start_matches("float_")),
        Kind::Copy => "cast",
        _ => "shifted",
    }
}

impl Datapath<'_> {
    pub fn name(&self, node: usize, delay: i64) -> String {
        let own = &self.nodes[node];
        let label = match own.kind {
            Kind::Lane(_) => self.nodes[own.operands[0].node].label,
            _ => own.label,
        };
        let name = format!("{}_{}{node}", identifier(&self.kernel.arrays[label].name), verb(&own.kind));
        if delay == 0 { name } else { format!("{name}_d{delay}") }
    }

    /// The bits of an operand from `from`, cut or extended to `bits`.
    pub fn part(&mut self, reader: usize, tap: Tap, from: u32, bits: u32) -> String {
        let (source, offset) = (&self.nodes[tap.node], self.timing.starts[reader] + tap.back);
        let have = source.range.bits();
        let name = match &source.kind {
            Kind::Constant => return literal(source.range.least >> from, bits),
            Kind::Setting(number) => self.interface.setting(*number).name.clone(),
            Kind::During(windows) => self.flags.during(&mut self.module, windows, offset),
            Kind::Coordinate { axis, first_column } => {
                self.flags.coordinate(&mut self.module, *axis, *first_column, have, offset)
            }
            _ => self.name(tap.node, self.timing.delay(self.nodes, reader, tap)),
        };
        let cut = |from: u32, bits: u32| if bits == have { name.clone() } else { slice(&name, from, bits) };
        let (from, taken) = (from.min(have - 1), bits.min(have.saturating_sub(from).max(1)));
        self.unused.extend((taken < have).then(|| name.clone()));
        match (bits - taken, source.range.is_signed()) {
            (0, _) => cut(from, taken),
            (more, false) => format!("{{{}, {}}}", literal(0, more), cut(from, taken)),
            (more, true) => format!("{{{{{more}{{{}}}}}, {}}}", cut(have - 1, 1), cut(from, taken)),
        }
    }

    fn operand(&mut self, reader: usize, at: usize, bits: u32) -> String {
        self.part(reader, self.nodes[reader].operands[at], 0, bits)
    }

    fn comparison(&mut self, number: usize, operator: &str) -> String {
        let ranges = [0, 1].map(|at| self.nodes[self.nodes[number].operands[at].node].range);
        let is_signed = ranges.iter().any(|range| range.is_signed());
        let bits = ranges.map(|range| if is_signed { range.signed_bits() } else { range.bits() });
        let [a, b] = [0, 1].map(|at| self.operand(number, at, bits[0].max(bits[1])));
        if is_signed { format!("$signed({a}) {operator} $signed({b})") } else { format!("{a} {operator} {b}") }
    }

    /// At their own widths, so that synthesis sees how few multipliers it needs.
    fn product(&mut self, number: usize, bits: u32) -> String {
        let ranges = [0, 1].map(|at| self.nodes[self.nodes[number].operands[at].node].range);
        let is_signed = ranges.iter().any(|range| range.is_signed());
        let [a, b] = [0, 1].map(|at| {
            self.operand(number, at, bits.min(if is_signed { ranges[at].signed_bits() } else { ranges[at].bits() }))
        });
        if is_signed { format!("$signed({a}) * $signed({b})") } else { format!("{a} * {b}") }
    }

    fn expression(&mut self, number: usize) -> String {
        let node = &self.nodes[number];
        let bits = node.range.bits();
        let count = |own: &mut Self| own.operand(number, 1, own.nodes[node.operands[1].node].range.bits());
        match &node.kind {
            Kind::Lane(from) => slice(&self.name(node.operands[0].node, 0), *from, bits),
            Kind::ShiftRight(count) => self.part(number, node.operands[0], *count, bits),
            Kind::ShiftLeft(count) => format!("{{{}, {}}}", self.operand(number, 0, bits - count), literal(0, *count)),
            Kind::ShiftLeftBy => format!("{} << {}", self.operand(number, 0, bits), count(self)),
            Kind::ShiftRightBy if node.range.is_signed() => {
                format!("$signed({}) >>> {}", self.operand(number, 0, bits), count(self))
            }
            Kind::ShiftRightBy => format!("{} >> {}", self.operand(number, 0, bits), count(self)),
            Kind::Binary('*') => self.product(number, bits),
            Kind::Binary(operator) => {
                format!("{} {operator} {}", self.operand(number, 0, bits), self.operand(number, 1, bits))
            }
            Kind::Less => self.comparison(number, "<"),
            Kind::Equal => self.comparison(number, "=="),
            Kind::Choice => {
                let last = node.operands.len() - 1;
                let case =
                    |at: usize| format!("{} ? {} : ", self.operand(number, at, 1), self.operand(number, at + 1, bits));
                (0..last).step_by(2).map(case).collect::<String>() + &self.operand(number, last, bits)
            }
            _ => self.operand(number, 0, bits),
        }
    }

    fn enable(&self, number: usize) -> &'static str {
        if self.timing.is_tight[number] { TRUE } else { "step" }
    }

    fn unit(&mut self, number: usize, unit: &Unit, result: &str) {
        let mut ports: Vec<(&str, String)> = Vec::new();
        ports.extend(
            [("clk", "clk".into()), ("enable", self.enable(number).into())].into_iter().filter(|_| unit.latency > 0),
        );
        ports.extend(
            unit.operands.iter().enumerate().map(|(at, (port, bits))| (&port[..], self.operand(number, at, *bits))),
        );
        ports.push(("result", result.into()));
        if unit.may_stall {
            self.module.declare(&format!("{result}_busy"), 1);
            self.conditions.push(format!("!{result}_busy"));
            ports.push(("busy", format!("{result}_busy")));
        }
        let short = self.timing.is_short_adder(self.nodes, number).then_some(("SHORT", 1));
        let parameters: Vec<_> =
            unit.parameters.iter().map(|(name, value)| (*name, u64::from(*value))).chain(short).collect();
        let ports: Vec<(&str, &str)> = ports.iter().map(|(port, value)| (*port, &value[..])).collect();
        self.module.declare(result, self.nodes[number].range.bits());
        self.module.instance(&unit.module, &format!("{result}_unit"), &parameters, &ports);
    }

    /// Each read has a copy of the memory, in banks of up to 32 bits.
    fn read(&mut self, number: usize, memory: usize, result: &str) {
        let (memory, bits) = (self.interface.memory(memory), self.nodes[number].range.bits());
        let (address_bits, banks) = (memory.cell_address_bits(), bits.div_ceil(32));
        let (at, low) = (self.operand(number, 0, address_bits), address_bits + banks - 1);
        self.module.declare(result, bits);
        for bank in 0..banks {
            let high = self.interface.address_bits - 2 - low;
            let mut write =
                format!("write && {} == {}", slice("word", low, high), literal((memory.word >> low).into(), high));
            write += ["", " && !word[0]", " && word[0]"][(banks - 1 + bank) as usize];
            let ports = [
                ("clk", "clk"),
                ("enable", self.enable(number)),
                ("write", &write),
                ("write_at", &slice("word", banks - 1, address_bits)),
                ("data", &slice("data", 0, bits / banks)),
                ("read_at", &at),
                ("result", &slice(result, 32 * bank, bits / banks)),
            ];
            let parameters = [("W", (bits / banks).into()), ("A", address_bits.into())];
            self.module.instance("ob_memory", &format!("{result}_bank{bank}"), &parameters, &ports);
        }
    }

    /// `delays` are those of its taps, in order.
    pub fn node(&mut self, number: usize, delays: &[i64]) {
        let (node, name, latency) =
            (&self.nodes[number], self.name(number, 0), self.timing.latency(self.nodes, number));
        let bits = node.range.bits();
        match &node.kind {
            Kind::Forward => self.module.declare(&name, bits),
            Kind::Read(memory) => self.read(number, *memory, &name),
            Kind::Unit(unit) if unit.latency > 0 || latency == 0 => self.unit(number, unit, &name),
            kind => {
                let mut value = format!("{name}_next");
                match kind {
                    Kind::Unit(unit) => self.unit(number, unit, &value),
                    _ => value = self.expression(number),
                }
                for stage in 1..latency {
                    let staged = format!("{name}_stage{stage}");
                    self.module.register(&staged, bits, &[("step", &std::mem::replace(&mut value, staged.clone()))]);
                }
                if latency == 0 {
                    self.module.wire(&name, bits, &value)
                } else {
                    self.module.register(&name, bits, &[("step", &value)])
                }
            }
        }
        for (shorter, delay) in [0].iter().chain(delays).zip(delays) {
            let (from, to) = (self.name(number, *shorter), self.name(number, *delay));
            if delay - shorter == 1 {
                self.module.register(&to, bits, &[("step", &from)]);
            } else {
                self.module.declare(&to, bits);
                let ports = [("clk", "clk"), ("enable", "step"), ("a", &from), ("result", &to)];
                self.module.instance(
                    "ob_delay",
                    &format!("{to}_line"),
                    &[("W", bits.into()), ("N", (delay - shorter) as u64)],
                    &ports,
                );
            }
        }
    }

    pub fn close_loop(&mut self, number: usize) {
        let value = self.expression(number);
        self.module.assign(&self.name(number, 0), &value);
    }
}
