//! Covers a nest's points exactly with blocks of registers. Every cover is priced by the model of blocks.

use super::nest::{Axis, Nest};
use crate::context::Context;
use crate::cost::{Block, Steps, is_clearly_cheaper};
use crate::machine::Machine;
use crate::tree::{Lanes, Rows};

/// `times` strips in a row along `var`, each of `count` rows or of `count` vectors of `width` lanes.
#[derive(Clone, Copy)]
pub struct Strips {
    var: usize,
    pub times: i64,
    pub count: usize,
    pub width: usize,
}

impl Strips {
    pub fn as_rows(self) -> Rows {
        Rows { var: self.var, count: self.count }
    }

    /// `None` for the single point that ends an odd length.
    pub fn as_lanes(self) -> Option<Lanes> {
        (self.width > 1).then_some(Lanes { var: self.var, width: self.width, count: self.count })
    }
}

/// An axis in strips that cover it exactly.
#[derive(Clone)]
pub struct Cut {
    pub var: usize,
    pub strips: Vec<Strips>,
}

/// The axes that are cut into the rows and the lanes of blocks.
pub struct Cover {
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
        let strips = |times, count| Strips { var: axis.var, times, count, width: 1 };
        Cut::new(axis, [strips(longer, count + 1), strips(times - longer, count)])
    }

    /// What is left at the end gets ever narrower vectors.
    fn lanes(axis: &Axis, count: usize, width: usize) -> Cut {
        let (whole, rest) = (axis.len / (count * width) as i64, axis.len as usize % (count * width));
        let strips = |times, count, width| Strips { var: axis.var, times, count, width };
        let narrow = (0..width.ilog2()).rev().map(|bit| strips((rest >> bit & 1) as i64, 1, 1 << bit));
        Cut::new(axis, [strips(whole, count, width), strips(1, rest / width, width)].into_iter().chain(narrow))
    }

    fn new(axis: &Axis, strips: impl IntoIterator<Item = Strips>) -> Cut {
        let strips = strips.into_iter().filter(|strips| strips.times > 0 && strips.count > 0);
        Cut { var: axis.var, strips: strips.collect() }
    }
}

/// Cycles for one block of points, from the start of their folds to their stores.
fn block_cycles(context: &Context, machine: &Machine, nest: &Nest, block: Block) -> f64 {
    let once = Steps { vars: &[], count: 1.0, is_chain: false };
    let Some(fold) = &nest.fold else { return block.cycles(context, machine, nest.finish, &once) };
    let vars: Vec<usize> = fold.terms.iter().filter(|axis| axis.len > 1).map(|axis| axis.var).collect();
    let terms = Steps { vars: &vars, count: fold.terms.iter().map(|axis| axis.len as f64).product(), is_chain: true };
    let folding = Block { carried: fold.loads_in(fold.step), accumulates: true, stays_in_registers: true, ..block };
    let finishing = Block { carried: fold.loads_in(nest.finish), accumulates: false, ..folding.clone() };
    folding.cycles(context, machine, fold.step, &terms) + finishing.cycles(context, machine, nest.finish, &once)
}

fn priced(context: &Context, machine: &Machine, nest: &Nest, rows: Option<Cut>, lanes: Option<Cut>) -> Cover {
    let is_cut = |axis: &&Axis| rows.iter().chain(&lanes).any(|cut| cut.var == axis.var);
    let others: f64 = nest.axes.iter().filter(|axis| !is_cut(axis)).map(|axis| axis.len as f64).product();
    let each =
        |cut: &Option<Cut>| cut.as_ref().map_or(vec![None], |cut| cut.strips.iter().copied().map(Some).collect());
    let mut cycles = 0.0;
    for rows in each(&rows) {
        for lanes in each(&lanes) {
            let times: f64 = rows.iter().chain(&lanes).map(|strips| strips.times as f64).product();
            let block =
                Block { rows: rows.map(Strips::as_rows), lanes: lanes.and_then(Strips::as_lanes), ..Block::default() };
            cycles += others * times * block_cycles(context, machine, nest, block);
        }
    }
    Cover { rows, lanes, cycles }
}

pub fn cheapest(context: &Context, machine: &Machine, nest: &Nest) -> Cover {
    let statements = nest.fold.iter().map(|fold| fold.step).chain([nest.finish]);
    let width = machine.lanes_for(statements.flat_map(|statement| &statement.nodes));
    let most_vectors = match nest.fold {
        Some(_) => machine.vectors_in_flight(),
        None => machine.copies_that_fit(nest.finish, machine.vectors_in_flight()),
    };
    let axes = || nest.axes.iter().rev().filter(|axis| axis.len > 1);
    let mut best = priced(context, machine, nest, None, None);
    for (lanes, vectors) in axes().flat_map(|axis| (1..=most_vectors).map(move |vectors| (axis, vectors))) {
        // Rows pay only in a fold, where they share the vectors of one operand.
        let rows = axes().filter(|axis| axis.var != lanes.var && nest.fold.is_some());
        let rows = rows.map(|axis| Some(Cut::rows(axis, machine.accumulator_rows(vectors, 1).max(1))));
        for rows in [None].into_iter().chain(rows) {
            let cover = priced(context, machine, nest, rows, Some(Cut::lanes(lanes, vectors, width)));
            if is_clearly_cheaper(cover.cycles, best.cycles) {
                best = cover;
            }
        }
    }
    best
}
