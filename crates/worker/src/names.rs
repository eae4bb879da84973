//! What users know a place in the code by, and what they might do about it.

use super::library::Library;

use std::path::{Path, PathBuf};

/// Where Debian's packages of debug information put it, by build id.
const DEBUG_FILES: &str = "/usr/lib/debug/.build-id";
const BLAS_FUNCTIONS: [&str; 2] = ["dgemm_", "cblas_dgemm"];
/// Each tuned BLAS defines or calls one of these.
const TUNED_MARKS: [&str; 5] =
    ["openblas_get_config", "blas_memory_alloc", "bli_init", "MKL_Get_Version", "ATL_buildinfo"];

const TUNED_BLAS: &str =
    "this is a reference BLAS; a tuned one such as OpenBLAS is the simpler fix, if the last bits may change";
const PARALLEL: &str = "the program already runs it on several threads";
const VECTORISED: &str = "it is already vectorised";

pub fn hint(is_blas: bool, is_wide: bool, is_parallel: bool) -> Option<String> {
    let hints = [(is_blas, TUNED_BLAS), (is_parallel, PARALLEL), (is_wide, VECTORISED)];
    let hints: Vec<&str> = hints.into_iter().filter(|hint| hint.0).map(|hint| hint.1).collect();
    (!hints.is_empty()).then(|| hints.join("; "))
}

pub fn is_reference_blas(library: &Library) -> bool {
    let has = |name: &&str| library.module().is_ok_and(|module| module.mentions(name));
    let is_defined = || library.defines(&BLAS_FUNCTIONS.map(String::from)).is_some();
    library.name.contains("blas") && is_defined() && !TUNED_MARKS.iter().any(has)
}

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
