//! The kernel that is being scheduled, with what is known of its sizes.

use outboard_ir::{Access, Cond, Kernel, Storage};
use std::cell::Cell;

/// Stands for a stride that is not known, or not the same everywhere. It is beyond any cache line or page.
const FAR: i64 = 1 << 30;

pub struct Context<'a> {
    pub kernel: &'a Kernel,
    /// A value for each of the kernel's sizes.
    pub typical: &'a [i64],
    /// The affine part of what the kernel requires.
    pub known: Cond,
    next_var: Cell<usize>,
}

impl<'a> Context<'a> {
    pub fn new(kernel: &'a Kernel, typical: &'a [i64]) -> Self {
        let known = Cond::all(kernel.requires.clone().conjuncts().into_iter().filter(Cond::is_affine_constraint));
        Context { kernel, typical, known, next_var: Cell::new(kernel.sizes.len()) }
    }

    pub fn new_var(&self) -> usize {
        self.next_var.replace(self.next_var.get() + 1)
    }

    /// Keeps new variables apart from the first `count`, for a schedule that uses the kernel's own loop counters.
    pub fn reserve_vars(&self, count: usize) {
        self.next_var.set(self.next_var.get().max(count));
    }

    pub fn element_bytes(&self, access: &Access) -> i64 {
        self.kernel.arrays[access.array].ty.bytes() as i64
    }

    /// Elements between the cells of `access` in successive iterations of `var`.
    pub fn stride(&self, access: &Access, var: usize) -> i64 {
        let array = &self.kernel.arrays[access.array];
        let unit = |dim: usize| match &array.storage {
            Storage::View { strides } => strides[dim].as_constant().unwrap_or(FAR),
            _ if dim + 1 == array.dims.len() => 1,
            _ => FAR,
        };
        let steps = access.subscripts.iter().enumerate();
        let steps = steps.map(|(dim, index)| index.slope(var).map_or(FAR, |slope| slope.saturating_mul(unit(dim))));
        steps.fold(0, i64::saturating_add)
    }

    /// The same as a distance in bytes.
    pub fn byte_stride(&self, access: &Access, var: usize) -> i64 {
        self.stride(access, var).saturating_abs().saturating_mul(self.element_bytes(access))
    }
}
