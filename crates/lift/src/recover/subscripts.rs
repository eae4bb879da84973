//! Recovers rows and columns from flat offsets. The solver is far faster on them, and finds more independence.

use crate::symbolic::facts::Facts;
use outboard_ir::Index;
use outboard_isl::Set;
use std::collections::BTreeMap;

/// A smaller factor is a step within a row. A judgement: it is just over a vector of eight floats.
const LEAST_PITCH: i64 = 9;

/// An offset in elements, and the iterations that use it.
pub type Use<'a> = (Index, &'a Set);

/// The stride of each dimension, and each use's subscripts.
pub fn delinearise(facts: &Facts, uses: &[Use]) -> (Vec<i64>, Vec<Vec<Index>>) {
    let mut counts: BTreeMap<i64, usize> = BTreeMap::new();
    for factor in uses.iter().flat_map(|(offset, _)| offset.terms()).map(|(_, factor)| factor.abs()) {
        *counts.entry(factor).or_default() += usize::from(factor >= LEAST_PITCH);
    }
    counts.retain(|_, count| *count > 0);
    // A diagonal's factor is one more than the pitch.
    let is_outshone = |pitch: &i64| {
        counts.range(pitch - 2..=pitch + 2).any(|(other, count)| (count, -other) > (&counts[pitch], -pitch))
    };
    let mut pitches: Vec<i64> = counts.keys().rev().copied().collect();
    pitches.sort_by_key(is_outshone);
    let neighbours: Vec<i64> = pitches.iter().flat_map(|pitch| [pitch - 1, pitch + 1]).collect();
    for pitch in pitches.into_iter().chain(neighbours).take(12) {
        let Some(rows) = split(facts, uses, pitch) else { continue };
        let columns: Vec<Use> = uses
            .iter()
            .zip(&rows)
            .map(|((offset, domain), row)| (offset.clone() - row.clone() * pitch, *domain))
            .collect();
        let (strides, inner) = delinearise(facts, &columns);
        let subscripts = rows.into_iter().zip(inner).map(|(row, inner)| [vec![row], inner].concat()).collect();
        return ([vec![pitch], strides].concat(), subscripts);
    }
    (vec![1], uses.iter().map(|(offset, _)| vec![offset.clone()]).collect())
}

fn nearest(value: i64, pitch: i64) -> i64 {
    (value + pitch / 2).div_euclid(pitch)
}

/// The least and the greatest value of an index.
#[derive(Clone, Copy)]
struct Span {
    least: i64,
    most: i64,
}

/// Each use's row, if all columns then fit in one window as wide as the pitch.
fn split(facts: &Facts, uses: &[Use], pitch: i64) -> Option<Vec<Index>> {
    let mut rows = Vec::new();
    let mut spans = Vec::new();
    let mut known: Vec<(Use, Span)> = Vec::new();
    for (offset, domain) in uses {
        let row = offset
            .terms()
            .iter()
            .fold(Index::default(), |row, (atom, factor)| row + Index::from(atom.clone()) * nearest(*factor, pitch));
        let column = offset.clone() - row.clone() * pitch - offset.constant();
        let span = match known.iter().find(|((index, set), _)| *index == column && set.is_plainly(domain)) {
            Some((_, span)) => *span,
            None => {
                let iterations = facts.witness(domain).map(|(_, iterations)| iterations);
                let (least, most) = iterations.and_then(|set| set.min(&column).zip(set.max(&column))).unwrap_or((0, 0));
                known.push(((column, domain), Span { least, most }));
                Span { least, most }
            }
        };
        if span.most - span.least >= pitch {
            return None;
        }
        rows.push(row);
        spans.push(Span { least: span.least + offset.constant(), most: span.most + offset.constant() });
    }
    let width =
        |start: &i64| spans.iter().map(|span| (span.least - start).rem_euclid(pitch) + span.most - span.least).max();
    let start = spans.iter().map(|span| span.least).min_by_key(width).filter(|start| width(start) < Some(pitch))?;
    let start = start - nearest(start, pitch) * pitch;
    Some(rows.into_iter().zip(&spans).map(|(row, span)| row + (span.least - start).div_euclid(pitch)).collect())
}
