//! Between the IR's indices and conditions and isl's objects.

use crate::context::{ctx, fail};
use crate::error::Fault;
use crate::ffi::*;
use crate::owner::*;
use outboard_ir::{Atom, Cond, Index};

/// A fresh space, for an `__isl_take` argument.
pub fn space(dims: usize) -> Raw {
    // SAFETY: the context is live.
    unsafe { isl_space_set_alloc(ctx(), 0, dims as u32) }
}

/// A fresh value, for an `__isl_take` argument.
pub fn val(value: i64) -> Raw {
    // SAFETY: the context is live.
    unsafe { isl_val_int_from_si(ctx(), value) }
}

/// `None` for infinity, a fraction or NaN.
pub fn integer(value: &Val) -> Option<i64> {
    (ask!(isl_val_is_int(value.0)) == 1).then(|| {
        // SAFETY: the value is live. One that exceeds 64 bits records an error, which is checked next.
        let integer = unsafe { isl_val_get_num_si(value.0) };
        crate::context::check();
        integer
    })
}

/// The constant and the plain variables of `index`.
pub fn affine_part(dims: usize, index: &Index) -> Aff {
    let zero = give!(Aff, isl_aff_zero_on_domain(isl_local_space_from_space(space(dims))));
    let mut aff = give!(Aff, isl_aff_set_constant_val(zero.share(), val(index.constant())));
    for (atom, factor) in index.terms() {
        if let Atom::Var(var) = atom {
            let owned = std::mem::replace(&mut aff.0, std::ptr::null_mut());
            aff = give!(Aff, isl_aff_set_coefficient_val(owned, IN, *var as i32, val(*factor)));
        }
    }
    aff
}

pub fn to_pw_aff(dims: usize, index: &Index) -> PwAff {
    let fold = |list: &[Index], combine: unsafe extern "C" fn(Raw, Raw) -> Raw| {
        let each = list.iter().map(|index| to_pw_aff(dims, index));
        each.reduce(|a, b| give!(PwAff, combine(a.share(), b.share()))).unwrap_or_else(|| fail(Fault::EmptyExtreme))
    };
    let affine = affine_part(dims, index);
    let mut sum = give!(PwAff, isl_pw_aff_from_aff(affine.share()));
    for (atom, factor) in index.terms() {
        let term = match atom {
            Atom::Var(_) => continue,
            Atom::Floor(index, divisor) => {
                let inner = to_pw_aff(dims, index);
                give!(PwAff, isl_pw_aff_floor(isl_pw_aff_scale_down_val(inner.share(), val(*divisor))))
            }
            Atom::Min(list) => fold(list, isl_pw_aff_min),
            Atom::Max(list) => fold(list, isl_pw_aff_max),
            Atom::If(cond, yes, no) => {
                let (set, yes, no) = (to_set(dims, cond), to_pw_aff(dims, yes), to_pw_aff(dims, no));
                let yes = give!(PwAff, isl_pw_aff_intersect_domain(yes.share(), set.share()));
                give!(PwAff, isl_pw_aff_union_add(yes.share(), isl_pw_aff_subtract_domain(no.share(), set.share())))
            }
        };
        sum = give!(PwAff, isl_pw_aff_add(sum.share(), isl_pw_aff_scale_val(term.share(), val(*factor))));
    }
    sum
}

/// Builds a conjunction in one step, which is many times faster than intersecting its constraints.
fn polyhedron(dims: usize, constraints: &[&Cond]) -> RawSet {
    let matrix = |equalities: bool| {
        let rows = constraints.iter().filter_map(|constraint| match constraint {
            Cond::Zero(index) if equalities => Some(index),
            Cond::NonNegative(index) if !equalities => Some(index),
            _ => None,
        });
        let rows: Vec<&Index> = rows.collect();
        // SAFETY: the matrix is fresh, each call takes it and gives it back, and isl checks the positions.
        unsafe {
            let mut matrix = isl_mat_alloc(ctx(), rows.len() as u32, dims as u32 + 1);
            for (row, index) in (0..).zip(rows) {
                for (column, value) in (0..).zip((0..dims).map(|var| index.factor(var)).chain([index.constant()])) {
                    matrix = match i32::try_from(value) {
                        Ok(small) => isl_mat_set_element_si(matrix, row, column, small),
                        Err(_) => isl_mat_set_element_val(matrix, row, column, val(value)),
                    };
                }
            }
            matrix
        }
    };
    if constraints.iter().any(|constraint| constraint.any_var(&|var| var >= dims)) {
        fail(Fault::UnknownVariable);
    }
    let (equalities, inequalities) = (matrix(true), matrix(false));
    give!(RawSet, {
        let basic =
            isl_basic_set_from_constraint_matrices(space(dims), equalities, inequalities, OUT, DIV, PARAM, CONSTANT);
        isl_set_from_basic_set(basic)
    })
}

pub fn to_set(dims: usize, cond: &Cond) -> RawSet {
    let fold = |parts: &[Cond], combine: unsafe extern "C" fn(Raw, Raw) -> Raw| {
        parts.iter().map(|part| to_set(dims, part)).reduce(|a, b| give!(RawSet, combine(a.share(), b.share())))
    };
    let parts = if let Cond::All(parts) = cond { &parts[..] } else { std::slice::from_ref(cond) };
    let (affine, others): (Vec<&Cond>, Vec<&Cond>) = parts.iter().partition(|part| part.is_affine_constraint());
    if !affine.is_empty() || parts.len() != 1 {
        let each = others.into_iter().map(|part| to_set(dims, part));
        return each.fold(polyhedron(dims, &affine), |a, b| give!(RawSet, isl_set_intersect(a.share(), b.share())));
    }
    match cond {
        Cond::NonNegative(index) => give!(RawSet, isl_pw_aff_nonneg_set(to_pw_aff(dims, index).share())),
        Cond::Zero(index) => give!(RawSet, isl_pw_aff_zero_set(to_pw_aff(dims, index).share())),
        Cond::All(parts) => to_set(dims, &parts[0]),
        Cond::Any(parts) => fold(parts, isl_set_union).unwrap_or_else(|| give!(RawSet, isl_set_empty(space(dims)))),
    }
}

/// The floor of `aff`. Parameters come before dimensions.
pub fn from_aff(aff: &Aff) -> Index {
    let whole = |value: Val| integer(&value).unwrap_or_else(|| fail(Fault::NotANumber));
    let denominator = whole(give!(Val, isl_aff_get_denominator_val(aff.0)));
    let numerator = |value: Val| {
        whole(if denominator == 1 { value } else { give!(Val, isl_val_mul(value.share(), val(denominator))) })
    };
    let factors = |kind| {
        let count = ask!(isl_aff_dim(aff.0, kind)) as i32;
        (0..count).map(move |at| numerator(give!(Val, isl_aff_get_coefficient_val(aff.0, kind, at))))
    };
    let plain: Vec<i64> = factors(PARAM).chain(factors(IN)).collect();
    let mut sum = Index::linear(&plain, numerator(give!(Val, isl_aff_get_constant_val(aff.0))));
    for (at, factor) in factors(DIV).enumerate().filter(|(_, factor)| *factor != 0) {
        sum = sum + from_aff(&give!(Aff, isl_aff_get_div(aff.0, at as i32))) * factor;
    }
    sum.floor_div(denominator)
}

pub fn from_set(set: &RawSet) -> Cond {
    let explicit = give!(RawSet, isl_set_compute_divs(set.share()));
    Cond::any(collect::<BasicSet>(isl_set_foreach_basic_set, explicit.0).iter().map(|basic| {
        Cond::all(collect::<Constraint>(isl_basic_set_foreach_constraint, basic.0).iter().map(|constraint| {
            let index = from_aff(&give!(Aff, isl_constraint_get_aff(constraint.0)));
            if ask!(isl_constraint_is_equality(constraint.0)) == 1 {
                Cond::Zero(index)
            } else {
                Cond::NonNegative(index)
            }
        }))
    }))
}
