//! Condition codes, as truth values.

use super::machine::AbstractMachine;
use crate::stop::Lifting;
use crate::symbolic::flags::{Flags, Relation};
use crate::symbolic::value::{Kind, Val};
use iced_x86::ConditionCode;
use outboard_ir::Op;
use outboard_reason::LiftReason;

/// When the machine's flags meet a condition. `ends_loop` says that the outcome sets a trip count.
pub fn condition(machine: &mut dyn AbstractMachine, code: ConditionCode, ends_loop: bool) -> Lifting<Val> {
    use ConditionCode::*;
    let opposites = [(ne, e), (ge, l), (g, le), (ae, b), (a, be), (ns, s), (np, p)];
    let plain = opposites.into_iter().find(|(negated, _)| *negated == code).map(|(_, plain)| plain);
    let flags = machine.flags().clone();
    let truth = flag_test(machine, plain.unwrap_or(code), &flags, ends_loop)?;
    Ok(if plain.is_some() { machine.values_mut().not(truth) } else { truth })
}

fn flag_test(machine: &mut dyn AbstractMachine, code: ConditionCode, flags: &Flags, ends_loop: bool) -> Lifting<Val> {
    use ConditionCode as C;
    Ok(match (code, flags) {
        (_, Flags::Either(truth, sides)) => {
            let yes = flag_test(machine, code, &sides[0], ends_loop)?;
            let no = flag_test(machine, code, &sides[1], ends_loop)?;
            // A comparison of data must not run in iterations that took the other path: it may load, or raise a flag.
            let is_affine = |truth: Val| matches!(machine.values()[truth].kind, Kind::Test(_) | Kind::Constant(_));
            if is_affine(*truth) && !(is_affine(yes) && is_affine(no)) {
                return Ok(machine.values_mut().select(*truth, yes, no));
            }
            let untruth = machine.values_mut().not(*truth);
            let (yes, no) =
                (machine.values_mut().op(Op::And, &[*truth, yes]), machine.values_mut().op(Op::And, &[untruth, no]));
            machine.values_mut().op(Op::Or, &[yes, no])
        }
        (C::e, &Flags::Compare(a, b)) => machine.compare(Relation::Equal, a, b, ends_loop)?,
        (C::l, &Flags::Compare(a, b)) => machine.compare(Relation::Less, a, b, ends_loop)?,
        (C::b, &Flags::Compare(a, b)) => machine.compare(Relation::Below, a, b, ends_loop)?,
        (C::le | C::be, &Flags::Compare(a, b)) => {
            let greater =
                machine.compare(if code == C::le { Relation::Less } else { Relation::Below }, b, a, ends_loop)?;
            machine.values_mut().not(greater)
        }
        (C::s, &Flags::Compare(a, b)) => {
            let difference = if machine.values().bits(b) == Some(0) { a } else { machine.arithmetic(Op::Sub, a, b)? };
            flag_test(machine, code, &Flags::Result(difference), ends_loop)?
        }
        (C::e | C::s, &(Flags::Result(value) | Flags::Add { sum: value, .. })) => {
            let zero = zero_like(machine, value);
            machine.compare(if code == C::e { Relation::Equal } else { Relation::Less }, value, zero, ends_loop)?
        }
        (C::b, &Flags::Add { a, sum, carries: true, .. }) => machine.compare(Relation::Below, sum, a, ends_loop)?,
        (C::l | C::le, &Flags::Add { a, b, .. })
            if machine.values()[a].size < 8 || machine.values().bits(b).is_some_and(|b| b != 1 << 63) =>
        {
            let [a, b] = [a, b].map(|side| machine.values_mut().extend(Op::SignExtend, side, 8));
            let zero = zero_like(machine, a);
            let negated = machine.arithmetic(Op::Sub, zero, b)?;
            flag_test(machine, code, &Flags::Compare(a, negated), ends_loop)?
        }
        (C::b, &Flags::Float([.., at_least])) => machine.values_mut().not(at_least),
        (C::be, &Flags::Float([_, _, greater, _])) => machine.values_mut().not(greater),
        (C::e | C::p, &Flags::Float([less, at_most, greater, at_least])) => {
            let either =
                machine.values_mut().op(Op::Or, &if code == C::e { [less, greater] } else { [at_most, at_least] });
            machine.values_mut().not(either)
        }
        _ => return Err(LiftReason::UnsupportedComparison.into()),
    })
}

fn zero_like(machine: &mut dyn AbstractMachine, like: Val) -> Val {
    let size = machine.values()[like].size;
    machine.values_mut().constant(size, 0)
}
