//! The data for testbenches: what `trace --data` has kept, or else random numbers.

use crate::error::KernelError;
use fastrand::Rng;
use outboard_ir::{Arguments, Array, Kernel, Storage, Type};
use outboard_synth::KernelUnderTest;
use std::path::{Path, PathBuf};

/// The interpreter keeps each cell in eight bytes, so one copy of the arrays then takes 2 GiB. That is a judgement of
/// what a workstation can spare.
const MAX_CELLS: usize = 1 << 28;

pub fn with_random_data(kernel: Kernel) -> Result<KernelUnderTest, KernelError> {
    with_samples(kernel.clone(), kernel, &|_| None)
}

/// `reference` is the kernel without the user's modules. `sample_file` names an array's sample: of what went in, or for
/// an array that is written, of what came out. Whatever has no sample is random.
pub fn with_samples(
    kernel: Kernel,
    reference: Kernel,
    sample_file: &dyn Fn(&Array) -> Option<PathBuf>,
) -> Result<KernelUnderTest, KernelError> {
    let cells = kernel.arrays.iter().map(|array| array.cells(&[])).fold(0, usize::saturating_add);
    if cells > MAX_CELLS {
        return Err(KernelError::TooManyCells { kernel: kernel.name, limit: MAX_CELLS });
    }
    let mut random = Rng::with_seed(1);
    let scalars = kernel.scalars.iter().map(|scalar| random_value(&mut random, scalar.ty)).collect();
    let mut given = Arguments { scalars, ..Arguments::default() };
    let mut results = given.clone();
    // The traced results follow from the traced inputs only. A trace keeps no scalars.
    let mut is_all_traced = kernel.scalars.is_empty();
    for array in &kernel.arrays {
        let sample = sample_file(array).and_then(|file| read_sample(&file, array));
        is_all_traced &= sample.is_some() || array.storage == Storage::Temp;
        given.arrays.push(match &sample {
            Some(cells) if !array.writable => cells.clone(),
            _ => (0..array.cells(&[])).map(|_| random_value(&mut random, array.ty)).collect(),
        });
        results.arrays.push(sample.unwrap_or_default());
    }
    let origin = if is_all_traced { "the data of the traced program" } else { "random data" };
    Ok(KernelUnderTest { kernel, reference, given, results: is_all_traced.then_some(results), origin })
}

/// Any integer, or a float from -1 to 1.
fn random_value(random: &mut Rng, ty: Type) -> u64 {
    if ty.is_float() { ty.encode(random.f64() * 2.0 - 1.0) } else { random.u64(..) & ty.mask() }
}

/// `None` if the file is missing or damaged, or has another size than the array.
fn read_sample(file: &Path, array: &Array) -> Option<Vec<u64>> {
    let bytes = outboard_dataset::read_npy_bytes(file, array.cells(&[]) * array.ty.bytes()).ok()?;
    Some(array.ty.values_from_bytes(&bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    const COPY: &str = "outboard 1 kernel copy { in a: i16[2] out b: i16[2] for i in 2 { b[i] = a[i] } }";

    /// Both arrays get a sample of unsigned 16-bit pixels, as a trace writes it.
    fn with_sample(pixels: &[u16]) -> KernelUnderTest {
        let header = format!("{{'descr': '<u2', 'fortran_order': False, 'shape': (1, {}, 1)}}", pixels.len());
        let mut bytes = [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat();
        bytes.extend(pixels.iter().flat_map(|pixel| pixel.to_le_bytes()));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let kernel = outboard_ir::parse(COPY).unwrap();
        with_samples(kernel.clone(), kernel, &|_| Some(file.path().into())).unwrap()
    }

    #[test]
    fn samples_give_the_inputs_and_the_results_but_not_what_the_outputs_held_before() {
        let test = with_sample(&[0x0102, 0xfffe]);
        assert_eq!(test.given.arrays[0], [0x0102, 0xfffe]);
        assert_ne!(test.given.arrays[1], [0x0102, 0xfffe]);
        assert_eq!(test.results.unwrap().arrays[1], [0x0102, 0xfffe]);
    }

    #[test]
    fn a_sample_of_another_size_is_replaced_by_the_same_random_data_each_time() {
        let [short, long] = [&[1][..], &[1, 2, 3]].map(with_sample);
        assert!(short.results.is_none() && long.results.is_none());
        assert_eq!(short.given.arrays, long.given.arrays);
    }
}
