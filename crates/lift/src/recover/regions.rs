//! Groups accesses into regions of memory. The guard keeps different regions apart.

use crate::prove::facts::split_form;
use crate::prove::predicate::Predicate;
use crate::prove::value::{Kind, Val};
use crate::prove::{COUNTERS, DIMS, Prover, Store, has_counters};
use crate::stop::{Culprit, Lifting};
use outboard_contract::Footprint;
use outboard_ir::Index;
use outboard_isl::Set;
use outboard_reason::LiftReason;
use petgraph::unionfind::UnionFind;
use std::collections::{BTreeSet, HashMap};

/// A vector loop's remainder is no wider than this, and belongs with the memory beside it.
const NARROW: i128 = 128;

pub struct Region {
    pub base: Index,
    pub element: usize,
    pub written: bool,
    /// A few cells that are only read. They become scalars.
    pub fixed: bool,
    /// Touched under a condition on data.
    pub speculative: bool,
}

#[derive(Clone)]
pub struct Touch {
    pub place: usize,
    pub address: Index,
    pub size: usize,
    pub writes: bool,
}

pub struct Regions {
    pub list: Vec<Region>,
    /// The stores, cut to their regions' elements.
    pub stores: Vec<Store>,
    /// The values that stores, effects and results are computed from.
    pub live: Vec<Val>,
    /// The stores, and the loads among those values.
    pub touches: Vec<Touch>,
    /// For each place, its addresses with their region and offset.
    located: HashMap<usize, Vec<(Index, usize, Index)>>,
}

impl Regions {
    pub fn find(prover: &mut Prover, results: &[Val]) -> Lifting<Regions> {
        let stores = prover.trace.stores.clone();
        let mut regions =
            Regions { list: Vec::new(), stores, live: Vec::new(), touches: Vec::new(), located: HashMap::new() };
        let touches = regions.touches(prover, results);
        let mut groups: Vec<Vec<&Touch>> = Vec::new();
        let mut numbers = HashMap::new();
        for (touch, label) in touches.iter().zip(cluster(prover, &touches)) {
            let number = *numbers.entry(label).or_insert(groups.len());
            groups.resize_with(groups.len().max(number + 1), Vec::new);
            groups[number].push(touch);
        }
        for group in groups {
            // Arrays that are only read may overlap.
            let by_size = prover.hints.fields && group.iter().all(|touch| !touch.writes);
            let sizes: BTreeSet<usize> = group.iter().map(|touch| if by_size { touch.size } else { 0 }).collect();
            for size in sizes {
                regions.add(
                    prover,
                    &group.iter().copied().filter(|touch| !by_size || touch.size == size).collect::<Vec<_>>(),
                )?;
            }
        }
        regions.cut_to_elements(prover, results);
        for scope in prover.trace.moves.clone() {
            let inside = touches.iter().filter(|touch| prover.places[touch.place].scope == scope);
            if let [from, to] =
                inside.map(|touch| regions.locate(touch.place, &touch.address).0).collect::<Vec<_>>()[..]
                && from == to
                && prover.trace.imports.iter().any(|name| name == "memmove")
            {
                prover.culprit = Some(Culprit::Effect(prover.places[prover.scopes[scope].before].instruction));
                return Err(LiftReason::MoveWithinArray.into());
            }
        }
        Ok(regions)
    }

    fn touches(&mut self, prover: &mut Prover, results: &[Val]) -> Vec<Touch> {
        let mut roots = [&prover.trace.effects, results].concat();
        let mut touches = Vec::new();
        for Store { place, address, value } in &self.stores {
            roots.extend([*value, prover.places[*place].predicate.clone().value(&mut prover.values)]);
            touches.push(Touch {
                place: *place,
                address: address.clone(),
                size: prover.values[*value].size,
                writes: true,
            });
        }
        self.live = prover.reachable(roots).into_iter().collect();
        for node in self.live.iter().map(|value| &prover.values[*value]) {
            if let Kind::Load(address) = &node.kind {
                touches.push(Touch { place: node.place, address: address.clone(), size: node.size, writes: false });
            }
        }
        touches.sort_by_key(|touch| touch.place);
        touches
    }

    fn add(&mut self, prover: &mut Prover, group: &[&Touch]) -> Lifting<()> {
        // Offsets read best from an address that stays put as the outer loop runs.
        let steady = |touch: &&&Touch| prover.facts.variation(&split_form(&touch.address).1).last() == Some(&0);
        let anchor = &group.iter().find(steady).unwrap_or(&group[0]).address;
        let base = split_form(anchor).1 + anchor.constant();
        let written = group.iter().any(|touch| touch.writes);
        let fixed = !written && group.iter().all(|touch| split_form(&touch.address).0.as_constant().is_some());
        let speculative = group.iter().any(|touch| prover.places[touch.place].predicate != Predicate::True);
        for touch in group {
            let offset =
                if fixed { Index::default() } else { prover.facts.resolve(&(touch.address.clone() - base.clone()))? };
            self.located.entry(touch.place).or_default().push((touch.address.clone(), self.list.len(), offset));
        }
        self.list.push(Region { base, element: 8, written, fixed, speculative });
        Ok(())
    }

    /// The places of the loads that statements make.
    pub fn loaded_places(&self, prover: &Prover) -> BTreeSet<usize> {
        let nodes = self.live.iter().map(|value| &prover.values[*value]);
        nodes.filter(|node| matches!(node.kind, Kind::Load(_) | Kind::Gather { .. })).map(|node| node.place).collect()
    }

    /// The region and byte offset of a known access, or of part of one.
    pub fn locate(&self, place: usize, address: &Index) -> (usize, Index) {
        let near = |(known, region, offset): &(Index, usize, Index)| {
            let gap = (address.clone() - known.clone()).as_constant()?;
            Some((gap.unsigned_abs(), *region, offset.clone() + gap))
        };
        let nearest = self.located[&place].iter().filter_map(near).min();
        nearest.map(|(_, region, offset)| (region, offset)).expect("every live access was located")
    }

    /// A copy moves bytes in any size. Cutting one can narrow the loads of another region, so this repeats.
    fn cut_to_elements(&mut self, prover: &mut Prover, results: &[Val]) {
        loop {
            self.touches = self.touches(prover, results);
            for touch in &self.touches {
                let (region, offset) = self.locate(touch.place, &touch.address);
                let aligned =
                    offset.terms().iter().fold(offset.constant() | touch.size as i64, |bits, term| bits | term.1);
                self.list[region].element = self.list[region].element.min(1 << aligned.trailing_zeros());
            }
            let mut cut = Vec::new();
            for store in &self.stores {
                let element = self.list[self.locate(store.place, &store.address).0].element;
                cut.extend((0..prover.values[store.value].size).step_by(element).map(|at| Store {
                    place: store.place,
                    address: store.address.clone() + at as i64,
                    value: part_of(prover, store.value, at, element),
                }));
            }
            if std::mem::replace(&mut self.stores, cut).len() == self.stores.len() {
                return;
            }
        }
    }
}

/// A float that a loop carries stays whole, even where a struct's narrower fields have it stored in parts.
fn part_of(prover: &mut Prover, value: Val, offset: usize, size: usize) -> Val {
    let whole = prover.values[value].clone();
    let is_float =
        |prover: &Prover, value: Val| matches!(prover.values[value].kind, Kind::Op { result, .. } if result.is_float());
    let mut inner = value;
    while let Kind::Exit(_, last) = prover.values[inner].kind {
        inner = last;
    }
    let latch = prover.phi_inputs(inner).and_then(|inputs| inputs.1);
    if size < whole.size && latch.is_some_and(|latch| is_float(prover, latch)) {
        prover.values.at(whole.place, |values| values.make(size, Kind::Part(value, offset)))
    } else {
        prover.values.extract(value, offset, size)
    }
}

/// The bytes that `offset` covers as the counters run, without an element's width.
fn sweep(iterations: &Set, offset: &Index) -> Option<(Footprint, Option<Footprint>)> {
    let span = |index: &Index| match index.as_constant() {
        Some(only) if !iterations.is_empty() => Some((i128::from(only), i128::from(only))),
        _ => Some((i128::from(iterations.min(index)?), i128::from(iterations.max(index)?))),
    };
    let (start, end) = span(offset)?;
    let widest = (COUNTERS..DIMS).max_by_key(|var| offset.factor(*var).unsigned_abs())?;
    let rows = Index::var(widest) * offset.factor(widest);
    let boxed = span(&rows).zip(span(&(offset.clone() - rows))).map(|(rows, columns)| Footprint {
        start: rows.0 + columns.0,
        end: rows.1 + columns.1,
        rows: Some((offset.factor(widest).abs().into(), columns.1 - columns.0)),
    });
    Some((Footprint { start, end, rows: None }, boxed))
}

/// Labels the accesses that meet in some snapshot alike.
fn cluster(prover: &Prover, touches: &[Touch]) -> Vec<usize> {
    let mut sets = UnionFind::<usize>::new(touches.len());
    let forms: Vec<(Index, Index)> = touches.iter().map(|touch| split_form(&touch.address)).collect();
    let boxes_matter = !prover.hints.whole_ranges && (prover.facts.snapshots.len() > 1 || prover.hints.row_tables);
    for sample in 0..prover.facts.snapshots.len() {
        let point = prover.facts.point(sample);
        let mut known: Vec<(&Set, Index, _)> = Vec::new();
        let mut spans = Vec::new();
        for (at, (touch, (plain, form))) in touches.iter().zip(&forms).enumerate() {
            let (domain, moving) = (&prover.places[touch.place].domain, plain.clone() - plain.constant());
            let found = known.iter().position(|(other, index, _)| *index == moving && other.is_plainly(domain));
            let found = found.unwrap_or_else(|| {
                let swept = sweep(&domain.at(&point), &moving);
                known.push((domain, moving, swept));
                known.len() - 1
            });
            let Some((range, boxed)) = known[found].2 else { continue };
            let shift = i128::from(plain.constant().wrapping_add(prover.facts.variation(form)[sample]));
            let place = |footprint: Footprint, pad: i128| {
                let size = touch.size as i128;
                let rows = footprint
                    .rows
                    .map(|(pitch, width)| (pitch, width + size + 2 * pad))
                    .filter(|(pitch, width)| width < pitch);
                Footprint { start: footprint.start + shift - pad, end: footprint.end + shift + size + pad, rows }
            };
            let pad = |width: i128| if width <= NARROW { NARROW } else { 0 };
            let boxed = boxed
                .filter(|_| boxes_matter && has_counters(plain))
                .map(|b| place(b, pad(b.rows.map_or(0, |rows| rows.1))));
            spans.push((at, place(range, 0), place(range, pad(range.end - range.start)), boxed));
        }
        for (n, (a, exact, padded, boxed)) in spans.iter().enumerate() {
            for (b, other_exact, other_padded, other_boxed) in &spans[..n] {
                let pace = |at: &usize| {
                    (
                        touches[*at].size,
                        (forms[*at].0.factor(COUNTERS) + 4 * touches[*at].size as i64).div_euclid(NARROW as i64),
                    )
                };
                let outer_only =
                    |at: &usize| forms[*at].0.uses(COUNTERS) && !forms[*at].0.any_var(&|var| var > COUNTERS);
                let beside = pace(a) == pace(b)
                    && (forms[*a].1 == forms[*b].1 || outer_only(a) == outer_only(b) || pace(a).1 != 0)
                    && (padded.overlaps(other_exact) || exact.overlaps(other_padded));
                let interleaved =
                    forms[*a].1 != forms[*b].1 && boxed.zip(*other_boxed).is_some_and(|(a, b)| !a.overlaps(&b));
                if (exact.overlaps(other_exact) || beside) && !interleaved {
                    sets.union(*a, *b);
                }
            }
        }
    }
    sets.into_labeling()
}
