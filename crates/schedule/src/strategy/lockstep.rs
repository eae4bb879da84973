//! Runs neighbouring iterations of an independent loop in lockstep, one in each lane, with their temporaries in registers.
//!
//! This suits a body that cannot be taken apart, such as running means that feed each other, and sums over a small
//! window, where the loops inside are too short to pay for a block of their own.

use super::general;
use crate::analysis::solver::both_feasible;
use crate::analysis::{Group, Piece, second};
use crate::context::Context;
use crate::cost::{Block, Steps};
use crate::machine::Machine;
use crate::tree::{Lanes, Node, Schedule, Span, Work};
use outboard_ir::{Access, Array, Cond, Index, Item, Kernel, Loop, Range, Statement, Storage, Value};
use outboard_poly::{Placed, flatten};
use outboard_reason::ScheduleReason;

struct Lockstep<'a> {
    context: &'a Context<'a>,
    machine: &'a Machine,
    /// The loops from the outermost to the one whose iterations are the lanes.
    loops: Vec<&'a Loop>,
    /// The temporaries that no iteration shares with another.
    private: Vec<usize>,
    /// The variable that counts the lanes of a strip, and the one at the strip's first iteration.
    lane: usize,
    start: usize,
    panels: Vec<Array>,
}

/// `None` unless the kernel's last nest suits. The nests before it, and what has to be split off it, get the general
/// strategy.
pub fn schedule(kernel: &Kernel, typical: &[i64], machine: &Machine) -> Result<Option<Schedule>, ScheduleReason> {
    let Some((Item::For(nest), before)) = kernel.body.split_last() else { return Ok(None) };
    let with_body = |body: Vec<Item>| Kernel { body, ..kernel.clone() };
    let part = |items: &[Item]| Item::For(Loop { body: items.to_vec(), ..nest.clone() });
    // A count of what has changed, at the end, would make every iteration depend on the one before.
    let is_tally =
        |item: &&Item| matches!(item, Item::Do(Statement { target: Some(cell), .. }) if !cell.uses(kernel.sizes.len()));
    let (own, tallies) = nest.body.split_at(nest.body.len() - nest.body.iter().rev().take_while(is_tally).count());
    let (own, after) =
        (with_body(vec![part(own)]), with_body(tallies.first().map(|_| part(tallies)).into_iter().collect()));
    let context = Context::new(&own, typical);
    let others: Vec<&Statement> = before.iter().chain(&after.body).flat_map(Item::statements).collect();
    let Some(mut lockstep) = Lockstep::find(&context, machine, &others) else { return Ok(None) };
    let (group, depth) = (Group::of(&context)?, lockstep.loops.len());
    if lockstep.carries(&group, depth - 1)
        || !lockstep.suits(&group)
        || !tallies.is_empty() && feeds_back(&with_body(vec![Item::For(nest.clone())]), tallies.len(), typical)?
    {
        return Ok(None);
    }
    let is_ordered = (0..depth - 1).any(|level| lockstep.carries(&group, level));
    let body = lockstep.nest(is_ordered);
    let mut all = Schedule {
        body,
        arrays: kernel.arrays.clone(),
        panels: lockstep.panels,
        vars: context.new_var(),
        granule: 1,
        parallel: machine.threads > 1,
        blocked: true,
    };
    if !before.is_empty() {
        all = general::schedule(&with_body(before.to_vec()), typical, machine)?.then(all);
    }
    if !after.body.is_empty() {
        all = all.then(general::schedule(&after, typical, machine)?);
    }
    Ok(Some(all))
}

/// Whether anything before the last `count` statements depends on them.
fn feeds_back(kernel: &Kernel, count: usize, typical: &[i64]) -> Result<bool, ScheduleReason> {
    let placed = flatten(kernel);
    let first = placed[placed.len() - count].time[2].constant();
    let group = Group::of(&Context::new(kernel, typical))?;
    let is_late = |id: usize| group.piece(id).time[2].constant() >= first;
    Ok(group.dependences.iter().any(|dependence| is_late(dependence.from) && !is_late(dependence.to)))
}

fn accesses(statement: &Statement, array: usize) -> impl Iterator<Item = &Access> {
    statement.loads().chain(&statement.target).filter(move |access| access.array == array)
}

/// Whether each iteration of the loop `var` sets its own cell before it reads it, and needs one cell at a time.
fn is_private(placed: &[Placed], array: usize, var: usize) -> bool {
    let mut users = placed.iter().filter(|placed| accesses(placed.statement, array).next().is_some());
    let Some(first) = users.next() else { return false };
    let Some(cell) = first.statement.target.as_ref().filter(|cell| cell.array == array && cell.uses(var)) else {
        return false;
    };
    let loops = &first.time[..first.time.len() - 1];
    let is_inside = |user: &Placed| {
        let conditions = user.domain.clone().conjuncts();
        user.time.starts_with(loops)
            && first.domain.clone().conjuncts().iter().all(|cond| conditions.contains(cond))
            && accesses(user.statement, array).all(|access| access == cell)
    };
    first.statement.when.is_none() && first.statement.loads().all(|load| load.array != array) && users.all(is_inside)
}

/// Whether all lanes take the same way through the items.
fn is_uniform(items: &[Item], var: usize) -> bool {
    items.iter().all(|item| match item {
        Item::For(Loop { range, body, .. }) => !range.start.uses(var) && !range.end.uses(var) && is_uniform(body, var),
        Item::If(cond, body) => !cond.any_var(&|used| used == var) && is_uniform(body, var),
        Item::Do(_) => true,
    })
}

impl<'a> Lockstep<'a> {
    /// The lanes are the innermost loop that is perfectly nested.
    fn find(context: &'a Context<'a>, machine: &'a Machine, others: &[&Statement]) -> Option<Self> {
        let (kernel, mut loops) = (context.kernel, Vec::new());
        let mut items = &kernel.body[..];
        while let [Item::For(nest)] = items {
            loops.push(nest);
            items = &nest.body;
        }
        let (placed, var) = (flatten(kernel), kernel.sizes.len() + loops.len() - 1);
        let private = (0..kernel.arrays.len()).filter(|array| {
            kernel.arrays[*array].storage == Storage::Temp
                && others.iter().all(|other| accesses(other, *array).next().is_none())
                && is_private(&placed, *array, var)
        });
        let private: Vec<usize> = private.collect();
        let deepest = placed.iter().map(|placed| placed.names.len()).max()?;
        let has_inner_loops = deepest > var + 1;
        if !has_inner_loops || private.is_empty() || !is_uniform(items, var) {
            return None;
        }
        context.reserve_vars(deepest + 1);
        Some(Lockstep {
            context,
            machine,
            loops,
            private,
            lane: context.new_var(),
            start: context.new_var(),
            panels: Vec::new(),
        })
    }

    /// The counter of the loop whose iterations are the lanes.
    fn var(&self) -> usize {
        self.context.kernel.sizes.len() + self.loops.len() - 1
    }

    fn is_private(&self, cell: &Option<Access>) -> bool {
        cell.as_ref().is_some_and(|cell| self.private.contains(&cell.array))
    }

    fn carries(&self, group: &Group, level: usize) -> bool {
        group.dependences.iter().filter(|dependence| !self.private.contains(&dependence.array)).any(|dependence| {
            let [from, to] = [dependence.from, dependence.to].map(|id| &group.piece(id).time);
            let distance = |level: usize| to[2 * level + 1].substitute(&second) - from[2 * level + 1].clone();
            let outer = (0..level).map(|outer| distance(outer).equals(0));
            both_feasible(&dependence.cond, Cond::all(outer.chain([distance(level).at_least(1)])))
        })
    }

    /// Whether the general strategy would do worse: it would run the deepest statements one instance at a time because
    /// they feed each other, or would store each sum after every short row of a window.
    fn suits(&self, group: &Group) -> bool {
        let context = self.context;
        // A piece's time has a position and a counter for each loop, and then one more position.
        let loops_around = |time: &[Index]| time.len() / 2;
        let depth = group.pieces.iter().map(|piece| loops_around(&piece.time)).max().unwrap_or(0);
        let deepest = || group.pieces.iter().filter(|piece| loops_around(&piece.time) == depth);
        let trip_count = |piece: &Piece, depth: usize| piece.extent(context, &piece.time[2 * depth - 1]);
        let is_long = deepest().all(|piece| trip_count(piece, self.loops.len()) >= 2 * self.lanes().width as i64);
        let reads = |from: &Piece, to: &Piece| {
            from.id != to.id
                && to
                    .statement
                    .loads()
                    .any(|load| Some(load.array) == from.statement.target.as_ref().map(|cell| cell.array))
        };
        let is_tangled = deepest().any(|a| deepest().any(|b| reads(a, b) && reads(b, a)));
        let placed = flatten(context.kernel);
        let mut loads = placed
            .iter()
            .filter(|placed| loops_around(&placed.time) == depth)
            .flat_map(|placed| placed.statement.loads());
        let is_window = depth >= self.loops.len() + 2
            && deepest().all(|piece| trip_count(piece, depth) <= self.machine.short_loop())
            && loads.all(|load| self.private.contains(&load.array) || context.stride(load, self.var()).abs() <= 1);
        is_long && deepest().all(|piece| self.is_private(&piece.statement.target)) && (is_tangled || is_window)
    }

    fn lanes(&self) -> Lanes {
        let placed = flatten(self.context.kernel);
        let depth = placed.iter().map(|placed| placed.names.len()).max().unwrap_or(0);
        let deepest = || placed.iter().filter(|placed| placed.names.len() == depth).map(|placed| placed.statement);
        let width = self.machine.lanes_for(deepest().flat_map(|statement| &statement.nodes));
        Lanes { var: self.lane, width, count: self.machine.vectors_in_lockstep(deepest().count()) }
    }

    /// Cycles for one strip of iterations to run the items. `vars` has typical values for the loops around them.
    fn cycles(&self, items: &[Item], lanes: Lanes, vars: &mut Vec<i64>, trip_count: f64) -> f64 {
        let each = |item: &Item| match item {
            Item::For(nest) => {
                let own_count = nest.range.len(vars).max(1) as f64;
                vars.push(nest.range.start.eval(vars));
                let cycles = self.cycles(&nest.body, lanes, vars, own_count);
                vars.pop();
                trip_count * cycles
            }
            Item::If(_, body) => self.cycles(body, lanes, vars, trip_count),
            Item::Do(statement) => {
                let block = Block { lanes: Some(Lanes { var: self.var(), ..lanes }), ..Block::default() };
                let steps = Steps { vars: &[vars.len() - 1], count: trip_count, is_chain: false };
                block.cycles(self.context, self.machine, statement, &steps)
            }
        };
        items.iter().map(each).sum()
    }

    /// `is_ordered` says that an outer loop carries a dependence, so that threads must meet after each iteration.
    fn nest(&mut self, is_ordered: bool) -> Vec<Node> {
        let (lanes, own, task) = (self.lanes(), self.loops[self.loops.len() - 1], self.context.new_var());
        let mut sizes = self.context.typical.to_vec();
        sizes.resize(self.var() + 1, 0);
        let strip_cycles = self.cycles(&own.body, lanes, &mut sizes, 1.0);
        let step = (self.machine.least_task_cycles() / strip_cycles).ceil().max(1.0) as i64 * lanes.iterations();
        let len = Index::least([step.into(), own.range.end.clone() - Index::var(task)]);
        // Whole strips, then whole vectors, then what is left.
        let (mut body, mut done) = (vec![Node::Let { var: self.lane, value: 0.into() }], Index::default());
        for lanes in [Some(lanes), Some(Lanes { count: 1, ..lanes }), None] {
            let step = lanes.map_or(1, Lanes::iterations);
            let span =
                Span { var: self.start, first: Index::var(task) + done, last: Index::var(task) + len.clone() - step };
            body.push(Node::Loop { span, step, body: self.iteration(lanes) });
            done = len.clone().floor_div(step) * step;
        }
        let span = |var: usize, range: &Range| Span { var, first: range.start.clone(), last: range.end.clone() - 1 };
        let mut body = vec![Node::Loop { span: span(task, &own.range), step, body: vec![Node::Task(body)] }];
        body.extend(is_ordered.then_some(Node::Barrier));
        let outer = (self.context.kernel.sizes.len()..self.var()).zip(&self.loops).rev();
        outer.fold(body, |body, (var, nest)| vec![Node::Loop { span: span(var, &nest.range), step: 1, body }])
    }

    /// Each private temporary becomes a panel with a cell for each lane, which the engine keeps in registers.
    fn iteration(&mut self, lanes: Option<Lanes>) -> Vec<Node> {
        let kernel = self.context.kernel;
        let first = kernel.arrays.len() + self.panels.len();
        for array in &self.private {
            let dims = vec![Range { start: 0.into(), end: lanes.map_or(1, Lanes::iterations).into() }];
            self.panels.push(Array {
                name: format!("lanes{}", self.panels.len()),
                dims,
                ..kernel.arrays[*array].clone()
            });
        }
        let mut placed = flatten(kernel).into_iter();
        let mut next = || {
            let placed = placed.next().expect("each statement has its place");
            let moved = |index: &Index| index.replace(self.var(), &(Index::var(self.start) + Index::var(self.lane)));
            let mut statement = placed.statement.clone();
            statement.rewrite(&moved);
            let is_written = |array: usize| {
                kernel.body[0]
                    .statements()
                    .iter()
                    .any(|own| own.target.as_ref().is_some_and(|cell| cell.array == array))
            };
            let volatile = (0..statement.nodes.len())
                .filter(|id| matches!(&statement.nodes[*id].value, Value::Load(access) if is_written(access.array)))
                .collect();
            for access in statement.accesses_mut() {
                if let Some(at) = self.private.iter().position(|array| *array == access.array) {
                    *access = Access { array: first + at, subscripts: vec![Index::var(self.lane)] };
                }
            }
            Work { volatile, ..Work::independent(statement, placed.time.iter().map(moved).collect()) }
        };
        in_lockstep(&self.loops[self.loops.len() - 1].body, self.var() + 1, lanes, &mut next)
    }
}

fn in_lockstep(items: &[Item], var: usize, lanes: Option<Lanes>, next: &mut dyn FnMut() -> Work) -> Vec<Node> {
    let mut nodes = Vec::new();
    for item in items {
        match (item, nodes.last_mut()) {
            (Item::For(Loop { range, body, .. }), _) => {
                let span = Span { var, first: range.start.clone(), last: range.end.clone() - 1 };
                nodes.push(Node::Loop { span, step: 1, body: in_lockstep(body, var + 1, lanes, next) });
            }
            (Item::If(cond, body), _) => {
                nodes.push(Node::If { cond: cond.clone(), body: in_lockstep(body, var, lanes, next) })
            }
            (Item::Do(_), Some(Node::Lockstep { works, .. })) => works.push(next()),
            (Item::Do(_), _) => nodes.push(Node::Lockstep { works: vec![next()], lanes }),
        }
    }
    nodes
}
