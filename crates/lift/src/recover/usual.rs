//! Finds branches on a mask or a weight that seem always to go one way, by looking at some of the data.
//!
//! It takes only those that a kernel can check before it starts, and for much less than the nest costs.

use super::regions::Regions;
use crate::prove::value::{Kind, Val};
use crate::prove::{COUNTERS, Prover};
use outboard_control_flow::Location;
use std::collections::BTreeMap;

const SAMPLES: usize = 24;
const MAX_BRANCHES: usize = 32;

pub fn branches(prover: &mut Prover, regions: &Regions) -> BTreeMap<Location, bool> {
    let branches = prover.trace.branches.clone();
    if prover.hints.cautious || !prover.hints.biased_branches.is_empty() || branches.len() > MAX_BRANCHES {
        return BTreeMap::new();
    }
    let each =
        branches.into_iter().map(|(id, taken)| Some((prover.graph.nodes[id].location(), way(prover, regions, taken)?)));
    each.flatten().collect()
}

fn way(prover: &mut Prover, regions: &Regions, truth: Val) -> Option<bool> {
    let values = prover.reachable(vec![truth]).into_iter().filter(|value| regions.live.contains(value));
    let loads = values.filter_map(|value| match &prover.values[value].kind {
        Kind::Load(address) => Some((prover.values[value].place, address.clone())),
        _ => None,
    });
    let (place, address) = loads.max_by_key(|load| load.0)?;
    let (scope, domain) = (prover.places[place].scope, prover.places[place].domain.clone());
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
    let start = prover.first_point(&domain, nearest, 0)?;
    let ways: Vec<bool> = prover.samples(truth, &domain, start, nearest).take(SAMPLES).map(|sample| sample.1).collect();
    (ways.len() > 2 && ways.iter().all(|way| *way == ways[0])).then(|| ways[0])
}
