//! A file of kernels, all of which become hardware.

use crate::costs::Platform;
use crate::error::InputError;
use crate::fixed_sizes::kernel_with_sizes;
use crate::options::Size;
use crate::test_data;
use outboard_ir::Kernel;
use outboard_synth::KernelUnderTest;
use outboard_user_io::print;
use std::path::Path;

/// Tells it from a flow, by its name or else by its first word.
pub fn is_kernel_file(file: &Path, text: &str) -> bool {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    file.extension().is_some_and(|ending| ending == "kernel")
        || lines.next().is_some_and(|first| first.starts_with("outboard"))
}

/// Prints the verdict on each.
pub fn kernels(text: &str, sizes: &[Size], platform: &Platform) -> Result<Vec<KernelUnderTest>, InputError> {
    let parsed = outboard_ir::parse_all(text)?;
    if let Some(unknown) = sizes.iter().find(|size| !parsed.iter().any(|kernel| kernel.sizes.contains(&size.name))) {
        return Err(InputError::UnknownSize(unknown.name.clone()));
    }
    let mut kernels = Vec::new();
    for kernel in parsed {
        let kernel = kernel_with_sizes(&kernel.to_string(), &size_values(&kernel, sizes)?)?;
        print(&format!("{}\n", platform.verdict(&kernel)?));
        kernels.push(test_data::with_random_data(kernel)?);
    }
    Ok(kernels)
}

/// In the kernel's order. Of two values for one size, the later counts.
fn size_values(kernel: &Kernel, sizes: &[Size]) -> Result<Vec<i64>, InputError> {
    let value = |name: &String| sizes.iter().rfind(|size| size.name == *name).map(|size| size.value);
    let values: Option<Vec<i64>> = kernel.sizes.iter().map(value).collect();
    values.ok_or_else(|| InputError::SizesMissing { names: kernel.sizes.clone() })
}
