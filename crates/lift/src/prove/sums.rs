//! Pointers that start from data, as into a row that a table picks. They still step and compare as indices do.

use super::Prover;
use super::value::Val;
use crate::stop::Lifting;
use outboard_ir::{Index, Op};
use outboard_isl::Set;
use std::collections::BTreeMap;

const MAX_TERMS: usize = 16;

/// Eight bytes, as multiples of values that are data, plus an index.
#[derive(Default)]
pub struct Sum {
    pub data: BTreeMap<Val, i64>,
    pub index: Index,
}

impl Prover<'_> {
    /// Adds up `terms`, each a value and its factor.
    pub fn sum(&mut self, mut terms: Vec<(Val, i64)>, domain: &Set) -> Lifting<Sum> {
        let (mut sum, mut budget) = (Sum::default(), MAX_TERMS);
        terms.reverse();
        while let Some((term, factor)) = terms.pop() {
            if let Some(index) = self.index_of(term, domain)? {
                sum.index = sum.index + index * factor;
                continue;
            }
            let args = |op: Op| self.values.args_of(term, op).filter(|_| budget > 0).map(|args| (args[0], args[1]));
            let small = |value: Val| self.values.bits(value).filter(|bits| *bits < 1 << 16).map(|bits| bits as i64);
            let parts = match (args(Op::Add), args(Op::Sub), args(Op::Mul), args(Op::Shl)) {
                (Some((a, b)), ..) => vec![(a, 1), (b, 1)],
                (_, Some((a, b)), ..) => vec![(a, 1), (b, -1)],
                (.., Some((a, b)), _) if let Some(times) = small(b) => vec![(a, times)],
                (.., Some((a, b))) if let Some(count @ ..16) = small(b) => vec![(a, 1 << count)],
                _ => {
                    let known = sum.data.entry(term).or_default();
                    *known = known.wrapping_add(factor);
                    continue;
                }
            };
            terms.extend(parts.into_iter().map(|(part, times)| (part, factor.wrapping_mul(times))));
            budget -= 1;
        }
        sum.data.retain(|_, factor| *factor != 0);
        Ok(sum)
    }

    /// `to - from` as an index, for pointers whose data cancels.
    pub(super) fn distance(&mut self, from: Val, to: Val, domain: &Set) -> Lifting<Option<Index>> {
        if !self.hints.row_tables || self.values[from].size != 8 || self.scope == 0 {
            return Ok(None);
        }
        let difference = |prover: &mut Self| prover.sum(vec![(to, 1), (from, -1)], domain);
        let sum = self.attempt(difference, |sum| sum.data.is_empty())?;
        Ok(sum.data.is_empty().then_some(sum.index))
    }
}
