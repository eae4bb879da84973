//! The names under which a stripped extension of Python or R offers its functions.

use crate::module::Module;
use object::elf::R_X86_64_RELATIVE;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, RelocationFlags};
use std::collections::{BTreeMap, HashMap};
use std::ffi::CStr;

const INITIALISERS: [&str; 2] = ["PyInit_", "R_init_"];

fn identifier(bytes: &[u8]) -> Option<&str> {
    let text = CStr::from_bytes_until_nul(bytes).ok()?.to_str().ok()?;
    let is_word = text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    (is_word && !text.is_empty()).then_some(text)
}

/// By the start of each function. An entry of either language's tables is a name, a function, and then a number.
pub fn registered_names(module: &Module) -> Option<HashMap<u64, String>> {
    let elf = ElfFile64::<Endianness>::parse(module.bytes()).ok()?;
    let mut defined = elf.dynamic_symbols().filter(|own| !own.is_undefined()).filter_map(|own| own.name().ok());
    defined.find(|name| INITIALISERS.iter().any(|start| name.starts_with(start)))?;
    let relative = RelocationFlags::Elf { r_type: R_X86_64_RELATIVE };
    let pointers: BTreeMap<u64, u64> = elf
        .dynamic_relocations()?
        .filter(|(_, relocation)| relocation.flags() == relative)
        .map(|(slot, relocation)| (slot, relocation.addend() as u64))
        .collect();
    let entry = |(slot, name): (&u64, &u64)| {
        let [function, third] = [8, 16].map(|offset| pointers.get(&slot.wrapping_add(offset)));
        let function = *function.filter(|_| third.is_none())?;
        module.function_at(function).filter(|own| own.start == function && module.function_at(*name).is_none())?;
        Some((function, identifier(module.read_only(*name)?)?.to_owned()))
    };
    Some(pointers.iter().filter_map(entry).collect())
}
