//! Keeps the bytes that a kernel overwrites, in case the library has to do the calls again.

use outboard_contract::Footprint;
use outboard_os::Mapping;
use std::cell::Cell;

/// Bytes that a kernel is about to write.
pub struct Backup<'a> {
    places: Vec<&'a Footprint>,
    copy: usize,
}

impl<'a> Backup<'a> {
    /// `None` if there is no memory for it.
    ///
    /// # Safety
    /// The places are the calls' outputs, which nothing else may use meanwhile.
    pub unsafe fn with<T>(places: Vec<&'a Footprint>, work: impl FnOnce(&Backup) -> Option<T>) -> Option<T> {
        let bytes: usize = places.iter().flat_map(|place| rows(place)).map(|row| row.len()).sum();
        if bytes == 0 {
            return work(&Backup { places, copy: 0 });
        }
        let copy = SPARE_BACKUP.try_with(Cell::take).ok().flatten().filter(|spare| spare.size() >= bytes);
        let copy = copy.or_else(|| Mapping::private(bytes))?;
        let backup = Backup { places, copy: copy.address() };
        // SAFETY: the caller's promise, and the copy is long enough.
        backup.rows().for_each(|(row, copy)| unsafe { copy.copy_from_nonoverlapping(row.cast(), row.len()) });
        let result = work(&backup);
        let _ = SPARE_BACKUP.try_with(|spare| spare.set(Some(copy)));
        result
    }

    fn rows(&self) -> impl Iterator<Item = (*mut [u8], *mut u8)> {
        let all = self.places.iter().flat_map(|place| rows(place));
        all.scan(self.copy, |next, row| Some((row, std::mem::replace(next, *next + row.len()) as *mut u8)))
    }

    pub fn restore(&self) {
        // SAFETY: `with` has made the copy of these rows, and its caller's promise still holds.
        self.rows().for_each(|(row, copy)| unsafe { copy.copy_to_nonoverlapping(row.cast(), row.len()) });
    }
}

thread_local! {
    static SPARE_BACKUP: Cell<Option<Mapping>> = const { Cell::new(None) };
}

pub fn rows(footprint: &Footprint) -> impl Iterator<Item = *mut [u8]> {
    let (pitch, width) = footprint.rows.unwrap_or((footprint.end - footprint.start, footprint.end - footprint.start));
    (footprint.start..footprint.end)
        .step_by(pitch as usize)
        .map(move |start| std::ptr::slice_from_raw_parts_mut(start as usize as *mut u8, width as usize))
}
