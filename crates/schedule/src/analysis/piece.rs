//! Statements on convex domains, and how a loop takes over one of their dimensions.

use super::solver::{both_feasible, convex_parts, limits};
use crate::context::Context;
use outboard_ir::{Cond, Index, Statement};
use outboard_poly::flatten;
use outboard_reason::ScheduleReason;

/// Dependences are sought for every pair of pieces. A judgement of how many fit in the time limit.
const MAX_PIECES: usize = 200;
/// A piece's own dimensions are numbered from here, and a second instance's from twice this.
pub const OWN: usize = 1 << 16;
/// Each pivot cuts a statement in three. Two serve a matrix that has a pivot row and a pivot column.
const MAX_PIVOTS: usize = 2;

/// A statement on one convex part of its domain.
#[derive(Clone)]
pub struct Piece {
    pub id: usize,
    /// Affine. They are the whole domain, unless there is a residue.
    pub constraints: Vec<Cond>,
    /// The conditions of the domain that are not affine, and so cannot bound a loop.
    pub residue: Vec<Cond>,
    pub statement: Statement,
    /// Its place in the kernel's own order: positions among siblings, with loop counters in between.
    pub time: Vec<Index>,
    /// Its dimensions that no loop runs yet.
    pub free: Vec<usize>,
    /// Its rows in the band that is being tiled.
    pub rows: Vec<Index>,
}

/// How a piece's dimensions follow from a loop that runs over one of its rows.
pub enum Binding {
    Replace(usize, Index),
    /// The row has no free dimension, so the piece runs in one iteration only.
    Require(Cond),
}

impl Binding {
    pub fn of(row: &Index, var: usize, free: &[usize]) -> Option<Binding> {
        let Some(&own) = free.iter().rev().find(|own| row.slope(**own).is_some_and(|slope| slope.abs() == 1)) else {
            return (!free.iter().any(|own| row.uses(*own)))
                .then(|| Binding::Require(Index::var(var).equals(row.clone())));
        };
        let sign = row.factor(own);
        Some(Binding::Replace(own, (Index::var(var) - (row.clone() - Index::var(own) * sign)) * sign))
    }
}

/// The variable as it is numbered in the later instance of a dependence.
pub fn second(var: usize) -> Index {
    Index::var(if var >= OWN { var + OWN } else { var })
}

impl Piece {
    pub fn domain(&self) -> Cond {
        Cond::all(self.constraints.clone())
    }

    pub fn bind(&mut self, binding: &Binding) {
        match binding {
            Binding::Require(cond) => self.constraints.push(cond.clone()),
            Binding::Replace(own, value) => {
                self.constraints.iter_mut().chain(&mut self.residue).for_each(|cond| *cond = cond.replace(*own, value));
                self.constraints.retain(|cond| cond.as_constant() != Some(true));
                self.time.iter_mut().chain(&mut self.rows).for_each(|index| *index = index.replace(*own, value));
                self.statement.rewrite(&|index| index.replace(*own, value));
                self.free.retain(|free| free != own);
            }
        }
    }

    /// The least and greatest value of `index` for typical sizes.
    fn limits(&self, context: &Context, index: &Index) -> Option<(i64, i64)> {
        let typical = |var: usize| context.typical.get(var).map_or(Index::var(var), |size| (*size).into());
        limits(&self.domain().substitute(&typical), &index.substitute(&typical))
    }

    /// How many values `index` takes for typical sizes.
    pub fn extent(&self, context: &Context, index: &Index) -> i64 {
        self.limits(context, index).map_or(1, |(least, most)| most - least + 1)
    }

    /// The piece in the middle iteration of a loop over `row`, which stands for the average one.
    pub fn midway(&self, context: &Context, row: &Index) -> Piece {
        let middle = self.limits(context, row).map(|(least, most)| row.clone().equals(least.midpoint(most)));
        let mut piece = self.clone();
        piece.constraints.extend(middle);
        piece
    }

    /// How often it runs in one iteration of the loops around it, roughly.
    pub fn instances(&self, context: &Context) -> f64 {
        self.free.iter().map(|own| self.extent(context, &Index::var(*own)) as f64).product()
    }

    fn without_equalities(mut self) -> Piece {
        while let Some(binding) = self.constraints.iter().find_map(|constraint| {
            let Cond::Zero(index) = constraint else { return None };
            let own = *self.free.iter().rev().find(|own| index.factor(**own).abs() == 1)?;
            Some(Binding::Replace(own, Index::var(own) - index.clone() * index.factor(own)))
        }) {
            self.bind(&binding);
        }
        self
    }
}

pub fn pieces(context: &Context) -> Result<Vec<Piece>, ScheduleReason> {
    let sizes = context.kernel.sizes.len();
    let own = |var: usize| Index::var(if var < sizes { var } else { OWN + var - sizes });
    let mut pieces = Vec::new();
    for placed in flatten(context.kernel) {
        let statement = placed.statement.substitute(&own);
        let time: Vec<Index> = placed.time.iter().map(|index| index.substitute(&own)).collect();
        for domain in split_at_pivots(placed.domain.substitute(&own), &statement) {
            for part in convex_parts(&domain, &context.known) {
                let (constraints, residue) = part.into_iter().partition(Cond::is_affine_constraint);
                let free = (OWN..OWN + placed.names.len() - sizes).collect();
                let (statement, time) = (statement.clone(), time.clone());
                pieces.push(
                    Piece { id: pieces.len(), constraints, residue, statement, time, free, rows: Vec::new() }
                        .without_equalities(),
                );
            }
        }
        if pieces.len() > MAX_PIECES {
            return Err(ScheduleReason::TooManyStatements { limit: MAX_PIECES });
        }
    }
    Ok(pieces)
}

/// Where all iterations read one row or column of the array that they update, those before it, at it and after it
/// are each independent, though the whole is not.
fn split_at_pivots(domain: Cond, statement: &Statement) -> Vec<Cond> {
    let mut offsets: Vec<Index> = Vec::new();
    for (target, load) in statement.target.iter().flat_map(|target| statement.loads().map(move |load| (target, load))) {
        let mut differences = target
            .subscripts
            .iter()
            .zip(&load.subscripts)
            .map(|(a, b)| a.clone() - b.clone())
            .filter(|offset| *offset != 0.into());
        if let (Some(offset), None, true) = (differences.next(), differences.next(), target.array == load.array)
            && offset.is_affine()
            && !offsets.contains(&offset)
            && [offset.clone().at_least(1), offset.clone().at_most(-1), offset.clone().equals(0)]
                .into_iter()
                .all(|side| both_feasible(&domain, side))
        {
            offsets.push(offset);
        }
    }
    offsets.into_iter().take(MAX_PIVOTS).fold(vec![domain], |domains, offset| {
        let sides = [offset.clone().at_most(-1), offset.clone().equals(0), offset.at_least(1)];
        domains.iter().flat_map(|domain| sides.iter().map(|side| Cond::all([domain.clone(), side.clone()]))).collect()
    })
}
