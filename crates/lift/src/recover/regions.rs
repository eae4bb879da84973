//! Groups accesses into regions of memory. The guard keeps different regions apart.

use super::cluster::{Touch, cluster};
use crate::proof::{Proof, Store};
use crate::stop::{Culprit, Lifting};
use crate::symbolic::predicate::Predicate;
use crate::symbolic::value::{Kind, Val};
use crate::symbolic::vars::{delta_of, plain_of};
use outboard_ir::Index;
use outboard_reason::LiftReason;
use std::collections::{BTreeSet, HashMap};

pub struct Region {
    pub base: Index,
    pub element: usize,
    pub written: bool,
    /// A few cells that are only read. They become scalars.
    pub fixed: bool,
    /// Touched under a condition on data.
    pub speculative: bool,
}

pub struct Regions {
    pub list: Vec<Region>,
    /// The stores, cut to their regions' elements.
    pub stores: Vec<Store>,
    /// The values that stores, effects and results are computed from.
    pub live: Vec<Val>,
    /// The stores, and the loads among those values.
    pub touches: Vec<Touch>,
    /// The accesses at each place.
    located: HashMap<usize, Vec<Located>>,
}

struct Located {
    address: Index,
    region: usize,
    offset: Index,
}

impl Regions {
    pub fn find(proof: &mut Proof, results: &[Val]) -> Lifting<Regions> {
        let stores = proof.trace.memory.stores.clone();
        let mut regions =
            Regions { list: Vec::new(), stores, live: Vec::new(), touches: Vec::new(), located: HashMap::new() };
        let touches = regions.touches(proof, results);
        let mut groups: Vec<Vec<&Touch>> = Vec::new();
        let mut numbers = HashMap::new();
        for (touch, label) in touches.iter().zip(cluster(proof, &touches)) {
            let number = *numbers.entry(label).or_insert(groups.len());
            groups.resize_with(groups.len().max(number + 1), Vec::new);
            groups[number].push(touch);
        }
        for group in groups {
            // Arrays that are only read may overlap.
            let by_size = proof.hints.fields && group.iter().all(|touch| !touch.writes);
            let sizes: BTreeSet<usize> = group.iter().map(|touch| if by_size { touch.size } else { 0 }).collect();
            for size in sizes {
                regions.add(
                    proof,
                    &group.iter().copied().filter(|touch| !by_size || touch.size == size).collect::<Vec<_>>(),
                )?;
            }
        }
        regions.cut_to_elements(proof, results);
        for scope in proof.trace.memory.copies.clone() {
            let inside = touches.iter().filter(|touch| proof.loops.places[touch.place].scope == scope);
            if let [from, to] =
                inside.map(|touch| regions.region_of(touch.place, &touch.address)).collect::<Vec<_>>()[..]
                && from == to
                && proof.trace.modules.imports.iter().any(|name| name == "memmove")
            {
                proof.culprit = Some(Culprit::Effect(proof.loops.places[proof.loops.scopes[scope].before].instruction));
                return Err(LiftReason::MoveWithinArray.into());
            }
        }
        Ok(regions)
    }

    fn touches(&mut self, proof: &mut Proof, results: &[Val]) -> Vec<Touch> {
        let mut roots = [&proof.trace.effects, results].concat();
        let mut touches = Vec::new();
        for Store { place, address, value } in &self.stores {
            roots.extend([*value, proof.loops.places[*place].predicate.clone().value(&mut proof.values)]);
            touches.push(Touch {
                place: *place,
                address: address.clone(),
                size: proof.values[*value].size,
                writes: true,
            });
        }
        self.live = proof.reachable(roots).into_iter().collect();
        for node in self.live.iter().map(|value| &proof.values[*value]) {
            if let Kind::Load(address) = &node.kind {
                touches.push(Touch { place: node.place, address: address.clone(), size: node.size, writes: false });
            }
        }
        touches.sort_by_key(|touch| touch.place);
        touches
    }

    fn add(&mut self, proof: &mut Proof, group: &[&Touch]) -> Lifting<()> {
        // Offsets read best from an address that stays put as the outer loop runs.
        let steady = |touch: &&&Touch| proof.facts.variation(&delta_of(&touch.address)).last() == Some(&0);
        let anchor = &group.iter().find(steady).unwrap_or(&group[0]).address;
        let base = delta_of(anchor) + anchor.constant();
        let written = group.iter().any(|touch| touch.writes);
        let fixed = !written && group.iter().all(|touch| plain_of(&touch.address).as_constant().is_some());
        let speculative = group.iter().any(|touch| proof.loops.places[touch.place].predicate != Predicate::True);
        for touch in group {
            let offset =
                if fixed { Index::default() } else { proof.facts.resolve(&(touch.address.clone() - base.clone()))? };
            self.located.entry(touch.place).or_default().push(Located {
                address: touch.address.clone(),
                region: self.list.len(),
                offset,
            });
        }
        self.list.push(Region { base, element: 8, written, fixed, speculative });
        Ok(())
    }

    /// The places of the loads that statements make.
    pub fn loaded_places(&self, proof: &Proof) -> BTreeSet<usize> {
        let nodes = self.live.iter().map(|value| &proof.values[*value]);
        nodes.filter(|node| matches!(node.kind, Kind::Load(_) | Kind::Gather { .. })).map(|node| node.place).collect()
    }

    /// The region and byte offset of a known access, or of part of one.
    pub fn locate(&self, place: usize, address: &Index) -> (usize, Index) {
        let near = |Located { address: known, region, offset }: &Located| {
            let distance = (address.clone() - known.clone()).as_constant()?;
            Some((distance.unsigned_abs(), *region, offset.clone() + distance))
        };
        let nearest = self.located[&place].iter().filter_map(near).min();
        nearest.map(|(_, region, offset)| (region, offset)).expect("every live access was located")
    }

    pub fn region_of(&self, place: usize, address: &Index) -> usize {
        let (region, _) = self.locate(place, address);
        region
    }

    /// A copy moves bytes in any size. Cutting one can narrow the loads of another region, so this repeats.
    fn cut_to_elements(&mut self, proof: &mut Proof, results: &[Val]) {
        loop {
            self.touches = self.touches(proof, results);
            for touch in &self.touches {
                let (region, offset) = self.locate(touch.place, &touch.address);
                let aligned = offset
                    .terms()
                    .iter()
                    .fold(offset.constant() | touch.size as i64, |bits, (_, factor)| bits | factor);
                self.list[region].element = self.list[region].element.min(1 << aligned.trailing_zeros());
            }
            let mut cut = Vec::new();
            for store in &self.stores {
                let element = self.list[self.region_of(store.place, &store.address)].element;
                cut.extend((0..proof.values[store.value].size).step_by(element).map(|at| Store {
                    place: store.place,
                    address: store.address.clone() + at as i64,
                    value: part_of(proof, store.value, at, element),
                }));
            }
            if std::mem::replace(&mut self.stores, cut).len() == self.stores.len() {
                return;
            }
        }
    }
}

/// A float that a loop carries stays whole, even where a struct's narrower fields have it stored in parts.
fn part_of(proof: &mut Proof, value: Val, offset: usize, size: usize) -> Val {
    let whole = proof.values[value].clone();
    let is_float =
        |proof: &Proof, value: Val| matches!(proof.values[value].kind, Kind::Op { result, .. } if result.is_float());
    let mut inner = value;
    while let Kind::Exit(_, last) = proof.values[inner].kind {
        inner = last;
    }
    let latch = proof.phi_inputs(inner).and_then(|inputs| inputs.latch);
    if size < whole.size && latch.is_some_and(|latch| is_float(proof, latch)) {
        proof.values.at(whole.place, |values| values.make(size, Kind::Part(value, offset)))
    } else {
        proof.values.extract(value, offset, size)
    }
}
