//! Runs a schedule with all the freedom that it gives an engine: threads advance in a random order, and the lanes of
//! a vector all load before any of them stores.

use fastrand::Rng;
use outboard_ir::{Access, Array, Kernel, NodeId, Statement, Value};
use outboard_schedule::{Lanes, Node, Rows, Schedule, Span, Work, grid};
use std::collections::{HashSet, VecDeque};

/// The cells of each array, in dense order.
pub type Cells = Vec<Vec<u64>>;

/// Where a cell is: its array, and its position there.
type Address = (usize, usize);

struct Memory<'a> {
    arrays: Vec<&'a Array>,
    cells: Cells,
    /// What the current block or sweep has stored.
    stored: HashSet<Address>,
}

impl Memory<'_> {
    fn address(&self, access: &Access, vars: &[i64]) -> Address {
        let array = self.arrays[access.array];
        let position = array.dims.iter().zip(&access.subscripts).fold(0, |position, (dim, subscript)| {
            let (offset, len) = (subscript.eval(vars) - dim.start.eval(vars), dim.len(vars));
            assert!((0..len).contains(&offset), "a subscript leaves `{}`", array.name);
            position * len + offset
        });
        (access.array, position as usize)
    }

    /// The statement's value, and whether it is to be stored.
    fn compute(&self, statement: &Statement, vars: &[i64], load: &dyn Fn(NodeId, Address) -> u64) -> (u64, bool) {
        let mut values: Vec<u64> = Vec::new();
        for (id, node) in statement.nodes.iter().enumerate() {
            let args: Vec<u64> = node.args.iter().map(|arg| values[*arg]).collect();
            values.push(match &node.value {
                Value::Constant(bits) => *bits,
                Value::Load(access) => load(id, self.address(access, vars)),
                Value::Op(op) => op.eval(statement.nodes[node.args[args.len() - 1]].ty, node.ty, &args),
                other => panic!("the tests' kernels have no {other:?}"),
            });
        }
        (values[statement.value], statement.when.is_none_or(|when| values[when] != 0))
    }

    fn read(&self, (array, position): Address) -> u64 {
        self.cells[array][position]
    }

    fn store(&mut self, statement: &Statement, vars: &[i64], (value, is_stored): (u64, bool)) {
        if let Some(target) = statement.target.as_ref().filter(|_| is_stored) {
            let (array, position) = self.address(target, vars);
            self.cells[array][position] = value;
            self.stored.insert((array, position));
        }
    }

    /// One vector, with the variables of each of its lanes.
    fn vector(&mut self, work: &Work, lanes: &[Vec<i64>]) {
        let load = |id: NodeId, address: Address| {
            let may_be_early = !work.volatile.contains(&id) && !work.carried.contains(&id);
            assert!(!may_be_early || !self.stored.contains(&address), "a load that may be done early sees a store");
            self.read(address)
        };
        let results: Vec<_> = lanes.iter().map(|vars| self.compute(&work.statement, vars, &load)).collect();
        // No order is promised among the lanes' stores.
        lanes.iter().zip(results).rev().for_each(|(vars, result)| self.store(&work.statement, vars, result));
    }

    fn fold(&mut self, [start, step, finish]: &[Work; 3], terms: &[Span], vars: &[i64]) {
        let stage = |work: &Work, vars: &[i64], register: u64| {
            let load = |id: NodeId, address| if work.carried.contains(&id) { register } else { self.read(address) };
            self.compute(&work.statement, vars, &load)
        };
        let (mut register, _) = stage(start, vars, 0);
        for vars in points(terms, vars) {
            (register, _) = stage(step, &vars, register);
        }
        let result = stage(finish, vars, register);
        self.store(&finish.statement, vars, result);
    }

    fn run(&mut self, node: &Node, vars: &[i64]) {
        self.stored.clear();
        match node {
            Node::Block { work, rows, lanes, inner } => {
                for vars in points(inner.as_slice(), vars) {
                    vectors(*rows, *lanes, &vars).iter().for_each(|vector| self.vector(work, vector));
                }
            }
            Node::Fold { stages, rows, lanes, terms } => {
                vectors(*rows, *lanes, vars).iter().flatten().for_each(|vars| self.fold(stages, terms, vars));
            }
            Node::Lockstep { works, lanes } => {
                for vector in vectors(None, *lanes, vars) {
                    works.iter().for_each(|work| self.vector(work, &vector));
                }
            }
            Node::Sweep { work, rows, span, width } => {
                for part in points(std::slice::from_ref(span), vars).chunks(*width) {
                    let lanes = Lanes { var: span.var, width: part.len(), count: 1 };
                    vectors(*rows, Some(lanes), &part[0]).iter().for_each(|vector| self.vector(work, vector));
                }
            }
            _ => unreachable!("only statements are run"),
        }
    }
}

fn with(vars: &[i64], var: usize, value: i64) -> Vec<i64> {
    let mut vars = vars.to_vec();
    vars.resize(vars.len().max(var + 1), 0);
    vars[var] = value;
    vars
}

fn values(span: &Span, vars: &[i64]) -> std::ops::RangeInclusive<i64> {
    span.first.eval(vars)..=span.last.eval(vars)
}

/// The variables in each iteration of nested loops.
fn points(spans: &[Span], vars: &[i64]) -> Vec<Vec<i64>> {
    let [span, inner @ ..] = spans else { return vec![vars.to_vec()] };
    values(span, vars).flat_map(|value| points(inner, &with(vars, span.var, value))).collect()
}

/// For each vector of a block in order, the variables of its lanes.
fn vectors(rows: Option<Rows>, lanes: Option<Lanes>, vars: &[i64]) -> Vec<Vec<Vec<i64>>> {
    let moved = |vars: &[i64], var: usize, by: usize| with(vars, var, vars[var] + by as i64);
    let mut all = Vec::new();
    for row in 0..rows.map_or(1, |rows| rows.count) {
        let vars = rows.map_or(vars.to_vec(), |rows| moved(vars, rows.var, row));
        let Some(Lanes { var, width, count }) = lanes else {
            all.push(vec![vars]);
            continue;
        };
        all.extend((0..count).map(|vector| (0..width).map(|lane| moved(&vars, var, vector * width + lane)).collect()));
    }
    all
}

enum Event<'a> {
    Run(&'a Node, Vec<i64>),
    Wait(i64),
    Post(i64),
}

/// What the threads do between two barriers. No loop depends on data, so it can be listed beforehand.
struct Phase<'a> {
    /// What each thread has to do itself.
    own: Vec<VecDeque<Event<'a>>>,
    tasks: Vec<VecDeque<Event<'a>>>,
}

#[derive(Clone, Copy)]
enum Owner {
    Everyone,
    Thread(usize),
    LatestTask,
}

struct Listing<'a> {
    phases: Vec<Phase<'a>>,
    threads: usize,
    vars: Vec<i64>,
}

impl<'a> Listing<'a> {
    fn new_phase(&mut self) {
        self.phases.push(Phase { own: (0..self.threads).map(|_| VecDeque::new()).collect(), tasks: Vec::new() });
    }

    fn add(&mut self, owner: Owner, event: Event<'a>) {
        let phase = self.phases.last_mut().unwrap();
        match owner {
            Owner::Everyone => panic!("every thread would run the same statement"),
            Owner::Thread(thread) => phase.own[thread].push_back(event),
            Owner::LatestTask => phase.tasks.last_mut().unwrap().push_back(event),
        }
    }

    fn list(&mut self, nodes: &'a [Node], owner: Owner) {
        for node in nodes {
            let step_of = |step: &Option<outboard_ir::Index>| step.as_ref().map_or(i64::MAX, |at| at.eval(&self.vars));
            match node {
                Node::Loop { span, step, body } | Node::Share { span, step, body } => {
                    let all: Vec<i64> = values(span, &self.vars).step_by(*step as usize).collect();
                    for (at, value) in all.iter().enumerate() {
                        self.vars[span.var] = *value;
                        let thread = Owner::Thread(at * self.threads / all.len());
                        self.list(body, if matches!(node, Node::Share { .. }) { thread } else { owner });
                    }
                }
                Node::Let { var, value } => self.vars[*var] = value.eval(&self.vars),
                Node::If { cond, body } if cond.eval(&self.vars) => self.list(body, owner),
                Node::If { .. } => {}
                Node::Alone(body) => self.list(body, Owner::Thread(0)),
                Node::Task(body) => {
                    self.phases.last_mut().unwrap().tasks.push(VecDeque::new());
                    self.list(body, Owner::LatestTask);
                }
                Node::Wait(step) => self.add(owner, Event::Wait(step_of(step))),
                Node::Post(step) => self.add(owner, Event::Post(step_of(step))),
                Node::Barrier => {
                    assert!(matches!(owner, Owner::Everyone), "not every thread would reach the barrier");
                    self.new_phase();
                }
                _ => self.add(owner, Event::Run(node, self.vars.clone())),
            }
        }
    }
}

/// `cells` has those of the schedule's arrays, which may be smaller than the kernel's.
pub fn run(schedule: &Schedule, sizes: &[i64], cells: Cells, threads: usize, random: &mut Rng) -> Cells {
    let mut listing = Listing { phases: Vec::new(), threads, vars: sizes.to_vec() };
    listing.vars.resize(schedule.vars, 0);
    listing.new_phase();
    listing.list(&schedule.body, Owner::Everyone);

    let arrays = schedule.arrays.iter().chain(&schedule.panels).collect();
    let mut memory = Memory { arrays, cells, stored: HashSet::new() };
    let blank: Cells = schedule.panels.iter().map(|panel| vec![0xbad; panel.cells(&[])]).collect();
    let mut panels = vec![blank; threads];
    for Phase { mut own, tasks } in listing.phases {
        let mut posted = vec![i64::MIN; tasks.len()];
        let mut unclaimed = tasks.into_iter().enumerate().peekable();
        let mut claimed = vec![0; threads];
        loop {
            let can_advance = |thread: &usize| match own[*thread].front() {
                Some(Event::Wait(step)) => claimed[*thread] == 0 || posted[claimed[*thread] - 1] >= *step,
                Some(_) => true,
                None => unclaimed.peek().is_some(),
            };
            let ready: Vec<usize> = (0..threads).filter(can_advance).collect();
            // The thread with the latest task is favoured, since it is the one that a missing wait would let ahead.
            let latest =
                ready.iter().copied().max_by_key(|thread| (own[*thread].is_empty(), claimed[*thread], *thread));
            let Some(thread) = (if random.u8(..8) > 0 { latest } else { random.choice(ready) }) else { break };
            match own[thread].pop_front() {
                Some(Event::Run(node, vars)) => {
                    memory.cells.append(&mut panels[thread]);
                    memory.run(node, &vars);
                    panels[thread] = memory.cells.split_off(schedule.arrays.len());
                }
                Some(Event::Post(step)) => posted[claimed[thread]] = step,
                Some(Event::Wait(_)) => {}
                None => {
                    let (number, events) = unclaimed.next().unwrap();
                    claimed[thread] = number;
                    own[thread] = events;
                }
            }
        }
        assert!(own.iter().all(VecDeque::is_empty), "the threads wait for each other for ever");
    }
    memory.cells
}

/// Runs the points of each launch in a random order.
pub fn run_grid(kernel: &Kernel, steps: &[grid::Step], sizes: &[i64], cells: Cells, random: &mut Rng) -> Cells {
    fn host(memory: &mut Memory, steps: &[grid::Step], vars: &[i64], random: &mut Rng) {
        for step in steps {
            match step {
                grid::Step::Repeat { span, body } => {
                    values(span, vars).for_each(|value| host(memory, body, &with(vars, span.var, value), random))
                }
                grid::Step::Stage(stage) => {
                    let mut all = points(&stage.axes, vars);
                    random.shuffle(&mut all);
                    all.iter().for_each(|vars| point(memory, &stage.body, vars));
                }
            }
        }
    }
    fn point(memory: &mut Memory, tasks: &[grid::Task], vars: &[i64]) {
        for task in tasks {
            match task {
                grid::Task::Loop { span, body } => {
                    values(span, vars).for_each(|value| point(memory, body, &with(vars, span.var, value)))
                }
                grid::Task::Do { cond, statement } if cond.eval(vars) => {
                    let result = memory.compute(statement, vars, &|_, address| memory.read(address));
                    memory.store(statement, vars, result);
                }
                grid::Task::Do { .. } => {}
            }
        }
    }
    let mut memory = Memory { arrays: kernel.arrays.iter().collect(), cells, stored: HashSet::new() };
    host(&mut memory, steps, sizes, random);
    memory.cells
}
