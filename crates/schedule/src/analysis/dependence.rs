//! Pairs of instances that touch one cell and must keep their order.

use super::piece::{Binding, OWN, Piece, second};
use super::solver::{both_feasible, is_feasible};
use outboard_ir::{Access, Atom, Cond, Index, NodeId, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hazard {
    /// The later instance reads, in this node, what the earlier one wrote.
    Flow(NodeId),
    Overwrite,
    ReadThenWrite,
}

#[derive(Clone)]
pub struct Dependence {
    pub from: usize,
    pub to: usize,
    pub array: usize,
    pub hazard: Hazard,
    /// Over the earlier instance's dimensions, and the [`second`] ones of the later.
    pub cond: Cond,
}

/// Each load with its node, and then the store, which has none.
fn accesses(piece: &Piece) -> Vec<(Option<NodeId>, &Access)> {
    let loads = piece.statement.nodes.iter().enumerate().filter_map(|(id, node)| match &node.value {
        Value::Load(access) => Some((Some(id), access)),
        _ => None,
    });
    loads.chain(piece.statement.target.iter().map(|target| (None, target))).collect()
}

/// The ways in which `a` can come before `b`, one for each loop that they share.
fn orders(a: &Piece, b: &Piece) -> Vec<Cond> {
    let (mut orders, mut same) = (Vec::new(), Vec::new());
    for (x, y) in a.time.iter().zip(&b.time) {
        let y = y.substitute(&second);
        orders.push(Cond::all(same.iter().cloned().chain([x.clone().at_most(y.clone() - 1)])));
        same.push(x.clone().equals(y));
    }
    orders.retain(|order| order.as_constant() != Some(false));
    orders
}

pub fn find(pieces: &[Piece]) -> Vec<Dependence> {
    let mut found = Vec::new();
    for (a, b) in pieces.iter().flat_map(|a| pieces.iter().map(move |b| (a, b))) {
        let (orders, domains) = (orders(a, b), Cond::all([a.domain(), b.domain().substitute(&second)]));
        for ((read_first, x), (read_second, y)) in
            accesses(a).into_iter().flat_map(|x| accesses(b).into_iter().map(move |y| (x, y)))
        {
            let hazard = match (read_first, read_second) {
                _ if x.array != y.array => continue,
                (None, None) => Hazard::Overwrite,
                (None, Some(node)) => Hazard::Flow(node),
                // Reading the cell that is then written is ordered by that write.
                (Some(_), None) if a.statement.target.as_ref() != Some(x) => Hazard::ReadThenWrite,
                _ => continue,
            };
            // A subscript that is not affine may be anything.
            let pairs = x.subscripts.iter().zip(&y.subscripts).map(|(x, y)| x.clone().equals(y.substitute(&second)));
            let touching =
                Cond::all(pairs.filter(|same| same.is_affine_constraint() || is_simple(same)).chain([domains.clone()]));
            if orders.len() < 2 || is_feasible(&touching) {
                let each = orders.iter().map(|order| Cond::all([order.clone(), touching.clone()])).filter(is_feasible);
                found.extend(each.map(|cond| Dependence { from: a.id, to: b.id, array: x.array, hazard, cond }));
            }
        }
    }
    found
}

/// Whether an equality needs floors at most, and so stays one conjunction.
fn is_simple(cond: &Cond) -> bool {
    matches!(cond, Cond::Zero(index) if !index.any_atom(&|atom| !matches!(atom, Atom::Var(_) | Atom::Floor(..))))
}

impl Dependence {
    /// Whether some pair's rows satisfy `test`, given how far the later instance is ahead.
    pub fn has(&self, from: &Index, to: &Index, test: impl FnOnce(Index) -> Cond) -> bool {
        both_feasible(&self.cond, test(to.substitute(&second) - from.clone()))
    }

    /// Keeps the pairs that are in the same iteration of a new loop.
    pub fn bind(&mut self, from: &Binding, to: &Binding) {
        self.cond = match from {
            Binding::Replace(own, value) => self.cond.replace(*own, value),
            Binding::Require(cond) => Cond::all([self.cond.clone(), cond.clone()]),
        };
        self.cond = match to {
            Binding::Replace(own, value) => self.cond.replace(own + OWN, &value.substitute(&second)),
            Binding::Require(cond) => Cond::all([self.cond.clone(), cond.clone()]),
        };
    }
}
