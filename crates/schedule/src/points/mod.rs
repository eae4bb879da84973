//! Schedules kernels of known size in which every nest computes independent points, each with at most one fold.
//!
//! A block of folds stays in registers from its start to its last use, however many loops it has. Blocks cover each
//! axis exactly, so there are no edges. No solver is needed, which matters for nests that are seven loops deep.

mod block;
mod nest;

use crate::plan::Context;
use crate::tree::{Lanes, Node, Rows, Schedule, Span, Work};
use block::{Block, Cut, Strips};
use nest::Nest;
use outboard_ir::{Access, Cond, Index, Statement, Value};

/// Fewer cycles than this are not worth a barrier, and moving the data between cores.
const LEAST_SHARED_CYCLES: f64 = 20_000.0;
const LEAST_TASK_CYCLES: f64 = 10_000.0;
const TASKS_PER_THREAD: std::ops::Range<i64> = 12..32;

pub fn schedule(context: &Context) -> Option<Schedule> {
    let kernel = context.kernel;
    let nests = kernel.body.iter().map(|item| Nest::of(kernel, item).filter(|_| kernel.sizes.is_empty()));
    let nests: Vec<Nest> = nests.collect::<Option<_>>()?;
    let depth = |nest: &Nest| nest.axes.len() + nest.fold.as_ref().map_or(0, |fold| fold.terms.len());
    let deepest = nests.iter().map(depth).max()?;
    while context.new_var() < deepest {}
    let (mut body, mut parallel, mut blocked) = (Vec::new(), false, false);
    for nest in &nests {
        let block = block::best(context, nest);
        let is_shared = context.target.threads > 1 && block.cycles >= LEAST_SHARED_CYCLES;
        let nodes = loops(context, nest, &block, is_shared);
        match &mut body[..] {
            _ if is_shared => body.extend(nodes.into_iter().chain([Node::Barrier])),
            [.., Node::Alone(before), Node::Barrier] => before.extend(nodes),
            _ => body.extend([Node::Alone(nodes), Node::Barrier]),
        }
        (parallel, blocked) = (parallel || is_shared, blocked || block.lanes.is_some());
    }
    // The launch itself waits for every thread.
    body.pop();
    Some(Schedule { body, panels: Vec::new(), vars: context.new_var(), granule: 1, parallel, blocked })
}

fn span(var: usize, first: i64, len: i64) -> Span {
    Span { var, first: first.into(), last: (first + len - 1).into() }
}

/// The axes keep their order. One that is cut counts its strips.
fn loops(context: &Context, nest: &Nest, block: &Block, is_shared: bool) -> Vec<Node> {
    let cut = |var: usize| block.rows.iter().chain(&block.lanes).find(|cut| cut.var == var);
    let trips = |axis: &nest::Axis| cut(axis.var).map_or(axis.len, |cut| cut.strips.iter().map(|s| s.times).sum());
    let counters: Vec<(usize, i64)> = nest.axes.iter().map(|axis| (context.new_var(), trips(axis))).collect();
    let place = |axis: &nest::Axis| Node::Let { var: axis.var, value: Index::var(counters[axis.var].0) + axis.first };
    let mut body: Vec<Node> = nest.axes.iter().filter(|axis| cut(axis.var).is_none()).map(place).collect();
    let by_strip = |cut: &Option<Cut>, inside: &dyn Fn(Option<(usize, Strips)>) -> Vec<Node>| match cut {
        Some(cut) => strips(cut, counters[cut.var].0, nest.axes[cut.var].first, inside),
        None => inside(None),
    };
    body.extend(by_strip(&block.rows, &|rows| {
        by_strip(&block.lanes, &|lanes| {
            let rows = rows.map(|(var, Strips { count, .. })| Rows { var, count });
            let lanes = lanes.map(|(var, Strips { count, width, .. })| Lanes { var, width, count });
            vec![points(nest, rows, lanes.filter(|lanes| lanes.width > 1))]
        })
    }));

    // The outer loops count as one. Threads claim its parts as tasks, because cores seldom keep the same pace.
    let (threads, mut shared, mut parts) = (context.target.threads as i64, 0, 1);
    while is_shared && shared < counters.len() && parts < TASKS_PER_THREAD.start * threads {
        (shared, parts) = (shared + 1, parts * counters[shared].1);
    }
    for (var, trips) in counters[shared..].iter().rev() {
        body = vec![Node::Loop { span: span(*var, 0, *trips), step: 1, body }];
    }
    if !is_shared {
        return body;
    }
    let (part, mut inner) = (context.new_var(), parts);
    let digit = |(var, trips): &(usize, i64)| {
        inner /= trips;
        Node::Let { var: *var, value: Index::var(part).floor_div(inner).modulo(*trips) }
    };
    let body = counters[..shared].iter().map(digit).chain(body).collect();
    let tasks = ((block.cycles / LEAST_TASK_CYCLES) as i64).clamp(threads, TASKS_PER_THREAD.end * threads);
    let (start, step) = (context.new_var(), (parts + tasks - 1) / tasks);
    let last = Index::least([Index::var(start) + (step - 1), (parts - 1).into()]);
    let task = Node::Loop { span: Span { var: part, first: Index::var(start), last }, step: 1, body };
    vec![Node::Loop { span: span(start, 0, parts), step, body: vec![Node::Task(vec![task])] }]
}

/// Finds the strip that `counter` stands for, and sets the axis to its start.
fn strips(cut: &Cut, counter: usize, first: i64, inside: &dyn Fn(Option<(usize, Strips)>) -> Vec<Node>) -> Vec<Node> {
    let (mut before, mut start, mut nodes) = (0, first, Vec::new());
    for strips in &cut.strips {
        let (number, len) = (Index::var(counter) - before, (strips.count * strips.width) as i64);
        let place = Node::Let { var: cut.var, value: number.clone() * len + start };
        let bounds = [number.clone().at_least(0), number.at_most(strips.times - 1)];
        let cond = Cond::all(bounds.into_iter().filter(|_| cut.strips.len() > 1));
        nodes.push(Node::If { cond, body: [vec![place], inside(Some((cut.var, *strips)))].concat() });
        (before, start) = (before + strips.times, start + strips.times * len);
    }
    nodes
}

fn work(statement: &Statement, cell: Option<&Access>, accumulates: bool) -> Work {
    let is_carried = |id: &usize| matches!(&statement.nodes[*id].value, Value::Load(access) if Some(access) == cell);
    let carried = (0..statement.nodes.len()).filter(is_carried).collect();
    Work { statement: statement.clone(), time: Vec::new(), volatile: Vec::new(), carried, accumulates }
}

fn points(nest: &Nest, rows: Option<Rows>, lanes: Option<Lanes>) -> Node {
    let Some(fold) = &nest.fold else {
        return Node::Block { work: work(nest.finish, None, false), rows, lanes, inner: None };
    };
    let stages = [(fold.start, true), (fold.step, true), (nest.finish, false)];
    Node::Fold {
        stages: Box::new(stages.map(|(statement, accumulates)| work(statement, Some(fold.cell), accumulates))),
        rows,
        lanes,
        terms: fold.terms.iter().map(|axis| span(axis.var, axis.first, axis.len)).collect(),
    }
}
