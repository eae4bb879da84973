//! Decides which loop to compile next, and what to do with the result.
//!
//! A hot nest is tried from its function's outermost loop inwards. The loops of calling functions are tried when it
//! is too small by itself, or when its kernel streams through memory and a loop around it could reuse the data.

use super::Workshop;
use super::job::{Job, Verdict};
use super::library::{Library, Mapped};
use super::process::Process;
use super::regions::{Region, State, place};
use crate::findings::{Entry, Finding};
use outboard_contract::{Guard, Judgement, Plan, TICK_NANOS, ToAgent};
use outboard_control_flow::Nest;
use outboard_lift::Retry;
use outboard_planner::{Engine, Placement};
use outboard_shared_memory::session::COUNTERS;
use outboard_worker_api::Mode;
use outboard_worker_api::ledger::Listing;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

/// Heat, in samples, from which a loop is compiled.
const HOT: u64 = 3;
/// Tests that lower the least work below this want every nest, and one sample is then enough.
const EAGER_WORK: u64 = 1000;
/// Under a loop that has a kernel, the last iteration always runs unaided. It takes more heat to go inwards there.
const STILL_HOT: u64 = 16;
/// How many ticks an outer loop has to come round, before the next one in is tried.
const WATCH_TICKS: u64 = 8;
/// A loop that is longer is an interpreter or a main loop, and neither it nor those around it can be lifted.
pub const MAX_NEST_INSTRUCTIONS: usize = 6000;
const MAX_KERNELS: usize = 8;
const MAX_FAILURES: usize = 4;
/// How much is left of a call is a matter of timing, so a patient run looks at this many more before it gives up.
const PATIENT_SMALL_CALLS: usize = 4;
const MAX_HISTORY: usize = 3;
/// Kernel time after which the loop around a streaming kernel is tried.
const WORTH_WIDENING_NANOS: u64 = 15_000_000;
/// A refusal that took longer than this is kept in the cache.
const SLOW_REFUSAL: Duration = Duration::from_millis(1500);
const REFUSAL_LIFE: Duration = Duration::from_secs(600);
/// A wrong kernel stays wrong for as long as this build is in use.
const REFUTATION_LIFE: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
/// The cache slots of a nest's notes, after those of its kernels.
const NOTE: usize = 99;
const FRUITLESS: usize = 98;
/// Each kernel that has been compared with the original has the slot of this plus its id.
const TRUSTED: usize = 100;
/// Heat cools, so it may never reach more than this.
const MAX_DOUBT: Duration = Duration::from_millis(400);
/// A minor loop's kernel may take this long to compile, or as long as the loop has run.
const LEAST_ALLOWANCE: Duration = Duration::from_millis(500);
const SLOWER: &str = "its kernel measured slower than the original";
const DIFFERS: &str = "its kernel gave another result than the original, which is a bug in Outboard";
const DIFFERS_AMONG_THREADS: &str = "its kernel gave another result than the original, which is a bug in Outboard unless another thread changed its data";
const INCOMPARABLE: &str =
    "its kernel could not be compared with the original, for want of memory or of a call that ran undisturbed";

pub fn first_state(shop: &Workshop, library: &Library, nest: &Nest) -> State {
    let (_, symbol) = if shop.settings.exclude.is_empty() { Default::default() } else { place(library, nest.header) };
    let is_excluded = |pattern: &String| match pattern
        .rsplit_once("+0x")
        .and_then(|(name, hex)| Some((name, u64::from_str_radix(hex, 16).ok()?)))
    {
        Some((name, offset)) => {
            let encloses = || {
                library.nests_around(nest.header).is_ok_and(|around| around.iter().any(|outer| outer.header == offset))
            };
            library.is_named(name) && (nest.contains(offset) || encloses())
        }
        None => library.is_named(pattern) || symbol.as_ref() == Some(pattern),
    };
    match shop.declined.get(&(library.key, nest.header)) {
        _ if shop.settings.exclude.iter().any(is_excluded) => State::Declined(EXCLUDED.into()),
        _ if shop.choices.loop_placement(library, nest) == Placement::Original => State::Declined(KEPT.into()),
        Some(reason) => State::Declined(reason.clone()),
        None if nest.instruction_count() > MAX_NEST_INSTRUCTIONS => {
            State::Declined(format!("it has over {MAX_NEST_INSTRUCTIONS} instructions, as an interpreter's loop does"))
        }
        None if nest.sites.is_empty() => State::Declined("its machine code has no room for a jump to a kernel".into()),
        None => State::Fresh,
    }
}

pub const EXCLUDED: &str = "it is excluded by --exclude";
pub const KEPT: &str = "the flow file keeps the original";

/// Acts on what the cache knows of a module that has just been mapped.
pub fn recall(shop: &mut Workshop, process: &mut Process, mapped: &Mapped) {
    let (Some(cache), Some(library)) = (&shop.cache, &mapped.library) else { return };
    let mut entries: Vec<Entry> = cache.slots(library.key);
    entries.retain(|entry| entry.contents == library.contents());
    let Some(base) = entries.first().and_then(|_| library.module().ok()?.base(mapped.range.start, mapped.file_offset))
    else {
        return;
    };
    let trusted =
        |entry: &Entry| if let Finding::Trusted(id) = entry.finding { Some((entry.header, id)) } else { None };
    let trusted: Vec<(u64, u32)> = entries.iter().filter_map(trusted).collect();
    entries.sort_by_key(|entry| !matches!(entry.finding, Finding::Declined(..)));
    for Entry { header, parent, finding, .. } in entries {
        let mut region =
            |header: u64| Some(process.region(shop, library, base, library.nests_around(header).ok()?.last()?));
        let (Some(key), parent) = (region(header), parent.and_then(&mut region)) else { continue };
        let Some(region) = process.regions.get_mut(&key).filter(|region| !matches!(region.state, State::Declined(_)))
        else {
            continue;
        };
        region.parent = parent;
        match finding {
            Finding::Kernel { mut plan, streams, listing, seen } => {
                plan.is_trusted = trusted.contains(&(header, plan.id));
                region.seen = seen;
                install(shop, process, key, plan, streams, listing)
            }
            Finding::Declined(reason, until) if SystemTime::now() < until && region.placement == Placement::Auto => {
                region.state = State::Declined(reason)
            }
            Finding::Declined(..) | Finding::Trusted(_) => {}
            Finding::Hot => watch(process, key),
            Finding::Fruitless(_) if shop.session.header().patient.load(Relaxed) => {}
            Finding::Fruitless(took) => region.fruitless_before = took,
        }
    }
}

fn remember(shop: &mut Workshop, region: &Region, slot: usize, finding: Finding) {
    let Some(cache) = &mut shop.cache else { return };
    let (header, parent) = (region.nest.header, region.parent.map(|parent| parent.wrapping_sub(region.base)));
    let name = matches!(finding, Finding::Kernel { .. }).then(|| place(&region.library, header).0);
    let entry = Entry { contents: region.library.contents(), header, parent, finding };
    cache.set_slot(region.library.key, &format!("{header:x}-{slot:02}"), name.as_deref(), &entry);
}

fn watch(process: &mut Process, key: u64) {
    let Some(region) = process.regions.get_mut(&key).filter(|region| region.state == State::Fresh) else { return };
    let Some(site) = region.nest.sites.get(region.site).cloned() else { return };
    region.state = State::Watched(process.ticks);
    // Without a wait, the next snapshot would be of the same call. The ticks of a nest with calls may land anywhere.
    let span = if region.nest.calls { (0, u64::MAX) } else { region.nest.span() };
    let after = (region.failures + region.small_calls > 0).then_some(span);
    let message = ToAgent::Watch { module_base: region.base, site, after };
    process.send(&message);
}

fn install(shop: &mut Workshop, process: &mut Process, key: u64, plan: Box<Plan>, streams: bool, listing: Listing) {
    let libraries = process
        .maps
        .iter()
        .filter_map(|mapped| mapped.library.as_ref())
        .filter(|library| !library.is_system() && !plan.imports.is_empty());
    let replaced = libraries.into_iter().find_map(|library| {
        Some(format!(
            "it calls `{}`, and {} has its own version of that, whose results are unknown",
            library.defines(&plan.imports)?,
            library.name
        ))
    });
    let Some(region) = process.regions.get_mut(&key) else { return };
    if let Some(reason) = replaced
        .or((region.counters.is_none() && shop.counters_used >= COUNTERS)
            .then(|| "the run has too many kernels".into()))
    {
        region.state = State::Declined(reason);
        return;
    }
    region.site = region.nest.sites.iter().position(|site| *site == plan.site).unwrap_or(0);
    let counters = *region.counters.get_or_insert_with(|| shop.new_counters());
    shop.list(counters, listing);
    (region.state, region.kernels, region.heat) = (State::Lifted { streams }, region.kernels + 1, 0);
    region.kept_here = plan.portable.as_ref().and_then(|portable| portable.as_ref().err().cloned());
    // Under `--verify` every launch takes the long way.
    let plan = Box::new(Plan { short: plan.short.filter(|_| !shop.session.header().verify.load(Relaxed)), ..*plan });
    let message = ToAgent::Install { module_base: region.base, plan, placement: region.placement, counters };
    process.send(&message);
    process.cool_inside(key);
}

pub fn judge(shop: &mut Workshop, region: &mut Region, judgement: Judgement) {
    match judgement {
        Judgement::Same { id, as_recorded } => {
            let line = || format!("same as {}\n", if as_recorded { "the recording" } else { "the original" });
            outboard_dump::dump(&place(&region.library, region.nest.header).0, "log", line);
            remember(shop, region, TRUSTED + id as usize, Finding::Trusted(id))
        }
        Judgement::Differs { is_certain } => {
            let reason = if is_certain { DIFFERS } else { DIFFERS_AMONG_THREADS };
            let life = if is_certain { REFUTATION_LIFE } else { REFUSAL_LIFE };
            region.state = State::Declined(reason.into());
            remember(shop, region, NOTE, Finding::Declined(reason.into(), SystemTime::now() + life));
        }
        Judgement::Incomparable => region.state = State::Declined(INCOMPARABLE.into()),
        Judgement::Slower => drop_slower(shop, region),
        Judgement::EscapesTooOften => drop_escaping(shop, region),
        Judgement::MetNans => {
            region.has_nans = true;
            region.kernels = 0;
            region.state = State::Fresh;
            region.history.clear();
            remember(shop, region, 0, Finding::Hot);
        }
    }
}

fn drop_slower(shop: &mut Workshop, region: &mut Region) {
    region.state = State::Declined(SLOWER.into());
    // In the run that made it, the kernel may only have been short of the core that the worker had.
    if region.history.is_empty() {
        remember(shop, region, NOTE, Finding::Declined(SLOWER.into(), SystemTime::now() + REFUSAL_LIFE));
    }
}

/// The next kernel takes no branch to be rare that it could follow. If that escapes too, the nest is declined.
fn drop_escaping(shop: &mut Workshop, region: &mut Region) {
    let obstacle = region.obstacle.as_deref().unwrap_or("it looks up a table that it also writes");
    let reason = format!("too often, {obstacle}");
    (region.kernels, region.state) =
        (0, if region.is_cautious { State::Declined(reason.clone()) } else { State::Fresh });
    region.history.clear();
    // These take the place of its first kernel in the cache.
    let finding =
        if region.is_cautious { Finding::Declined(reason, SystemTime::now() + REFUSAL_LIFE) } else { Finding::Hot };
    remember(shop, region, 0, finding);
    region.is_cautious = true;
}

/// The loop to compile now, if any. Asks for the snapshots that it will need next.
pub fn choose(shop: &mut Workshop, process: &mut Process) -> Option<u64> {
    let least_heat = if shop.session.header().least_work.load(Relaxed) < EAGER_WORK { 1 } else { HOT };
    let mut hot: Vec<(u64, Vec<u64>, usize)> = Vec::new();
    for spot in process
        .spots
        .values()
        .filter(|spot| spot.heat > 0 && spot.chain.iter().all(|key| process.regions.contains_key(key)))
    {
        let is_excluded = |key: &u64| matches!(&process.regions[key].state, State::Declined(reason) if [EXCLUDED, KEPT].contains(&reason.as_str()));
        if spot.chain.get(spot.start).is_some_and(|key| process.regions[key].heat >= least_heat)
            && !spot.chain[spot.start..].iter().any(is_excluded)
        {
            hot.push((spot.heat, spot.chain.clone(), spot.start));
        }
    }
    hot.sort_unstable_by(|a, b| b.cmp(a));
    let wider: Vec<u64> = process.regions.values().filter_map(|region| wider(shop, process, region)).collect();
    // A site of several instructions cannot always be patched in a process that has threads.
    let is_stalled = |region: &Region| {
        let is_wide = region.nest.sites.get(region.site).is_some_and(|site| site.only_within.is_some());
        is_wide
            && region.site + 1 < region.nest.sites.len()
            && matches!(region.state, State::Watched(since) if process.ticks >= since + 3)
    };
    for key in process.regions.iter().filter(|(_, region)| is_stalled(region)).map(|(key, _)| *key).collect::<Vec<_>>()
    {
        process.regions.entry(key).and_modify(|region| (region.site, region.state) = (region.site + 1, State::Fresh));
        watch(process, key);
    }
    let mut chosen = None;
    for (_, chain, start) in hot {
        let too_small = process.regions[&chain[start]].state == State::TooSmall;
        let order: Vec<u64> =
            if too_small { chain[..start].iter().rev().copied().collect() } else { chain[start..].to_vec() };
        let covered = chain[..start].iter().any(|key| process.regions[key].kernels > 0);
        chosen = chosen.or(first_due(process, &order, if covered { STILL_HOT } else { least_heat }));
    }
    wider.iter().for_each(|key| watch(process, *key));
    chosen.or(wider.into_iter().find(|key| process.regions[key].state == State::Ready))
}

/// The loop around a streaming kernel that has run for a while.
fn wider(shop: &Workshop, process: &Process, region: &Region) -> Option<u64> {
    let nanos = shop.session.header().counters[region.counters?].nanos.load(Relaxed);
    region.parent.filter(|parent| {
        let doubt = |parent: &Region| parent.fruitless_before.min(MAX_DOUBT).as_nanos() as u64;
        let is_worth = |parent: &Region| nanos > WORTH_WIDENING_NANOS + 10 * doubt(parent);
        region.state == State::Lifted { streams: true } && process.regions.get(parent).is_some_and(is_worth)
    })
}

fn first_due(process: &mut Process, order: &[u64], mut needed: u64) -> Option<u64> {
    let has_kernels = process.regions.values().any(|region| region.counters.is_some());
    for (at, key) in order.iter().enumerate() {
        let region = &process.regions[key];
        if region.heat < needed {
            return None;
        }
        // Proofs take cores from kernels. One that failed before waits until the loop has cost as much unaided.
        let is_doubted = has_kernels
            && Duration::from_nanos(region.heat * TICK_NANOS) < region.fruitless_before.min(MAX_DOUBT)
            || region.time() < region.fruitless_before && process.is_minor(region)
            || process.calls.dwarfs(&region.library, region.time());
        match region.state {
            State::Fresh | State::Watched(_) | State::Ready if is_doubted => {}
            State::Lifted { .. } if is_doubted => needed = STILL_HOT,
            State::Fresh => {
                order[at..].iter().take(3).for_each(|key| watch(process, *key));
                return None;
            }
            State::Watched(since) if process.ticks < since + WATCH_TICKS => return None,
            State::Compiling => return None,
            State::Ready => return Some(*key),
            State::Lifted { .. }
                if !region.snapshots.is_empty() && region.kernels < MAX_KERNELS && region.failures < MAX_FAILURES =>
            {
                return Some(*key);
            }
            State::Lifted { .. } if region.counters.is_none() => return None,
            State::Lifted { .. } => needed = STILL_HOT,
            State::Watched(_) | State::TooSmall | State::Declined(_) => {}
        }
    }
    None
}

pub fn begin(shop: &mut Workshop, process: &mut Process, key: u64) -> Job {
    let is_limited = process.is_minor(&process.regions[&key]) && !shop.session.header().patient.load(Relaxed);
    let region = process.regions.get_mut(&key).expect("the region was just chosen");
    if region.kernels == 0 {
        region.state = State::Compiling;
        remember(shop, region, NOTE, Finding::Hot);
    }
    let mut snapshots: Vec<_> = region.snapshots.drain(..).rev().collect();
    snapshots.extend(region.history.iter().cloned());
    region.history.insert(0, snapshots[0].clone());
    region.history.truncate(MAX_HISTORY);
    let (library, nest, host) = (region.library.clone(), region.nest.clone(), shop.host.clone());
    let least_work = shop.session.header().least_work.load(Relaxed);
    Job {
        site: nest.sites[region.site].clone(),
        library,
        nest,
        snapshots,
        maps: process.maps.clone(),
        is_cautious: region.is_cautious,
        has_nans: region.has_nans,
        was_late: region.was_late,
        host,
        least_work,
        compiles: shop.settings.mode == Mode::Accelerate,
        allowance: is_limited.then(|| region.time().max(LEAST_ALLOWANCE)),
        weights: shop.settings.engines.weights.clone(),
        is_for_fpga: region.placement == Placement::On(Engine::Fpga),
    }
}

/// Has the agent use the time that compiling takes. Later kernels of a site would find the first in the way.
pub fn record(shop: &Workshop, process: &mut Process, key: u64, guard: Box<Guard>, outer_block: u64) {
    let is_first = |region: &&Region| region.counters.is_none() && !shop.session.header().verify.load(Relaxed);
    if let Some(site) = process.regions.get(&key).filter(is_first).and_then(Region::site) {
        process.send(&ToAgent::Record { site, guard, outer_block });
    }
}

pub fn conclude(shop: &mut Workshop, process: &mut Process, key: u64, verdict: Verdict, took: Duration) {
    let Some(region) = process.regions.get_mut(&key) else { return };
    let had_failed = region.fruitless + region.fruitless_before > Duration::ZERO;
    let is_fruitful = matches!(verdict, Verdict::Compiled { .. } | Verdict::Lifted(_));
    let owed = if let Verdict::TooCostly(cost) = verdict { cost } else { Duration::ZERO };
    region.fruitless = if is_fruitful { Duration::ZERO } else { owed.max(region.fruitless + took) };
    if region.fruitless != Duration::ZERO || had_failed {
        remember(shop, region, FRUITLESS, Finding::Fruitless(region.fruitless));
    }
    region.fruitless_before = owed;
    match verdict {
        Verdict::Compiled { plan, streams, listing, obstacle } => {
            region.obstacle = obstacle;
            let finding =
                Finding::Kernel { plan: plan.clone(), streams, listing: listing.clone(), seen: region.seen.clone() };
            remember(shop, region, region.kernels, finding);
            region.snapshots.clear();
            region.remark = None;
            install(shop, process, key, plan, streams, listing);
        }
        Verdict::Lifted(outboard_flow::Traced { sizes, text }) => {
            (region.state, region.kernels) = (State::Lifted { streams: false }, 1);
            let (at, symbol) = place(&region.library, region.nest.header);
            process.calls.name_module(&region.library);
            process.lifted.push(outboard_flow::Loop { at, symbol, sizes, lifted: text, ..Default::default() });
        }
        Verdict::TooCostly(_) => {
            region.history.remove(0);
            if region.kernels == 0 {
                region.state = State::Fresh;
            }
        }
        failure if region.kernels > 0 => {
            (region.failures, region.heat) = (
                region.failures
                    + usize::from(!matches!(failure, Verdict::TooSmall | Verdict::TooLate | Verdict::TooFew)),
                0,
            );
            region.history.remove(0);
            if let Verdict::Declined(reason, _) = failure {
                region.remark = Some(format!("some calls ran unaided: {reason}"));
            }
        }
        Verdict::Declined(_, Retry::AtAnotherSite) if region.site + 1 < region.nest.sites.len() => {
            (region.site, region.state) = (region.site + 1, State::Fresh);
            region.history.clear();
            region.snapshots.clear();
        }
        Verdict::Declined(reason, retry)
            if retry != Retry::InAnotherCall || region.failures > 0 || !region.nest.compound =>
        {
            if took > SLOW_REFUSAL {
                remember(shop, region, NOTE, Finding::Declined(reason.clone(), SystemTime::now() + REFUSAL_LIFE));
            }
            shop.declined.insert((region.library.key, region.nest.header), reason.clone());
            region.state = State::Declined(reason);
        }
        Verdict::TooSmall
            if shop.session.header().patient.load(Relaxed) && region.small_calls < PATIENT_SMALL_CALLS =>
        {
            (region.small_calls, region.state) = (region.small_calls + 1, State::Fresh);
            region.history.clear();
        }
        // The snapshot may have come from the end of a long call, or from a short call among long ones.
        failure => {
            region.was_late = matches!(failure, Verdict::TooFew);
            region.failures += 1;
            region.history.clear();
            region.state = match failure {
                _ if region.failures < MAX_FAILURES - 1 => State::Fresh,
                Verdict::TooSmall => State::TooSmall,
                _ if region.nest.compound => {
                    State::Declined("it has too few iterations: its calls are too small to gain".into())
                }
                _ => State::TooSmall,
            };
        }
    }
    let region = &process.regions[&key];
    let is_final = region.kernels >= MAX_KERNELS || region.failures >= MAX_FAILURES;
    region.site().filter(|_| is_final).into_iter().for_each(|site| process.send(&ToAgent::Settle { site }));
}
