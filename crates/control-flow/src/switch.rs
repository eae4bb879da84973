//! Reads jump tables. `cases` only guesses at the shape of loops, as the proof follows the jump that the program makes.
//! `landings` is relied on, and so follows the registers from the table to the jump.

use crate::module::Module;
use iced_x86::{Code, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};
use std::collections::BTreeSet;
use std::ops::Range;

/// A judgement: a longer function with a `switch` is an interpreter, and its loops would take long to find.
const MAX_FUNCTION_BYTES: u64 = 24 << 10;
/// A judgement, well above the cases of a `switch` in a hot loop. It ends the reading of a table whose end is unknown.
const MAX_CASES: usize = 1024;
/// A table's entry is read at most this many instructions before its jump. A judgement: compilers need three, and may
/// schedule others between them.
const MAX_DISTANCE: usize = 12;

/// The instruction that seems to read a table's entry for the jump that ends `code`.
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

/// Where the target of a `switch` comes from.
enum Table {
    Addresses(u64),
    /// Of distances from the table itself, whose address is in a register.
    Distances,
}

/// The last instruction of `block` that writes the register, and those before it.
fn definition(block: &[Instruction], register: Register) -> Option<(&Instruction, &[Instruction])> {
    let mut factory = InstructionInfoFactory::new();
    let at = block.iter().rposition(|instruction| {
        let mut used = factory.info(instruction).used_registers().iter();
        used.any(|used| used.register().full_register() == register && used.access() != OpAccess::Read)
    })?;
    Some((&block[at], &block[..at]))
}

/// `block` is the code that always runs just before the jump.
fn table_of(jump: &Instruction, block: &[Instruction]) -> Option<Table> {
    let addresses = |read: &Instruction| {
        let is_entry = read.memory_base() == Register::None && read.memory_index_scale() == 8;
        is_entry.then(|| Table::Addresses(read.memory_displacement64()))
    };
    if jump.op0_kind() == OpKind::Memory {
        return addresses(jump);
    }
    let (sum, before) = definition(block, jump.op0_register())?;
    let (a, b) = match sum.code() {
        Code::Mov_r64_rm64 => return addresses(sum),
        Code::Add_rm64_r64 | Code::Add_r64_rm64 => (sum.op0_register(), sum.op1_register()),
        _ => return None,
    };
    let is_distance = |entry: Register, table: Register| {
        definition(before, entry).is_some_and(|(read, earlier)| {
            read.code() == Code::Movsxd_r64_rm32
                && (read.memory_base(), read.memory_index_scale(), read.memory_displacement64()) == (table, 4, 0)
                && definition(&before[earlier.len()..], table).is_none()
        })
    };
    (is_distance(a, b) || is_distance(b, a)).then_some(Table::Distances)
}

/// At least every place that the function's indirect jumps can land on. `None` if one of them is no `switch`.
pub fn landings(module: &Module, function: &Range<u64>) -> Option<BTreeSet<u64>> {
    let (sweep, mut landings) = (module.sweep(function), BTreeSet::new());
    sweep.last().filter(|last| last.next_ip() >= function.end)?;
    let targets: BTreeSet<u64> = sweep.iter().map(Instruction::near_branch_target).collect();
    let mut tables = BTreeSet::new();
    for jump in (0..sweep.len()).filter(|at| sweep[*at].is_jmp_near_indirect()) {
        let leads_on =
            |own: &&Instruction| own.flow_control() == FlowControl::Next && !targets.contains(&own.next_ip());
        let start = jump - sweep[..jump].iter().rev().take_while(leads_on).count();
        match table_of(&sweep[jump], &sweep[start..jump])? {
            Table::Addresses(table) => tables.extend([(table, 8)]),
            Table::Distances => {
                tables.extend(sweep.iter().filter(names_address).map(|lea| (lea.ip_rel_memory_address(), 4)))
            }
        }
    }
    let has_jumps = sweep.iter().any(Instruction::is_jmp_near_indirect);
    for (table, size) in tables {
        // A table of addresses that the program can write, or that leads to other functions, is not a `switch`.
        let cases: Vec<u64> = entries(module, table, size).collect();
        (size == 4 || cases.iter().any(|case| function.contains(case) && *case != function.start)).then_some(())?;
        landings.extend(cases);
    }
    // A function's cold part may jump through a table that only its hot part names.
    (!has_jumps || !landings.is_empty()).then_some(landings)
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
