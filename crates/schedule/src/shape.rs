//! Chooses how one statement's innermost loops use registers: which is the vector, which is unrolled into rows, and
//! which runs inside the block. Each choice is priced by its loads, operations and latency.

use crate::dependence::Hazard;
use crate::piece::{Binding, Piece, second};
use crate::plan::{Context, Group, Plan};
use crate::solver::both_feasible;
use crate::tree::{Lanes, Rows};
use outboard_ir::{Access, Cond, Index, NodeId, Op, Statement, Storage, Value};
use std::collections::{HashMap, HashSet};

/// Stands for a stride that is not known, or not the same everywhere.
const FAR: i64 = 1 << 30;
const CACHE_LINE: i64 = 64;
pub const PAGE: i64 = 4096;
/// Packing pays only if each packed value is used by at least this many blocks.
const LEAST_REUSE: i64 = 3;

#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub rows: Option<Rows>,
    pub lanes: Option<Lanes>,
    pub inner: Option<usize>,
    pub volatile: Vec<NodeId>,
    pub carried: Vec<NodeId>,
    pub accumulates: bool,
    /// Whether operands that the rows share, and those that the lanes share, are copied to panels first.
    pub packs: bool,
    /// Whether the inner loop walks down the rows of a matrix that is used only once.
    pub streams: bool,
}

/// Elements between the cells of `access` in successive iterations of `var`.
pub fn stride(context: &Context, access: &Access, var: usize) -> i64 {
    let array = &context.kernel.arrays[access.array];
    let unit = |dim: usize| match &array.storage {
        Storage::View { strides } => strides[dim].as_constant().unwrap_or(FAR),
        _ if dim + 1 == array.dims.len() => 1,
        _ => FAR,
    };
    let steps = access
        .subscripts
        .iter()
        .enumerate()
        .map(|(dim, index)| index.slope(var).map_or(FAR, |slope| slope.saturating_mul(unit(dim))));
    steps.fold(0, i64::saturating_add)
}

/// A statement whose dimensions may be nested in any order.
struct Nest<'a> {
    context: &'a Context<'a>,
    piece: Piece,
    vars: Vec<usize>,
    extents: HashMap<usize, i64>,
    /// Each dependence, with its distance along each of `vars`.
    dependences: Vec<(Hazard, Cond, Vec<Index>)>,
    known: HashMap<(usize, Vec<usize>), bool>,
}

/// The leaf for a cycle of one statement, if no dependence runs backwards along any of its dimensions.
pub fn leaf(context: &Context, group: &Group) -> Option<Plan> {
    let [piece] = &group.pieces[..] else { return None };
    let mut basis = Vec::new();
    let mut probe = piece.clone();
    probe.rows.extend(piece.free.iter().map(|own| Index::var(*own)));
    for (n, row) in probe.rows.clone().into_iter().enumerate() {
        if let Some(binding @ Binding::Replace(..)) =
            Binding::of(&probe.rows[n], crate::piece::OWN - 1 - n, &probe.free)
        {
            probe.bind(&binding);
            basis.push(row);
        }
    }
    if !probe.free.is_empty() || !basis.iter().all(|row| group.runs_forwards(&vec![row.clone()])) {
        return None;
    }
    let mut nest = Nest::new(context, group, &basis)?;
    // Where every loop carries a dependence of its own, the points of a diagonal are independent.
    if let [.., before, last] = &mut basis[..]
        && nest.vars.clone().into_iter().all(|var| nest.depends_along(&[var]))
    {
        *last = last.clone() + before.clone();
        nest = Nest::new(context, group, &basis).unwrap_or(nest);
    }
    let (weight, shape) = nest.best();
    let mut outer = nest.vars.clone();
    outer.retain(|var| {
        ![shape.rows.map(|rows| rows.var), shape.lanes.map(|lanes| lanes.var), shape.inner].contains(&Some(*var))
    });
    let leaf = Plan::Leaf { weight, piece: Box::new(nest.piece), shape };
    Some(outer.into_iter().rev().fold(leaf, |body, var| Plan::Loop { var, body: vec![body] }))
}

/// Cycles for one vector or scalar operation: how long it occupies the core, and how long its result takes.
fn timing(statement: &Statement, id: NodeId, width: usize, by_lane: &[bool]) -> (f64, f64) {
    let (node, lanes) = (&statement.nodes[id], width as f64);
    // A predicate that the lanes share becomes a branch.
    let masking = if node.when.is_some_and(|when| by_lane[when] || node.when != statement.when) { 1.0 } else { 0.0 };
    match node.value {
        Value::Call(_) if node.when.is_some() => (1.0, 1.0),
        Value::Call(_) => (30.0 * lanes + 4.0 * (lanes - 1.0), 40.0),
        Value::Lookup(_) | Value::Gather => (lanes, 6.0),
        Value::Op(Op::Div | Op::Sqrt) if node.ty.is_float() => (4.0 + 0.6 * lanes, 14.0),
        Value::Op(Op::Div | Op::Rem | Op::MulHigh | Op::MulHighUnsigned) => (2.0 * lanes, 8.0),
        Value::Op(_) if node.ty.is_float() => (0.4 + masking, 3.0),
        Value::Op(_) | Value::Index(_) | Value::Escape => (0.3, 1.0),
        _ => (0.0, 0.0),
    }
}

impl<'a> Nest<'a> {
    fn new(context: &'a Context, group: &Group, basis: &[Index]) -> Option<Nest<'a>> {
        let mut piece = group.pieces[0].clone();
        let kept = piece.rows.len();
        piece.rows.extend(basis.iter().cloned());
        let (mut vars, mut extents) = (Vec::new(), HashMap::new());
        for (n, row) in basis.iter().enumerate() {
            let var = context.new_var();
            piece.bind(&Binding::of(&piece.rows[kept + n], var, &piece.free)?);
            extents.insert(var, group.pieces[0].extent(context, row));
            vars.push(var);
        }
        piece.rows.truncate(kept);
        let distances: Vec<Index> = basis.iter().map(|row| row.substitute(&second) - row.clone()).collect();
        let dependences =
            group.dependences.iter().map(|dep| (dep.hazard, dep.cond.clone(), distances.clone())).collect();
        Some(Nest { context, piece, vars, extents, dependences, known: HashMap::new() })
    }

    /// Whether a dependence links instances that differ in `moving` only.
    fn links(&mut self, dependence: usize, moving: &[usize]) -> bool {
        let mut moving = moving.to_vec();
        moving.sort_unstable();
        let ((_, cond, distances), vars) = (&self.dependences[dependence], &self.vars);
        *self.known.entry((dependence, moving)).or_insert_with_key(|(_, moving)| {
            let still = vars.iter().zip(distances).filter(|(var, _)| !moving.contains(var));
            both_feasible(cond, Cond::all(still.map(|(_, distance)| distance.clone().equals(0))))
        })
    }

    fn depends_along(&mut self, moving: &[usize]) -> bool {
        (0..self.dependences.len()).any(|dependence| self.links(dependence, moving))
    }

    /// The cheapest shape, and its cycles per instance.
    fn best(&mut self) -> (f64, Shape) {
        let usable = |var: &usize| !self.piece.residue.iter().any(|cond| cond.any_var(&|other| other == *var));
        let choices: Vec<Option<usize>> =
            self.vars.iter().rev().copied().filter(usable).map(Some).chain([None]).collect();
        let mut best = (f64::INFINITY, Shape::default());
        for (&lanes, &inner, &rows) in choices.iter().flat_map(|a| {
            choices.iter().flat_map(|b| choices.iter().rev().map(move |c| (b, c))).map(move |(b, c)| (a, b, c))
        }) {
            let block: Vec<usize> = [lanes, inner, rows].into_iter().flatten().collect();
            let distinct = block.iter().collect::<HashSet<_>>().len() == block.len();
            if !distinct || lanes.is_none() && inner.is_none() || lanes.is_some_and(|var| self.depends_along(&[var])) {
                continue;
            }
            if let Some(shape) = self.shape(rows, lanes, inner, &block) {
                let cost = self.cost(&shape);
                if cost < best.0 * 0.97 {
                    best = (cost, shape);
                }
            }
        }
        if best.0.is_finite() { best } else { (self.piece.statement.nodes.len() as f64, best.1) }
    }

    fn shape(
        &mut self,
        rows: Option<usize>,
        lanes: Option<usize>,
        inner: Option<usize>,
        block: &[usize],
    ) -> Option<Shape> {
        let mut shape = Shape { inner, ..Shape::default() };
        for dependence in 0..self.dependences.len() {
            if let (Hazard::Flow(node), true) = (self.dependences[dependence].0, self.links(dependence, block)) {
                shape.volatile.push(node);
            }
        }
        let (statement, target) = (&self.piece.statement, self.context.target);
        if let (Some(inner), Some(cell)) = (inner, &statement.target) {
            let moves_apart = |(hazard, cond, distances): &(Hazard, Cond, Vec<Index>)| {
                let along =
                    |var: &usize| distances[self.vars.iter().position(|known| known == var).unwrap_or(0)].clone();
                let outside = self.vars.iter().filter(|var| !block.contains(var)).map(|var| along(var).equals(0));
                let across = rows.iter().chain(&lanes).fold(Index::default(), |sum, var| sum + along(var));
                *hazard == Hazard::Overwrite && both_feasible(cond, Cond::all(outside.chain([across.at_least(1)])))
            };
            let previous = Value::Load(cell.replace(inner, &(Index::var(inner) - 1)));
            if (statement.when.is_none() || !cell.uses(inner)) && !self.dependences.iter().any(moves_apart) {
                shape.carried =
                    (0..statement.nodes.len()).filter(|id| statement.nodes[*id].value == previous).collect();
                shape.accumulates = !cell.uses(inner) && shape.volatile.iter().all(|node| shape.carried.contains(node));
                if !shape.accumulates && statement.when.is_some() {
                    shape.carried.clear();
                }
            }
        }
        let varies =
            |var: Option<usize>| var.map_or(vec![false; statement.nodes.len()], |var| statement.varies_with(var));
        let (by_lane, by_row, by_step) = (varies(lanes), varies(rows), varies(inner));
        let loads =
            || {
                statement.nodes.iter().enumerate().filter_map(|(id, node)| {
                    if let Value::Load(access) = &node.value { Some((id, access)) } else { None }
                })
            };
        let wide =
            statement.nodes.iter().enumerate().filter(|(id, node)| {
                (by_lane[*id] || *id == statement.value) && !matches!(node.value, Value::Index(_))
            });
        let width = target.vector_bytes / wide.map(|(_, node)| node.ty.bytes()).max().unwrap_or(8).max(2);
        let shared = loads().filter(|(id, _)| by_lane[*id] && by_step[*id] && !by_row[*id]).count();
        let gathers = lanes
            .is_some_and(|var| loads().any(|(id, access)| by_step[id] && stride(self.context, access, var).abs() > 1));
        let (row_count, vectors) = match (rows, lanes, inner) {
            (Some(rows), Some(lanes), None)
                if self.piece.constraints.iter().any(|c| c.any_var(&|v| v == rows) && c.any_var(&|v| v == lanes)) =>
            {
                return None;
            }
            (_, Some(_), None) => (if statement.nodes.len() > 40 { 2 } else { 4 }, 1),
            (Some(_), Some(_), _) if shape.accumulates => {
                let vectors = target.vector_registers / 8;
                (((target.vector_registers - 2) / vectors).saturating_sub(shared).clamp(2, 6), vectors)
            }
            (Some(_), Some(_), _) => (2, 2),
            (None, Some(_), _) => (1, if gathers { 1 } else { 4 }),
            _ => (if statement.nodes.len() > 12 { 4 } else { 8 }, 1),
        };
        let fits = |var: usize, unit: usize, wanted: usize| wanted.min(self.extents[&var] as usize / unit);
        shape.rows = rows.map(|var| Rows { var, count: fits(var, 1, row_count) });
        shape.lanes =
            lanes.map(|var| Lanes { var, width, count: if inner.is_some() { fits(var, width, vectors) } else { 1 } });
        if shape.rows.is_some_and(|rows| rows.count < 2) || shape.lanes.is_some_and(|lanes| lanes.count == 0) {
            return None;
        }
        if let (Some(rows), Some(_), Some(inner)) = (shape.rows, lanes, inner) {
            // Packing runs over the domain's shadow, which must be exact.
            let is_unit = |cond: &Cond| matches!(cond, Cond::NonNegative(index) if block.iter().all(|var| index.factor(*var).abs() <= 1));
            let exact =
                self.piece.constraints.iter().all(|cond| is_unit(cond) || !cond.any_var(&|var| block.contains(&var)));
            shape.packs = exact
                && shared > 0
                && self.extents[&rows.var] >= LEAST_REUSE * rows.count as i64
                && self.extents[&inner] >= 8;
        }
        if let (Some(lanes), Some(inner)) = (lanes, inner) {
            let walks_down = |access: &Access| {
                stride(self.context, access, lanes).abs() == 1 && stride(self.context, access, inner).abs() > CACHE_LINE
            };
            shape.streams = !shape.packs && loads().map(|load| load.1).chain(&statement.target).any(walks_down);
        }
        Some(shape)
    }

    /// Cycles per instance.
    fn cost(&mut self, shape: &Shape) -> f64 {
        let (row_count, (width, vectors)) =
            (shape.rows.map_or(1, |rows| rows.count), shape.lanes.map_or((1, 1), |l| (l.width, l.count)));
        let step = shape.inner.or(shape.lanes.map(|lanes| lanes.var)).unwrap_or_default();
        let recurs = shape.inner.is_some() && self.depends_along(&[step]);
        let statement = &self.piece.statement;
        let trips = if shape.streams {
            self.extents[&step].min(crate::leaf::STREAM_ROWS)
        } else {
            self.extents[&step].min(256)
        } as f64;
        let trips = if shape.inner.is_some() { trips } else { (trips / width as f64).ceil() };
        let varies =
            |var: Option<usize>| var.map_or(vec![false; statement.nodes.len()], |var| statement.varies_with(var));
        let (by_lane, by_row, by_step) =
            (varies(shape.lanes.map(|l| l.var)), varies(shape.rows.map(|r| r.var)), varies(Some(step)));
        let transfer = |access: &Access, packed: bool| {
            let bytes = self.context.kernel.arrays[access.array].ty.bytes() as i64;
            let along = |var: usize| stride(self.context, access, var).abs().saturating_mul(bytes);
            let lane_step = shape.lanes.map_or(0, |lanes| along(lanes.var));
            let slots = match lane_step {
                0 => 0.5,
                _ if lane_step == bytes || packed => 0.7 * vectors as f64,
                _ if lane_step <= 4 * bytes => (0.7 * (lane_step / bytes) as f64 + 1.0) * vectors as f64,
                _ => 1.1 * (width * vectors) as f64,
            };
            let lines = if lane_step == 0 {
                1
            } else {
                (lane_step.min(CACHE_LINE) * (width * vectors) as i64 + CACHE_LINE - 1) / CACHE_LINE
            };
            let rows_share = shape.rows.is_some_and(|rows| along(rows.var) == bytes);
            let misses = !packed && along(step) >= CACHE_LINE;
            slots
                + if misses {
                    lines as f64
                        * if lane_step == bytes {
                            0.4
                        } else if rows_share {
                            0.5
                        } else {
                            2.5
                        }
                } else {
                    0.0
                }
        };
        let (mut memory, mut compute, mut seen) = (0.0, 0.0, HashSet::new());
        let mut latency = vec![f64::NEG_INFINITY; statement.nodes.len()];
        for (id, node) in statement.nodes.iter().enumerate() {
            let (carried, volatile) = (shape.carried.contains(&id), shape.volatile.contains(&id));
            let (busy, delay) = timing(statement, id, if by_lane[id] { width } else { 1 }, &by_lane);
            latency[id] = node.inputs().map(|input| latency[input] + delay).fold(f64::NEG_INFINITY, f64::max);
            if carried || volatile {
                latency[id] = if carried { 0.0 } else { 6.0 };
            }
            let changes = by_step[id] || latency[id] >= 0.0;
            let packed = shape.packs && latency[id] < 0.0 && by_step[id] && by_lane[id] != by_row[id];
            let copies = if by_row[id] { row_count } else { 1 } * if by_lane[id] { vectors } else { 1 };
            compute += busy * copies as f64 / if changes && !packed { 1.0 } else { trips };
            let Value::Load(access) = &node.value else { continue };
            let shifted = |row: usize| {
                shape.rows.map_or(access.clone(), |rows| access.replace(rows.var, &(Index::var(rows.var) + row as i64)))
            };
            let distinct = (0..row_count).filter(|row| volatile || seen.insert(shifted(*row))).count() as f64;
            memory += distinct * transfer(access, packed) / if changes && !carried { 1.0 } else { trips };
        }
        if let Some(target) = &statement.target {
            // Only loads are cheap at a small stride.
            let scatters = shape.lanes.is_some_and(|lanes| stride(self.context, target, lanes.var).abs() > 1);
            let store = transfer(target, false).max(if scatters { 1.1 * (width * vectors) as f64 } else { 0.0 });
            memory += 1.6 * row_count as f64 * store / if shape.accumulates { trips } else { 1.0 };
        }
        let chain = if recurs { latency[statement.value].max(1.0) } else { 0.0 };
        let cycles = memory.max(compute).max(chain)
            + 0.25 * memory.min(compute)
            + 0.3
            + if shape.inner.is_some() { 30.0 } else { 12.0 } / trips;
        let used = match (shape.lanes, shape.inner) {
            (Some(lanes), None) => (self.extents[&lanes.var] as f64 / (trips * width as f64)).min(1.0),
            _ => 1.0,
        };
        // What does not fill a block runs several times slower.
        let leftover =
            |var: usize, unit: usize| 2.0 * (self.extents[&var] % unit as i64) as f64 / self.extents[&var] as f64;
        let edges =
            shape.lanes.filter(|_| shape.inner.is_some()).map_or(0.0, |lanes| leftover(lanes.var, width * vectors));
        // Rows that lie whole pages apart compete for the same cache sets, and those far apart for the prefetcher.
        let scattered = shape.rows.filter(|_| shape.inner.is_none()).zip(statement.target.as_ref()).map_or(
            0.0,
            |(rows, target)| {
                let bytes = stride(self.context, target, rows.var)
                    .abs()
                    .saturating_mul(self.context.kernel.arrays[target.array].ty.bytes() as i64);
                0.05 * f64::from(u8::from(bytes >= 16 * PAGE))
                    + 0.05 * f64::from(u8::from(bytes % PAGE == 0 && bytes > 0))
            },
        );
        cycles * (1.0 + edges + scattered + shape.rows.map_or(0.0, |rows| leftover(rows.var, rows.count)))
            / (used * (row_count * width * vectors) as f64)
    }
}
