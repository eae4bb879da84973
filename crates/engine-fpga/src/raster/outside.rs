//! How the caller's arrays reach the hardware: as streams, as single registers, or in block RAM.

use super::dataflow::pieces;
use super::geometry::{Area, COLUMNS, Origin, Piece, ROWS, Span};
use super::roles::slope;
use crate::walk::{Axis, Walk};
use outboard_ir::{Access, Array, Index};

/// Enough for a table that is looked up by 16 bits.
pub const MAX_MEMORY_CELLS: i64 = 1 << 16;

/// A rectangle of beats. A lane's cell is its subscripts in `lanes`, plus the beat's row and column times `steps`.
#[derive(Clone)]
pub struct Stream {
    pub array: usize,
    steps: [Vec<i64>; 2],
    pub lanes: Vec<Vec<i64>>,
    pub area: Area,
}

#[derive(Default)]
pub struct Outside {
    pub inputs: Vec<Stream>,
    pub outputs: Vec<Stream>,
    pub registers: Vec<Walk>,
    pub memories: Vec<Walk>,
    pub reads: Vec<MemoryRead>,
}

#[derive(PartialEq)]
pub struct MemoryRead {
    pub memory: usize,
    /// In terms of the row and the column.
    pub position: Index,
}

/// An access as one lane of a stream, with the beat that it is in.
struct Layout {
    steps: [Vec<i64>; 2],
    lane: Vec<i64>,
    beat: [Index; 2],
}

impl Layout {
    fn of(access: &Access) -> Option<Layout> {
        let step = |subscript: &Index, axis: usize| match slope(subscript, axis) as i64 {
            0 => i64::from(subscript.uses(axis)),
            step => step,
        };
        let steps: [Vec<i64>; 2] =
            [ROWS, COLUMNS].map(|axis| access.subscripts.iter().map(|own| step(own, axis)).collect());
        let beat = [ROWS, COLUMNS].map(|axis| {
            match access.subscripts.iter().find(|own| own.uses(axis) && !own.uses(1 - axis)) {
                Some(own) => (own.clone() * step(own, axis).signum()).floor_div(step(own, axis).abs()),
                None => Index::var(axis) * i64::from(access.uses(axis)),
            }
        });
        let rest = |(dim, own): (usize, &Index)| {
            (own.clone() - beat[0].clone() * steps[0][dim] - beat[1].clone() * steps[1][dim]).as_constant()
        };
        let lane = access.subscripts.iter().enumerate().map(rest).collect::<Option<_>>()?;
        Some(Layout { steps, lane, beat })
    }

    fn stream(&self, array: usize, area: Area) -> Stream {
        let reach = |axis: usize| {
            let beats = area[axis].points().map(|at| self.beat[axis].eval(&[at; 2]));
            beats.map(Span::point).fold(Span { start: i64::MAX, end: i64::MIN }, Span::hull)
        };
        Stream { array, steps: self.steps.clone(), lanes: vec![self.lane.clone()], area: [reach(ROWS), reach(COLUMNS)] }
    }
}

fn position<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// Adds a stream of one lane to the one that runs the same way. Gives that stream and the lane.
fn join(streams: &mut Vec<Stream>, new: Stream) -> (usize, usize) {
    let Some(at) = streams.iter().position(|known| (known.array, &known.steps) == (new.array, &new.steps)) else {
        streams.push(new);
        return (streams.len() - 1, 0);
    };
    for (span, more) in streams[at].area.iter_mut().zip(new.area) {
        *span = span.hull(more);
    }
    (at, position(&mut streams[at].lanes, new.lanes[0].clone()))
}

impl Stream {
    /// The lanes in the order of their bits in a beat, which is that of their cells.
    pub fn lane_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.lanes.len()).collect();
        order.sort_by_key(|lane| &self.lanes[*lane]);
        order
    }

    pub fn access(&self, lane: usize) -> Access {
        let subscript = |(dim, own): (usize, &i64)| Index::linear(&[self.steps[0][dim], self.steps[1][dim]], *own);
        Access { array: self.array, subscripts: self.lanes[lane].iter().enumerate().map(subscript).collect() }
    }

    pub fn walk(&self) -> Walk {
        let first =
            |lane| self.access(lane).subscripts.iter().map(|own| own.eval(&self.area.map(|span| span.start))).collect();
        Walk {
            array: self.array,
            lanes: self.lane_order().into_iter().map(first).collect(),
            axes: self
                .area
                .iter()
                .zip(&self.steps)
                .map(|(span, step)| Axis { count: span.count(), step: step.clone() })
                .collect(),
        }
    }
}

impl Outside {
    /// `None` unless the cells lie along rows and columns.
    pub fn add_output(&mut self, target: &Access, area: Area) -> Option<()> {
        join(&mut self.outputs, Layout::of(target)?.stream(target.array, area));
        Some(())
    }

    /// Takes the cells from an input, or the one cell from a register. `None` unless they lie along rows and columns.
    pub fn stream(&mut self, load: &Access, area: Area) -> Option<Vec<Piece>> {
        let layout = Layout::of(load)?;
        let (stream, moves) = (layout.stream(load.array, area), [ROWS, COLUMNS].map(|axis| load.uses(axis)));
        if moves == [false; 2] {
            return Some(vec![Piece::in_place(area, Origin::Register(position(&mut self.registers, stream.walk())))]);
        }
        let mut found = pieces(area, Origin::Nothing, moves, |axis, at| layout.beat[axis].eval(&[at; 2])).ok()?;
        let (input, lane) = join(&mut self.inputs, stream);
        found.iter_mut().for_each(|piece| piece.from = Origin::Lane { input, lane });
        Some(found)
    }

    fn read(&mut self, memory: Walk, at: Index, area: Area) -> Option<Vec<Piece>> {
        (memory.beats() <= MAX_MEMORY_CELLS).then_some(())?;
        let memory = position(&mut self.memories, memory);
        let read = position(&mut self.reads, MemoryRead { memory, position: at });
        Some(vec![Piece::in_place(area, Origin::Read(read))])
    }

    /// Keeps the cells that this one load reads in a memory of their own.
    pub fn weights(&mut self, load: &Access, area: Area) -> Option<Vec<Piece>> {
        let layout = Layout::of(load).filter(|_| load.uses(ROWS) || load.uses(COLUMNS))?;
        let stream = layout.stream(load.array, area);
        let [row, column] = [ROWS, COLUMNS].map(|axis| layout.beat[axis].clone() - stream.area[axis].start);
        self.read(stream.walk(), row * stream.area[COLUMNS].count() + column, area)
    }

    /// Keeps a whole array, which any subscripts can then read.
    pub fn table(&mut self, load: &Access, array: &Array, area: Area) -> Option<Vec<Piece>> {
        let offset = |sum: Index, (own, dim): (&Index, &outboard_ir::Range)| {
            sum * dim.len(&[]) + own.clone() - dim.start.clone()
        };
        self.read(Walk::whole(load.array, array), load.subscripts.iter().zip(&array.dims).fold(0.into(), offset), area)
    }

    pub fn lookup(&mut self, number: usize, array: &Array) -> Option<usize> {
        let memory = Walk::whole(number, array);
        (memory.beats() <= MAX_MEMORY_CELLS).then(|| position(&mut self.memories, memory))
    }
}
