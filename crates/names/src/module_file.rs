//! Looks for a name in an executable or a library.

use crate::debug_info::DebugInfo;
use crate::name::{Name, is_module_named};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use std::ops::Range;
use std::path::Path;

/// What a name turns out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Module,
    Region,
    Function,
    Line,
}

pub struct ModuleFile<'d> {
    path: &'d Path,
    bytes: &'d [u8],
    elf: object::File<'d>,
}

impl<'d> ModuleFile<'d> {
    pub fn parse(path: &'d Path, bytes: &'d [u8]) -> Option<ModuleFile<'d>> {
        Some(ModuleFile { path, bytes, elf: object::File::parse(bytes).ok()? })
    }

    /// The code of each function that has the name, by any of its symbols.
    pub fn functions(&self, name: &Name) -> Vec<Range<u64>> {
        let symbols = self.elf.symbols().chain(self.elf.dynamic_symbols());
        symbols
            .filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
            .filter(|symbol| symbol.name_bytes().is_ok_and(|own| name.is_function(&String::from_utf8_lossy(own))))
            .map(|symbol| symbol.address()..symbol.address().saturating_add(symbol.size()))
            .collect()
    }

    pub fn has_symbol_table(&self) -> bool {
        self.elf.symbol_table().is_some()
    }

    /// Without reading debug information.
    pub fn find(&self, name: &Name) -> Option<Kind> {
        if name.is_module(self.path) {
            return Some(Kind::Module);
        }
        let Some((module, offset)) = name.region() else {
            return (!self.functions(name).is_empty()).then_some(Kind::Function);
        };
        let mut code = self.elf.sections().filter(|section| section.kind() == SectionKind::Text);
        let is_code = code.any(|section| offset.wrapping_sub(section.address()) < section.size());
        (is_code && is_module_named(self.path, module)).then_some(Kind::Region)
    }

    pub fn find_in_debug_info(&self, name: &Name) -> Option<Kind> {
        let info = DebugInfo::open(self.path, self.bytes).filter(|_| name.region().is_none())?;
        if name.may_be_line() && info.has_line(name) {
            return Some(Kind::Line);
        }
        // The C library's separate file alone would take longer than a short program.
        let is_own = self.elf.section_by_name(".debug_info").is_some();
        (is_own && info.has_inlined(name)?).then_some(Kind::Function)
    }
}
