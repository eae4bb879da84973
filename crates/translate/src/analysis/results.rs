//! How a commit learns whether a chunk has written the registers and cells that an iteration may leave as they are.
//!
//! A block that writes them says so, in a byte of the context. That would slow an inner loop, so there the chunk begins
//! with a value that the loop is unlikely to write, and has written them if it ends with another.

use super::blocks::BlockId;
use super::body::Body;
use super::needs::Needs;
use crate::span::{Bytes, Span};
use std::collections::{BTreeMap, BTreeSet};

/// The byte of `has_run` that says that a chunk has read or replaced the sticky floating-point flags.
pub const USED_FLOAT_FLAGS: usize = 0;

/// A block's report is costly if it would be one in so many of the instructions that run.
const COSTLY_ONE_IN: u64 = 300;
const LEAST_WITNESS_BYTES: u32 = 4;

/// The blocks that write `conditional` bytes or use the floating-point flags, and what each flag of theirs stands for.
pub fn reporting_blocks(
    body: &Body,
    needs: &Needs,
    conditional: &Bytes,
) -> (BTreeMap<BlockId, Vec<usize>>, Vec<Vec<Span>>) {
    let (mut reporting, mut meanings) = (BTreeMap::<BlockId, Vec<usize>>::new(), vec![Vec::new()]);
    let mut known = BTreeMap::new();
    for (id, block) in body.blocks.iter().enumerate() {
        let mut own = body.no_bytes();
        block.nodes.iter().flat_map(|node| body.lasting_outputs(*node)).for_each(|span| own.add(span));
        let spans = own.and(conditional);
        // What is always overwritten later is reported there.
        let spans = if spans.is_empty() { Vec::new() } else { spans.and(&needs.leaving(body, id).kept).spans() };
        if !spans.is_empty() {
            let flag = known.entry(spans).or_insert_with_key(|spans: &Vec<Span>| {
                meanings.push(spans.clone());
                meanings.len() - 1
            });
            reporting.entry(id).or_default().push(*flag);
        }
        if block.nodes.iter().any(|node| body.decoded(*node).uses_float_flags) {
            reporting.entry(id).or_default().push(USED_FLOAT_FLAGS);
        }
    }
    (reporting, meanings)
}

/// Of the `conditional` bytes, those that need no report, and a witness for each set of them that the same instructions
/// write. Nothing reads a witness before writing it.
pub fn witnesses(body: &Body, needs: &Needs, conditional: &Bytes) -> (Bytes, Vec<Span>) {
    let (mut written_together, mut costly) = (BTreeSet::new(), body.no_bytes());
    for node in body.nodes().filter(|node| body.lasting_outputs(*node).any(|span| conditional.has_any(span))) {
        written_together.insert(body.lasting_outputs(node).collect::<Vec<Span>>());
        if body.count(node) * COSTLY_ONE_IN > body.weight() && body.count(node) >= body.count(0) {
            body.lasting_outputs(node).for_each(|span| costly.add(span));
        }
    }
    let mut sets = Vec::from_iter(Some(costly.and(conditional)).filter(|all| !all.is_empty()));
    for spans in written_together {
        let mut written = body.no_bytes();
        spans.into_iter().for_each(|span| written.add(span));
        let parts = sets.iter().flat_map(|set| [set.and(&written), set.without(&written)]);
        sets = parts.filter(|set| !set.is_empty()).collect();
    }
    let (mut settled, mut all) = (body.no_bytes(), Vec::new());
    for set in sets {
        // Translated code does not keep all of a vector register.
        let is_kept = |span: &Span| span.vector_number().is_none() || span.end() <= span.whole().start + 16;
        let is_fit =
            |span: &Span| span.len >= LEAST_WITNESS_BYTES && is_kept(span) && !needs.at_end.used.has_any(*span);
        if let Some(witness) = set.spans().into_iter().map(|span| span.part(0..span.len.min(8))).find(is_fit) {
            settled.unite(&set);
            all.push(witness);
        }
    }
    (settled, all)
}
