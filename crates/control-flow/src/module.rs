//! An executable or shared library. Every address here is an offset from the module's base.

use crate::unwind::{Frame, Unwinding};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};
use object::elf::{PF_W, PF_X, PT_LOAD};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Architecture, Endianness, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable};
use outboard_reason::CodeReason;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

/// The most instructions that are decoded for one function. A judgement: longer ones are generated code or
/// interpreters, whose loops would take long to find.
pub(crate) const MAX_INSTRUCTIONS: usize = 30_000;

struct Segment {
    start: u64,
    file: Range<usize>,
    flags: u32,
}

#[derive(Default)]
pub struct Module {
    data: Option<Box<dyn AsRef<[u8]> + Send + Sync>>,
    segments: Vec<Segment>,
    functions: BTreeMap<u64, u64>,
    unwinding: Unwinding,
    /// Where each function's name is in the file.
    symbols: BTreeMap<u64, Range<usize>>,
    /// Slots of the global offset table, and the symbols that fill them.
    imports: HashMap<u64, String>,
    has_go: bool,
    has_ocaml_fibers: bool,
    /// A module that is not position independent has base zero.
    pub movable: bool,
}

/// What reports call the function with this symbol.
pub fn readable_name(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol.as_bytes()).ok()).flatten();
    parsed.and_then(|parsed| parsed.demangle(&options).ok()).unwrap_or_else(|| symbol.into())
}

impl Module {
    pub fn parse(file: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Module, CodeReason> {
        let data = file.as_ref();
        let elf = ElfFile64::<Endianness>::parse(data)
            .map_err(|why| CodeReason::InvalidElfFile { detail: why.to_string() })?;
        if elf.architecture() != Architecture::X86_64 {
            return Err(CodeReason::OtherArchitecture);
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
            Unwinding::new(data, start as usize..start.checked_add(len)? as usize, section.address())
        });
        let unwinding = unwinding.unwrap_or_default();
        let (mut functions, mut symbols) = (Vec::new(), Vec::new());
        for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
            if let (object::SymbolKind::Text, 1..) = (symbol.kind(), symbol.size())
                && let Ok(name) = symbol.name_bytes()
            {
                let start = name.as_ptr().addr() - data.as_ptr().addr();
                symbols.push((symbol.address(), start..start + name.len()));
                functions.push((symbol.address(), symbol.address().saturating_add(symbol.size())));
            }
        }
        // Of the ends that are given for one start, the last counts.
        let unwound = unwinding.functions.iter().map(|(start, own)| (*start, own.end));
        let (functions, symbols) =
            (functions.into_iter().rev().chain(unwound).collect(), symbols.into_iter().collect());
        let named = |(slot, relocation): (u64, object::Relocation)| {
            let object::RelocationTarget::Symbol(index) = relocation.target() else { return None };
            Some((slot, elf.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name().ok()?.to_owned()))
        };
        let imports = elf.dynamic_relocations().into_iter().flatten().filter_map(named).collect();
        let movable = elf.kind() != ObjectKind::Executable;
        let has_go = [".go.buildinfo", ".gopclntab"].iter().any(|name| elf.section_by_name(name).is_some());
        let data = Some(Box::new(file) as _);
        let module =
            Module { data, segments, functions, unwinding, symbols, imports, has_go, has_ocaml_fibers: false, movable };
        Ok(Module { has_ocaml_fibers: module.mentions("caml_call_realloc_stack"), ..module })
    }

    /// The base of a module that has `file_offset` of its code mapped at `address`.
    pub fn base(&self, address: u64, file_offset: u64) -> Option<u64> {
        let covers = |s: &&Segment| (s.file.start & !0xfff..s.file.end).contains(&(file_offset as usize));
        let segment = self.segments.iter().filter(|s| s.flags & PF_X != 0).find(covers)?;
        Some(address.wrapping_sub(segment.start.wrapping_sub(segment.file.start as u64).wrapping_add(file_offset)))
    }

    /// The bytes from `offset` to the end of its segment, if the program cannot write them.
    pub fn read_only(&self, offset: u64) -> Option<&[u8]> {
        let mut fixed = self.segments.iter().filter(|segment| segment.flags & PF_W == 0);
        fixed.find_map(|segment| {
            let rest = self.bytes()[segment.file.clone()].get(offset.checked_sub(segment.start)? as usize..)?;
            (!rest.is_empty()).then_some(rest)
        })
    }

    pub(crate) fn decode(&self, offset: u64) -> Option<Instruction> {
        let instruction = Decoder::with_ip(64, self.read_only(offset)?, offset, DecoderOptions::NONE).decode();
        (!instruction.is_invalid()).then_some(instruction)
    }

    /// The bounds of the function that holds `offset`, by its symbol or its unwind information.
    pub fn function_at(&self, offset: u64) -> Option<Range<u64>> {
        self.functions.range(..=offset).next_back().map(|(start, end)| *start..*end).filter(|f| f.contains(&offset))
    }

    /// The language of the code at `offset`, if that has its own rules for calls and stacks.
    pub(crate) fn foreign_abi_language(&self, offset: u64) -> Option<&'static str> {
        // In a Go program, only the functions written in C have unwind tables.
        let is_c = || self.function_at(offset).is_some_and(|own| self.unwinding.functions.contains_key(&own.start));
        (self.has_go && !is_c()).then_some("Go").or(self.has_ocaml_fibers.then_some("OCaml 5"))
    }

    /// Whether the function finds its frame through RBP at `offset`. One without unwind information may.
    pub(crate) fn has_frame_pointer(&self, offset: u64) -> bool {
        self.unwinding.finds_frame_by_rsp(self.bytes(), offset) != Some(true)
    }

    pub(crate) fn may_catch(&self, offset: u64) -> bool {
        let unwound = self.unwinding.functions.range(..=offset).next_back().filter(|(_, own)| offset < own.end);
        unwound.is_none_or(|(start, _)| self.unwinding.with_landing_pads.contains(start))
    }

    /// Whether the function that holds `offset` calls one that can return a second time, as `setjmp` does.
    pub fn may_be_reentered(&self, offset: u64) -> bool {
        let returns_twice = |name: &str| name.contains("setjmp") || name.ends_with("getcontext");
        let sweep = self.function_at(offset).map_or(Vec::new(), |function| self.sweep(&function));
        let mut calls = sweep.iter().filter(|instruction| instruction.mnemonic() == Mnemonic::Call);
        calls.any(|call| self.import_slot(call).is_some_and(|(_, name)| returns_twice(name)))
    }

    pub fn has_symbol_at(&self, offset: u64) -> bool {
        self.function_at(offset).is_some_and(|function| self.symbols.contains_key(&function.start))
    }

    /// Whether it defines or imports this function.
    pub fn mentions(&self, name: &str) -> bool {
        let defined = self.symbols.values().map(|place| &self.bytes()[place.clone()]);
        defined.chain(self.imports.values().map(String::as_bytes)).any(|known| known == name.as_bytes())
    }

    pub fn symbol_at(&self, offset: u64) -> Option<String> {
        let name = String::from_utf8_lossy(&self.bytes()[self.symbols.get(&self.function_at(offset)?.start)?.clone()]);
        Some(readable_name(&name))
    }

    pub fn bytes(&self) -> &[u8] {
        self.data.as_deref().map_or(&[], AsRef::as_ref)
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

    /// Where the call that returns to `offset` is, and the symbol that it calls, if that is imported.
    pub fn import_returning_to(&self, offset: u64) -> Option<(u64, &str)> {
        const CALL_LENGTHS: [u64; 2] = [5, 6];
        let calls = CALL_LENGTHS.into_iter().filter_map(|length| self.decode(offset.checked_sub(length)?));
        let mut calls = calls.filter(|call| call.mnemonic() == Mnemonic::Call && call.next_ip() == offset);
        calls.find_map(|call| Some((call.ip(), self.import_slot(&call)?.1)))
    }

    /// The instructions of a function in the order of their addresses, or its first so many.
    pub(crate) fn sweep(&self, function: &Range<u64>) -> Vec<Instruction> {
        let all = std::iter::successors(self.decode(function.start), |last| self.decode(last.next_ip()));
        all.take_while(|instruction| instruction.ip() < function.end).take(MAX_INSTRUCTIONS + 2).collect()
    }

    /// `offset` is where in the module `frame` is, and `word` reads the stack.
    pub fn caller(&self, offset: u64, frame: &Frame, word: &dyn Fn(u64) -> Option<u64>) -> Option<Frame> {
        self.unwinding.caller(self.bytes(), offset, frame, word)
    }
}
