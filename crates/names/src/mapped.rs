//! The modules of a running process.

use procfs::process::{MMPermissions, MMapPath, Process};
use std::path::PathBuf;

pub fn mapped_modules(pid: u32) -> Vec<PathBuf> {
    let maps = Process::new(pid as i32).and_then(|process| process.maps()).into_iter().flatten();
    let code = maps.filter(|map| map.perms.contains(MMPermissions::EXECUTE));
    code.filter_map(|map| if let MMapPath::Path(path) = map.pathname { Some(path) } else { None }).collect()
}
