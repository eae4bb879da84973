//! Makes a lifted kernel ready for the program's own cores: its escapes cheap, and its gathers safe.

mod carried;
mod checks;
mod fences;
mod image;
mod nans;
mod staging;
mod stores;

pub use nans::nan_scan;

use outboard_contract::{Binding, Guard, Stores};
use outboard_ir::{Item, Kernel, Value};
use outboard_reason::LiftReason;

pub struct Prepared {
    pub kernel: Kernel,
    pub guard: Guard,
    /// Kernels with the same arguments that run first and store to temporaries only, so an escape costs nothing there.
    pub preludes: Vec<Kernel>,
    /// A kernel with the same arguments that escapes if there is a NaN in the arrays. `kernel` may then not run.
    pub nan_scan: Option<Kernel>,
    pub stores: Option<Stores>,
}

pub fn prepare(
    plain: &Kernel,
    mut guard: Guard,
    nan_scan: Option<Vec<Item>>,
    typical: &[i64],
    stages: bool,
) -> Result<Prepared, LiftReason> {
    let mut kernel = plain.clone();
    let checks = checks::hoist(&mut kernel, typical, guard.checks_ahead)?;
    guard.checks_ahead &= !checks.is_empty();
    // What the original would do after an escape is not known, so it may not touch all that the kernel does.
    let views = (0..kernel.arrays.len()).filter(|array| matches!(guard.arrays[*array], (_, Binding::Address(_))));
    let is_read = |array: &usize| {
        checks
            .iter()
            .flat_map(|item| item.statements())
            .flat_map(|check| check.loads())
            .any(|load| load.array == *array)
    };
    guard.speculative.extend(views.filter(|array| kernel.has(&Value::Escape) || is_read(array)));
    guard.speculative.sort_unstable();
    guard.speculative.dedup();
    fences::check_addresses(&kernel)?;
    let mut staged = 0;
    if stages || plain.tie_to_program().is_some() {
        carried::expand(&mut kernel);
        staged = staging::stage(&mut kernel, typical);
    }
    checks::fuse(&mut kernel.body);
    fences::fence(&mut kernel, &mut guard);
    guard.arrays.extend(kernel.arrays[guard.arrays.len()..].iter().map(|array| (array.clone(), Binding::Temp)));
    let gathers = Kernel { body: kernel.body[..staged].to_vec(), ..kernel.clone() }.has(&Value::Gather);
    let bodies = [checks, kernel.body.drain(..if gathers { staged } else { 0 }).collect()];
    let preludes = bodies.into_iter().filter(|body| !body.is_empty()).map(|body| Kernel { body, ..kernel.clone() });
    let preludes: Vec<Kernel> = preludes.collect();
    let nan_scan = nan_scan.map(|body| Kernel { body, ..kernel.clone() });
    for changed in [&kernel].into_iter().chain(&preludes).chain(&nan_scan).filter(|changed| *changed != plain) {
        outboard_poly::prove_in_bounds(changed)
            .map_err(|why| LiftReason::LiftedKernelUnverified { detail: why.to_string() })?;
    }
    let stores = stores::stores(&kernel, &guard);
    Ok(Prepared { kernel, guard, preludes, nan_scan, stores })
}
