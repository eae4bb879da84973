//! Stages whose points share operands. A work-group copies those to local memory once, and each of its items
//! computes several points, with their sums in registers.

use crate::error::Error;
use crate::syntax::{Expr, Line, call, type_name, word};
use crate::writer::{StageCode, Writer};
use outboard_ir::{Access, Atom, Cond, Index, Statement};
use outboard_schedule::Span;
use outboard_schedule::grid::{Stage, Task};

// The sizes of tiles are the customary ones for matrix products. They were not tuned on a real GPU.
/// A work-group is a square of items.
const SIDE: i64 = 16;
/// Points for each item along each axis.
const POINTS_WITHOUT_SUM: i64 = 2;
const POINTS_WITH_SUM: i64 = 4;
/// Terms of a sum between two barriers.
const TERMS: i64 = 16;
/// The least local memory that OpenCL 1.2 promises.
const MAX_LOCAL_BYTES: u64 = 32 << 10;
/// A copy can pay only if its cells are read more than once.
const LEAST_REUSE: i64 = 2;
/// Added to a variable's number, it gives the variable for where the work-group's tile starts.
const ORIGIN: usize = 10_000;
/// The variables of a cell that is being copied.
const CELL: usize = 2 * ORIGIN;

/// A variable that moves within a work-group's tile, and the number of its values there.
struct Moving {
    var: usize,
    len: i64,
}

/// A subscript that moves within a tile.
struct Dimension {
    subscript: usize,
    var: usize,
    cells: i64,
}

/// The cells of one array that a work-group needs.
struct Tile {
    name: String,
    /// Those of its first load, with the least constants of all of them.
    corner: Access,
    dims: Vec<Dimension>,
}

struct Tiler<'a> {
    writer: &'a Writer<'a>,
    statement: &'a Statement,
    target: &'a Access,
    /// The two axes, and then the sum's variable.
    moving: Vec<Moving>,
    points: i64,
    tiles: Vec<Tile>,
}

fn local_id(axis: usize) -> Expr {
    call("get_local_id", [word(axis)])
}

/// `None` where tiles would not pay.
pub fn tiled(writer: &Writer, stage: &Stage) -> Option<Result<StageCode, Error>> {
    let (sum, cond, statement) = match &stage.body[..] {
        [Task::Do { cond, statement }] => (None, cond, statement),
        [Task::Loop { span, body }] => match &body[..] {
            [Task::Do { cond, statement }] => (Some(span), cond, statement),
            _ => return None,
        },
        _ => return None,
    };
    let target = statement.target.as_ref()?;
    let points = if sum.is_some() { POINTS_WITH_SUM } else { POINTS_WITHOUT_SUM };
    let is_sum = |sum: &Span| {
        let is_private = statement.loads().all(|load| load.array != target.array || load == target);
        is_private && !target.uses(sum.var) && !cond.any_var(&|var| var == sum.var)
    };
    let is_numbered = stage.axes.iter().chain(sum).all(|span| span.var < ORIGIN);
    if !is_numbered || !sum.is_none_or(is_sum) || (SIDE * SIDE) as usize > writer.abilities.group_items {
        return None;
    }
    let axes = stage.axes.get(..2)?.iter().map(|axis| Moving { var: axis.var, len: SIDE * points });
    let moving = axes.chain(sum.map(|sum| Moving { var: sum.var, len: TERMS })).collect();
    let mut tiler = Tiler { writer, statement, target, moving, points, tiles: Vec::new() };
    tiler.choose_tiles();
    tiler.tiles.first()?;
    let work = match sum {
        Some(sum) => tiler.sum(cond, sum, &tiler.extreme(&sum.first, false)?, &tiler.extreme(&sum.last, true)?),
        None => tiler.once(cond),
    };
    let origin = |(at, axis): (usize, &Span)| {
        let (var, len) = if at < 2 { (axis.var + ORIGIN, SIDE * points) } else { (axis.var, 1) };
        let group = call("get_group_id", [word(at)]).cast("long");
        Line::constant("long", writer.var(var), writer.index(&axis.first) + word(len) * group)
    };
    let head = tiler.tiles.iter().map(|tile| tiler.declaration(tile)).chain(stage.axes.iter().enumerate().map(origin));
    let (side, len) = (SIDE as usize, (SIDE * points) as usize);
    Some(work.map(|work| StageCode { lines: head.chain(work).collect(), group: [side, side, 1], tile: [len, len, 1] }))
}

impl Tile {
    fn holds(&self, load: &Access) -> bool {
        let moves = |at: usize| self.dims.iter().any(|dim| dim.subscript == at);
        let mut pairs = self.corner.subscripts.iter().zip(&load.subscripts).enumerate();
        load.array == self.corner.array
            && pairs.all(|(at, (a, b))| if moves(at) { a.terms() == b.terms() } else { a == b })
    }

    fn cells(&self) -> i64 {
        self.dims.iter().fold(1, |cells, dim| cells.saturating_mul(dim.cells))
    }
}

impl Tiler<'_> {
    fn tile_for(&self, load: &Access) -> Option<Tile> {
        let mut dims: Vec<Dimension> = Vec::new();
        for &Moving { var, len } in &self.moving {
            let users: Vec<usize> = (0..load.subscripts.len()).filter(|at| load.subscripts[*at].uses(var)).collect();
            match users[..] {
                [] => {}
                [at] if load.subscripts[at].slope(var) == Some(1) && dims.iter().all(|dim| dim.subscript != at) => {
                    dims.push(Dimension { subscript: at, var, cells: len })
                }
                _ => return None,
            }
        }
        dims.sort_unstable_by_key(|dim| dim.subscript);
        (!dims.is_empty()).then(|| Tile { name: format!("tile_{}", self.tiles.len()), corner: load.clone(), dims })
    }

    fn choose_tiles(&mut self) {
        let mut room = MAX_LOCAL_BYTES.min(self.writer.abilities.local_bytes) as i64;
        let points: i64 = self.moving.iter().map(|moving| moving.len).product();
        for load in self.statement.loads().filter(|load| load.array != self.target.array) {
            let Some(mut tile) = self.tile_for(load).filter(|_| self.staged(load).is_none()) else { continue };
            let served: Vec<&Access> = self.statement.loads().filter(|load| tile.holds(load)).collect();
            for dim in &mut tile.dims {
                let at = dim.subscript;
                let constants = || served.iter().map(|load| load.subscripts[at].constant());
                let (least, most) = (constants().min().unwrap_or(0), constants().max().unwrap_or(0));
                tile.corner.subscripts[at] = load.subscripts[at].clone() - load.subscripts[at].constant() + least;
                dim.cells += most - least;
            }
            let padded = tile.cells().saturating_add(tile.cells() / TERMS);
            let bytes = padded.saturating_mul(self.writer.kernel.arrays[load.array].ty.bytes() as i64);
            if bytes <= room && served.len() as i64 * points >= LEAST_REUSE * tile.cells() {
                room -= bytes;
                self.tiles.push(tile);
            }
        }
    }

    fn declaration(&self, tile: &Tile) -> Line {
        let mut lengths: Vec<i64> = tile.dims.iter().map(|dim| dim.cells).collect();
        // Without this padding, items that read down a column would meet in one bank.
        if tile.dims.iter().rev().skip(1).any(|dim| dim.var == self.moving[0].var) {
            lengths[tile.dims.len() - 1] += 1;
        }
        let ty = format!("local {}", type_name(self.writer.kernel.arrays[tile.corner.array].ty));
        Line::DeclareArray { ty, name: tile.name.clone(), lengths }
    }

    /// The load's cell in a tile, if one holds it.
    fn staged(&self, load: &Access) -> Option<Expr> {
        let tile = self.tiles.iter().find(|tile| tile.holds(load))?;
        Some(tile.dims.iter().fold(word(&tile.name), |cell, dim| {
            let offset = load.subscripts[dim.subscript].constant() - tile.corner.subscripts[dim.subscript].constant();
            cell.at(self.writer.index(&(Index::var(dim.var) - Index::var(dim.var + ORIGIN) + offset)))
        }))
    }

    /// The work-group fills a tile, with neighbouring items on neighbouring cells.
    fn copy(&self, tile: &Tile) -> Line {
        let writer = self.writer;
        let mut body = Vec::new();
        let mut source = tile.corner.clone();
        let mut place = word(&tile.name);
        let mut inner_cells = tile.cells();
        for (counter, dim) in (CELL..).zip(&tile.dims) {
            inner_cells /= dim.cells;
            body.push(Line::constant("long", writer.var(counter), word("cell") / inner_cells % dim.cells));
            source = source.replace(dim.var, &(Index::var(dim.var + ORIGIN) + Index::var(counter)));
            place = place.at(word(writer.var(counter)));
        }
        let limits = writer.kernel.arrays[source.array].dims.iter().zip(&source.subscripts);
        let is_inside = limits
            .flat_map(|(dim, at)| [at.clone().at_least(dim.start.clone()), at.clone().at_most(dim.end.clone() - 1)]);
        body.push(Line::Assign { place, value: writer.cond(&Cond::all(is_inside)).choose(writer.access(&source), 0) });
        let (first, last) = (local_id(1) * SIDE + local_id(0), word(tile.cells() - 1));
        Line::For { ty: "int", name: "cell".into(), first, last, step: SIDE * SIDE, body }
    }

    fn copies(&self) -> impl Iterator<Item = Line> {
        self.tiles.iter().map(|tile| self.copy(tile)).chain([Line::barrier()])
    }

    /// An item's rows are neighbours, so that they share loads. Its columns are spread, so that items are neighbours.
    fn each_point(&self, mut body: Vec<Line>) -> Line {
        let position = |axis: usize, of_item: Expr, of_point: Expr| {
            let var = self.moving[axis].var;
            Line::constant("long", self.writer.var(var), word(self.writer.var(var + ORIGIN)) + of_item + of_point)
        };
        let row = position(1, word(self.points) * local_id(1).cast("long"), word("row"));
        body.insert(0, position(0, local_id(0).cast("long"), word(SIDE) * word("column")));
        let columns = Line::Unrolled { name: "column", count: self.points, body };
        Line::Unrolled { name: "row", count: self.points, body: vec![row, columns] }
    }

    /// Stores in `place` where `is_inside`. What comes from tiles may be computed for every point, unless flags count.
    fn update(&self, is_inside: Expr, place: &Expr, is_in_register: bool) -> Result<Vec<Line>, Error> {
        let near = |load: &Access| {
            (is_in_register && load == self.target).then(|| place.clone()).or_else(|| self.staged(load))
        };
        let mut lines = self.writer.values(self.statement, &near)?;
        let store = self.writer.store(self.statement, place.clone());
        if !self.writer.is_strict && self.statement.loads().all(|load| near(load).is_some()) {
            lines.push(Line::If(is_inside, vec![store]));
            return Ok(lines);
        }
        lines.push(store);
        Ok(vec![Line::If(is_inside, lines)])
    }

    fn once(&self, cond: &Cond) -> Result<Vec<Line>, Error> {
        let update = self.update(self.writer.cond(cond), &self.writer.access(self.target), false)?;
        Ok(self.copies().chain([self.each_point(update)]).collect())
    }

    /// From `first` to `last` are the terms of all the tile's points.
    fn sum(&self, cond: &Cond, sum: &Span, first: &Index, last: &Index) -> Result<Vec<Line>, Error> {
        let writer = self.writer;
        let (register, cell) = (word("sums").at(word("row")).at(word("column")), writer.access(self.target));
        let has_terms = writer.cond(&Cond::all([cond.clone(), sum.last.clone().at_least(sum.first.clone())]));
        let is_near = |load: &Access| load == self.target || self.staged(load).is_some();
        let may_overrun = !writer.is_strict && self.statement.loads().all(is_near);

        // A bound that is the same for all the tile's points is the loop's own, and needs no test.
        let varies = |bound: &Index| self.moving[..2].iter().any(|axis| bound.uses(axis.var));
        let tests = [
            varies(&sum.first).then(|| Index::var(sum.var).at_least(sum.first.clone())),
            varies(&sum.last).then(|| Index::var(sum.var).at_most(sum.last.clone())),
            (!may_overrun).then(|| cond.clone()),
        ];
        let is_term = writer.cond(&Cond::all(tests.into_iter().flatten()));
        let start = Index::var(sum.var + ORIGIN);
        let terms = Line::For {
            ty: "long",
            name: writer.var(sum.var),
            first: writer.index(&start),
            last: writer.index(&Index::least([start + (TERMS - 1), last.clone()])),
            step: 1,
            body: vec![self.each_point(self.update(is_term, &register, true)?)],
        };
        let ty = type_name(writer.kernel.arrays[self.target.array].ty).into();
        Ok(vec![
            Line::DeclareArray { ty, name: "sums".into(), lengths: vec![self.points; 2] },
            self.each_point(vec![Line::Assign { place: register.clone(), value: has_terms.choose(&cell, 0) }]),
            Line::For {
                ty: "long",
                name: writer.var(sum.var + ORIGIN),
                first: writer.index(first),
                last: writer.index(last),
                step: TERMS,
                body: self.copies().chain([terms, Line::barrier()]).collect(),
            },
            self.each_point(vec![Line::If(has_terms, vec![Line::Assign { place: cell, value: register }])]),
        ])
    }

    /// A bound on `index` over the tile's points, from above or below.
    fn extreme(&self, index: &Index, from_above: bool) -> Option<Index> {
        index.terms().iter().try_fold(index.constant().into(), |sum: Index, (atom, factor)| {
            let upwards = from_above == (*factor > 0);
            let each =
                |list: &[Index]| list.iter().map(|index| self.extreme(index, upwards)).collect::<Option<Vec<_>>>();
            let term = match atom {
                Atom::Var(var) => match self.moving[..2].iter().find(|axis| axis.var == *var) {
                    Some(Moving { len, .. }) => Index::var(var + ORIGIN) + if upwards { len - 1 } else { 0 },
                    None => Index::var(*var),
                },
                Atom::Floor(inner, divisor) => self.extreme(inner, upwards)?.floor_div(*divisor),
                Atom::Min(list) => Index::least(each(list)?),
                Atom::Max(list) => Index::greatest(each(list)?),
                Atom::If(..) => return None,
            };
            Some(sum + term * *factor)
        })
    }
}
