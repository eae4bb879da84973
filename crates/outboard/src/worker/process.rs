//! One process as the worker sees it: its maps, and the loops that its samples fall in.

use super::calls::Calls;
use super::library::{Library, Mapped};
use super::regions::{self, Region, Spot, State};
use super::{Workshop, policy, record};
use crate::ledger::{Account, Line};
use outboard_lift::{Callee, Nest};
use outboard_link::hook::Order;
use outboard_link::{Sample, ToAgent, ToWorker, decode, encode};
use outboard_runtime::session::Mailbox;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

const MAX_CALLERS: usize = 4;
const MAX_SNAPSHOTS: usize = 4;
/// Heat halves after this many samples.
const COOLING_TICKS: u64 = 128;

/// An instruction in a module.
pub struct Located {
    pub library: Arc<Library>,
    pub base: u64,
    pub offset: u64,
}

pub struct Process {
    pub number: usize,
    pub pid: u32,
    pub mailbox: Arc<Mailbox>,
    pub ticks: u64,
    pub maps: Vec<Mapped>,
    /// By the address of their headers.
    pub regions: BTreeMap<u64, Region>,
    /// By chain, and by function for those in no loop.
    pub spots: BTreeMap<(Vec<u64>, u64), Spot>,
    pub calls: Calls,
    /// Under `trace`, the nests that could be accelerated.
    pub lifted: Vec<outboard_flow::Loop>,
    program: String,
    /// Samples that wait for new maps.
    strays: Vec<Sample>,
}

impl Process {
    pub fn new(number: usize, pid: u32, mailbox: Arc<Mailbox>) -> Process {
        let (maps, regions, spots, calls, lifted, program, strays) = Default::default();
        Process { number, pid, mailbox, ticks: 0, maps, regions, spots, calls, lifted, program, strays }
    }

    pub fn send(&self, message: &ToAgent) {
        self.mailbox.to_agent.send(&encode(message));
    }

    pub fn publish(&self) {
        self.publish_with(None);
    }

    fn publish_with(&self, flow: Option<outboard_flow::Flow>) {
        let items = [regions::items(&self.regions, self.spots.values()), self.calls.items()].concat();
        let (pid, program, ticks) = (self.pid, self.program.clone(), self.ticks);
        record(&Line::Process(self.number, Account { pid, program, ticks, items, flow: flow.map(Box::new) }));
    }

    /// The last word on the process.
    pub fn close(&mut self, shop: &mut Workshop) {
        self.calls.conclude(shop);
        let flow = shop
            .settings
            .is_detailed
            .then(|| outboard_flow::Flow { loops: self.lifted.clone(), ..self.calls.flow(shop) });
        self.publish_with(flow);
    }

    /// Passes on what is ready for the hooks, and says whether more is being made.
    pub fn attend_calls(&mut self, shop: &mut Workshop) -> bool {
        let is_building = self.calls.advance(shop);
        let orders = std::mem::take(&mut self.calls.orders);
        let has_news =
            orders.iter().any(|order| matches!(order, Order::Chain(_) | Order::Pipeline(_) | Order::Overlap { .. }));
        orders.into_iter().for_each(|order| self.send(&ToAgent::Calls(order)));
        if has_news {
            self.publish();
        }
        is_building
    }

    /// Takes in the agent's messages, and gives the pages of memory among them.
    pub fn hear(&mut self, shop: &mut Workshop) -> Vec<Vec<u8>> {
        let mut pages = Vec::new();
        while !self.mailbox.to_worker.is_empty() {
            self.mailbox.busy.store(true, SeqCst);
            match self.mailbox.to_worker.receive().and_then(|bytes| decode(&bytes)) {
                Some(ToWorker::Maps { program, maps }) => self.remap(shop, &program, &maps),
                Some(ToWorker::Samples(samples)) => samples.into_iter().for_each(|sample| self.sampled(shop, sample)),
                Some(ToWorker::Memory { bytes, .. }) => pages.push(bytes),
                Some(ToWorker::Snapshot { site, snapshot, refusal }) => match self.region_at(site) {
                    Some(region) => {
                        region.remark = refusal
                            .map(|refusal| format!("some calls ran unaided: {}", refusal.reason()))
                            .or(region.remark.take());
                        region.snapshots.drain(..(region.snapshots.len() + 1).saturating_sub(MAX_SNAPSHOTS));
                        region.snapshots.push(snapshot);
                        if matches!(region.state, State::Watched(_)) {
                            region.state = State::Ready;
                        }
                    }
                    None => self.send(&ToAgent::Settle { site }),
                },
                Some(ToWorker::Called(record)) => {
                    if !self.calls.knows(record.call.site) {
                        self.calls.add_site(shop, record.call.site, self.locate(record.call.site).ok());
                    }
                    self.calls.hear(shop, record);
                }
                Some(ToWorker::Dropped { counters, reason }) => self.calls.dropped(counters, reason),
                Some(ToWorker::GaveUp { site, reason }) => {
                    self.region_at(site).into_iter().for_each(|region| region.state = State::Declined(reason.clone()))
                }
                Some(ToWorker::Slower { site }) => {
                    self.region_at(site).into_iter().for_each(|region| policy::drop_slower(shop, region))
                }
                None => break,
            }
        }
        pages
    }

    fn region_at(&mut self, site: u64) -> Option<&mut Region> {
        self.regions.values_mut().find(|region| region.site() == Some(site))
    }

    fn remap(&mut self, shop: &mut Workshop, program: &[u8], maps: &[u8]) {
        self.program = String::from_utf8_lossy(program.rsplit(|byte| *byte == b'/').next().unwrap_or_default()).into();
        let before = std::mem::replace(&mut self.maps, shop.libraries.mapped(maps));
        let same = |a: &Mapped, b: &Mapped| {
            a.range.start < b.range.end
                && b.range.start < a.range.end
                && a.library.as_ref().map(Arc::as_ptr) == b.library.as_ref().map(Arc::as_ptr)
        };
        for gone in before.iter().filter(|old| !self.maps.iter().any(|new| same(old, new))) {
            // What it gained is still to be reported, under a key that no loop can have.
            let retired: Vec<_> = self
                .regions
                .extract_if(gone.range.clone(), |_, _| true)
                .filter(|(_, region)| region.kernels > 0)
                .collect();
            for (header, region) in retired {
                self.regions.insert(
                    !(header + self.ticks),
                    Region { state: State::Lifted { streams: false }, base: 0, ..region },
                );
            }
        }
        for fresh in self.maps.clone().iter().filter(|new| !before.iter().any(|old| same(old, new))) {
            policy::recall(shop, self, fresh);
        }
        self.calls.remap(shop, &self.maps);
        std::mem::take(&mut self.strays).into_iter().for_each(|sample| self.place(shop, &sample));
    }

    fn sampled(&mut self, shop: &mut Workshop, sample: Sample) {
        if self.maps.iter().any(|mapped| mapped.range.contains(&sample.address)) {
            return self.place(shop, &sample);
        }
        if self.strays.is_empty() {
            self.send(&ToAgent::SendMaps);
        }
        self.strays.push(sample);
    }

    fn locate(&self, address: u64) -> Result<Located, String> {
        let mapped = self.maps.iter().find(|mapped| mapped.range.contains(&address));
        let (mapped, library) =
            mapped.and_then(|mapped| Some((mapped, mapped.library.clone()?))).ok_or("its code is in no file")?;
        let base = library
            .module()?
            .base(mapped.range.start, mapped.file_offset)
            .ok_or("its code is not where its file says")?;
        Ok(Located { library, base, offset: address.wrapping_sub(base) })
    }

    /// Finds in `stack` the call of the function at `inside`, if that can be lifted with its caller, and drops the
    /// words up to there. Stale words may mislead, which only wastes an attempt.
    fn caller(&self, inside: &Located, stack: &mut &[u64]) -> Option<Located> {
        let start = inside.library.module().ok()?.function_at(inside.offset)?.start;
        while let Some(word) = stack.split_off_first() {
            let mapped =
                self.maps.iter().find(|mapped| mapped.range.contains(word)).and_then(|mapped| mapped.library.as_ref());
            let may_call = |library: &Arc<Library>| {
                if inside.library.is_system() { !library.is_system() } else { Arc::ptr_eq(library, &inside.library) }
            };
            let Some(caller) = mapped.filter(|library| may_call(library)).and_then(|_| self.locate(*word).ok()) else {
                continue;
            };
            match caller.library.module().ok()?.call_before(caller.offset) {
                Some(Callee::Import(_)) if inside.library.is_system() => return Some(caller),
                Some(Callee::Local(target)) if target == start => return Some(caller),
                _ => {}
            }
        }
        None
    }

    fn place(&mut self, shop: &mut Workshop, sample: &Sample) {
        let inside = self
            .maps
            .iter()
            .find(|mapped| mapped.range.contains(&sample.address))
            .and_then(|mapped| mapped.library.as_deref());
        let weight = u64::from(sample.weight);
        if inside.is_some_and(|library| {
            self.calls.absorbs(library, weight * outboard_link::TICK_NANOS, shop.host.target.threads)
        }) {
            return;
        }
        self.ticks += weight;
        if self.ticks % COOLING_TICKS < weight {
            self.spots.values_mut().for_each(|spot| spot.heat /= 2);
            self.regions.values_mut().for_each(|region| region.heat /= 2);
        }
        let (mut chain, mut from_end, mut stack) = (Vec::new(), None, &sample.stack[..]);
        let first = self.locate(sample.address);
        let mut function = match &first {
            Ok(Located { library, base, offset }) => {
                let start = library
                    .module()
                    .ok()
                    .and_then(|module| module.function_at(*offset))
                    .map_or(0, |function| function.start);
                let reason = if library.is_agent() {
                    "it is Outboard's own work"
                } else if library.is_system() {
                    "it is part of the C library"
                } else {
                    "the time is not spent in a loop of this function"
                };
                (base + start, Some((library.clone(), start)), reason.to_owned())
            }
            Err(reason) => (0, None, reason.clone()),
        };
        let mut next = first.ok();
        for _ in 0..=MAX_CALLERS {
            let Some(inside) = next else { break };
            let nests = if inside.library.is_system() || inside.library.is_agent() {
                Ok(Vec::new())
            } else {
                inside.library.nests_around(inside.offset)
            };
            let nests = nests.unwrap_or_else(|reason| {
                function.2 = reason;
                Vec::new()
            });
            chain.splice(
                ..0,
                nests.iter().map(|nest| self.region(shop, &inside.library, inside.base, nest)).collect::<Vec<_>>(),
            );
            from_end = from_end.or(nests.first().filter(|nest| nest.compound).map(|_| chain.len()));
            next = self.caller(&inside, &mut stack);
        }
        for (at, header) in chain.iter().enumerate() {
            if let Some(region) = self.regions.get_mut(header) {
                region.heat += weight;
                region.parent = at.checked_sub(1).map(|outer| chain[outer]).or(region.parent);
            }
        }
        let (start, (address, named, reason)) = (chain.len() - from_end.unwrap_or(chain.len()), function);
        let spot = self.spots.entry((chain.clone(), if chain.is_empty() { address } else { 0 })).or_insert_with(|| {
            let (place, symbol) =
                named.map_or(("unknown".into(), None), |(library, start)| regions::place(&library, start));
            Spot { chain, start, ticks: 0, heat: 0, function: (place, symbol, reason) }
        });
        spot.ticks += weight;
        spot.heat += weight;
    }

    /// Makes sure that there is a region for the nest, and gives its key.
    pub fn region(&mut self, shop: &Workshop, library: &Arc<Library>, base: u64, nest: &Arc<Nest>) -> u64 {
        self.regions.entry(base + nest.header).or_insert_with(|| {
            let (snapshots, history, state) = (Vec::new(), Vec::new(), policy::first_state(shop, library, nest));
            let (library, nest) = (library.clone(), nest.clone());
            Region {
                route: shop.settings.engines.route_for(shop.choices.loop_placement(&library, &nest)),
                kept_here: None,
                library,
                base,
                nest,
                site: 0,
                parent: None,
                state,
                heat: 0,
                snapshots,
                history,
                kernels: 0,
                failures: 0,
                counters: None,
                remark: None,
            }
        });
        base + nest.header
    }
}
