//! Links LLVM's object file into one flat image that runs at any address.

use crate::error::CompileError;
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionKind};
use outboard_contract::Binary;
use std::collections::HashMap;

/// `jmp [rip]`, with the target's address after it.
const IMPORT_STUB: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

pub fn link(object: &[u8]) -> Result<Binary, CompileError> {
    try_link(object).ok_or(CompileError::LinkFailed)
}

fn try_link(object: &[u8]) -> Option<Binary> {
    let file = object::File::parse(object).ok()?;
    let mut binary = Binary::default();
    let mut starts = HashMap::new();
    let is_loaded = |kind| matches!(kind, SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString);
    let loaded = || file.sections().filter(|section| is_loaded(section.kind()));
    for section in loaded() {
        binary.image.resize(binary.image.len().next_multiple_of(64), 0);
        starts.insert(section.index(), binary.image.len());
        binary.image.extend(section.data().ok()?);
    }
    let place = |symbol: &object::Symbol| Some(starts.get(&symbol.section_index()?)? + symbol.address() as usize);
    binary.entry = place(&file.symbol_by_name("kernel")?)?;
    for section in loaded() {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { return None };
            let symbol = file.symbol_by_index(symbol).ok()?;
            if !matches!(relocation.kind(), RelocationKind::Relative | RelocationKind::PltRelative)
                || relocation.size() != 32
            {
                return None;
            }
            let target = if symbol.is_undefined() { import(&mut binary, symbol.name().ok()?) } else { place(&symbol)? };
            let at = starts[&section.index()] + offset as usize;
            let distance = i32::try_from(target as i64 + relocation.addend() - at as i64).ok()?;
            binary.image.get_mut(at..at + 4)?.copy_from_slice(&distance.to_le_bytes());
        }
    }
    Some(binary)
}

fn import(binary: &mut Binary, name: &str) -> usize {
    let slot = binary.imports.iter().find(|(_, known)| known == name).map(|(slot, _)| *slot).unwrap_or_else(|| {
        binary.image.extend(IMPORT_STUB);
        binary.imports.push((binary.image.len(), name.into()));
        binary.image.extend([0; 8]);
        binary.image.len() - 8
    });
    slot - IMPORT_STUB.len()
}
