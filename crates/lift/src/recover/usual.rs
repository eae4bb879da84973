//! Finds branches on a mask or a weight that seem always to go one way, by looking at some of the data.
//!
//! It takes only those that a kernel can check before it starts, and for much less than the nest costs.

use super::regions::Regions;
use crate::code::graph::Place;
use crate::prove::facts::split_form;
use crate::prove::value::{Kind, Val, integer_type};
use crate::prove::{COUNTERS, DIMS, Prover};
use outboard_ir::{Cond, Index};
use std::collections::BTreeMap;

const SAMPLES: i64 = 24;
const MAX_BRANCHES: usize = 32;

pub fn branches(prover: &mut Prover, regions: &Regions) -> BTreeMap<Place, bool> {
    let branches = prover.trace.branches.clone();
    if prover.hints.cautious || !prover.hints.usual.is_empty() || branches.len() > MAX_BRANCHES {
        return BTreeMap::new();
    }
    let each =
        branches.into_iter().map(|(id, taken)| Some((prover.graph.nodes[id].place(), way(prover, regions, taken)?)));
    each.flatten().collect()
}

fn way(prover: &mut Prover, regions: &Regions, truth: Val) -> Option<bool> {
    let values = prover.reachable(vec![truth]).into_iter().filter(|value| regions.live.contains(value));
    let loads = values.filter_map(|value| match &prover.values[value].kind {
        Kind::Load(address) => Some((prover.values[value].place, address.clone())),
        _ => None,
    });
    let (place, address) = loads.max_by_key(|load| load.0)?;
    let (scope, domain) = (prover.places[place].scope, prover.places[place].domain.at(&prover.facts.point(0)));
    let around = COUNTERS..COUNTERS + prover.scopes[scope].depth;
    let guards_loop = prover.trace.stores.iter().any(|store| {
        let inner = &prover.places[store.place];
        inner.scope != scope && prover.encloses(scope, inner.scope) && inner.predicate.size() > 0
    });
    let is_reused = guards_loop || around.clone().any(|counter| !address.uses(counter));
    (is_reused && !regions.list[regions.locate(place, &address).0].written).then_some(())?;
    // Neighbouring cells cost few fetches of a page.
    let nearest = around.clone().filter(|counter| address.uses(*counter));
    let nearest = nearest.min_by_key(|counter| address.factor(*counter).unsigned_abs())?;
    let start = domain.and(&Cond::all((around.end..DIMS).map(|var| Index::var(var).equals(0)))).sample()?;
    let points = (0..SAMPLES).filter_map(|step| {
        let mut point = start.clone();
        point[nearest] += step;
        domain.fix(nearest, point[nearest]).sample().map(|_| point)
    });
    let ways: Vec<u64> = points.map(|point| evaluate(prover, truth, &point)).collect::<Option<_>>()?;
    (ways.len() > 2 && ways.iter().all(|way| *way == ways[0])).then(|| ways[0] != 0)
}

/// The value's bits in one iteration of the first snapshot, if it comes from loads and constants alone.
fn evaluate(prover: &mut Prover, value: Val, point: &[i64]) -> Option<u64> {
    let node = prover.values[value].clone();
    let bits = match node.kind {
        Kind::Constant(bits) => bits,
        Kind::Load(address) => prover.facts.peek(split_form(&address).0.eval(point) as u64, node.size)?,
        Kind::Op { op, ty, result, args, .. } => {
            let args: Vec<u64> = args.into_iter().map(|arg| evaluate(prover, arg, point)).collect::<Option<_>>()?;
            op.eval(ty, result, &args)
        }
        _ => return None,
    };
    Some(bits & integer_type(node.size).mask())
}
