//! Keeps the time of hooked calls from being counted twice: once as measured by the hooks, and once as sampled.

use crate::library::Library;
use outboard_catalog::Entry;
use outboard_contract::Role;
use std::collections::HashSet;
use std::time::Duration;

/// Samples may run this far ahead of the measurements, which come after the calls. It covers a first call, in which a
/// library loads its plug-ins.
const FIRST_CALL_NANOS: u64 = 300_000_000;
/// A loop with less than one in this many of the absorbed samples is taken to be their overflow. It is a judgement.
const DWARFED_BY: u64 = 8;
/// Their time is that of the hooked calls which reach them, and their loops are vectorised already.
const BEHIND_OPENCV: [&str; 8] = ["libopencv_", "libtbb", "libav", "libsw", "libx26", "libxvid", "libvpx", "libjpeg"];

#[derive(Default)]
pub struct HookedLibraries {
    names: HashSet<String>,
    measured_nanos: u64,
    absorbed_nanos: u64,
}

impl HookedLibraries {
    pub(super) fn add(&mut self, entry: &Entry) {
        if entry.role != Role::Observed {
            self.names.extend(entry.libraries.iter().cloned());
        }
    }

    pub(super) fn count_measured(&mut self, nanos: u64) {
        self.measured_nanos += nanos;
    }

    fn covers(&self, library: &Library) -> bool {
        let has_opencv = self.names.iter().any(|name| name.starts_with(BEHIND_OPENCV[0]));
        has_opencv && BEHIND_OPENCV.iter().any(|stem| library.name.starts_with(stem))
            || self.names.iter().any(|name| library.is_named(name))
    }

    /// Whether a loop with so little time is probably inside the hooked calls, and was sampled past their measurements.
    pub fn dwarfs(&self, library: &Library, time: Duration) -> bool {
        time < Duration::from_nanos(self.absorbed_nanos / DWARFED_BY) && self.covers(library)
    }

    /// Whether a sample in the library is time that the hooks have measured. What exceeds that is in other functions.
    pub(super) fn absorbs(&mut self, library: &Library, nanos: u64, threads: usize) -> bool {
        let has_room = self.absorbed_nanos < (self.measured_nanos + FIRST_CALL_NANOS) * threads as u64;
        let is_absorbed = has_room && self.covers(library);
        self.absorbed_nanos += if is_absorbed { nanos } else { 0 };
        is_absorbed
    }
}
