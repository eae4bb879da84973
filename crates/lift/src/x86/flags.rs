//! The arithmetic flags, kept as the operation that set them.

use crate::prove::state::State;
use crate::prove::value::{Kind, Val};
use crate::prove::{Prover, Relation};
use crate::stop::Lifting;
use iced_x86::ConditionCode;
use outboard_ir::Op;
use outboard_isl::Set;
use outboard_reason::LiftReason;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flags {
    Unknown,
    Compare(Val, Val),
    /// `inc` and `dec` do not set the carry.
    Add {
        a: Val,
        b: Val,
        sum: Val,
        carries: bool,
    },
    /// Only the zero and sign flags are known.
    Result(Val),
    /// Whether `a < b`, `a <= b`, `b < a` and `b <= a`.
    Float([Val; 4]),
    Either(Val, Box<[Flags; 2]>),
}

impl Prover<'_> {
    pub fn condition(&mut self, code: ConditionCode, state: &State, ends_loop: bool) -> Lifting<Val> {
        use ConditionCode::*;
        let opposites = [(ne, e), (ge, l), (g, le), (ae, b), (a, be), (ns, s), (np, p)];
        let plain = opposites.into_iter().find(|pair| pair.0 == code).map(|pair| pair.1);
        let truth = self.flag_test(plain.unwrap_or(code), &state.flags, &state.domain, ends_loop)?;
        Ok(if plain.is_some() { self.values.not(truth) } else { truth })
    }

    fn flag_test(&mut self, code: ConditionCode, flags: &Flags, domain: &Set, ends_loop: bool) -> Lifting<Val> {
        use ConditionCode as C;
        let compare = |prover: &mut Self, relation, a, b| prover.compare(relation, a, b, domain, ends_loop);
        let zero = |prover: &mut Self, like: Val| prover.values.constant(prover.values[like].size, 0);
        Ok(match (code, flags) {
            (_, Flags::Either(truth, sides)) => {
                let yes = self.flag_test(code, &sides[0], domain, ends_loop)?;
                let no = self.flag_test(code, &sides[1], domain, ends_loop)?;
                // A comparison of data must not run in iterations that took the other path: it may load, or raise a flag.
                let is_affine = |truth: Val| matches!(self.values[truth].kind, Kind::Test(_) | Kind::Constant(_));
                if is_affine(*truth) && !(is_affine(yes) && is_affine(no)) {
                    return Ok(self.values.select(*truth, yes, no));
                }
                let untruth = self.values.not(*truth);
                let (yes, no) = (self.values.op(Op::And, &[*truth, yes]), self.values.op(Op::And, &[untruth, no]));
                self.values.op(Op::Or, &[yes, no])
            }
            (C::e, &Flags::Compare(a, b)) => compare(self, Relation::Equal, a, b)?,
            (C::l, &Flags::Compare(a, b)) => compare(self, Relation::Less, a, b)?,
            (C::b, &Flags::Compare(a, b)) => compare(self, Relation::Below, a, b)?,
            (C::le | C::be, &Flags::Compare(a, b)) => {
                let greater = compare(self, if code == C::le { Relation::Less } else { Relation::Below }, b, a)?;
                self.values.not(greater)
            }
            (C::s, &Flags::Compare(a, b)) => {
                let difference =
                    if self.values.bits(b) == Some(0) { a } else { self.arithmetic(Op::Sub, a, b, domain)? };
                self.flag_test(code, &Flags::Result(difference), domain, ends_loop)?
            }
            (C::e | C::s, &(Flags::Result(value) | Flags::Add { sum: value, .. })) => {
                let zero = zero(self, value);
                compare(self, if code == C::e { Relation::Equal } else { Relation::Less }, value, zero)?
            }
            (C::b, &Flags::Add { a, sum, carries: true, .. }) => compare(self, Relation::Below, sum, a)?,
            (C::l | C::le, &Flags::Add { a, b, .. })
                if self.values[a].size < 8 || self.values.bits(b).is_some_and(|b| b != 1 << 63) =>
            {
                let [a, b] = [a, b].map(|side| self.values.extend(Op::SignExtend, side, 8));
                let zero = zero(self, a);
                let negated = self.arithmetic(Op::Sub, zero, b, domain)?;
                self.flag_test(code, &Flags::Compare(a, negated), domain, ends_loop)?
            }
            (C::b, &Flags::Float([.., at_least])) => self.values.not(at_least),
            (C::be, &Flags::Float([_, _, greater, _])) => self.values.not(greater),
            (C::e | C::p, &Flags::Float([less, at_most, greater, at_least])) => {
                let either = self.values.op(Op::Or, &if code == C::e { [less, greater] } else { [at_most, at_least] });
                self.values.not(either)
            }
            _ => return Err(LiftReason::UnsupportedComparison.into()),
        })
    }
}
