//! Hardware is made for one set of sizes.

use crate::error::KernelError;
use outboard_engine_api::SafeKernel;
use outboard_ir::Kernel;
use outboard_protocol::Definition;

/// Checks a kernel as an engine would, and replaces its sizes by these numbers.
pub fn kernel_with_sizes(text: &str, sizes: &[i64]) -> Result<Kernel, KernelError> {
    let definition = Definition { text: text.into(), typical: sizes.into(), ..Definition::default() };
    let kernel = SafeKernel::new(&definition, &[])?;
    if !kernel.requires.eval(sizes) {
        let requirement = kernel.requires.show(&kernel.sizes).to_string();
        return Err(KernelError::RequirementBroken { kernel: kernel.name.clone(), requirement });
    }
    Ok(kernel.specialised(sizes))
}
