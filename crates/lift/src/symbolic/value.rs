//! The graph of values. A value is up to eight bytes with no type, or a truth value, whose size is zero.

use outboard_ir::{Cond, Index, Op, Type};
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Val(usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Constant(u64),
    /// Equal to the index, modulo the value's width.
    Int(Index),
    Test(Cond),
    /// What the state held at this offset when the nest was entered.
    Entry(i64),
    /// Memory at the value's place.
    Load(Index),
    /// `ty` is the last operand's. Where `when` is false, the operation is not executed.
    Op {
        op: Op,
        ty: Type,
        result: Type,
        args: Vec<Val>,
        when: Option<Val>,
    },
    Call {
        name: String,
        address: Index,
        ty: Type,
        args: Vec<Val>,
        when: Option<Val>,
    },
    /// Memory at an address that is data.
    Gather {
        address: Val,
        when: Option<Val>,
    },
    /// Where this truth value holds, the original takes a path that the kernel lacks.
    Escape(Val),
    /// Low part first.
    Concat(Vec<Val>),
    /// The bytes of a value from this one on.
    Part(Val, usize),
    Choice(Cond, Val, Val),
    /// What the state holds at this offset at the top of a loop's body.
    Phi {
        scope: usize,
        offset: i64,
    },
    /// A value from the iteration in which its loop takes this exit.
    Exit(usize, Val),
    /// A register that the ABI lets a call destroy.
    Clobbered,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub size: usize,
    pub kind: Kind,
    pub place: usize,
}

#[derive(Default)]
pub struct Values {
    nodes: Vec<Node>,
    known: HashMap<Node, Val>,
    /// The value that each part was last cut from.
    cut_from: HashMap<Val, Val>,
    /// The place that new values belong to.
    pub now: usize,
    /// Predicates of one comparison instruction, mapped to the one that stands for its exception flag.
    pub same_effect: HashMap<Val, Val>,
}

pub fn integer_type(size: usize) -> Type {
    Type::integer(size).unwrap_or(Type::Bool)
}

impl std::ops::Index<Val> for Values {
    type Output = Node;
    fn index(&self, value: Val) -> &Node {
        &self.nodes[value.0]
    }
}

impl Values {
    pub fn make(&mut self, size: usize, kind: Kind) -> Val {
        let timeless = matches!(kind, Kind::Constant(_) | Kind::Entry(_) | Kind::Clobbered);
        let node = Node { size, kind, place: if timeless { 0 } else { self.now } };
        *self.known.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            Val(self.nodes.len() - 1)
        })
    }

    /// Runs `make` as if at `place`.
    pub fn at<T>(&mut self, place: usize, make: impl FnOnce(&mut Self) -> T) -> T {
        let now = std::mem::replace(&mut self.now, place);
        let made = make(self);
        self.now = now;
        made
    }

    pub fn constant(&mut self, size: usize, bits: u64) -> Val {
        self.make(size, Kind::Constant(bits & integer_type(size).mask()))
    }

    pub fn int(&mut self, size: usize, index: Index) -> Val {
        match index.as_constant() {
            Some(constant) => self.constant(size, constant as u64),
            None => self.make(size, Kind::Int(wrapped(index, size))),
        }
    }

    pub fn test(&mut self, cond: Cond) -> Val {
        match cond.as_constant() {
            Some(holds) => self.constant(0, holds.into()),
            None => self.make(0, Kind::Test(cond)),
        }
    }

    pub fn bits(&self, value: Val) -> Option<u64> {
        if let Kind::Constant(bits) = self[value].kind { Some(bits) } else { None }
    }

    /// The arguments of `value`, if it is this operation on integers or truth values. Floats obey other laws.
    pub fn args_of(&self, value: Val, wanted: Op) -> Option<&[Val]> {
        match &self[value].kind {
            Kind::Op { op, ty, args, .. } if *op == wanted && !ty.is_float() => Some(args),
            _ => None,
        }
    }

    /// The truth value that `value` widens with `extension`.
    pub fn widened_truth(&self, value: Val, extension: Op) -> Option<Val> {
        self.args_of(value, extension).map(|args| args[0]).filter(|arg| self[*arg].size == 0)
    }

    /// The values that this one is computed from, within one iteration.
    pub fn operands(&self, value: Val) -> Vec<Val> {
        match &self[value].kind {
            Kind::Op { args, when, .. } | Kind::Call { args, when, .. } => args.iter().chain(when).copied().collect(),
            Kind::Gather { address, when } => [address].into_iter().chain(when).copied().collect(),
            Kind::Concat(parts) => parts.clone(),
            Kind::Part(whole, _) | Kind::Exit(_, whole) | Kind::Escape(whole) => vec![*whole],
            Kind::Choice(_, yes, no) => vec![*yes, *no],
            _ => Vec::new(),
        }
    }

    pub fn extract(&mut self, value: Val, offset: usize, size: usize) -> Val {
        let whole = self[value].size;
        if size == whole {
            return value;
        }
        let kind = self[value].kind.clone();
        let part = self.at(self[value].place, |values| match kind {
            Kind::Constant(bits) => values.constant(size, bits >> (8 * offset)),
            Kind::Int(index) if offset == 0 => values.int(size, index),
            Kind::Entry(start) => values.make(size, Kind::Entry(start + offset as i64)),
            Kind::Load(address) => values.make(size, Kind::Load(address + offset as i64)),
            Kind::Phi { scope, offset: start } => values.make(size, Kind::Phi { scope, offset: start + offset as i64 }),
            Kind::Clobbered => values.make(size, Kind::Clobbered),
            Kind::Part(of, start) => values.extract(of, start + offset, size),
            Kind::Exit(exit, inner) => {
                let inner = values.extract(inner, offset, size);
                values.exit(exit, inner)
            }
            Kind::Choice(cond, yes, no) => {
                let [yes, no] = [yes, no].map(|arm| values.extract(arm, offset, size));
                values.choice(&cond, yes, no)
            }
            Kind::Concat(parts) => {
                let (mut start, mut taken) = (0, Vec::new());
                for part in parts {
                    let end = start + values[part].size;
                    let (from, to) = (offset.max(start), (offset + size).min(end));
                    taken.extend(values.slices(part, from - start, to.saturating_sub(from)));
                    start = end;
                }
                values.concat(taken)
            }
            Kind::Op { op: Op::Select, args, .. } => {
                let [yes, no] = [args[1], args[2]].map(|arm| values.extract(arm, offset, size));
                values.select(args[0], yes, no)
            }
            Kind::Op { op: op @ (Op::And | Op::Or | Op::Xor | Op::Not), args, .. } => {
                let args: Vec<Val> = args.iter().map(|arg| values.extract(*arg, offset, size)).collect();
                values.op(op, &args)
            }
            Kind::Op { op: op @ (Op::SignExtend | Op::ZeroExtend), args, .. } => match values[args[0]].size {
                narrow if offset + size <= narrow => values.extract(args[0], offset, size),
                narrow if offset == 0 || narrow == 0 && op == Op::SignExtend => values.extend(op, args[0], size),
                narrow if offset >= narrow && op == Op::ZeroExtend => values.constant(size, 0),
                _ => values.make(size, Kind::Part(value, offset)),
            },
            _ => values.make(size, Kind::Part(value, offset)),
        });
        self.cut_from.insert(part, value);
        part
    }

    /// `len` bytes of a value, in parts whose sizes are powers of two.
    pub fn slices(&mut self, value: Val, mut offset: usize, len: usize) -> Vec<Val> {
        let (end, mut parts) = (offset + len, Vec::new());
        while offset < end {
            let size = 1 << (end - offset).ilog2().min((offset | 8).trailing_zeros());
            parts.push(self.extract(value, offset, size));
            offset += size;
        }
        parts
    }

    pub fn concat(&mut self, parts: Vec<Val>) -> Val {
        let flat = |part: Val| if let Kind::Concat(inner) = &self[part].kind { inner.clone() } else { vec![part] };
        let parts: Vec<Val> = parts.into_iter().flat_map(flat).collect();
        if let [only] = parts[..] {
            return only;
        }
        let size = parts.iter().map(|part| self[*part].size).sum();
        if let Some(whole) = self.rejoin(&parts, size) {
            return whole;
        }
        let place = parts.iter().map(|part| self[*part].place).max().unwrap_or(0);
        self.at(place, |values| values.make(size, Kind::Concat(parts)))
    }

    /// The one value that `parts` were cut from, if there is one.
    fn rejoin(&mut self, parts: &[Val], size: usize) -> Option<Val> {
        if let Some(bits) =
            parts.iter().rev().try_fold(0u64, |high, p| Some(high << (8 * self[*p].size) | self.bits(*p)?))
        {
            return Some(self.constant(size, bits));
        }
        let first = self[parts[0]].clone();
        let whole = match first.kind {
            kind @ (Kind::Entry(_) | Kind::Load(_) | Kind::Phi { .. } | Kind::Clobbered) => {
                self.at(first.place, |values| values.make(size, kind))
            }
            _ => {
                let wholes = parts.iter().rev().filter_map(|part| self.cut_from.get(part));
                wholes
                    .copied()
                    .find(|whole| self[*whole].size == size && !matches!(self[*whole].kind, Kind::Concat(_)))?
            }
        };
        let mut offset = 0;
        for part in parts {
            let size = self[*part].size;
            if self.extract(whole, offset, size) != *part {
                return None;
            }
            offset += size;
        }
        Some(whole)
    }

    pub fn exit(&mut self, exit: usize, inner: Val) -> Val {
        if self[inner].place == 0 { inner } else { self.make(self[inner].size, Kind::Exit(exit, inner)) }
    }

    /// What a join of two paths gives, if it needs no choice. A clobbered register may hold anything.
    fn same(&self, yes: Val, no: Val) -> Option<Val> {
        match (&self[yes].kind, &self[no].kind) {
            (_, Kind::Clobbered) => Some(yes),
            (Kind::Clobbered, _) => Some(no),
            (Kind::Int(a), Kind::Int(b)) if a == b => Some(yes),
            _ => (yes == no).then_some(yes),
        }
    }

    pub fn choice(&mut self, cond: &Cond, yes: Val, no: Val) -> Val {
        let decided = cond.as_constant().map(|holds| if holds { yes } else { no });
        decided.or(self.same(yes, no)).unwrap_or_else(|| self.make(self[yes].size, Kind::Choice(cond.clone(), yes, no)))
    }

    pub fn select(&mut self, truth: Val, yes: Val, no: Val) -> Val {
        match (self[truth].kind.clone(), self.same(yes, no)) {
            (_, Some(same)) => same,
            (Kind::Constant(bits), _) => [no, yes][bits as usize],
            (Kind::Test(cond), _) => self.choice(&cond, yes, no),
            (Kind::Op { op: Op::Not, args, .. }, _) => self.select(args[0], no, yes),
            _ => self.plain(Op::Select, integer_type(self[yes].size), &[truth, yes, no]),
        }
    }

    pub fn extend(&mut self, op: Op, value: Val, size: usize) -> Val {
        if self[value].size == size { value } else { self.plain(op, integer_type(size), &[value]) }
    }

    pub fn not(&mut self, value: Val) -> Val {
        self.op(Op::Not, &[value])
    }

    /// An integer or truth operation on data.
    pub fn op(&mut self, op: Op, args: &[Val]) -> Val {
        let size = self[args[0]].size;
        let simpler = match args {
            [only] if op == Op::Not => self.negate(*only),
            [a, b] if matches!(op, Op::And | Op::Or | Op::Xor) => {
                self.bitwise(op, *a, *b).or_else(|| self.bitwise(op, *b, *a))
            }
            _ => None,
        };
        simpler.unwrap_or_else(|| self.plain(op, integer_type(if op.is_comparison() { 0 } else { size }), args))
    }

    fn plain(&mut self, op: Op, result: Type, args: &[Val]) -> Val {
        let ty = integer_type(self[args[args.len() - 1]].size);
        let size = if result == Type::Bool { 0 } else { result.bytes() };
        match args.iter().map(|arg| self.bits(*arg)).collect::<Option<Vec<u64>>>() {
            Some(bits) => self.constant(size, op.eval(ty, result, &bits)),
            None => self.make(size, Kind::Op { op, ty, result, args: args.to_vec(), when: None }),
        }
    }

    fn negate(&mut self, value: Val) -> Option<Val> {
        if let Kind::Test(cond) = &self[value].kind {
            return Some(self.test(cond.negated()));
        }
        if let Some(truth) = self.widened_truth(value, Op::SignExtend) {
            let opposite = self.not(truth);
            return Some(self.extend(Op::SignExtend, opposite, self[value].size));
        }
        self.args_of(value, Op::Not).map(|args| args[0])
    }

    /// Sees through the masks with which vector code selects. Called for both orders of the operands.
    fn bitwise(&mut self, op: Op, a: Val, b: Val) -> Option<Val> {
        let size = self[a].size;
        let (zero, ones) = (self.constant(size, 0), self.constant(size, u64::MAX));
        match op {
            Op::Xor if a == b => return Some(zero),
            Op::Xor if a == ones => return Some(self.not(b)),
            Op::And if a == ones || a == b => return Some(b),
            Op::Or | Op::Xor if a == zero || a == b => return Some(b),
            Op::And | Op::Or if a == zero || a == ones => return Some(a),
            _ => {}
        }
        if let (Kind::Test(x), Kind::Test(y), Op::And | Op::Or) = (&self[a].kind, &self[b].kind, op) {
            let both = [x.clone(), y.clone()];
            return Some(self.test(if op == Op::And { Cond::all(both) } else { Cond::any(both) }));
        }
        for (extension, set) in [(Op::SignExtend, ones), (Op::ZeroExtend, self.constant(size, 1))] {
            let other = if b == set { Some(self.constant(0, 1)) } else { self.widened_truth(b, extension) };
            if let (Some(x), Some(y)) = (self.widened_truth(a, extension), other) {
                let truth = self.op(op, &[x, y]);
                return Some(self.extend(extension, truth, size));
            }
        }
        if let (Op::And, Some(truth)) = (op, self.widened_truth(a, Op::SignExtend)) {
            return Some(self.select(truth, b, zero));
        }
        if let (Op::Or, Some(&[p, yes, none]), Some(&[q, nothing, no])) =
            (op, self.args_of(a, Op::Select), self.args_of(b, Op::Select))
            && (p, none, nothing) == (q, zero, zero)
        {
            return Some(self.select(p, yes, no));
        }
        let Kind::Concat(parts) = self[a].kind.clone() else { return None };
        let mut offset = 0;
        let each = parts.into_iter().map(|part| {
            let other = self.extract(b, offset, self[part].size);
            offset += self[part].size;
            self.op(op, &[part, other])
        });
        let parts = each.collect();
        Some(self.concat(parts))
    }
}

/// The same index modulo the width, with its constant in the signed range.
pub fn wrapped(index: Index, size: usize) -> Index {
    let constant = index.constant();
    index + integer_type(size).signed(constant as u64).wrapping_sub(constant)
}
