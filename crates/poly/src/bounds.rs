//! Loop bounds from constraints.

use outboard_ir::{Cond, Index};

/// Inclusive limits on one variable: it is at least every `lower` and at most every `upper`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bounds {
    pub lower: Vec<Index>,
    pub upper: Vec<Index>,
}

impl Bounds {
    /// The limits that `constraints` put on `var`.
    pub fn of(constraints: impl IntoIterator<Item = Cond>, var: usize) -> Bounds {
        let (bounds, _others) = Bounds::solve(constraints, var);
        bounds
    }

    /// Solves `constraints` for `var`. Also returns those that do not bound it.
    pub fn solve(constraints: impl IntoIterator<Item = Cond>, var: usize) -> (Bounds, Vec<Cond>) {
        let (mut bounds, mut rest) = (Bounds::default(), Vec::new());
        for constraint in constraints {
            match &constraint {
                Cond::NonNegative(index) if index.slope(var).is_some_and(|slope| slope != 0) => bounds.add(index, var),
                Cond::Zero(index) if index.slope(var).is_some_and(|slope| slope != 0) => {
                    bounds.add(index, var);
                    bounds.add(&-index.clone(), var);
                }
                _ => rest.push(constraint),
            }
        }
        (bounds, rest)
    }

    fn add(&mut self, non_negative: &Index, var: usize) {
        let factor = non_negative.factor(var);
        let rest = non_negative.clone() - Index::var(var) * factor;
        if factor > 0 {
            self.lower.push((-rest).ceil_div(factor));
        } else {
            self.upper.push(rest.floor_div(-factor));
        }
    }

    pub fn is_finite(&self) -> bool {
        !self.lower.is_empty() && !self.upper.is_empty()
    }

    pub fn first(&self) -> Index {
        Index::greatest(self.lower.iter().cloned())
    }

    pub fn last(&self) -> Index {
        Index::least(self.upper.iter().cloned())
    }

    /// What holds of `var` inside the bounds.
    pub fn constraints(&self, var: usize) -> Cond {
        let from = self.lower.iter().map(|lower| Index::var(var).at_least(lower.clone()));
        Cond::all(from.chain(self.upper.iter().map(|upper| Index::var(var).at_most(upper.clone()))))
    }
}

/// Bounds that cover each of the finite `parts`.
pub fn hull_of(parts: &[Bounds]) -> Bounds {
    let lower = cover(parts.iter().map(|part| &part.lower[..]).collect(), 1);
    Bounds { lower, upper: cover(parts.iter().map(|part| &part.upper[..]).collect(), -1) }
}

/// Limits that all sides share, up to a constant, come out plainly. The others need a minimum of maxima.
fn cover(sides: Vec<&[Index]>, sign: i64) -> Vec<Index> {
    type Pick = fn(Vec<Index>) -> Index;
    let (loosest, tightest): (Pick, Pick) =
        if sign > 0 { (Index::least, Index::greatest) } else { (Index::greatest, Index::least) };
    let alike = |side: &[Index], limit: &Index| side.iter().find(|other| other.terms() == limit.terms()).cloned();
    let shared = |limit: &Index| sides.iter().map(|side| alike(side, limit)).collect::<Option<Vec<_>>>().map(loosest);
    let mut limits: Vec<Index> = sides[0].iter().filter_map(shared).collect();
    if sides.iter().all(|side| side.iter().any(|limit| shared(limit).is_none())) {
        limits.push(loosest(sides.iter().map(|side| tightest(side.to_vec())).collect()));
    }
    limits
}
