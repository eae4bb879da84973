//! Writes down a process's calls as a flow.

use super::history::{History, Total};
use super::sites::Sites;
use super::video::{Video, assign_stages};
use crate::context::Context;
use outboard_contract::{Argument, Buffer, Numbering, Record, Role};
use outboard_flow::{Flow, Node, Output, Source, Traced, fold};
use outboard_planner::stages;
use outboard_worker_api::Mode;
use std::collections::HashMap;

/// Their names have two digits, so that they sort.
const MAX_KERNELS: usize = 99;
/// Enough to see that calls repeat.
const PASSES: usize = 3;

/// Names buffers in the order of their first use.
#[derive(Default)]
struct Buffers {
    list: Vec<outboard_flow::Buffer>,
    outputs: HashMap<Output, String>,
    /// Inputs that no call wrote as they are.
    views: Vec<View>,
}

struct View {
    buffer: Buffer,
    source: Source,
    name: String,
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

    fn output(&mut self, nodes: &[Node], output: Output) -> String {
        let call = &nodes[output.node].record.call;
        if let (Argument::Buffer(buffer), false) =
            (&call.arguments[output.argument], self.outputs.contains_key(&output))
        {
            let in_place = call.buffers().any(|input| !input.is_output && input.is_same_view(buffer));
            let name = self.add(buffer, None, in_place.then_some("written in place of its input"));
            self.outputs.insert(output, name);
        }
        self.outputs.get(&output).cloned().unwrap_or_default()
    }

    fn input(&mut self, nodes: &[Node], buffer: &Buffer, source: Source) -> String {
        let (from, note) = match source {
            Source::Output(output) => return self.output(nodes, output),
            Source::Overlap(output) => (Some(self.output(nodes, output)), "it shares pixels with that buffer"),
            Source::Changed(output) => (Some(self.output(nodes, output)), "the program has changed it"),
            Source::Program => (None, "the program made it"),
        };
        let known = self
            .views
            .iter()
            .find(|view| view.buffer.is_same_view(buffer) && view.source == source)
            .map(|view| view.name.clone());
        known.unwrap_or_else(|| {
            let name = self.add(buffer, from, Some(note));
            self.views.push(View { buffer: *buffer, source, name: name.clone() });
            name
        })
    }
}

/// A node's share of the calls at its site. Nodes that differ in their numbers are counted apart.
fn share(history: &History, nodes: &[Node], record: &Record) -> Total {
    let call = &record.call;
    let calls = nodes.iter().map(|node| &node.record.call);
    let peers: Vec<_> = calls.filter(|other| other.site == call.site && other.function == call.function).collect();
    let alike = peers.iter().filter(|other| other.variety() == call.variety()).count();
    let Total { count, nanos } = history.total(call, alike < peers.len());
    Total { count: count / alike as u64, nanos: nanos / alike as u64 }
}

/// The call's kernel, and the sizes that it had.
fn traced(context: &Context, sites: &Sites, record: &Record) -> Option<Traced> {
    let entry = &context.catalogue.entries[record.call.function];
    let kernel = sites.instance(context, &Numbering::default().number(&record.call, &record.fresh)?).ok()?.kernel;
    let sizes = if entry.takes_images() { Vec::new() } else { entry.bindings(&kernel).ok()?.sizes_of(&record.call) };
    Some(Traced { sizes, text: kernel.to_string() })
}

/// Gives the kernel's name in the flow, unless the flow is full.
fn add_kernel(flow: &mut Flow, kernel: Traced) -> Option<String> {
    let known = flow.kernels.iter().find(|(_, known)| **known == kernel).map(|(name, _)| name.clone());
    let name = known.or((flow.kernels.len() < MAX_KERNELS).then(|| format!("k{:02}", flow.kernels.len() + 1)))?;
    flow.kernels.insert(name.clone(), kernel);
    Some(name)
}

/// In an accelerated run the hooks arrive in the middle of a pass, and calls go unrecorded once they have kernels.
fn whole_passes(records: &[Record], video: &Video) -> Vec<Record> {
    if !video.first_frames.is_empty() {
        return video.first_frames.clone();
    }
    let boundary = records[..records.len() / 2].iter().position(|record| record.joins == Some(false));
    let mut seen = HashMap::<_, usize>::new();
    let is_early = |record: &&Record| {
        let count = seen.entry((record.call.site, record.call.function, record.call.variety())).or_default();
        *count += 1;
        *count <= PASSES
    };
    records[boundary.map_or(0, |at| at + 1)..].iter().filter(is_early).cloned().collect()
}

/// A node's function, arguments and buffers.
fn describe(context: &Context, buffers: &mut Buffers, nodes: &[Node], at: usize) -> outboard_flow::Call {
    let call = &nodes[at].record.call;
    let entry = &context.catalogue.entries[call.function];
    let mut described =
        outboard_flow::Call { function: entry.name.clone(), arguments: entry.show_values(call), ..Default::default() };
    for (position, (outboard_catalog::Declaration { name, .. }, argument)) in
        entry.parameters.iter().zip(&call.arguments).enumerate()
    {
        let Argument::Buffer(buffer) = argument else { continue };
        match nodes[at].sources[position] {
            Some(source) => described.reads.push(format!("{name}={}", buffers.input(nodes, buffer, source))),
            None => described
                .writes
                .push(format!("{name}={}", buffers.output(nodes, Output { node: at, argument: position }))),
        }
        if matches!(context.settings.mode, Mode::Trace(Some(_))) {
            described.samples.push(format!("{name}={}", call.sample_name(position)));
        }
    }
    described
}

pub fn flow(context: &Context, sites: &mut Sites, history: &History, video: &Video) -> Flow {
    let mut records = if context.is_trace() { history.records.clone() } else { whole_passes(&history.records, video) };
    records.sort_by_key(|record| record.thread);
    let nodes = fold(&records);
    let (mut flow, mut buffers) = (Flow::new(String::new()), Buffers::default());
    let (mut chains, mut joins) = (0, false);
    for ((at, node), stage) in nodes.iter().enumerate().zip(assign_stages(context, sites, &nodes)) {
        let (call, total) = (&node.record.call, share(history, &nodes, node.record));
        let refusal = sites.refusal(context, node.record);
        let has_kernel = refusal.is_none();
        chains += usize::from(has_kernel && !joins);
        let latest = records.iter().rev().find(|record| record.call.site == call.site);
        joins = has_kernel && latest.is_some_and(|record| record.joins == Some(true));
        flow.frames = flow.frames.max(if node.in_loop { total.count } else { 1 });
        let kernel = (context.is_trace() && has_kernel).then(|| traced(context, sites, node.record)).flatten();
        let traced = kernel.and_then(|kernel| add_kernel(&mut flow, kernel));
        let note = match context.catalogue.entries[call.function].role {
            Role::ReadsVideo | Role::WritesVideo => Some("it overlaps the other calls, if the video is a file".into()),
            _ => refusal.map(|reason| reason.to_string()),
        };
        flow.calls.push(outboard_flow::Call {
            at: sites.name(call).into(),
            count: total.count,
            milliseconds: (total.nanos / total.count.max(1)) as f64 / 1e6,
            chain: has_kernel.then_some(chains),
            note,
            traced,
            stage,
            ..describe(context, &mut buffers, &nodes, at)
        });
    }
    let has_stages = flow.calls.iter().any(|call| call.stage.is_some());
    flow.frames_in_flight = has_stages.then(|| stages::frames_in_flight(context.host.machine.threads));
    Flow { buffers: buffers.list, checksums: sites.checksums.clone(), ..flow }
}
