//! Finds how far apart the rows are that a kernel's nests share, and from that how the nests can advance together.

use outboard_ir::{Cond, Index, Item, Kernel, Loop};
use outboard_isl::Set;
use outboard_poly::flatten;

/// An access that reaches further than this from its nest's row is taken to touch the whole array. A judgement of
/// the tallest filter that is worth a lag.
const MAX_REACH: i64 = 72;

/// The rows from `first` to `last`, with both.
#[derive(Clone, Copy, PartialEq)]
pub struct Interval {
    pub first: i64,
    pub last: i64,
}

impl Interval {
    pub fn hull(self, other: Interval) -> Interval {
        Interval { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    pub fn contains(self, row: Index) -> Cond {
        Cond::all([row.clone().at_least(self.first), row.at_most(self.last)])
    }
}

/// One access of a stage.
#[derive(Clone, Copy)]
pub struct Touch {
    pub array: usize,
    pub writes: bool,
    /// The least and greatest first subscript, less the row. `None` is anywhere.
    pub reach: Option<Interval>,
}

/// A nest whose outer loop runs over rows.
pub struct Stage<'a> {
    pub nest: &'a Loop,
    pub rows: Interval,
    pub touches: Vec<Touch>,
    /// Row `y` runs at time `y + lag`.
    pub lag: i64,
    /// Stages of one segment share a loop over time.
    pub segment: usize,
    /// The latest segment whose earlier times it needs.
    pub awaits: Option<usize>,
}

/// Stages that advance together.
#[derive(Default)]
pub struct Section<'a> {
    pub stages: Vec<Stage<'a>>,
    /// How far back in time a dependence reaches.
    pub history: i64,
}

pub enum Part<'a> {
    Rows(Section<'a>),
    Other(&'a Item),
}

fn stage<'a>(kernel: &Kernel, item: &'a Item) -> Option<Stage<'a>> {
    let Item::For(nest) = item else { return None };
    let rows = Interval { first: nest.range.start.as_constant()?, last: nest.range.end.as_constant()? - 1 };
    let (alone, mut touches) = (Kernel { body: vec![item.clone()], ..kernel.clone() }, Vec::new());
    let placed = flatten(&alone);
    for placed in &placed {
        let (statement, domain) = (placed.statement, Set::new(placed.names.len(), &placed.domain));
        for (access, writes) in
            statement.loads().map(|load| (load, false)).chain(statement.target.iter().map(|target| (target, true)))
        {
            let offset = (access.subscripts.len() > 1).then(|| access.subscripts[0].clone() - Index::var(0));
            let limits = |offset: Index| {
                offset
                    .as_constant()
                    .map(|fixed| (fixed, fixed))
                    .or_else(|| domain.min(&offset).zip(domain.max(&offset)))
            };
            let follows_row = access.subscripts.first().is_some_and(|first| first.uses(0));
            let reach = offset
                .filter(|_| follows_row)
                .and_then(limits)
                .filter(|(least, most)| least.abs().max(most.abs()) <= MAX_REACH)
                .map(|(first, last)| Interval { first, last });
            touches.push(Touch { array: access.array, writes, reach });
        }
    }
    placed.iter().any(|placed| placed.names.len() > 1).then_some(Stage {
        nest,
        rows,
        touches,
        lag: 0,
        segment: 0,
        awaits: None,
    })
}

/// For each pair of accesses that must keep their order, how many rows the first stage may be ahead of the second:
/// the least and the most. `None` where there is no limit.
fn conflicts<'s>(first: &'s Stage, second: &'s Stage) -> impl Iterator<Item = Option<Interval>> + 's {
    let pairs = first.touches.iter().flat_map(|a| second.touches.iter().map(move |b| (a, b)));
    pairs
        .filter(|(a, b)| a.array == b.array && (a.writes || b.writes))
        .map(|(a, b)| a.reach.zip(b.reach).map(|(a, b)| Interval { first: b.first - a.last, last: b.last - a.first }))
}

impl<'a> Section<'a> {
    fn admits(&self, stage: &Stage) -> bool {
        self.stages.iter().all(|earlier| conflicts(earlier, stage).all(|ahead| ahead.is_some()))
    }

    fn push(&mut self, mut stage: Stage<'a>) {
        let least_lag =
            |earlier: &Stage| conflicts(earlier, &stage).flatten().map(|ahead| earlier.lag + ahead.last).max();
        stage.lag = self.stages.iter().filter_map(least_lag).max().unwrap_or(0);
        for earlier in &self.stages {
            let back = conflicts(earlier, &stage)
                .flatten()
                .map(|ahead| stage.lag - earlier.lag - ahead.first)
                .max()
                .unwrap_or(0);
            self.history = self.history.max(back);
            stage.awaits = stage.awaits.max((back > 0).then_some(earlier.segment));
        }
        let own = conflicts(&stage, &stage).map(|ahead| ahead.map_or(1, |ahead| ahead.last)).max().unwrap_or(0);
        self.history = self.history.max(own);
        // A segment that waits for itself runs on one thread at a time, so it holds nothing else.
        stage.segment = self.stages.last().map_or(0, |last| {
            let is_apart = own > 0 || last.awaits == Some(last.segment) || stage.awaits == Some(last.segment);
            last.segment + usize::from(is_apart)
        });
        stage.awaits = stage.awaits.max((own > 0).then_some(stage.segment));
        self.stages.push(stage);
    }
}

pub fn parts(kernel: &Kernel) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    for item in &kernel.body {
        let Some(stage) = stage(kernel, item) else {
            parts.push(Part::Other(item));
            continue;
        };
        if !matches!(parts.last(), Some(Part::Rows(section)) if section.admits(&stage)) {
            parts.push(Part::Rows(Section::default()));
        }
        if let Some(Part::Rows(section)) = parts.last_mut() {
            section.push(stage);
        }
    }
    parts
}
