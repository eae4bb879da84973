//! One process's library calls: what the worker has seen of them, and what it orders for them.

mod build;
mod chains;
mod graph;
mod hooks;
mod symbols;
mod video;

use super::Workshop;
use super::library::{Library, Mapped};
use super::policy::{EXCLUDED, KEPT};
use super::process::Located;
use chains::Chains;
use outboard_contract::hook::Order;
use outboard_contract::{Call, Record, Role};
use outboard_planner::Placement;
use outboard_worker_api::Mode;
use outboard_worker_api::checksum;
use outboard_worker_api::ledger::Item;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;

/// The graph is made from the first calls, so memory stays bounded however long the program runs.
const FIRST_RECORDS: usize = 1200;
const MAX_RECORDS: usize = 1800;
/// Samples may run this far ahead of the measurements, which come after the calls.
const FIRST_CALL_NANOS: u64 = 300_000_000;
const DWARFED_BY: u64 = 8;
const MAX_TALLIES: usize = 4096;
/// Their time is that of the hooked calls which reach them, and their loops are vectorised already.
const BEHIND_OPENCV: [&str; 8] = ["libopencv_", "libtbb", "libav", "libsw", "libx26", "libxvid", "libvpx", "libjpeg"];

/// A place that hooked functions are called from.
struct Site {
    place: String,
    /// The flow's calls here, by their numbers.
    chosen: Vec<usize>,
    is_excluded: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    count: u64,
    nanos: u64,
}

/// What the user wants for one call.
#[derive(Default)]
struct Choice<'a> {
    refusal: Option<&'static str>,
    placement: Placement,
    kernel: Option<&'a str>,
    module: Option<&'a str>,
    stage: Option<usize>,
}

#[derive(Default)]
pub struct Calls {
    /// For the agent.
    pub orders: Vec<Order>,
    hooked: HashSet<u64>,
    /// The libraries that have hooked functions.
    libraries: HashSet<String>,
    sites: HashMap<u64, Site>,
    checksums: BTreeMap<String, String>,
    records: Vec<Record>,
    /// By site and function, and then by variety.
    tallies: BTreeMap<(u64, usize), HashMap<u64, Tally>>,
    chains: Chains,
    video: video::Video,
    /// The catalogue's names of functions.
    names: Vec<String>,
    is_traced: bool,
    measured_nanos: u64,
    absorbed_nanos: u64,
}

impl Tally {
    fn add(&mut self, record: &Record) {
        (self.count, self.nanos) = (self.count + record.weight, self.nanos + record.weight * record.nanos);
    }
}

impl Calls {
    pub fn remap(&mut self, shop: &Workshop, maps: &[Mapped]) {
        let is_first = self.hooked.is_empty();
        let orders = hooks::find(&shop.catalogue, maps, shop.session.header().eager.load(Relaxed), &mut self.hooked);
        if let (Mode::Trace(Some(folder)), true) = (&shop.settings.mode, is_first && !self.hooked.is_empty()) {
            self.orders.push(Order::KeepSamples(folder.as_encoded_bytes().into()));
        }
        let entries = orders.iter().filter_map(|order| {
            if let Order::Hook(hook) = order { shop.catalogue.entries.get(hook.function) } else { None }
        });
        self.libraries
            .extend(entries.filter(|entry| entry.role != Role::Observed).flat_map(|entry| entry.libraries.clone()));
        self.orders.extend(orders);
    }

    pub fn knows(&self, site: u64) -> bool {
        self.sites.contains_key(&site)
    }

    fn is_behind_hooks(&self, library: &Library) -> bool {
        let has_opencv = self.libraries.iter().any(|name| name.starts_with(BEHIND_OPENCV[0]));
        has_opencv && BEHIND_OPENCV.iter().any(|stem| library.name.starts_with(stem))
            || self.libraries.iter().any(|name| library.is_named(name))
    }

    /// Whether a loop with so little time is probably inside the hooked calls, and was sampled past their measurements.
    pub fn dwarfs(&self, library: &Library, time: std::time::Duration) -> bool {
        time.as_nanos() < u128::from(self.absorbed_nanos / DWARFED_BY) && self.is_behind_hooks(library)
    }

    /// Whether a sample in the library is time that the hooks have measured. What exceeds that is in other functions.
    pub fn absorbs(&mut self, library: &Library, nanos: u64, threads: usize) -> bool {
        let is_covered = self.is_behind_hooks(library)
            && self.absorbed_nanos < (self.measured_nanos + FIRST_CALL_NANOS) * threads as u64;
        self.absorbed_nanos += if is_covered { nanos } else { 0 };
        is_covered
    }

    /// Notes that the flow will name the module.
    pub fn name_module(&mut self, library: &Library) {
        self.checksums.entry(library.short_name().into()).or_insert_with(|| checksum(library.contents()));
    }

    pub fn add_site(&mut self, shop: &Workshop, address: u64, located: Option<Located>) {
        let mut site = Site { place: format!("unknown+{address:#x}"), chosen: Vec::new(), is_excluded: false };
        self.names = shop.catalogue.entries.iter().map(|entry| entry.name.clone()).collect();
        if let Some(Located { library, base, offset }) = located {
            site.place = format!("{}+{offset:#x}", library.short_name());
            let is_here =
                |(_, call): &(usize, &outboard_flow::Call)| call.place() == Some((library.short_name(), offset));
            site.chosen = shop
                .choices
                .flow_for(&library)
                .into_iter()
                .flat_map(|flow| flow.calls.iter().enumerate())
                .filter(is_here)
                .map(|call| call.0)
                .collect();
            site.is_excluded = shop.settings.exclude.iter().any(|name| library.is_named(name) || *name == site.place);
            if shop.settings.mode != Mode::Accelerate {
                self.name_module(&library);
            }
            let glue = library.module().map(|module| {
                outboard_control_flow::glue_after(module, base, offset, &|symbol| shop.catalogue.harmless(symbol))
            });
            self.orders.extend(glue.map(|glue| Order::GlueCode { site: address, glue }));
        } else {
            self.checksums.insert("unknown".into(), String::new());
            self.orders.push(Order::GlueCode { site: address, glue: outboard_contract::GlueCode(Vec::new()) });
        }
        self.sites.insert(address, site);
    }

    fn choice<'s>(&self, shop: &'s Workshop, call: &Call) -> Choice<'s> {
        let (entry, site) = (&shop.catalogue.entries[call.function], &self.sites[&call.site]);
        let names = |name: &String| {
            [&entry.name, &entry.symbol].contains(&name)
                || entry.libraries.iter().any(|library| library.starts_with(name.as_str()) || entry.is_in(name))
        };
        let here = || {
            shop.choices
                .flow
                .iter()
                .flat_map(|flow| site.chosen.iter().map(|number| &flow.calls[*number]))
                .filter(|own| own.function == entry.name)
        };
        let chosen = here().find(|own| own.arguments == entry.show_values(call)).or(here().next());
        let run = chosen.map(|chosen| chosen.run).unwrap_or_default();
        let is_excluded = site.is_excluded || shop.settings.exclude.iter().any(names);
        let kernel = chosen.and_then(|chosen| chosen.kernel.as_deref());
        Choice {
            refusal: is_excluded.then_some(EXCLUDED).or((run == Placement::Original).then_some(KEPT)),
            placement: shop.settings.engines.placement_for(run),
            kernel,
            module: chosen.and_then(|chosen| Some(chosen.verilog.as_ref()?.module())),
            stage: chosen.and_then(|chosen| chosen.stage),
        }
    }

    pub fn hear(&mut self, shop: &mut Workshop, mut record: Record) {
        let Some(entry) = shop
            .catalogue
            .entries
            .get(record.call.function)
            .filter(|entry| entry.parameters.len() == record.call.arguments.len())
        else {
            return;
        };
        let (key, role) = ((record.call.site, record.call.function), entry.role);
        let (is_new, has_room) =
            (!self.tallies.contains_key(&key), self.tallies.values().map(HashMap::len).sum::<usize>() < MAX_TALLIES);
        self.measured_nanos += record.weight * record.nanos;
        // An overlapped call's time is the program's wait, which the agent counts.
        if !is_new && matches!(role, Role::ReadsVideo | Role::WritesVideo) && self.is_overlapped(shop, record.call.site)
        {
            record.weight = 0;
        }
        let (varieties, variety) = (self.tallies.entry(key).or_default(), record.call.variety());
        varieties
            .entry(if has_room || varieties.contains_key(&variety) { variety } else { 0 })
            .or_default()
            .add(&record);
        if self.records.len() < if is_new { MAX_RECORDS } else { FIRST_RECORDS } {
            self.records.push(record.clone());
        }
        self.learn_video(shop, &record, role);
        self.learn_chain(shop, record);
    }

    pub fn dropped(&mut self, counters: usize, reason: String) {
        self.chains.dropped(counters, reason);
    }

    fn item(&self, calls: &[Call]) -> Item {
        let names: Vec<String> = calls.iter().map(|call| self.names[call.function].clone()).collect();
        Item {
            place: self.sites[&calls[0].site].place.clone(),
            symbol: names.first().cloned(),
            calls: names,
            ..Item::default()
        }
    }

    /// What says nothing new about a call, such as its first moments before it had a kernel, joins that call's region.
    pub fn items(&self) -> Vec<Item> {
        let mut regions: Vec<(Vec<Call>, Item)> = self.video_items();
        let overlapped = regions.len();
        for (calls, item) in self.chain_items() {
            let is_minor = item.counters.is_none()
                && item.reason.as_ref().is_none_or(|reason| *reason == crate::bridge(chains::SELDOM));
            let covers = |(at, (others, other)): &(usize, &mut (Vec<Call>, Item))| {
                let is_repeat = item.counters.is_none() && (*at < overlapped || other.reason == item.reason);
                (is_minor || is_repeat)
                    && others.iter().any(|other| (other.site, other.function) == (calls[0].site, calls[0].function))
            };
            match regions.iter_mut().enumerate().find(covers) {
                Some((_, region)) => region.1.nanos += item.nanos,
                None => regions.push((calls, item)),
            }
        }
        regions.into_iter().map(|region| region.1).collect()
    }
}
