//! A wire, a register or an instance for each node, and the delay lines between them.

use super::position::Position;
use crate::circuit::{BinaryOp, Kind, Node, Tap, Timing, Unit};
use crate::interface::Interface;
use crate::tree::{Case, Expr, Instance, Module, Operator, identifier, literal, slice, truth, wire};
use outboard_ir::Kernel;
use std::collections::BTreeSet;

pub struct Datapath<'a> {
    pub kernel: &'a Kernel,
    pub nodes: &'a [Node],
    pub timing: &'a Timing,
    pub interface: &'a Interface,
    pub module: Module,
    pub position: Position,
    /// Wires with bits that nothing reads, which the linter must be told of.
    pub unused: BTreeSet<String>,
    /// What must hold for the design to step.
    pub conditions: Vec<Expr>,
}

fn verb(kind: &Kind) -> &str {
    match kind {
        Kind::Binary(BinaryOp::Add) => "sum",
        Kind::Binary(BinaryOp::Sub) => "difference",
        Kind::Binary(BinaryOp::Mul) => "product",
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

    /// A register that takes the value with each step.
    pub fn stage(&mut self, name: &str, bits: u32, value: Expr) {
        self.module.register(name, bits, [Case::when(wire("step"), value)]);
    }

    /// The bits of an operand from `from`, cut or extended to `bits`.
    pub fn part(&mut self, reader: usize, tap: Tap, from: u32, bits: u32) -> Expr {
        let (source, offset) = (&self.nodes[tap.node], self.timing.starts[reader] + tap.back);
        let have = source.range.bits();
        let name = match &source.kind {
            Kind::Constant => return literal(source.range.least >> from, bits),
            Kind::Setting(number) => self.interface.setting(*number).name.clone(),
            Kind::During(windows) => self.position.during(&mut self.module, windows, offset),
            Kind::Coordinate { axis, first_column } => {
                self.position.coordinate(&mut self.module, *axis, *first_column, have, offset)
            }
            _ => self.name(tap.node, self.timing.delay(self.nodes, reader, tap)),
        };
        let cut = |from: u32, bits: u32| if bits == have { wire(&name) } else { slice(&name, from, bits) };
        let (from, taken) = (from.min(have - 1), bits.min(have.saturating_sub(from).max(1)));
        if taken < have {
            self.unused.insert(name.clone());
        }
        let extension = match bits - taken {
            0 => return cut(from, taken),
            count if source.range.is_signed() => Expr::Repeat { count, part: cut(have - 1, 1).into() },
            count => literal(0, count),
        };
        Expr::Concat(vec![extension, cut(from, taken)])
    }

    fn operand(&mut self, reader: usize, at: usize, bits: u32) -> Expr {
        self.part(reader, self.nodes[reader].operands[at], 0, bits)
    }

    /// An operator whose result depends on the signs. `widen` gets the widths that the operands need, and gives theirs.
    fn on_numbers(&mut self, number: usize, operator: Operator, widen: impl Fn([u32; 2]) -> [u32; 2]) -> Expr {
        let ranges = [0, 1].map(|at| self.nodes[self.nodes[number].operands[at].node].range);
        let is_signed = ranges.iter().any(|range| range.is_signed());
        let bits = widen(ranges.map(|range| if is_signed { range.signed_bits() } else { range.bits() }));
        let [a, b] = [0, 1].map(|at| {
            let operand = self.operand(number, at, bits[at]);
            if is_signed { Expr::Signed(operand.into()) } else { operand }
        });
        a.binary(operator, b)
    }

    /// An operator whose low bits follow from the low bits of its operands.
    fn on_bits(&mut self, number: usize, operator: Operator, bits: u32) -> Expr {
        self.operand(number, 0, bits).binary(operator, self.operand(number, 1, bits))
    }

    fn shift(&mut self, number: usize, operator: Operator, bits: u32) -> Expr {
        let mut value = self.operand(number, 0, bits);
        if operator == Operator::ShiftRightSigned {
            value = Expr::Signed(value.into());
        }
        let count_bits = self.nodes[self.nodes[number].operands[1].node].range.bits();
        value.binary(operator, self.operand(number, 1, count_bits))
    }

    fn expression(&mut self, number: usize) -> Expr {
        let node = &self.nodes[number];
        let bits = node.range.bits();
        match &node.kind {
            Kind::Lane(from) => slice(&self.name(node.operands[0].node, 0), *from, bits),
            Kind::ShiftRight(count) => self.part(number, node.operands[0], *count, bits),
            Kind::ShiftLeft(count) => Expr::Concat(vec![self.operand(number, 0, bits - count), literal(0, *count)]),
            Kind::ShiftLeftBy => self.shift(number, Operator::ShiftLeft, bits),
            Kind::ShiftRightBy if node.range.is_signed() => self.shift(number, Operator::ShiftRightSigned, bits),
            Kind::ShiftRightBy => self.shift(number, Operator::ShiftRight, bits),
            // At their own widths, so that synthesis sees how few multipliers it needs.
            Kind::Binary(BinaryOp::Mul) => self.on_numbers(number, Operator::Mul, |own| own.map(|own| own.min(bits))),
            Kind::Binary(BinaryOp::Add) => self.on_bits(number, Operator::Add, bits),
            Kind::Binary(BinaryOp::Sub) => self.on_bits(number, Operator::Sub, bits),
            Kind::Binary(BinaryOp::And) => self.on_bits(number, Operator::BitAnd, bits),
            Kind::Binary(BinaryOp::Or) => self.on_bits(number, Operator::BitOr, bits),
            Kind::Binary(BinaryOp::Xor) => self.on_bits(number, Operator::BitXor, bits),
            Kind::Less => self.on_numbers(number, Operator::Less, |[a, b]| [a.max(b); 2]),
            Kind::Equal => self.on_numbers(number, Operator::Equal, |[a, b]| [a.max(b); 2]),
            Kind::Choice => {
                let last = node.operands.len() - 1;
                let case = |at: usize| (self.operand(number, at, 1), self.operand(number, at + 1, bits));
                let cases = (0..last).step_by(2).map(case).collect();
                Expr::first_of(cases, self.operand(number, last, bits))
            }
            _ => self.operand(number, 0, bits),
        }
    }

    fn enable(&self, number: usize) -> Expr {
        if self.timing.is_tight[number] { truth(true) } else { wire("step") }
    }

    fn unit(&mut self, number: usize, unit: &Unit, result: &str) {
        let mut instance = Instance::new(&unit.module, format!("{result}_unit"));
        for (name, value) in &unit.parameters {
            instance = instance.number(name, *value);
        }
        if self.timing.is_short_adder(self.nodes, number) {
            instance = instance.number("SHORT", 1u32);
        }
        if unit.latency > 0 {
            instance = instance.namesakes(["clk"]).port("enable", self.enable(number));
        }
        for (at, operand) in unit.operands.iter().enumerate() {
            instance = instance.port(operand.port, self.operand(number, at, operand.bits));
        }
        instance = instance.port("result", wire(result));
        if unit.may_stall {
            let busy = format!("{result}_busy");
            self.module.declare(&busy, 1);
            self.conditions.push(!wire(&busy));
            instance = instance.port("busy", wire(busy));
        }
        self.module.declare(result, self.nodes[number].range.bits());
        self.module.add(instance);
    }

    /// Each read has a copy of the memory, in banks of up to 32 bits. The lowest bit of a word's number picks the bank.
    fn read(&mut self, number: usize, memory: usize, result: &str) {
        let (memory, bits) = (self.interface.memory(memory), self.nodes[number].range.bits());
        let (address_bits, banks) = (memory.cell_address_bits(), bits.div_ceil(32));
        let position = self.operand(number, 0, address_bits);
        let low_bits = address_bits + banks - 1;
        let high_bits = self.interface.address_bits - 2 - low_bits;
        let is_addressed = slice("word", low_bits, high_bits).equals(literal(memory.word >> low_bits, high_bits));
        self.module.declare(result, bits);
        for bank in 0..banks {
            let is_bank = (banks > 1).then(|| if bank == 0 { !slice("word", 0, 1) } else { slice("word", 0, 1) });
            let instance = Instance::new("ob_memory", format!("{result}_bank{bank}"))
                .number("W", bits / banks)
                .number("A", address_bits)
                .namesakes(["clk"])
                .port("enable", self.enable(number))
                .port("write", Expr::all([wire("write"), is_addressed.clone()].into_iter().chain(is_bank)))
                .port("write_at", slice("word", banks - 1, address_bits))
                .port("data", slice("data", 0, bits / banks))
                .port("read_at", position.clone())
                .port("result", slice(result, 32 * bank, bits / banks));
            self.module.add(instance);
        }
    }

    /// Logic, followed by a register for each step of its latency.
    fn pipeline(&mut self, number: usize, name: &str, latency: i64) {
        let node = &self.nodes[number];
        let bits = node.range.bits();
        let mut value = match &node.kind {
            Kind::Unit(unit) => {
                let next = format!("{name}_next");
                self.unit(number, unit, &next);
                wire(next)
            }
            _ => self.expression(number),
        };
        for stage in 1..latency {
            let staged = format!("{name}_stage{stage}");
            self.stage(&staged, bits, value);
            value = wire(staged);
        }
        if latency == 0 { self.module.define(name, bits, value) } else { self.stage(name, bits, value) }
    }

    /// `delays` are those of its taps, in order.
    pub fn node(&mut self, number: usize, delays: &[i64]) {
        let (node, name) = (&self.nodes[number], self.name(number, 0));
        let (bits, latency) = (node.range.bits(), self.timing.latency(self.nodes, number));
        match &node.kind {
            Kind::Forward => self.module.declare(&name, bits),
            Kind::Read(memory) => self.read(number, *memory, &name),
            Kind::Unit(unit) if unit.latency > 0 || latency == 0 => self.unit(number, unit, &name),
            _ => self.pipeline(number, &name, latency),
        }
        for (shorter, delay) in [0].iter().chain(delays).zip(delays) {
            let (from, to) = (wire(self.name(number, *shorter)), self.name(number, *delay));
            if delay - shorter == 1 {
                self.stage(&to, bits, from);
                continue;
            }
            self.module.declare(&to, bits);
            let line = Instance::new("ob_delay", format!("{to}_line"))
                .number("W", bits)
                .number("N", (delay - shorter) as u64)
                .namesakes(["clk"])
                .port("enable", wire("step"))
                .port("a", from)
                .port("result", wire(to));
            self.module.add(line);
        }
    }

    pub fn close_loop(&mut self, number: usize) {
        let value = self.expression(number);
        self.module.assign(&self.name(number, 0), value);
    }
}
