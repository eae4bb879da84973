//! Areas of the raster, and where the values that they load were made.

use outboard_ir::{Op, Type};
use std::ops::Range;

pub const ROWS: usize = 0;
pub const COLUMNS: usize = 1;

/// Along one axis, from `start` up to, and without, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: i64,
    pub end: i64,
}

impl Span {
    pub fn point(at: i64) -> Span {
        Span { start: at, end: at + 1 }
    }

    pub fn count(self) -> i64 {
        self.end - self.start
    }

    pub fn points(self) -> Range<i64> {
        self.start..self.end
    }

    /// The least span that holds both.
    pub fn hull(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// By axis.
pub type Area = [Span; 2];

/// The time of an area's first point, on a raster whose rows take `width` steps.
pub fn first_time(area: Area, width: i64) -> i64 {
    area[ROWS].start * width + area[COLUMNS].start
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Conversion {
    pub op: Op,
    pub from: Type,
    pub to: Type,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Site(usize),
    /// One cell of each beat of an input.
    Lane {
        input: usize,
        lane: usize,
    },
    Register(usize),
    Read(usize),
    /// A temporary that was never stored.
    Nothing,
}

/// Where a value was made along one axis.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shift {
    Back(i64),
    At(i64),
}

/// What a load gets in one area.
#[derive(Clone)]
pub struct Piece {
    pub area: Area,
    pub from: Origin,
    pub shift: [Shift; 2],
    pub conversions: Vec<Conversion>,
}

impl Piece {
    /// Each point gets what its origin has at that same point.
    pub fn in_place(area: Area, from: Origin) -> Piece {
        Piece { area, from, shift: [Shift::Back(0); 2], conversions: Vec::new() }
    }

    /// What this piece gets of `inner`, a piece of the copy that is its origin. The area is empty if it gets nothing.
    /// `None` unless the two distances add up to one.
    pub fn through(&self, inner: &Piece, conversions: &[Conversion]) -> Option<Piece> {
        let mut piece = Piece { conversions: [&inner.conversions, conversions].concat(), ..inner.clone() };
        for axis in [ROWS, COLUMNS] {
            let (Shift::Back(outer), Shift::Back(back)) = (self.shift[axis], inner.shift[axis]) else { return None };
            let (own, span) = (self.area[axis], inner.area[axis]);
            piece.area[axis] = Span { start: own.start.max(span.start + outer), end: own.end.min(span.end + outer) };
            piece.shift[axis] = Shift::Back(outer + back);
        }
        (!matches!(inner.from, Origin::Read(_))).then_some(piece)
    }

    pub fn is_empty(&self) -> bool {
        self.area.iter().any(|span| span.count() <= 0)
    }
}
