//! The calls that the worker wants overlapped.

use crate::hooks::Hooked;
use crate::list::List;
use outboard_contract::Role;
use outboard_contract::hook::Pipeline;
use outboard_os::now;
use outboard_shared_memory::session::Counters;

/// A site whose calls may read ahead or write behind.
pub struct Overlap {
    pub site: u64,
    pub counters: usize,
}

pub static PIPELINES: List<Pipeline> = List::new();
pub static OVERLAPS: List<Overlap> = List::new();

/// Notes one call that was served, and how long the program was held up by it.
pub fn count(counters: &Counters, started: u64) {
    counters.count_launch(now() - started, 1);
}

pub fn is_planned(hook: &Hooked, site: u64) -> bool {
    PIPELINES.iter().next().is_some_and(|pipeline| {
        pipeline.stages.iter().flatten().any(|call| (call.function, call.site) == (hook.function, site))
    })
}

pub fn concerns(hook: &Hooked, site: u64) -> bool {
    if hook.role == Role::Pure { is_planned(hook, site) } else { OVERLAPS.iter().any(|overlap| overlap.site == site) }
}
