//! The slots through which loaded modules call the C library, found from their dynamic sections.

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};
use outboard_os::PAGE;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicUsize;

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: i64,
}

/// A library that a module needs versions from. Distances are in bytes, from the record itself.
#[repr(C)]
struct Needed {
    version: u16,
    count: u16,
    file: u32,
    first: u32,
    next: u32,
}

#[repr(C)]
struct NeededVersion {
    hash: u32,
    flags: u16,
    number: u16,
    name: u32,
    next: u32,
}

/// A loaded module, for as long as `dl_iterate_phdr` shows it.
pub struct Module<'a> {
    pub name: &'a [u8],
    base: usize,
    segments: &'a [Elf64_Phdr],
}

impl Module<'_> {
    fn segment(&self, kind: u32) -> impl Iterator<Item = std::ops::Range<usize>> {
        let start = |segment: &Elf64_Phdr| self.base.wrapping_add(segment.p_vaddr as usize);
        let found = self.segments.iter().filter(move |segment| segment.p_type == kind);
        found.map(move |segment| start(segment)..start(segment) + segment.p_memsz as usize)
    }

    pub fn holds(&self, address: usize) -> bool {
        self.segment(libc::PT_LOAD).any(|range| range.contains(&address))
    }

    fn value(&self, tag: usize) -> Option<usize> {
        let table = self.segment(libc::PT_DYNAMIC).next()?;
        // SAFETY: the segment is mapped, and holds pairs of words.
        let entries = unsafe { std::slice::from_raw_parts(table.start as *const [usize; 2], table.len() / 16) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// The loader has added the base to some of them.
    fn address(&self, tag: usize) -> Option<usize> {
        self.value(tag).map(|value| if value < self.base { self.base + value } else { value })
    }

    pub fn is_named(&self, part: &[u8]) -> bool {
        self.name.windows(part.len()).any(|own| own == part)
    }

    /// The pages that the loader has made read-only.
    pub fn sealed(&self) -> std::ops::Range<usize> {
        self.segment(libc::PT_GNU_RELRO).next().map_or(0..0, |range| range.start / PAGE * PAGE..range.end / PAGE * PAGE)
    }

    /// Runs `work` while the slots can be written. Hooks change the same pages' rights, so hold the connection's lock.
    pub fn changing(&self, slots: &[usize], work: impl FnOnce()) -> Option<()> {
        let sealed = self.sealed();
        let is_needed = slots.iter().any(|slot| sealed.contains(slot));
        // SAFETY: the pages end up with the rights that they had.
        let protect =
            |rights| !is_needed || unsafe { libc::mprotect(sealed.start as *mut _, sealed.len(), rights) } == 0;
        protect(libc::PROT_READ | libc::PROT_WRITE).then(work)?;
        protect(libc::PROT_READ).then_some(())
    }

    /// The slots through which it calls the functions that are chosen, by their library's name and their own.
    pub fn slots(&self, is_chosen: impl Fn(&[u8], &[u8]) -> bool) -> Option<Vec<usize>> {
        const CALLS: [usize; 2] = [23, 2];
        const OTHERS: [usize; 2] = [7, 8];
        const STRINGS: usize = 5;
        const SYMBOLS: usize = 6;
        const VERSIONS: usize = 0x6fff_fff0;
        const RELATIVE_COUNT: usize = 0x6fff_fff9;
        const NEEDED: usize = 0x6fff_fffe;
        const NEEDED_COUNT: usize = 0x6fff_ffff;
        const SLOT_KINDS: [u32; 2] = [6, 7];
        const FUNCTION: u8 = 2;
        let (strings, symbols, versions) = (self.address(STRINGS)?, self.address(SYMBOLS)?, self.address(VERSIONS)?);
        // SAFETY: these are the tables that the loader itself has relied on.
        unsafe {
            let text = |at: u32| CStr::from_ptr((strings + at as usize) as *const c_char).to_bytes();
            let (mut files, mut needed) = (BTreeMap::new(), self.address(NEEDED)? as *const Needed);
            for _ in 0..self.value(NEEDED_COUNT)? {
                let mut version = needed.byte_add((*needed).first as usize).cast::<NeededVersion>();
                for _ in 0..(*needed).count {
                    files.insert((*version).number, text((*needed).file));
                    version = version.byte_add((*version).next as usize);
                }
                needed = needed.byte_add((*needed).next as usize);
            }
            let table = |[start, bytes]: [usize; 2]| match self.address(start).zip(self.value(bytes)) {
                Some((start, bytes)) => {
                    std::slice::from_raw_parts(start as *const Relocation, bytes / size_of::<Relocation>())
                }
                None => &[],
            };
            let others = table(OTHERS).iter().skip(self.value(RELATIVE_COUNT).unwrap_or(0));
            let is_wanted = |relocation: &&Relocation| {
                let version = *(versions as *const u16).add(relocation.symbol as usize) & 0x7fff;
                files.get(&version).is_some_and(|file| {
                    let symbol = &*(symbols as *const Elf64_Sym).add(relocation.symbol as usize);
                    symbol.st_info & 15 == FUNCTION && is_chosen(file, text(symbol.st_name))
                })
            };
            let slots = table(CALLS).iter().chain(others).filter(|relocation| SLOT_KINDS.contains(&relocation.kind));
            Some(slots.filter(is_wanted).map(|relocation| self.base.wrapping_add(relocation.offset)).collect())
        }
    }
}

/// Changes whenever a module is loaded or unloaded.
pub fn generation() -> u64 {
    let mut changes = 0;
    iterate(|info| {
        changes = info.dlpi_adds + info.dlpi_subs;
        false
    });
    changes
}

pub fn each_module(mut visit: impl FnMut(&Module)) {
    iterate(|info| {
        // SAFETY: the loader gives the module's headers, and its name as a C string.
        visit(&unsafe {
            Module {
                name: CStr::from_ptr(info.dlpi_name).to_bytes(),
                base: info.dlpi_addr as usize,
                segments: std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            }
        });
        true
    });
}

/// Stops when `visit` gives false.
fn iterate<F: FnMut(&dl_phdr_info) -> bool>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(&dl_phdr_info) -> bool>(
        info: *mut dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> i32 {
        // SAFETY: the loader gives a module, and the closure from below.
        unsafe { (!(*visit.cast::<F>())(&*info)).into() }
    }
    // SAFETY: the callback takes this closure.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}

pub fn word<'a>(address: usize) -> &'a AtomicUsize {
    // SAFETY: callers give a slot of a module that is loaded, or a word of their own.
    unsafe { AtomicUsize::from_ptr(address as *mut usize) }
}
