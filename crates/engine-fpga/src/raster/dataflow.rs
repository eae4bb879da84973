//! Finds the store whose value a load gets, at every point. Each subscript follows one axis, so the axes are searched
//! apart, and the work grows with the rows plus the columns.

use super::geometry::{Area, COLUMNS, Origin, Piece, ROWS, Shift, Span};
use super::sites::{Domain, Site};
use crate::obstacle::LoadObstacle;
use outboard_ir::{Access, Index};

/// An axis that falls into more parts has no pattern. A judgement of what no border needs.
const MAX_RUNS: usize = 128;
/// A border that repeats one cell up to so many times uses the taps that its window has anyway. It is half of the
/// widest window that is unrolled.
const MAX_REPEATS: i64 = 16;

/// A site that may have stored what the load reads.
struct Writer<'a> {
    number: usize,
    site: &'a Site,
    /// For each axis, the pairs of a stored and a loaded subscript that it moves.
    pairs: [Vec<(&'a Index, &'a Index)>; 2],
}

fn axis_of(subscripts: [&Index; 2]) -> Result<Option<usize>, LoadObstacle> {
    match [0, 1].map(|axis| subscripts.iter().any(|subscript| subscript.uses(axis))) {
        [true, true] => Err(LoadObstacle::OtherOrder),
        used => Ok(used.iter().position(|is_used| *is_used)),
    }
}

impl<'a> Writer<'a> {
    fn new(number: usize, site: &'a Site, load: &'a Access) -> Result<Option<Writer<'a>>, LoadObstacle> {
        let all = || site.target.subscripts.iter().zip(&load.subscripts);
        let differ = |(a, b): (&Index, &Index)| a.as_constant().zip(b.as_constant()).is_some_and(|(a, b)| a != b);
        if site.target.array != load.array || all().any(differ) {
            return Ok(None);
        }
        let mut pairs = [Vec::new(), Vec::new()];
        for (stored, loaded) in all() {
            if !stored.is_affine() {
                return Err(LoadObstacle::StoreNotLinear);
            }
            axis_of([stored, loaded])?.into_iter().for_each(|axis| pairs[axis].push((stored, loaded)));
        }
        Ok(Some(Writer { number, site, pairs }))
    }

    /// The writer's coordinates that can be the last to store the cell. If its subscripts leave the coordinate open,
    /// the order of the loops will pick one of three.
    fn candidates(&self, axis: usize, at: i64) -> [Option<i64>; 3] {
        let latest = |at: i64| self.site.domain.latest(axis, at);
        let matches = |own: &i64| {
            self.pairs[axis].iter().all(|(stored, loaded)| stored.eval(&[*own; 2]) == loaded.eval(&[at; 2]))
        };
        let own = match self.pairs[axis].iter().find(|(stored, _)| stored.uses(axis)) {
            Some((stored, loaded)) => {
                let own = (loaded.eval(&[at; 2]) - stored.constant()) / stored.factor(axis);
                [latest(own).filter(|found| *found == own), None, None]
            }
            None => [i64::MAX, at, at - 1].map(latest),
        };
        own.map(|own| own.filter(matches))
    }
}

/// Cuts an axis where the candidates change their order, among themselves or with the reader.
fn runs(writers: &[Writer], reader: &Domain, axis: usize) -> Result<Vec<Span>, LoadObstacle> {
    let (mut runs, mut before): (Vec<Span>, _) = (Vec::new(), Vec::new());
    let (mut found, mut sorted, mut ranks) = (Vec::new(), Vec::new(), Vec::new());
    for at in reader.points(axis) {
        found.clear();
        found.extend(writers.iter().flat_map(|writer| writer.candidates(axis, at)).chain([Some(at)]));
        sorted.clear();
        sorted.extend(found.iter().flatten().copied());
        sorted.sort_unstable();
        ranks.clear();
        ranks.extend(found.iter().map(|own| own.map(|own| sorted.partition_point(|other| *other < own))));
        match runs.last_mut() {
            Some(last) if last.end == at && ranks == before => last.end += 1,
            _ => runs.push(Span::point(at)),
        }
        std::mem::swap(&mut ranks, &mut before);
        if runs.len() > MAX_RUNS {
            return Err(LoadObstacle::DistanceVaries);
        }
    }
    Ok(runs)
}

/// Cuts a span into parts whose source is either at one distance or at one place.
fn shifts(span: Span, most_repeats: i64, source: impl Fn(i64) -> i64) -> Result<Vec<(Span, Shift)>, LoadObstacle> {
    let mut parts = Vec::new();
    let mut start = span.start;
    while start < span.end {
        let first = source(start);
        let end_with =
            |step: i64| (start..span.end).find(|at| source(*at) != first + step * (at - start)).unwrap_or(span.end);
        let (end, shift) = match end_with(0) {
            end if end - start > most_repeats => (end, Shift::At(first)),
            _ => (end_with(1), Shift::Back(start - first)),
        };
        parts.push((Span { start, end }, shift));
        if parts.len() > MAX_RUNS {
            return Err(LoadObstacle::DistanceVaries);
        }
        start = end;
    }
    Ok(parts)
}

/// The pieces of an area whose values come from one origin. `moves` says which axes that has.
pub fn pieces(
    area: Area,
    from: Origin,
    moves: [bool; 2],
    source: impl Fn(usize, i64) -> i64,
) -> Result<Vec<Piece>, LoadObstacle> {
    let along = |axis: usize| shifts(area[axis], if moves[axis] { MAX_REPEATS } else { 2 }, |at| source(axis, at));
    let (rows, columns) = (along(ROWS)?, along(COLUMNS)?);
    let mut pieces = Vec::new();
    for &(row_span, row_shift) in &rows {
        for &(column_span, column_shift) in &columns {
            let (area, shift) = ([row_span, column_span], [row_shift, column_shift]);
            pieces.push(Piece { area, from, shift, conversions: Vec::new() });
        }
    }
    Ok(pieces)
}

/// One execution of a writer that stores the cell.
struct Store<'a> {
    time: Vec<i64>,
    writer: &'a Writer<'a>,
    /// By axis, which of the writer's candidates it is.
    pick: [usize; 2],
}

/// What the sites have stored for the load, and the areas for which they have stored nothing.
pub fn last_stores(sites: &[Site], reader: &Domain, load: &Access) -> Result<(Vec<Piece>, Vec<Area>), LoadObstacle> {
    let writers = sites.iter().enumerate().filter_map(|(number, site)| Writer::new(number, site, load).transpose());
    let writers = writers.collect::<Result<Vec<_>, _>>()?;
    let (rows, columns) = (runs(&writers, reader, ROWS)?, runs(&writers, reader, COLUMNS)?);
    let time = |domain: &Domain, point: [i64; 2]| domain.time.iter().map(|own| own.eval(&point)).collect::<Vec<_>>();
    let (mut stored, mut unstored) = (Vec::new(), Vec::new());
    // The order of the candidates is the same throughout an area, so its first point speaks for all.
    for area in rows.iter().flat_map(|row| columns.iter().map(|column| [*row, *column])) {
        let now = time(reader, area.map(|span| span.start));
        let stores = writers.iter().flat_map(|writer| {
            let [rows, columns] = [ROWS, COLUMNS].map(|axis| writer.candidates(axis, area[axis].start));
            (0..9).map(|pick| [pick / 3, pick % 3]).filter_map(move |pick| {
                let point = [rows[pick[ROWS]]?, columns[pick[COLUMNS]]?];
                Some(Store { time: time(&writer.site.domain, point), writer, pick })
            })
        });
        match stores.filter(|store| store.time < now).max_by(|a, b| a.time.cmp(&b.time)) {
            None => unstored.push(area),
            Some(Store { writer, pick, .. }) => {
                let moves = writer.site.domain.hull().map(|span| span.count() > 1);
                let source = |axis: usize, at: i64| writer.candidates(axis, at)[pick[axis]].unwrap_or(at);
                stored.extend(pieces(area, Origin::Site(writer.number), moves, source)?);
            }
        }
    }
    Ok((stored, unstored))
}
