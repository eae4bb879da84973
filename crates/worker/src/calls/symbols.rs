//! What a module needs from others and offers them. Only its dynamic tables are read, since there may be hundreds.

use object::elf::{DT_NEEDED, R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT, SHT_DYNSYM, STT_FUNC};
use object::read::elf::{Dyn, ElfFile64, ProgramHeader, Rela, SectionHeader, Sym};
use object::{Endianness, ReadCache, SymbolIndex};
use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

type Elf<'d> = ElfFile64<'d, Endianness, &'d ReadCache<File>>;

/// Offsets from the module's base, for the symbols that were asked for.
#[derive(Default)]
pub struct Symbols {
    pub definitions: HashMap<String, u64>,
    pub slots: Vec<Slot>,
}

/// A word that the loader fills in with a symbol's address.
pub struct Slot {
    pub symbol: String,
    pub offset: u64,
    pub kind: Use,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Call,
    /// In a table of virtual functions, or as a pointer that the program may compare.
    Data,
}

fn with_elf<T>(path: &Path, read: impl FnOnce(&Elf) -> Option<T>) -> Option<T> {
    read(&Elf::parse(&ReadCache::new(File::open(path).ok()?)).ok()?)
}

/// The module's base, if `file_offset` of its code is mapped at `address`.
pub fn base(path: &Path, address: u64, file_offset: u64) -> Option<u64> {
    with_elf(path, |elf| {
        let covers = |(start, len): (u64, u64)| (start & !0xfff..start.saturating_add(len)).contains(&file_offset);
        let mut code =
            elf.elf_program_headers().iter().filter(|header| header.p_flags(elf.endian()) & object::elf::PF_X != 0);
        let header = code.find(|header| covers(header.file_range(elf.endian())))?;
        Some(address.wrapping_sub(
            header.p_vaddr(elf.endian()).wrapping_sub(header.p_offset(elf.endian())).wrapping_add(file_offset),
        ))
    })
}

pub fn needs(path: &Path, is_wanted: impl Fn(&str) -> bool) -> bool {
    let found = with_elf(path, |elf| {
        let (endian, sections) = (elf.endian(), elf.elf_section_table());
        let (entries, strings) = sections.dynamic(endian, elf.data()).ok()??;
        let strings = sections.strings(endian, elf.data(), strings).ok()?;
        let needed = entries.iter().filter(|entry| entry.tag32(endian) == Some(DT_NEEDED));
        needed
            .filter_map(|entry| strings.get(entry.val32(endian)?).ok())
            .any(|name| is_wanted(&String::from_utf8_lossy(name)))
            .then_some(())
    });
    found.is_some()
}

pub fn read(path: &Path, wanted: &[&str]) -> Symbols {
    let read = |elf: &Elf| {
        let (endian, table, mut found) = (elf.endian(), elf.elf_dynamic_symbol_table(), Symbols::default());
        let strings = elf.elf_section_table().section(table.string_section()).ok()?.data(endian, elf.data()).ok()?;
        let name_of = |number: usize| {
            let name = strings
                .get(table.symbol(SymbolIndex(number)).ok()?.st_name(endian) as usize..)?
                .split(|byte| *byte == 0)
                .next()?;
            wanted.iter().find(|wanted| wanted.as_bytes() == name).map(|name| (number, name.to_string()))
        };
        let names: HashMap<usize, String> = (1..table.len()).filter_map(name_of).collect();
        for (symbol, name) in
            names.iter().filter_map(|(number, name)| Some((table.symbol(SymbolIndex(*number)).ok()?, name)))
        {
            if !symbol.is_undefined(endian) && symbol.st_type() == STT_FUNC {
                found.definitions.insert(name.clone(), symbol.st_value(endian));
            }
        }
        let is_dynamic =
            |link| elf.elf_section_table().section(link).is_ok_and(|symbols| symbols.sh_type(endian) == SHT_DYNSYM);
        let lists = elf
            .elf_section_table()
            .iter()
            .filter(|_| !names.is_empty())
            .filter_map(|section| section.rela(endian, elf.data()).ok()?);
        for relocation in lists.filter(|(_, table)| is_dynamic(*table)).flat_map(|(list, _)| list) {
            let kind = match relocation.r_type(endian, false) {
                R_X86_64_JUMP_SLOT => Use::Call,
                R_X86_64_GLOB_DAT | R_X86_64_64 => Use::Data,
                _ => continue,
            };
            found.slots.extend(names.get(&(relocation.r_sym(endian, false) as usize)).map(|name| Slot {
                symbol: name.clone(),
                offset: relocation.r_offset(endian),
                kind,
            }));
        }
        // Code that was built without a linkage table calls through the other kind.
        if found.slots.iter().all(|slot| slot.kind == Use::Data) && found.definitions.is_empty() {
            found.slots.iter_mut().for_each(|slot| slot.kind = Use::Call);
        }
        Some(found)
    };
    with_elf(path, read).unwrap_or_default()
}
