//! Whether two statements do the same thing, and whether they touch the same memory.

use super::Line;
use outboard_ir::{Access, Cond, Index, NodeId, Op, Statement, Value};
use outboard_isl::Set;
use std::collections::HashMap;

struct Matcher<'a> {
    sides: [&'a Statement; 2],
    domain: &'a Set,
    point: &'a [i64],
    known: HashMap<(NodeId, NodeId), bool>,
}

/// Whether the statements are the same on `domain`, up to the order of operands. `point` is in the domain.
pub fn same_statement(a: &Statement, b: &Statement, domain: &Set, point: &[i64]) -> bool {
    let mut matcher = Matcher { sides: [a, b], domain, point, known: HashMap::new() };
    let targets = match (&a.target, &b.target) {
        (Some(a), Some(b)) => matcher.access(a, b),
        (a, b) => a == b,
    };
    targets && matcher.optional(a.when, b.when) && matcher.node(a.value, b.value)
}

impl Matcher<'_> {
    fn index(&self, a: &Index, b: &Index) -> bool {
        a == b || a.eval(self.point) == b.eval(self.point) && self.domain.implies(&a.clone().equals(b.clone()))
    }

    fn access(&self, a: &Access, b: &Access) -> bool {
        a.array == b.array && a.subscripts.iter().zip(&b.subscripts).all(|(a, b)| self.index(a, b))
    }

    fn optional(&mut self, a: Option<NodeId>, b: Option<NodeId>) -> bool {
        a.zip(b).map_or(a == b, |(a, b)| self.node(a, b))
    }

    fn node(&mut self, left: NodeId, right: NodeId) -> bool {
        if let Some(known) = self.known.get(&(left, right)) {
            return *known;
        }
        let (a, b) = (&self.sides[0].nodes[left], &self.sides[1].nodes[right]);
        let same = a.ty == b.ty
            && match (&a.value, &b.value) {
                (Value::Load(a), Value::Load(b)) => self.access(a, b),
                (Value::Index(a), Value::Index(b)) => self.index(a, b),
                (Value::Index(index), Value::Constant(bits)) => self.index(index, &(*bits as i64).into()),
                (x, y) if x == y && self.optional(a.when, b.when) => {
                    let swaps = matches!(x, Value::Op(op) if *op == Op::Fma || op.is_commutative(a.ty));
                    let mut in_order =
                        |order: [usize; 3]| a.args.iter().zip(order).all(|(arg, at)| self.node(*arg, b.args[at]));
                    in_order([0, 1, 2]) || swaps && in_order([1, 0, 2])
                }
                _ => false,
            };
        self.known.insert((left, right), same);
        same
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
