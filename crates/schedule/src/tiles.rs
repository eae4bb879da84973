//! Sizes a band's tiles for the caches, and decides how threads share them.

use crate::leaf::{PANEL_ROWS, PANEL_STRIPS, panel_depth};
use crate::piece::Piece;
use crate::plan::{Context, Plan, leaves};
use crate::shape::Shape;
use outboard_ir::{Cond, Index};
use std::collections::HashMap;

/// Fewer cycles than this are not worth a barrier, and moving the data between cores.
const LEAST_SHARED_WORK: f64 = 25_000.0;

/// About what one thread does in one launch.
const LAUNCH_CYCLES: f64 = 3.2e8;

pub struct Tile {
    pub var: usize,
    pub size: i64,
    /// Which of the pieces' rows it cuts.
    pub row: usize,
    /// Whether it cuts the kernel's outermost loop.
    pub outermost: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    Alone,
    /// The first so many dimensions are independent, and their tiles are claimed as tasks.
    Tasks(usize),
    /// Each thread keeps its part of the first dimension, and so its cache, from one round to the next.
    Fixed,
    /// Each slab of the first dimension follows the one before it along the second.
    Pipeline,
}

#[derive(Clone, Copy)]
struct Dim {
    size: i64,
    /// Sizes are multiples of this.
    unit: i64,
    least: i64,
    extent: i64,
}

/// The loop variable that a row mainly moves.
fn variable_of(row: &Index) -> Option<usize> {
    row.terms().iter().filter_map(|term| if let outboard_ir::Atom::Var(var) = term.0 { Some(var) } else { None }).max()
}

/// `carrying` says of each row whether a dependence runs along it.
pub fn tile(context: &Context, mut body: Vec<Plan>, carrying: &[bool], repeats: bool) -> Vec<Plan> {
    let mut leaves = leaves(&mut body);
    let heaviest =
        (0..leaves.len()).max_by(|a, b| leaves[*a].2.total_cmp(&leaves[*b].2)).filter(|_| !carrying.is_empty());
    let Some(heaviest) = heaviest else { return body };
    let (piece, shape) = (leaves[heaviest].0.clone(), leaves[heaviest].1);
    let in_time = carrying.iter().filter(|carries| **carries).count() > 1;
    let mut dims: Vec<Dim> = piece.rows.iter().map(|row| first_guess(context, &piece, shape, row, in_time)).collect();
    if !shape.packs {
        let pieces: Vec<&Piece> = leaves.iter().map(|leaf| &*leaf.0).collect();
        let is_stencil = in_time && shape.inner.is_none();
        fit_cache(context, &pieces, &mut dims, carrying, is_stencil);
        if is_stencil {
            // Skewed tiles that are long in time lie mostly outside a small grid.
            let steps = variable_of(&piece.rows[0]).unwrap_or_default();
            let skew = piece
                .statement
                .loads()
                .flat_map(|load| &load.subscripts)
                .map(|subscript| subscript.factor(steps).abs())
                .max();
            dims[0].size = (dims[0].size / skew.unwrap_or(1).max(1)).max(1).min(if dims.len() > 3 {
                (dims[1].extent / 64).max(4)
            } else {
                i64::MAX
            });
        }
    }
    let mut order: Vec<usize> = (0..dims.len()).collect();
    order.sort_by_key(|row| carrying[*row]);
    let (threads, weight) = (context.target.threads as i64, leaves.iter().map(|leaf| leaf.2).sum::<f64>());
    let room = |dim: &Dim| dim.extent / dim.least;
    let independent = carrying.iter().filter(|carries| !**carries).count();
    let sharing = if threads == 1 || weight < LEAST_SHARED_WORK {
        Sharing::Alone
    } else if order[..independent].iter().map(|row| room(&dims[*row])).fold(1i64, i64::saturating_mul) >= 2 {
        if repeats && room(&dims[order[0]]) >= threads { Sharing::Fixed } else { Sharing::Tasks(independent) }
    } else if dims.len() >= independent + 2 {
        order.rotate_left(independent);
        Sharing::Pipeline
    } else {
        Sharing::Alone
    };
    match sharing {
        Sharing::Tasks(count) => make_tasks(&mut dims, &order[..count], 6 * threads),
        Sharing::Fixed => make_tasks(&mut dims, &order[..1], 8 * threads),
        Sharing::Pipeline => {
            order[..2].iter().for_each(|row| make_tasks(&mut dims, &[*row], 3 * threads));
            let slabs = &mut dims[order[0]];
            if piece.time.get(1) == Some(&piece.rows[order[0]]) {
                // Each thread needs a slab of its own in every launch.
                let fitting = (LAUNCH_CYCLES * slabs.extent as f64 / weight) as i64;
                slabs.size = slabs.size.min(fitting / slabs.unit * slabs.unit).max(slabs.unit);
            }
        }
        Sharing::Alone => {}
    }

    let tile = |row: usize| Tile {
        var: context.new_var(),
        size: dims[row].size,
        row,
        outermost: piece.time.get(1) == Some(&piece.rows[row]),
    };
    let tiles: Vec<Tile> = order.into_iter().map(tile).collect();
    for (piece, ..) in &mut leaves {
        for Tile { var, size, row, .. } in &tiles {
            let offset = piece.rows[*row].clone() - Index::var(*var);
            piece.constraints.extend([offset.clone().at_least(0), offset.at_most(size - 1)]);
        }
    }
    vec![Plan::Tiles { tiles, sharing, body }]
}

fn first_guess(context: &Context, piece: &Piece, shape: &Shape, row: &Index, in_time: bool) -> Dim {
    let (var, extent) = (variable_of(row), piece.extent(context, row));
    let moves = |other: usize| var == Some(other) || shape.inner == Some(other) && row.uses(other);
    let (size, unit, least) = match (shape.lanes, shape.rows) {
        _ if shape.inner.is_some_and(moves) && shape.packs => (panel_depth(context, shape), 8, 32),
        _ if shape.inner.is_some_and(moves) => {
            (if in_time { 512 } else { 2048 }, 8, if shape.streams { 8 } else { 128 })
        }
        (Some(lanes), _) if moves(lanes.var) => {
            let unit = (lanes.width * lanes.count) as i64;
            match shape.inner {
                Some(_) if shape.packs => (4 * PANEL_STRIPS * unit, unit, 2 * unit),
                Some(_) if !shape.streams => (4 * unit, unit, unit),
                Some(_) => (1024, unit, unit),
                None if in_time => (256 * unit, unit, 16 * unit.max(8)),
                None => (4096, unit, 8 * unit),
            }
        }
        (_, Some(rows)) if moves(rows.var) && shape.packs => {
            (PANEL_ROWS * rows.count as i64, rows.count as i64, 8 * rows.count as i64)
        }
        (_, Some(rows)) if moves(rows.var) => {
            let unit = rows.count as i64;
            (32 / unit * unit, unit, if in_time && shape.inner.is_none() { 8 / unit * unit } else { unit })
        }
        _ => (32, 1, 2),
    };
    Dim { size, unit, least, extent }
}

fn halve(dim: &mut Dim) {
    dim.size = ((dim.size.min(dim.extent) / 2 + dim.unit - 1) / dim.unit * dim.unit).max(dim.least);
}

fn can_halve(dim: &Dim) -> bool {
    dim.size.min(dim.extent) >= dim.least + dim.unit
}

/// Shrinks the tile until what it touches fits in the second-level cache, if it reuses anything from there. A small
/// stencil does little for each load, and aims at the first level.
fn fit_cache(context: &Context, pieces: &[&Piece], dims: &mut [Dim], carrying: &[bool], is_stencil: bool) {
    if !carrying.contains(&true) {
        return;
    }
    let mut extents: HashMap<(usize, usize), i64> = HashMap::new();
    let mut footprint = |dims: &[Dim]| {
        let mut arrays: HashMap<usize, f64> = HashMap::new();
        for piece in pieces {
            for access in piece.statement.loads().chain(&piece.statement.target) {
                let mut span = |subscript: &Index| {
                    let vars = crate::solver::variables(&Cond::Zero(subscript.clone()))
                        .into_iter()
                        .filter(|var| *var >= context.typical.len());
                    let each = vars.map(|var| {
                        let extent =
                            *extents.entry((piece.id, var)).or_insert_with(|| piece.extent(context, &Index::var(var)));
                        let tiled = piece.rows.iter().position(|row| variable_of(row) == Some(var));
                        // What one step of a stencil touches is all that the next one reuses.
                        let len = if is_stencil && tiled == Some(0) {
                            1
                        } else {
                            tiled.map_or(extent, |row| dims[row].size.min(extent))
                        };
                        (len - 1) * subscript.factor(var).abs()
                    });
                    1.0 + each.max().unwrap_or(0) as f64
                };
                let bytes = access.subscripts.iter().map(&mut span).product::<f64>()
                    * context.kernel.arrays[access.array].ty.bytes() as f64;
                arrays.entry(access.array).and_modify(|most| *most = most.max(bytes)).or_insert(bytes);
            }
        }
        arrays.values().sum::<f64>()
    };
    let mut shrink = |dims: &mut [Dim], limit: f64| {
        while footprint(dims) > limit {
            let now = footprint(dims);
            let helps = |row: &usize| {
                let mut smaller = dims.to_vec();
                halve(&mut smaller[*row]);
                can_halve(&dims[*row]) && footprint(&smaller) < 0.8 * now
            };
            let roomiest = (0..dims.len())
                .rev()
                .filter(helps)
                .max_by_key(|row| dims[*row].size.min(dims[*row].extent) / dims[*row].least);
            let Some(row) = roomiest else { return false };
            halve(&mut dims[row]);
        }
        true
    };
    let mut smallest = dims.to_vec();
    if let ([_, outer, .., _, _], true) = (&mut *dims, is_stencil) {
        // Few planes of many rows are read in the longest runs.
        (outer.size, outer.least) = (4, 4);
    }
    let is_light = pieces.iter().all(|piece| piece.statement.loads().count() <= 8);
    if is_stencil && is_light && shrink(&mut smallest, context.target.l1_bytes as f64 * 0.8) {
        dims.copy_from_slice(&smallest);
    } else {
        let last = dims.len() - 1;
        dims[last].least *= if is_stencil { 4 } else { 1 };
        if let ([_, _, rows, _], true) = (&mut *dims, is_stencil) {
            rows.least *= 4;
        }
        shrink(dims, context.target.l2_bytes as f64 * 0.4);
    }
}

/// Cuts the dimensions in `rows` until they make about `wanted` tiles of even size.
fn make_tasks(dims: &mut [Dim], rows: &[usize], wanted: i64) {
    let count = |dim: &Dim| (dim.extent + dim.size - 1) / dim.size;
    while rows.iter().map(|row| count(&dims[*row])).fold(1i64, i64::saturating_mul) < wanted {
        let Some(row) = rows
            .iter()
            .filter(|row| can_halve(&dims[**row]))
            .max_by_key(|row| dims[**row].size.min(dims[**row].extent) / dims[**row].least)
        else {
            return;
        };
        halve(&mut dims[*row]);
    }
}
