//! Kernels that are safe to run for a stranger.

use crate::error::Error;
use outboard_contract::Footprint;
use outboard_ir::{Atom, Cond, Index, Item, Kernel, Storage, Value, parse};
use outboard_protocol::{Definition, Launch};
use outboard_reason::PortabilityReason;

/// The proof is about whole numbers. These limits keep a schedule's arithmetic on them far from 64 bits.
const MAX_INDEX: u128 = 1 << 36;
const MAX_FACTOR: u64 = 1 << 20;
const MAX_OFFSET: u128 = 1 << 56;

/// A kernel that is well typed, calls only what its device has, and stays within its arrays.
#[derive(Clone)]
pub struct SafeKernel(Kernel);

impl std::ops::Deref for SafeKernel {
    type Target = Kernel;
    fn deref(&self) -> &Kernel {
        &self.0
    }
}

impl SafeKernel {
    pub fn new(definition: &Definition, functions: &[String]) -> Result<SafeKernel, Error> {
        let kernel = parse(&definition.text).map_err(Error::Unreadable)?;
        check_portable(&kernel, functions)?;
        if definition.typical.len() != kernel.sizes.len() || definition.is_chain && !kernel.sizes.is_empty() {
            return Err(Error::TypicalSizesMismatch);
        }
        check_magnitudes(&kernel, &definition.typical).ok_or(Error::NumbersTooLarge)?;
        outboard_poly::prove_safe(&kernel)?;
        Ok(SafeKernel(kernel))
    }

    /// Whether the launch meets what the proof assumed, in a memory of this size.
    pub fn check(&self, launch: &Launch, memory_bytes: u64) -> Result<(), Error> {
        let Launch { sizes, scalars, bases, .. } = launch;
        if [sizes.len(), scalars.len(), bases.len()] != [self.sizes.len(), self.scalars.len(), self.arrays.len()] {
            return Err(Error::ArgumentsMismatch);
        }
        check_magnitudes(self, sizes).ok_or(Error::NumbersTooLarge)?;
        if !self.requires.eval(sizes) || launch.mode.rounding > 3 {
            return Err(Error::RequirementBroken);
        }
        for (array, base) in self.arrays.iter().zip(bases) {
            let is_outside = |footprint: Footprint| footprint.start < 0 || footprint.end > memory_bytes.into();
            if Footprint::of(array, (*base).into(), sizes).is_some_and(is_outside) {
                return Err(Error::ArrayOutsideMemory { array: array.name.clone() });
            }
        }
        Ok(())
    }
}

/// Whether the kernel means the same outside its program, on a device with these functions.
pub fn check_portable(kernel: &Kernel, functions: &[String]) -> Result<(), PortabilityReason> {
    if let Some(function) = kernel.functions.iter().find(|own| !functions.contains(&own.name)) {
        return Err(PortabilityReason::KernelCallsLibrary { function: function.symbol().into() });
    }
    if kernel.arrays.iter().any(|array| array.storage == Storage::Rows) {
        return Err(PortabilityReason::KernelHasRowPointers);
    }
    if kernel.has(&Value::Gather) {
        return Err(PortabilityReason::KernelGathers);
    }
    if kernel.has(&Value::Escape) {
        return Err(PortabilityReason::KernelEscapes);
    }
    Ok(())
}

/// A bound on the index and all its parts, given bounds on the variables. `None` past the limits.
fn magnitude(index: &Index, vars: &[u128]) -> Option<u128> {
    let greatest = |list: &[Index]| list.iter().try_fold(0, |most, index| Some(magnitude(index, vars)?.max(most)));
    let sum = index.terms().iter().try_fold(index.constant().unsigned_abs().into(), |sum: u128, (atom, factor)| {
        let term = match atom {
            Atom::Var(var) => *vars.get(*var)?,
            Atom::Floor(inner, divisor) => magnitude(inner, vars)? / u128::from(divisor.unsigned_abs()) + 1,
            Atom::Min(list) | Atom::Max(list) => greatest(list)?,
            Atom::If(cond, yes, no) => {
                check_cond(cond, vars).and(Some(magnitude(yes, vars)?.max(magnitude(no, vars)?)))?
            }
        };
        (factor.unsigned_abs() <= MAX_FACTOR).then(|| sum + term * u128::from(factor.unsigned_abs()))
    })?;
    (sum <= MAX_INDEX).then_some(sum)
}

fn check_cond(cond: &Cond, vars: &[u128]) -> Option<()> {
    match cond {
        Cond::NonNegative(index) | Cond::Zero(index) => magnitude(index, vars).map(drop),
        Cond::All(parts) | Cond::Any(parts) => parts.iter().try_for_each(|part| check_cond(part, vars)),
    }
}

fn check_items(items: &[Item], vars: &[u128]) -> Option<()> {
    items.iter().try_for_each(|item| match item {
        Item::For(nest) => {
            let counter = magnitude(&nest.range.start, vars)?.max(magnitude(&nest.range.end, vars)?);
            check_items(&nest.body, &[vars, &[counter]].concat())
        }
        Item::If(cond, body) => check_cond(cond, vars).and_then(|()| check_items(body, vars)),
        Item::Do(statement) => {
            let mut subscripts = statement.loads().chain(&statement.target).flat_map(|access| &access.subscripts);
            subscripts.try_for_each(|subscript| magnitude(subscript, vars).map(drop))
        }
    })
}

fn check_magnitudes(kernel: &Kernel, sizes: &[i64]) -> Option<()> {
    let vars: Vec<u128> = sizes.iter().map(|size| size.unsigned_abs().into()).collect();
    vars.iter().all(|size| *size <= MAX_INDEX).then_some(())?;
    for array in &kernel.arrays {
        for (at, dim) in array.dims.iter().enumerate() {
            let reach = magnitude(&dim.start, &vars)?.max(magnitude(&dim.end, &vars)?);
            let stride =
                if let Storage::View { strides } = &array.storage { magnitude(&strides[at], &vars)? } else { 1 };
            (reach * stride <= MAX_OFFSET).then_some(())?;
        }
    }
    check_items(&kernel.body, &vars)
}

#[cfg(test)]
mod tests {
    use super::*;
    use outboard_ir::{Function, parse};

    #[test]
    fn a_refused_call_has_the_name_that_its_library_gives_it() {
        for symbol in ["sqrt", "exp", "libm_other"] {
            let name = Function::name_for(symbol);
            let text = format!("outboard 1 kernel k {{ out x: f64[1] extern {name}(f64) -> f64 x[0] = {name}(x[0]) }}");
            let refusal = check_portable(&parse(&text).unwrap(), &[]);
            assert_eq!(refusal, Err(PortabilityReason::KernelCallsLibrary { function: symbol.into() }));
        }
    }
}
