//! Copies of a launch's arrays, for a kernel to write in place of the program's own.

use outboard_agent_process::thread::helpers::{team, threads_for};
use outboard_agent_process::{memory, session};
use outboard_contract::{Bound, Footprint, Guard};
use outboard_ir::Type;
use outboard_os::{Mapping, PAGE};
use outboard_team::Threads;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*, compiler_fence};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Threads take long rows in chunks of this size, and a footprint of few chunks is left to one. Both are
/// judgements: copying the least that is shared takes far longer than waking a helper.
const CHUNK_BYTES: usize = 256 << 10;
const LEAST_SHARED_BYTES: usize = 16 * CHUNK_BYTES;

/// What a copy holds at first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Filling {
    Anything,
    Values,
    /// The values, and a second copy of them by which to tell what the kernel has changed.
    ValuesTwice,
}

#[derive(Clone, Copy)]
pub struct CopyRequest {
    /// The array's number in the guard.
    pub array: usize,
    pub ty: Type,
    pub filling: Filling,
}

impl CopyRequest {
    pub fn for_written_arrays(guard: &Guard, filling: Filling) -> Vec<CopyRequest> {
        let written = guard.arrays.iter().enumerate().filter(|(_, (array, _))| array.writable);
        written.map(|(at, (array, _))| CopyRequest { array: at, ty: array.ty, filling }).collect()
    }
}

pub struct ArrayCopy {
    pub array: usize,
    pub footprint: Footprint,
    ty: Type,
    /// From an address in the program's array to the same byte of the copy, and of the second copy. They wrap.
    distance: usize,
    distance_to_old: Option<usize>,
}

pub struct Shadow {
    pub copies: Vec<ArrayCopy>,
    pub memory: Mapping,
}

/// # Safety
/// The bytes are readable for as long as the slice is used.
unsafe fn bytes_at<'a>(range: &Range<usize>, distance: usize) -> &'a [u8] {
    // SAFETY: the caller's promise. Others may be writing cells that the launch does not use, which makes those stale.
    unsafe { std::slice::from_raw_parts(range.start.wrapping_add(distance) as *const u8, range.len()) }
}

/// Calls `visit` with ranges of whole elements that make up the footprint, on several threads if it is large.
fn each_chunk(footprint: &Footprint, visit: impl Fn(Range<usize>) + Sync) {
    let (start, size) = (footprint.start as usize, footprint.size());
    let settings = session::settings().filter(|_| size >= LEAST_SHARED_BYTES);
    team().share(
        settings.map_or(Threads::Exactly(1), |settings| threads_for(settings, (size / 8) as u64)),
        &|thread, threads| {
            let cut = |piece: Range<usize>| {
                piece.clone().step_by(CHUNK_BYTES).map(move |at| at..piece.end.min(at + CHUNK_BYTES))
            };
            let own = start + size * thread / threads..start + size * (thread + 1) / threads;
            footprint.pieces().flat_map(cut).filter(|chunk| own.contains(&chunk.start)).for_each(&visit);
        },
    );
}

impl Shadow {
    /// Points the launch at copies of these arrays. `spare` is used if it is large enough. `None` if memory has run
    /// out, and the launch is then unchanged.
    ///
    /// # Safety
    /// The arrays' footprints are readable.
    pub unsafe fn new(bound: &mut Bound, arrays: &[CopyRequest], spare: Option<Mapping>) -> Option<Shadow> {
        let wanted = || arrays.iter().filter_map(|own| Some((own, bound.footprints[own.array]?)));
        let room = |footprint: &Footprint| (footprint.pages().end - footprint.pages().start) as usize;
        let times = |filling: Filling| if filling == Filling::ValuesTwice { 2 } else { 1 };
        let total = wanted().map(|(own, footprint)| times(own.filling) * room(&footprint)).sum();
        let memory = spare.filter(|spare| spare.size() >= total).or_else(|| Mapping::private(total))?;
        let (mut copies, mut next) = (Vec::new(), memory.address());
        for (&CopyRequest { array, ty, filling }, footprint) in wanted() {
            // A copy is aligned as its array is, so that the kernel takes the same paths.
            let distance = next.wrapping_sub(footprint.start as usize / PAGE * PAGE);
            let distance_to_old = (filling == Filling::ValuesTwice).then(|| distance.wrapping_add(room(&footprint)));
            next += times(filling) * room(&footprint);
            let fill = |piece: Range<usize>| {
                let at = |distance: usize| piece.start.wrapping_add(distance) as *mut u8;
                // SAFETY: the caller's promise, and each copy has pages of its own in `memory`.
                unsafe {
                    std::ptr::copy_nonoverlapping(at(0), at(distance), piece.len());
                    // The compiler would take the second copy from the program's array too, which others may change.
                    compiler_fence(SeqCst);
                    distance_to_old.inspect(|old| std::ptr::copy_nonoverlapping(at(distance), at(*old), piece.len()));
                }
            };
            if filling != Filling::Anything {
                each_chunk(&footprint, fill);
            }
            copies.push(ArrayCopy { array, footprint, ty, distance, distance_to_old });
        }
        for copy in &copies {
            let pointer = &mut bound.arguments[bound.first_array + copy.array];
            *pointer = pointer.wrapping_add(copy.distance as u64);
        }
        Some(Shadow { copies, memory })
    }

    pub fn digest_of_copies(&self) -> u64 {
        // SAFETY: the copies are in the shadow's own memory.
        unsafe { self.digest(|copy| copy.distance) }
    }

    /// The same of the program's arrays.
    ///
    /// # Safety
    /// Their footprints are readable.
    pub unsafe fn digest_of_arrays(&self) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { self.digest(|_| 0) }
    }

    /// # Safety
    /// Each footprint is readable at that distance.
    unsafe fn digest(&self, distance: fn(&ArrayCopy) -> usize) -> u64 {
        let sum = AtomicU64::new(0);
        for copy in &self.copies {
            let hash = |chunk: Range<usize>| {
                // SAFETY: the caller's promise.
                xxh3_64_with_seed(unsafe { bytes_at(&chunk, distance(copy)) }, chunk.start as u64)
            };
            each_chunk(&copy.footprint, |chunk| _ = sum.fetch_add(hash(chunk), Relaxed));
        }
        sum.into_inner()
    }
}

impl ArrayCopy {
    /// Calls `visit` with the program's address and the new bits of each element that the kernel has changed, or of
    /// every one if that is not known.
    fn each_changed(&self, range: Range<usize>, visit: impl FnMut(usize, u64)) {
        match self.ty.bytes() {
            1 => self.each_changed_of::<u8>(range, visit),
            2 => self.each_changed_of::<u16>(range, visit),
            4 => self.each_changed_of::<u32>(range, visit),
            _ => self.each_changed_of::<u64>(range, visit),
        }
    }

    fn each_changed_of<T: Into<u64>>(&self, range: Range<usize>, mut visit: impl FnMut(usize, u64)) {
        for address in range.step_by(size_of::<T>()) {
            // SAFETY: both copies are in the shadow's memory, which lives as long as they do.
            let read =
                |distance: usize| unsafe { (address.wrapping_add(distance) as *const T).read_unaligned() }.into();
            let new = read(self.distance);
            if self.distance_to_old.is_none_or(|old| read(old) != new) {
                visit(address, new);
            }
        }
    }

    /// Gives the program these bytes of the copy.
    ///
    /// # Safety
    /// They are in the footprint and writable, and the original would write them all.
    pub unsafe fn commit(&self, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe {
            std::ptr::copy_nonoverlapping(bytes_at(&range, self.distance).as_ptr(), range.start as *mut u8, range.len())
        }
    }

    /// The same in ascending order, with one store for each element. With a second copy, only for those that changed.
    ///
    /// # Safety
    /// The bytes are whole elements of the footprint, and writable. Without a second copy, the original would write
    /// all.
    pub unsafe fn commit_elements(&self, range: Range<usize>) {
        // SAFETY: the caller's promise. An element that the kernel has changed is one that the original writes.
        self.each_changed(range, |address, bits| unsafe { memory::store(address, self.ty.bytes(), bits) });
    }

    /// Whether the program's array holds what the copy does, in each element that `counts`. With a second copy, only
    /// what the kernel changed does.
    ///
    /// # Safety
    /// The footprint is readable.
    pub unsafe fn is_matched(&self, counts: impl Fn(Range<u64>) -> bool) -> bool {
        // SAFETY: the caller's promise.
        let is_same = |part: &Range<usize>| unsafe { bytes_at(part, 0) == bytes_at(part, self.distance) };
        let differs = AtomicBool::new(false);
        each_chunk(&self.footprint, |chunk| _ = differs.fetch_or(!is_same(&chunk), Relaxed));
        let mut is_matched = true;
        for piece in self.footprint.pieces().filter(|piece| differs.load(Relaxed) && !is_same(piece)) {
            self.each_changed(piece, |start, _| {
                let end = start + self.ty.bytes();
                is_matched &= is_same(&(start..end)) || !counts(start as u64..end as u64);
            });
        }
        is_matched
    }
}
