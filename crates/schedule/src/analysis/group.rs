//! Sets of statements with the dependences among them, and what a loop around them would carry.

use super::dependence::{self, Dependence};
use super::piece::{self, Binding, Piece};
use super::solver::{is_feasible, within_time_limit};
use crate::context::Context;
use outboard_ir::{Cond, Index, Kernel};
use outboard_reason::ScheduleReason;
use petgraph::graphmap::DiGraphMap;

/// One dimension of a schedule: for each piece of a group, the index that a loop would count.
pub type Row = Vec<Index>;

/// Pieces in their original order, and the dependences among them that no enclosing loop carries.
#[derive(Clone)]
pub struct Group {
    pub pieces: Vec<Piece>,
    pub dependences: Vec<Dependence>,
}

/// Whether any two instances of the kernel's statements must keep their order.
pub fn has_dependences(kernel: &Kernel) -> Result<bool, ScheduleReason> {
    let typical = vec![0; kernel.sizes.len()];
    within_time_limit(|| Ok(!Group::of(&Context::new(kernel, &typical))?.dependences.is_empty()))
}

impl Group {
    pub fn of(context: &Context) -> Result<Group, ScheduleReason> {
        let pieces = piece::pieces(context)?;
        Ok(Group { dependences: dependence::find(&pieces), pieces })
    }

    pub fn piece(&self, id: usize) -> &Piece {
        &self.pieces[self.position(id)]
    }

    /// Where the piece with this id is in `pieces`, and so in each [`Row`].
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

    /// Whether some dependence links different iterations of the row, which must run forwards.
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

    /// The rows of the band that is being tiled.
    pub fn band_rows(&self) -> impl Iterator<Item = Row> {
        (0..self.pieces[0].rows.len()).map(|n| self.pieces.iter().map(|piece| piece.rows[n].clone()).collect())
    }
}
