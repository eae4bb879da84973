//! The calls that a flow is made from: the first ones in full, and totals of all.
//!
//! The limits keep memory bounded however long the program runs.

use outboard_contract::{Call, Record};
use std::collections::{BTreeMap, HashMap};

/// Room for two passes of the longest frame loop that is learnt.
const FIRST_RECORDS: usize = 1200;
/// Beyond the first, only a site's first call is kept.
const MAX_RECORDS: usize = 1800;
const MAX_TOTALS: usize = 4096;

#[derive(Clone, Copy, Default)]
pub struct Total {
    pub count: u64,
    pub nanos: u64,
}

#[derive(Default)]
pub struct History {
    pub records: Vec<Record>,
    /// By site and function, and then by variety.
    totals: BTreeMap<(u64, usize), HashMap<u64, Total>>,
}

impl History {
    pub fn knows(&self, call: &Call) -> bool {
        self.totals.contains_key(&(call.site, call.function))
    }

    pub fn add(&mut self, record: &Record) {
        let call = &record.call;
        if self.records.len() < if self.knows(call) { FIRST_RECORDS } else { MAX_RECORDS } {
            self.records.push(record.clone());
        }
        let has_room = self.totals.values().map(HashMap::len).sum::<usize>() < MAX_TOTALS;
        let (varieties, variety) = (self.totals.entry((call.site, call.function)).or_default(), call.variety());
        let total =
            varieties.entry(if has_room || varieties.contains_key(&variety) { variety } else { 0 }).or_default();
        total.count += record.weight;
        total.nanos += record.weight * record.nanos;
    }

    /// Of all calls with this one's site and function, and with `same_variety` also its numbers.
    pub fn total(&self, call: &Call, same_variety: bool) -> Total {
        let varieties = &self.totals[&(call.site, call.function)];
        let own = varieties.iter().filter(|(variety, _)| !same_variety || **variety == call.variety());
        own.fold(Total::default(), |sum, (_, own)| Total { count: sum.count + own.count, nanos: sum.nanos + own.nanos })
    }
}
