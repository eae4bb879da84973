//! Owners for isl's reference-counted objects, and the two ways to call isl that check for its failures.

use crate::context::{check, fail};
use crate::error::Fault;
use crate::ffi::*;
use std::ffi::c_int;

macro_rules! owners {
    ($($name:ident $copy:ident $free:ident,)*) => {$(
        unsafe extern "C" {
            fn $copy(object: Raw) -> Raw;
            fn $free(object: Raw) -> Raw;
        }

        /// Holds one reference to an isl object of this kind.
        pub struct $name(pub Raw);

        impl Owner for $name {
            unsafe fn adopt(raw: Raw) -> Self {
                $name(raw)
            }
            fn share(&self) -> Raw {
                // SAFETY: `self.0` is a live object of the kind that this function takes.
                unsafe { $copy(self.0) }
            }
        }

        impl Clone for $name {
            fn clone(&self) -> Self {
                $name(self.share())
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: gives up the one reference that `self` holds. isl accepts null.
                unsafe { $free(self.0) };
            }
        }
    )*};
}

pub trait Owner: Sized {
    /// # Safety
    /// `raw` is null, or a reference to an object of this kind that the caller gives up.
    unsafe fn adopt(raw: Raw) -> Self;

    /// A new reference, for an `__isl_take` argument.
    fn share(&self) -> Raw;

    /// Adopts an `__isl_give` result, and unwinds if isl failed.
    ///
    /// # Safety
    /// As for [`Owner::adopt`].
    unsafe fn given(raw: Raw) -> Self {
        // SAFETY: the caller's promise.
        let owner = unsafe { Self::adopt(raw) };
        check();
        if raw.is_null() {
            fail(Fault::NoResult);
        }
        owner
    }
}

owners! {
    Val isl_val_copy isl_val_free,
    Aff isl_aff_copy isl_aff_free,
    PwAff isl_pw_aff_copy isl_pw_aff_free,
    PwMultiAff isl_pw_multi_aff_copy isl_pw_multi_aff_free,
    RawSet isl_set_copy isl_set_free,
    BasicSet isl_basic_set_copy isl_basic_set_free,
    Constraint isl_constraint_copy isl_constraint_free,
    Point isl_point_copy isl_point_free,
    Map isl_map_copy isl_map_free,
    UnionSet isl_union_set_copy isl_union_set_free,
    UnionMap isl_union_map_copy isl_union_map_free,
    Id isl_id_copy isl_id_free,
    Schedule isl_schedule_copy isl_schedule_free,
    ScheduleNode isl_schedule_node_copy isl_schedule_node_free,
    MultiUnionPwAff isl_multi_union_pw_aff_copy isl_multi_union_pw_aff_free,
    UnionPwAff isl_union_pw_aff_copy isl_union_pw_aff_free,
}

/// Calls isl and adopts the result as `$kind`. Arguments follow isl's rules: `.share()` or a fresh object for
/// `__isl_take`, and `.0` for `__isl_keep`.
macro_rules! give {
    ($kind:ident, $call:expr) => {
        // SAFETY: objects are live and of this thread's context, and isl checks spaces and positions itself.
        unsafe { <$kind as $crate::owner::Owner>::given($call) }
    };
}

/// Calls an isl function that returns a size, a truth value or a status.
macro_rules! ask {
    ($call:expr) => {{
        // SAFETY: as for `give!`.
        let answer = unsafe { $call };
        $crate::context::check();
        if answer < 0 {
            $crate::context::fail($crate::error::Fault::NoResult);
        }
        answer as usize
    }};
}

pub(crate) use {ask, give};

/// Collects what one of isl's `foreach` functions hands out.
pub fn collect<T: Owner>(foreach: unsafe extern "C" fn(Raw, Visit, Raw) -> c_int, object: Raw) -> Vec<T> {
    extern "C" fn push<T: Owner>(raw: Raw, list: Raw) -> c_int {
        // SAFETY: `list` is the vector below, and isl hands over its reference to `raw`.
        unsafe { (*list.cast::<Vec<T>>()).push(T::adopt(raw)) };
        0
    }
    let mut list: Vec<T> = Vec::new();
    ask!(foreach(object, push::<T>, (&raw mut list).cast()));
    list
}

pub fn pieces(pw: &PwAff) -> Vec<(RawSet, Aff)> {
    extern "C" fn push(set: Raw, aff: Raw, list: Raw) -> c_int {
        // SAFETY: `list` is the vector below, and isl hands over both references.
        unsafe { (*list.cast::<Vec<(RawSet, Aff)>>()).push((RawSet(set), Aff(aff))) };
        0
    }
    let mut list: Vec<(RawSet, Aff)> = Vec::new();
    ask!(isl_pw_aff_foreach_piece(pw.0, push, (&raw mut list).cast()));
    list
}
