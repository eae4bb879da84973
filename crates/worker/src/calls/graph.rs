//! Writes down a process's calls as a flow.

use super::{Calls, Tally, Workshop};
use outboard_contract::{Argument, Buffer, Numbering, Record, Role};
use outboard_flow::{Flow, Node, Source, Traced, fold};
use outboard_planner::stages;
use outboard_worker_api::Mode;
use std::collections::HashMap;

const MAX_KERNELS: usize = 99;
/// Enough to see that calls repeat.
const PASSES: usize = 3;

/// Names buffers in the order of their first use.
#[derive(Default)]
struct Buffers {
    list: Vec<outboard_flow::Buffer>,
    outputs: HashMap<(usize, usize), String>,
    /// Inputs that no call wrote as they are.
    views: Vec<(Buffer, Source, String)>,
}

impl Buffers {
    fn add(&mut self, buffer: &Buffer, from: Option<String>, note: Option<&str>) -> String {
        let (image, name) = (buffer.image, format!("b{}", self.list.len() + 1));
        let (width, height, depth, channels) = (image.cols, image.rows, image.depth().into(), image.channels());
        let note = note.or(image.is_part.then_some("a submatrix")).map(String::from);
        self.list.push(outboard_flow::Buffer {
            name: name.clone(),
            width,
            height,
            depth,
            channels,
            bytes: image.rows * image.row_bytes(),
            from,
            note,
        });
        name
    }

    fn output(&mut self, nodes: &[Node], node: usize, argument: usize) -> String {
        let call = &nodes[node].record.call;
        if let (Argument::Buffer(buffer), false) =
            (&call.arguments[argument], self.outputs.contains_key(&(node, argument)))
        {
            let in_place = call.buffers().any(|input| !input.is_output && input.is_same_view(buffer));
            let name = self.add(buffer, None, in_place.then_some("written in place of its input"));
            self.outputs.insert((node, argument), name);
        }
        self.outputs.get(&(node, argument)).cloned().unwrap_or_default()
    }

    fn input(&mut self, nodes: &[Node], buffer: &Buffer, source: Source) -> String {
        let (from, note) = match source {
            Source::Output(node, argument) => return self.output(nodes, node, argument),
            Source::Overlap(node, argument) => {
                (Some(self.output(nodes, node, argument)), "it shares pixels with that buffer")
            }
            Source::Changed(node, argument) => (Some(self.output(nodes, node, argument)), "the program has changed it"),
            Source::Program => (None, "the program made it"),
        };
        let known =
            self.views.iter().find(|view| view.0.is_same_view(buffer) && view.1 == source).map(|view| view.2.clone());
        known.unwrap_or_else(|| {
            let name = self.add(buffer, from, Some(note));
            self.views.push((*buffer, source, name.clone()));
            name
        })
    }
}

impl Calls {
    /// A node's share of the calls at its site. Nodes that differ in their numbers are counted apart.
    fn tally(&self, nodes: &[Node], record: &Record) -> Tally {
        let (call, varieties) = (&record.call, &self.tallies[&(record.call.site, record.call.function)]);
        let peers = || {
            nodes
                .iter()
                .map(|node| &node.record.call)
                .filter(|other| (other.site, other.function) == (call.site, call.function))
        };
        let is_apart = peers().any(|other| other.variety() != call.variety());
        let own = varieties.iter().filter(|(variety, _)| !is_apart || **variety == call.variety());
        let (count, nanos) = own.fold((0, 0), |sum, (_, tally)| (sum.0 + tally.count, sum.1 + tally.nanos));
        let sharers = peers().filter(|other| !is_apart || other.variety() == call.variety()).count() as u64;
        Tally { count: count / sharers, nanos: nanos / sharers }
    }

    /// The call's kernel, and the sizes that it had.
    fn traced(&self, shop: &Workshop, record: &Record) -> Option<Traced> {
        let entry = &shop.catalogue.entries[record.call.function];
        let kernel = self.instance(shop, &Numbering::default().number(&record.call, &record.fresh)?).ok()?.kernel;
        let sizes =
            if entry.takes_images() { Vec::new() } else { entry.bindings(&kernel).ok()?.sizes_of(&record.call) };
        Some(Traced { sizes, text: kernel.to_string() })
    }

    /// In an accelerated run the hooks arrive in the middle of a pass, and calls go unrecorded once they have kernels.
    fn whole_passes(&self) -> Vec<Record> {
        if !self.video.first_frames.is_empty() {
            return self.video.first_frames.clone();
        }
        let boundary = self.records[..self.records.len() / 2].iter().position(|record| record.joins == Some(false));
        let mut seen = HashMap::<_, usize>::new();
        let is_early = |record: &&Record| {
            let count = seen.entry((record.call.site, record.call.function, record.call.variety())).or_default();
            *count += 1;
            *count <= PASSES
        };
        self.records[boundary.map_or(0, |at| at + 1)..].iter().filter(is_early).cloned().collect()
    }

    pub fn flow(&mut self, shop: &Workshop) -> Flow {
        let mut records = if self.is_traced { self.records.clone() } else { self.whole_passes() };
        records.sort_by_key(|record| record.thread);
        let nodes = fold(&records);
        let (mut flow, mut buffers, mut chains) = (Flow::new(String::new()), Buffers::default(), 0);
        let (stages, keeps_samples) = (self.stages(shop, &nodes), matches!(shop.settings.mode, Mode::Trace(Some(_))));
        let mut joins = false;
        for ((at, node), stage) in nodes.iter().enumerate().zip(stages) {
            let (call, tally) = (&node.record.call, self.tally(&nodes, node.record));
            let entry = &shop.catalogue.entries[call.function];
            let (mut reads, mut writes, mut samples) = (Vec::new(), Vec::new(), Vec::new());
            for (position, ((name, _), argument)) in entry.parameters.iter().zip(&call.arguments).enumerate() {
                let Argument::Buffer(buffer) = argument else { continue };
                match node.sources[position] {
                    Some(source) => reads.push(format!("{name}={}", buffers.input(&nodes, buffer, source))),
                    None => writes.push(format!("{name}={}", buffers.output(&nodes, at, position))),
                }
                samples.extend(keeps_samples.then(|| format!("{name}={}", call.sample_name(position))));
            }
            let is_video = matches!(entry.role, Role::ReadsVideo | Role::WritesVideo);
            let refusal = self.refusal(shop, node.record);
            chains += usize::from(refusal.is_none() && !joins);
            joins = refusal.is_none()
                && records
                    .iter()
                    .rev()
                    .find(|record| record.call.site == call.site)
                    .is_some_and(|record| record.joins == Some(true));
            flow.frames = flow.frames.max(if node.in_loop { tally.count } else { 1 });
            let traced = (self.is_traced && refusal.is_none())
                .then(|| self.traced(shop, node.record))
                .flatten()
                .and_then(|own| {
                    let known = flow.kernels.iter().find(|known| *known.1 == own).map(|known| known.0.clone());
                    let name = known
                        .or((flow.kernels.len() < MAX_KERNELS).then(|| format!("k{:02}", flow.kernels.len() + 1)))?;
                    flow.kernels.insert(name.clone(), own);
                    Some(name)
                });
            flow.calls.push(outboard_flow::Call {
                function: entry.name.clone(),
                at: self.sites[&call.site].place.clone(),
                reads,
                writes,
                arguments: entry.show_values(call),
                count: tally.count,
                milliseconds: (tally.nanos / tally.count.max(1)) as f64 / 1e6,
                chain: refusal.is_none().then_some(chains),
                note: if is_video {
                    Some("it overlaps the other calls, if the video is a file".into())
                } else {
                    refusal
                },
                traced,
                samples,
                stage,
                ..Default::default()
            });
        }
        flow.frames_in_flight = flow
            .calls
            .iter()
            .any(|call| call.stage.is_some())
            .then(|| stages::frames_in_flight(shop.host.target.threads));
        Flow { buffers: buffers.list, checksums: self.checksums.clone(), ..flow }
    }
}
