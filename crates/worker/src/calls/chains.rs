//! Learns which calls follow each other with nothing looking in between, and has kernels built for them.

use super::build::{Build, Product};
use super::{Calls, Workshop};
use crate::job::STACK_BYTES;
use outboard_catalog::{Composed, Instance};
use outboard_contract::hook::{Chain, Order};
use outboard_contract::{Argument, Call, Numbering, Record, Role};
use outboard_dump::dump;
use outboard_planner::Placement;
use outboard_worker_api::Mode;
use outboard_worker_api::ledger::Item;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

const MAX_CALLS: usize = 24;
const MAX_KNOWN: usize = 512;
const MAX_BUILT: usize = 64;
/// A chain is built once it has been seen this often and has taken this long in all.
const LEAST_COUNT: u64 = 2;
const LEAST_NANOS: u64 = 2_000_000;
/// A chain with less than this part of its site's time is one of many, as where the size of the image varies. Compiling
/// them all would take a core from the program, so each must first have taken about twice its time to compile.
const MINOR_PART: f64 = 0.125;
const MINOR_NANOS_PER_CALL: f64 = 1e8;
/// Hooking and launching cost microseconds for each call.
const LEAST_NANOS_PER_CALL: u64 = 20_000;

pub const SELDOM: &str = "it was called too seldom to be worth compiling";
const VARIES: &str = "its arguments differ from call to call, and a kernel is for one set of them";

type Built = Result<Product, String>;

enum State {
    Seen,
    Building(mpsc::Receiver<Built>),
    Installed(usize),
    Declined(Option<usize>, String),
}

struct Known {
    /// As a plan has them.
    calls: Vec<Call>,
    latest: Vec<Record>,
    count: u64,
    nanos: u64,
    recorded_nanos: u64,
    state: State,
}

impl Known {
    fn is_brief(&self) -> bool {
        self.nanos < self.count * self.calls.len() as u64 * LEAST_NANOS_PER_CALL
    }

    /// A record stands for unrecorded calls of any shape, so the chain's part is judged by the recorded ones alone.
    fn is_minor(&self, nanos_by_site: &HashMap<u64, (u64, u64)>) -> bool {
        let (all, recorded) = nanos_by_site[&self.calls[0].site];
        let part = self.recorded_nanos as f64 / recorded as f64;
        part < MINOR_PART && part * (all as f64) < self.calls.len() as f64 * MINOR_NANOS_PER_CALL
    }
}

#[derive(Default)]
pub struct Chains {
    /// Each thread's calls since its last chain ended.
    open: HashMap<u32, (Vec<Record>, Vec<Call>, Numbering)>,
    known: Vec<Known>,
    /// Why a call has no kernel, by the call with its buffers numbered.
    refusals: HashMap<Call, Option<String>>,
    /// By variety, the latest call that has a kernel. It tells how much of a submatrix's margins matters.
    models: HashMap<u64, Call>,
    /// The time of calls that are in no chain, by site, function and reason.
    leftovers: BTreeMap<(u64, usize, String), (Call, u64)>,
    /// Calls that took part in a wrong result. They are tried alone, so that the others keep their kernels.
    suspects: Vec<(u64, usize)>,
    /// By counters: where a kernel was sent, and why it cannot leave the program.
    placements: HashMap<usize, (Placement, Option<String>)>,
}

impl Chains {
    fn narrowed(&self, call: &Call) -> Call {
        self.models.get(&call.variety()).map_or_else(|| call.clone(), |model| call.narrowed_like(model))
    }

    /// The time of all chains that pass through each site: in all, and in the calls that were recorded.
    fn nanos_by_site(&self) -> HashMap<u64, (u64, u64)> {
        let mut totals = HashMap::new();
        for known in &self.known {
            for site in known.calls.iter().map(|call| call.site).collect::<BTreeSet<_>>() {
                let (all, recorded) = totals.entry(site).or_insert((0, 0));
                (*all, *recorded) = (*all + known.nanos, *recorded + known.recorded_nanos);
            }
        }
        totals
    }

    pub fn dropped(&mut self, counters: usize, reason: String) {
        for known in
            self.known.iter_mut().filter(|known| matches!(known.state, State::Installed(own) if own == counters))
        {
            dump("calls", "log", || format!("{reason}: {:?}\n", known.calls));
            self.suspects.extend(known.calls.iter().map(|call| (call.site, call.function)));
            known.state = State::Declined(Some(counters), reason.clone());
        }
    }
}

impl Calls {
    pub(super) fn instance(&self, shop: &Workshop, call: &Call) -> Result<Instance, String> {
        let (entry, choice) = (&shop.catalogue.entries[call.function], self.choice(shop, call));
        choice.refusal.map_or_else(|| Ok(entry.instance(call, choice.kernel)?), |refusal| Err(refusal.into()))
    }

    /// Why the call must run the original, whatever comes before and after it.
    pub(super) fn refusal(&mut self, shop: &Workshop, record: &Record) -> Option<String> {
        let entry = &shop.catalogue.entries[record.call.function];
        if entry.role == Role::Observed {
            let is_tiny = record.nanos < LEAST_NANOS_PER_CALL;
            return Some(
                if is_tiny {
                    "a call takes less time than off-loading it would"
                } else {
                    "it is only traced, since it changes the library's state"
                }
                .into(),
            );
        }
        if !entry.takes_images() {
            return self.choice(shop, &record.call).refusal.map(String::from).or(self
                .source(shop, &record.call)
                .is_none()
                .then(|| "the catalogue has no kernel for it; --catalogue adds your own".into()));
        }
        let Some(call) = Numbering::default().number(&record.call, &record.fresh) else {
            return Some("its images partly overlap each other".into());
        };
        let chains = &self.chains;
        if let Some(known) = chains.refusals.get(&chains.narrowed(&call)).or_else(|| chains.refusals.get(&call)) {
            return known.clone();
        }
        if chains.refusals.len() > 4 * MAX_KNOWN {
            return Some(VARIES.into());
        }
        let (call, refusal) = match self.instance(shop, &call) {
            Ok(instance) => {
                self.chains.models.insert(call.variety(), instance.call.clone());
                (instance.call, None)
            }
            Err(reason) => (call, Some(reason)),
        };
        self.chains.refusals.insert(call, refusal.clone());
        refusal
    }

    fn source<'s>(&self, shop: &'s Workshop, call: &Call) -> Option<&'s str> {
        self.choice(shop, call).kernel.or(shop.catalogue.entries[call.function].kernel.as_deref())
    }

    pub(super) fn learn_chain(&mut self, shop: &Workshop, record: Record) {
        let (key, thread) = ((record.call.site, record.call.function), record.thread);
        let (mut records, mut calls, mut buffers) = self.chains.open.remove(&thread).unwrap_or_default();
        // Part of a chain says nothing of the whole.
        if records.last().is_some_and(|last| last.sequence + 1 != record.sequence) {
            (records, calls, buffers) = Default::default();
        }
        let (refusal, is_suspect) = (self.refusal(shop, &record), self.chains.suspects.contains(&key));
        let takes_images = shop.catalogue.entries[record.call.function].takes_images();
        let place = |record: &Record| {
            let choice = self.choice(shop, &record.call);
            (choice.placement, choice.stage)
        };
        let may_join = takes_images && !is_suspect && records.last().is_none_or(|last| place(last) == place(&record));
        let mut numbered = buffers.number(&record.call, &record.fresh).filter(|_| refusal.is_none() && may_join);
        if numbered.is_none() {
            self.end_chain(std::mem::take(&mut records), std::mem::take(&mut calls));
            buffers = Numbering::default();
            numbered = buffers.number(&record.call, &record.fresh).filter(|_| refusal.is_none());
        }
        if self.chains.leftovers.len() < MAX_KNOWN && (numbered.is_none() || record.joins.is_none()) {
            let reason = refusal.unwrap_or_else(|| SELDOM.into());
            self.chains.leftovers.entry((key.0, key.1, reason)).or_insert((record.call.clone(), 0)).1 +=
                record.weight * record.nanos;
        }
        let Some(mut numbered) = numbered else { return };
        if !takes_images {
            let Ok(instance) = self.instance(shop, &numbered) else { return };
            numbered = instance.call;
        }
        let Some(joins) = record.joins.or((!takes_images || is_suspect).then_some(false)) else { return };
        calls.push(self.chains.narrowed(&numbered));
        records.push(record);
        if joins && takes_images && !is_suspect && calls.len() < MAX_CALLS {
            self.chains.open.insert(thread, (records, calls, buffers));
        } else {
            self.end_chain(records, calls);
        }
    }

    fn end_chain(&mut self, latest: Vec<Record>, calls: Vec<Call>) {
        // Of calls that run ahead, the program itself makes only scraps, in frames that the pipeline has missed.
        let is_scrap = calls.first().is_none_or(|first| self.runs_ahead(first.site));
        let (known, nanos) =
            (&mut self.chains.known, latest.iter().map(|record| record.weight * record.nanos).sum::<u64>());
        let count = latest.first().map_or(0, |record| record.weight.max(1));
        let recorded_nanos = latest.iter().map(|record| record.nanos).sum();
        match known.iter_mut().find(|known| known.calls == calls) {
            None if is_scrap => {}
            Some(known) => {
                known.recorded_nanos += recorded_nanos;
                (known.count, known.nanos, known.latest) = (known.count + count, known.nanos + nanos, latest)
            }
            None => {
                if known.len() >= MAX_KNOWN {
                    known.retain(|known| known.count > 1 || !matches!(known.state, State::Seen));
                }
                known.extend((known.len() < MAX_KNOWN).then_some(Known {
                    calls,
                    latest,
                    count,
                    nanos,
                    recorded_nanos,
                    state: State::Seen,
                }));
            }
        }
    }

    fn is_forced(&self, shop: &Workshop, known: &Known) -> bool {
        known.calls.iter().any(|call| {
            self.choice(shop, call).placement != Placement::Auto || self.choice(shop, call).kernel.is_some()
        })
    }

    /// Orders the kernels that are ready, starts on the next, and says whether one is being built.
    pub fn advance(&mut self, shop: &mut Workshop) -> bool {
        let building = self.chains.known.iter().position(|known| matches!(known.state, State::Building(_)));
        if let Some((at, State::Building(result))) = building.map(|at| (at, &self.chains.known[at].state)) {
            let built = match result.try_recv() {
                Err(mpsc::TryRecvError::Empty) => return true,
                other => other.unwrap_or_else(|_| Err("Outboard failed on it, which is a bug".into())),
            };
            self.chains.known[at].state =
                built.map_or_else(|reason| State::Declined(None, reason), |built| self.install(shop, at, built));
        }
        let is_eager = shop.session.header().patient.load(Relaxed);
        let totals = self.chains.nanos_by_site();
        let is_due = |known: &Known| {
            let is_worthwhile = known.nanos >= LEAST_NANOS && !known.is_brief() && !known.is_minor(&totals);
            matches!(known.state, State::Seen)
                && (known.count >= LEAST_COUNT && (is_worthwhile || is_eager) || self.is_forced(shop, known))
        };
        let has_room = self.chains.known.iter().filter(|known| !matches!(known.state, State::Seen)).count()
            < if is_eager { MAX_KNOWN } else { MAX_BUILT };
        let due = (0..self.chains.known.len())
            .filter(|at| is_due(&self.chains.known[*at]))
            .max_by_key(|at| self.chains.known[*at].nanos / self.chains.known[*at].count);
        let Some(at) =
            due.filter(|_| has_room && shop.settings.mode == Mode::Accelerate && !self.is_learning_stages(shop))
        else {
            return false;
        };
        self.chains.known[at].state = self
            .start(shop, &self.chains.known[at])
            .map_or_else(|reason| State::Declined(None, reason), State::Building);
        true
    }

    fn start(&self, shop: &Workshop, known: &Known) -> Result<mpsc::Receiver<Built>, String> {
        let (first, entry) = (&known.latest[0].call, &shop.catalogue.entries[known.calls[0].function]);
        let calls = if entry.takes_images() { &known.calls[..] } else { std::slice::from_ref(first) };
        let instances = calls.iter().map(|call| self.instance(shop, call)).collect::<Result<Vec<_>, _>>()?;
        let generic = (!entry.takes_images())
            .then(|| entry.bindings(&instances[0].kernel))
            .transpose()?
            .map(|bindings| (bindings, first.clone()));
        let part = |(Instance { kernel, storage, .. }, call): (Instance, &Call)| {
            (Composed { kernel, storage }, self.choice(shop, call).module.map(String::from))
        };
        let build = Build {
            name: self.sites[&first.site].place.clone(),
            parts: instances.into_iter().zip(calls).map(part).collect(),
            generic,
            host: shop.host.clone(),
            uses_cache: shop.cache.is_some(),
            weights: shop.settings.engines.weights.clone(),
        };
        let ((tell, result), session) = (mpsc::channel(), shop.session.clone());
        let _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(move || drop(tell.send(build.run()))));
            session.header().ring();
        });
        Ok(result)
    }

    fn install(&mut self, shop: &mut Workshop, at: usize, built: Product) -> State {
        let Product { bindings, arithmetic, binary, portable, listing } = built;
        let placement = self.choice(shop, &self.chains.known[at].calls[0]).placement;
        let kept_here = portable.as_ref().and_then(|portable| portable.as_ref().err().cloned());
        let (known, counters) = (&self.chains.known[at], shop.new_counters());
        shop.list(counters, listing);
        self.orders.push(Order::Chain(Box::new(Chain {
            calls: known.calls.clone(),
            results: known.latest.iter().map(|record| record.result).collect(),
            bindings,
            arithmetic,
            binary,
            portable: portable.and_then(Result::ok),
            placement,
            is_forced: self.is_forced(shop, known),
            is_trusted: known.calls.iter().any(|call| self.choice(shop, call).kernel.is_some()),
            counters,
        })));
        self.chains.placements.insert(counters, (placement, kept_here));
        State::Installed(counters)
    }

    /// Under `trace`, a call that has a kernel counts as liftable even if it was seen only once.
    pub fn conclude(&mut self, shop: &Workshop) {
        for (records, calls, _) in std::mem::take(&mut self.chains.open).into_values() {
            self.end_chain(records, calls);
        }
        self.is_traced = shop.settings.mode != Mode::Accelerate;
    }

    /// Each region with its calls, those with kernels first.
    pub(super) fn chain_items(&self) -> Vec<(Vec<Call>, Item)> {
        let mut known: Vec<&Known> = self.chains.known.iter().collect();
        known.sort_by_key(|known| {
            (matches!(known.state, State::Seen), std::cmp::Reverse((known.count > 1, known.calls.len(), known.nanos)))
        });
        let varies = |own: &Known| {
            let numbers = |known: &Known| {
                known.calls[0]
                    .arguments
                    .iter()
                    .filter(|argument| !matches!(argument, Argument::Buffer(_)))
                    .cloned()
                    .collect::<Vec<_>>()
            };
            own.count == 1
                && known
                    .iter()
                    .filter(|other| other.calls[0].site == own.calls[0].site && numbers(other) != numbers(own))
                    .count()
                    > 8
        };
        let sizes_at = |own: &Known| {
            let peers = known.iter().filter(|other| other.calls[0].site == own.calls[0].site);
            peers.map(|other| &other.calls[0]).collect::<HashSet<_>>().len()
        };
        let totals = self.chains.nanos_by_site();
        let chains = known.iter().map(|known| {
            let (counters, reason) = match &known.state {
                State::Installed(counters) => (Some(*counters), None),
                State::Declined(counters, reason) => (*counters, Some(reason.as_str())),
                State::Building(_) => {
                    (None, Some("the program ended while its kernel was being compiled; a longer run will gain"))
                }
                State::Seen if varies(known) => (None, Some(VARIES)),
                State::Seen if known.is_brief() => (None, Some(crate::regions::TOO_SMALL)),
                State::Seen if known.is_minor(&totals) && !self.is_traced && sizes_at(known) > 1 => {
                    (None, Some(VARIES))
                }
                State::Seen => (None, (!self.is_traced).then_some(SELDOM)),
            };
            let (placement, kept_here) =
                counters.and_then(|counters| self.chains.placements.get(&counters).cloned()).unwrap_or_default();
            (
                known.calls.clone(),
                Item {
                    counters,
                    nanos: known.nanos,
                    reason: reason.map(crate::bridge),
                    placement,
                    kept_here: kept_here.map(crate::bridge),
                    ..self.item(&known.calls)
                },
            )
        });
        let leftovers = self.chains.leftovers.iter().map(|((.., reason), (call, nanos))| {
            (
                vec![call.clone()],
                Item { reason: Some(crate::bridge(reason)), nanos: *nanos, ..self.item(std::slice::from_ref(call)) },
            )
        });
        let mut all: Vec<_> = chains.chain(leftovers).collect();
        all.sort_by_key(|(_, item)| item.reason == Some(crate::bridge(SELDOM)));
        all
    }
}
