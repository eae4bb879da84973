//! Tells the policy what happens to a process's loops, and carries out what it decides.

use super::account::Profile;
use super::findings::{self, Finding, Knowledge};
use super::region::{MAX_NEST_INSTRUCTIONS, Observations, Region};
use super::sampling::{Effort, unwind};
use super::survey::Survey;
use super::{checking, excluding};
use crate::calls::HookedLibraries;
use crate::context::Context;
use crate::job::{CompiledKernel, Job, Product};
use crate::library::Library;
use crate::maps::{Mapped, Maps};
use outboard_contract::{CheckNews, CheckOrder, Guard, Judgement, OriginalRates, Refusal, Sample, Snapshot, ToAgent};
use outboard_control_flow::Nest;
use outboard_flow::Flow;
use outboard_planner::{Engine, Placement};
use outboard_policy::{
    Action, Failure, KernelRecord, LoopId, Measurements, Note, Outcome, Policy, Settings, Slot, Weakness,
};
use outboard_reason::{AgentReason, Reason, WorkerReason};
use outboard_worker_api::checksum;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Tests that lower the least work below this want every nest.
const EAGER_WORK: u64 = 1000;

/// For the samples that still wait when a process ends. The launcher waits half a second for the whole account.
const LAST_SURVEY_TIME: Duration = Duration::from_millis(150);

pub struct Loops {
    /// These two always have the same loops.
    policy: Policy,
    regions: BTreeMap<LoopId, Region>,
    profile: Profile,
    survey: Survey,
    /// What the cache has about loops that this process has not met, by their library's key and their offset.
    unread_notes: HashMap<(u64, u64), Vec<Finding>>,
    /// In a trace, the nests that could be accelerated, each with its library.
    traced: Vec<(outboard_flow::Loop, Arc<Library>)>,
    outbox: Vec<ToAgent>,
    command: u64,
}

struct Measured<'a> {
    context: &'a Context,
    regions: &'a BTreeMap<LoopId, Region>,
    hooked: &'a HookedLibraries,
    fills_cores: bool,
}

impl Measurements for Measured<'_> {
    fn kernel_time(&self, id: LoopId) -> Duration {
        let counters = self.regions[&id].counters.map(|number| &self.context.header().counters[number]);
        Duration::from_nanos(counters.map_or(0, |counters| counters.nanos.load(Relaxed)))
    }

    fn kernel_weakness(&self, id: LoopId) -> Option<Weakness> {
        let (header, region) = (self.context.header(), &self.regions[&id]);
        let counters = &header.counters[region.counters?];
        let record = KernelRecord {
            time: self.kernel_time(id),
            launches: counters.launches.load(Relaxed),
            saved_nanos: counters.saved_nanos(),
            is_parallel: region.has_parallel_kernel,
        };
        record.weakness(header.threads.load(Relaxed))
    }

    fn spare_time(&self) -> Duration {
        self.context.pace.spare()
    }

    fn is_worker_in_the_way(&self) -> bool {
        self.fills_cores && !self.context.pace.is_unlimited() && !self.context.pace.has_gained()
    }

    fn is_inside_library_calls(&self, id: LoopId, time: Duration) -> bool {
        self.hooked.dwarfs(&self.regions[&id].library, time)
    }
}

/// What is known against a loop without an attempt.
fn refusal(context: &Context, library: &Library, nest: &Nest, in_flow: Placement) -> Option<Reason> {
    if let Some(reason) = context.choices.exclusions.refusal(library, nest) {
        return Some(reason.into());
    }
    Some(match context.refusals.get(&(library.key, nest.header)) {
        _ if in_flow == Placement::Original => WorkerReason::KeptByFlow.into(),
        Some(reason) => reason.clone(),
        None if nest.instruction_count() > MAX_NEST_INSTRUCTIONS => {
            WorkerReason::LoopTooLong { limit: MAX_NEST_INSTRUCTIONS }.into()
        }
        None if nest.sites.is_empty() => WorkerReason::NoSite.into(),
        None => return None,
    })
}

/// The proof took the functions that a nest imports to be the C library's.
fn check_imports(maps: &Maps, imports: &[String]) -> Result<(), WorkerReason> {
    for library in maps.libraries().filter(|library| !library.is_system() && !imports.is_empty()) {
        if let Some(function) = library.defines(imports) {
            return Err(WorkerReason::LibraryFunctionReplaced {
                function: function.clone(),
                library: library.name.clone(),
            });
        }
    }
    Ok(())
}

impl Loops {
    pub fn new(context: &Context, pid: u32) -> Loops {
        let header = context.header();
        let settings = Settings {
            is_eager: header.least_work.load(Relaxed) < EAGER_WORK,
            is_patient: header.patient.load(Relaxed),
            is_checking_only: header.chunk_iterations.load(Relaxed) > 0,
        };
        Loops {
            policy: Policy::new(settings),
            regions: BTreeMap::new(),
            profile: Profile::default(),
            survey: Survey::default(),
            unread_notes: HashMap::new(),
            traced: Vec::new(),
            outbox: Vec::new(),
            command: findings::command_of(pid),
        }
    }

    /// Carries out the policy's decisions so far, and gives what is to be sent to the agent.
    pub fn take_messages(&mut self, context: &mut Context) -> Vec<ToAgent> {
        self.carry_out(context);
        std::mem::take(&mut self.outbox)
    }

    fn carry_out(&mut self, context: &mut Context) {
        for (id, action) in self.policy.take_actions() {
            if action == Action::SampleDeeper {
                self.outbox.push(ToAgent::SampleDeeper);
            }
            let (Some(region), Some(decisions)) = (self.regions.get_mut(&id), self.policy.get(id)) else { continue };
            match action {
                Action::Check { .. } | Action::Survey => self.outbox.push(ToAgent::Check(Box::new(CheckOrder {
                    module_base: region.base,
                    site: region.nest.sites[decisions.checking().site].clone(),
                    code: region.nest.code.clone(),
                    has_calls: region.nest.calls,
                    counters: *region.check_counters.get_or_insert_with(|| context.new_counters()),
                    has_gained: action == Action::Check { has_gained: true },
                    is_survey: action == Action::Survey,
                    wants_log: outboard_dump::is_wanted(),
                    needs_approval: context.choices.keeps_any_loop() || !context.choices.exclusions.is_empty(),
                }))),
                Action::StopChecking { site } => {
                    self.outbox.extend(region.site_address(site).map(|site| ToAgent::StopChecking { site }))
                }
                Action::SampleDeeper => {}
                Action::Watch { waits_for_sample } => {
                    // The samples of a nest with calls may land anywhere.
                    let span = if region.nest.calls { (0, u64::MAX) } else { region.nest.span() };
                    let site = region.nest.sites[decisions.site()].clone();
                    self.outbox.push(ToAgent::Watch {
                        module_base: region.base,
                        site,
                        after: waits_for_sample.then_some(span),
                    });
                }
                Action::Settle => self.outbox.extend(self.site_of(id).map(|site| ToAgent::Settle { site })),
                Action::ShareRefusal(reason) => {
                    _ = context.refusals.insert((region.library.key, region.nest.header), reason)
                }
                Action::Remember(slot, note) => self.remember(context, id, slot, Knowledge::Note(note)),
            }
        }
    }

    fn remember(&self, context: &mut Context, id: LoopId, slot: Slot, knowledge: Knowledge) {
        if let Some(cache) = &mut context.cache {
            let parent = self.policy.get(id).and_then(|decisions| decisions.parent());
            findings::store(cache, self.command, &self.regions[&id], parent, slot, knowledge);
        }
    }

    /// The address of the site that the loop uses.
    fn site_of(&self, id: LoopId) -> Option<u64> {
        self.regions.get(&id)?.site_address(self.policy.get(id)?.site())
    }

    fn loop_at(&self, site: u64) -> Option<LoopId> {
        self.regions.keys().copied().find(|id| self.site_of(*id) == Some(site))
    }

    /// Makes sure that the loop is known.
    fn add(&mut self, context: &Context, library: &Arc<Library>, base: u64, nest: &Arc<Nest>) -> &mut Region {
        let id = base + nest.header;
        self.regions.entry(id).or_insert_with(|| {
            let in_flow = context.choices.loop_placement(library, nest);
            let region = Region {
                library: library.clone(),
                base,
                nest: nest.clone(),
                placement: context.settings.engines.placement_for(in_flow),
                counters: None,
                has_parallel_kernel: false,
                check_counters: None,
                kept_here: None,
                is_newly_cached: false,
                observations: Observations::default(),
            };
            self.policy.add_loop(id, region.shape(), refusal(context, library, nest, in_flow));
            for finding in self.unread_notes.remove(&(library.key, nest.header)).into_iter().flatten() {
                if finding.is_about(library)
                    && let Knowledge::Note(note) = finding.knowledge
                    && (self.policy.recall_loop(id, finding.parent.map(|parent| base.wrapping_add(parent)))
                        || matches!(note, Note::Unchecked { .. }))
                {
                    self.policy.recall_note(id, note);
                }
            }
            region
        })
    }

    pub fn sampled(&mut self, context: &Context, maps: &Maps, sample: Sample) {
        self.count(context, maps, sample, if context.pace.is_unlimited() { Effort::Full } else { Effort::Quick });
    }

    /// Counts the samples whose code has been read meanwhile, and has that of the others read.
    pub fn advance_survey(&mut self, context: &Context, maps: &Maps, has_threads: impl FnOnce() -> bool) {
        self.survey.take_surveyed().into_iter().for_each(|sample| self.count(context, maps, sample, Effort::Full));
        self.survey.advance(context, maps, has_threads);
    }

    /// When the process has ended. The main thread reads code only once the whole run has, and a report waits.
    pub fn finish_survey(&mut self, context: &Context, maps: &Maps) {
        let deadline = Instant::now() + LAST_SURVEY_TIME;
        for sample in self.survey.take_all() {
            let has_time = context.header().closed.load(Relaxed) && Instant::now() < deadline;
            self.count(context, maps, sample, if has_time { Effort::Full } else { Effort::Quick });
        }
    }

    fn count(&mut self, context: &Context, maps: &Maps, sample: Sample, effort: Effort) {
        let Some(unwound) = unwind(maps, &sample, effort) else { return self.survey.add(sample) };
        for found in unwound.further.iter().chain(&unwound.nests) {
            let frame = &unwound.frames[found.depth];
            self.add(context, &frame.library, frame.base, &found.nest).observe(
                &unwound.frames,
                found.depth,
                sample.thread,
            );
        }
        excluding::after_sample(&context.choices.exclusions, maps, &unwound, &mut self.policy);
        let stack = unwound.stack();
        self.policy.sampled(&stack, sample.weight.into());
        let further: Vec<LoopId> = unwound.further.iter().map(|found| found.id).collect();
        self.policy.sampled_chain(&stack, &further, unwound.is_whole, sample.weight.into());
        self.profile.count(stack, &unwound, sample.weight.into());
    }

    /// Acts on what the cache knows of a library that has just been mapped.
    pub fn mapped(&mut self, context: &mut Context, maps: &Maps, mapped: &Mapped) {
        let (Some(cache), Some(library)) = (&context.cache, &mapped.library) else { return };
        // Finding a loop takes time, so only those that have gained are looked for.
        let (kernels, notes): (Vec<Finding>, Vec<Finding>) =
            findings::load(cache, self.command, library).into_iter().partition(|finding| {
                matches!(finding.knowledge, Knowledge::Kernel(..) | Knowledge::Note(Note::Checked { .. }))
            });
        let has_kernel = |note: &Finding| {
            kernels.iter().any(|own| own.header == note.header && matches!(own.knowledge, Knowledge::Kernel(..)))
        };
        let is_of_use = |note: &Finding| match note.knowledge {
            // The loop's caller may be excluded.
            Knowledge::Note(Note::Hot | Note::Unfinished) => context.choices.exclusions.is_empty() && !has_kernel(note),
            Knowledge::Note(Note::Unproved { .. }) => !has_kernel(note),
            _ => true,
        };
        self.unread_notes.retain(|(key, _), _| *key != library.key);
        for note in notes.into_iter().filter(is_of_use) {
            self.unread_notes.entry((library.key, note.header)).or_default().push(note);
        }
        for Finding { header, parent, knowledge, .. } in kernels.into_iter().filter(|own| own.is_about(library)) {
            let Ok((_, base)) = mapped.module() else { return };
            let mut add = |header: u64| {
                let nest = library.nests_around(header).ok()?.pop()?;
                self.add(context, library, base, &nest);
                Some(base + nest.header)
            };
            let (id, parent) = (add(header), parent.and_then(&mut add));
            match (id, knowledge) {
                (Some(id), Knowledge::Kernel(kernel, observations)) if self.policy.recall_loop(id, parent) => {
                    self.regions.entry(id).and_modify(|region| region.observations = observations);
                    self.install(context, maps, id, kernel);
                }
                // The loop's caller may be excluded.
                (Some(id), Knowledge::Note(note)) if context.choices.exclusions.is_empty() => {
                    self.policy.recall_note(id, note)
                }
                _ => {}
            }
            self.carry_out(context);
        }
    }

    pub fn unmapped(&mut self, mapped: &Mapped) {
        for (id, region) in self.regions.extract_if(mapped.range.clone(), |_, _| true) {
            if let Some(decisions) = self.policy.remove_loop(id) {
                self.profile.keep_unloaded(region, &decisions);
            }
        }
    }

    pub fn snapshot_arrived(&mut self, site: u64, snapshot: Snapshot, refusal: Option<Refusal>) {
        match self.loop_at(site) {
            Some(id) => self.policy.snapshot_arrived(id, snapshot, refusal.map(|why| AgentReason::from(why).into())),
            None => self.outbox.push(ToAgent::Settle { site }),
        }
    }

    pub fn gave_up(&mut self, site: u64, reason: AgentReason) {
        if let Some(id) = self.loop_at(site) {
            self.policy.decline(id, reason.into());
        }
        self.checked_at(site).into_iter().for_each(|id| self.policy.check_blocked(id, reason.into()));
    }

    fn checked_at(&self, site: u64) -> Option<LoopId> {
        let is_there = |(id, region): &(&LoopId, &Region)| {
            self.policy
                .get(**id)
                .is_some_and(|own| own.checking().is_active() && region.site_address(own.checking().site) == Some(site))
        };
        self.regions.iter().find(is_there).map(|(id, _)| *id)
    }

    pub fn checked(&mut self, context: &Context, maps: &Maps, site: u64, news: CheckNews) {
        let Some(id) = self.checked_at(site) else { return };
        outboard_dump::dump(&self.regions[&id].name(), "log", || format!("with checks: {news:x?}\n"));
        match news {
            CheckNews::Visited(obstacle) => self.policy.check_visited(id, obstacle),
            CheckNews::Gains { has_headroom } => self.policy.check_gains(id, has_headroom),
            CheckNews::Refused { reason, instructions } => {
                self.policy.check_refused(id, checking::with_names(reason, instructions, maps))
            }
            CheckNews::Unaffordable { wait_nanos } => {
                self.policy.check_unaffordable(id, Duration::from_nanos(wait_nanos))
            }
            CheckNews::Translated(code) => match checking::objection(&context.choices, maps, &code) {
                Some(reason) => {
                    self.outbox.push(ToAgent::StopChecking { site });
                    self.policy.check_refused(id, reason.into());
                }
                None => self.outbox.push(ToAgent::Approve { site }),
            },
            CheckNews::Surveyed { iteration_nanos } => self.policy.surveyed(id, Duration::from_nanos(iteration_nanos)),
            CheckNews::Log(_) => {}
        }
    }

    pub fn judged(&mut self, site: u64, judgement: Judgement) {
        let Some(id) = self.loop_at(site) else { return };
        if let Judgement::Same { as_recorded, .. } = judgement {
            let line = || format!("same as {}\n", if as_recorded { "the recording" } else { "the original" });
            outboard_dump::dump(&self.regions[&id].name(), "log", line);
        }
        self.policy.judged(id, judgement);
    }

    pub fn timed(&self, context: &mut Context, site: u64, rates: OriginalRates) {
        if let Some(id) = self.loop_at(site) {
            outboard_dump::dump(&self.regions[&id].name(), "log", || format!("the original's rates: {rates:?}\n"));
            self.remember(context, id, Slot::Rates, Knowledge::Rates(rates));
        }
    }

    pub fn has_outstayed(&self, id: LoopId, took: Duration) -> bool {
        self.policy.has_outstayed(id, took)
    }

    /// An attempt on the loop has taken so long, and has not ended.
    pub fn note_progress(&mut self, context: &mut Context, id: LoopId, took: Duration) {
        self.policy.note_progress(id, took);
        self.carry_out(context);
    }

    pub fn choose(&mut self, context: &Context, hooked: &HookedLibraries, fills_cores: bool) -> Option<LoopId> {
        let measured = Measured { context, regions: &self.regions, hooked, fills_cores };
        if !context.is_trace() && context.has_free_counters() && context.header().threads.load(Relaxed) > 1 {
            self.policy.choose_checks(&measured);
        }
        self.policy.choose(&measured)
    }

    /// For the loop that was just chosen.
    pub fn begin(&mut self, context: &Context, maps: &Maps, id: LoopId, has_threads: bool) -> Job {
        let (region, site) = (&self.regions[&id], self.policy.get(id).map_or(0, |decisions| decisions.site()));
        Job {
            library: region.library.clone(),
            nest: region.nest.clone(),
            site: region.nest.sites[site].clone(),
            attempt: self.policy.begin(id, context.pace.spare()),
            pace: context.pace.clone(),
            proof: Arc::default(),
            has_threads,
            maps: maps.clone(),
            host: context.host.clone(),
            least_work: context.header().least_work.load(Relaxed),
            is_trace: context.is_trace(),
            weights: context.settings.engines.weights.clone(),
            is_for_fpga: region.placement == Placement::On(Engine::Fpga),
        }
    }

    /// Has the agent use the time that compiling takes. Later kernels of a site would find the first in the way.
    pub fn record_original(
        &mut self,
        context: &Context,
        id: LoopId,
        guard: Box<Guard>,
        outer_block: u64,
        is_major: bool,
    ) {
        self.policy.note_proof(id);
        let is_first = self.regions.get(&id).is_some_and(|region| region.counters.is_none());
        if let Some(site) = self.site_of(id).filter(|_| is_first && !context.header().verify.load(Relaxed)) {
            self.outbox.push(ToAgent::Record { site, guard, outer_block, is_major });
        }
    }

    pub fn conclude(
        &mut self,
        context: &mut Context,
        maps: &Maps,
        id: LoopId,
        result: Result<Product, Failure>,
        took: Duration,
    ) {
        let (Some(region), Some(decisions)) = (self.regions.get(&id), self.policy.get(id)) else { return };
        let outcome = match result {
            Ok(Product::Compiled { kernel, why_it_escapes }) => {
                let knowledge = Knowledge::Kernel(kernel.clone(), region.observations.clone());
                self.remember(context, id, Slot::Kernel(decisions.kernels()), knowledge);
                self.regions.entry(id).and_modify(|region| region.is_newly_cached = context.cache.is_some());
                self.install(context, maps, id, kernel);
                Outcome::Compiled { why_it_escapes }
            }
            Ok(Product::Traced(outboard_flow::Traced { sizes, text })) => {
                let (at, symbol) = (region.name(), region.library.symbol_at(region.nest.header));
                let nest = outboard_flow::Loop { at, symbol, sizes, lifted: text, ..Default::default() };
                self.traced.push((nest, region.library.clone()));
                Outcome::Traced
            }
            Err(failure) => Outcome::Failed(failure),
        };
        self.policy.conclude(id, outcome, took);
    }

    fn install(&mut self, context: &mut Context, maps: &Maps, id: LoopId, kernel: CompiledKernel) {
        let (Some(region), CompiledKernel { mut plan, streams, listing }) = (self.regions.get_mut(&id), kernel) else {
            return;
        };
        if let Some(reason) = excluding::refusal(&context.choices.exclusions, maps, region, &plan) {
            return self.policy.decline(id, reason.into());
        }
        if let Err(reason) = check_imports(maps, &plan.imports) {
            return self.policy.decline(id, reason.into());
        }
        if region.counters.is_none() && !context.has_free_counters() {
            return self.policy.decline(id, AgentReason::TooManyKernelsInRun.into());
        }
        let counters = *region.counters.get_or_insert_with(|| context.new_counters());
        context.list(counters, listing);
        region.has_parallel_kernel |= plan.binary.parallel;
        region.kept_here = plan.portable.as_ref().and_then(|portable| portable.as_ref().err().cloned());
        // Under `--verify` every launch takes the long way.
        if context.header().verify.load(Relaxed) {
            plan.short = None;
        }
        self.policy.installed(id, region.nest.sites.iter().position(|site| *site == plan.site).unwrap_or(0), streams);
        self.outbox.push(ToAgent::Install { module_base: region.base, plan, placement: region.placement, counters });
    }

    pub fn ticks(&self) -> u64 {
        self.policy.ticks()
    }

    /// `with_sources` also looks up files and lines, which is slow.
    pub fn items(&self, with_sources: bool) -> Vec<outboard_worker_api::ledger::Item> {
        self.profile.items(&self.regions, &self.policy, with_sources)
    }

    pub fn add_to_flow(&self, flow: &mut Flow) {
        let unproved = self.policy.hot_without_proof().map(|id| {
            let region = &self.regions[&id];
            let (at, symbol) = (region.name(), region.library.symbol_at(region.nest.header));
            (outboard_flow::Loop { at, symbol, ..Default::default() }, region.library.clone())
        });
        for (nest, library) in self.traced.iter().cloned().chain(unproved) {
            flow.loops.push(nest);
            flow.checksums.entry(library.short_name().into()).or_insert_with(|| checksum(library.contents()));
        }
    }
}
