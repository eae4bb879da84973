//! Stages whose points share operands. A work-group copies those to local memory once, and each of its items
//! computes several points, with their sums in registers.

use crate::code::Line;
use crate::expression::{Writer, type_name};
use crate::program::{Body, store};
use outboard_ir::{Access, Atom, Cond, Index, Statement};
use outboard_schedule::Span;
use outboard_schedule::grid::{Stage, Task};

/// A work-group is a square of items.
const SIDE: i64 = 16;
/// Points for each item along each axis, without and with a sum.
const POINTS: [i64; 2] = [2, 4];
/// Terms of a sum between two barriers.
const TERMS: i64 = 16;
const MAX_LOCAL_BYTES: u64 = 32 << 10;
const LEAST_REUSE: i64 = 2;
/// Added to a variable's number, it gives the variable for where the work-group's tile starts.
const ORIGIN: usize = 10_000;
/// The variables of a cell that is being copied.
const CELL: usize = 2 * ORIGIN;

/// The cells of one array that a work-group needs.
struct Tile {
    name: String,
    /// Those of its first load, with the least constants of all of them.
    corner: Access,
    /// For each subscript that moves within the tile: its position, its variable and the number of cells.
    dims: Vec<(usize, usize, i64)>,
}

struct Tiler<'a> {
    writer: &'a Writer<'a>,
    statement: &'a Statement,
    target: &'a Access,
    /// The two axes, and then the sum's variable, each with the tile's length along it.
    moving: Vec<(usize, i64)>,
    points: i64,
    tiles: Vec<Tile>,
}

/// `None` where tiles would not pay.
pub fn body(writer: &Writer, stage: &Stage) -> Option<Result<Body, String>> {
    let (sum, cond, statement) = match &stage.body[..] {
        [Task::Do { cond, statement }] => (None, cond, statement),
        [Task::Loop { span, body }] => match &body[..] {
            [Task::Do { cond, statement }] => (Some(span), cond, statement),
            _ => return None,
        },
        _ => return None,
    };
    let (target, points) = (statement.target.as_ref()?, POINTS[usize::from(sum.is_some())]);
    let is_sum = |sum: &Span| {
        let is_private = statement.loads().all(|load| load.array != target.array || load == target);
        is_private && !target.uses(sum.var) && !cond.any_var(&|var| var == sum.var)
    };
    let is_numbered = stage.axes.iter().chain(sum).all(|span| span.var < ORIGIN);
    if !is_numbered || !sum.is_none_or(is_sum) || (SIDE * SIDE) as usize > writer.abilities.group_items {
        return None;
    }
    let axes = stage.axes.get(..2)?.iter().map(|axis| (axis.var, SIDE * points));
    let moving = axes.chain(sum.map(|sum| (sum.var, TERMS))).collect();
    let mut tiler = Tiler { writer, statement, target, moving, points, tiles: Vec::new() };
    tiler.choose_tiles();
    tiler.tiles.first()?;
    let work = match sum {
        Some(sum) => tiler.sum(cond, sum, [tiler.extreme(&sum.first, false)?, tiler.extreme(&sum.last, true)?]),
        None => tiler.once(cond),
    };
    let origin = |(at, axis): (usize, &Span)| {
        let (var, len) = if at < 2 { (axis.var + ORIGIN, SIDE * points) } else { (axis.var, 1) };
        Line::constant(
            "long",
            writer.var(var),
            format!("{} + {len} * (long)get_group_id({at})", writer.index(&axis.first)),
        )
    };
    let head = tiler.tiles.iter().map(|tile| tiler.declaration(tile)).chain(stage.axes.iter().enumerate().map(origin));
    let (side, len) = (SIDE as usize, (SIDE * points) as usize);
    Some(work.map(|work| Body { lines: head.chain(work).collect(), group: [side, side, 1], tile: [len, len, 1] }))
}

impl Tile {
    fn holds(&self, load: &Access) -> bool {
        let moves = |at: usize| self.dims.iter().any(|dim| dim.0 == at);
        let mut pairs = self.corner.subscripts.iter().zip(&load.subscripts).enumerate();
        load.array == self.corner.array
            && pairs.all(|(at, (a, b))| if moves(at) { a.terms() == b.terms() } else { a == b })
    }

    fn cells(&self) -> i64 {
        self.dims.iter().fold(1, |cells, dim| cells.saturating_mul(dim.2))
    }
}

impl Tiler<'_> {
    fn tile_for(&self, load: &Access) -> Option<Tile> {
        let mut dims: Vec<(usize, usize, i64)> = Vec::new();
        for (var, len) in &self.moving {
            let users: Vec<usize> = (0..load.subscripts.len()).filter(|at| load.subscripts[*at].uses(*var)).collect();
            match users[..] {
                [] => {}
                [at] if load.subscripts[at].slope(*var) == Some(1) && dims.iter().all(|dim| dim.0 != at) => {
                    dims.push((at, *var, *len))
                }
                _ => return None,
            }
        }
        dims.sort_unstable();
        Some(Tile { name: format!("tile_{}", self.tiles.len()), corner: load.clone(), dims })
            .filter(|tile| !tile.dims.is_empty())
    }

    fn choose_tiles(&mut self) {
        let mut room = MAX_LOCAL_BYTES.min(self.writer.abilities.local_bytes) as i64;
        let points: i64 = self.moving.iter().map(|moving| moving.1).product();
        for load in self.statement.loads().filter(|load| load.array != self.target.array) {
            let Some(mut tile) = self.tile_for(load).filter(|_| self.staged(load).is_none()) else { continue };
            let served: Vec<&Access> = self.statement.loads().filter(|load| tile.holds(load)).collect();
            for (at, _, len) in &mut tile.dims {
                let constants = || served.iter().map(|load| load.subscripts[*at].constant());
                let (least, most) = (constants().min().unwrap_or(0), constants().max().unwrap_or(0));
                tile.corner.subscripts[*at] = load.subscripts[*at].clone() - load.subscripts[*at].constant() + least;
                *len += most - least;
            }
            let padded = tile.cells().saturating_add(tile.cells() / TERMS);
            let bytes = padded.saturating_mul(self.writer.kernel.arrays[load.array].ty.bytes() as i64);
            if bytes <= room && served.len() as i64 * points >= LEAST_REUSE * tile.cells() {
                room -= bytes;
                self.tiles.push(tile);
            }
        }
    }

    /// Items that read down a column would otherwise meet in one bank.
    fn declaration(&self, tile: &Tile) -> Line {
        let is_crossed = tile.dims.iter().rev().skip(1).any(|dim| dim.1 == self.moving[0].0);
        let length = |(at, dim): (usize, &(usize, usize, i64))| {
            format!("[{}]", dim.2 + i64::from(is_crossed && at + 1 == tile.dims.len()))
        };
        let name = tile.name.clone() + &tile.dims.iter().enumerate().map(length).collect::<String>();
        Line::Declare {
            ty: format!("local {}", type_name(self.writer.kernel.arrays[tile.corner.array].ty)),
            name,
            value: None,
        }
    }

    fn staged(&self, load: &Access) -> Option<String> {
        let tile = self.tiles.iter().find(|tile| tile.holds(load))?;
        let place = |(at, var, _): &(usize, usize, i64)| {
            let offset = load.subscripts[*at].constant() - tile.corner.subscripts[*at].constant();
            format!("[{}]", self.writer.index(&(Index::var(*var) - Index::var(var + ORIGIN) + offset)))
        };
        Some(tile.name.clone() + &tile.dims.iter().map(place).collect::<String>())
    }

    /// The work-group fills its tiles, with neighbouring items on neighbouring cells.
    fn copies(&self) -> Vec<Line> {
        let writer = self.writer;
        let copy = |tile: &Tile| {
            let (mut body, mut source, mut place, mut inner) =
                (Vec::new(), tile.corner.clone(), tile.name.clone(), tile.cells());
            for (number, (_, var, len)) in tile.dims.iter().enumerate() {
                inner /= len;
                body.push(Line::constant("long", writer.var(CELL + number), format!("cell / {inner} % {len}")));
                source = source.replace(*var, &(Index::var(var + ORIGIN) + Index::var(CELL + number)));
                place += &format!("[{}]", writer.var(CELL + number));
            }
            let limits = writer.kernel.arrays[source.array].dims.iter().zip(&source.subscripts);
            let inside = limits.flat_map(|(dim, at)| {
                [at.clone().at_least(dim.start.clone()), at.clone().at_most(dim.end.clone() - 1)]
            });
            body.push(Line::Assign {
                place,
                value: format!("{} ? {} : 0", writer.cond(&Cond::all(inside)), writer.access(&source)),
            });
            let first = format!("get_local_id(1) * {SIDE} + get_local_id(0)");
            Line::For {
                ty: "int",
                name: "cell".into(),
                first,
                last: (tile.cells() - 1).to_string(),
                step: SIDE * SIDE,
                body,
            }
        };
        self.tiles.iter().map(copy).chain([Line::Barrier]).collect()
    }

    /// An item's rows are neighbours, so that they share loads. Its columns are spread, so that items are neighbours.
    fn each_point(&self, body: Vec<Line>) -> Line {
        let position = |axis: usize, offset: String| {
            let var = self.moving[axis].0;
            Line::constant("long", self.writer.var(var), format!("{} + {offset}", self.writer.var(var + ORIGIN)))
        };
        let column = position(0, format!("(long)get_local_id(0) + {SIDE} * column"));
        let row = position(1, format!("{} * (long)get_local_id(1) + row", self.points));
        let columns = Line::Unrolled {
            name: "column".into(),
            count: self.points,
            body: [column].into_iter().chain(body).collect(),
        };
        Line::Unrolled { name: "row".into(), count: self.points, body: vec![row, columns] }
    }

    /// Stores in `place` where `is_inside`. What comes from tiles may be computed for every point, unless flags count.
    fn update(&self, is_inside: &str, place: &str, is_in_register: bool) -> Result<Vec<Line>, String> {
        let near =
            |load: &Access| (is_in_register && load == self.target).then(|| place.into()).or_else(|| self.staged(load));
        let (mut lines, store) = (self.writer.nodes(self.statement, &near)?, store(self.statement, place.into()));
        if !self.writer.is_strict && self.statement.loads().all(|load| near(load).is_some()) {
            lines.push(Line::If(is_inside.into(), vec![store]));
            return Ok(lines);
        }
        lines.push(store);
        Ok(vec![Line::If(is_inside.into(), lines)])
    }

    fn once(&self, cond: &Cond) -> Result<Vec<Line>, String> {
        let update = self.update(&self.writer.cond(cond), &self.writer.access(self.target), false)?;
        Ok(self.copies().into_iter().chain([self.each_point(update)]).collect())
    }

    /// `range` covers the terms of all the tile's points.
    fn sum(&self, cond: &Cond, sum: &Span, range: [Index; 2]) -> Result<Vec<Line>, String> {
        const OWN: &str = "sums[row][column]";
        let (writer, cell, term) = (self.writer, self.writer.access(self.target), Index::var(sum.var));
        let has_terms = writer.cond(&Cond::all([cond.clone(), sum.last.clone().at_least(sum.first.clone())]));
        let is_near = |load: &Access| load == self.target || self.staged(load).is_some();
        let may_overrun = !writer.is_strict && self.statement.loads().all(is_near);
        let limits =
            [(term.clone().at_least(sum.first.clone()), &sum.first), (term.at_most(sum.last.clone()), &sum.last)];
        let uneven = limits.into_iter().filter(|limit| self.moving[..2].iter().any(|axis| limit.1.uses(axis.0)));
        let is_term = Cond::all(uneven.map(|limit| limit.0).chain((!may_overrun).then(|| cond.clone())));
        let start = Index::var(sum.var + ORIGIN);
        let terms = Line::For {
            ty: "long",
            name: writer.var(sum.var),
            first: writer.index(&start),
            last: writer.index(&Index::least([start + (TERMS - 1), range[1].clone()])),
            step: 1,
            body: vec![self.each_point(self.update(&writer.cond(&is_term), OWN, true)?)],
        };
        let [first, last] = range.map(|index| writer.index(&index));
        let body = self.copies().into_iter().chain([terms, Line::Barrier]).collect();
        let ty = type_name(writer.kernel.arrays[self.target.array].ty).into();
        Ok(vec![
            Line::Declare { ty, name: format!("sums[{0}][{0}]", self.points), value: None },
            self.each_point(vec![Line::Assign { place: OWN.into(), value: format!("{has_terms} ? {cell} : 0") }]),
            Line::For { ty: "long", name: writer.var(sum.var + ORIGIN), first, last, step: TERMS, body },
            self.each_point(vec![Line::If(has_terms, vec![Line::Assign { place: cell, value: OWN.into() }])]),
        ])
    }

    /// A bound on `index` over the tile's points, from above or below.
    fn extreme(&self, index: &Index, from_above: bool) -> Option<Index> {
        index.terms().iter().try_fold(index.constant().into(), |sum: Index, (atom, factor)| {
            let upwards = from_above == (*factor > 0);
            let each =
                |list: &[Index]| list.iter().map(|index| self.extreme(index, upwards)).collect::<Option<Vec<_>>>();
            let term = match atom {
                Atom::Var(var) => match self.moving[..2].iter().find(|axis| axis.0 == *var) {
                    Some((_, len)) => Index::var(var + ORIGIN) + if upwards { len - 1 } else { 0 },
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
