//! The modules that a process has had, in which a name that matched nothing can be looked for.

use crate::maps::Maps;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::time::{Duration, Instant};

/// Reading the maps holds up a program that is changing them.
const INTERVAL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct LoadedModules {
    pub paths: BTreeSet<OsString>,
    looked: Option<Instant>,
}

impl LoadedModules {
    pub fn add(&mut self, maps: &Maps) {
        self.paths.extend(maps.libraries().map(|library| library.path.clone().into()));
    }

    /// The agent tells of a library from `dlopen` only once a sample falls in it.
    pub fn look_at(&mut self, pid: u32) {
        if self.looked.is_none_or(|looked| looked.elapsed() > INTERVAL) {
            self.looked = Some(Instant::now());
            self.paths.extend(outboard_names::mapped_modules(pid).into_iter().map(OsString::from));
        }
    }
}
