//! Finds the source line of an instruction.

use crate::library::Library;
use std::path::{Path, PathBuf};

/// Where Debian's packages of debug information put it, by build id.
const DEBUG_FILES: &str = "/usr/lib/debug/.build-id";

fn debug_file(library: &Library) -> Option<PathBuf> {
    use object::Object;
    let elf = object::File::parse(library.module().ok()?.bytes()).ok()?;
    if elf.section_by_name(".debug_line").is_some() {
        return Some(library.path.clone());
    }
    let id: String = elf.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect();
    let (folder, name) = id.split_at_checked(2)?;
    Some(Path::new(DEBUG_FILES).join(folder).join(format!("{name}.debug"))).filter(|path| path.is_file())
}

/// The file and line, where there is debug information.
pub fn source(library: &Library, offset: u64) -> Option<String> {
    let lines = addr2line::Loader::new(debug_file(library)?).ok()?;
    let location = lines.find_location(offset).ok()??;
    Some(format!("{}:{}", Path::new(location.file?).file_name()?.display(), location.line?))
}
