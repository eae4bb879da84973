//! Finds the cells that must travel to an engine with its own memory, and those that come back.

use crate::bounds::Bounds;
use crate::flatten::{Placed, flatten};
use outboard_contract::{AccessSets, Cover};
use outboard_ir::{Access, Cond, Index, Kernel, Range, Storage, Value};
use outboard_isl::{Set, within};
use std::time::Duration;

/// For each question about each array. Past it the whole array travels, which is slower but right. A guess; not tuned.
const TIME_LIMIT: Duration = Duration::from_millis(1500);

/// The variables of its sets are the sizes, one array's subscripts, and the counters of two statements.
struct Finder<'a> {
    kernel: &'a Kernel,
    placed: &'a [Placed<'a>],
    array: usize,
    counters: usize,
    depth: usize,
}

/// The kernel must be proved in bounds. Where the solver is too slow, more is sent than is needed.
pub fn access_sets(kernel: &Kernel) -> AccessSets {
    find(kernel, true)
}

/// The same without the reads.
pub fn written(kernel: &Kernel) -> AccessSets {
    find(kernel, false)
}

fn find(kernel: &Kernel, with_reads: bool) -> AccessSets {
    let placed = flatten(kernel);
    let mut access_sets = AccessSets::default();
    let depth = placed.iter().map(|placed| placed.names.len() - kernel.sizes.len()).max().unwrap_or(0);
    for (array, declared) in kernel.arrays.iter().enumerate().filter(|(_, array)| array.storage != Storage::Temp) {
        let finder =
            Finder { kernel, placed: &placed, array, counters: kernel.sizes.len() + declared.dims.len(), depth };
        let whole = || vec![Cover { array, when: Cond::TRUE, dims: declared.dims.clone() }];
        let is_table =
            placed.iter().flat_map(|placed| &placed.statement.nodes).any(|node| node.value == Value::Lookup(array));
        if with_reads {
            let reads =
                [true, false].into_iter().find_map(|is_sharp| within(TIME_LIMIT, || finder.reads(is_sharp)).ok()?);
            access_sets.reads.extend(reads.filter(|_| !is_table).unwrap_or_else(whole));
        }
        let (certain, doubtful) =
            within(TIME_LIMIT, || finder.writes()).ok().flatten().unwrap_or_else(|| (Vec::new(), whole()));
        access_sets.writes.extend(certain);
        access_sets.doubtful.extend(doubtful);
    }
    access_sets
}

impl Finder<'_> {
    fn set(&self, cond: &Cond) -> Set {
        Set::new(self.counters + 2 * self.depth, cond)
    }

    fn renumbered(&self, var: usize, side: usize) -> Index {
        Index::var(
            var.checked_sub(self.kernel.sizes.len()).map_or(var, |counter| self.counters + side * self.depth + counter),
        )
    }

    /// The instances of a statement, each with the cell that it touches.
    fn touching(&self, placed: &Placed, access: &Access, side: usize) -> Set {
        let renumber = |var: usize| self.renumbered(var, side);
        let cell = (self.kernel.sizes.len()..).zip(&access.subscripts);
        let cell = cell.map(|(var, subscript)| Index::var(var).equals(subscript.substitute(&renumber)));
        self.set(&Cond::all(cell.chain([placed.domain.substitute(&renumber), self.kernel.requires.clone()])))
    }

    fn stores(&self, is_certain: bool) -> impl Iterator<Item = (&Placed<'_>, &Access)> {
        let placed = self.placed.iter().filter(move |placed| placed.statement.when.is_none() == is_certain);
        placed.filter_map(|placed| {
            Some((placed, placed.statement.target.as_ref().filter(|target| target.array == self.array)?))
        })
    }

    fn cells(&self, instances: impl Iterator<Item = Set>) -> Set {
        let each = instances.map(|set| set.exists(self.counters..set.dims()));
        each.fold(self.set(&Cond::FALSE), |all, more| all.union(&more).coalesce())
    }

    /// With `is_sharp`, a read of what the kernel itself has stored does not count.
    fn reads(&self, is_sharp: bool) -> Option<Vec<Cover>> {
        let loads = self.placed.iter().flat_map(|placed| placed.statement.loads().map(move |load| (placed, load)));
        let exposed = |(reader, load): (&Placed, &Access)| {
            self.stores(true).filter(|_| is_sharp).fold(self.touching(reader, load, 0), |exposed, (writer, target)| {
                let times = writer.time.iter().zip(&reader.time).rev();
                let earlier = times.fold(Cond::FALSE, |inner, (written, read)| {
                    let written = written.substitute(&|var| self.renumbered(var, 1));
                    let lead = read.substitute(&|var| self.renumbered(var, 0)) - written;
                    Cond::any([lead.clone().at_least(1), Cond::all([lead.equals(0), inner])])
                });
                let served = self.touching(writer, target, 1).and(&earlier).intersect(&exposed);
                exposed.subtract(&served.exists(self.counters + self.depth..served.dims())).coalesce()
            })
        };
        let cells = self.cells(loads.filter(|(_, load)| load.array == self.array).map(exposed));
        Some(self.covers(&cells)?.into_iter().map(|(cover, _)| cover).collect())
    }

    fn writes(&self) -> Option<(Vec<Cover>, Vec<Cover>)> {
        let (mut certain, mut doubtful) = (Vec::new(), Vec::new());
        for is_certain in [true, false] {
            let cells = self.cells(self.stores(is_certain).map(|(placed, target)| self.touching(placed, target, 0)));
            for (cover, is_exact) in self.covers(&cells)? {
                if is_certain && is_exact { &mut certain } else { &mut doubtful }.push(cover);
            }
        }
        Some((certain, doubtful))
    }

    /// Each says whether it holds nothing but those cells. None reaches outside the array.
    fn covers(&self, cells: &Set) -> Option<Vec<(Cover, bool)>> {
        let sizes = self.kernel.sizes.len();
        let declared = &self.kernel.arrays[self.array].dims;
        let hull = cells.hull();
        let pieces = if !cells.is_empty() && hull.is_subset(cells) { vec![hull] } else { cells.pieces() };
        let cover = |piece: &Set| {
            let mut plain = piece.without_divs().without_redundancy();
            let is_exact = plain.is_subset(piece);
            let mut dims = Vec::new();
            for (var, declared) in (sizes..self.counters).zip(declared).rev() {
                let constraints = plain.to_cond().conjuncts();
                if !constraints.iter().all(Cond::is_affine_constraint) {
                    return None;
                }
                let Bounds { mut lower, mut upper } = Bounds::of(constraints, var);
                lower.push(declared.start.clone());
                upper.push(declared.end.clone() - 1);
                dims.insert(0, Range { start: Index::greatest(lower), end: Index::least(upper) + 1 });
                plain = plain.shadow(var..var + 1).without_divs().without_redundancy();
            }
            Some((Cover { array: self.array, when: plain.to_cond(), dims }, is_exact))
        };
        pieces.iter().map(cover).collect()
    }
}
