//! Integer arithmetic that stays affine where it can, and becomes data where it cannot.

use super::indices::Affine;
use crate::stop::Lifting;
use crate::symbolic::value::{Val, integer_type};
use crate::symbolic::vars::{has_counters, split_delta};
use outboard_ir::{Index, Op};
use outboard_isl::Set;
use std::collections::BTreeMap;

/// A judgement, as is the next: larger factors and shifts belong to hashes and to division by reciprocals, which the
/// solver is slow on.
const MAX_FACTOR: u64 = 1 << 40;
const MAX_SHIFT: u64 = 12;
/// Below this, a sum of addresses is taken for a length. Linux puts stacks, mappings and position-independent programs
/// far above it.
const LOWEST_POINTER: i64 = 1 << 32;
/// The most operations that are taken apart in one sum. A judgement: an address has a few for each dimension.
const MAX_TERMS: usize = 16;

/// A pointer that starts from data, as into a row that a table picks: multiples of values that are data, plus an index.
/// It still steps and compares as an index does.
#[derive(Default)]
pub struct Sum {
    pub data: BTreeMap<Val, i64>,
    pub index: Index,
}

impl Affine<'_, '_> {
    /// Any integer operation but a comparison.
    pub fn arithmetic(&mut self, op: Op, a: Val, b: Val, domain: &Set) -> Lifting<Val> {
        let as_data = self.values.op(op, &[a, b]);
        let is_truth =
            |value| [Op::SignExtend, Op::ZeroExtend].iter().any(|e| self.values.widened_truth(value, *e).is_some());
        if self.is_data(a)
            || self.is_data(b)
            || self.values.bits(as_data).is_some()
            || [a, b].contains(&as_data)
            || is_truth(as_data)
        {
            return Ok(as_data);
        }
        let index = match op {
            Op::Add | Op::Sub => match (self.index_of(a, domain)?, self.index_of(b, domain)?) {
                (Some(x), Some(y)) => Some(if op == Op::Add { x + y } else { x - y }),
                _ => None,
            },
            _ => self.attempt(|affine| affine.non_linear(op, a, b, domain), Option::is_some)?,
        };
        let tame = index.filter(|index| index.terms().iter().all(|(_, factor)| factor.unsigned_abs() <= MAX_FACTOR));
        Ok(tame.map_or(as_data, |index| self.values.int(self.values[a].size, index)))
    }

    fn non_linear(&mut self, op: Op, a: Val, b: Val, domain: &Set) -> Lifting<Option<Index>> {
        let ty = integer_type(self.values[a].size);
        let (Some(x), Some(y)) = (self.index_of(a, domain)?, self.index_of(b, domain)?) else { return Ok(None) };
        if matches!(op, Op::Min | Op::Max) {
            let (Some(x), Some(y)) = (self.resolved(a, domain)?, self.resolved(b, domain)?) else { return Ok(None) };
            return Ok(Some(domain.simplify(&if op == Op::Min {
                Index::least([x, y])
            } else {
                Index::greatest([x, y])
            })));
        }
        // The operand that is most nearly constant is the one to pin.
        let motion = |index: &Index| {
            let (plain, delta) = split_delta(index);
            let variation = self.facts.variation(&delta);
            let each_iteration = variation[variation.len() - 1] != 0;
            (
                has_counters(index),
                each_iteration,
                plain.as_constant().is_none() || !self.facts.is_steady(&delta),
                !delta.terms().is_empty(),
            )
        };
        let (a, x, y) = if op.is_commutative(ty) && motion(&x) < motion(&y) { (b, y, x) } else { (a, x, y) };
        let Some(constant) = self.facts.pin(&y)?.map(|constant| ty.signed(constant as u64)) else { return Ok(None) };
        let count = constant as u64 % u64::from(ty.bits());
        let index = match op {
            Op::Mul => x * constant,
            Op::Shl => x * (1 << count),
            Op::Xor if constant == -1 => -x - 1,
            Op::And | Op::Or | Op::Xor if self.facts.is_address_like(&x) && x.constant() >= LOWEST_POINTER => {
                return Ok(self.aligned(op, &x, constant));
            }
            _ => {
                let Some(x) = self.resolved(a, domain)? else { return Ok(None) };
                if let Some(bits) = x.as_constant() {
                    return Ok(Some(
                        ty.signed(op.eval(ty, ty, &[bits as u64 & ty.mask(), constant as u64 & ty.mask()])).into(),
                    ));
                }
                let negative = |set: i64| Index::choose(x.clone().at_least(0), 0.into(), set.into());
                let index = match op {
                    Op::Sar | Op::Shr if count == u64::from(ty.bits()) - 1 => {
                        negative(if op == Op::Sar { -1 } else { 1 })
                    }
                    Op::Sar if count <= MAX_SHIFT => x.floor_div(1 << count),
                    Op::Shr if count <= MAX_SHIFT => match self.unsigned(a, domain)? {
                        Some(x) => x.floor_div(1 << count),
                        None => return Ok(None),
                    },
                    Op::And | Op::Or | Op::Xor => match self.masked(&x, constant, domain)? {
                        Some(common) if op == Op::And => common,
                        Some(common) => x + constant - common * if op == Op::Or { 1 } else { 2 },
                        None => return Ok(None),
                    },
                    _ => return Ok(None),
                };
                domain.simplify(&index)
            }
        };
        Ok(Some(index))
    }

    /// `x & mask`, for a mask of one run of ones.
    fn masked(&mut self, x: &Index, mask: i64, domain: &Set) -> Lifting<Option<Index>> {
        let low = mask.trailing_zeros();
        let above = (mask >> low.min(63)).wrapping_add(1) as u64;
        if u64::from(low) > MAX_SHIFT || above != 0 && !above.is_power_of_two() {
            return Ok(None);
        }
        let high = low + above.trailing_zeros();
        let kept = if above == 0 {
            x.clone()
        } else if u64::from(high) <= MAX_SHIFT {
            x.clone().modulo(1 << high)
        } else if self.stays_within(x, 0, (1 << high.min(62)) - 1, domain)? {
            x.clone()
        } else {
            return Ok(None);
        };
        Ok(Some(kept - x.clone().modulo(1 << low)))
    }

    /// The low bits of an address are known once the guard keeps its alignment.
    fn aligned(&mut self, op: Op, address: &Index, mask: i64) -> Option<Index> {
        let unit = if mask < 0 { mask.wrapping_neg() } else { mask.wrapping_add(1) };
        if op != Op::And || !(1..=1 << MAX_SHIFT).contains(&unit) || unit.count_ones() != 1 {
            return None;
        }
        let (plain, delta) = split_delta(address);
        self.facts.assume(delta.modulo(unit).equals(0));
        Some(if mask < 0 { address.clone() - plain.modulo(unit) } else { plain.modulo(unit) })
    }

    /// The quotient and remainder of a signed division.
    pub fn divide(&mut self, a: Val, b: Val, domain: &Set) -> Lifting<Option<(Val, Val)>> {
        // Only a divisor that is known cannot trap.
        let Some(divisor) = self.index_of(b, domain)? else { return Ok(None) };
        let size = self.values[a].size;
        let divisor = self.facts.pin(&divisor)?.map(|divisor| integer_type(size).signed(divisor as u64));
        let Some(divisor @ (..-1 | 1..)) = divisor else { return Ok(None) };
        let b = self.values.constant(size, divisor as u64);
        Ok(Some((self.arithmetic(Op::Div, a, b, domain)?, self.arithmetic(Op::Rem, a, b, domain)?)))
    }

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
    pub fn distance(&mut self, from: Val, to: Val, domain: &Set) -> Lifting<Option<Index>> {
        if !self.hints.row_tables || self.values[from].size != 8 || self.loops.current == 0 {
            return Ok(None);
        }
        let difference = |affine: &mut Self| affine.sum(vec![(to, 1), (from, -1)], domain);
        let sum = self.attempt(difference, |sum| sum.data.is_empty())?;
        Ok(sum.data.is_empty().then_some(sum.index))
    }
}
