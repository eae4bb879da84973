//! The process's code, as the translator reads it.

use crate::overlay::shared;
use crate::traps;
use outboard_agent_process::mappings::Mappings;
use outboard_agent_process::memory;
use outboard_translate::{CodeSource, Routine};

const LONGEST_INSTRUCTION: u64 = 15;
/// Where a call first copies no more than this, the library's own code is quicker than leaving translated code.
const SHORT_COPY_BYTES: u64 = 256;

unsafe extern "C" {
    fn __libc_malloc();
    fn __libc_calloc();
    fn __libc_realloc();
    fn __libc_memalign();
    fn __libc_free();
}

/// The address of a jump of Outboard's, and the bytes that it covers.
pub type Jump = (u64, Vec<u8>);

pub struct Source<'a> {
    pub mappings: Mappings,
    jumps: &'a [Jump],
    /// Whether the allocator's own code must run, since the loop depends on where its blocks lie.
    pub has_real_allocator: bool,
    /// Whether it has been asked for a function that tells how large a block really is.
    pub has_met_usable_size: bool,
    /// The third argument, if a function is being entered.
    pub length: u64,
    page: (u64, Vec<u8>),
}

impl<'a> Source<'a> {
    pub fn new(jumps: &'a [Jump], has_real_allocator: bool) -> Option<Source<'a>> {
        Some(Source {
            mappings: Mappings::read()?,
            jumps,
            has_real_allocator,
            has_met_usable_size: false,
            length: u64::MAX,
            page: (0, Vec::new()),
        })
    }

    pub fn is_in_c_library(&self, address: u64) -> bool {
        self.is_beside(address, libc::gnu_get_libc_version as *const () as u64)
    }

    fn is_beside(&self, address: u64, other: u64) -> bool {
        self.mappings.module_at(address).is_some_and(|module| Some(module) == self.mappings.module_at(other))
    }
}

fn without_jumps(start: u64, bytes: &mut [u8], jumps: &[Jump]) {
    for (address, byte) in jumps.iter().flat_map(|(address, covered)| (*address..).zip(covered)) {
        bytes.get_mut(address.wrapping_sub(start) as usize).into_iter().for_each(|own| *own = *byte);
    }
}

impl CodeSource for Source<'_> {
    fn instruction_at(&mut self, address: u64) -> Vec<u8> {
        const PIECE: u64 = 1024;
        if self.mappings.module_at(address).is_none() || self.is_beside(address, without_jumps as *const () as u64) {
            return Vec::new();
        }
        let start = address / PIECE * PIECE;
        if self.page.0 != start {
            let mut bytes = vec![0; memory::readable(start as usize, (PIECE + LONGEST_INSTRUCTION) as usize)];
            self.page = (start, if traps::copy(start, &mut bytes) { bytes } else { Vec::new() });
            without_jumps(start, &mut self.page.1, self.jumps);
        }
        self.page.1.iter().skip((address - start) as usize).take(LONGEST_INSTRUCTION as usize).copied().collect()
    }

    fn routine_at(&mut self, address: u64) -> Option<Routine> {
        self.has_met_usable_size |= address == libc::malloc_usable_size as *const () as u64;
        let routines = [
            (__libc_malloc as *const (), Routine::Malloc),
            (__libc_calloc as *const (), Routine::Calloc),
            (__libc_realloc as *const (), Routine::Realloc),
            (__libc_memalign as *const (), Routine::Memalign),
            (__libc_free as *const (), Routine::Free),
            (libc::memmove as *const (), Routine::Memmove),
            (libc::memcpy as *const (), Routine::Memmove),
            (libc::memset as *const (), Routine::Memset),
        ];
        let (_, routine) = routines.into_iter().find(|(known, _)| *known as u64 == address)?;
        let is_real = routine.allocates() && self.has_real_allocator
            || routine == Routine::Memmove && self.length <= SHORT_COPY_BYTES;
        (self.is_in_c_library(address) && !is_real).then_some(routine)
    }
}

/// The code that a translation stands for.
#[derive(Default)]
pub struct Original {
    /// As they were decoded, and as memory last had them.
    pieces: Vec<(u64, Vec<u8>, Vec<u8>)>,
}

impl Original {
    pub fn new(pieces: Vec<(u64, Vec<u8>)>) -> Original {
        Original { pieces: pieces.into_iter().map(|(start, bytes)| (start, bytes.clone(), bytes)).collect() }
    }

    /// `jumps` is asked only if the code looks changed. Traps must be set.
    pub fn is_still_there(&mut self, jumps: impl Fn() -> Option<Vec<Jump>>) -> Option<bool> {
        let mut known = None;
        for (start, decoded, seen) in &mut self.pieces {
            let bytes = *start..*start + decoded.len() as u64;
            // SAFETY: they are read only if they can be.
            let Some(present) = traps::can_read(&bytes).then(|| unsafe { shared(&bytes) }) else { return Some(false) };
            if present != seen {
                let mut restored = present.to_vec();
                known = known.or_else(&jumps);
                without_jumps(*start, &mut restored, known.as_ref()?);
                if restored != *decoded {
                    return Some(false);
                }
                seen.copy_from_slice(present);
            }
        }
        Some(true)
    }
}
