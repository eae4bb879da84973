//! Reads jump tables. This only guesses at the shape of loops: the proof follows the jump that the program makes.

use super::module::Module;
use iced_x86::{Instruction, Mnemonic, Register};
use std::collections::BTreeSet;
use std::ops::Range;

/// A longer function with a `switch` is an interpreter, and its loops would take long to find.
const MAX_FUNCTION_BYTES: u64 = 24 << 10;
const MAX_CASES: usize = 1024;
/// A table's entry is read at most this many instructions before its jump.
const MAX_DISTANCE: usize = 12;

/// The instruction that reads a table's entry for the jump that ends `code`.
fn table_read(code: &[Instruction]) -> Option<&Instruction> {
    code.iter().rev().take(MAX_DISTANCE).find(|read| match (read.memory_index_scale(), read.memory_base()) {
        (8, Register::None) => true,
        (4, _) => read.mnemonic() == Mnemonic::Movsxd,
        _ => false,
    })
}

fn names_address(lea: &&Instruction) -> bool {
    lea.mnemonic() == Mnemonic::Lea && lea.is_ip_rel_memory_operand()
}

/// What lies at `table`, read as entries of `size` bytes for as long as they lead to code.
fn entries(module: &Module, table: u64, size: usize) -> impl Iterator<Item = u64> {
    let target = move |bytes: &[u8]| match bytes.try_into() {
        Ok(distance) => table.wrapping_add_signed(i32::from_le_bytes(distance).into()),
        Err(_) => u64::from_le_bytes(bytes.try_into().unwrap_or_default()),
    };
    let all = module.read_only(table).unwrap_or_default().chunks_exact(size).map(target);
    // A case that cannot happen may point just past its function.
    all.take_while(|case| module.function_at(*case).or(module.function_at(case.wrapping_sub(1))).is_some())
}

/// At least every place that the function's indirect jumps can land on. `None` if one of them is no `switch`.
pub fn landings(module: &Module, function: &Range<u64>) -> Option<BTreeSet<u64>> {
    let (sweep, mut landings) = (module.sweep(function), BTreeSet::new());
    let mut tables = BTreeSet::new();
    for jump in (0..sweep.len()).filter(|at| sweep[*at].is_jmp_near_indirect()) {
        let read = table_read(&sweep[..=jump])?;
        if read.memory_base() == Register::None {
            module.read_only(read.memory_displacement64())?;
            tables.insert((read.memory_displacement64(), 8));
        } else {
            tables.extend(sweep.iter().filter(names_address).map(|lea| (lea.ip_rel_memory_address(), 4)));
        }
    }
    tables.into_iter().for_each(|(table, size)| landings.extend(entries(module, table, size)));
    Some(landings)
}

/// The targets of the indirect jump at `offset` that lie in its function.
pub fn cases(module: &Module, offset: u64) -> Option<BTreeSet<u64>> {
    let function = module.function_at(offset).filter(|function| function.end - function.start <= MAX_FUNCTION_BYTES)?;
    let sweep = module.sweep(&function);
    let jump = sweep.binary_search_by_key(&offset, Instruction::ip).ok()?;
    let (read, near) = (table_read(&sweep[..=jump]), || sweep[..=jump].iter().rev().take(MAX_DISTANCE));

    let named: BTreeSet<u64> = sweep.iter().filter(names_address).map(Instruction::ip_rel_memory_address).collect();
    let entries = |table: u64, size: usize| {
        let end = named.range(table + 1..).next().map_or(usize::MAX, |next| (next - table) as usize);
        // A case may lie in the function's cold part, which counts as another function.
        let own = entries(module, table, size)
            .take(MAX_CASES.min(end / size))
            .filter(|case| sweep.binary_search_by_key(case, Instruction::ip).is_ok());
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
