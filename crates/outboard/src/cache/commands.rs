//! `outboard cache list` and `outboard cache clear`.

use super::{Entry, Finding, folder, own_files, read};
use crate::Failure;
use std::fs;
use std::process::ExitCode;

pub fn list() -> Result<ExitCode, Failure> {
    let folder = folder()?;
    let (mut rows, mut bytes) = (Vec::new(), 0);
    for path in own_files(&folder) {
        let len = fs::symlink_metadata(&path).map_or(0, |about| about.len());
        bytes += len;
        if let Some(Entry { place, finding: Finding::Kernel { .. } | Finding::Chain(..), .. }) = read(&path) {
            rows.push(format!("{:>5} KiB  {}\n", len.div_ceil(1024), place.escape_debug()));
        }
    }
    crate::print(&format!(
        "{}{} kernels; {} KiB in all, in {}\n",
        rows.concat(),
        rows.len(),
        bytes.div_ceil(1024),
        folder.display()
    ));
    Ok(ExitCode::SUCCESS)
}

pub fn clear() -> Result<ExitCode, Failure> {
    let folder = folder()?;
    // Running programs start their children with this build's agent, so that stays.
    let mut files = own_files(&folder);
    files.retain(|path| !crate::agent_file::is_in_use(path));
    for path in &files {
        fs::remove_file(path).map_err(|why| format!("cannot remove {}: {why}", path.display()))?;
    }
    crate::print(&format!("removed {} files from {}\n", files.len(), folder.display()));
    Ok(ExitCode::SUCCESS)
}
