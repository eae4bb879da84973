//! Learns what the program does with each frame of a video, and which of that can be done ahead.

use super::{Calls, Workshop};
use outboard_contract::hook::{Order, Pipeline};
use outboard_contract::{Argument, Call, Record, Role};
use outboard_flow::{Node, Source, fold};
use outboard_planner::stages;
use outboard_worker_api::Mode;
use outboard_worker_api::ledger::Item;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

/// Frames in a row from which the loop is learned.
const FRAMES: usize = 3;
const MAX_CALLS: usize = 600;
/// Handing a result over compares and copies its bytes, which a call must be well worth.
const LEAST_NANOS_PER_BYTE: f64 = 0.25;
const LEAST_NANOS: u64 = 300_000;

#[derive(Default)]
pub struct Video {
    /// The calls since a frame was read, on the thread that reads.
    recent: Vec<Record>,
    /// The first frames that were seen whole.
    pub(super) first_frames: Vec<Record>,
    /// By site: a call, and its counters or why it has none.
    overlaps: BTreeMap<u64, (Call, Role, Result<usize, &'static str>)>,
    pipeline: Option<(Vec<Call>, usize)>,
    frames_seen: usize,
}

impl Calls {
    pub(super) fn is_overlapped(&self, shop: &Workshop, site: u64) -> bool {
        let counters =
            self.video.overlaps.get(&site).and_then(|overlap| shop.session.header().counters.get(overlap.2.ok()?));
        counters.is_some_and(|counters| counters.launches.load(Relaxed) > 0)
    }

    pub(super) fn runs_ahead(&self, site: u64) -> bool {
        self.video.pipeline.iter().flat_map(|pipeline| &pipeline.0).any(|call| call.site == site)
    }

    /// A call that runs a kernel is not recorded, so kernels must wait until a flow's stages have found their calls.
    pub(super) fn is_learning_stages(&self, shop: &Workshop) -> bool {
        let has_stages = shop.choices.flow.iter().flat_map(|flow| &flow.calls).any(|call| call.stage.is_some());
        has_stages && !self.video.recent.is_empty() && self.video.frames_seen <= FRAMES
    }

    pub(super) fn learn_video(&mut self, shop: &mut Workshop, record: &Record, role: Role) {
        let header = shop.session.header();
        let obstacle = if header.verify.load(Relaxed) {
            Some("frames are not overlapped under --verify")
        } else {
            (header.threads.load(Relaxed) == 1).then_some("overlapping frames needs more than one core")
        };
        if matches!(role, Role::ReadsVideo | Role::WritesVideo) && !self.video.overlaps.contains_key(&record.call.site)
        {
            let counters =
                self.choice(shop, &record.call).refusal.or(obstacle).map_or_else(|| Ok(shop.new_counters()), Err);
            self.video.overlaps.insert(record.call.site, (record.call.clone(), role, counters));
            let is_live = shop.settings.mode == Mode::Accelerate;
            self.orders.extend(
                counters.ok().filter(|_| is_live).map(|counters| Order::Overlap { site: record.call.site, counters }),
            );
        }
        self.video.frames_seen += usize::from(role == Role::ReadsVideo);
        let recent = &mut self.video.recent;
        match recent.last() {
            Some(last) if last.thread != record.thread => return,
            Some(last) if last.sequence + 1 != record.sequence || recent.len() > MAX_CALLS => recent.clear(),
            _ => {}
        }
        let is_frame =
            role == Role::ReadsVideo && recent.first().is_none_or(|first| first.call.site == record.call.site);
        if is_frame && recent.iter().filter(|earlier| earlier.call.site == record.call.site).count() == FRAMES {
            let frames = std::mem::take(recent);
            if obstacle.is_none() && self.video.pipeline.is_none() && shop.settings.mode == Mode::Accelerate {
                self.order_pipeline(shop, &fold(&frames));
            }
            if self.video.first_frames.is_empty() {
                self.video.first_frames = frames;
            }
        }
        if is_frame || !self.video.recent.is_empty() {
            self.video.recent.push(record.clone());
        }
    }

    /// Each node's stage, if it is run ahead. That takes a call whose inputs all come from the frame. Without a flow,
    /// it also takes one that is slow and has no kernel, or that such a call needs.
    pub(super) fn stages(&mut self, shop: &Workshop, nodes: &[Node]) -> Vec<Option<usize>> {
        let role = |node: &Node| shop.catalogue.entries[node.record.call.function].role;
        let frame = nodes.iter().position(|node| {
            node.in_loop && role(node) == Role::ReadsVideo && self.choice(shop, &node.record.call).refusal.is_none()
        });
        let producers = |node: &Node| {
            node.sources
                .iter()
                .flatten()
                .map(|source| if let Source::Output(from, _) = source { Some(*from) } else { None })
                .collect::<Option<Vec<_>>>()
        };
        let (mut chosen, mut possible) = (vec![None; nodes.len()], vec![false; nodes.len()]);
        for (at, node) in nodes.iter().enumerate() {
            let (call, choice) = (&node.record.call, self.choice(shop, &node.record.call));
            let is_plain = !call.arguments.contains(&Argument::Other)
                && call.buffers().all(|buffer| buffer.image == buffer.image.dense());
            let has_pointer = shop.catalogue.entries[call.function]
                .parameters
                .iter()
                .any(|parameter| parameter.1 == outboard_contract::Parameter::Pointer);
            let in_place = call
                .buffers()
                .any(|output| output.is_output && call.buffers().filter(|other| other.at == output.at).count() > 1);
            let is_fed = producers(node).is_some_and(|from| {
                !from.is_empty() && from.iter().all(|from| Some(*from) == frame || *from < at && possible[*from])
            });
            let is_allowed = choice.refusal != Some(super::EXCLUDED)
                && choice.kernel.is_none()
                && (shop.choices.flow.is_none() || choice.stage.is_some());
            possible[at] = node.in_loop
                && role(node) == Role::Pure
                && is_plain
                && !has_pointer
                && !in_place
                && is_fed
                && is_allowed;
            chosen[at] = choice.stage.filter(|_| possible[at]);
        }
        if shop.choices.flow.is_some() {
            return chosen;
        }
        let mut needed = vec![false; nodes.len()];
        for (at, node) in nodes.iter().enumerate().rev().filter(|(at, _)| possible[*at]) {
            let bytes: usize = node.record.call.buffers().map(|buffer| buffer.image.rows * buffer.image.pitch).sum();
            let is_slow = node.record.nanos >= LEAST_NANOS.max((bytes as f64 * LEAST_NANOS_PER_BYTE) as u64);
            if needed[at] || is_slow && self.refusal(shop, node.record).is_some() {
                producers(node).into_iter().flatten().chain([at]).for_each(|from| needed[from] = possible[from]);
            }
        }
        let times: Vec<f64> =
            nodes.iter().zip(&needed).filter(|node| *node.1).map(|node| node.0.record.nanos as f64).collect();
        let mut stages = stages::balance(&times, 2 * shop.host.target.threads).into_iter();
        needed.into_iter().map(|is_needed| is_needed.then(|| stages.next()).flatten()).collect()
    }

    fn order_pipeline(&mut self, shop: &mut Workshop, nodes: &[Node]) {
        let (stages, mut numbers) = (self.stages(shop, nodes), BTreeMap::new());
        let mut planned: Vec<(usize, Call, [u64; 2])> = Vec::new();
        for ((at, node), stage) in nodes.iter().enumerate().zip(stages).filter_map(|(node, stage)| Some((node, stage?)))
        {
            let mut call = node.record.call.clone();
            for (position, argument) in call.arguments.iter_mut().enumerate() {
                let Argument::Buffer(buffer) = argument else { continue };
                let next = numbers.len() as u64 + 1;
                buffer.at = match node.sources[position] {
                    Some(Source::Output(from, output)) => numbers.get(&(from, output)).copied().unwrap_or(0),
                    _ => *numbers.entry((at, position)).or_insert(next),
                };
            }
            planned.push((stage, call, node.record.result));
        }
        if planned.is_empty() {
            return;
        }
        let (counters, chosen) =
            (shop.new_counters(), shop.choices.flow.as_ref().and_then(|flow| flow.frames_in_flight));
        self.video.pipeline = Some((planned.iter().map(|call| call.1.clone()).collect(), counters));
        self.orders.push(Order::Pipeline(Pipeline {
            stages: planned
                .chunk_by(|a, b| a.0 == b.0)
                .map(|stage| stage.iter().map(|call| call.1.clone()).collect())
                .collect(),
            results: planned.iter().map(|call| call.2).collect(),
            frames_in_flight: chosen.unwrap_or(stages::frames_in_flight(shop.host.target.threads)),
            counters,
        }));
    }

    pub(super) fn video_items(&self) -> Vec<(Vec<Call>, Item)> {
        let item = |calls: Vec<Call>, method: &str, counters: Result<usize, &str>| {
            let (reason, counters) = (counters.err().map(crate::bridge), counters.ok().filter(|_| !self.is_traced));
            let item = Item { method: Some(method.into()), counters, reason, ..self.item(&calls) };
            (calls, item)
        };
        let overlaps = self.video.overlaps.values().map(|(call, role, counters)| {
            item(vec![call.clone()], if *role == Role::ReadsVideo { "read ahead" } else { "written behind" }, *counters)
        });
        overlaps
            .chain(self.video.pipeline.iter().map(|(calls, counters)| item(calls.clone(), "run ahead", Ok(*counters))))
            .collect()
    }
}
