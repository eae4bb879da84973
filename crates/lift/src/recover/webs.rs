//! Finds the values that are all one accumulator: its loops, the unrolled steps in them, and the tails after them.
//!
//! This is only a guess at what can share a temporary. Each read of it is proved separately.

use crate::proof::Proof;
use crate::symbolic::value::{Kind, Val};
use outboard_ir::Op;
use std::collections::BTreeSet;

fn is_connector(proof: &Proof, value: Val) -> bool {
    matches!(proof.values[value].kind, Kind::Phi { .. } | Kind::Exit(..) | Kind::Choice(..))
}

fn op_of(proof: &Proof, value: Val) -> Option<Op> {
    if let Kind::Op { op, .. } = proof.values[value].kind { Some(op) } else { None }
}

fn is_recurrence(proof: &mut Proof, value: Val) -> bool {
    let latch = proof.phi_inputs(value).and_then(|inputs| inputs.latch);
    latch.is_some_and(|latch| proof.reachable(vec![latch]).contains(&value))
}

/// Whether `value` is a recurrence, or comes from one through connectors and the operations in `steps`.
fn is_accumulated(proof: &mut Proof, value: Val, steps: &BTreeSet<Op>) -> bool {
    let (mut work, mut seen) = (vec![value], BTreeSet::new());
    while let Some(value) = work.pop() {
        if seen.insert(value)
            && (is_connector(proof, value) || op_of(proof, value).is_some_and(|op| steps.contains(&op)))
        {
            if is_recurrence(proof, value) {
                return true;
            }
            work.extend(proof.values.operands(value));
        }
    }
    false
}

/// The recurrence that `value` is, or is the last value of.
fn seed(proof: &mut Proof, value: Val) -> Option<Val> {
    let mut inner = value;
    while let Kind::Exit(_, next) = proof.values[inner].kind {
        inner = next;
    }
    if inner == value {
        return matches!(proof.values[value].kind, Kind::Phi { .. }).then_some(value);
    }
    let candidates = proof.reachable(vec![inner]);
    candidates.into_iter().find(|phi| {
        *phi == inner && is_recurrence(proof, *phi)
            || proof.phi_inputs(*phi).is_some_and(|inputs| inputs.latch == Some(inner)) && is_recurrence(proof, *phi)
    })
}

/// Empty if `value` is not part of a loop-carried value.
pub fn web_of(proof: &mut Proof, live: &[Val], value: Val) -> BTreeSet<Val> {
    let Some(first) = seed(proof, value) else { return BTreeSet::new() };
    let mut web = BTreeSet::from([first]);
    if !is_recurrence(proof, first) {
        return web;
    }
    let size = proof.values[first].size;
    let mut steps = BTreeSet::new();
    loop {
        let before = (web.len(), steps.len());
        for member in web.clone() {
            let is_step = !is_connector(proof, member);
            let latch = proof.phi_inputs(member).and_then(|inputs| inputs.latch);
            for source in proof
                .sources(member)
                .into_iter()
                .filter(|source| proof.values[*source].size == size)
                .collect::<Vec<_>>()
            {
                if let Some(op) = op_of(proof, source).filter(|_| latch == Some(source)) {
                    steps.insert(op);
                    web.insert(source);
                } else if !web.contains(&source)
                    && (!is_step || proof.values.operands(member).iter().all(|operand| !web.contains(operand)))
                    && is_accumulated(proof, source, &steps)
                {
                    web.insert(source);
                }
            }
        }
        for user in live.iter().filter(|user| !web.contains(user)).copied().collect::<Vec<_>>() {
            let sources = match proof.phi_inputs(user) {
                Some(inputs) => vec![inputs.initial],
                None if is_connector(proof, user) => proof.values.operands(user),
                None => continue,
            };
            if sources.into_iter().any(|source| continues(proof, source, &web, &steps)) {
                web.insert(user);
            }
        }
        if before == (web.len(), steps.len()) {
            return web;
        }
    }
}

/// Whether `value` is in the web, or is more steps of it that add nothing else accumulated.
fn continues(proof: &mut Proof, value: Val, web: &BTreeSet<Val>, steps: &BTreeSet<Op>) -> bool {
    if web.contains(&value) {
        return true;
    }
    if !op_of(proof, value).is_some_and(|op| steps.contains(&op)) {
        return false;
    }
    let mut operands = proof.values.operands(value);
    let Some(chain) = operands.iter().position(|operand| continues(proof, *operand, web, steps)) else { return false };
    operands.remove(chain);
    operands.into_iter().all(|other| !is_accumulated(proof, other, steps))
}
