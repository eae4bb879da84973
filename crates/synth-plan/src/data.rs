//! The data for testbenches: what `trace --data` has kept, or else random numbers.

use fastrand::Rng;
use outboard_infer::cells;
use outboard_ir::{Arguments, Array, Kernel, Storage};
use outboard_synth::Subject;
use std::path::Path;

const MAX_CELLS: usize = 1 << 28;

/// The cells of a sample, if it has the array's size.
fn sample(path: &Path, array: &Array) -> Option<Vec<u64>> {
    let wanted = array.cells(&[]) * array.ty.bytes();
    let bytes = std::fs::metadata(path)
        .ok()
        .filter(|about| about.len() < wanted as u64 + 4096)
        .and_then(|_| std::fs::read(path).ok())?;
    let (length, rest) = bytes.strip_prefix(b"\x93NUMPY\x01\x00")?.split_first_chunk()?;
    rest.get(usize::from(u16::from_le_bytes(*length))..)
        .filter(|data| data.len() == wanted)
        .map(|data| cells(data, array))
}

/// `file_of` gives an array's sample: of what went in, or for one that is written of what came out.
pub fn subject(
    kernel: Kernel,
    reference: Kernel,
    file_of: &dyn Fn(&Array) -> Option<std::path::PathBuf>,
) -> Result<Subject, String> {
    if kernel.arrays.iter().fold(0usize, |cells, array| cells.saturating_add(array.cells(&[]))) > MAX_CELLS {
        return Err(format!("the arrays of `{}` have more than {MAX_CELLS} cells", kernel.name));
    }
    let mut random = Rng::with_seed(1);
    let mut value = |ty: outboard_ir::Type| {
        if ty.is_float() { ty.encode(random.f64() * 2.0 - 1.0) } else { random.u64(..) & ty.mask() }
    };
    let mut given =
        Arguments { scalars: kernel.scalars.iter().map(|scalar| value(scalar.ty)).collect(), ..Arguments::default() };
    let (mut results, mut is_traced) = (given.clone(), kernel.scalars.is_empty());
    for array in &kernel.arrays {
        let kept = file_of(array).and_then(|path| sample(&path, array));
        is_traced &= kept.is_some() || array.storage == Storage::Temp;
        given.arrays.push(
            kept.clone()
                .filter(|_| !array.writable)
                .unwrap_or_else(|| (0..array.cells(&[])).map(|_| value(array.ty)).collect()),
        );
        results.arrays.push(kept.unwrap_or_default());
    }
    let origin = if is_traced { "the data of the traced program" } else { "random data" };
    Ok(Subject { kernel, reference, given, results: is_traced.then_some(results), origin })
}
