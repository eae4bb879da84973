//! Reads jump tables. This only guesses at the shape of loops: the proof follows the jump that the program makes.

use super::module::Module;
use iced_x86::{Instruction, Mnemonic, Register};
use std::collections::BTreeSet;

/// A longer function with a `switch` is an interpreter, and its loops would take long to find.
const MAX_FUNCTION_BYTES: u64 = 24 << 10;
const MAX_CASES: usize = 1024;
/// A table's entry is read at most this many instructions before its jump.
const MAX_DISTANCE: usize = 12;

/// The targets of the indirect jump at `offset` that lie in its function.
pub fn cases(module: &Module, offset: u64) -> Option<BTreeSet<u64>> {
    let function = module.function_at(offset).filter(|function| function.end - function.start <= MAX_FUNCTION_BYTES)?;
    let sweep = module.sweep(&function);
    let jump = sweep.binary_search_by_key(&offset, Instruction::ip).ok()?;
    let is_table_read = |read: &&Instruction| match (read.memory_index_scale(), read.memory_base()) {
        (8, Register::None) => true,
        (4, _) => read.mnemonic() == Mnemonic::Movsxd,
        _ => false,
    };
    let near = || sweep[..=jump].iter().rev().take(MAX_DISTANCE);
    let read = near().find(is_table_read);
    let names_address = |lea: &&Instruction| lea.mnemonic() == Mnemonic::Lea && lea.is_ip_rel_memory_operand();
    let named: BTreeSet<u64> = sweep.iter().filter(names_address).map(Instruction::ip_rel_memory_address).collect();
    let entries = |table: u64, size: usize| {
        let end = named.range(table + 1..).next().map_or(usize::MAX, |next| (next - table) as usize);
        let target = |bytes: &[u8]| match bytes.try_into() {
            Ok(distance) => table.wrapping_add_signed(i32::from_le_bytes(distance).into()),
            Err(_) => u64::from_le_bytes(bytes.try_into().unwrap_or_default()),
        };
        let all = module.read_only(table)?.chunks_exact(size).take(MAX_CASES.min(end / size)).map(target);
        // A case may lie in the function's cold part, which counts as another function.
        let code = all.take_while(|case| module.function_at(*case).is_some());
        let own = code.filter(|case| sweep.binary_search_by_key(case, Instruction::ip).is_ok());
        Some(own.collect::<BTreeSet<u64>>()).filter(|cases| !cases.is_empty())
    };
    match read.map(|read| (read.memory_base(), read.memory_displacement64())) {
        Some((Register::None, table)) => entries(table, 8),
        // The table's address may have been taken outside the loop.
        Some((base, _)) => {
            let backwards = sweep[..jump].iter().rev().chain(&sweep[jump..]).filter(names_address);
            backwards.filter(|lea| lea.op0_register() == base).find_map(|lea| entries(lea.ip_rel_memory_address(), 4))
        }
        None => near().filter(names_address).find_map(|lea| entries(lea.ip_rel_memory_address(), 4)),
    }
}
