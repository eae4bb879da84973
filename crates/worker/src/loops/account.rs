//! Shares a process's samples out among its loops and functions, for the ledger.

use super::callers::names_above;
use super::region::Region;
use super::sampling::Unwound;
use outboard_policy::{Loop, LoopId, Policy, Stack, State};
use outboard_worker_api::ledger::Item;
use std::collections::BTreeMap;

/// Reading debug information takes time, so a loop with fewer samples and no kernel goes without.
const LEAST_TICKS_FOR_SOURCE: u64 = 5;

#[derive(Default)]
pub struct Profile {
    /// Each item describes the function that was sampled, in case no loop is accountable.
    by_stack: BTreeMap<Stack, Item>,
    /// Loops that had kernels, of libraries that have been unloaded. What they gained is still to be reported.
    unloaded: Vec<(Region, Item)>,
}

fn item(region: &Region, decisions: &Loop) -> Item {
    Item {
        place: region.name(),
        symbol: region.library.symbol_at(region.nest.header),
        caller: region.observations.callers.first().cloned(),
        hint: region.hint(),
        counters: region.counters,
        check_counters: region.check_counters,
        unchecked: decisions.checking().reason(),
        reason: decisions.reason(),
        placement: region.placement,
        kept_here: region.kept_here.clone(),
        is_newly_cached: region.is_newly_cached,
        ..Item::default()
    }
}

impl Profile {
    pub fn count(&mut self, stack: Stack, sample: &Unwound, ticks: u64) {
        let item = self.by_stack.entry(stack).or_insert_with(|| Item {
            place: sample.function().map_or("unknown".into(), |(own, start)| own.library.name_of(start)),
            symbol: sample.function().and_then(|(own, start)| own.library.symbol_at(start)),
            reason: Some(sample.reason.clone()),
            ..Item::default()
        });
        item.caller = item.caller.take().or_else(|| names_above(&sample.frames, 0).into_iter().next());
        item.ticks += ticks;
    }

    pub fn keep_unloaded(&mut self, region: Region, decisions: &Loop) {
        if region.counters.or(region.check_counters).is_some() {
            let item = item(&region, decisions);
            self.unloaded.push((region, item));
        }
    }

    pub fn items(&self, regions: &BTreeMap<LoopId, Region>, policy: &Policy, with_sources: bool) -> Vec<Item> {
        let item_of = |id: &LoopId| {
            Some(Item { unchecked: policy.why_unchecked(*id), ..item(regions.get(id)?, policy.get(*id)?) })
        };
        let has_kernel = |id: &LoopId| policy.get(*id).is_some_and(|own| own.kernels() > 0);
        let always_listed =
            regions.iter().filter(|(id, region)| has_kernel(id) || region.counters.or(region.check_counters).is_some());
        let mut loops: BTreeMap<LoopId, Item> = always_listed.filter_map(|(id, _)| Some((*id, item_of(id)?))).collect();
        let mut functions: BTreeMap<&str, Item> = BTreeMap::new();
        for (stack, sampled) in &self.by_stack {
            let item = match policy.accountable_loop(stack) {
                Some(id) => loops.entry(id).or_insert_with(|| item_of(&id).unwrap_or_default()),
                None => functions.entry(&sampled.place).or_insert_with(|| Item { ticks: 0, ..sampled.clone() }),
            };
            item.ticks += sampled.ticks;
            // A checked loop may never have been tried, and then the obstacle is that of one inside it.
            let refusal =
                |id: &LoopId| policy.get(*id).filter(|own| matches!(own.state(), State::Declined(_)))?.reason();
            if item.check_counters.is_some() && item.counters.is_none() {
                let reason = policy.accountable_loop(stack).iter().chain(stack.inner()).find_map(refusal);
                item.reason = reason.or(item.reason.take());
            }
        }
        for (id, item) in &mut loops {
            let is_checked = policy.get(*id).is_some_and(|own| own.checking().is_active());
            let with_source = with_sources && (has_kernel(id) || is_checked || item.ticks >= LEAST_TICKS_FOR_SOURCE);
            let Some(region) = regions.get(id) else { continue };
            item.source = with_source.then(|| region.library.source_at(region.nest.header)).flatten();
            item.library_call = region.observations.programs_call.as_ref().map(|call| call.described(with_source));
        }
        let unloaded = self.unloaded.iter().map(|(region, item)| Item {
            source: with_sources.then(|| region.library.source_at(region.nest.header)).flatten(),
            ..item.clone()
        });
        loops.into_values().chain(unloaded).chain(functions.into_values()).collect()
    }
}
