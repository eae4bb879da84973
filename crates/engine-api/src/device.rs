//! The interface of an engine, and what every implementation of it needs.

use crate::error::Error;
use crate::safe_kernel::SafeKernel;
use outboard_ir::{Array, Storage};
use outboard_protocol::{Definition, EngineInfo, Launch, LaunchOutcome, StridedRange};
use std::io::{self, Read, Write};

/// Temporaries start at multiples of this: a cache line, and the widest vector.
const TEMPORARY_ALIGNMENT: usize = 64;
/// A temporary's size is cut to this so that rounding it up cannot overflow. No memory limit comes near it.
const MAX_TEMPORARY_BYTES: usize = 1 << 60;

/// An engine with one flat memory. A transfer that does not fit the memory is an error.
pub trait Device {
    fn about(&self) -> EngineInfo;
    /// The `extern` functions that it has.
    fn functions(&self) -> Vec<String> {
        Vec::new()
    }
    /// Keeps the kernel under the definition's key. Gives its granule: a launch is most efficient for a multiple of
    /// that many outer iterations.
    fn compile(&mut self, kernel: SafeKernel, definition: &Definition) -> Result<u64, Error>;
    /// Starts over with a memory of this size, whose contents are unspecified.
    fn reserve(&mut self, bytes: u64) -> Result<(), Error>;
    fn write(&mut self, range: StridedRange, from: &mut dyn Read) -> io::Result<()>;
    fn read(&mut self, range: StridedRange, to: &mut dyn Write) -> io::Result<()>;
    /// The caller fills in the time.
    fn launch(&mut self, launch: &Launch) -> Result<LaunchOutcome, Error>;
}

/// Refuses a transfer that leaves a memory of this size.
pub fn check_transfer(range: StridedRange, memory_bytes: u64) -> io::Result<()> {
    if range.fits(memory_bytes) {
        Ok(())
    } else {
        Err(io::Error::new(io::ErrorKind::InvalidData, Error::TransferOutsideMemory))
    }
}

/// Where a kernel's temporaries lie in a memory of their own.
pub struct Temporaries {
    /// By array. Those that are no temporaries have none.
    pub offsets: Vec<Option<u64>>,
    pub bytes: u64,
}

impl Temporaries {
    pub fn lay_out(arrays: &[Array], sizes: &[i64], max_bytes: u64) -> Result<Temporaries, Error> {
        let mut offsets = Vec::with_capacity(arrays.len());
        let mut end = 0u64;
        for array in arrays {
            if array.storage == Storage::Temp {
                offsets.push(Some(end));
                let bytes = array.cells(sizes).saturating_mul(array.ty.bytes()).min(MAX_TEMPORARY_BYTES);
                end = end.saturating_add(bytes.next_multiple_of(TEMPORARY_ALIGNMENT) as u64);
            } else {
                offsets.push(None);
            }
        }
        if end > max_bytes {
            return Err(Error::TemporariesTooLarge { needed_bytes: end, left_bytes: max_bytes });
        }
        Ok(Temporaries { offsets, bytes: end })
    }
}
