//! One process as the worker sees it: its maps, and the loops that its samples fall in.

use super::calls::Calls;
use super::library::{Library, Mapped};
use super::regions::{self, Region, Spot, State};
use super::{Workshop, policy, record};
use outboard_contract::hook::Order;
use outboard_contract::{Sample, ToAgent, ToWorker, decode, encode};
use outboard_control_flow::Nest;
use outboard_shared_memory::session::Mailbox;
use outboard_worker_api::ledger::{Account, Line};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

const MAX_SNAPSHOTS: usize = 4;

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
        self.publish_with(None, false);
    }

    fn publish_with(&self, flow: Option<outboard_flow::Flow>, is_last: bool) {
        let items = [regions::items(&self.regions, self.spots.values(), is_last), self.calls.items()].concat();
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
        self.publish_with(flow, true);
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
                Some(ToWorker::Dropped { counters, reason }) => self.calls.dropped(counters, reason.into()),
                Some(ToWorker::GaveUp { site, reason }) => {
                    self.region_at(site).into_iter().for_each(|region| region.state = State::Declined(reason.into()))
                }
                Some(ToWorker::Judged { site, judgement }) => {
                    self.region_at(site).into_iter().for_each(|region| policy::judge(shop, region, judgement))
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
                .filter(|(_, region)| region.counters.is_some())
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

    pub fn locate(&self, address: u64) -> Result<Located, String> {
        let mapped = self.maps.iter().find(|mapped| mapped.range.contains(&address));
        let (mapped, library) = mapped
            .and_then(|mapped| Some((mapped, mapped.library.clone()?)))
            .ok_or("its code is made at run time, as by a JIT compiler, or its file is gone")?;
        let base = mapped.module()?.1;
        Ok(Located { library, base, offset: address.wrapping_sub(base) })
    }

    /// Makes sure that there is a region for the nest, and gives its key.
    pub fn region(&mut self, shop: &Workshop, library: &Arc<Library>, base: u64, nest: &Arc<Nest>) -> u64 {
        self.regions.entry(base + nest.header).or_insert_with(|| {
            let (snapshots, history, state) = (Vec::new(), Vec::new(), policy::first_state(shop, library, nest));
            let (library, nest) = (library.clone(), nest.clone());
            Region {
                placement: shop.settings.engines.placement_for(shop.choices.loop_placement(&library, &nest)),
                kept_here: None,
                library,
                base,
                nest,
                site: 0,
                parent: None,
                state,
                heat: 0,
                ticks: 0,
                snapshots,
                history,
                kernels: 0,
                failures: 0,
                small_calls: 0,
                counters: None,
                remark: None,
                is_cautious: false,
                has_nans: false,
                was_late: false,
                fruitless: Default::default(),
                fruitless_before: Default::default(),
                obstacle: None,
                seen: Default::default(),
            }
        });
        base + nest.header
    }
}
