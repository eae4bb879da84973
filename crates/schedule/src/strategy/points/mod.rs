//! Schedules kernels of known size in which every nest computes independent points, each with at most one fold.
//!
//! A block of folds stays in registers from its start to its last use, however many loops it has. Blocks cover each
//! axis exactly, so there are no edges. No solver is needed, which matters for nests that are seven loops deep.

mod block;
mod nest;

use crate::context::Context;
use crate::machine::Machine;
use crate::tree::{Lanes, Node, Rows, Schedule, Span, Work};
use block::{Cover, Cut, Strips};
use nest::{Axis, Nest};
use outboard_ir::{Cond, Index, Kernel, Statement};

/// `None` unless every nest of the kernel suits.
pub fn schedule(kernel: &Kernel, machine: &Machine) -> Option<Schedule> {
    let context = &Context::new(kernel, &[]);
    let nests = kernel.body.iter().map(|item| Nest::of(kernel, item).filter(|_| kernel.sizes.is_empty()));
    let nests: Vec<Nest> = nests.collect::<Option<_>>()?;
    let depth = |nest: &Nest| nest.axes.len() + nest.fold.as_ref().map_or(0, |fold| fold.terms.len());
    let deepest = nests.iter().map(depth).max()?;
    context.reserve_vars(deepest + 1);
    let (mut body, mut parallel, mut blocked) = (Vec::new(), false, false);
    for nest in &nests {
        let cover = block::cheapest(context, machine, nest);
        let is_shared = machine.is_worth_sharing(cover.cycles);
        let (counters, one_block) = one_block(context, nest, &cover);
        let nodes = if is_shared {
            in_tasks(context, machine, &counters, one_block, cover.cycles)
        } else {
            loops(&counters, one_block)
        };
        match &mut body[..] {
            _ if is_shared => body.extend(nodes.into_iter().chain([Node::Barrier])),
            [.., Node::Alone(before), Node::Barrier] => before.extend(nodes),
            _ => body.extend([Node::Alone(nodes), Node::Barrier]),
        }
        parallel |= is_shared;
        blocked |= cover.lanes.is_some();
    }
    // The launch itself waits for every thread.
    body.pop();
    let arrays = kernel.arrays.clone();
    Some(Schedule { body, arrays, panels: Vec::new(), vars: context.new_var(), granule: 1, parallel, blocked })
}

fn span(var: usize, first: i64, len: i64) -> Span {
    Span { var, first: first.into(), last: (first + len - 1).into() }
}

/// A loop from zero, over the points of an axis or, if the axis is cut, over its strips.
struct Counter {
    var: usize,
    trip_count: i64,
}

/// A counter for each axis, in the kernel's order, and the code that computes the block where they stand.
fn one_block(context: &Context, nest: &Nest, cover: &Cover) -> (Vec<Counter>, Vec<Node>) {
    let cut = |axis: &Axis| cover.rows.iter().chain(&cover.lanes).find(|cut| cut.var == axis.var);
    let trip_count = |axis: &Axis| cut(axis).map_or(axis.len, |cut| cut.strips.iter().map(|strips| strips.times).sum());
    let counters: Vec<Counter> =
        nest.axes.iter().map(|axis| Counter { var: context.new_var(), trip_count: trip_count(axis) }).collect();
    let place = |axis: &Axis| Node::Let { var: axis.var, value: Index::var(counters[axis.var].var) + axis.first };
    let mut body: Vec<Node> = nest.axes.iter().filter(|axis| cut(axis).is_none()).map(place).collect();
    let by_strip = |cut: &Option<Cut>, inside: &dyn Fn(Option<Strips>) -> Vec<Node>| match cut {
        Some(cut) => strips(cut, counters[cut.var].var, nest.axes[cut.var].first, inside),
        None => inside(None),
    };
    body.extend(by_strip(&cover.rows, &|rows| {
        by_strip(&cover.lanes, &|lanes| vec![points(nest, rows.map(Strips::as_rows), lanes.and_then(Strips::as_lanes))])
    }));
    (counters, body)
}

fn loops(counters: &[Counter], body: Vec<Node>) -> Vec<Node> {
    let around =
        |body, counter: &Counter| vec![Node::Loop { span: span(counter.var, 0, counter.trip_count), step: 1, body }];
    counters.iter().rev().fold(body, around)
}

/// The outer loops count as one, and threads claim its parts as tasks, because cores seldom run equally fast.
fn in_tasks(context: &Context, machine: &Machine, counters: &[Counter], body: Vec<Node>, cycles: f64) -> Vec<Node> {
    let (mut shared, mut parts) = (0, 1);
    while shared < counters.len() && parts < machine.tasks_for_balance() {
        parts *= counters[shared].trip_count;
        shared += 1;
    }
    let (part, mut inner) = (context.new_var(), parts);
    let digit = |counter: &Counter| {
        inner /= counter.trip_count;
        Node::Let { var: counter.var, value: Index::var(part).floor_div(inner).modulo(counter.trip_count) }
    };
    let body = counters[..shared].iter().map(digit).chain(loops(&counters[shared..], body)).collect();
    let tasks = machine.tasks_in(cycles);
    let (start, step) = (context.new_var(), (parts + tasks - 1) / tasks);
    let last = Index::least([Index::var(start) + (step - 1), (parts - 1).into()]);
    let task = Node::Loop { span: Span { var: part, first: Index::var(start), last }, step: 1, body };
    vec![Node::Loop { span: span(start, 0, parts), step, body: vec![Node::Task(vec![task])] }]
}

/// Finds the strip that `counter` stands for, and sets the axis to its start.
fn strips(cut: &Cut, counter: usize, first: i64, inside: &dyn Fn(Option<Strips>) -> Vec<Node>) -> Vec<Node> {
    let (mut before, mut start, mut nodes) = (0, first, Vec::new());
    for strips in &cut.strips {
        let (number, len) = (Index::var(counter) - before, (strips.count * strips.width) as i64);
        let place = Node::Let { var: cut.var, value: number.clone() * len + start };
        let bounds = [number.clone().at_least(0), number.at_most(strips.times - 1)];
        let cond = Cond::all(bounds.into_iter().filter(|_| cut.strips.len() > 1));
        nodes.push(Node::If { cond, body: [vec![place], inside(Some(*strips))].concat() });
        before += strips.times;
        start += strips.times * len;
    }
    nodes
}

fn points(nest: &Nest, rows: Option<Rows>, lanes: Option<Lanes>) -> Node {
    let plain = |statement: &Statement| Work::independent(statement.clone(), Vec::new());
    let Some(fold) = &nest.fold else {
        return Node::Block { work: plain(nest.finish), rows, lanes, inner: None };
    };
    let stage = |statement, accumulates| Work { carried: fold.loads_in(statement), accumulates, ..plain(statement) };
    Node::Fold {
        stages: Box::new([stage(fold.start, true), stage(fold.step, true), stage(nest.finish, false)]),
        rows,
        lanes,
        terms: fold.terms.iter().map(|axis| span(axis.var, axis.first, axis.len)).collect(),
    }
}
