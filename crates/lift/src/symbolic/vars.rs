//! How a proof numbers the variables of its indices: parameters, the launch's count, loop counters, and inputs.
//!
//! An input's variable stands for how far that input has moved since the first snapshot. So an index is a *plain* part,
//! over parameters and counters, plus a *delta*, which is zero in the first snapshot.

use outboard_contract::vars::{INPUTS, PARAMS};
use outboard_ir::{Atom, Index};

/// After the parameters comes the number of iterations in a launch. Until that is needed, it is a spare.
pub const COUNT: usize = PARAMS;
pub const COUNTERS: usize = COUNT + 1;
/// The most loops in a nest. A judgement: it is enough for a batch of convolutions, and each further loop adds a
/// dimension to every set.
pub const MAX_DEPTH: usize = 7;
/// Leaves room for a second copy of the innermost counter.
pub const DIMS: usize = COUNTERS + MAX_DEPTH + 1;

pub fn has_counters(index: &Index) -> bool {
    index.any_var(&|var| (COUNT..INPUTS).contains(&var))
}

pub fn delta_of(index: &Index) -> Index {
    let moved = index.terms().iter().filter(|(atom, _)| matches!(atom, Atom::Var(INPUTS..)));
    moved.fold(Index::default(), |sum, (atom, factor)| sum + Index::from(atom.clone()) * *factor)
}

pub fn plain_of(index: &Index) -> Index {
    index.clone() - delta_of(index)
}

/// Splits an index into its plain part and its delta.
pub fn split_delta(index: &Index) -> (Index, Index) {
    let delta = delta_of(index);
    (index.clone() - delta.clone(), delta)
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.wrapping_abs() } else { gcd(b, a.wrapping_rem(b)) }
}
