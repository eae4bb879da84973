//! Finds branches on a mask or a weight that seem always to go one way, by looking at some of the data.
//!
//! It takes only those that a kernel can check before it starts, and for much less than the nest costs.

use super::regions::Regions;
use crate::proof::Proof;
use crate::symbolic::value::{Kind, Val};
use crate::symbolic::vars::COUNTERS;
use outboard_control_flow::Location;
use std::collections::BTreeMap;

/// Neighbouring iterations that must agree. A judgement: a wrong guess costs escapes, and then one more proof.
const SAMPLES: usize = 24;
/// A nest with more branches on data is not sampled. A judgement: each may fetch pages from the program.
const MAX_BRANCHES: usize = 32;

pub fn branches(proof: &mut Proof, regions: &Regions) -> BTreeMap<Location, bool> {
    let branches = proof.trace.branches.predicated.clone();
    if proof.hints.cautious || !proof.hints.biased_branches.is_empty() || branches.len() > MAX_BRANCHES {
        return BTreeMap::new();
    }
    let each = branches
        .into_iter()
        .map(|(id, taken)| Some((proof.code.graph.nodes[id].location(), way(proof, regions, taken)?)));
    each.flatten().collect()
}

fn way(proof: &mut Proof, regions: &Regions, truth: Val) -> Option<bool> {
    let values = proof.reachable(vec![truth]).into_iter().filter(|value| regions.live.contains(value));
    let loads = values.filter_map(|value| match &proof.values[value].kind {
        Kind::Load(address) => Some((proof.values[value].place, address.clone())),
        _ => None,
    });
    let (place, address) = loads.max_by_key(|(place, _)| *place)?;
    let (scope, domain) = (proof.loops.places[place].scope, proof.loops.places[place].domain.clone());
    let around = COUNTERS..COUNTERS + proof.loops.scopes[scope].depth;
    let guards_loop = proof.trace.memory.stores.iter().any(|store| {
        let inner = &proof.loops.places[store.place];
        inner.scope != scope && proof.loops.encloses(scope, inner.scope) && inner.predicate.size() > 0
    });
    let is_reused = guards_loop || around.clone().any(|counter| !address.uses(counter));
    (is_reused && !regions.list[regions.region_of(place, &address)].written).then_some(())?;
    // Neighbouring cells cost few fetches of a page.
    let nearest = around.clone().filter(|counter| address.uses(*counter));
    let nearest = nearest.min_by_key(|counter| address.factor(*counter).unsigned_abs())?;
    let start = proof.sampler().first_point(&domain, nearest, 0)?;
    let ways: Vec<bool> =
        proof.sampler().samples(truth, &domain, start, nearest).take(SAMPLES).map(|(_, jumps)| jumps).collect();
    (ways.len() > 2 && ways.iter().all(|way| *way == ways[0])).then(|| ways[0])
}
