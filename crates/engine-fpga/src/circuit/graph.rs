//! A circuit as a graph of whole numbers, each with the range that gives its wires their width.

use crate::raster::Span;
use outboard_ir::Type;
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub least: i128,
    pub most: i128,
}

impl Interval {
    pub const TRUTH: Interval = Interval { least: 0, most: 1 };

    pub fn around(values: impl IntoIterator<Item = i128>) -> Interval {
        let widen = |own: Interval, value: i128| Interval { least: own.least.min(value), most: own.most.max(value) };
        values.into_iter().fold(Interval { least: i128::MAX, most: i128::MIN }, widen)
    }

    pub fn unsigned(bits: u32) -> Interval {
        Interval { least: 0, most: i128::MAX >> (127 - bits) }
    }

    pub fn signed(bits: u32) -> Interval {
        Interval { least: i128::MIN >> (128 - bits), most: i128::MAX >> (128 - bits) }
    }

    /// All values of the type. Those of a float are its bits.
    pub fn of(ty: Type) -> Interval {
        if ty.is_integer() { Interval::signed(ty.bits()) } else { Interval::unsigned(ty.bits()) }
    }

    pub fn ends(self) -> [i128; 2] {
        [self.least, self.most]
    }

    pub fn is_signed(self) -> bool {
        self.least < 0
    }

    pub fn is_within(self, other: Interval) -> bool {
        other.least <= self.least && self.most <= other.most
    }

    /// The width with a sign bit.
    pub fn signed_bits(self) -> u32 {
        self.ends().map(|end| 129 - (end ^ end >> 127).leading_zeros()).into_iter().max().unwrap_or(1)
    }

    pub fn bits(self) -> u32 {
        (self.signed_bits() - u32::from(!self.is_signed())).max(1)
    }
}

/// A node's value for the point that is `back` steps before the reader's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tap {
    pub node: usize,
    pub back: i64,
}

/// Points by their time, which is the row times the raster's width plus the column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Window {
    pub from: Option<i64>,
    pub until: Option<i64>,
    pub columns: Option<Span>,
}

/// An instance of a module of `rtl/`, or of a user's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unit {
    pub module: String,
    pub parameters: Vec<(&'static str, u32)>,
    pub operands: Vec<Operand>,
    /// Zero for one that has no clock.
    pub latency: i64,
    /// Whether it can stop the design with its `busy` output.
    pub may_stall: bool,
}

/// An input port of a unit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub port: char,
    pub bits: u32,
}

impl Operand {
    /// The ports are `a`, `b` and so on.
    pub fn list(widths: impl IntoIterator<Item = u32>) -> Vec<Operand> {
        ('a'..).zip(widths).map(|(port, bits)| Operand { port, bits }).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
}

/// Results are taken modulo the node's width, so an operand may be cut to that wherever only its low bits matter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Constant,
    /// A register that the host writes.
    Setting(usize),
    /// Whether the point is in one of the windows.
    During(Vec<Window>),
    /// The point's row or column, for a site whose rows begin at `first_column`.
    Coordinate {
        axis: usize,
        first_column: i64,
    },
    Input(usize),
    /// A part of its input's beat, from this bit.
    Lane(u32),
    Output(usize),
    /// It closes a cycle: its operand is made after it.
    Forward,
    Copy,
    ShiftLeft(u32),
    ShiftRight(u32),
    Binary(BinaryOp),
    ShiftLeftBy,
    ShiftRightBy,
    Less,
    Equal,
    /// Pairs of a truth and a value, and then the value for when none holds.
    Choice,
    Read(usize),
    Unit(Unit),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    pub operands: Vec<Tap>,
    pub range: Interval,
    /// The time of the first point that it is needed for.
    pub first: i64,
    /// The array that it helps to compute.
    pub label: usize,
    /// Whether it is the same at every point.
    pub is_steady: bool,
}

impl Kind {
    /// Whether it is there at any time, without a delay.
    pub fn is_timeless(&self) -> bool {
        matches!(self, Kind::Constant | Kind::Setting(_) | Kind::During(_) | Kind::Coordinate { .. })
    }

    /// In steps, outside a recurrence.
    pub fn latency(&self) -> i64 {
        match self {
            Kind::Lane(_) | Kind::Output(_) | Kind::Forward | Kind::Copy | Kind::ShiftLeft(_) | Kind::ShiftRight(_) => {
                0
            }
            Kind::Binary(BinaryOp::Mul) | Kind::Read(_) => 2,
            Kind::Unit(unit) => unit.latency.max(1),
            other => i64::from(!other.is_timeless()),
        }
    }
}

/// What makes two nodes the same.
#[derive(PartialEq, Eq, Hash)]
struct Definition {
    kind: Kind,
    operands: Vec<Tap>,
    range: Interval,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    known: HashMap<Definition, usize>,
    /// What new nodes get.
    pub first: i64,
    pub label: usize,
}

impl Graph {
    pub fn range(&self, tap: Tap) -> Interval {
        self.nodes[tap.node].range
    }

    pub fn value(&self, tap: Tap) -> Option<i128> {
        (self.nodes[tap.node].kind == Kind::Constant).then(|| self.range(tap).least)
    }

    pub fn constant(&mut self, value: i128) -> Tap {
        self.add(Kind::Constant, &[], Interval::around([value]))
    }

    pub fn earlier(&self, tap: Tap, steps: i64) -> Tap {
        let is_fixed = matches!(self.nodes[tap.node].kind, Kind::Constant | Kind::Setting(_));
        Tap { back: if is_fixed { 0 } else { tap.back + steps }, ..tap }
    }

    /// A node that is shared with no other.
    pub fn push(&mut self, kind: Kind, operands: &[Tap], range: Interval) -> Tap {
        let is_steady = match kind {
            Kind::Constant | Kind::Setting(_) => true,
            _ => !operands.is_empty() && operands.iter().all(|tap| self.nodes[tap.node].is_steady),
        };
        self.nodes.push(Node {
            kind,
            operands: operands.into(),
            range,
            first: self.first,
            label: self.label,
            is_steady,
        });
        Tap { node: self.nodes.len() - 1, back: 0 }
    }

    pub fn add(&mut self, kind: Kind, operands: &[Tap], range: Interval) -> Tap {
        let key = if range.least == range.most {
            Definition { kind: Kind::Constant, operands: Vec::new(), range }
        } else {
            Definition { kind, operands: operands.into(), range }
        };
        let node =
            self.known.get(&key).copied().unwrap_or_else(|| self.push(key.kind.clone(), &key.operands, range).node);
        self.known.insert(key, node);
        self.nodes[node].first = self.nodes[node].first.min(self.first);
        Tap { node, back: 0 }
    }

    /// The same bits, as a number in `range`.
    pub fn reinterpret(&mut self, tap: Tap, range: Interval) -> Tap {
        let unused = 128 - range.bits();
        match self.value(tap) {
            _ if self.range(tap).is_within(range) => tap,
            Some(value) if range.is_signed() => self.constant(value << unused >> unused),
            Some(value) => self.constant(value & Interval::unsigned(range.bits()).most),
            None => self.add(Kind::Copy, &[tap], range),
        }
    }

    /// The exact result. With a type, it may wrap in that.
    pub fn binary(&mut self, operator: BinaryOp, a: Tap, b: Tap, ty: Option<Type>) -> Tap {
        let (a, b) = if self.value(a).is_some() && operator != BinaryOp::Sub { (b, a) } else { (a, b) };
        let (left, right) = (self.range(a), self.range(b));
        let corners = |apply: fn(i128, i128) -> i128| {
            Interval::around(left.ends().into_iter().flat_map(|a| right.ends().map(|b| apply(a, b))))
        };
        let unsigned = || [left, right].into_iter().filter(|range| !range.is_signed());
        let mut range = match (operator, self.value(a).zip(self.value(b))) {
            (BinaryOp::Add, _) => corners(i128::saturating_add),
            (BinaryOp::Sub, _) => corners(i128::saturating_sub),
            (BinaryOp::Mul, _) => corners(i128::saturating_mul),
            (BinaryOp::And, Some((a, b))) => Interval::around([a & b]),
            (BinaryOp::Or, Some((a, b))) => Interval::around([a | b]),
            (_, Some((a, b))) => Interval::around([a ^ b]),
            (BinaryOp::And, _) if unsigned().count() > 0 => {
                Interval { least: 0, most: unsigned().fold(i128::MAX, |most, own| most.min(own.most)) }
            }
            _ if unsigned().count() == 2 => Interval::unsigned(left.bits().max(right.bits())),
            _ => Interval::signed(left.signed_bits().max(right.signed_bits())),
        };
        if let Some(ty) =
            ty.filter(|ty| !range.is_within(Interval::unsigned(ty.bits())) && !range.is_within(Interval::of(*ty)))
        {
            range = Interval::of(ty);
        }
        match (operator, self.value(b)) {
            (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Or | BinaryOp::Xor, Some(0)) | (BinaryOp::Mul, Some(1)) => a,
            (BinaryOp::Mul, Some(factor @ 2..)) if factor.count_ones() == 1 => {
                self.add(Kind::ShiftLeft(factor.ilog2()), &[a], range)
            }
            (BinaryOp::Mul, Some(-1)) => {
                let zero = self.constant(0);
                self.add(Kind::Binary(BinaryOp::Sub), &[zero, a], range)
            }
            _ => self.add(Kind::Binary(operator), &[a, b], range),
        }
    }

    /// Rounds down.
    pub fn shift_right(&mut self, tap: Tap, count: u32) -> Tap {
        let range = Interval::around(self.range(tap).ends().map(|end| end >> count));
        if count == 0 { tap } else { self.add(Kind::ShiftRight(count), &[tap], range) }
    }

    pub fn less(&mut self, a: Tap, b: Tap) -> Tap {
        let (left, right) = (self.range(a), self.range(b));
        self.add(
            Kind::Less,
            &[a, b],
            Interval::around([left.most < right.least, left.least < right.most].map(i128::from)),
        )
    }

    pub fn equal(&mut self, a: Tap, b: Tap) -> Tap {
        let (left, right) = (self.range(a), self.range(b));
        let (must, may) =
            (left == right && self.value(a).is_some(), left.least <= right.most && right.least <= left.most);
        self.add(Kind::Equal, &[a, b], Interval::around([must, may].map(i128::from)))
    }

    /// The value of the first case that holds. `range` is what the caller knows beyond the values' own ranges.
    pub fn choose(&mut self, cases: &[(Tap, Tap)], mut otherwise: Tap, range: Option<Interval>) -> Tap {
        let mut open: Vec<[Tap; 2]> = Vec::new();
        for (truth, value) in cases.iter().rev() {
            match self.value(*truth) {
                Some(0) => {}
                Some(_) => {
                    open.clear();
                    otherwise = *value;
                }
                None if open.is_empty() && *value == otherwise => {}
                None => open.insert(0, [*truth, *value]),
            }
        }
        let hull =
            Interval::around(open.iter().map(|case| case[1]).chain([otherwise]).flat_map(|tap| self.range(tap).ends()));
        let operands = [open.as_flattened(), &[otherwise]].concat();
        if open.is_empty() { otherwise } else { self.add(Kind::Choice, &operands, range.unwrap_or(hull)) }
    }

    pub fn select(&mut self, truth: Tap, yes: Tap, no: Tap) -> Tap {
        self.choose(&[(truth, yes)], no, None)
    }

    pub fn extreme(&mut self, is_least: bool, a: Tap, b: Tap) -> Tap {
        let (pick, left, right) = (if is_least { i128::min } else { i128::max }, self.range(a), self.range(b));
        let range = Interval { least: pick(left.least, right.least), most: pick(left.most, right.most) };
        // A constant limit that the value can only reach needs no comparison.
        let takes_b = if is_least { self.less(b, a) } else { self.less(a, b) };
        self.choose(&[(takes_b, b)], a, Some(range))
    }

    /// Drops the nodes that no output needs.
    pub fn prune(&mut self) {
        let mut is_live = vec![false; self.nodes.len()];
        let mut wanted: Vec<usize> =
            (0..is_live.len()).filter(|at| matches!(self.nodes[*at].kind, Kind::Output(_))).collect();
        while let Some(node) = wanted.pop() {
            if !std::mem::replace(&mut is_live[node], true) {
                wanted.extend(self.nodes[node].operands.iter().map(|tap| tap.node));
            }
        }
        let renumber = |next: &mut usize, is_live: &bool| Some(std::mem::replace(next, *next + usize::from(*is_live)));
        let (numbers, mut kept): (Vec<usize>, _) = (is_live.iter().scan(0, renumber).collect(), is_live.into_iter());
        self.nodes.retain(|_| kept.next() == Some(true));
        self.nodes.iter_mut().flat_map(|node| &mut node.operands).for_each(|tap| tap.node = numbers[tap.node]);
        self.known.clear();
    }
}
