//! What a tile touches, and what it costs to run a band in such tiles.

use crate::analysis::Piece;
use crate::analysis::solver::variables;
use crate::context::Context;
use crate::machine::Machine;
use crate::tree::Lanes;
use outboard_ir::{Atom, Cond, Index};
use std::collections::{BTreeMap, HashMap, HashSet};

/// The loop variable that a row of a band mainly moves.
pub fn loop_of(row: &Index) -> Option<usize> {
    row.terms().iter().filter_map(|(atom, _)| if let Atom::Var(var) = atom { Some(*var) } else { None }).max()
}

/// The loop variables that the subscripts use.
fn counters<'a>(context: &Context, subscripts: impl IntoIterator<Item = &'a Index>) -> Vec<usize> {
    let mut vars = variables(&Cond::All(subscripts.into_iter().cloned().map(Cond::Zero).collect()));
    vars.retain(|var| *var >= context.typical.len());
    vars
}

/// One loop variable in a subscript.
struct Term {
    /// The row of the band that cuts the loop, if any does.
    row: Option<usize>,
    extent: i64,
    factor: i64,
}

/// For each subscript of an access, its terms.
type Subscripts = Vec<Vec<Term>>;

/// How much memory the statements of a band touch, for any sizes of its tiles.
pub struct Footprint {
    arrays: Vec<Touched>,
}

struct Touched {
    element_bytes: f64,
    /// For each statement, those that differ by more than a constant.
    accesses: Vec<Subscripts>,
}

/// What one step of a tile touches. A step is one iteration of the band's first row.
#[derive(Clone, Copy, Default)]
struct Step {
    bytes: f64,
    /// The part of those that the step before did not touch, because the tile is skewed.
    new_bytes: f64,
    /// Contiguous runs of memory. Each statement starts its own afresh.
    runs: f64,
}

impl Term {
    /// How far it moves its subscript inside a tile.
    fn reach(&self, sizes: &[i64]) -> i64 {
        (self.row.map_or(self.extent, |row| sizes[row].min(self.extent)) - 1) * self.factor
    }
}

impl Footprint {
    pub fn of<'a>(context: &Context, pieces: impl IntoIterator<Item = &'a Piece>) -> Footprint {
        let mut arrays: BTreeMap<usize, Touched> = BTreeMap::new();
        for piece in pieces {
            let mut extents = HashMap::new();
            let mut terms = |subscript: &Index| {
                let term = |var: usize| Term {
                    row: piece.rows.iter().position(|row| loop_of(row) == Some(var)),
                    extent: *extents.entry(var).or_insert_with(|| piece.extent(context, &Index::var(var))),
                    factor: subscript.factor(var).abs(),
                };
                counters(context, [subscript]).into_iter().map(term).collect()
            };
            let mut seen = HashSet::new();
            for access in piece.statement.loads().chain(&piece.statement.target) {
                if seen.insert((access.array, access.subscripts.iter().map(Index::terms).collect::<Vec<_>>())) {
                    let element_bytes = context.element_bytes(access) as f64;
                    let array = arrays.entry(access.array).or_insert(Touched { element_bytes, accesses: Vec::new() });
                    array.accesses.push(access.subscripts.iter().map(&mut terms).collect());
                }
            }
        }
        Footprint { arrays: arrays.into_values().collect() }
    }

    /// Of a whole tile. An array's accesses are taken to overlap, so only its widest counts.
    pub fn bytes(&self, sizes: &[i64]) -> f64 {
        let len = |terms: &Vec<Term>| 1.0 + terms.iter().map(|term| term.reach(sizes)).max().unwrap_or(0) as f64;
        let cells = |subscripts: &Subscripts| subscripts.iter().map(len).product::<f64>();
        let bytes = |array: &Touched| array.element_bytes * array.accesses.iter().map(cells).fold(0.0, f64::max);
        self.arrays.iter().map(bytes).sum()
    }

    fn of_step(&self, sizes: &[i64]) -> Step {
        let mut all = Step::default();
        for array in &self.arrays {
            let each = array.accesses.iter().map(|subscripts| Step::of(subscripts, array.element_bytes, sizes));
            all.runs += each.clone().map(|step| step.runs).sum::<f64>();
            let widest = each.max_by(|a, b| a.bytes.total_cmp(&b.bytes)).unwrap_or_default();
            all.bytes += widest.bytes;
            all.new_bytes += widest.new_bytes;
        }
        all
    }
}

impl Step {
    fn of(subscripts: &Subscripts, element_bytes: f64, sizes: &[i64]) -> Step {
        let is_time = |term: &&Term| term.row == Some(0);
        let len = |terms: &Vec<Term>| {
            1.0 + terms.iter().filter(|term| !is_time(term)).map(|term| term.reach(sizes)).max().unwrap_or(0) as f64
        };
        // A step reads as far beyond its own cells as the skew moves it.
        let with_halo =
            |terms: &Vec<Term>| len(terms) + terms.iter().find(is_time).map_or(0, |term| term.factor) as f64;
        let bytes = element_bytes * subscripts.iter().map(with_halo).product::<f64>();
        let new_bytes = bytes - element_bytes * subscripts.iter().map(len).product::<f64>();
        Step { bytes, new_bytes, runs: subscripts.iter().rev().skip(1).map(with_halo).product() }
    }
}

/// A row of a [`Wavefront`] after the first, as the middle step sees it.
struct Space {
    len: i64,
    /// How far the next step has moved along it.
    skew: i64,
    /// Whether the sweeps run along it.
    is_swept: bool,
}

/// A band whose first row, its time, sweeps over the same cells again and again, and whose slabs of time run as a
/// pipeline. Stencils, eliminations and dynamic programs have such bands.
pub struct Wavefront<'a> {
    footprint: &'a Footprint,
    space: Vec<Space>,
    /// Iterations of the heaviest statement's loops that are not in the band. Each counts as a point.
    untiled: f64,
    work: PointWork,
    /// How many steps one launch takes.
    steps: i64,
}

/// What all statements together do at one point of a band, if their data is in the first-level cache.
#[derive(Clone, Copy)]
pub struct PointWork {
    pub cycles: f64,
    /// The sweeps that pass the point. A sweep of four rows counts as a quarter.
    pub sweeps: f64,
    /// The lanes of the heaviest statement.
    pub lanes: Option<Lanes>,
}

impl<'a> Wavefront<'a> {
    /// `piece` is the heaviest statement.
    pub fn new(context: &Context, footprint: &'a Footprint, piece: &Piece, work: PointWork, steps: i64) -> Self {
        let skew = |subscript: &Index| loop_of(&piece.rows[0]).map_or(0, |time| subscript.factor(time).abs());
        let one_step = piece.midway(context, &piece.rows[0]);
        let space = |row: &Index| {
            let accesses = piece.statement.loads().chain(&piece.statement.target);
            let subscripts = accesses.flat_map(|access| &access.subscripts);
            let following = subscripts.filter(|subscript| loop_of(row).is_some_and(|var| subscript.uses(var)));
            Space {
                len: one_step.extent(context, row),
                skew: following.map(skew).min().unwrap_or(0),
                is_swept: work.lanes.is_some_and(|lanes| loop_of(row) == Some(lanes.var)),
            }
        };
        let subscripts = piece.statement.loads().chain(&piece.statement.target).flat_map(|access| &access.subscripts);
        let used = counters(context, subscripts).into_iter();
        let others = used.filter(|var| piece.rows.iter().all(|row| loop_of(row) != Some(*var)));
        let untiled = others.map(|var| piece.extent(context, &Index::var(var)) as f64).product();
        Wavefront { footprint, space: piece.rows[1..].iter().map(space).collect(), untiled, work, steps }
    }

    /// For tiles of these sizes, of which the first is in time.
    pub fn cycles_per_point(&self, machine: &Machine, sizes: &[i64]) -> f64 {
        (self.work.cycles + self.starts(machine, sizes) + self.misses(machine, sizes)) * self.waiting(machine, sizes)
    }

    /// Each sweep in a tile works out its bounds, as a block does, and has a partial vector at both ends.
    fn starts(&self, machine: &Machine, sizes: &[i64]) -> f64 {
        let PointWork { cycles, sweeps, lanes } = self.work;
        let each = machine.costs.block_start * sweeps + 2.0 * lanes.map_or(0, |lanes| lanes.width) as f64 * cycles;
        let swept = self.space.iter().zip(&sizes[1..]).filter(|(space, _)| space.is_swept);
        // Tiles are not aligned with the domain, so it is cut into one part more than whole tiles would make.
        swept.map(|(space, size)| each * (1.0 / *size as f64 + 1.0 / space.len as f64)).sum()
    }

    /// A tile's cells come from memory once. Its later steps find them in the smallest cache that holds a whole step.
    fn misses(&self, machine: &Machine, sizes: &[i64]) -> f64 {
        let costs = &machine.costs;
        let lens = self.space.iter().zip(&sizes[1..]).map(|(space, size)| space.len.min(*size));
        let inside: Vec<i64> = [sizes[0]].into_iter().chain(lens).collect();
        let Step { bytes, new_bytes, runs } = self.footprint.of_step(&inside);
        let lines = |bytes: f64| bytes / costs.line_bytes as f64;
        let first = costs.memory_line * lines(bytes - new_bytes) / sizes[0] as f64;
        let later = if bytes <= machine.usable_l1() {
            costs.l2_line * lines(new_bytes)
        } else if bytes <= machine.usable_l2() {
            costs.l2_line * lines(bytes)
        } else {
            costs.l3_line * lines(bytes) + costs.l3_run * runs
        };
        (first + later) / (self.untiled * inside[1..].iter().map(|len| *len as f64).product::<f64>())
    }

    /// How much longer the band takes, as a factor, because each slab stays behind the one before it.
    fn waiting(&self, machine: &Machine, sizes: &[i64]) -> f64 {
        let (threads, Space { len, skew, .. }) = (machine.threads as f64, &self.space[0]);
        let share = |cells: i64| cells as f64 / *len as f64;
        // A slab cannot start until the one before is past its skew, and has finished one more tile.
        let tile = share(sizes[1].min(*len));
        let rounds = (self.steps as f64 / (sizes[0] as f64 * threads)).max(1.0);
        let filling = threads * share(skew * sizes[0]) + (threads - 1.0) * tile / rounds;
        // Tiles take unequal times, which stalls the threads more the fewer tiles each of them has in a step. The curve
        // was chosen with `l3_run`. It stays above the true bound, that no more threads are busy than a step has tiles.
        let stalls = (threads * tile).powi(3) / 2.0;
        // At worst the slabs run one after the other.
        (1.0 + filling + stalls).min(threads)
    }
}
