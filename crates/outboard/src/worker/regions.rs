//! The loops of one process, and the places where its samples fell.

use super::library::Library;
use crate::ledger::Item;
use outboard_lift::Nest;
use outboard_link::{Route, Snapshot};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Fresh,
    /// Waiting for a snapshot since this tick.
    Watched(u64),
    Ready,
    Compiling,
    /// It has a kernel. `streams` says that the kernel uses each element only a few times, so that the loop around it
    /// may gain more.
    Lifted {
        streams: bool,
    },
    TooSmall,
    Declined(String),
}

pub struct Region {
    pub library: Arc<Library>,
    pub base: u64,
    pub nest: Arc<Nest>,
    /// Which of the nest's sites is in use.
    pub site: usize,
    pub parent: Option<u64>,
    pub state: State,
    /// Recent samples of its original code.
    pub heat: u64,
    /// Entries that no kernel has been made for, latest last.
    pub snapshots: Vec<Snapshot>,
    /// Entries that kernels were made for.
    pub history: Vec<Snapshot>,
    pub kernels: usize,
    pub failures: usize,
    pub counters: Option<usize>,
    /// Why some of its calls have no kernel.
    pub remark: Option<String>,
    pub route: Route,
    /// Why its latest kernel cannot leave the program.
    pub kept_here: Option<String>,
}

/// Samples that have the same loops around them.
pub struct Spot {
    /// The addresses of the loops' headers, outermost first, with those of calling functions.
    pub chain: Vec<u64>,
    /// Where in the chain to try first: the outermost loop of the nearest function that has a nest.
    pub start: usize,
    pub ticks: u64,
    pub heat: u64,
    /// Its name and symbol, and why it is left alone if it is in no loop.
    pub function: (String, Option<String>, String),
}

pub const TOO_SMALL: &str = "its calls are too small to gain from a kernel";

pub fn place(library: &Library, offset: u64) -> (String, Option<String>) {
    (format!("{}+{offset:#x}", library.short_name()), library.module().ok().and_then(|module| module.symbol_at(offset)))
}

impl Region {
    pub fn site(&self) -> Option<u64> {
        self.nest.sites.get(self.site).map(|site| self.base + site.offset)
    }

    fn item(&self) -> Item {
        let (place, symbol) = place(&self.library, self.nest.header);
        let reason = match &self.state {
            State::Declined(reason) => Some(reason.clone()),
            State::TooSmall => Some(TOO_SMALL.into()),
            _ if self.kernels > 0 => self.remark.clone(),
            State::Compiling => Some("the program ended while its kernel was being compiled".into()),
            _ => Some("it did not run long enough to be compiled".into()),
        };
        Item {
            place,
            symbol,
            counters: self.counters,
            reason,
            route: self.route,
            kept_here: self.kept_here.clone(),
            ..Item::default()
        }
    }
}

/// Each spot counts towards the outermost loop around it that has a kernel, or else the first that was tried.
pub fn items<'a>(regions: &BTreeMap<u64, Region>, spots: impl Iterator<Item = &'a Spot>) -> Vec<Item> {
    let mut loops: BTreeMap<u64, Item> = regions
        .iter()
        .filter(|(_, region)| region.kernels > 0)
        .map(|(header, region)| (*header, region.item()))
        .collect();
    let mut others: BTreeMap<&str, Item> = BTreeMap::new();
    for spot in spots {
        let known = |header: &&u64| regions.contains_key(header);
        let lifted = spot.chain.iter().filter(known).find(|header| regions[header].kernels > 0);
        let own = || spot.chain[spot.start..].iter().filter(known);
        let declined = own().find(|header| matches!(regions[header].state, State::Declined(_) | State::Compiling));
        let item = match lifted.or(declined).or(own().next()) {
            Some(header) => loops.entry(*header).or_insert_with(|| regions[header].item()),
            None => {
                let (place, symbol, reason) = spot.function.clone();
                others.entry(&spot.function.0).or_insert(Item {
                    place,
                    symbol,
                    reason: Some(reason),
                    ..Item::default()
                })
            }
        };
        item.ticks += spot.ticks;
    }
    loops.into_values().chain(others.into_values()).collect()
}
