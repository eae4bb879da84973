//! The places that hooked functions are called from, and what the user and the catalogue allow a call there.

use crate::context::Context;
use crate::maps::{Located, Maps};
use outboard_catalog::Instance;
use outboard_contract::hook::Order;
use outboard_contract::{Call, GlueCode, Numbering, Record, Role};
use outboard_planner::Placement;
use outboard_reason::{CatalogReason, Reason, WorkerReason};
use outboard_worker_api::checksum;
use outboard_worker_api::ledger::Item;
use std::collections::{BTreeMap, HashMap};

/// Hooking and launching cost microseconds for each call.
pub const LEAST_NANOS_PER_CALL: u64 = 20_000;
/// Each different call runs a template, so a program whose arguments never repeat must be cut short.
const MAX_EXAMINED_CALLS: usize = 2048;

struct Site {
    name: String,
    /// The flow's calls here, by their numbers.
    in_flow: Vec<usize>,
    is_excluded: bool,
}

#[derive(Default)]
pub struct Sites {
    by_address: HashMap<u64, Site>,
    /// Of the libraries that a flow will name.
    pub checksums: BTreeMap<String, String>,
    /// The catalogue's names of functions.
    function_names: Vec<String>,
    /// Why a call has no kernel, if it has none, by the call with its buffers numbered.
    examined: HashMap<Call, Option<Reason>>,
    /// By variety, the latest call that has a kernel. It tells how much of a submatrix's margins matters.
    models: HashMap<u64, Call>,
}

/// What the user wants for one call.
pub struct Choice<'a> {
    pub refusal: Option<WorkerReason>,
    pub placement: Placement,
    pub kernel: Option<&'a str>,
    /// The Verilog module that does its arithmetic on an FPGA.
    pub module: Option<&'a str>,
    pub stage: Option<usize>,
    /// The positions in the flow of the calls with stages that this one may be.
    pub staged: Vec<usize>,
}

/// Some calls, and what the report says of them.
pub struct CallRegion {
    pub calls: Vec<Call>,
    pub item: Item,
}

impl Sites {
    /// For a new site, gives the order that tells the agent what the code after it does.
    pub fn add(&mut self, context: &Context, maps: &Maps, address: u64) -> Option<Order> {
        if self.by_address.contains_key(&address) {
            return None;
        }
        self.function_names = context.catalogue.entries.iter().map(|entry| entry.name.clone()).collect();
        let Ok(Located { library, base, offset }) = maps.locate(address) else {
            let name = format!("unknown+{address:#x}");
            let site = Site { is_excluded: context.choices.exclusions.names_place(&name), name, in_flow: Vec::new() };
            self.by_address.insert(address, site);
            self.checksums.insert("unknown".into(), String::new());
            return Some(Order::GlueCode { site: address, glue: GlueCode(Vec::new()) });
        };
        let name = library.name_of(offset);
        let calls = context.choices.flow_for(&library).into_iter().flat_map(|flow| flow.calls.iter().enumerate());
        let here = calls.filter(|(_, call)| {
            call.location() == Some(outboard_flow::Location { module: library.short_name(), offset })
        });
        let in_flow = here.map(|(number, _)| number).collect();
        let is_excluded = context.choices.exclusions.names_site(&library, offset);
        self.by_address.insert(address, Site { name, in_flow, is_excluded });
        if context.is_trace() {
            self.checksums.entry(library.short_name().into()).or_insert_with(|| checksum(library.contents()));
        }
        let is_harmless = |symbol: &str| context.catalogue.harmless(symbol);
        let glue = outboard_control_flow::glue_after(library.module().ok()?, base, offset, &is_harmless);
        Some(Order::GlueCode { site: address, glue })
    }

    pub fn name(&self, call: &Call) -> &str {
        &self.by_address[&call.site].name
    }

    pub fn choice<'c>(&self, context: &'c Context, call: &Call) -> Choice<'c> {
        let (entry, site) = (&context.catalogue.entries[call.function], &self.by_address[&call.site]);
        let here = || {
            let flows = context.choices.flow.iter();
            let calls = flows.flat_map(|flow| site.in_flow.iter().map(|number| (*number, &flow.calls[*number])));
            calls.filter(|(_, own)| own.function == entry.name)
        };
        let chosen = here().find(|(_, own)| own.arguments == entry.show_values(call)).or(here().next());
        let chosen = chosen.map(|(_, own)| own);
        let is_alike =
            |(_, own): &(usize, &outboard_flow::Call)| chosen.is_some_and(|chosen| chosen.arguments == own.arguments);
        let run = chosen.map(|chosen| chosen.run).unwrap_or_default();
        let is_excluded = context.choices.exclusions.names_function(entry) || site.is_excluded;
        let is_kept = run == Placement::Original;
        Choice {
            refusal: is_excluded.then_some(WorkerReason::Excluded).or(is_kept.then_some(WorkerReason::KeptByFlow)),
            placement: context.settings.engines.placement_for(run),
            kernel: chosen.and_then(|chosen| chosen.kernel.as_deref()),
            module: chosen.and_then(|chosen| Some(chosen.verilog.as_ref()?.module())),
            stage: chosen.and_then(|chosen| chosen.stage),
            staged: here().filter(is_alike).filter(|(_, own)| own.stage.is_some()).map(|(number, _)| number).collect(),
        }
    }

    /// The call's kernel. Its buffers must be numbered.
    pub fn instance(&self, context: &Context, call: &Call) -> Result<Instance, Reason> {
        let choice = self.choice(context, call);
        match choice.refusal {
            Some(refusal) => Err(refusal.into()),
            None => Ok(context.catalogue.entries[call.function].instance(call, choice.kernel)?),
        }
    }

    /// The call without those margins of its submatrices that its kernel does not read.
    pub fn narrowed(&self, call: &Call) -> Call {
        self.models.get(&call.variety()).map_or_else(|| call.clone(), |model| call.narrowed_like(model))
    }

    /// Why the call must run the original, whatever comes before and after it.
    pub fn refusal(&mut self, context: &Context, record: &Record) -> Option<Reason> {
        let entry = &context.catalogue.entries[record.call.function];
        if entry.role == Role::Observed {
            let is_tiny = record.nanos < LEAST_NANOS_PER_CALL;
            return Some(
                if is_tiny { WorkerReason::CallTooQuick } else { WorkerReason::CallChangesLibraryState }.into(),
            );
        }
        if !entry.takes_images() {
            let choice = self.choice(context, &record.call);
            let lacks_kernel = choice.kernel.is_none() && entry.kernel.is_none();
            return choice.refusal.map(Reason::from).or(lacks_kernel.then(|| CatalogReason::NoCatalogueKernel.into()));
        }
        let Some(call) = Numbering::default().number(&record.call, &record.fresh) else {
            return Some(WorkerReason::ImagesPartlyOverlap.into());
        };
        if let Some(known) = self.examined.get(&self.narrowed(&call)).or_else(|| self.examined.get(&call)) {
            return known.clone();
        }
        if self.examined.len() > MAX_EXAMINED_CALLS {
            return Some(WorkerReason::ArgumentsVary.into());
        }
        let (call, refusal) = match self.instance(context, &call) {
            Ok(instance) => {
                self.models.insert(call.variety(), instance.call.clone());
                (instance.call, None)
            }
            Err(reason) => (call, Some(reason)),
        };
        self.examined.insert(call, refusal.clone());
        refusal
    }

    /// Adds the calls' names to what else is known of them.
    pub fn region(&self, calls: Vec<Call>, rest: Item) -> CallRegion {
        let names: Vec<String> = calls.iter().map(|call| self.function_names[call.function].clone()).collect();
        let item = Item { place: self.name(&calls[0]).into(), symbol: names.first().cloned(), calls: names, ..rest };
        CallRegion { calls, item }
    }
}
