//! Decides the order of loops.
//!
//! Statements that do not depend on each other in a cycle get loops of their own. Each cycle's outer band is tiled
//! and shared between threads. Inside a tile, loops that carry a cycle go outermost until each statement is alone.

use crate::dependence::Dependence;
use crate::piece::{Binding, Piece};
use crate::shape::{self, Shape};
use crate::solver::is_feasible;
use crate::tiles::{self, Sharing, Tile};
use crate::{Target, band, sums};
use outboard_ir::{Cond, Index, Kernel};
use outboard_reason::ScheduleReason;
use petgraph::graphmap::DiGraphMap;
use std::cell::Cell;

pub struct Context<'a> {
    pub kernel: &'a Kernel,
    pub typical: &'a [i64],
    pub target: &'a Target,
    /// The affine part of what the kernel requires.
    pub known: Cond,
    next_var: Cell<usize>,
}

impl<'a> Context<'a> {
    pub fn new(kernel: &'a Kernel, typical: &'a [i64], target: &'a Target) -> Self {
        let known = Cond::all(kernel.requires.clone().conjuncts().into_iter().filter(Cond::is_affine_constraint));
        Context { kernel, typical, target, known, next_var: Cell::new(kernel.sizes.len()) }
    }

    pub fn new_var(&self) -> usize {
        self.next_var.replace(self.next_var.get() + 1)
    }
}

/// One index for each piece of a group.
pub type Row = Vec<Index>;

/// Pieces in their original order, and the dependences among them that no enclosing loop carries.
#[derive(Clone)]
pub struct Group {
    pub pieces: Vec<Piece>,
    pub dependences: Vec<Dependence>,
}

pub enum Plan {
    Loop {
        var: usize,
        body: Vec<Plan>,
    },
    Tiles {
        tiles: Vec<Tile>,
        sharing: Sharing,
        body: Vec<Plan>,
    },
    /// All of the piece's dimensions are loop variables, the innermost of them the shape's.
    Leaf {
        piece: Box<Piece>,
        shape: Shape,
        weight: f64,
    },
}

type Planned = Result<Vec<Plan>, ScheduleReason>;

impl Group {
    pub fn of(context: &Context) -> Result<Group, ScheduleReason> {
        let pieces = crate::piece::pieces(context)?;
        Ok(Group { dependences: crate::dependence::find(&pieces), pieces })
    }

    pub fn position(&self, id: usize) -> usize {
        self.pieces.partition_point(|piece| piece.id < id)
    }

    fn any_distance(&self, row: &Row, test: impl Fn(Index) -> Cond) -> bool {
        self.dependences.iter().any(|dep| dep.has(&row[self.position(dep.from)], &row[self.position(dep.to)], &test))
    }

    /// Whether the row has a dimension that no loop runs yet.
    pub fn is_open(&self, row: &Row) -> bool {
        self.pieces.iter().zip(row).any(|(piece, index)| piece.free.iter().any(|own| index.uses(*own)))
    }

    pub fn runs_forwards(&self, row: &Row) -> bool {
        !self.any_distance(row, |distance| distance.at_most(-1))
    }

    /// For a row that runs forwards.
    pub fn carries(&self, row: &Row) -> bool {
        self.any_distance(row, |distance| distance.at_least(1))
    }

    /// The strongly connected components, each after those it depends on.
    pub fn cycles(self) -> Vec<Group> {
        let mut graph = DiGraphMap::<usize, ()>::new();
        for piece in self.pieces.iter().rev() {
            graph.add_node(piece.id);
        }
        for dependence in &self.dependences {
            graph.add_edge(dependence.from, dependence.to, ());
        }
        let group = |ids: Vec<usize>| Group {
            pieces: self.pieces.iter().filter(|piece| ids.contains(&piece.id)).cloned().collect(),
            dependences: self
                .dependences
                .iter()
                .filter(|dep| ids.contains(&dep.from) && ids.contains(&dep.to))
                .cloned()
                .collect(),
        };
        petgraph::algo::tarjan_scc(&graph).into_iter().rev().map(group).collect()
    }

    /// The group within one iteration of a loop `var` over `row`.
    pub fn bound(&self, row: &Row, var: usize) -> Option<Group> {
        let bindings = self.pieces.iter().zip(row).map(|(piece, index)| Binding::of(index, var, &piece.free));
        let bindings: Vec<Binding> = bindings.collect::<Option<_>>()?;
        let mut group = self.clone();
        group.pieces.iter_mut().zip(&bindings).for_each(|(piece, binding)| piece.bind(binding));
        group.dependences.retain_mut(|dep| {
            dep.bind(&bindings[self.position(dep.from)], &bindings[self.position(dep.to)]);
            is_feasible(&dep.cond)
        });
        Some(group)
    }

    fn band_rows(&self) -> impl Iterator<Item = Row> {
        (0..self.pieces[0].rows.len()).map(|n| self.pieces.iter().map(|piece| piece.rows[n].clone()).collect())
    }
}

/// `repeats` says that a sequential loop is around the group.
pub fn outer(context: &Context, group: Group, repeats: bool) -> Planned {
    let mut plans = Vec::new();
    for mut cycle in group.cycles() {
        let mut rows = band::find(&cycle);
        let mut carrying: Vec<bool> = rows.iter().map(|row| cycle.carries(row)).collect();
        let goes_deeper = cycle.pieces.iter().any(|piece| piece.free.len() > 1);
        if carrying == [true] && goes_deeper {
            let var = context.new_var();
            let inside = cycle.bound(&rows[0], var).ok_or(ScheduleReason::NoOrderFound)?;
            plans.push(Plan::Loop { var, body: outer(context, inside, true)? });
            continue;
        }
        if carrying == [true] {
            (rows, carrying) = (Vec::new(), Vec::new());
        }
        for (at, piece) in cycle.pieces.iter_mut().enumerate() {
            piece.rows = rows.iter().map(|row| row[at].clone()).collect();
        }
        let instances: Vec<(usize, f64)> =
            cycle.pieces.iter().map(|piece| (piece.id, piece.instances(context))).collect();
        let mut body = inner(context, cycle)?;
        weigh(&mut body, &instances);
        plans.extend(tiles::tile(context, body, &carrying, repeats));
    }
    Ok(plans)
}

/// The loops of a group that one thread runs.
pub fn inner(context: &Context, group: Group) -> Planned {
    let mut plans = Vec::new();
    for cycle in group.cycles() {
        if let Some(leaf) = shape::leaf(context, &cycle) {
            plans.push(leaf);
            continue;
        }
        let var = context.new_var();
        let sequential = sequential_loop(&cycle, var).ok_or(ScheduleReason::NoOrderFound)?;
        let mut body = inner(context, sequential)?;
        // Many short sums, each of which needs the one before, can often advance side by side.
        if leaves(&mut body).iter().any(|(_, shape, _)| shape.lanes.is_none() && shape.accumulates)
            && let Some(Ok(mut other)) = sums::term_by_term(&cycle, var).map(|group| inner(context, group))
            && dearest(&mut other, &cycle) < dearest(&mut body, &cycle)
        {
            body = other;
        }
        plans.push(Plan::Loop { var, body });
    }
    Ok(plans)
}

/// The cycles per instance of the dearest of the deepest pieces.
fn dearest(plans: &mut [Plan], group: &Group) -> f64 {
    let depth = |id: usize| group.pieces[group.position(id)].free.len();
    let all = leaves(plans).into_iter().map(|(piece, _, weight)| (depth(piece.id), weight));
    all.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map_or(0.0, |dearest| dearest.1)
}

/// Turns each leaf's cycles per instance into its cycles in all.
fn weigh(plans: &mut [Plan], instances: &[(usize, f64)]) {
    for plan in plans {
        match plan {
            Plan::Loop { body, .. } | Plan::Tiles { body, .. } => weigh(body, instances),
            Plan::Leaf { piece, weight, .. } => {
                *weight *= instances.iter().find(|known| known.0 == piece.id).map_or(1.0, |known| known.1)
            }
        }
    }
}

/// The cycle inside a loop that carries some of it, and if possible all. Loops that carry nothing are left for the
/// leaves. The first level of the kernel's own order that carries anything is always legal.
fn sequential_loop(cycle: &Group, var: usize) -> Option<Group> {
    let inside = |row: Row| cycle.carries(&row).then(|| cycle.bound(&row, var)).flatten();
    let is_broken = |group: &Group| group.clone().cycles().len() == group.pieces.len();
    let mut choices: Vec<Group> = cycle.band_rows().filter_map(inside).collect();
    if choices.len() < 2 && !choices.iter().any(is_broken) {
        choices.extend(band::find(cycle).into_iter().filter_map(inside));
    }
    let best = choices.iter().position(is_broken).unwrap_or(0);
    choices
        .into_iter()
        .nth(best)
        .or_else(|| cycle.bound(&band::shared_levels(cycle).find(|row| cycle.carries(row))?, var))
}

/// Every leaf under `plans`, with its shape and weight.
pub fn leaves(plans: &mut [Plan]) -> Vec<(&mut Piece, &Shape, f64)> {
    let each = plans.iter_mut().flat_map(|plan| match plan {
        Plan::Loop { body, .. } | Plan::Tiles { body, .. } => leaves(body),
        Plan::Leaf { piece, shape, weight } => vec![(&mut **piece, &*shape, *weight)],
    });
    each.collect()
}
