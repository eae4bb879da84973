//! Finds the values that are all one accumulator: its loops, the unrolled steps in them, and the tails after them.
//!
//! This is only a guess at what can share a temporary. Each read of it is proved separately.

use crate::prove::Prover;
use crate::prove::value::{Kind, Val};
use outboard_ir::Op;
use std::collections::BTreeSet;

fn is_connector(prover: &Prover, value: Val) -> bool {
    matches!(prover.values[value].kind, Kind::Phi { .. } | Kind::Exit(..) | Kind::Choice(..))
}

fn op_of(prover: &Prover, value: Val) -> Option<Op> {
    if let Kind::Op { op, .. } = prover.values[value].kind { Some(op) } else { None }
}

fn is_recurrence(prover: &mut Prover, value: Val) -> bool {
    let latch = prover.phi_inputs(value).and_then(|inputs| inputs.1);
    latch.is_some_and(|latch| prover.reachable(vec![latch]).contains(&value))
}

/// Whether `value` is a recurrence, or comes from one through connectors and the operations in `steps`.
fn is_accumulated(prover: &mut Prover, value: Val, steps: &BTreeSet<Op>) -> bool {
    let (mut work, mut seen) = (vec![value], BTreeSet::new());
    while let Some(value) = work.pop() {
        if seen.insert(value)
            && (is_connector(prover, value) || op_of(prover, value).is_some_and(|op| steps.contains(&op)))
        {
            if is_recurrence(prover, value) {
                return true;
            }
            work.extend(prover.values.operands(value));
        }
    }
    false
}

/// The recurrence that `value` is, or is the last value of.
fn seed(prover: &mut Prover, value: Val) -> Option<Val> {
    let mut inner = value;
    while let Kind::Exit(_, next) = prover.values[inner].kind {
        inner = next;
    }
    if inner == value {
        return matches!(prover.values[value].kind, Kind::Phi { .. }).then_some(value);
    }
    let candidates = prover.reachable(vec![inner]);
    candidates.into_iter().find(|phi| {
        *phi == inner && is_recurrence(prover, *phi)
            || prover.phi_inputs(*phi).is_some_and(|inputs| inputs.1 == Some(inner)) && is_recurrence(prover, *phi)
    })
}

/// Empty if `value` is not part of a loop-carried value.
pub fn web_of(prover: &mut Prover, live: &[Val], value: Val) -> BTreeSet<Val> {
    let Some(first) = seed(prover, value) else { return BTreeSet::new() };
    let mut web = BTreeSet::from([first]);
    if !is_recurrence(prover, first) {
        return web;
    }
    let size = prover.values[first].size;
    let mut steps = BTreeSet::new();
    loop {
        let before = (web.len(), steps.len());
        for member in web.clone() {
            let is_step = !is_connector(prover, member);
            let latch = prover.phi_inputs(member).and_then(|inputs| inputs.1);
            for source in prover
                .sources(member)
                .into_iter()
                .filter(|source| prover.values[*source].size == size)
                .collect::<Vec<_>>()
            {
                if let Some(op) = op_of(prover, source).filter(|_| latch == Some(source)) {
                    steps.insert(op);
                    web.insert(source);
                } else if !web.contains(&source)
                    && (!is_step || prover.values.operands(member).iter().all(|operand| !web.contains(operand)))
                    && is_accumulated(prover, source, &steps)
                {
                    web.insert(source);
                }
            }
        }
        for user in live.iter().filter(|user| !web.contains(user)).copied().collect::<Vec<_>>() {
            let sources = match prover.phi_inputs(user) {
                Some((initial, _)) => vec![initial],
                None if is_connector(prover, user) => prover.values.operands(user),
                None => continue,
            };
            if sources.into_iter().any(|source| continues(prover, source, &web, &steps)) {
                web.insert(user);
            }
        }
        if before == (web.len(), steps.len()) {
            return web;
        }
    }
}

/// Whether `value` is in the web, or is more steps of it that add nothing else accumulated.
fn continues(prover: &mut Prover, value: Val, web: &BTreeSet<Val>, steps: &BTreeSet<Op>) -> bool {
    if web.contains(&value) {
        return true;
    }
    if !op_of(prover, value).is_some_and(|op| steps.contains(&op)) {
        return false;
    }
    let mut operands = prover.values.operands(value);
    let Some(chain) = operands.iter().position(|operand| continues(prover, *operand, web, steps)) else { return false };
    operands.remove(chain);
    operands.into_iter().all(|other| !is_accumulated(prover, other, steps))
}
