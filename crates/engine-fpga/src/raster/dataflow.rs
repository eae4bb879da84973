//! Finds the store whose value a load gets, at every point. Each subscript follows one axis, so the axes are searched
//! apart, and the work grows with the rows plus the columns.

use super::sites::{Domain, Site};
use super::{Area, Origin, Piece, Shift, Span};
use outboard_ir::{Access, Index};

const MAX_RUNS: usize = 128;
/// A border that repeats one cell up to so many times uses the taps that its window has anyway.
const MAX_REPEATS: i64 = 16;
pub const IRREGULAR: &str = "is not at a fixed distance from where it was stored";

/// A site that may have stored what the load reads.
struct Writer<'a> {
    number: usize,
    site: &'a Site,
    /// For each axis, the pairs of a stored and a loaded subscript that it moves.
    pairs: [Vec<(&'a Index, &'a Index)>; 2],
}

fn axis_of(subscripts: [&Index; 2]) -> Result<Option<usize>, &'static str> {
    match [0, 1].map(|axis| subscripts.iter().any(|subscript| subscript.uses(axis))) {
        [true, true] => Err("is read in another order than it was stored"),
        used => Ok(used.iter().position(|is_used| *is_used)),
    }
}

impl<'a> Writer<'a> {
    fn new(number: usize, site: &'a Site, load: &'a Access) -> Result<Option<Writer<'a>>, &'static str> {
        let all = || site.target.subscripts.iter().zip(&load.subscripts);
        let differ = |(a, b): (&Index, &Index)| a.as_constant().zip(b.as_constant()).is_some_and(|(a, b)| a != b);
        if site.target.array != load.array || all().any(differ) {
            return Ok(None);
        }
        let mut pairs = [Vec::new(), Vec::new()];
        for (stored, loaded) in all() {
            if !stored.is_affine() {
                return Err("is stored at a subscript that is not linear");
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
        let own = match self.pairs[axis].iter().find(|pair| pair.0.uses(axis)) {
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
fn runs(writers: &[Writer], reader: &Domain, axis: usize) -> Result<Vec<Span>, &'static str> {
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
            Some(last) if last.1 == at && ranks == before => last.1 += 1,
            _ => runs.push((at, at + 1)),
        }
        std::mem::swap(&mut ranks, &mut before);
        if runs.len() > MAX_RUNS {
            return Err(IRREGULAR);
        }
    }
    Ok(runs)
}

/// Cuts a span into parts whose source is either at one distance or at one place.
fn shifts(span: Span, most_repeats: i64, source: impl Fn(i64) -> i64) -> Result<Vec<(Span, Shift)>, &'static str> {
    let (mut parts, mut start) = (Vec::new(), span.0);
    while start < span.1 {
        let first = source(start);
        let end_with =
            |step: i64| (start..span.1).find(|at| source(*at) != first + step * (at - start)).unwrap_or(span.1);
        let (end, shift) = match end_with(0) {
            end if end - start > most_repeats => (end, Shift::At(first)),
            _ => (end_with(1), Shift::Back(start - first)),
        };
        parts.push(((std::mem::replace(&mut start, end), end), shift));
        if parts.len() > MAX_RUNS {
            return Err(IRREGULAR);
        }
    }
    Ok(parts)
}

/// The pieces of an area whose values come from one origin. `moves` says which axes that has.
pub fn pieces(
    area: Area,
    from: Origin,
    moves: [bool; 2],
    source: impl Fn(usize, i64) -> i64,
) -> Result<Vec<Piece>, &'static str> {
    let along = |axis: usize| shifts(area[axis], if moves[axis] { MAX_REPEATS } else { 2 }, |at| source(axis, at));
    let (rows, columns) = (along(0)?, along(1)?);
    let pairs = rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column)));
    let piece = |(row, column): (&(Span, Shift), &(Span, Shift))| Piece {
        area: [row.0, column.0],
        from,
        shift: [row.1, column.1],
        conversions: Vec::new(),
    };
    Ok(pairs.map(piece).collect())
}

/// What the sites have stored for the load, and the areas for which they have stored nothing.
pub fn last_stores(sites: &[Site], reader: &Domain, load: &Access) -> Result<(Vec<Piece>, Vec<Area>), &'static str> {
    let writers = sites.iter().enumerate().filter_map(|(number, site)| Writer::new(number, site, load).transpose());
    let writers = writers.collect::<Result<Vec<_>, _>>()?;
    let (rows, columns) = (runs(&writers, reader, 0)?, runs(&writers, reader, 1)?);
    let time = |domain: &Domain, point: [i64; 2]| domain.time.iter().map(|own| own.eval(&point)).collect::<Vec<_>>();
    let (mut stored, mut unstored) = (Vec::new(), Vec::new());
    for area in rows.iter().flat_map(|row| columns.iter().map(|column| [*row, *column])) {
        let now = time(reader, area.map(|span| span.0));
        let instances = writers.iter().flat_map(|writer| {
            let [rows, columns] = [0, 1].map(|axis| writer.candidates(axis, area[axis].0));
            let picks = (0..9).map(|pick| [pick / 3, pick % 3]);
            picks.filter_map(move |pick| {
                Some((time(&writer.site.domain, [rows[pick[0]]?, columns[pick[1]]?]), writer, pick))
            })
        });
        match instances.filter(|instance| instance.0 < now).max_by(|a, b| a.0.cmp(&b.0)) {
            None => unstored.push(area),
            Some((_, writer, pick)) => {
                let moves = writer.site.domain.hull().map(|span| span.1 - span.0 > 1);
                let source = |axis: usize, at: i64| writer.candidates(axis, at)[pick[axis]].unwrap_or(at);
                stored.extend(pieces(area, Origin::Site(writer.number), moves, source)?);
            }
        }
    }
    Ok((stored, unstored))
}
