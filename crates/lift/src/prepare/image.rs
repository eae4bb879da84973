//! Runs part of a statement once for each different set of operands that it has, and not once for each iteration.

use crate::symbolic::vars::gcd;
use outboard_ir::{Cond, Index, Item, Kernel, Loop, NodeId, Range, Statement, Value};
use outboard_isl::Set;
use outboard_poly::{Bounds, Placed};

pub struct Image {
    /// The sums of counters that the part depends on. Each becomes a loop.
    pub directions: Vec<Index>,
    /// Over the sizes and the new loops.
    points: Set,
    statement: Statement,
    /// The least box around the points, over the sizes.
    pub dims: Vec<Range>,
    /// How many of the statement's instances there are for each point, roughly.
    pub reuse: f64,
}

/// The counters' part of an index, as a multiple of a direction.
fn direction_of(index: &Index, sizes: usize, vars: usize) -> (Index, i64) {
    let factors: Vec<i64> = (0..vars).map(|var| if var < sizes { 0 } else { index.factor(var) }).collect();
    let sign = factors.iter().rev().find(|factor| **factor != 0).map_or(1, |last| last.signum());
    let unit = factors.iter().fold(0, |unit, factor| gcd(unit, *factor)).max(1) * sign;
    (Index::linear(&factors.iter().map(|factor| factor / unit).collect::<Vec<_>>(), 0), unit)
}

fn box_size(set: &Set, vars: std::ops::Range<usize>) -> f64 {
    vars.map(Index::var).map(|var| set.max(&var).zip(set.min(&var)).map_or(1.0, |(a, b)| (a - b + 1) as f64)).product()
}

/// Whether the nodes in `cone` give the same whenever they are computed.
pub fn is_pure(kernel: &Kernel, statement: &Statement, cone: &[bool]) -> bool {
    statement.nodes.iter().zip(cone).filter(|(_, inside)| **inside).all(|(node, _)| match &node.value {
        Value::Load(access) => !kernel.arrays[access.array].writable,
        value => !matches!(value, Value::Call(_)),
    })
}

impl Image {
    /// Of the node `root`, which must be pure. `None` if an index in it is not affine.
    pub fn of(kernel: &Kernel, placed: &Placed, root: NodeId, typical: &[i64]) -> Option<Image> {
        let (sizes, vars) = (kernel.sizes.len(), placed.names.len());
        let mut statement = Statement { value: root, target: None, when: None, ..placed.statement.clone() }.pruned(&[]);
        let indices = std::cell::RefCell::new(Vec::new());
        statement.rewrite(&|index| {
            indices.borrow_mut().push(index.clone());
            index.clone()
        });
        let mut directions: Vec<Index> = Vec::new();
        for index in indices.into_inner() {
            (sizes..vars).all(|var| index.slope(var).is_some()).then_some(())?;
            let (direction, _) = direction_of(&index, sizes, vars);
            directions.extend((direction != 0.into() && !directions.contains(&direction)).then_some(direction));
        }
        statement.rewrite(&|index| {
            let (direction, unit) = direction_of(index, sizes, vars);
            let new = directions.iter().position(|known| *known == direction).map(|at| Index::var(sizes + at));
            index.clone() + (new.unwrap_or_default() - direction) * unit
        });
        let rank = directions.len();
        let aside = |var: usize| Index::var(if var < sizes { var } else { var + rank });
        let links = (sizes..).zip(&directions).map(|(var, sum)| Index::var(var).equals(sum.substitute(&aside)));
        let both = Cond::all(links.chain([placed.domain.substitute(&aside), kernel.requires.clone()]));
        let both = Set::new(vars + rank, &both);
        let points = both.exists(sizes + rank..vars + rank).coalesce();
        let usual = both.at(typical);
        let reuse = box_size(&usual, sizes + rank..vars + rank) / box_size(&usual, sizes..sizes + rank);
        let dim = |var: usize| {
            let alone = points.shadow(var + 1..points.dims()).shadow(sizes..var).without_divs().hull();
            let bounds = Some(Bounds::solve(alone.to_cond().conjuncts(), var).0).filter(Bounds::is_finite)?;
            Some(Range { start: bounds.first(), end: bounds.last() + 1 })
        };
        let dims = (sizes..sizes + rank).map(dim).collect::<Option<_>>()?;
        Some(Image { directions, points, statement, dims, reuse })
    }

    /// Loops over exactly the points. With `array`, the value is stored there.
    pub fn nest(&self, kernel: &Kernel, array: Option<usize>) -> Item {
        let sizes = kernel.sizes.len();
        let counters = (sizes..sizes + self.dims.len()).map(Index::var);
        let inside = counters.clone().zip(&self.dims).flat_map(|(counter, dim)| {
            [counter.clone().at_least(dim.start.clone()), counter.at_most(dim.end.clone() - 1)]
        });
        let known = Set::new(self.points.dims(), &Cond::all(inside.chain([kernel.requires.clone()])));
        let target = array.map(|array| outboard_ir::Access { array, subscripts: counters.collect() });
        let statement = Item::Do(Statement { target, ..self.statement.clone() });
        let body = if known.is_subset(&self.points) {
            statement
        } else {
            Item::If(self.points.gist(&known).to_cond(), vec![statement])
        };
        self.dims.iter().enumerate().rev().fold(body, |body, (level, range)| {
            Item::For(Loop { name: format!("y{level}"), range: range.clone(), body: vec![body] })
        })
    }
}
