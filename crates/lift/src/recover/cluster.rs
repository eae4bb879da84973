//! Guesses which accesses are to one array, from where they lie in the snapshots. The guard checks the guess.

use crate::proof::Proof;
use crate::symbolic::vars::{COUNTERS, DIMS, has_counters, split_delta};
use outboard_contract::Footprint;
use outboard_ir::Index;
use outboard_isl::Set;
use petgraph::unionfind::UnionFind;

/// A vector loop's remainder is no wider than this, and belongs with the memory beside it. A judgement: it is two of
/// the widest vectors.
const NARROW: i128 = 128;

/// A load or a store.
#[derive(Clone)]
pub struct Touch {
    pub place: usize,
    pub address: Index,
    pub size: usize,
    pub writes: bool,
}

/// Labels the accesses that meet in some snapshot alike.
pub fn cluster(proof: &Proof, touches: &[Touch]) -> Vec<usize> {
    let mut sets = UnionFind::<usize>::new(touches.len());
    for sample in 0..proof.facts.snapshots.len() {
        let extents = extents(proof, touches, sample);
        for (at, extent) in extents.iter().enumerate() {
            for earlier in extents[..at].iter().filter(|earlier| extent.meets(earlier)) {
                sets.union(extent.number, earlier.number);
            }
        }
    }
    sets.into_labeling()
}

/// The bytes that an offset covers as the counters run, without an element's width.
#[derive(Clone, Copy)]
struct Sweep {
    range: Footprint,
    /// The same as rows, with the largest step as their pitch.
    boxed: Option<Footprint>,
}

fn sweep(iterations: &Set, offset: &Index) -> Option<Sweep> {
    let span = |index: &Index| match index.as_constant() {
        Some(only) if !iterations.is_empty() => Some((i128::from(only), i128::from(only))),
        _ => Some((i128::from(iterations.min(index)?), i128::from(iterations.max(index)?))),
    };
    let (start, end) = span(offset)?;
    let widest = (COUNTERS..DIMS).max_by_key(|var| offset.factor(*var).unsigned_abs())?;
    let rows = Index::var(widest) * offset.factor(widest);
    let boxed = span(&rows).zip(span(&(offset.clone() - rows))).map(|((top, bottom), (left, right))| Footprint {
        start: top + left,
        end: bottom + right,
        rows: Some((offset.factor(widest).abs().into(), right - left)),
    });
    Some(Sweep { range: Footprint { start, end, rows: None }, boxed })
}

/// The memory that one access covers in one snapshot.
struct Extent {
    /// Which access it is.
    number: usize,
    size: usize,
    /// The delta of its address. Accesses with the same one move together from call to call.
    delta: Index,
    /// Roughly how far an outer iteration moves it, in units of [`NARROW`].
    coarse_stride: i64,
    /// Whether only the outer loop moves it.
    is_outer_only: bool,
    exact: Footprint,
    /// Widened if it may be a vector loop's remainder.
    padded: Footprint,
    /// As rows, where it may lie between the rows of another array.
    boxed: Option<Footprint>,
}

/// Of the accesses that the snapshot `sample` makes at all.
fn extents(proof: &Proof, touches: &[Touch], sample: usize) -> Vec<Extent> {
    let boxes_matter = !proof.hints.whole_ranges && (proof.facts.snapshots.len() > 1 || proof.hints.row_tables);
    let point = proof.facts.point(sample);
    // The solver is asked once for all the accesses that differ by a constant.
    let (mut asked, mut sweeps, mut extents) = (Vec::<(&Set, Index)>::new(), Vec::new(), Vec::new());
    for (number, touch) in touches.iter().enumerate() {
        let (plain, delta) = split_delta(&touch.address);
        let (domain, moving) = (&proof.loops.places[touch.place].domain, plain.clone() - plain.constant());
        let found = asked.iter().position(|(other, index)| *index == moving && other.is_plainly(domain));
        let found = found.unwrap_or_else(|| {
            sweeps.push(sweep(&domain.at(&point), &moving));
            asked.push((domain, moving));
            asked.len() - 1
        });
        let Some(Sweep { range, boxed }) = sweeps[found] else { continue };
        let shift = i128::from(plain.constant().wrapping_add(proof.facts.variation(&delta)[sample]));
        let place = |footprint: Footprint, pad: i128| {
            let size = touch.size as i128;
            let rows = footprint.rows.map(|(pitch, width)| (pitch, width + size + 2 * pad));
            let rows = rows.filter(|(pitch, width)| width < pitch);
            Footprint { start: footprint.start + shift - pad, end: footprint.end + shift + size + pad, rows }
        };
        let pad = |width: i128| if width <= NARROW { NARROW } else { 0 };
        let boxed = boxed.filter(|_| boxes_matter && has_counters(&plain));
        extents.push(Extent {
            number,
            size: touch.size,
            delta,
            coarse_stride: (plain.factor(COUNTERS) + 4 * touch.size as i64).div_euclid(NARROW as i64),
            is_outer_only: plain.uses(COUNTERS) && !plain.any_var(&|var| var > COUNTERS),
            exact: place(range, 0),
            padded: place(range, pad(range.end - range.start)),
            boxed: boxed.map(|boxed| place(boxed, pad(boxed.rows.map_or(0, |(_, width)| width)))),
        });
    }
    extents
}

impl Extent {
    fn meets(&self, other: &Extent) -> bool {
        let move_together = self.delta == other.delta;
        let is_beside = self.size == other.size
            && self.coarse_stride == other.coarse_stride
            && (move_together || self.is_outer_only == other.is_outer_only || self.coarse_stride != 0)
            && (self.padded.overlaps(&other.exact) || self.exact.overlaps(&other.padded));
        let is_interleaved = !move_together && self.boxed.zip(other.boxed).is_some_and(|(a, b)| !a.overlaps(&b));
        (self.exact.overlaps(&other.exact) || is_beside) && !is_interleaved
    }
}
