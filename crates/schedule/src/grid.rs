//! Schedules for devices that run very many threads, and can order them only from one launch to the next.
//!
//! Each cycle of dependences becomes a grid over the loops that carry nothing. Where there are none, the host runs
//! the outer loop, or else the diagonals of a band.

use crate::analysis::solver::{take_bounds, within_time_limit, without};
use crate::analysis::{Group, Row, band};
use crate::context::Context;
use crate::tree::Span;
use outboard_ir::{Cond, Kernel, Statement};
use outboard_reason::ScheduleReason;

/// OpenCL's grids have three dimensions at most.
const MAX_AXES: usize = 3;

pub enum Step {
    /// A loop on the host.
    Repeat {
        span: Span,
        body: Vec<Step>,
    },
    Stage(Stage),
}

/// One launch. Its points are independent of each other.
pub struct Stage {
    /// Neighbours along the first store next to each other, where that can be had. No axis depends on another.
    pub axes: Vec<Span>,
    /// What each point does. It does nothing at points past the ends of the axes.
    pub body: Vec<Task>,
}

pub enum Task {
    Loop { span: Span, body: Vec<Task> },
    Do { cond: Cond, statement: Statement },
}

/// Code, and for each statement in it the constraints that its domain puts on the loops outside.
struct Code<T> {
    items: Vec<T>,
    shadows: Vec<Vec<Cond>>,
}

type Lowered<T> = Result<Code<T>, ScheduleReason>;

/// `typical` has a value for each of the kernel's sizes.
pub fn schedule_grid(kernel: &Kernel, typical: &[i64]) -> Result<Vec<Step>, ScheduleReason> {
    within_time_limit(|| {
        let context = Context::new(kernel, typical);
        Ok(each_cycle(Group::of(&context)?, |cycle| steps(&context, cycle))?.items)
    })
}

fn each_cycle<T>(group: Group, lower: impl Fn(&Group) -> Lowered<T>) -> Lowered<T> {
    let mut all = Code { items: Vec::new(), shadows: Vec::new() };
    for cycle in group.cycles() {
        let code = lower(&cycle)?;
        all.items.extend(code.items);
        all.shadows.extend(code.shadows);
    }
    Ok(all)
}

fn is_parallel(steps: &[Step]) -> bool {
    steps.iter().any(|step| match step {
        Step::Repeat { body, .. } => is_parallel(body),
        Step::Stage(stage) => !stage.axes.is_empty(),
    })
}

fn steps(context: &Context, cycle: &Group) -> Lowered<Step> {
    let (mut inside, mut free) = (cycle.clone(), Vec::new());
    let is_free = |group: &Group, row: &Row| group.is_open(row) && group.runs_forwards(row) && !group.carries(row);
    loop {
        let var = context.new_var();
        let rows = band::shared_levels(&inside).filter(|row| is_free(&inside, row));
        let Some(bound) = rows.into_iter().find_map(|row| inside.bound(&row, var)) else { break };
        inside = bound;
        free.push(var);
    }
    if free.is_empty() {
        let repeat = |row: Row| {
            let var = context.new_var();
            let Code { items: body, mut shadows } =
                each_cycle(cycle.bound(&row, var)?, |cycle| steps(context, cycle)).ok()?;
            let span = span(&mut shadows, var).ok().filter(|_| is_parallel(&body))?;
            Some(Code { items: vec![Step::Repeat { span, body }], shadows })
        };
        let diagonal = || match &band::find(cycle)[..] {
            [first, second, ..] => Some(first.iter().zip(second).map(|(a, b)| a.clone() + b.clone()).collect()),
            _ => None,
        };
        if let Some(repeated) = carrier(cycle).and_then(repeat).or_else(|| diagonal().and_then(repeat)) {
            return Ok(repeated);
        }
    }
    stage(context, inside, free)
}

/// The first of the kernel's own loops that carries a dependence, which may always go outermost.
fn carrier(cycle: &Group) -> Option<Row> {
    band::shared_levels(cycle).find(|row| cycle.carries(row))
}

fn span(shadows: &mut Vec<Vec<Cond>>, var: usize) -> Result<Span, ScheduleReason> {
    take_bounds(shadows, var).map(|bounds| Span { var, first: bounds.first(), last: bounds.last() })
}

fn stage(context: &Context, inside: Group, mut free: Vec<usize>) -> Lowered<Step> {
    let targets = || inside.pieces.iter().filter_map(|piece| piece.statement.target.as_ref());
    let from_last = |var: &usize| {
        targets().filter_map(|target| target.subscripts.iter().rev().position(|subscript| subscript.uses(*var))).min()
    };
    free.reverse();
    free.sort_by_key(|var| from_last(var).unwrap_or(usize::MAX));
    let Code { items: mut body, mut shadows } = each_cycle(inside.clone(), |cycle| tasks(context, cycle))?;
    for var in free.split_off(free.len().min(MAX_AXES)) {
        body = vec![Task::Loop { span: span(&mut shadows, var)?, body }];
    }
    let outside = |kept: Option<usize>| -> Vec<Vec<Cond>> {
        let others = free.iter().filter(|other| Some(**other) != kept);
        shadows
            .iter()
            .map(|shadow| others.clone().fold(shadow.clone(), |shadow, other| without(&shadow, *other)))
            .collect()
    };
    let axes = free.iter().map(|var| span(&mut outside(Some(*var)), *var)).collect::<Result<_, _>>()?;
    Ok(Code { items: vec![Step::Stage(Stage { axes, body })], shadows: outside(None) })
}

fn tasks(context: &Context, cycle: &Group) -> Lowered<Task> {
    let Some(row) = carrier(cycle).or_else(|| band::shared_levels(cycle).find(|row| cycle.is_open(row))) else {
        let [piece] = &cycle.pieces[..] else { return Err(ScheduleReason::NoOrderFound) };
        let known = context.known.clone().conjuncts();
        let cond =
            Cond::all(piece.constraints.iter().chain(&piece.residue).filter(|part| !known.contains(part)).cloned());
        let items = vec![Task::Do { cond, statement: piece.statement.clone() }];
        return Ok(Code { items, shadows: vec![piece.constraints.clone()] });
    };
    let var = context.new_var();
    let Code { items: mut body, mut shadows } =
        each_cycle(cycle.bound(&row, var).ok_or(ScheduleReason::NoOrderFound)?, |cycle| tasks(context, cycle))?;
    let bounds = take_bounds(&mut shadows, var)?;
    if let [Task::Do { cond, .. }] = &mut body[..] {
        let known = bounds.constraints(var).conjuncts();
        *cond = Cond::all(cond.clone().conjuncts().into_iter().filter(|part| !known.contains(part)));
    }
    let span = Span { var, first: bounds.first(), last: bounds.last() };
    Ok(Code { items: vec![Task::Loop { span, body }], shadows })
}
