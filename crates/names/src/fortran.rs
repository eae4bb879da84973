//! Undoes what Fortran compilers make of a procedure's name.

pub struct Procedure<'s> {
    pub module: Option<&'s str>,
    pub name: &'s str,
}

/// gfortran writes `__solver_MOD_relax`, or `__solver.part_MOD_relax` in a submodule.
fn of_gnu(symbol: &str) -> Option<Procedure<'_>> {
    let (scopes, rest) = symbol.strip_prefix("__")?.split_once("_MOD_")?;
    Some(Procedure { module: scopes.split('.').next(), name: rest.split('.').next()? })
}

/// flang puts a capital before each scope, as in `_QMsolverFhostPrelax`.
fn of_flang(scopes: &str) -> Option<Procedure<'_>> {
    let module = scopes.strip_prefix('M').and_then(|rest| rest.split(char::is_uppercase).next());
    Some(Procedure { module, name: scopes.rsplit_once('P')?.1 })
}

/// Intel's compilers write `solver_mp_relax_`, and `host_IP_relax_` for a contained procedure.
fn of_intel(base: &str) -> Option<Procedure<'_>> {
    let in_module = base.split_once("_mp_");
    let name = base.rsplit_once("_IP_").or(in_module)?.1;
    Some(Procedure { module: in_module.map(|(module, _)| module), name: name.strip_suffix('_').unwrap_or(name) })
}

/// ifort calls a parallel region of `relax_` something like `L_relax__23__par_loop0_2`.
fn without_parallel_region(base: &str) -> &str {
    let host = || Some(base.strip_prefix("L_")?.rsplit_once("__par_")?.0.rsplit_once('_')?.0);
    host().unwrap_or(base)
}

/// The procedures that the symbol may stand for.
pub fn procedures(symbol: &str) -> Vec<Procedure<'_>> {
    let mut parts = symbol.split('.');
    let base = without_parallel_region(parts.next().unwrap_or_default());
    let is_contained = parts.next().is_some_and(|number| number.parse::<u32>().is_ok());
    // A name that has an underscore of its own gets two under `-fsecond-underscore`.
    let plain = [is_contained.then_some(base), base.strip_suffix('_'), base.strip_suffix("__")];
    let scoped = [of_gnu(symbol), base.strip_prefix("_Q").and_then(of_flang), of_intel(base)];
    let plain = plain.into_iter().flatten().map(|name| Procedure { module: None, name });
    plain.chain(scoped.into_iter().flatten()).collect()
}
