//! Sets of integer points. Dimension `n` is variable `n` of an index.

use crate::convert::{affine_part, from_aff, from_set, integer, space, to_pw_aff, to_set, val};
use crate::ffi::*;
use crate::owner::*;
use outboard_ir::{Cond, Index};
use std::fmt;
use std::ops::Range;

#[derive(Clone)]
pub struct Set {
    pub(crate) raw: RawSet,
    dims: usize,
}

macro_rules! derived {
    ($($(#[$doc:meta])* $name:ident($($other:ident)?) = $function:ident;)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(&self $(, $other: &Set)?) -> Set {
            self.with(give!(RawSet, $function(self.raw.share() $(, $other.raw.share())?)))
        }
    )*};
}

impl Set {
    pub fn new(dims: usize, cond: &Cond) -> Set {
        Set { raw: to_set(dims, cond), dims }
    }

    pub fn dims(&self) -> usize {
        self.dims
    }

    fn with(&self, raw: RawSet) -> Set {
        Set { raw, dims: self.dims }
    }

    derived! {
        intersect(other) = isl_set_intersect;
        union(other) = isl_set_union;
        subtract(other) = isl_set_subtract;
        /// A simpler set that has the same points within `context`.
        gist(context) = isl_set_gist;
        coalesce() = isl_set_coalesce;
        /// A superset without divisibility constraints.
        without_divs() = isl_set_remove_divs;
        without_redundancy() = isl_set_remove_redundancies;
        with_equalities() = isl_set_detect_equalities;
    }

    #[must_use]
    pub fn and(&self, cond: &Cond) -> Set {
        self.intersect(&Set::new(self.dims, cond))
    }

    /// A convex superset.
    #[must_use]
    pub fn hull(&self) -> Set {
        self.with(give!(RawSet, isl_set_from_basic_set(isl_set_simple_hull(self.raw.share()))))
    }

    pub fn is_empty(&self) -> bool {
        ask!(isl_set_is_empty(self.raw.0)) == 1
    }

    pub fn is_subset(&self, other: &Set) -> bool {
        self.is_plainly(other) || ask!(isl_set_is_subset(self.raw.0, other.raw.0)) == 1
    }

    /// A quick test that may miss equal sets that are written differently.
    pub fn is_plainly(&self, other: &Set) -> bool {
        self.raw.0 == other.raw.0 || ask!(isl_set_plain_is_equal(self.raw.0, other.raw.0)) == 1
    }

    pub fn implies(&self, cond: &Cond) -> bool {
        cond.as_constant() == Some(true) || self.and(&cond.negated()).is_empty()
    }

    pub fn piece_count(&self) -> usize {
        ask!(isl_set_n_basic_set(self.raw.0))
    }

    /// Disjoint, non-empty sets that each need no `or`.
    pub fn pieces(&self) -> Vec<Set> {
        let pieces = self.marked_pieces();
        let overlaps = |at: usize| pieces[..at].iter().any(|other| !other.intersect(&pieces[at]).is_empty());
        if !(1..pieces.len()).any(overlaps) {
            return pieces;
        }
        // A new union has no mark.
        pieces[1..].iter().fold(pieces[0].clone(), |all, piece| all.union(piece)).marked_pieces()
    }

    /// isl leaves a set alone that is marked as disjoint, and keeps that mark when it widens the set's parts.
    fn marked_pieces(&self) -> Vec<Set> {
        let disjoint = give!(RawSet, isl_set_make_disjoint(isl_set_compute_divs(self.raw.share())));
        let basics = collect::<BasicSet>(isl_set_foreach_basic_set, disjoint.0);
        let sets = basics.iter().map(|basic| self.with(give!(RawSet, isl_set_from_basic_set(basic.share()))));
        sets.filter(|set| !set.is_empty()).collect()
    }

    pub fn to_cond(&self) -> Cond {
        from_set(&self.raw)
    }

    fn free(&self, vars: Range<usize>, drop: unsafe extern "C" fn(Raw, i32, u32, u32) -> Raw) -> Set {
        let (first, count) = (vars.start as u32, vars.len() as u32);
        self.with(give!(RawSet, isl_set_insert_dims(drop(self.raw.share(), OUT, first, count), OUT, first, count)))
    }

    /// The points for which some values of `vars` are in the set. `vars` become unconstrained.
    #[must_use]
    pub fn exists(&self, vars: Range<usize>) -> Set {
        self.free(vars, isl_set_project_out)
    }

    /// Like [`Set::exists`] over the rationals: a superset, with no new divisibility constraints.
    #[must_use]
    pub fn shadow(&self, vars: Range<usize>) -> Set {
        self.free(vars, isl_set_remove_dims)
    }

    #[must_use]
    pub fn fix(&self, var: usize, value: i64) -> Set {
        self.with(give!(RawSet, isl_set_fix_val(self.raw.share(), OUT, var as u32, val(value))))
    }

    /// Fixes the first variables.
    #[must_use]
    pub fn at(&self, values: &[i64]) -> Set {
        values.iter().enumerate().fold(self.clone(), |set, (var, value)| set.fix(var, *value))
    }

    /// The points that land in the set when `var` is replaced by `value`.
    #[must_use]
    pub fn replace(&self, var: usize, value: &Index) -> Set {
        let value = to_pw_aff(self.dims, value);
        let identity = give!(PwMultiAff, isl_pw_multi_aff_identity(isl_space_map_from_set(space(self.dims))));
        let map = give!(PwMultiAff, isl_pw_multi_aff_set_pw_aff(identity.share(), var as u32, value.share()));
        self.with(give!(RawSet, isl_set_preimage_pw_multi_aff(self.raw.share(), map.share())))
    }

    pub fn sample(&self) -> Option<Vec<i64>> {
        let point = give!(Point, isl_set_sample_point(self.raw.share()));
        if ask!(isl_point_is_void(point.0)) == 1 {
            return None;
        }
        (0..self.dims as i32).map(|at| integer(&give!(Val, isl_point_get_coordinate_val(point.0, OUT, at)))).collect()
    }

    /// `None` if the set is empty or `index` has no upper bound on it.
    pub fn max(&self, index: &Index) -> Option<i64> {
        let mut best = None;
        for (set, index) in if index.is_affine() { vec![(self.clone(), index.clone())] } else { self.split(index) } {
            let value = if index.is_affine() {
                give!(Val, isl_set_max_val(set.raw.0, affine_part(self.dims, &index).0))
            } else {
                let (_, aff) = pieces(&to_pw_aff(self.dims, &index)).pop()?;
                give!(Val, isl_set_max_val(set.raw.0, aff.0))
            };
            best = best.max(Some(integer(&value)?));
        }
        best
    }

    pub fn min(&self, index: &Index) -> Option<i64> {
        self.max(&-index.clone())?.checked_neg()
    }

    /// Splits the set into parts on which `index` needs no minimum, maximum or choice.
    pub fn split(&self, index: &Index) -> Vec<(Set, Index)> {
        let pw = to_pw_aff(self.dims, index);
        let pw = give!(PwAff, isl_pw_aff_coalesce(isl_pw_aff_intersect_domain(pw.share(), self.raw.share())));
        let parts = pieces(&pw).into_iter().map(|(raw, aff)| (self.with(raw), from_aff(&aff)));
        parts.filter(|(set, _)| !set.is_empty()).collect()
    }

    /// The same function on this set, written with the set's equalities applied.
    pub fn reduce(&self, index: &Index) -> Index {
        let pw = give!(PwAff, isl_pw_aff_gist(to_pw_aff(self.dims, index).share(), self.raw.share()));
        match &pieces(&pw)[..] {
            [(_, aff)] => from_aff(aff),
            _ => index.clone(),
        }
    }

    /// The same function on this set, with as few choices as can be found.
    pub fn simplify(&self, index: &Index) -> Index {
        if index.is_affine() { index.clone() } else { Set::glue(self.split(index)).unwrap_or_default() }
    }

    /// One index that agrees with each part on its set. The sets must be disjoint.
    pub fn glue(mut parts: Vec<(Set, Index)>) -> Option<Index> {
        parts.sort_by_key(|(_, index)| (!index.is_affine(), usize::MAX - index.terms().len()));
        let mut merged: Vec<(Set, Index)> = Vec::new();
        for (set, index) in parts {
            let agrees = |set: &Set, other: &Index| set.implies(&other.clone().equals(index.clone()));
            if let Some((known_set, _)) = merged.iter_mut().find(|(_, known)| agrees(&set, known)) {
                *known_set = known_set.union(&set).coalesce();
            } else if let Some((known_set, known)) = merged.iter_mut().find(|(own, known)| agrees(own, known)) {
                *known_set = known_set.union(&set).coalesce();
                *known = index;
            } else {
                merged.push((set, index));
            }
        }
        let (mut rest, mut glued) = merged.pop()?;
        for (set, index) in merged {
            rest = rest.union(&set).coalesce();
            glued = Index::choose(set.gist(&rest).to_cond(), index, glued);
        }
        Some(glued)
    }

    /// The least value of `index` as a function of the first `outer` variables, where the set has points.
    pub fn least(&self, outer: usize, index: &Index) -> Vec<(Set, Index)> {
        let (dims, kept) = (self.dims as u32, outer as u32);
        let wider =
            Set { raw: give!(RawSet, isl_set_insert_dims(self.raw.share(), OUT, dims, 1)), dims: self.dims + 1 };
        let graph = wider.and(&Index::var(self.dims).equals(index.clone()));
        let graph = give!(RawSet, isl_set_coalesce(isl_set_project_out(graph.raw.share(), OUT, kept, dims - kept)));
        let map = give!(Map, isl_map_move_dims(isl_map_from_range(graph.share()), IN, 0, OUT, 0, kept));
        let least = give!(PwMultiAff, isl_map_lexmin_pw_multi_aff(map.share()));
        let least = give!(PwAff, isl_pw_aff_coalesce(isl_pw_multi_aff_get_pw_aff(least.0, 0)));
        let widen = |raw: RawSet| self.with(give!(RawSet, isl_set_insert_dims(raw.share(), OUT, kept, dims - kept)));
        pieces(&least).into_iter().map(|(raw, aff)| (widen(raw), from_aff(&aff))).collect()
    }
}

impl fmt::Debug for Set {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{{{}}}", self.to_cond().show(&[]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn pieces_are_disjoint_after_divisibility_is_dropped() {
        let covers = crate::within(Duration::from_secs(60), || {
            let x = || Index::var(0);
            let within = |first: i64, last: i64| Set::new(1, &Cond::all([x().at_least(first), x().at_most(last)]));
            let is_even = (x().floor_div(2) * 2).equals(x());
            let both = within(0, 10).and(&is_even).union(&within(5, 15).and(&is_even.negated()));
            let disjoint = both.with(give!(RawSet, isl_set_make_disjoint(both.raw.share())));
            let pieces = disjoint.without_divs().pieces();
            (0..=15).map(|x| pieces.iter().filter(|piece| !piece.fix(0, x).is_empty()).count()).collect::<Vec<_>>()
        });
        assert_eq!(covers.ok(), Some(vec![1; 16]));
    }
}
