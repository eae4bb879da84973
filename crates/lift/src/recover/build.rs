//! Turns the value that a store writes into a typed statement.

use super::homes::{Home, Homes, Overlap, Snag, Write};
use super::line::Order;
use crate::symbolic::state::cell_at;
use crate::symbolic::value::{Kind, Val, integer_type};
use crate::symbolic::vars::split_delta;
use outboard_contract::Source;
use outboard_ir::{Function, Index, Node, NodeId, Op, Statement, Type, Value};
use outboard_isl::Set;
use outboard_reason::LiftReason;
use std::collections::HashMap;

/// The longest chain of operations in a statement. A judgement: they are built by recursion, on the stack.
const MAX_DEPTH: usize = 600;

/// The kernel's scalars and functions, each with its value in terms of the inputs.
#[derive(Default)]
pub struct Leaves {
    pub scalars: Vec<(Type, Index)>,
    pub functions: Vec<(Function, Index)>,
    /// The write that has computed each call, so that no other repeats it.
    callers: HashMap<Val, Order>,
}

struct Builder<'b, 'r, 'a> {
    homes: &'b mut Homes<'r, 'a>,
    leaves: &'b mut Leaves,
    write: &'b Write,
    domain: &'b Set,
    nodes: Vec<Node>,
    built: HashMap<(Val, Type), NodeId>,
    effects: Vec<Val>,
    calls: Vec<Val>,
    depth: usize,
    /// How many gathers the present value goes into.
    in_address: usize,
}

type Built = Result<NodeId, Snag>;

pub struct Computation {
    pub statement: Statement,
    /// The operations of the original whose flags it raises, and its gathers.
    pub effects: Vec<Val>,
    /// Its calls, in the order in which it makes them.
    pub calls: Vec<Val>,
}

pub fn build(homes: &mut Homes, leaves: &mut Leaves, write: &Write, domain: &Set) -> Result<Computation, Snag> {
    let mut builder = Builder {
        homes,
        leaves,
        write,
        domain,
        nodes: Vec::new(),
        built: HashMap::new(),
        effects: Vec::new(),
        calls: Vec::new(),
        depth: 0,
        in_address: 0,
    };
    let ty = builder.float_type(write.value, 4).unwrap_or(integer_type(builder.homes.proof.values[write.value].size));
    let value = builder.value(write.value, ty)?;
    let when = builder.mask(write.when)?;
    let target = write.target.clone().map(|(array, offset)| builder.homes.access(array, offset));
    let statement = Statement { nodes: builder.nodes, value, target, when }.pruned(&[]);
    Ok(Computation { statement, effects: builder.effects, calls: builder.calls })
}

impl Builder<'_, '_, '_> {
    fn add(&mut self, node: Node) -> NodeId {
        self.nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    fn op(&mut self, op: Op, ty: Type, args: &[NodeId]) -> NodeId {
        self.add(Node { ty, value: Value::Op(op), args: args.to_vec(), when: None })
    }

    fn constant(&mut self, ty: Type, bits: u64) -> NodeId {
        self.add(Node::leaf(ty, Value::Constant(bits)))
    }

    /// The value's type if floating-point arithmetic makes it, looking through `depth` choices and sign changes.
    fn float_type(&self, value: Val, depth: usize) -> Option<Type> {
        let values = &self.homes.proof.values;
        match &values[value].kind {
            Kind::Op { result: ty, .. } | Kind::Call { ty, .. } if ty.is_float() => Some(*ty),
            Kind::Op { op: Op::Select | Op::And | Op::Xor, .. } | Kind::Choice(..)
                if depth > 0 && values[value].size > 0 =>
            {
                values.operands(value).into_iter().find_map(|operand| self.float_type(operand, depth - 1))
            }
            _ => None,
        }
    }

    fn mask(&mut self, when: Option<Val>) -> Result<Option<NodeId>, Snag> {
        when.map(|when| self.value(when, Type::Bool)).transpose()
    }

    fn value(&mut self, value: Val, ty: Type) -> Built {
        if let Some(id) = self.built.get(&(value, ty)) {
            return Ok(*id);
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(LiftReason::ExpressionTooLong.into());
        }
        // A discarded operation must run even if its result is stored somewhere.
        let is_discarded = self.write.target.is_none() && value == self.write.value;
        // An address is computed again, since a gather may rely on nothing that the kernel has stored.
        let is_recomputed = self.in_address > 0
            && !self.homes.proof.values.operands(value).is_empty()
            && !matches!(self.homes.proof.values[value].kind, Kind::Exit(..) | Kind::Choice(..));
        let home =
            if is_discarded || is_recomputed { None } else { self.homes.home(value, self.write.at, self.domain)? };
        let id = match home {
            Some(home) => self.leaf(home, ty)?,
            None => self.computed(value, ty)?,
        };
        self.depth -= 1;
        let id = if self.nodes[id].ty == ty { id } else { self.op(Op::Bitcast, ty, &[id]) };
        self.built.insert((value, ty), id);
        Ok(id)
    }

    /// Compilers keep one scalar in several registers and lanes. Those that agree become one, under a guard.
    fn scalar(&mut self, ty: Type, index: Index) -> NodeId {
        let (facts, scalars) = (&mut self.homes.proof.facts, &mut self.leaves.scalars);
        let agrees = |(other, known): &(Type, Index)| *other == ty && facts.is_steady(&(known.clone() - index.clone()));
        let found = scalars.iter().position(agrees);
        match found.map(|number| &scalars[number]) {
            Some((_, known)) => facts.assume(known.clone().equals(index)),
            None => scalars.push((ty, index)),
        }
        let number = found.unwrap_or(scalars.len() - 1);
        self.add(Node::leaf(ty, Value::Scalar(number)))
    }

    fn leaf(&mut self, home: Home, ty: Type) -> Built {
        let source = match home {
            Home::Cell(array, offset) => {
                return Ok(self.add(Node::leaf(ty, Value::Load(self.homes.access(array, offset)))));
            }
            Home::Index(index) => return self.index(&index, ty),
            Home::Fixed(value) => match self.homes.proof.values[value].kind.clone() {
                Kind::Entry(offset) => Source::Cell(cell_at(offset)),
                Kind::Load(address) => Source::Memory(address),
                _ => return Ok(self.constant(ty, self.homes.proof.values.bits(value).unwrap_or(0))),
            },
        };
        let facts = &mut self.homes.proof.facts;
        let input = facts.input(source, integer_type(ty.bytes())).ok_or(LiftReason::ExaminedMemoryUnreadable)?;
        let index = facts.value_of(input);
        Ok(self.scalar(ty, index))
    }

    fn index(&mut self, index: &Index, ty: Type) -> Built {
        let (plain, delta) = split_delta(index);
        if plain.as_constant().is_some() {
            return Ok(self.scalar(ty, index.clone()));
        }
        let facts = &mut self.homes.proof.facts;
        let wide = if facts.is_address_like(&delta) {
            let parts = [self.add(Node::leaf(Type::I64, Value::Index(plain))), self.scalar(Type::I64, delta)];
            self.op(Op::Add, Type::I64, &parts)
        } else {
            let index = facts.resolve(index)?;
            self.add(Node::leaf(Type::I64, Value::Index(index)))
        };
        Ok(if ty.bytes() == 8 { wide } else { self.op(Op::Narrow, integer_type(ty.bytes()), &[wide]) })
    }

    fn computed(&mut self, value: Val, wanted: Type) -> Built {
        let node = self.homes.proof.values[value].clone();
        let integer = integer_type(node.size);
        let is_hoisted = self.homes.proof.loops.places[node.place].scope != self.write.at.scope;
        match node.kind {
            // Computing these again would cost more than keeping them.
            Kind::Op { op: Op::Div | Op::Sqrt, .. } | Kind::Call { .. } if is_hoisted => Err(Snag::Homeless(value)),
            Kind::Op { op: Op::Select, args, .. } => {
                let args =
                    [self.value(args[0], Type::Bool)?, self.value(args[1], wanted)?, self.value(args[2], wanted)?];
                Ok(self.select(args, wanted))
            }
            Kind::Op { op, ty, result, args, when } => {
                if let Some(id) = self.sign_change(value, op, &args, wanted)? {
                    return Ok(id);
                }
                self.effects.push(self.homes.proof.values.same_effect.get(&value).copied().unwrap_or(value));
                let args = args.iter().map(|arg| self.value(*arg, ty)).collect::<Result<_, _>>()?;
                let when = self.mask(when)?;
                let id = self.add(Node { ty: result, value: Value::Op(op), args, when });
                Ok(self.as_equality(id).unwrap_or(id))
            }
            Kind::Call { name, address, ty, args, when } => {
                if *self.leaves.callers.entry(value).or_insert(self.write.at.order) != self.write.at.order {
                    return Err(Snag::Homeless(value));
                }
                self.effects.push(value);
                let name = Function::name_for(&name);
                let functions = &mut self.leaves.functions;
                let function = (Function { name, params: vec![ty; args.len()], result: ty }, address);
                let number = functions.iter().position(|known| *known == function).unwrap_or(functions.len());
                functions.extend((number == functions.len()).then_some(function));
                let args = args.iter().map(|arg| self.value(*arg, ty)).collect::<Result<_, _>>()?;
                let when = self.mask(when)?;
                self.calls.extend((!self.calls.contains(&value)).then_some(value));
                Ok(self.add(Node { ty, value: Value::Call(number), args, when }))
            }
            Kind::Gather { address, when } => {
                self.effects.push(value);
                self.in_address += 1;
                let (args, when) = (vec![self.value(address, Type::I64)?], self.mask(when)?);
                self.in_address -= 1;
                Ok(self.add(Node { ty: wanted, value: Value::Gather, args, when }))
            }
            Kind::Escape(truth) => {
                self.effects.push(value);
                let args = vec![self.value(truth, Type::Bool)?];
                Ok(self.add(Node { ty: Type::Bool, value: Value::Escape, args, when: None }))
            }
            Kind::Choice(cond, yes, no) => match self.homes.proof.facts.split(self.domain, &cond)? {
                [_, None] => self.value(yes, wanted),
                [None, _] => self.value(no, wanted),
                _ => Err(Snag::Split(cond)),
            },
            Kind::Test(cond) => match self.homes.proof.facts.split(self.domain, &cond)? {
                [Some(_), Some(_)] => Err(Snag::Split(cond)),
                [holds, _] => Ok(self.constant(Type::Bool, holds.is_some().into())),
            },
            Kind::Part(whole, offset) => self.part(whole, offset, integer),
            Kind::Phi { .. } => match self.homes.overlap(value) {
                Some(Overlap::Within(wider, offset)) => self.part(wider, offset, integer),
                Some(Overlap::Around(halves)) => self.concat(&halves, integer),
                None => Err(Snag::Homeless(value)),
            },
            Kind::Concat(parts) => self.concat(&parts, integer),
            Kind::Load(address) => {
                let regions = self.homes.regions;
                let element = regions.list[regions.region_of(node.place, &address)].element;
                if element == node.size {
                    return Err(Snag::Homeless(value));
                }
                let values = &mut self.homes.proof.values;
                let parts: Vec<Val> =
                    (0..node.size).step_by(element).map(|at| values.extract(value, at, element)).collect();
                self.concat(&parts, integer)
            }
            Kind::Clobbered => Err(LiftReason::UsesClobberedRegister.into()),
            _ => Err(Snag::Homeless(value)),
        }
    }

    fn part(&mut self, whole: Val, offset: usize, ty: Type) -> Built {
        let whole = self.value(whole, integer_type(self.homes.proof.values[whole].size))?;
        let shifted = self.shifted(Op::Shr, whole, offset);
        Ok(self.op(Op::Narrow, ty, &[shifted]))
    }

    fn shifted(&mut self, op: Op, id: NodeId, bytes: usize) -> NodeId {
        let ty = self.nodes[id].ty;
        let count = self.constant(ty, 8 * bytes as u64);
        if bytes == 0 { id } else { self.op(op, ty, &[id, count]) }
    }

    fn concat(&mut self, parts: &[Val], ty: Type) -> Built {
        let (mut offset, mut whole) = (0, None);
        for part in parts {
            let size = self.homes.proof.values[*part].size;
            if self.homes.proof.values.bits(*part) != Some(0) {
                let narrow = self.value(*part, integer_type(size))?;
                let wide = self.op(Op::ZeroExtend, ty, &[narrow]);
                let placed = self.shifted(Op::Shl, wide, offset);
                whole = Some(whole.map_or(placed, |lower| self.op(Op::Or, ty, &[lower, placed])));
            }
            offset += size;
        }
        Ok(whole.unwrap_or_else(|| self.constant(ty, 0)))
    }

    /// `fabs` and negation, which compilers write with masks.
    fn sign_change(&mut self, value: Val, op: Op, args: &[Val], wanted: Type) -> Result<Option<NodeId>, Snag> {
        let ty = Some(wanted).filter(|ty| ty.is_float()).or(self.float_type(value, 2));
        let (Some(ty), Op::And | Op::Xor) = (ty, op) else { return Ok(None) };
        let (mask, op) = if op == Op::And { (ty.mask() ^ ty.sign_bit(), Op::Abs) } else { (ty.sign_bit(), Op::Neg) };
        for (operand, other) in [(args[0], args[1]), (args[1], args[0])] {
            if self.homes.proof.invariants().pin_to(other, mask) {
                let operand = self.value(operand, ty)?;
                return Ok(Some(self.op(op, ty, &[operand])));
            }
        }
        Ok(None)
    }

    /// For logic on quiet comparisons of one `pair`, whether it holds if they are less, equal, greater or unordered.
    fn outcomes(&self, id: NodeId, pair: &mut Option<[NodeId; 2]>) -> Option<u8> {
        let node = Some(&self.nodes[id]).filter(|node| node.when.is_none() && node.ty == Type::Bool)?;
        match (&node.value, &node.args[..]) {
            (Value::Op(Op::Not), &[a]) => Some(self.outcomes(a, pair)? ^ 0b1111),
            (Value::Op(Op::And), &[a, b]) => Some(self.outcomes(a, pair)? & self.outcomes(b, pair)?),
            (Value::Op(Op::Or), &[a, b]) => Some(self.outcomes(a, pair)? | self.outcomes(b, pair)?),
            (Value::Op(op @ (Op::LtQuiet | Op::LeQuiet | Op::Eq)), &[a, b]) if self.nodes[a].ty.is_float() => {
                let less = [[a, b], [b, a]].iter().position(|order| order == pair.get_or_insert([a, b]))?;
                Some(if *op == Op::Eq { 0 } else { 1 << (2 * less) } | if *op == Op::LtQuiet { 0 } else { 0b10 })
            }
            _ => None,
        }
    }

    /// `a == b` on floats arrives as tests of two flags.
    fn as_equality(&mut self, id: NodeId) -> Option<NodeId> {
        let mut pair = None;
        let outcomes = self.outcomes(id, &mut pair).filter(|outcomes| [0b0010, 0b1101].contains(outcomes))?;
        let equal = self.op(Op::Eq, Type::Bool, &pair?);
        Some(if outcomes == 0b0010 { equal } else { self.op(Op::Not, Type::Bool, &[equal]) })
    }

    /// Scalar and vector code write minima differently, and must end up alike.
    fn select(&mut self, [truth, yes, no]: [NodeId; 3], ty: Type) -> NodeId {
        match self.nodes[truth].clone() {
            // Where denormals are read as zero, a float minimum changes them and a select does not.
            _ if ty.is_float() => self.op(Op::Select, ty, &[truth, yes, no]),
            Node { value: Value::Op(Op::Lt), args, when: None, .. } if args == [yes, no] => {
                self.op(Op::Min, ty, &[yes, no])
            }
            Node { value: Value::Op(Op::Lt), args, when: None, .. } if args == [no, yes] => {
                self.op(Op::Max, ty, &[yes, no])
            }
            _ => self.op(Op::Select, ty, &[truth, yes, no]),
        }
    }
}
