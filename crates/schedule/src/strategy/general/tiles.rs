//! Sizes a band's tiles for the caches, and decides how threads share them.

use super::plan::{Leaf, Plan, Sharing, Tile, leaves};
use crate::context::Context;
use crate::cost::{Block, Footprint, PointWork, Wavefront, is_clearly_cheaper, loop_of};
use crate::machine::Machine;
use outboard_ir::Index;

/// So many blocks, strips or sweeps spread the cost of starting a tile. A judgement.
const SEVERAL: i64 = 4;

/// One dimension of a tile.
#[derive(Clone, Copy)]
struct Dim {
    size: i64,
    /// Sizes are multiples of this, so that whole blocks fill them.
    unit: i64,
    least: i64,
    /// Of the whole band.
    extent: i64,
}

impl Dim {
    fn can_halve(&self) -> bool {
        self.size.min(self.extent) >= self.least + self.unit
    }

    fn halved(self) -> Dim {
        let half = self.size.min(self.extent) / 2;
        Dim { size: ((half + self.unit - 1) / self.unit * self.unit).max(self.least), ..self }
    }

    /// This size, and then ever smaller ones.
    fn halvings(self) -> impl Iterator<Item = Dim> {
        let half = |dim: &Dim| Dim { size: dim.size / 2 / dim.unit * dim.unit, ..*dim };
        std::iter::successors(Some(self), move |dim| Some(half(dim)).filter(|half| half.size >= half.least))
    }

    fn at_most(self, limit: i64) -> Dim {
        Dim { size: self.size.min(limit / self.unit * self.unit).max(self.unit), ..self }
    }

    /// How far the size is above its least.
    fn slack(&self) -> i64 {
        self.size.min(self.extent) / self.least
    }

    fn tiles(&self) -> i64 {
        (self.extent + self.size - 1) / self.size
    }

    fn most_tiles(&self) -> i64 {
        self.extent / self.least
    }
}

fn sizes(dims: &[Dim]) -> Vec<i64> {
    dims.iter().map(|dim| dim.size).collect()
}

/// `carrying` says of each row whether a dependence runs along it, and `repeats` that a sequential loop is around the
/// band.
pub fn tile(context: &Context, machine: &Machine, mut body: Vec<Plan>, carrying: &[bool], repeats: bool) -> Vec<Plan> {
    let mut leaves = leaves(&mut body);
    let heaviest = leaves.iter().max_by(|a, b| a.cycles.total_cmp(&b.cycles)).filter(|_| !carrying.is_empty());
    let Some(heaviest) = heaviest.map(|leaf| Leaf::clone(leaf)) else { return body };
    let cycles: f64 = leaves.iter().map(|leaf| leaf.cycles).sum();
    let is_outermost = |row: usize| heaviest.piece.time.get(1) == Some(&heaviest.piece.rows[row]);

    let carriers = carrying.iter().filter(|carries| **carries).count();
    let mut dims: Vec<Dim> = heaviest.piece.rows.iter().map(|row| ample(context, machine, &heaviest, row)).collect();
    // Each thread needs a slab of the kernel's outer loop to itself in every launch.
    let longest_slab = |dim: &Dim| (machine.costs.launch * dim.extent as f64 / cycles) as i64;
    let is_wavefront = carriers > 1 && carrying[..2] == [true; 2] && heaviest.shape.inner.is_none();
    // Panels are sized for the caches already, and a band that carries nothing is taken to reuse nothing.
    if carriers > 0 && !heaviest.shape.block.packs {
        let footprint = Footprint::of(context, leaves.iter().map(|leaf| &leaf.piece));
        if is_wavefront {
            let longest = if is_outermost(0) { longest_slab(&dims[0]) } else { i64::MAX };
            let steps = dims[0].extent.min(longest.saturating_mul(machine.threads as i64));
            let band = Wavefront::new(context, &footprint, &heaviest.piece, point_work(&leaves, &heaviest), steps);
            dims = cheapest(machine, &band, &dims, longest);
        } else {
            fit(&footprint, &mut dims, machine.usable_l2());
        }
    }

    // Independent rows go outermost.
    let mut order: Vec<usize> = (0..dims.len()).collect();
    order.sort_by_key(|row| carrying[*row]);
    let independent = dims.len() - carriers;
    let most_tasks = order[..independent].iter().map(|row| dims[*row].most_tiles()).fold(1, i64::saturating_mul);
    let sharing = if !machine.is_worth_sharing(cycles) {
        Sharing::Alone
    } else if most_tasks >= 2 && repeats && dims[order[0]].most_tiles() >= machine.threads as i64 {
        cut_into(machine.parts_for_balance(), &mut dims, &order[..1]);
        Sharing::Static
    } else if most_tasks >= 2 {
        cut_into(machine.tasks_for_balance(), &mut dims, &order[..independent]);
        Sharing::Tasks(independent)
    } else if carriers >= 2 {
        order.rotate_left(independent);
        // The model of a wavefront has weighed its pipeline already.
        let uncut = if is_wavefront { &order[..1] } else { &order[..2] };
        uncut.iter().for_each(|row| cut_into(machine.tasks_in_a_pipeline(), &mut dims, &[*row]));
        if is_outermost(order[0]) {
            dims[order[0]] = dims[order[0]].at_most(longest_slab(&dims[order[0]]));
        }
        Sharing::Pipeline
    } else {
        Sharing::Alone
    };

    let tile = |row: usize| Tile { var: context.new_var(), size: dims[row].size, row, outermost: is_outermost(row) };
    let tiles: Vec<Tile> = order.into_iter().map(tile).collect();
    for Leaf { piece, .. } in leaves.iter_mut().map(|leaf| &mut **leaf) {
        for Tile { var, size, row, .. } in &tiles {
            let offset = piece.rows[*row].clone() - Index::var(*var);
            piece.constraints.extend([offset.clone().at_least(0), offset.at_most(size - 1)]);
        }
    }
    vec![Plan::Tiles { tiles, sharing, body }]
}

/// The size beyond which a row of the band gains nothing, given its role in the leaf's block.
fn ample(context: &Context, machine: &Machine, leaf: &Leaf, row: &Index) -> Dim {
    let Leaf { piece, shape, .. } = leaf;
    let Block { rows, lanes, packs, .. } = shape.block;
    let extent = piece.extent(context, row);
    let dim = |size: i64, unit: i64, least: i64| Dim { size, unit, least, extent };
    let panels = machine.panels(lanes.map_or(1, |lanes| lanes.count));
    let streams = machine.costs.prefetch_streams;
    if shape.inner.is_some_and(|inner| row.uses(inner)) {
        return match (packs, shape.streams) {
            (true, _) => dim(panels.steps, streams, machine.short_loop()),
            (_, true) => dim(machine.long_run() / 2, streams, streams),
            _ => dim(machine.long_run() / 2, streams, SEVERAL * machine.short_loop()),
        };
    }
    if let Some(unit) = lanes.filter(|lanes| loop_of(row) == Some(lanes.var)).map(|lanes| lanes.iterations()) {
        return match shape.inner {
            Some(_) if packs => dim(SEVERAL * panels.lane_blocks * unit, unit, 2 * unit),
            // The prefetchers' streams share the run.
            Some(_) if shape.streams => dim(machine.long_run() / SEVERAL, unit, unit),
            Some(_) => dim(SEVERAL * unit, unit, unit),
            None => dim(machine.long_run(), unit, 2 * SEVERAL * unit),
        };
    }
    match rows.filter(|rows| loop_of(row) == Some(rows.var)).map(|rows| rows.count as i64) {
        Some(unit) if packs => dim(panels.row_blocks * unit, unit, 2 * SEVERAL * unit),
        Some(unit) => dim(machine.ample_reuse() / unit * unit, unit, unit),
        None => dim(machine.ample_reuse(), 1, 2),
    }
}

/// Takes the band's points to be the instances of its heaviest statement.
fn point_work(leaves: &[&mut Leaf], heaviest: &Leaf) -> PointWork {
    let instances = |leaf: &Leaf| leaf.cycles / leaf.instance_cycles;
    let per_point =
        |each: &dyn Fn(&Leaf) -> f64| leaves.iter().map(|leaf| each(leaf)).sum::<f64>() / instances(heaviest);
    PointWork {
        cycles: per_point(&|leaf| leaf.cycles),
        sweeps: per_point(&|leaf| instances(leaf) / leaf.shape.block.rows.map_or(1, |rows| rows.count) as f64),
        lanes: heaviest.shape.block.lanes,
    }
}

/// Of all the ways to halve the ample sizes, the cheapest. A tile is longer in time only if that clearly pays, since
/// launches and the ends of loops seldom fill a long one.
fn cheapest(machine: &Machine, band: &Wavefront, ample: &[Dim], most_steps: i64) -> Vec<Dim> {
    // The model leaves out what neighbouring sweeps share, such as a pivot row, so it would make tiles too thin.
    let mut ample: Vec<Dim> = [ample[0]]
        .into_iter()
        .chain(ample[1..].iter().map(|dim| Dim { least: dim.least.max(SEVERAL), ..*dim }))
        .collect();
    // With one tile in a step, a slab could not start until the one before had ended, and only one thread would work.
    if machine.threads > 1 {
        ample[1] = ample[1].halvings().find(|dim| dim.tiles() > 1).unwrap_or(ample[1]);
    }
    let cycles = |dims: &[Dim]| band.cycles_per_point(machine, &sizes(dims));
    let cheapest_with = |time: Dim| {
        let mut dims = [&[time], &ample[1..]].concat();
        // Two rows change at a time, so that one can grow into the room that another leaves.
        let pairs = (1..ample.len()).flat_map(|a| (a..ample.len()).map(move |b| (a, b)));
        loop {
            let mut best = dims.clone();
            for (a, b) in pairs.clone() {
                for (first, second) in
                    ample[a].halvings().flat_map(|first| ample[b].halvings().map(move |second| (first, second)))
                {
                    let mut other = dims.clone();
                    other[a] = first;
                    other[b] = second;
                    if cycles(&other) < cycles(&best) {
                        best = other;
                    }
                }
            }
            if sizes(&best) == sizes(&dims) {
                return dims;
            }
            dims = best;
        }
    };
    let longest_first: Vec<Vec<Dim>> =
        ample[0].halvings().map(|time| cheapest_with(time.at_most(most_steps))).collect();
    let better = |best: Vec<Dim>, longer: Vec<Dim>| {
        if is_clearly_cheaper(cycles(&longer), cycles(&best)) { longer } else { best }
    };
    longest_first.into_iter().rev().reduce(better).expect("the ample size is among the halvings")
}

/// Shrinks a tile until it touches no more than `limit` bytes, or no dimension helps.
fn fit(footprint: &Footprint, dims: &mut [Dim], limit: f64) {
    /// A halving must leave less than this share of the footprint. Otherwise it loses more reuse than it makes room.
    const WORTHWHILE: f64 = 0.8;
    loop {
        let bytes = footprint.bytes(&sizes(dims));
        let helps = |row: &usize| {
            let mut smaller = sizes(dims);
            smaller[*row] = dims[*row].halved().size;
            bytes > limit && dims[*row].can_halve() && footprint.bytes(&smaller) < WORTHWHILE * bytes
        };
        let Some(row) = (0..dims.len()).rev().filter(helps).max_by_key(|row| dims[*row].slack()) else { return };
        dims[row] = dims[row].halved();
    }
}

/// Halves the dimensions in `rows` until they make `wanted` tiles, or are at their least.
fn cut_into(wanted: i64, dims: &mut [Dim], rows: &[usize]) {
    while rows.iter().map(|row| dims[*row].tiles()).fold(1, i64::saturating_mul) < wanted {
        let roomy = rows.iter().copied().filter(|row| dims[*row].can_halve());
        let Some(row) = roomy.max_by_key(|row| dims[*row].slack()) else { return };
        dims[row] = dims[row].halved();
    }
}
