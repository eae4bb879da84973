//! Finds out whether the original touches memory that the kernel does not, where a handler could catch a fault.

use super::cluster::Touch;
use super::emit::Draft;
use super::line::Line;
use super::regions::Regions;
use crate::extent::byte_span;
use crate::proof::Proof;
use crate::symbolic::value::Kind;
use crate::symbolic::vars::{COUNT, COUNTERS};
use outboard_contract::Binding;
use outboard_ir::{Access, Array, Cond, Index};
use std::collections::BTreeSet;

/// The accesses that no statement makes in the very same iterations. `lines` are not yet rolled up.
pub fn unmatched(proof: &Proof, regions: &Regions, lines: &[Line]) -> Vec<Touch> {
    let is_matched = |touch: &Touch| {
        let (array, offset) = regions.locate(touch.place, &touch.address);
        let (access, domain) = (Access { array, subscripts: vec![offset] }, &proof.loops.places[touch.place].domain);
        let makes_it = |line: &&Line| {
            line.statement.target.as_ref() == Some(&access)
                || !touch.writes && line.statement.loads().any(|load| *load == access)
        };
        regions.list[array].fixed || lines.iter().filter(makes_it).any(|line| line.domain.is_plainly(domain))
    };
    regions.touches.iter().filter(|touch| !is_matched(touch)).cloned().collect()
}

/// Whether the original makes a load whose value is unused, of bytes that nothing else would be checked for. `used` has
/// the places of the other loads.
pub fn has_stray_load(proof: &Proof, regions: &Regions, used: &BTreeSet<usize>) -> bool {
    let row_loads = &proof.trace.indices.row_loads;
    proof.trace.memory.array_loads.iter().map(|load| &proof.values[*load]).any(|load| {
        let place = &proof.loops.places[load.place];
        let repeats_bytes_of = |touch: &Touch| {
            let (Kind::Load(address), other) = (&load.kind, &proof.loops.places[touch.place]) else { return false };
            let starts = 0..=touch.size as i64 - load.size as i64;
            (address.clone() - touch.address.clone()).as_constant().is_some_and(|start| starts.contains(&start))
                && other.scope == place.scope
                && other.domain.is_plainly(&place.domain)
        };
        !used.contains(&load.place)
            && row_loads.iter().all(|row_load| row_load.instruction != place.instruction)
            && !regions.touches.iter().any(repeats_bytes_of)
    })
}

/// Whether the access lies between the ends of one of the kernel's arrays, whose pages are checked before a launch.
pub fn is_within_arrays(proof: &Proof, regions: &Regions, draft: &Draft, touch: &Touch) -> bool {
    let (region, offset) = regions.locate(touch.place, &touch.address);
    let count = Index::var(COUNT);
    let launched = Cond::all([draft.kernel.requires.clone(), Index::var(COUNTERS).at_most(count - 1)]);
    let domain = proof.loops.places[touch.place].domain.and(&launched);
    let is_there = |binding: &Binding| matches!(binding, Binding::Address(base) if *base == regions.list[region].base);
    let arrays = draft.kernel.arrays.iter().zip(&draft.bindings);
    let mut arrays = arrays.filter(|(array, binding)| is_there(binding) && (array.writable || !touch.writes));
    arrays.any(|(array, _)| domain.implies(&spans(array, &offset, touch.size))) || domain.is_empty()
}

/// When `size` bytes at `offset` are between the array's ends.
fn spans(array: &Array, offset: &Index, size: usize) -> Cond {
    let Some((first, end)) = byte_span(array) else { return Cond::FALSE };
    let has_cells = array.dims.iter().map(|dim| dim.end.clone().at_least(dim.start.clone() + 1));
    Cond::all(has_cells.chain([offset.clone().at_least(first), (offset.clone() + size as i64).at_most(end)]))
}
