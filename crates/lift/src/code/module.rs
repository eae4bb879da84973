//! An executable or shared library. Every address here is an offset from the module's base.

use super::unwind::{Frame, Unwinding};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};
use object::elf::{PF_W, PF_X, PT_LOAD};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Architecture, Endianness, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

struct Segment {
    start: u64,
    file: Range<usize>,
    flags: u32,
}

#[derive(Default)]
pub struct Module {
    data: Vec<u8>,
    segments: Vec<Segment>,
    functions: BTreeMap<u64, u64>,
    unwinding: Unwinding,
    symbols: BTreeMap<u64, String>,
    /// Slots of the global offset table, and the symbols that fill them.
    imports: HashMap<u64, String>,
    /// A module that is not position independent has base zero.
    pub(crate) movable: bool,
}

impl Module {
    pub fn parse(data: Vec<u8>) -> Result<Module, String> {
        let elf =
            ElfFile64::<Endianness>::parse(&*data).map_err(|why| format!("it is not a 64-bit ELF file: {why}"))?;
        if elf.architecture() != Architecture::X86_64 {
            return Err("it is not x86-64 code".into());
        }
        let endian = elf.endian();
        let loaded = elf.elf_program_headers().iter().filter(|header| header.p_type(endian) == PT_LOAD);
        let segments = loaded.filter_map(|header| {
            let (offset, len) = header.file_range(endian);
            let file = offset as usize..offset.checked_add(len)? as usize;
            (file.end <= data.len()).then(|| Segment {
                start: header.p_vaddr(endian),
                file,
                flags: header.p_flags(endian),
            })
        });
        let segments = segments.collect();
        let unwinding = elf.section_by_name(".eh_frame").and_then(|section| {
            let (start, len) = section.file_range()?;
            Unwinding::new(&data, start as usize..start.checked_add(len)? as usize, section.address())
        });
        let unwinding = unwinding.unwrap_or_default();
        let mut functions: BTreeMap<u64, u64> =
            unwinding.functions.iter().map(|(start, own)| (*start, own.0)).collect();
        let mut symbols = BTreeMap::new();
        for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
            if let (Ok(name), object::SymbolKind::Text, 1..) = (symbol.name(), symbol.kind(), symbol.size()) {
                symbols.insert(symbol.address(), name.to_owned());
                functions.entry(symbol.address()).or_insert(symbol.address().saturating_add(symbol.size()));
            }
        }
        let named = |(slot, relocation): (u64, object::Relocation)| {
            let object::RelocationTarget::Symbol(index) = relocation.target() else { return None };
            Some((slot, elf.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name().ok()?.to_owned()))
        };
        let imports = elf.dynamic_relocations().into_iter().flatten().filter_map(named).collect();
        let movable = elf.kind() != ObjectKind::Executable;
        Ok(Module { data, segments, functions, unwinding, symbols, imports, movable })
    }

    /// The base of a module that has `file_offset` of its code mapped at `address`.
    pub fn base(&self, address: u64, file_offset: u64) -> Option<u64> {
        let covers = |s: &&Segment| (s.file.start & !0xfff..s.file.end).contains(&(file_offset as usize));
        let segment = self.segments.iter().filter(|s| s.flags & PF_X != 0).find(covers)?;
        Some(address.wrapping_sub(segment.start.wrapping_sub(segment.file.start as u64).wrapping_add(file_offset)))
    }

    /// The bytes from `offset` to the end of its segment, if the program cannot write them.
    pub(crate) fn read_only(&self, offset: u64) -> Option<&[u8]> {
        let mut fixed = self.segments.iter().filter(|segment| segment.flags & PF_W == 0);
        fixed.find_map(|segment| {
            let rest = self.data[segment.file.clone()].get(offset.checked_sub(segment.start)? as usize..)?;
            (!rest.is_empty()).then_some(rest)
        })
    }

    pub(crate) fn decode(&self, offset: u64) -> Option<Instruction> {
        let instruction = Decoder::with_ip(64, self.read_only(offset)?, offset, DecoderOptions::NONE).decode();
        (!instruction.is_invalid()).then_some(instruction)
    }

    pub fn function_at(&self, offset: u64) -> Option<Range<u64>> {
        self.functions.range(..=offset).next_back().map(|(start, end)| *start..*end).filter(|f| f.contains(&offset))
    }

    pub fn has_symbol_at(&self, offset: u64) -> bool {
        self.function_at(offset).is_some_and(|function| self.symbols.contains_key(&function.start))
    }

    /// Whether it defines or imports this function.
    pub fn mentions(&self, name: &str) -> bool {
        self.symbols.values().chain(self.imports.values()).any(|known| known == name)
    }

    pub fn symbol_at(&self, offset: u64) -> Option<String> {
        let name = self.symbols.get(&self.function_at(offset)?.start)?;
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        let demangled = cpp_demangle::Symbol::new(name.as_str()).ok().filter(|_| name.starts_with("_Z"));
        Some(demangled.and_then(|symbol| symbol.demangle(&options).ok()).unwrap_or_else(|| name.clone()))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    /// The slot and the symbol that a call or jump goes through.
    pub(crate) fn import_slot(&self, branch: &Instruction) -> Option<(u64, &str)> {
        let mut jump = *branch;
        if !branch.is_ip_rel_memory_operand() {
            jump = self.decode(Some(branch.near_branch_target()).filter(|target| *target != 0)?)?;
            if jump.mnemonic() == Mnemonic::Endbr64 {
                jump = self.decode(jump.next_ip())?;
            }
            if jump.mnemonic() != Mnemonic::Jmp || !jump.is_ip_rel_memory_operand() {
                return None;
            }
        }
        self.imports.get_key_value(&jump.ip_rel_memory_address()).map(|(slot, name)| (*slot, name.as_str()))
    }

    /// The instructions of a function in the order of their addresses, or its first so many.
    pub(crate) fn sweep(&self, function: &Range<u64>) -> Vec<Instruction> {
        let all = std::iter::successors(self.decode(function.start), |last| self.decode(last.next_ip()));
        all.take_while(|instruction| instruction.ip() < function.end).take(super::graph::MAX_INSTRUCTIONS + 2).collect()
    }

    /// `offset` is where in the module `frame` is, and `word` reads the stack.
    pub fn caller(&self, offset: u64, frame: &Frame, word: &dyn Fn(u64) -> Option<u64>) -> Option<Frame> {
        self.unwinding.caller(&self.data, offset, frame, word)
    }
}
