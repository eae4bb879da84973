//! The source line of an instruction, and the functions that a compiler has inlined there.

use crate::name::Name;
use addr2line::{Loader, Location, gimli};
use object::{Object, ObjectSection};
use outboard_os::FileView;
use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// Where Debian's packages of debug information put it, by build id.
const DEBUG_FILES: &str = "/usr/lib/debug/.build-id";

pub struct DebugInfo {
    path: PathBuf,
    loader: Loader,
}

fn debug_file(path: &Path, bytes: &[u8]) -> Option<PathBuf> {
    let elf = object::File::parse(bytes).ok()?;
    if elf.section_by_name(".debug_line").is_some() {
        return Some(path.into());
    }
    let id: String = elf.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect();
    let (folder, name) = id.split_at_checked(2)?;
    Some(Path::new(DEBUG_FILES).join(folder).join(format!("{name}.debug"))).filter(|path| path.is_file())
}

fn shown(location: &Location) -> Option<String> {
    Some(format!("{}:{}", Path::new(location.file?).file_name()?.display(), location.line?))
}

/// Debug information may have only a procedure's plain name.
fn as_symbol(name: &str, language: Option<gimli::DwLang>) -> String {
    let is_fortran = language.and_then(|language| language.static_string()).is_some_and(|own| own.contains("Fortran"));
    if is_fortran && !name.starts_with('_') && !name.ends_with('_') { format!("{name}_") } else { name.into() }
}

impl DebugInfo {
    /// For the module at `path`, which holds `bytes`.
    pub fn open(path: &Path, bytes: &[u8]) -> Option<DebugInfo> {
        let path = debug_file(path, bytes)?;
        Some(DebugInfo { loader: Loader::new(&path).ok()?, path })
    }

    /// The file and line, as in `solver.c:12`.
    pub fn source(&self, offset: u64) -> Option<String> {
        shown(&self.loader.find_location(offset).ok()??)
    }

    /// Whether the instruction comes from the line or function, or from a call that was inlined there.
    pub fn comes_from(&self, offset: u64, name: &Name) -> bool {
        let Ok(mut frames) = self.loader.find_frames(offset) else { return false };
        std::iter::from_fn(|| frames.next().ok()?).any(|frame| {
            let symbol = frame.function.and_then(|own| Some(as_symbol(&own.raw_name().ok()?, own.language)));
            symbol.is_some_and(|symbol| name.is_function(&symbol))
                || name.may_be_line() && frame.location.as_ref().and_then(shown).is_some_and(|own| name.is_line(&own))
        })
    }

    pub(crate) fn has_line(&self, name: &Name) -> bool {
        let mut lines = self.loader.find_location_range(0, u64::MAX).into_iter().flatten();
        lines.any(|(_, _, location)| shown(&location).is_some_and(|source| name.is_line(&source)))
    }

    /// Such a function may have no symbol.
    pub(crate) fn has_inlined(&self, name: &Name) -> Option<bool> {
        let view = FileView::open(&self.path).ok()?;
        let elf = object::File::parse(view.as_ref()).ok()?;
        let load = |id: gimli::SectionId| {
            elf.section_by_name(id.name()).map_or(Ok(Cow::default()), |section| section.uncompressed_data())
        };
        let sections = gimli::DwarfSections::load(load).ok()?;
        let dwarf = sections.borrow(|section| gimli::EndianSlice::new(section, gimli::LittleEndian));
        let mut headers = dwarf.units();
        while let Some(header) = headers.next().ok()? {
            let unit = dwarf.unit(header).ok()?;
            let (mut entries, mut language) = (unit.entries(), None);
            while let Some((_, entry)) = entries.next_dfs().ok()? {
                if entry.tag() == gimli::DW_TAG_compile_unit
                    && let Some(gimli::AttributeValue::Language(own)) = entry.attr_value(gimli::DW_AT_language).ok()?
                {
                    language = Some(own);
                }
                if entry.tag() != gimli::DW_TAG_subprogram {
                    continue;
                }
                let text = |attribute| dwarf.attr_string(&unit, entry.attr_value(attribute).ok()??).ok();
                let own = text(gimli::DW_AT_linkage_name).or_else(|| text(gimli::DW_AT_name));
                if own.is_some_and(|own| name.is_function(&as_symbol(&own.to_string_lossy(), language))) {
                    return Some(true);
                }
            }
        }
        Some(false)
    }
}
