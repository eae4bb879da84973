//! Whether two statements do the same thing, and whether they touch the same memory.

use super::line::Line;
use outboard_ir::{Access, Cond, Index, NodeId, Op, Statement, Value};
use outboard_isl::Set;
use std::collections::{BTreeSet, HashMap};

/// What must hold for statements to agree whose sums and products have their operands in different orders. The order
/// only decides which of two NaNs survives.
#[derive(Clone, Default)]
pub struct Swaps {
    /// These scalars are not NaNs.
    pub scalars: BTreeSet<usize>,
    /// No two different NaNs meet anywhere in the kernel.
    pub of_data: bool,
}

impl Swaps {
    pub fn include(&mut self, other: Swaps) {
        self.scalars.extend(other.scalars);
        self.of_data |= other.of_data;
    }
}

struct Matcher<'a> {
    sides: [&'a Statement; 2],
    domain: &'a Set,
    point: &'a [i64],
    may_swap_data: bool,
    known: HashMap<(NodeId, NodeId), Option<Swaps>>,
}

/// Whether the statements are the same on `domain`, and on what terms. `point` is in the domain.
pub fn same_statement(a: &Statement, b: &Statement, domain: &Set, point: &[i64], may_swap_data: bool) -> Option<Swaps> {
    let mut matcher = Matcher { sides: [a, b], domain, point, may_swap_data, known: HashMap::new() };
    let targets = match (&a.target, &b.target) {
        (Some(a), Some(b)) => matcher.access(a, b),
        (a, b) => a == b,
    };
    (targets && a.when.is_some() == b.when.is_some()).then_some(())?;
    matcher.all(a.when.zip(b.when).into_iter().chain([(a.value, b.value)]))
}

impl Matcher<'_> {
    fn index(&self, a: &Index, b: &Index) -> bool {
        a == b || a.eval(self.point) == b.eval(self.point) && self.domain.implies(&a.clone().equals(b.clone()))
    }

    fn access(&self, a: &Access, b: &Access) -> bool {
        a.array == b.array && a.subscripts.iter().zip(&b.subscripts).all(|(a, b)| self.index(a, b))
    }

    fn all(&mut self, pairs: impl Iterator<Item = (NodeId, NodeId)>) -> Option<Swaps> {
        let mut swaps = Swaps::default();
        for (left, right) in pairs {
            swaps.include(self.node(left, right)?);
        }
        Some(swaps)
    }

    fn node(&mut self, left: NodeId, right: NodeId) -> Option<Swaps> {
        if let Some(known) = self.known.get(&(left, right)) {
            return known.clone();
        }
        let (a, b) = (&self.sides[0].nodes[left], &self.sides[1].nodes[right]);
        let same = match (&a.value, &b.value) {
            _ if a.ty != b.ty || a.when.is_some() != b.when.is_some() => None,
            (Value::Load(a), Value::Load(b)) => self.access(a, b).then(Swaps::default),
            (Value::Index(a), Value::Index(b)) => self.index(a, b).then(Swaps::default),
            (Value::Index(index), Value::Constant(bits)) => {
                self.index(index, &(*bits as i64).into()).then(Swaps::default)
            }
            (x, y) if x == y => {
                let pairs = |order: [usize; 3]| {
                    a.args.iter().zip(order).map(|(arg, at)| (*arg, b.args[at])).chain(a.when.zip(b.when))
                };
                self.all(pairs([0, 1, 2])).or_else(|| {
                    let mut swaps = self.terms_of_swap(left)?;
                    swaps.include(self.all(pairs([1, 0, 2]))?);
                    Some(swaps)
                })
            }
            _ => None,
        };
        self.known.insert((left, right), same.clone());
        same
    }

    /// `None` if the node's first two operands may not change places.
    fn terms_of_swap(&self, id: NodeId) -> Option<Swaps> {
        let (nodes, mut swaps) = (&self.sides[0].nodes, Swaps::default());
        let Value::Op(op) = nodes[id].value else { return None };
        if op.is_commutative(nodes[id].ty) {
            return Some(swaps);
        }
        op.commutes_but_for_nans(nodes[id].ty).then_some(())?;
        let operands = || nodes[id].args[..2].iter().map(|arg| &nodes[*arg]);
        let is_number = operands().any(|operand| match operand.value {
            Value::Constant(bits) => !operand.ty.is_nan(bits),
            Value::Op(Op::ToFloat) => nodes[operand.args[0]].ty.is_integer(),
            _ => false,
        });
        let scalar = operands().find_map(|operand| if let Value::Scalar(n) = operand.value { Some(n) } else { None });
        match scalar {
            _ if is_number => {}
            Some(scalar) => swaps.scalars = [scalar].into(),
            None if self.may_swap_data => swaps.of_data = true,
            None => return None,
        }
        Some(swaps)
    }
}

/// When the statements touch one cell and at least one of them writes it.
pub fn collision(a: &Statement, b: &Statement) -> Cond {
    let same_cell = |(x, y): (&Access, &Access)| {
        (x.array == y.array)
            .then(|| Cond::all(x.subscripts.iter().zip(&y.subscripts).map(|(x, y)| x.clone().equals(y.clone()))))
    };
    let a_writes = a.target.iter().flat_map(|x| b.loads().chain(&b.target).map(move |y| (x, y)));
    let b_writes = b.target.iter().flat_map(|y| a.loads().map(move |x| (x, y)));
    Cond::any(a_writes.chain(b_writes).filter_map(same_cell))
}

pub fn renamed(statement: &Statement, var: usize, value: &Index) -> Statement {
    statement.substitute(&|other| if other == var { value.clone() } else { Index::var(other) })
}

/// The instances in which `moved` and `other` collide, when they share the counters before `counter`. `moved` has
/// no counter after that one, which goes to `spare`.
pub fn collisions(moved: &Line, other: &Line, counter: usize, spare: usize) -> Option<Set> {
    let cond = collision(&renamed(&moved.statement, counter, &Index::var(spare)), &other.statement);
    let set = || moved.domain.replace(counter, &Index::var(spare)).intersect(&other.domain).and(&cond);
    (cond.as_constant() != Some(false)).then(set)
}
