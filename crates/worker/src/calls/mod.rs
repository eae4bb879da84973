//! One process's library calls: what the worker has seen of them, and what it orders for them.

mod build;
mod chains;
mod flow;
mod history;
mod hooked;
mod hooks;
mod sites;
mod stage_fates;
mod symbols;
mod video;

pub use hooked::HookedLibraries;

use crate::context::Context;
use crate::library::Library;
use crate::maps::Maps;
use chains::Chains;
use history::History;
use outboard_contract::hook::Order;
use outboard_contract::{Record, Role};
use outboard_flow::Flow;
use outboard_reason::{Reason, WorkerReason};
use outboard_worker_api::Mode;
use outboard_worker_api::ledger::Item;
use outboard_worker_api::uses::StageFate;
use sites::{CallRegion, Sites};
use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;
use video::Video;

#[derive(Default)]
pub struct Calls {
    /// For the agent.
    orders: Vec<Order>,
    hooked_slots: HashSet<u64>,
    hooked: HookedLibraries,
    sites: Sites,
    history: History,
    chains: Chains,
    video: Video,
    /// Set when a trace ends. A call that has a kernel then counts as liftable even if it was seen only once.
    is_traced: bool,
}

impl Calls {
    pub fn take_orders(&mut self) -> Vec<Order> {
        std::mem::take(&mut self.orders)
    }

    pub fn hooked(&self) -> &HookedLibraries {
        &self.hooked
    }

    /// Whether a sample in the library is time that the hooks have measured.
    pub fn absorbs(&mut self, context: &Context, library: &Library, nanos: u64) -> bool {
        self.hooked.absorbs(library, nanos, context.host.machine.threads)
    }

    /// Hooks the catalogue's functions in libraries that are new.
    pub fn remap(&mut self, context: &Context, maps: &Maps) {
        let was_unhooked = self.hooked_slots.is_empty();
        let orders =
            hooks::find(&context.catalogue, maps, context.header().eager.load(Relaxed), &mut self.hooked_slots);
        if let Mode::Trace(Some(folder)) = &context.settings.mode
            && was_unhooked
            && !self.hooked_slots.is_empty()
        {
            self.orders.push(Order::KeepSamples(folder.as_encoded_bytes().into()));
        }
        for order in &orders {
            if let Order::Hook(hook) = order {
                self.hooked.add(&context.catalogue.entries[hook.function]);
            }
        }
        self.orders.extend(orders);
    }

    pub fn hear(&mut self, context: &mut Context, maps: &Maps, mut record: Record) {
        self.orders.extend(self.sites.add(context, maps, record.call.site));
        let entry = context.catalogue.entries.get(record.call.function);
        let Some(entry) = entry.filter(|entry| entry.parameters.len() == record.call.arguments.len()) else { return };
        let role = entry.role;
        self.hooked.count_measured(record.weight * record.nanos);
        // An overlapped call's time is the program's wait, which the agent counts.
        let is_video = matches!(role, Role::ReadsVideo | Role::WritesVideo);
        if is_video && self.history.knows(&record.call) && self.video.is_overlapped(context, record.call.site) {
            record.weight = 0;
        }
        self.history.add(&record);
        self.orders.extend(self.video.learn(context, &mut self.sites, &record, role));
        self.chains.learn(context, &mut self.sites, &mut self.video, record);
    }

    /// The agent no longer uses the kernel with these counters.
    pub fn dropped(&mut self, counters: usize, reason: Reason) {
        self.chains.dropped(counters, &reason);
    }

    /// Orders a kernel that is ready, starts on the next, and says whether one is being built.
    pub fn advance(&mut self, context: &mut Context) -> bool {
        self.orders.extend(self.chains.collect(context, &self.sites));
        let may_start = !context.is_trace() && !self.video.is_learning_stages(context);
        self.chains.is_building() || may_start && self.chains.start_next(context, &self.sites)
    }

    pub fn close(&mut self, context: &Context) {
        self.chains.end_all(&self.video);
        self.is_traced = context.is_trace();
    }

    pub fn stage_fates(&self, context: &Context) -> BTreeMap<usize, StageFate> {
        self.video.stage_fates(context)
    }

    pub fn flow(&mut self, context: &Context) -> Flow {
        flow::flow(context, &mut self.sites, &self.history, &self.video)
    }

    /// What says nothing new about a call, such as its first moments before it had a kernel, joins that call's region.
    pub fn items(&self) -> Vec<Item> {
        let mut regions = self.video.regions(&self.sites, self.is_traced);
        let overlapped = regions.len();
        for new in self.chains.regions(&self.sites, self.is_traced) {
            let is_seldom = new.item.reason.as_ref().is_none_or(|reason| reason.is(WorkerReason::CalledTooSeldom));
            let covers = |(at, known): &(usize, &mut CallRegion)| {
                let adds_nothing = is_seldom || *at < overlapped || known.item.reason == new.item.reason;
                let first = &new.calls[0];
                let has_call =
                    known.calls.iter().any(|call| call.site == first.site && call.function == first.function);
                new.item.counters.is_none() && adds_nothing && has_call
            };
            match regions.iter_mut().enumerate().find(covers) {
                Some((_, known)) => known.item.nanos += new.item.nanos,
                None => regions.push(new),
            }
        }
        regions.into_iter().map(|region| region.item).collect()
    }
}
