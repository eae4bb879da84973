//! Integer arithmetic that stays affine where it can, and becomes data where it cannot.

use super::facts::split_form;
use super::state::cell_at;
use super::value::{Kind, Val, integer_type, wrapped};
use super::{COUNT, Prover};
use crate::stop::Lifting;
use outboard_contract::Source;
use outboard_contract::vars::INPUTS;
use outboard_ir::{Cond, Index, Op};
use outboard_isl::Set;

/// Larger factors and shifts belong to hashes and to division by reciprocals, which the solver is slow on.
const MAX_FACTOR: u64 = 1 << 40;
const MAX_SHIFT: u64 = 12;
/// Below this, a sum of addresses is taken for a length.
const LOWEST_POINTER: i64 = 1 << 32;

pub fn has_counters(index: &Index) -> bool {
    index.any_var(&|var| (COUNT..INPUTS).contains(&var))
}

impl Prover<'_> {
    /// An index that equals the value on `domain`, modulo the value's width.
    pub fn index_of(&mut self, value: Val, domain: &Set) -> Lifting<Option<Index>> {
        let size = self.values[value].size;
        let ty = integer_type(size);
        Ok(match self.values[value].kind.clone() {
            Kind::Constant(bits) => Some(ty.signed(bits).into()),
            Kind::Int(index) => Some(index),
            Kind::Entry(offset) => self.facts.input(Source::Cell(cell_at(offset)), ty).map(|n| self.facts.value_of(n)),
            Kind::Load(address) => self.loaded_index(value, &address)?,
            Kind::Concat(parts) => {
                for high in &parts[1..] {
                    let Some(index) = self.index_of(*high, domain)? else { return Ok(None) };
                    if self.facts.pin(&index)? != Some(0) {
                        return Ok(None);
                    }
                }
                self.unsigned(parts[0], domain)?
            }
            Kind::Part(whole, offset) => match self.index_of(whole, domain)? {
                Some(index) if offset == 0 => Some(wrapped(index, size)),
                Some(index) if !self.facts.is_address_like(&index) => {
                    let index = self.facts.resolve(&index)?;
                    self.stays_within(&index, 0, (1 << (8 * offset)) - 1, domain)?.then(Index::default)
                }
                _ => None,
            },
            Kind::Op { op: op @ (Op::SignExtend | Op::ZeroExtend), args, .. } => match &self.values[args[0]].kind {
                Kind::Test(cond) => {
                    let set = if op == Op::SignExtend { -1 } else { 1 };
                    Some(domain.simplify(&Index::choose(cond.clone(), set.into(), 0.into())))
                }
                _ if self.values[args[0]].size == 0 => None,
                _ if op == Op::SignExtend => self.signed(args[0], domain)?,
                _ => self.unsigned(args[0], domain)?,
            },
            // A register that is saved and restored around a call on one path is the same on both.
            Kind::Op { op: Op::Select, args, .. } if !self.is_data(value) => {
                let agreed = |prover: &mut Self| {
                    let (Some(yes), Some(no)) = (prover.index_of(args[1], domain)?, prover.index_of(args[2], domain)?)
                    else {
                        return Ok(None);
                    };
                    let gap = yes - no.clone();
                    let agree =
                        prover.facts.express(&split_form(&gap).1).is_some() && prover.facts.resolve(&gap)? == 0.into();
                    Ok(agree.then_some(no))
                };
                self.attempt(agreed, Option::is_some)?
            }
            Kind::Choice(..) | Kind::Exit(..) => {
                if !self.trace.indices.contains_key(&value) {
                    let index = self.joined_index(value)?;
                    self.trace.indices.insert(value, index);
                }
                self.trace.indices[&value].clone().map(|index| {
                    let (plain, form) = split_form(&index);
                    domain.simplify(&plain) + form
                })
            }
            _ => None,
        })
    }

    fn joined_index(&mut self, value: Val) -> Lifting<Option<Index>> {
        let domain = self.places[self.values[value].place].domain.clone();
        let index = match self.values[value].kind.clone() {
            Kind::Choice(cond, yes, no) => {
                let Some(yes) = self.index_of(yes, &domain.and(&cond))? else { return Ok(None) };
                let Some(no) = self.index_of(no, &domain.and(&cond.negated()))? else { return Ok(None) };
                Index::choose(cond, self.facts.resolve(&(yes - no.clone()))?, 0.into()) + no
            }
            Kind::Exit(exit, inner) => {
                let (scope, taken) = self.exits[exit].clone();
                let Some(index) = self.index_of(inner, &taken)? else { return Ok(None) };
                index.replace(self.scopes[scope].counter(), &self.scopes[scope].last)
            }
            _ => return Ok(None),
        };
        let (plain, form) = split_form(&index);
        Ok(Some(domain.simplify(&plain) + form))
    }

    /// A loose pass does not know its loops' ends yet, so it takes on trust what depends on them.
    fn stays_within(&mut self, index: &Index, least: i64, most: i64, domain: &Set) -> Lifting<bool> {
        if !self.facts.exact && has_counters(index) {
            return Ok(true);
        }
        self.facts.holds(domain, &Cond::all([index.clone().at_least(least), index.clone().at_most(most)]))
    }

    /// The value's exact index, read with its sign. An address keeps its form, and is checked when compared.
    pub fn signed(&mut self, value: Val, domain: &Set) -> Lifting<Option<Index>> {
        let size = self.values[value].size;
        let Some(index) = self.index_of(value, domain)? else { return Ok(None) };
        let is_input = matches!(self.values[value].kind, Kind::Entry(_) | Kind::Load(_)) && !has_counters(&index);
        if is_input || size == 8 && self.facts.is_address_like(&index) {
            return Ok(Some(index));
        }
        let index = wrapped(self.facts.resolve(&index)?, size);
        let most = (integer_type(size).mask() >> 1) as i64;
        // 64-bit limits are kept a little short, so that comparisons on them cannot overflow.
        let most = most.min(1 << 61);
        Ok((index.as_constant().is_some() || self.stays_within(&index, -most - 1, most, domain)?).then_some(index))
    }

    /// The value's exact index without a form, read with its sign.
    pub fn resolved(&mut self, value: Val, domain: &Set) -> Lifting<Option<Index>> {
        let Some(index) = self.signed(value, domain)? else { return Ok(None) };
        let address_like = self.facts.is_address_like(&index);
        let index = self.facts.resolve(&index)?;
        let fits =
            !address_like || index.as_constant().is_some() || self.stays_within(&index, -1 << 61, 1 << 61, domain)?;
        Ok(fits.then_some(index))
    }

    /// The value's exact index without a form, read without a sign.
    fn unsigned(&mut self, value: Val, domain: &Set) -> Lifting<Option<Index>> {
        let size = self.values[value].size;
        let Some(index) = self.resolved(value, domain)? else { return Ok(None) };
        if self.stays_within(&index, 0, 1 << 62, domain)? {
            return Ok(Some(index));
        }
        Ok((size < 8).then(|| {
            domain.simplify(&Index::choose(index.clone().at_least(0), index.clone(), index + (1i64 << (8 * size))))
        }))
    }

    /// Whether a value is plainly data. Checked first, so that the other operand assumes nothing in vain.
    pub fn is_data(&self, value: Val) -> bool {
        match &self.values[value].kind {
            Kind::Load(address) => has_counters(address) && !self.may_be_table(value),
            Kind::Op { op: Op::SignExtend | Op::ZeroExtend, args, .. } => self.is_data(args[0]),
            Kind::Concat(parts) => parts.iter().any(|part| self.is_data(*part)),
            Kind::Op { op: Op::Select, args, .. } => self.is_data(args[1]) || self.is_data(args[2]),
            Kind::Op { .. } | Kind::Call { .. } | Kind::Gather { .. } | Kind::Phi { .. } | Kind::Clobbered => true,
            _ => false,
        }
    }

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
            _ => self.attempt(|prover| prover.non_linear(op, a, b, domain), Option::is_some)?,
        };
        let tame = index.filter(|index| index.terms().iter().all(|term| term.1.unsigned_abs() <= MAX_FACTOR));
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
            let (plain, form) = split_form(index);
            let variation = self.facts.variation(&form);
            let each_iteration = variation[variation.len() - 1] != 0;
            (
                has_counters(index),
                each_iteration,
                plain.as_constant().is_none() || !self.facts.is_steady(&form),
                !form.terms().is_empty(),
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
        let (plain, form) = split_form(address);
        self.facts.assume(form.modulo(unit).equals(0));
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
}
