//! isl's scheduler, asked for one band at a time.

use crate::context::ctx;
use crate::convert::from_aff;
use crate::ffi::*;
use crate::owner::*;
use crate::set::Set;
use outboard_ir::Index;
use std::ffi::{CStr, CString};

/// `isl_schedule_node_band` in isl's headers.
const NODE_BAND: usize = 0;
/// Bounds the skew, and with it isl's search. A guess, well above what stencils need; not tuned.
const MAX_COEFFICIENT: i32 = 16;

fn name(prefix: char, number: usize) -> CString {
    CString::new(format!("{prefix}{number}")).unwrap_or_default()
}

/// Reads `set` as a map whose first `sizes` variables are parameters, and whose range is statement `to`.
fn relation(set: &Set, sizes: usize, to: usize) -> Map {
    let mut map = give!(Map, isl_map_move_dims(isl_map_from_range(set.raw.share()), PARAM, 0, OUT, 0, sizes as u32));
    for size in 0..sizes {
        map = give!(Map, isl_map_set_dim_name(map.share(), PARAM, size as u32, name('p', size).as_ptr()));
    }
    give!(Map, isl_map_set_tuple_name(map.share(), OUT, name('s', to).as_ptr()))
}

/// Instances of statement `from` that must run before instances of statement `to`.
pub struct Ordered {
    pub from: usize,
    pub to: usize,
    /// Its variables are the shared ones, then those of `from`, then those of `to`.
    pub pairs: Set,
}

/// The outermost band of loops along which no dependence runs backwards: per loop, one row per statement.
///
/// A domain's variables are the `sizes` shared ones, then the statement's own.
pub fn outer_band(sizes: usize, domains: &[Set], dependences: &[Ordered]) -> Option<Vec<Vec<Index>>> {
    ask!(isl_options_set_schedule_max_coefficient(ctx(), MAX_COEFFICIENT));
    ask!(isl_options_set_schedule_whole_component(ctx(), 1));
    ask!(isl_options_set_schedule_treat_coalescing(ctx(), 0));
    let each = domains.iter().enumerate().map(|(statement, domain)| {
        give!(UnionSet, isl_union_set_from_set(isl_map_range(relation(domain, sizes, statement).share())))
    });
    let domain = each.reduce(|a, b| give!(UnionSet, isl_union_set_union(a.share(), b.share())))?;
    let mut order = give!(UnionMap, isl_union_map_empty_ctx(ctx()));
    for Ordered { from, to, pairs } in dependences {
        let own = (domains[*from].dims() - sizes) as u32;
        let map = give!(Map, isl_map_move_dims(relation(pairs, sizes, *to).share(), IN, 0, OUT, 0, own));
        let map = give!(Map, isl_map_set_tuple_name(map.share(), IN, name('s', *from).as_ptr()));
        let map = give!(Map, isl_map_set_tuple_name(map.share(), OUT, name('s', *to).as_ptr()));
        order = give!(UnionMap, isl_union_map_add_map(order.share(), map.share()));
    }
    let schedule = give!(Schedule, {
        let constraints = isl_schedule_constraints_on_domain(domain.share());
        let constraints = isl_schedule_constraints_set_validity(constraints, order.share());
        isl_schedule_constraints_compute_schedule(isl_schedule_constraints_set_coincidence(constraints, order.share()))
    });
    let node = give!(ScheduleNode, isl_schedule_node_child(isl_schedule_get_root(schedule.0), 0));
    if ask!(isl_schedule_node_get_type(node.0)) != NODE_BAND {
        return None;
    }
    let band = give!(MultiUnionPwAff, isl_schedule_node_band_get_partial_schedule(node.0));
    let rows = (0..ask!(isl_schedule_node_band_n_member(node.0))).map(|member| {
        let member = give!(UnionPwAff, isl_multi_union_pw_aff_get_union_pw_aff(band.0, member as i32));
        let mut row = vec![None; domains.len()];
        for pw in collect::<PwAff>(isl_union_pw_aff_foreach_pw_aff, member.0) {
            let id = give!(Id, isl_pw_aff_get_tuple_id(pw.0, IN));
            // SAFETY: the id is live, and was given a name above.
            let statement: usize = unsafe { CStr::from_ptr(isl_id_get_name(id.0)) }.to_str().ok()?[1..].parse().ok()?;
            let [(_, aff)] = &pieces(&pw)[..] else { return None };
            row[statement] = Some(from_aff(aff));
        }
        row.into_iter().collect()
    });
    rows.collect()
}
