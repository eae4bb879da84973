//! Maps a compiled kernel for execution.

use outboard_contract::Binary;
use outboard_os::Mapping;
use outboard_reason::AgentReason;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", AgentReason::from(*self))]
pub enum LoadError {
    ImportMissing,
    Damaged,
    NoExecutableMemory,
}

impl From<LoadError> for AgentReason {
    fn from(error: LoadError) -> AgentReason {
        match error {
            LoadError::ImportMissing => AgentReason::KernelImportMissing,
            LoadError::Damaged => AgentReason::KernelDamaged,
            LoadError::NoExecutableMemory => AgentReason::NoExecutableMemory,
        }
    }
}

pub struct Loaded {
    code: Mapping,
    entry: usize,
    pub scratch_bytes: usize,
    pub granule: u64,
    pub outer_block: u64,
    pub parallel: bool,
}

impl Loaded {
    /// `import` gives the address of a C library function.
    pub fn new(binary: &Binary, import: impl Fn(&str) -> Option<usize>) -> Result<Loaded, LoadError> {
        let mut image = binary.image.clone();
        for (offset, name) in &binary.imports {
            let address = import(name).ok_or(LoadError::ImportMissing)?;
            image.get_mut(*offset..offset + 8).ok_or(LoadError::Damaged)?.copy_from_slice(&address.to_le_bytes());
        }
        let mut code = Mapping::private(image.len()).ok_or(LoadError::NoExecutableMemory)?;
        code.seal_code(&image).ok_or(LoadError::NoExecutableMemory)?;
        Ok(Loaded {
            code,
            entry: binary.entry,
            scratch_bytes: binary.scratch_bytes,
            granule: binary.granule.max(1),
            outer_block: binary.outer_block,
            parallel: binary.parallel,
        })
    }

    pub fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.code.address()) < self.code.size()
    }

    /// Runs the code on this thread, in its floating-point state.
    ///
    /// # Safety
    /// The pointers are what the code was compiled for.
    #[inline]
    pub unsafe fn call(&self, arguments: *mut u64, member: *const u64) {
        // SAFETY: the caller's promise, and every binary has this signature.
        unsafe { std::mem::transmute::<usize, extern "C" fn(*mut u64, *const u64)>(self.entry())(arguments, member) }
    }

    #[inline]
    pub(crate) fn entry(&self) -> usize {
        self.code.address() + self.entry
    }
}
