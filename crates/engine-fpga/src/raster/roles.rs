//! Decides which loops become the rows and the columns of the raster, and which are unrolled into parallel hardware.

use super::geometry::{COLUMNS, ROWS};
use crate::obstacle::Obstacle;
use outboard_ir::{Access, Atom, Index, Item, Op, Statement, Value};
use petgraph::unionfind::UnionFind;
use std::collections::{BTreeMap, BTreeSet};

// Each of these multiplies the area of a loop's body. They are judgements of what the boards have room for.
const MAX_UNROLLED: i64 = 32;
/// A matrix-vector product with up to this many results computes them all at once.
const MAX_PARALLEL_SUMS: i64 = 16;
const MAX_LANES: f64 = 16.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// `lanes` iterations share one step along the axis.
    Axis {
        axis: usize,
        lanes: i64,
    },
    Unrolled,
}

/// The change for one step of `var`. Of the pieces of a piecewise index, the steepest counts.
pub fn slope(index: &Index, var: usize) -> f64 {
    let steepest = |list: &mut dyn Iterator<Item = &Index>| list.map(|own| slope(own, var).abs()).fold(0.0, f64::max);
    let of_atom = |atom: &Atom| match atom {
        Atom::Var(own) => f64::from(*own == var),
        Atom::Floor(inner, divisor) => slope(inner, var) / *divisor as f64,
        Atom::Min(list) | Atom::Max(list) => steepest(&mut list.iter()),
        Atom::If(_, yes, no) => steepest(&mut [yes, no].into_iter()),
    };
    index.terms().iter().map(|(atom, factor)| of_atom(atom) * *factor as f64).sum()
}

struct Counter<'a> {
    name: &'a str,
    trips: i64,
    is_outermost: bool,
}

/// A loop that moves a subscript.
#[derive(Clone, Copy)]
struct Mover {
    number: usize,
    slope: f64,
}

/// An access, and the numbers of the loops around it.
struct Use<'a> {
    around: &'a [usize],
    access: &'a Access,
    is_store: bool,
}

/// Loops are numbered in the order of the text.
#[derive(Default)]
struct Survey<'a> {
    loops: Vec<Counter<'a>>,
    /// Each with the loops around it.
    statements: Vec<(Vec<usize>, &'a Statement)>,
}

/// Loops that run along the same dimension of a written array, and so must have the same role.
#[derive(Clone, Default)]
struct Class {
    trips: i64,
    /// Its subscripts have a window's offsets added, or it is such an offset.
    leads: bool,
    follows: bool,
    is_stored: bool,
    /// Positive if it mostly runs along the last dimension.
    votes: i64,
    neighbours: BTreeSet<usize>,
    /// The classes that are summed over, where it numbers the results of a matrix-vector product.
    sums_over: Vec<usize>,
}

impl<'a> Survey<'a> {
    fn visit(&mut self, items: &'a [Item], around: &[usize], corners: &[Vec<i64>; 2]) {
        for item in items {
            match item {
                Item::For(nest) => {
                    let trips = nest.range.len(&corners[0]).max(nest.range.len(&corners[1]));
                    let ends = [nest.range.start.eval(&corners[0]), nest.range.end.eval(&corners[1]) - 1];
                    let around = [around, &[self.loops.len()]].concat();
                    self.loops.push(Counter { name: &nest.name, trips, is_outermost: around.len() == 1 });
                    self.visit(&nest.body, &around, &[0, 1].map(|at| [&corners[at][..], &[ends[at]]].concat()));
                }
                Item::If(_, body) => self.visit(body, around, corners),
                Item::Do(statement) if statement.target.is_some() => self.statements.push((around.into(), statement)),
                Item::Do(_) => {}
            }
        }
    }

    /// The one that leads comes first.
    fn movers(&self, around: &[usize], subscript: &Index) -> Vec<Mover> {
        let all =
            around.iter().enumerate().map(|(var, own)| Mover { number: *own, slope: slope(subscript, var).abs() });
        let mut movers: Vec<_> = all.filter(|mover| mover.slope > 0.0).collect();
        let trips = |mover: &Mover| self.loops[mover.number].trips;
        movers.sort_by(|a, b| b.slope.total_cmp(&a.slope).then(trips(b).cmp(&trips(a))));
        movers
    }

    fn accesses(&self) -> impl Iterator<Item = Use<'_>> {
        self.statements.iter().flat_map(|(around, statement)| {
            let loads = statement.loads().map(|access| Use { around, access, is_store: false });
            loads.chain(statement.target.iter().map(|access| Use { around, access, is_store: true }))
        })
    }

    /// For each dimension of a written array, the loops that lead along it.
    fn ties(&self) -> Vec<Vec<Mover>> {
        let written: BTreeSet<usize> = self.accesses().filter(|own| own.is_store).map(|own| own.access.array).collect();
        let mut ties: BTreeMap<_, Vec<Mover>> = BTreeMap::new();
        for Use { around, access, .. } in self.accesses().filter(|own| written.contains(&own.access.array)) {
            for (dim, subscript) in access.subscripts.iter().enumerate() {
                ties.entry((access.array, dim)).or_default().extend(self.movers(around, subscript).first());
            }
        }
        ties.into_values().collect()
    }

    fn classes(&self, class_of: &[usize]) -> Vec<Class> {
        let mut classes = vec![Class::default(); class_of.len()];
        for (own, class) in self.loops.iter().zip(class_of) {
            classes[*class].trips = classes[*class].trips.max(own.trips);
        }
        for Use { around, access, is_store } in self.accesses() {
            for (from_end, subscript) in access.subscripts.iter().rev().enumerate() {
                let movers = self.movers(around, subscript);
                for (rank, mover) in movers.iter().enumerate() {
                    let class = &mut classes[class_of[mover.number]];
                    class.leads |= rank == 0 && movers.len() > 1;
                    class.follows |= rank > 0;
                    class.is_stored |= is_store;
                    class.votes += i64::from(access.subscripts.len() > 1) * if from_end == 0 { 1 } else { -1 };
                }
            }
        }
        for (around, statement) in &self.statements {
            let multiplies = statement
                .nodes
                .iter()
                .any(|node| matches!(node.value, Value::Op(Op::Mul | Op::Fma | Op::Fms | Op::Fnma | Op::Fnms)));
            let is_stored = |var: usize| statement.target.iter().any(|target| target.uses(var));
            for (var, own) in around.iter().enumerate() {
                let others = around.iter().filter(|other| *other != own).map(|other| class_of[*other]);
                classes[class_of[*own]].neighbours.extend(others.clone());
                let has_vector = || statement.loads().any(|load| load.uses(1 - var) && !load.uses(var));
                if multiplies && around.len() == 2 && is_stored(var) && !is_stored(1 - var) && has_vector() {
                    classes[class_of[*own]].sums_over.extend(others);
                }
            }
        }
        classes
    }
}

/// Gives each class an axis that its neighbours leave free, the most deserving first.
fn axes(classes: &[Class]) -> Vec<Option<usize>> {
    let is_few_sums = |class: &Class| !class.sums_over.is_empty() && class.trips <= MAX_PARALLEL_SUMS;
    let mut order: Vec<usize> = (0..classes.len()).collect();
    order.sort_by_key(|at| match &classes[*at] {
        class if is_few_sums(class) => (true, false, false, 0),
        class => (false, !class.leads, !class.is_stored, -class.trips),
    });
    let mut axes = vec![None; classes.len()];
    for at in order {
        let class = &classes[at];
        let is_parallel = class.trips <= 1
            || class.follows && class.trips <= MAX_UNROLLED
            || is_few_sums(class) && class.sums_over.iter().any(|other| axes[*other].is_some());
        let is_free = |axis: &usize| class.neighbours.iter().all(|other| *other != at && axes[*other] != Some(*axis));
        let wishes = if class.votes < 0 { [ROWS, COLUMNS] } else { [COLUMNS, ROWS] };
        axes[at] = wishes.into_iter().find(is_free).filter(|_| !is_parallel);
    }
    axes
}

/// How many iterations each loop needs in one step, for all loops along a dimension to cross it at one speed.
fn lanes(ties: &[Vec<Mover>], class_of: &[usize]) -> Vec<Option<i64>> {
    let mut rates: Vec<Option<f64>> = (0..class_of.len()).map(|at| (class_of[at] == at).then_some(1.0)).collect();
    let next = |rates: &[Option<f64>]| {
        ties.iter().find_map(|tie| {
            let speed = tie.iter().find_map(|mover| Some(rates[mover.number]? * mover.slope))?;
            tie.iter().find(|mover| rates[mover.number].is_none()).map(|mover| (mover.number, speed / mover.slope))
        })
    };
    while let Some((own, rate)) = next(&rates) {
        rates[own] = Some(rate);
    }
    let of_loop = |own: usize| {
        let peers = || (0..rates.len()).filter(|other| class_of[*other] == class_of[own]).filter_map(|at| rates[at]);
        let is_whole = |lanes: f64| (lanes - lanes.round()).abs() < 1e-9 && (0.5..MAX_LANES + 0.5).contains(&lanes);
        let scale = (1..=MAX_LANES as u32).map(f64::from).find(|scale| peers().all(|rate| is_whole(rate * scale)))?;
        Some((rates[own]? * scale).round() as i64)
    };
    (0..rates.len()).map(of_loop).collect()
}

/// The role of each loop, in the order of the text.
pub fn roles(items: &[Item]) -> Result<Vec<Role>, Obstacle> {
    let mut survey = Survey::default();
    survey.visit(items, &[], &Default::default());
    let (ties, mut sets) = (survey.ties(), UnionFind::new(survey.loops.len()));
    ties.iter().flat_map(|tie| tie.windows(2)).for_each(|pair| _ = sets.union(pair[0].number, pair[1].number));
    let class_of = sets.into_labeling();
    let classes = survey.classes(&class_of);
    let (axes, lanes) = (axes(&classes), lanes(&ties, &class_of));
    let role = |(at, own): (usize, &Counter)| {
        let is_time = own.is_outermost && own.trips > 1 && !classes[class_of[at]].is_stored;
        match axes[class_of[at]].zip(lanes[at]) {
            Some((axis, lanes)) => Ok(Role::Axis { axis, lanes }),
            None if own.trips <= MAX_UNROLLED && !is_time => Ok(Role::Unrolled),
            None => Err(Obstacle::LoopFitsNoAxis { counter: own.name.into() }),
        }
    };
    survey.loops.iter().enumerate().map(role).collect()
}
