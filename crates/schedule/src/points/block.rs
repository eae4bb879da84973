//! Chooses the block of points that one pass computes in registers.

use super::nest::{Axis, Nest};
use crate::plan::Context;
use crate::shape::{PAGE, stride};
use outboard_ir::{Access, Statement, Value};

const MAX_ROWS: usize = 12;
const MAX_VECTORS: usize = 4;
/// Cycles until one step of a fold can use the one before.
const LATENCY: f64 = 4.0;
/// What the second-level cache delivers in a cycle.
const STREAMED_BYTES: f64 = 24.0;
/// Rows that lie a page or more apart compete for cache sets and for the prefetcher, and take this much longer.
const FAR_ROWS: f64 = 1.3;
/// An axis further out must be better by this factor, because the kernel's own order is taken to suit the caches.
const MARGIN: f64 = 0.97;

/// `times` strips in a row, each of `count` rows or of `count` vectors of `width` lanes.
#[derive(Clone, Copy)]
pub struct Strips {
    pub times: i64,
    pub count: usize,
    pub width: usize,
}

/// An axis in strips that cover it exactly.
#[derive(Clone)]
pub struct Cut {
    pub var: usize,
    pub strips: Vec<Strips>,
}

pub struct Block {
    pub rows: Option<Cut>,
    pub lanes: Option<Cut>,
    /// For the whole nest.
    pub cycles: f64,
}

impl Cut {
    /// Strips differ by one row at most, since a short one would wait for its own results.
    fn rows(axis: &Axis, most: usize) -> Cut {
        let times = (axis.len + most as i64 - 1) / most as i64;
        let (count, longer) = ((axis.len / times) as usize, axis.len % times);
        Cut::new(axis, [(longer, count + 1, 1), (times - longer, count, 1)])
    }

    /// What is left at the end gets ever narrower vectors.
    fn lanes(axis: &Axis, count: usize, width: usize) -> Cut {
        let (whole, rest) = (axis.len / (count * width) as i64, axis.len as usize % (count * width));
        let narrow = (0..width.ilog2()).rev().map(|bit| ((rest >> bit & 1) as i64, 1, 1 << bit));
        Cut::new(axis, [(whole, count, width), (1, rest / width, width)].into_iter().chain(narrow))
    }

    fn new(axis: &Axis, strips: impl IntoIterator<Item = (i64, usize, usize)>) -> Cut {
        let strips = strips.into_iter().map(|(times, count, width)| Strips { times, count, width });
        Cut { var: axis.var, strips: strips.filter(|strips| strips.times > 0 && strips.count > 0).collect() }
    }
}

/// One block's extent along its rows or its lanes.
type Side = Option<(usize, Strips)>;

pub fn sides(cut: &Option<Cut>) -> Vec<Side> {
    cut.as_ref().map_or(vec![None], |cut| cut.strips.iter().map(|strips| Some((cut.var, *strips))).collect())
}

/// Cycles for one block of a statement that runs `repeats` times.
fn statement_cycles(context: &Context, nest: &Nest, statement: &Statement, sides: [Side; 2], repeats: f64) -> f64 {
    let copies = |moves: &dyn Fn(usize) -> bool| {
        sides.iter().flatten().filter(|side| moves(side.0)).map(|side| side.1.count as f64).product::<f64>()
    };
    let lanes = |access: &Access| sides[1].filter(|side| access.uses(side.0) && side.1.width > 1);
    let scattered = |access: &Access| lanes(access).filter(|side| stride(context, access, side.0) != 1);
    let slots = |access: &Access| scattered(access).map_or(0.5, |side| side.1.width as f64);
    let (mut memory, mut bytes, mut compute) = (0.0, 0.0, 0.0);
    for node in &statement.nodes {
        match &node.value {
            Value::Load(access) if nest.fold.as_ref().is_none_or(|fold| fold.cell != access) => {
                let (copies, width) = (copies(&|var| access.uses(var)), lanes(access).map_or(1, |side| side.1.width));
                memory += copies * slots(access);
                bytes += copies * (width * node.ty.bytes()) as f64;
            }
            Value::Op(_) | Value::Lookup(_) | Value::Index(_) => compute += 0.5 * copies(&|_| true),
            _ => {}
        }
    }
    if let Some(target) = statement.target.as_ref().filter(|_| std::ptr::eq(statement, nest.finish)) {
        memory += 2.0 * copies(&|_| true) * slots(target);
    }
    let streaming = if bytes * repeats > context.target.l1_bytes as f64 { bytes / STREAMED_BYTES } else { 0.0 };
    let chain = if repeats > 1.0 { LATENCY } else { 0.0 };
    let is_far = |load: &Access| {
        let bytes = context.kernel.arrays[load.array].ty.bytes() as i64;
        sides[0].is_some_and(|(var, _)| stride(context, load, var).saturating_abs() >= PAGE / bytes)
    };
    let distance = if statement.loads().any(is_far) { FAR_ROWS } else { 1.0 };
    repeats * distance * (memory.max(compute).max(streaming).max(chain) + 0.1 * memory + 0.5)
}

fn priced(context: &Context, nest: &Nest, rows: Option<Cut>, lanes: Option<Cut>) -> Block {
    let is_cut = |axis: &&Axis| rows.iter().chain(&lanes).any(|cut| cut.var == axis.var);
    let others: f64 = nest.axes.iter().filter(|axis| !is_cut(axis)).map(|axis| axis.len as f64).product();
    let one = |sides: [Side; 2]| {
        let folding = nest.fold.as_ref().map_or(0.0, |fold| {
            let terms = fold.terms.iter().map(|axis| axis.len as f64).product();
            statement_cycles(context, nest, fold.step, sides, terms)
        });
        let times: f64 = sides.iter().flatten().map(|side| side.1.times as f64).product();
        times * (folding + statement_cycles(context, nest, nest.finish, sides, 1.0))
    };
    let each = sides(&rows).into_iter().flat_map(|rows| sides(&lanes).into_iter().map(move |lanes| [rows, lanes]));
    Block { cycles: others * each.map(one).sum::<f64>(), rows, lanes }
}

pub fn best(context: &Context, nest: &Nest) -> Block {
    let statements = nest.fold.iter().map(|fold| fold.step).chain([nest.finish]);
    let data = statements.flat_map(|statement| &statement.nodes).filter(|node| !matches!(node.value, Value::Index(_)));
    let width = context.target.vector_bytes / data.map(|node| node.ty.bytes()).max().unwrap_or(8).max(2);
    let axes = || nest.axes.iter().rev().filter(|axis| axis.len > 1);
    let mut best = priced(context, nest, None, None);
    let most_vectors = if nest.fold.is_none() && nest.finish.nodes.len() > 12 { 1 } else { MAX_VECTORS };
    for (lanes, vectors) in axes().flat_map(|axis| (1..=most_vectors).map(move |vectors| (axis, vectors))) {
        // Besides the folds, registers hold the vectors that the rows share, and one operand.
        let most_rows = ((context.target.vector_registers - 1 - vectors) / vectors).min(MAX_ROWS);
        let rows = axes().filter(|axis| axis.var != lanes.var && nest.fold.is_some());
        for rows in [None].into_iter().chain(rows.map(|axis| Some(Cut::rows(axis, most_rows)))) {
            let block = priced(context, nest, rows, Some(Cut::lanes(lanes, vectors, width)));
            if block.cycles < MARGIN * best.cycles {
                best = block;
            }
        }
    }
    best
}
