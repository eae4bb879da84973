//! Declarations from isl's headers.

use std::ffi::{c_char, c_int, c_long, c_uint, c_void};

pub type Raw = *mut c_void;
pub type Visit = extern "C" fn(Raw, Raw) -> c_int;
pub type VisitPiece = extern "C" fn(Raw, Raw, Raw) -> c_int;

// `enum isl_dim_type`
pub const CONSTANT: c_int = 0;
pub const PARAM: c_int = 1;
pub const IN: c_int = 2;
pub const OUT: c_int = 3;
pub const DIV: c_int = 4;

#[link(name = "isl")]
unsafe extern "C" {
    pub safe fn isl_version() -> *const c_char;
    pub safe fn isl_ctx_alloc() -> Raw;
    pub fn isl_ctx_free(ctx: Raw);
    pub fn isl_ctx_abort(ctx: Raw);
    pub fn isl_ctx_resume(ctx: Raw);
    pub fn isl_ctx_set_max_operations(ctx: Raw, operations: std::ffi::c_ulong);
    pub fn isl_ctx_reset_operations(ctx: Raw);
    pub fn isl_ctx_last_error(ctx: Raw) -> c_int;
    pub fn isl_ctx_last_error_msg(ctx: Raw) -> *const c_char;
    pub fn isl_ctx_reset_error(ctx: Raw);
    pub fn isl_options_set_on_error(ctx: Raw, value: c_int) -> c_int;
    pub fn isl_options_set_schedule_max_coefficient(ctx: Raw, value: c_int) -> c_int;

    pub fn isl_options_set_schedule_whole_component(ctx: Raw, value: c_int) -> c_int;
    pub fn isl_options_set_schedule_treat_coalescing(ctx: Raw, value: c_int) -> c_int;

    pub fn isl_val_int_from_si(ctx: Raw, value: c_long) -> Raw;
    pub fn isl_val_is_int(val: Raw) -> c_int;
    pub fn isl_val_mul(a: Raw, b: Raw) -> Raw;
    pub fn isl_val_get_num_si(val: Raw) -> c_long;
    pub fn isl_space_set_alloc(ctx: Raw, params: c_uint, dims: c_uint) -> Raw;
    pub fn isl_space_map_from_set(space: Raw) -> Raw;
    pub fn isl_local_space_from_space(space: Raw) -> Raw;

    pub fn isl_aff_zero_on_domain(space: Raw) -> Raw;
    pub fn isl_aff_set_constant_val(aff: Raw, val: Raw) -> Raw;
    pub fn isl_aff_set_coefficient_val(aff: Raw, kind: c_int, at: c_int, val: Raw) -> Raw;
    pub fn isl_aff_get_constant_val(aff: Raw) -> Raw;
    pub fn isl_aff_get_coefficient_val(aff: Raw, kind: c_int, at: c_int) -> Raw;
    pub fn isl_aff_get_denominator_val(aff: Raw) -> Raw;
    pub fn isl_aff_get_div(aff: Raw, at: c_int) -> Raw;
    pub fn isl_aff_dim(aff: Raw, kind: c_int) -> c_int;

    pub fn isl_pw_aff_from_aff(aff: Raw) -> Raw;
    pub fn isl_pw_aff_add(a: Raw, b: Raw) -> Raw;
    pub fn isl_pw_aff_min(a: Raw, b: Raw) -> Raw;
    pub fn isl_pw_aff_max(a: Raw, b: Raw) -> Raw;
    pub fn isl_pw_aff_union_add(a: Raw, b: Raw) -> Raw;
    pub fn isl_pw_aff_scale_val(pw: Raw, val: Raw) -> Raw;
    pub fn isl_pw_aff_scale_down_val(pw: Raw, val: Raw) -> Raw;
    pub fn isl_pw_aff_floor(pw: Raw) -> Raw;
    pub fn isl_pw_aff_intersect_domain(pw: Raw, set: Raw) -> Raw;
    pub fn isl_pw_aff_subtract_domain(pw: Raw, set: Raw) -> Raw;
    pub fn isl_pw_aff_nonneg_set(pw: Raw) -> Raw;
    pub fn isl_pw_aff_zero_set(pw: Raw) -> Raw;
    pub fn isl_pw_aff_coalesce(pw: Raw) -> Raw;
    pub fn isl_pw_aff_gist(pw: Raw, context: Raw) -> Raw;
    pub fn isl_pw_aff_get_tuple_id(pw: Raw, kind: c_int) -> Raw;
    pub fn isl_pw_aff_foreach_piece(pw: Raw, visit: VisitPiece, user: Raw) -> c_int;
    pub fn isl_pw_multi_aff_identity(space: Raw) -> Raw;
    pub fn isl_pw_multi_aff_set_pw_aff(multi: Raw, at: c_uint, pw: Raw) -> Raw;
    pub fn isl_pw_multi_aff_get_pw_aff(multi: Raw, at: c_int) -> Raw;

    pub fn isl_mat_alloc(ctx: Raw, rows: c_uint, columns: c_uint) -> Raw;
    pub fn isl_mat_set_element_si(mat: Raw, row: c_int, column: c_int, value: c_int) -> Raw;
    pub fn isl_mat_set_element_val(mat: Raw, row: c_int, column: c_int, val: Raw) -> Raw;
    pub fn isl_basic_set_from_constraint_matrices(
        space: Raw,
        eq: Raw,
        ineq: Raw,
        c1: c_int,
        c2: c_int,
        c3: c_int,
        c4: c_int,
    ) -> Raw;
    pub fn isl_set_empty(space: Raw) -> Raw;
    pub fn isl_set_intersect(a: Raw, b: Raw) -> Raw;
    pub fn isl_set_union(a: Raw, b: Raw) -> Raw;
    pub fn isl_set_subtract(a: Raw, b: Raw) -> Raw;
    pub fn isl_set_gist(set: Raw, context: Raw) -> Raw;
    pub fn isl_set_coalesce(set: Raw) -> Raw;
    pub fn isl_set_compute_divs(set: Raw) -> Raw;
    pub fn isl_set_remove_divs(set: Raw) -> Raw;
    pub fn isl_set_remove_redundancies(set: Raw) -> Raw;
    pub fn isl_set_detect_equalities(set: Raw) -> Raw;
    pub fn isl_set_make_disjoint(set: Raw) -> Raw;
    pub fn isl_set_simple_hull(set: Raw) -> Raw;
    pub fn isl_set_from_basic_set(basic: Raw) -> Raw;
    pub fn isl_set_is_empty(set: Raw) -> c_int;
    pub fn isl_set_is_subset(a: Raw, b: Raw) -> c_int;
    pub fn isl_set_plain_is_equal(a: Raw, b: Raw) -> c_int;
    pub fn isl_set_n_basic_set(set: Raw) -> c_int;
    pub fn isl_set_project_out(set: Raw, kind: c_int, first: c_uint, count: c_uint) -> Raw;
    pub fn isl_set_remove_dims(set: Raw, kind: c_int, first: c_uint, count: c_uint) -> Raw;
    pub fn isl_set_insert_dims(set: Raw, kind: c_int, first: c_uint, count: c_uint) -> Raw;
    pub fn isl_set_fix_val(set: Raw, kind: c_int, at: c_uint, val: Raw) -> Raw;
    pub fn isl_set_preimage_pw_multi_aff(set: Raw, multi: Raw) -> Raw;
    pub fn isl_set_max_val(set: Raw, aff: Raw) -> Raw;
    pub fn isl_set_sample_point(set: Raw) -> Raw;
    pub fn isl_set_foreach_basic_set(set: Raw, visit: Visit, user: Raw) -> c_int;
    pub fn isl_basic_set_foreach_constraint(basic: Raw, visit: Visit, user: Raw) -> c_int;
    pub fn isl_constraint_is_equality(constraint: Raw) -> c_int;
    pub fn isl_constraint_get_aff(constraint: Raw) -> Raw;
    pub fn isl_point_is_void(point: Raw) -> c_int;
    pub fn isl_point_get_coordinate_val(point: Raw, kind: c_int, at: c_int) -> Raw;

    pub fn isl_map_from_range(set: Raw) -> Raw;
    pub fn isl_map_range(map: Raw) -> Raw;
    pub fn isl_map_move_dims(map: Raw, to: c_int, at: c_uint, from: c_int, first: c_uint, count: c_uint) -> Raw;
    pub fn isl_map_set_dim_name(map: Raw, kind: c_int, at: c_uint, name: *const c_char) -> Raw;
    pub fn isl_map_set_tuple_name(map: Raw, kind: c_int, name: *const c_char) -> Raw;
    pub fn isl_map_lexmin_pw_multi_aff(map: Raw) -> Raw;
    pub fn isl_union_set_from_set(set: Raw) -> Raw;
    pub fn isl_union_set_union(a: Raw, b: Raw) -> Raw;
    pub fn isl_union_map_empty_ctx(ctx: Raw) -> Raw;
    pub fn isl_union_map_add_map(union: Raw, map: Raw) -> Raw;
    pub fn isl_id_get_name(id: Raw) -> *const c_char;

    pub fn isl_schedule_constraints_on_domain(domain: Raw) -> Raw;
    pub fn isl_schedule_constraints_set_validity(constraints: Raw, map: Raw) -> Raw;
    pub fn isl_schedule_constraints_set_coincidence(constraints: Raw, map: Raw) -> Raw;
    pub fn isl_schedule_constraints_compute_schedule(constraints: Raw) -> Raw;
    pub fn isl_schedule_get_root(schedule: Raw) -> Raw;
    pub fn isl_schedule_node_child(node: Raw, at: c_int) -> Raw;
    pub fn isl_schedule_node_get_type(node: Raw) -> c_int;
    pub fn isl_schedule_node_band_n_member(node: Raw) -> c_int;
    pub fn isl_schedule_node_band_get_partial_schedule(node: Raw) -> Raw;
    pub fn isl_multi_union_pw_aff_get_union_pw_aff(multi: Raw, at: c_int) -> Raw;
    pub fn isl_union_pw_aff_foreach_pw_aff(union: Raw, visit: Visit, user: Raw) -> c_int;
}
