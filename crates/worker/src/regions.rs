//! The loops of one process, and the places where its samples fell.

use super::library::Library;
use super::names;
use super::process::Located;
use outboard_contract::{Snapshot, TICK_NANOS};
use outboard_control_flow::Nest;
use outboard_planner::Placement;
use outboard_worker_api::ledger::Item;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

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
    /// The samples of its original code: the recent ones, and all.
    pub heat: u64,
    pub ticks: u64,
    /// Entries that no kernel has been made for, latest last.
    pub snapshots: Vec<Snapshot>,
    /// Entries that kernels were made for.
    pub history: Vec<Snapshot>,
    pub kernels: usize,
    pub failures: usize,
    /// Snapshots with too little work left that were not counted as failures.
    pub small_calls: usize,
    pub counters: Option<usize>,
    /// Why some of its calls have no kernel.
    pub remark: Option<String>,
    pub placement: Placement,
    /// Why its latest kernel cannot leave the program.
    pub kept_here: Option<String>,
    /// Whether a kernel of it has escaped too often, and the next must guess at no branch.
    pub is_cautious: bool,
    /// Whether a kernel of it has met NaNs, and the next must keep the order of all operands.
    pub has_nans: bool,
    pub was_late: bool,
    /// Time spent on attempts that gave no kernel, and what an earlier run or a kernel that was put off says to expect.
    pub fruitless: Duration,
    pub fruitless_before: Duration,
    /// Why its latest kernel leaves a path to the original.
    pub obstacle: Option<String>,
    pub seen: Seen,
}

/// What its samples have shown of a loop.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Seen {
    caller: Option<String>,
    in_blas: bool,
    is_wide: bool,
    /// The thread of its latest sample, and how often that has changed.
    thread: i32,
    switches: u32,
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
    pub caller: Option<String>,
}

/// Threads that run a loop one after another change places less often than this.
const LEAST_SWITCHES: u32 = 2;
/// Reading debug information takes time, so a loop with fewer samples and no kernel goes without.
const LEAST_TICKS_FOR_SOURCE: u64 = 5;

/// A loop that is this hot has long been due for a snapshot.
const STUCK_HEAT: u64 = 50;

const NO_SAFE_PLACE: &str = "its machine code has no room for a jump to a kernel while the program has other threads";
pub const TOO_SMALL: &str = "its calls are too small to gain from a kernel";

pub fn place(library: &Library, offset: u64) -> (String, Option<String>) {
    (format!("{}+{offset:#x}", library.short_name()), library.module().ok().and_then(|module| module.symbol_at(offset)))
}

/// The nearest function with a name above the one at `depth`, unless that has its own.
pub fn named_caller(frames: &[Located], depth: usize) -> Option<String> {
    let mut symbols = frames.iter().enumerate().skip(depth).map(|(at, frame)| {
        let is_program = !frame.library.is_runtime();
        frame.library.module().ok()?.symbol_at(frame.offset - u64::from(at > 0)).filter(|_| is_program || at == depth)
    });
    symbols.next()?.is_none().then(|| symbols.flatten().next())?
}

impl Region {
    /// The loop is in the function at `depth` of a sample's frames.
    pub fn note(&mut self, frames: &[Located], depth: usize, thread: i32) {
        let seen = &mut self.seen;
        seen.caller = seen.caller.take().or_else(|| named_caller(frames, depth));
        let inner = frames[0].library.nests_around(frames[0].offset).ok().filter(|_| !frames[0].library.is_system());
        seen.is_wide |= inner.is_some_and(|nests| nests.last().is_some_and(|nest| nest.is_wide));
        seen.in_blas |= frames[0].library.is_reference_blas();
        seen.switches = seen.switches.saturating_add(u32::from(std::mem::replace(&mut seen.thread, thread) != thread));
    }
    /// What it has cost unaided.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.ticks * TICK_NANOS)
    }

    pub fn site(&self) -> Option<u64> {
        self.nest.sites.get(self.site).map(|site| self.base + site.offset)
    }

    fn item(&self) -> Item {
        let is_cramped = self.nest.sites.get(self.site).is_some_and(|site| site.only_within.is_some());
        let (place, symbol) = place(&self.library, self.nest.header);
        let reason = match &self.state {
            State::Declined(reason) => Some(reason.clone()),
            State::TooSmall => Some(TOO_SMALL.into()),
            _ if self.kernels > 0 => self.remark.clone(),
            State::Compiling => Some("the program ended while its kernel was being compiled".into()),
            State::Watched(_) if is_cramped && self.heat > STUCK_HEAT => Some(NO_SAFE_PLACE.into()),
            _ => Some("it did not run long enough to be compiled".into()),
        };
        Item {
            place,
            symbol,
            caller: self.seen.caller.clone(),
            hint: names::hint(
                self.seen.in_blas || self.library.is_reference_blas(),
                self.seen.is_wide,
                self.seen.switches > LEAST_SWITCHES,
            ),
            counters: self.counters,
            reason: reason.map(crate::bridge),
            placement: self.placement,
            kept_here: self.kept_here.clone().map(crate::bridge),
            ..Item::default()
        }
    }
}

/// Each spot counts towards the outermost loop around it that has a kernel, or else the first that was tried.
pub fn items<'a>(
    regions: &BTreeMap<u64, Region>,
    spots: impl Iterator<Item = &'a Spot>,
    with_sources: bool,
) -> Vec<Item> {
    let mut loops: BTreeMap<u64, Item> = regions
        .iter()
        .filter(|(_, region)| region.kernels > 0 || region.counters.is_some())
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
                    caller: spot.caller.clone(),
                    reason: Some(crate::bridge(reason)),
                    ..Item::default()
                })
            }
        };
        item.ticks += spot.ticks;
    }
    for (header, item) in loops.iter_mut().filter(|_| with_sources) {
        let region = Some(&regions[header]).filter(|region| region.kernels > 0 || item.ticks >= LEAST_TICKS_FOR_SOURCE);
        item.source = region.and_then(|region| names::source(&region.library, region.nest.header));
    }
    loops.into_values().chain(others.into_values()).collect()
}
