//! Finds the frame loop in a list of calls, and which output feeds which input.

use outboard_contract::{Argument, Buffer, Record};

/// An image that a call writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Output {
    pub node: usize,
    pub argument: usize,
}

/// Where an input's pixels come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Output(Output),
    /// The input overlaps that output, as a submatrix does.
    Overlap(Output),
    /// The program has changed that output since.
    Changed(Output),
    Program,
}

pub struct Node<'a> {
    pub record: &'a Record,
    pub in_loop: bool,
    /// For each argument that is an input image.
    pub sources: Vec<Option<Source>>,
}

fn is_same_call(a: &Record, b: &Record) -> bool {
    (a.call.site, a.call.function) == (b.call.site, b.call.function)
}

/// Calls from an interpreter all have one site, so their numbers tell them apart. But numbers may change with the frame.
fn is_same_step(a: &Record, b: &Record) -> bool {
    let same = |(a, b): (&Argument, &Argument)| a == b || matches!((a, b), (Argument::Buffer(_), Argument::Buffer(_)));
    is_same_call(a, b) && a.call.arguments.iter().zip(&b.call.arguments).all(same)
}

/// A stretch of records in which each call is the same as the one `period` before it.
#[derive(Clone, Copy)]
struct Repetition {
    start: usize,
    period: usize,
    len: usize,
}

impl Repetition {
    /// The calls after its first pass.
    fn repeats(&self) -> usize {
        self.len - self.period
    }
}

/// The stretch with the most repeated calls, of those that have two whole passes.
fn repetition(records: &[Record], same: fn(&Record, &Record) -> bool) -> Option<Repetition> {
    let mut best: Option<Repetition> = None;
    for period in 1..=records.len() / 2 {
        let mut start = 0;
        for at in period..=records.len() {
            if at == records.len() || !same(&records[at], &records[at - period]) {
                let found = Repetition { start, period, len: at - start };
                if found.len >= 2 * period && best.is_none_or(|best| found.repeats() > best.repeats()) {
                    best = Some(found);
                }
                start = at + 1 - period;
            }
        }
    }
    best
}

fn buffers(record: &Record) -> impl Iterator<Item = (usize, &Buffer)> {
    let each = record.call.arguments.iter().enumerate();
    each.filter_map(|(at, argument)| if let Argument::Buffer(buffer) = argument { Some((at, buffer)) } else { None })
}

/// `records` are one thread's calls in order. Of the loop, one pass is kept; of the other calls, the first at each site.
pub fn fold(records: &[Record]) -> Vec<Node<'_>> {
    let found = [is_same_call, is_same_step]
        .map(|same| repetition(records, same))
        .into_iter()
        .flatten()
        .max_by_key(Repetition::repeats);
    let Repetition { start, period, len } = found.unwrap_or(Repetition { start: 0, period: 1, len: 0 });
    let mut nodes_of: Vec<Option<usize>> = Vec::new();
    // Each node's record, by its position. A pass after the first has found its buffers, and its loop-carried inputs.
    let mut shown: Vec<usize> = Vec::new();
    for (at, record) in records.iter().enumerate() {
        // Hooks may arrive in the middle of a pass, whose rest then belongs to the loop.
        let is_partial_pass =
            at < start && records[start..start + period].iter().any(|later| is_same_step(record, later));
        if is_partial_pass {
            nodes_of.push(None);
            continue;
        }
        let is_repeat = (start + period..start + len).contains(&at);
        let is_first_pass = len > 0 && (start..start + period).contains(&at);
        let known = || {
            shown.iter().position(|other| {
                is_same_call(&records[*other], record) && (len > 0 || is_same_step(&records[*other], record))
            })
        };
        let node = if is_repeat {
            nodes_of[at - period]
        } else if is_first_pass {
            None
        } else {
            known()
        };
        nodes_of.push(node.or_else(|| {
            shown.push(if is_first_pass { at + (len / period - 1) * period } else { at });
            Some(shown.len() - 1)
        }));
    }
    let source = |at: usize, argument: usize, input: &Buffer| {
        let writes = (0..at).rev().flat_map(|earlier| {
            buffers(&records[earlier]).filter(|(_, output)| output.is_output).map(move |output| (earlier, output))
        });
        let own = Buffer { is_output: true, ..*input }.footprint();
        let Some((earlier, (position, output))) =
            writes.into_iter().find(|(_, (_, output))| output.footprint().overlaps(&own))
        else {
            return Source::Program;
        };
        let kind = match output.is_same_view(input) {
            true if records[earlier].hashes.get(position) == records[at].hashes.get(argument) => Source::Output,
            true => Source::Changed,
            // Freed memory may have been given to another matrix.
            false if input.image.pitch != output.image.pitch => return Source::Program,
            false => Source::Overlap,
        };
        nodes_of[earlier].map_or(Source::Program, |node| kind(Output { node, argument: position }))
    };
    let node = |at: &usize| {
        let mut sources = vec![None; records[*at].call.arguments.len()];
        buffers(&records[*at])
            .filter(|(_, input)| !input.is_output)
            .for_each(|(argument, input)| sources[argument] = Some(source(*at, argument, input)));
        Node { record: &records[*at], in_loop: (start..start + len).contains(at), sources }
    };
    shown.iter().map(node).collect()
}
