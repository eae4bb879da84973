//! How the caller's arrays reach the hardware: as streams, as single registers, or in block RAM.

use super::dataflow::{IRREGULAR, pieces};
use super::roles::slope;
use super::{Area, Origin, Piece, Shift};
use crate::walk::Walk;
use outboard_ir::{Access, Array, Index};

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
    /// Each with its memory, and the position in that.
    pub reads: Vec<(usize, Index)>,
}

/// An access as one lane of a stream, with the beat that it is in.
struct Layout {
    steps: [Vec<i64>; 2],
    lane: Vec<i64>,
    beat: [Index; 2],
}

impl Layout {
    fn of(access: &Access) -> Result<Layout, &'static str> {
        let step = |subscript: &Index, axis: usize| match slope(subscript, axis) as i64 {
            0 => i64::from(subscript.uses(axis)),
            step => step,
        };
        let steps: [Vec<i64>; 2] = [0, 1].map(|axis| access.subscripts.iter().map(|own| step(own, axis)).collect());
        let beat =
            [0, 1].map(|axis| match access.subscripts.iter().find(|own| own.uses(axis) && !own.uses(1 - axis)) {
                Some(own) => (own.clone() * step(own, axis).signum()).floor_div(step(own, axis).abs()),
                None => Index::var(axis) * i64::from(access.uses(axis)),
            });
        let rest = |(dim, own): (usize, &Index)| {
            (own.clone() - beat[0].clone() * steps[0][dim] - beat[1].clone() * steps[1][dim]).as_constant()
        };
        let lane = access.subscripts.iter().enumerate().map(rest).collect::<Option<_>>().ok_or(IRREGULAR)?;
        Ok(Layout { steps, lane, beat })
    }

    fn stream(&self, array: usize, area: Area) -> Stream {
        let reach = |axis: usize| {
            let beats = (area[axis].0..area[axis].1).map(|at| self.beat[axis].eval(&[at; 2]));
            beats.fold((i64::MAX, i64::MIN), |span, beat| (span.0.min(beat), span.1.max(beat + 1)))
        };
        Stream { array, steps: self.steps.clone(), lanes: vec![self.lane.clone()], area: [reach(0), reach(1)] }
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
        *span = (span.0.min(more.0), span.1.max(more.1));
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
            |lane| self.access(lane).subscripts.iter().map(|own| own.eval(&self.area.map(|span| span.0))).collect();
        Walk {
            array: self.array,
            lanes: self.lane_order().into_iter().map(first).collect(),
            axes: self.area.iter().zip(&self.steps).map(|(span, step)| (span.1 - span.0, step.clone())).collect(),
        }
    }
}

pub fn in_place(area: Area, from: Origin) -> Vec<Piece> {
    vec![Piece { area, from, shift: [Shift::Back(0); 2], conversions: Vec::new() }]
}

impl Outside {
    pub fn add_output(&mut self, target: &Access, area: Area) -> Result<(), &'static str> {
        join(&mut self.outputs, Layout::of(target)?.stream(target.array, area));
        Ok(())
    }

    pub fn stream(&mut self, load: &Access, area: Area) -> Result<Vec<Piece>, &'static str> {
        let layout = Layout::of(load)?;
        let (stream, moves) = (layout.stream(load.array, area), [0, 1].map(|axis| load.uses(axis)));
        if moves == [false; 2] {
            return Ok(in_place(area, Origin::Register(position(&mut self.registers, stream.walk()))));
        }
        let mut found = pieces(area, Origin::Nothing, moves, |axis, at| layout.beat[axis].eval(&[at; 2]))?;
        let (input, lane) = join(&mut self.inputs, stream);
        found.iter_mut().for_each(|piece| piece.from = Origin::Lane { input, lane });
        Ok(found)
    }

    fn read(&mut self, memory: Walk, at: Index, area: Area) -> Option<Vec<Piece>> {
        (memory.beats() <= MAX_MEMORY_CELLS).then_some(())?;
        let memory = position(&mut self.memories, memory);
        Some(in_place(area, Origin::Read(position(&mut self.reads, (memory, at)))))
    }

    /// Keeps the cells that this one load reads in a memory of their own.
    pub fn weights(&mut self, load: &Access, area: Area) -> Option<Vec<Piece>> {
        let layout = Layout::of(load).ok().filter(|_| load.uses(0) || load.uses(1))?;
        let stream = layout.stream(load.array, area);
        let [row, column] = [0, 1].map(|axis| layout.beat[axis].clone() - stream.area[axis].0);
        self.read(stream.walk(), row * (stream.area[1].1 - stream.area[1].0) + column, area)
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
