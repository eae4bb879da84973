//! Learns what the program does with each frame of a video, and which of that can be done ahead.

use super::sites::{CallRegion, Sites};
use super::stage_fates::StageFates;
use crate::context::Context;
use outboard_contract::hook::{Order, Pipeline};
use outboard_contract::{Argument, Call, Parameter, Record, Role};
use outboard_flow::{Node, Output, Source, fold};
use outboard_planner::stages;
use outboard_reason::WorkerReason;
use outboard_worker_api::ledger::Item;
use outboard_worker_api::uses::StageFate;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

/// Frames in a row from which the loop is learned. The first may differ, and two more show what repeats.
const FRAMES: usize = 3;
/// With more calls than this in those frames, the program is taken to have no frame loop.
const MAX_CALLS: usize = 600;
/// Handing a result over compares and copies its bytes, and wakes a thread. A call must be well worth that.
const LEAST_NANOS_PER_BYTE: f64 = 0.25;
const LEAST_NANOS: u64 = 300_000;

#[derive(Default)]
pub struct Video {
    /// The calls since a frame was read, on the thread that reads.
    recent: Vec<Record>,
    /// The first frames that were seen whole.
    pub first_frames: Vec<Record>,
    /// By site.
    overlaps: BTreeMap<u64, Overlap>,
    ahead: Option<RunAhead>,
    frames_seen: usize,
    fates: StageFates,
}

/// A call that reads or writes frames, which another thread can do beside the program.
struct Overlap {
    call: Call,
    role: Role,
    counters: Result<usize, WorkerReason>,
}

/// The calls of the pipeline.
struct RunAhead {
    calls: Vec<Call>,
    counters: usize,
}

fn obstacle(context: &Context) -> Option<WorkerReason> {
    if context.header().verify.load(Relaxed) {
        Some(WorkerReason::NoOverlapUnderVerify)
    } else {
        (context.header().threads.load(Relaxed) == 1).then_some(WorkerReason::OverlapNeedsCores)
    }
}

impl Video {
    pub fn is_overlapped(&self, context: &Context, site: u64) -> bool {
        let number = self.overlaps.get(&site).and_then(|overlap| overlap.counters.as_ref().ok());
        let counters = number.and_then(|number| context.header().counters.get(*number));
        counters.is_some_and(|counters| counters.launches.load(Relaxed) > 0)
    }

    pub fn runs_ahead(&self, site: u64) -> bool {
        self.ahead.iter().flat_map(|ahead| &ahead.calls).any(|call| call.site == site)
    }

    /// A call that runs a kernel is not recorded, so kernels must wait until a flow's stages have found their calls.
    pub fn is_learning_stages(&self, context: &Context) -> bool {
        let has_stages = context.choices.flow.iter().flat_map(|flow| &flow.calls).any(|call| call.stage.is_some());
        has_stages && !self.recent.is_empty() && self.frames_seen <= FRAMES
    }

    pub fn learn(&mut self, context: &mut Context, sites: &mut Sites, record: &Record, role: Role) -> Vec<Order> {
        let mut orders = Vec::from_iter(self.order_overlap(context, sites, &record.call, role));
        if context.choices.flow.is_some() {
            self.fates.made(&sites.choice(context, &record.call));
        }
        self.frames_seen += usize::from(role == Role::ReadsVideo);
        match self.recent.last() {
            Some(last) if last.thread != record.thread => return orders,
            Some(last) if last.sequence + 1 != record.sequence || self.recent.len() > MAX_CALLS => self.recent.clear(),
            _ => {}
        }
        let is_here = |earlier: &Record| earlier.call.site == record.call.site;
        let starts_frame = role == Role::ReadsVideo && self.recent.first().is_none_or(is_here);
        if starts_frame && self.recent.iter().filter(|earlier| is_here(earlier)).count() == FRAMES {
            let frames = std::mem::take(&mut self.recent);
            if context.choices.flow.is_some() && self.ahead.is_none() {
                self.settle_stages(context, sites, &fold(&frames));
            }
            if obstacle(context).is_none() && self.ahead.is_none() && !context.is_trace() {
                orders.extend(self.order_pipeline(context, sites, &fold(&frames)));
            }
            if self.first_frames.is_empty() {
                self.first_frames = frames;
            }
        }
        if starts_frame || !self.recent.is_empty() {
            self.recent.push(record.clone());
        }
        orders
    }

    fn settle_stages(&mut self, context: &Context, sites: &mut Sites, nodes: &[Node]) {
        for (node, stage) in nodes.iter().zip(assign_stages(context, sites, nodes)) {
            let choice = sites.choice(context, &node.record.call);
            let exclusion = choice.refusal.clone().filter(|refusal| *refusal == WorkerReason::Excluded);
            let fate = match exclusion.or(obstacle(context)) {
                _ if !node.in_loop => StageFate::NoFrameLoop,
                Some(reason) => StageFate::Refused(reason),
                None if stage.is_some() => StageFate::PipelineIdle,
                None => StageFate::CannotRunAhead,
            };
            self.fates.settle(&choice, &fate);
        }
    }

    /// Two calls could share a kernel. If only their stages keep them apart, those have had an effect.
    pub fn note_neighbours(&mut self, context: &Context, sites: &Sites, calls: [&Call; 2]) {
        let [first, second] = calls.map(|call| sites.choice(context, call));
        if first.placement == second.placement && first.stage != second.stage {
            [first, second].iter().for_each(|choice| self.fates.settle(choice, &StageFate::Used));
        }
    }

    pub fn stage_fates(&self, context: &Context) -> BTreeMap<usize, StageFate> {
        self.fates.at_end(context, self.ahead.as_ref().map(|ahead| ahead.counters))
    }

    fn order_overlap(&mut self, context: &mut Context, sites: &Sites, call: &Call, role: Role) -> Option<Order> {
        if !matches!(role, Role::ReadsVideo | Role::WritesVideo) || self.overlaps.contains_key(&call.site) {
            return None;
        }
        let refusal = sites.choice(context, call).refusal.or(obstacle(context));
        let counters = refusal.map_or_else(|| Ok(context.new_counters()), Err);
        self.overlaps.insert(call.site, Overlap { call: call.clone(), role, counters: counters.clone() });
        counters.ok().filter(|_| !context.is_trace()).map(|counters| Order::Overlap { site: call.site, counters })
    }

    fn order_pipeline(&mut self, context: &mut Context, sites: &mut Sites, nodes: &[Node]) -> Option<Order> {
        // Buffer 0 is the frame. The others are numbered by the node and argument that write them.
        let mut numbers = BTreeMap::new();
        let (mut stages, mut results, mut last_stage) = (Vec::<Vec<Call>>::new(), Vec::new(), None);
        for ((at, node), stage) in nodes.iter().enumerate().zip(assign_stages(context, sites, nodes)) {
            if stage.is_none() {
                continue;
            }
            let mut call = node.record.call.clone();
            for (position, argument) in call.arguments.iter_mut().enumerate() {
                let Argument::Buffer(buffer) = argument else { continue };
                let next = numbers.len() as u64 + 1;
                buffer.at = match node.sources[position] {
                    Some(Source::Output(output)) => numbers.get(&output).copied().unwrap_or(0),
                    _ => *numbers.entry(Output { node: at, argument: position }).or_insert(next),
                };
            }
            match stages.last_mut().filter(|_| stage == last_stage) {
                Some(calls) => calls.push(call),
                None => stages.push(vec![call]),
            }
            results.push(node.record.result);
            last_stage = stage;
        }
        if stages.is_empty() {
            return None;
        }
        let chosen = context.choices.flow.as_ref().and_then(|flow| flow.frames_in_flight);
        let frames_in_flight = chosen.unwrap_or(stages::frames_in_flight(context.host.machine.threads));
        let counters = context.new_counters();
        self.ahead = Some(RunAhead { calls: stages.concat(), counters });
        Some(Order::Pipeline(Pipeline { stages, results, frames_in_flight, counters }))
    }

    pub fn regions(&self, sites: &Sites, is_traced: bool) -> Vec<CallRegion> {
        let region = |calls: Vec<Call>, method: &str, counters: Result<usize, WorkerReason>| {
            let item = Item {
                method: Some(method.into()),
                counters: counters.clone().ok().filter(|_| !is_traced),
                reason: counters.err().map(Into::into),
                ..Item::default()
            };
            sites.region(calls, item)
        };
        let overlaps = self.overlaps.values().map(|Overlap { call, role, counters }| {
            let method = if *role == Role::ReadsVideo { "read ahead" } else { "written behind" };
            region(vec![call.clone()], method, counters.clone())
        });
        overlaps
            .chain(self.ahead.iter().map(|ahead| region(ahead.calls.clone(), "run ahead", Ok(ahead.counters))))
            .collect()
    }
}

/// The nodes whose outputs are this one's inputs, unless the program has a hand in one of those.
fn producers(node: &Node) -> Option<Vec<usize>> {
    let producer = |source: &Source| if let Source::Output(output) = source { Some(output.node) } else { None };
    node.sources.iter().flatten().map(producer).collect()
}

/// Whether another thread could make the call on buffers of its own, and the user lets it.
fn may_run_ahead(context: &Context, sites: &Sites, node: &Node) -> bool {
    let call = &node.record.call;
    let (entry, choice) = (&context.catalogue.entries[call.function], sites.choice(context, call));
    let is_plain =
        !call.arguments.contains(&Argument::Other) && call.buffers().all(|buffer| buffer.image == buffer.image.dense());
    let has_pointer = entry.parameters.iter().any(|parameter| parameter.kind == Parameter::Pointer);
    let is_in_place = call
        .buffers()
        .any(|output| output.is_output && call.buffers().filter(|other| other.at == output.at).count() > 1);
    let is_allowed = choice.refusal != Some(WorkerReason::Excluded)
        && choice.kernel.is_none()
        && (context.choices.flow.is_none() || choice.stage.is_some());
    node.in_loop && entry.role == Role::Pure && is_plain && !has_pointer && !is_in_place && is_allowed
}

/// Each node's stage, if it is run ahead. That takes a call whose inputs all come from the frame. Without a flow, it
/// also takes one that is slow and has no kernel, or that such a call needs.
pub fn assign_stages(context: &Context, sites: &mut Sites, nodes: &[Node]) -> Vec<Option<usize>> {
    let frame = nodes.iter().position(|node| {
        let reads_frame = context.catalogue.entries[node.record.call.function].role == Role::ReadsVideo;
        node.in_loop && reads_frame && sites.choice(context, &node.record.call).refusal.is_none()
    });
    let mut possible = vec![false; nodes.len()];
    for (at, node) in nodes.iter().enumerate() {
        let is_ready = |from: &usize| Some(*from) == frame || *from < at && possible[*from];
        let is_fed = producers(node).is_some_and(|from| !from.is_empty() && from.iter().all(is_ready));
        possible[at] = is_fed && may_run_ahead(context, sites, node);
    }
    if context.choices.flow.is_some() {
        let stage =
            |(node, is_possible): (&Node, bool)| sites.choice(context, &node.record.call).stage.filter(|_| is_possible);
        return nodes.iter().zip(possible).map(stage).collect();
    }
    let mut needed = vec![false; nodes.len()];
    for (at, node) in nodes.iter().enumerate().rev().filter(|(at, _)| possible[*at]) {
        let bytes: usize = node.record.call.buffers().map(|buffer| buffer.image.rows * buffer.image.pitch).sum();
        let is_slow = node.record.nanos >= LEAST_NANOS.max((bytes as f64 * LEAST_NANOS_PER_BYTE) as u64);
        if needed[at] || is_slow && sites.refusal(context, node.record).is_some() {
            producers(node).into_iter().flatten().chain([at]).for_each(|from| needed[from] = possible[from]);
        }
    }
    let times =
        nodes.iter().zip(&needed).filter(|(_, is_needed)| **is_needed).map(|(node, _)| node.record.nanos as f64);
    let mut stages = stages::balance(&times.collect::<Vec<_>>(), 2 * context.host.machine.threads).into_iter();
    needed.into_iter().map(|is_needed| is_needed.then(|| stages.next()).flatten()).collect()
}
