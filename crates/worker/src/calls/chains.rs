//! Learns which calls follow each other with nothing looking in between, and has kernels built for them.

use super::build::{Build, FunctionCall, Part, Product};
use super::sites::{CallRegion, LEAST_NANOS_PER_CALL, Sites};
use super::video::Video;
use crate::compiling::{catch_panic, spawn};
use crate::context::Context;
use crate::pace::Stake;
use outboard_catalog::{Composed, Instance};
use outboard_contract::hook::{Chain, Order};
use outboard_contract::{Argument, Call, Numbering, Portable, Record};
use outboard_dump::dump;
use outboard_planner::Placement;
use outboard_reason::{AgentReason, CatalogReason, Reason, WorkerReason};
use outboard_worker_api::ledger::Item;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

/// These three bound compile time and memory, for a program whose calls never repeat.
const MAX_CALLS: usize = 24;
const MAX_KNOWN: usize = 512;
const MAX_BUILT: usize = 64;
/// A chain is built once it has been seen this often and has taken this long in all. It then repeats, and is no trifle.
const LEAST_COUNT: u64 = 2;
const LEAST_NANOS: u64 = 2_000_000;
/// A chain with less than this part of its site's time is one of many, as where the size of the image varies. Compiling
/// them all would take a core from the program, so each must first have taken about twice its time to compile.
const MINOR_PART: f64 = 0.125;
const MINOR_NANOS_PER_CALL: f64 = 1e8;
/// With more sets of numbers than this at a site, a call that came once is said to vary rather than to be rare.
const MOST_STEADY_VARIANTS: usize = 8;

enum State {
    Seen,
    Building(mpsc::Receiver<Result<Product, Reason>>),
    Installed,
    Declined(Reason),
}

/// A chain that has been seen.
struct Known {
    /// As a plan has them.
    calls: Vec<Call>,
    latest: Vec<Record>,
    count: u64,
    time: Time,
    state: State,
    /// These three are set once it has had a kernel.
    counters: Option<usize>,
    placement: Placement,
    kept_here: Option<Reason>,
    is_newly_cached: bool,
    is_users_kernel: bool,
}

/// In nanoseconds. A record stands for unrecorded calls too.
#[derive(Clone, Copy, Default)]
struct Time {
    all: u64,
    recorded: u64,
}

impl Time {
    fn add(&mut self, other: Time) {
        self.all += other.all;
        self.recorded += other.recorded;
    }
}

impl Known {
    fn is_brief(&self) -> bool {
        self.time.all < self.count * self.calls.len() as u64 * LEAST_NANOS_PER_CALL
    }

    /// Unrecorded calls may have any shape, so the chain's part is judged by the recorded ones alone.
    fn is_minor(&self, by_site: &HashMap<u64, Time>) -> bool {
        let site = by_site[&self.calls[0].site];
        let part = self.time.recorded as f64 / site.recorded as f64;
        part < MINOR_PART && part * (site.all as f64) < self.calls.len() as f64 * MINOR_NANOS_PER_CALL
    }

    /// Whether the user has given one of its calls an engine or a kernel.
    fn is_forced(&self, context: &Context, sites: &Sites) -> bool {
        let mut choices = self.calls.iter().map(|call| sites.choice(context, call));
        choices.any(|choice| choice.placement != Placement::Auto || choice.kernel.is_some())
    }

    /// The arguments of its first call that are no buffers.
    fn numbers(&self) -> impl Iterator<Item = &Argument> {
        self.calls[0].arguments.iter().filter(|argument| !matches!(argument, Argument::Buffer(_)))
    }
}

/// A thread's calls since its last chain ended.
#[derive(Default)]
struct Open {
    records: Vec<Record>,
    calls: Vec<Call>,
    buffers: Numbering,
}

/// Calls that are in no chain, with one site, function and reason.
struct Unchained {
    call: Call,
    reason: Reason,
    nanos: u64,
}

#[derive(Default)]
pub struct Chains {
    open: HashMap<u32, Open>,
    known: Vec<Known>,
    unchained: Vec<Unchained>,
    /// By site and function, calls that took part in a wrong result. They are tried alone, so that the others keep their
    /// kernels.
    suspects: HashSet<(u64, usize)>,
}

impl Chains {
    pub fn learn(&mut self, context: &Context, sites: &mut Sites, video: &mut Video, record: Record) {
        let mut open = self.open.remove(&record.thread).unwrap_or_default();
        // Part of a chain says nothing of the whole.
        if open.records.last().is_some_and(|last| last.sequence + 1 != record.sequence) {
            open = Open::default();
        }
        let refusal = sites.refusal(context, &record);
        let takes_images = context.catalogue.entries[record.call.function].takes_images();
        let stands_alone = !takes_images || self.suspects.contains(&(record.call.site, record.call.function));
        let destination = |record: &Record| {
            let choice = sites.choice(context, &record.call);
            (choice.placement, choice.stage)
        };
        let may_join =
            !stands_alone && open.records.last().is_none_or(|last| destination(last) == destination(&record));
        if let Some(last) = open.records.last().filter(|_| !stands_alone && refusal.is_none()) {
            video.note_neighbours(context, sites, [&last.call, &record.call]);
        }
        let mut numbered = open.buffers.number(&record.call, &record.fresh).filter(|_| refusal.is_none() && may_join);
        if numbered.is_none() {
            self.end(video, std::mem::take(&mut open));
            numbered = open.buffers.number(&record.call, &record.fresh).filter(|_| refusal.is_none());
        }
        if numbered.is_none() || record.joins.is_none() {
            self.count_unchained(&record, refusal.unwrap_or(WorkerReason::CalledTooSeldom.into()));
        }
        let Some(mut numbered) = numbered else { return };
        if !takes_images {
            let Ok(instance) = sites.instance(context, &numbered) else { return };
            numbered = instance.call;
        }
        let Some(joins_next) = record.joins.or(stands_alone.then_some(false)) else { return };
        let thread = record.thread;
        open.calls.push(sites.narrowed(&numbered));
        open.records.push(record);
        if joins_next && !stands_alone && open.calls.len() < MAX_CALLS {
            self.open.insert(thread, open);
        } else {
            self.end(video, open);
        }
    }

    fn count_unchained(&mut self, record: &Record, reason: Reason) {
        let (call, nanos) = (&record.call, record.weight * record.nanos);
        let is_same =
            |own: &Unchained| own.call.site == call.site && own.call.function == call.function && own.reason == reason;
        match self.unchained.iter().position(is_same) {
            Some(at) => self.unchained[at].nanos += nanos,
            None if self.unchained.len() < MAX_KNOWN => {
                self.unchained.push(Unchained { call: call.clone(), reason, nanos })
            }
            None => {}
        }
    }

    pub fn end_all(&mut self, video: &Video) {
        std::mem::take(&mut self.open).into_values().for_each(|open| self.end(video, open));
    }

    fn end(&mut self, video: &Video, Open { records, calls, .. }: Open) {
        let Some(first) = records.first() else { return };
        let count = first.weight.max(1);
        let time = Time {
            all: records.iter().map(|record| record.weight * record.nanos).sum(),
            recorded: records.iter().map(|record| record.nanos).sum(),
        };
        if let Some(known) = self.known.iter_mut().find(|known| known.calls == calls) {
            known.count += count;
            known.time.add(time);
            known.latest = records;
            return;
        }
        // Of calls that run ahead, the program itself makes only scraps, in frames that the pipeline has missed.
        if video.runs_ahead(first.call.site) {
            return;
        }
        if self.known.len() >= MAX_KNOWN {
            self.known.retain(|known| known.count > 1 || !matches!(known.state, State::Seen));
        }
        if self.known.len() < MAX_KNOWN {
            let (state, placement) = (State::Seen, Placement::Auto);
            self.known.push(Known {
                calls,
                latest: records,
                count,
                time,
                state,
                counters: None,
                placement,
                kept_here: None,
                is_newly_cached: false,
                is_users_kernel: false,
            });
        }
    }

    /// The time of all chains that pass through each site.
    fn time_by_site(&self) -> HashMap<u64, Time> {
        let mut totals = HashMap::<u64, Time>::new();
        for known in &self.known {
            for site in known.calls.iter().map(|call| call.site).collect::<BTreeSet<_>>() {
                totals.entry(site).or_default().add(known.time);
            }
        }
        totals
    }

    pub fn dropped(&mut self, counters: usize, reason: &Reason) {
        let is_named = |known: &&mut Known| matches!(known.state, State::Installed) && known.counters == Some(counters);
        for known in self.known.iter_mut().filter(is_named) {
            dump("calls", "log", || format!("{reason}: {:?}\n", known.calls));
            self.suspects.extend(known.calls.iter().map(|call| (call.site, call.function)));
            known.state = State::Declined(reason.clone());
        }
    }

    pub fn is_building(&self) -> bool {
        self.known.iter().any(|known| matches!(known.state, State::Building(_)))
    }

    /// Gives the order for the kernel that was being built, if it is ready.
    pub fn collect(&mut self, context: &mut Context, sites: &Sites) -> Option<Order> {
        let known = self.known.iter_mut().find(|known| matches!(known.state, State::Building(_)))?;
        let State::Building(result) = &known.state else { return None };
        let built = match result.try_recv() {
            Ok(built) => built,
            Err(mpsc::TryRecvError::Empty) => return None,
            Err(mpsc::TryRecvError::Disconnected) => Err(WorkerReason::NoCompilerThread.into()),
        };
        let product = built.map_err(|reason| known.state = State::Declined(reason)).ok()?;
        Some(install(context, sites, known, product))
    }

    /// Starts on the chain that is due and has the longest calls. Says whether there was one.
    pub fn start_next(&mut self, context: &Context, sites: &Sites) -> bool {
        let is_patient = context.header().patient.load(Relaxed);
        let tried = self.known.iter().filter(|known| !matches!(known.state, State::Seen)).count();
        if tried >= if is_patient { MAX_KNOWN } else { MAX_BUILT } {
            return false;
        }
        let by_site = self.time_by_site();
        let is_due = |known: &&mut Known| {
            let is_worthwhile = known.time.all >= LEAST_NANOS && !known.is_brief() && !known.is_minor(&by_site);
            matches!(known.state, State::Seen)
                && (known.count >= LEAST_COUNT && (is_worthwhile || is_patient) || known.is_forced(context, sites))
        };
        let Some(known) = self.known.iter_mut().filter(is_due).max_by_key(|known| known.time.all / known.count) else {
            return false;
        };
        known.state = match plan_build(context, sites, known) {
            Ok(build) => {
                let ((sender, result), session) = (mpsc::channel(), context.session.clone());
                let (pace, is_forced) = (context.pace.clone(), known.is_forced(context, sites));
                spawn(move || {
                    let _working = pace.work();
                    // The library has been seen to take long, and the catalogue's kernel needs no proof.
                    if !is_forced {
                        pace.give_way(Stake::Promising);
                    }
                    pace.hold_solver(|| false);
                    let _ = sender.send(catch_panic(|| build.run()));
                    session.header().ring();
                });
                State::Building(result)
            }
            Err(reason) => State::Declined(reason),
        };
        true
    }

    /// Why a chain that was seen was never built.
    fn why_not_built(&self, own: &Known, by_site: &HashMap<u64, Time>, is_traced: bool) -> Option<Reason> {
        let peers = || self.known.iter().filter(|other| other.calls[0].site == own.calls[0].site);
        let variants = || peers().filter(|other| !other.numbers().eq(own.numbers())).count();
        let sizes_vary = || peers().any(|other| other.calls[0] != own.calls[0]);
        if own.count == 1 && variants() > MOST_STEADY_VARIANTS {
            Some(WorkerReason::ArgumentsVary.into())
        } else if own.is_brief() {
            Some(AgentReason::CallsTooSmall.into())
        } else if is_traced {
            None
        } else if own.is_minor(by_site) && sizes_vary() {
            Some(WorkerReason::ArgumentsVary.into())
        } else {
            Some(WorkerReason::CalledTooSeldom.into())
        }
    }

    /// Those with kernels come first, and those that were only too rare come last.
    pub fn regions(&self, sites: &Sites, is_traced: bool) -> Vec<CallRegion> {
        let mut known: Vec<&Known> = self.known.iter().collect();
        known.sort_by_key(|known| {
            (
                matches!(known.state, State::Seen),
                std::cmp::Reverse((known.count > 1, known.calls.len(), known.time.all)),
            )
        });
        let by_site = self.time_by_site();
        let chains = known.into_iter().map(|known| {
            let reason = match &known.state {
                State::Installed => None,
                State::Declined(reason) => Some(reason.clone()),
                State::Building(_) => Some(WorkerReason::EndedWhileCompiling.into()),
                State::Seen => self.why_not_built(known, &by_site, is_traced),
            };
            let item = Item {
                counters: known.counters,
                nanos: known.time.all,
                reason,
                placement: known.placement,
                kept_here: known.kept_here.clone(),
                is_newly_cached: known.is_newly_cached,
                is_users_kernel: known.is_users_kernel,
                ..Item::default()
            };
            sites.region(known.calls.clone(), item)
        });
        let unchained = self.unchained.iter().map(|Unchained { call, reason, nanos }| {
            sites.region(vec![call.clone()], Item { reason: Some(reason.clone()), nanos: *nanos, ..Item::default() })
        });
        let mut all: Vec<CallRegion> = chains.chain(unchained).collect();
        all.sort_by_key(|region| region.item.reason.as_ref().is_some_and(|why| why.is(WorkerReason::CalledTooSeldom)));
        all
    }
}

fn plan_build(context: &Context, sites: &Sites, known: &Known) -> Result<Build, Reason> {
    let (first, entry) = (&known.latest[0].call, &context.catalogue.entries[known.calls[0].function]);
    let calls = if entry.takes_images() { &known.calls[..] } else { std::slice::from_ref(first) };
    let part = |call: &Call| {
        let Instance { kernel, storage, .. } = sites.instance(context, call)?;
        Ok(Part { code: Composed { kernel, storage }, module: sites.choice(context, call).module.map(String::from) })
    };
    let parts: Vec<Part> = calls.iter().map(part).collect::<Result<_, Reason>>()?;
    let bindings = (!entry.takes_images())
        .then(|| entry.bindings(&parts[0].code.kernel))
        .transpose()
        .map_err(CatalogReason::from)?;
    Ok(Build {
        name: sites.name(first).into(),
        parts,
        function: bindings.map(|bindings| FunctionCall { typical: bindings.sizes_of(first), bindings }),
        host: context.host.clone(),
        uses_cache: context.cache.is_some(),
        weights: context.settings.engines.weights.clone(),
    })
}

fn install(context: &mut Context, sites: &Sites, known: &mut Known, product: Product) -> Order {
    let Product { bindings, arithmetic, binary, portable, listing, was_cached } = product;
    let counters = context.new_counters();
    context.list(counters, listing);
    known.state = State::Installed;
    known.counters = Some(counters);
    known.placement = sites.choice(context, &known.calls[0]).placement;
    known.kept_here = portable.as_ref().and_then(|portable| portable.as_ref().err().cloned());
    known.is_newly_cached = context.cache.is_some() && !was_cached;
    known.is_users_kernel = known.calls.iter().any(|call| {
        let choice = sites.choice(context, call);
        choice.kernel.is_some() || choice.module.is_some() || context.catalogue.entries[call.function].is_users
    });
    Order::Chain(Box::new(Chain {
        calls: known.calls.clone(),
        results: known.latest.iter().map(|record| record.result).collect(),
        bindings,
        arithmetic,
        binary,
        portable: portable.and_then(Result::ok).map(|portable| Portable { was_cached, ..portable }),
        placement: known.placement,
        is_forced: known.is_forced(context, sites),
        is_trusted: known.calls.iter().any(|call| sites.choice(context, call).kernel.is_some()),
        counters,
    }))
}
