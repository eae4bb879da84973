//! Chooses how one statement's innermost loops use registers: which is the vector, which is unrolled into rows, and
//! which runs inside the block. Every legal choice is priced by the model of blocks.

use super::plan::{Leaf, Plan, Shape};
use crate::analysis::solver::both_feasible;
use crate::analysis::{Binding, Group, Hazard, OWN, Piece, second};
use crate::context::Context;
use crate::cost::{Block, Steps, is_clearly_cheaper, varies_with};
use crate::machine::Machine;
use crate::tree::{Lanes, Rows};
use outboard_ir::{Access, Cond, Index, Value};
use std::collections::{HashMap, HashSet};

/// A dependence of the statement on itself.
struct SelfDependence {
    hazard: Hazard,
    cond: Cond,
}

/// A statement whose dimensions may be nested in any order.
struct Nest<'a> {
    context: &'a Context<'a>,
    machine: &'a Machine,
    piece: Piece,
    vars: Vec<usize>,
    extents: HashMap<usize, i64>,
    /// How far the later instance of a dependence is ahead, along each of `vars`.
    distances: Vec<Index>,
    dependences: Vec<SelfDependence>,
    /// The answers of [`Nest::links`] so far.
    known: HashMap<(usize, Vec<usize>), bool>,
}

/// The loop that has each role in a block.
#[derive(Clone, Copy)]
struct Roles {
    rows: Option<usize>,
    lanes: Option<usize>,
    inner: Option<usize>,
}

impl Roles {
    fn vars(self) -> Vec<usize> {
        [self.lanes, self.inner, self.rows].into_iter().flatten().collect()
    }
}

/// The leaf for a cycle of one statement, if no dependence runs backwards along any of its dimensions.
pub fn leaf(context: &Context, machine: &Machine, group: &Group) -> Option<Plan> {
    let [piece] = &group.pieces[..] else { return None };
    let mut basis = Vec::new();
    let mut probe = piece.clone();
    probe.rows.extend(piece.free.iter().map(|own| Index::var(*own)));
    for (n, row) in probe.rows.clone().into_iter().enumerate() {
        if let Some(binding @ Binding::Replace(..)) = Binding::of(&probe.rows[n], OWN - 1 - n, &probe.free) {
            probe.bind(&binding);
            basis.push(row);
        }
    }
    if !probe.free.is_empty() || !basis.iter().all(|row| group.runs_forwards(&vec![row.clone()])) {
        return None;
    }
    let mut nest = Nest::new(context, machine, group, &basis)?;
    // Where every loop carries a dependence of its own, the points of a diagonal are independent.
    if let [.., before, last] = &mut basis[..]
        && nest.vars.clone().into_iter().all(|var| nest.depends_along(&[var]))
    {
        *last = last.clone() + before.clone();
        nest = Nest::new(context, machine, group, &basis).unwrap_or(nest);
    }
    let (instance_cycles, shape) = nest.best();
    let own = shape.vars();
    let leaf = Plan::Leaf(Box::new(Leaf { piece: nest.piece, shape, instance_cycles, cycles: instance_cycles }));
    let outer = nest.vars.into_iter().filter(|var| !own.contains(var));
    Some(outer.rev().fold(leaf, |body, var| Plan::Loop { var, body: vec![body] }))
}

impl<'a> Nest<'a> {
    fn new(context: &'a Context, machine: &'a Machine, group: &Group, basis: &[Index]) -> Option<Nest<'a>> {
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
        let distances = basis.iter().map(|row| row.substitute(&second) - row.clone()).collect();
        let own = group.dependences.iter().map(|dep| SelfDependence { hazard: dep.hazard, cond: dep.cond.clone() });
        let dependences = own.collect();
        Some(Nest { context, machine, piece, vars, extents, distances, dependences, known: HashMap::new() })
    }

    /// That two instances differ in `moving` only.
    fn differ_only_in(&self, moving: &[usize]) -> Cond {
        let still = self.vars.iter().zip(&self.distances).filter(|(var, _)| !moving.contains(var));
        Cond::all(still.map(|(_, distance)| distance.clone().equals(0)))
    }

    /// Whether a dependence links instances that differ in `moving` only.
    fn links(&mut self, dependence: usize, moving: &[usize]) -> bool {
        let mut sorted = moving.to_vec();
        sorted.sort_unstable();
        let question = (dependence, sorted);
        if let Some(answer) = self.known.get(&question) {
            return *answer;
        }
        let answer = both_feasible(&self.dependences[dependence].cond, self.differ_only_in(moving));
        self.known.insert(question, answer);
        answer
    }

    fn depends_along(&mut self, moving: &[usize]) -> bool {
        (0..self.dependences.len()).any(|dependence| self.links(dependence, moving))
    }

    /// The cycles per instance of the cheapest shape, and that shape.
    fn best(&mut self) -> (f64, Shape) {
        let usable = |var: &usize| !self.piece.residue.iter().any(|cond| cond.any_var(&|other| other == *var));
        let choices: Vec<Option<usize>> =
            self.vars.iter().rev().copied().filter(usable).map(Some).chain([None]).collect();
        let mut candidates = Vec::new();
        for &lanes in &choices {
            for &inner in choices.iter().filter(|inner| lanes.is_some() || inner.is_some()) {
                candidates.extend(choices.iter().rev().map(|&rows| Roles { rows, lanes, inner }));
            }
        }
        let mut best: Option<(f64, Shape)> = None;
        for roles in candidates {
            let are_distinct = roles.vars().iter().collect::<HashSet<_>>().len() == roles.vars().len();
            if are_distinct
                && !roles.lanes.is_some_and(|var| self.depends_along(&[var]))
                && let Some(shape) = self.shape(roles)
            {
                let cycles = self.instance_cycles(&shape);
                if best.as_ref().is_none_or(|(least, _)| is_clearly_cheaper(cycles, *least)) {
                    best = Some((cycles, shape));
                }
            }
        }
        // A statement with no loop of its own takes about a cycle for each node.
        best.unwrap_or((self.piece.statement.nodes.len() as f64, Shape::default()))
    }

    /// `None` if the loops are too short for these roles, or their bounds do not allow them.
    fn shape(&mut self, roles: Roles) -> Option<Shape> {
        let mut block = self.values_in_registers(roles);
        let statement = &self.piece.statement;
        let [by_row, by_lane, by_step] = [roles.rows, roles.lanes, roles.inner].map(|var| varies_with(statement, var));
        let is_load = |id: &usize| matches!(statement.nodes[*id].value, Value::Load(_));
        // Vectors that each step loads once, for all rows.
        let shared =
            (0..by_row.len()).filter(is_load).filter(|id| by_lane[*id] && by_step[*id] && !by_row[*id]).count();
        let in_vectors = statement.nodes.iter().enumerate().filter(|(id, _)| by_lane[*id] || *id == statement.value);
        let width = self.machine.lanes_for(in_vectors.map(|(_, node)| node));

        let (rows, vectors) = self.wanted_size(roles, block.accumulates, shared)?;
        let fitting = |var: usize, unit: usize, wanted: usize| wanted.min(self.extents[&var] as usize / unit);
        block.rows = roles.rows.map(|var| Rows { var, count: fitting(var, 1, rows) });
        let count = |var: usize| if roles.inner.is_some() { fitting(var, width, vectors) } else { 1 };
        block.lanes = roles.lanes.map(|var| Lanes { var, width, count: count(var) });
        if block.rows.is_some_and(|rows| rows.count < 2) || block.lanes.is_some_and(|lanes| lanes.count == 0) {
            return None;
        }

        let (Some(lanes), Some(inner)) = (roles.lanes, roles.inner) else {
            return Some(Shape { block, inner: roles.inner, streams: false });
        };
        block.packs = block.rows.is_some_and(|rows| {
            let reuses = self.extents[&rows.var] / rows.count as i64;
            shared > 0 && self.machine.is_worth_packing(reuses, self.extents[&inner]) && self.has_exact_shadows(roles)
        });
        let walks_down = |access: &Access| {
            self.context.stride(access, lanes).abs() == 1
                && self.machine.starts_a_stream(self.context.stride(access, inner))
        };
        let streams = !block.packs && statement.loads().chain(&statement.target).any(walks_down);
        Some(Shape { block, inner: roles.inner, streams })
    }

    /// A block without its size yet, which says what may stay in registers and what must be loaded afresh.
    fn values_in_registers(&mut self, roles: Roles) -> Block {
        let mut block = Block::default();
        for dependence in 0..self.dependences.len() {
            if let Hazard::Flow(node) = self.dependences[dependence].hazard
                && self.links(dependence, &roles.vars())
            {
                block.volatile.push(node);
            }
        }
        let statement = &self.piece.statement;
        let (Some(inner), Some(cell)) = (roles.inner, &statement.target) else { return block };
        if statement.when.is_some() && cell.uses(inner) || self.overwrites_a_neighbour(roles) {
            return block;
        }
        let previous = Value::Load(cell.replace(inner, &(Index::var(inner) - 1)));
        block.carried = (0..statement.nodes.len()).filter(|id| statement.nodes[*id].value == previous).collect();
        block.accumulates = !cell.uses(inner) && block.volatile.iter().all(|node| block.carried.contains(node));
        if !block.accumulates && statement.when.is_some() {
            block.carried.clear();
        }
        block
    }

    /// Whether one row or lane of a block stores to a cell that another has stored to.
    fn overwrites_a_neighbour(&self, roles: Roles) -> bool {
        let sides = self.vars.iter().zip(&self.distances);
        let sides = sides.filter(|(var, _)| [roles.rows, roles.lanes].contains(&Some(**var)));
        let across = sides.fold(Index::default(), |sum, (_, distance)| sum + distance.clone());
        let are_neighbours = Cond::all([self.differ_only_in(&roles.vars()), across.at_least(1)]);
        let mut overwrites = self.dependences.iter().filter(|dependence| dependence.hazard == Hazard::Overwrite);
        overwrites.any(|dependence| both_feasible(&dependence.cond, are_neighbours.clone()))
    }

    /// Packing runs over a projection of the domain, which is exact only if these variables have factors of one.
    fn has_exact_shadows(&self, roles: Roles) -> bool {
        let vars = roles.vars();
        self.piece.constraints.iter().all(|cond| match cond {
            Cond::NonNegative(index) => vars.iter().all(|var| index.factor(*var).abs() <= 1),
            _ => !cond.any_var(&|var| vars.contains(&var)),
        })
    }

    /// The rows and the vectors of a block, if its loops are long enough.
    fn wanted_size(&self, roles: Roles, accumulates: bool, shared: usize) -> Option<(usize, usize)> {
        let (machine, statement) = (self.machine, &self.piece.statement);
        // A block takes at least half of the copies that it wants, however long the statement is.
        let copies = |wanted: usize| machine.copies_that_fit(statement, wanted).max(wanted / 2);
        let Some(lanes) = roles.lanes else { return Some((copies(machine.scalars_in_flight()), 1)) };
        let in_flight = machine.vectors_in_flight();
        Some(match (roles.rows, roles.inner) {
            (rows, None) => {
                // All rows of a sweep have the same range of lanes.
                let ties = |cond: &Cond| cond.any_var(&|var| Some(var) == rows) && cond.any_var(&|var| var == lanes);
                if self.piece.constraints.iter().any(ties) {
                    return None;
                }
                (copies(in_flight), 1)
            }
            (Some(_), Some(_)) if accumulates => {
                let vectors = machine.accumulator_vectors();
                (machine.accumulator_rows(vectors, shared).max(2), vectors)
            }
            (Some(_), Some(_)) => (2, in_flight / 2),
            (None, Some(inner)) => {
                // Loading lanes one by one keeps the core busy enough.
                let gathers = |load: &Access| load.uses(inner) && self.context.stride(load, lanes).abs() > 1;
                (1, if statement.loads().any(gathers) { 1 } else { in_flight })
            }
        })
    }

    fn instance_cycles(&mut self, shape: &Shape) -> f64 {
        let Block { rows, lanes, .. } = shape.block;
        let var = shape.inner.or(lanes.map(|lanes| lanes.var)).expect("a shape has an inner loop or lanes");
        let is_chain = shape.inner.is_some() && self.depends_along(&[var]);
        let costs = &self.machine.costs;
        let longest = if shape.streams { costs.prefetch_streams } else { costs.longest_panel };
        let len = self.extents[&var].min(longest) as f64;
        let width = lanes.map_or(1, |lanes| lanes.width) as f64;
        let count = if shape.inner.is_some() { len } else { (len / width).ceil() };
        let steps = Steps { vars: &[var], count, is_chain };
        let cycles = shape.block.cycles(self.context, self.machine, &self.piece.statement, &steps);

        let edge = |var: usize, unit: i64| (self.extents[&var] % unit) as f64 / self.extents[&var] as f64;
        let mut in_edges = rows.map_or(0.0, |rows| edge(rows.var, rows.count as i64));
        // A sweep's last vector is only partly used, where a block leaves such lanes to its edge.
        let mut used = 1.0;
        match (lanes, shape.inner) {
            (Some(lanes), Some(_)) => in_edges += edge(lanes.var, lanes.iterations()),
            (Some(lanes), None) => used = (self.extents[&lanes.var] as f64 / (count * width)).min(1.0),
            (None, _) => {}
        }
        cycles * (1.0 + costs.edge_penalty * in_edges) / (used * count * shape.block.instances() as f64)
    }
}
