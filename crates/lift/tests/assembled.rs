//! What the readers of machine code make of instructions whose effects reach beyond their operands.

use outboard_contract::glue::Next;
use outboard_lift::{Module, glue_after, nests_of};
use std::process::Command;

/// An executable with `body` as its one function, and that function's address.
fn assemble(body: &str) -> (Module, u64) {
    const START: u64 = 0x50_0000;
    let folder = tempfile::tempdir().unwrap();
    let text = format!(".intel_syntax noprefix\n.globl _start\n_start: .cfi_startproc\n{body}\nret\n.cfi_endproc\n");
    std::fs::write(folder.path().join("code.s"), text).unwrap();
    let script = format!("as code.s -o code.o && ld -Ttext={START:#x} code.o -o code");
    let built = Command::new("sh").args(["-c", &script]).current_dir(&folder).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    (Module::parse(std::fs::read(folder.path().join("code")).unwrap()).unwrap(), START)
}

#[test]
fn a_gap_ends_where_hidden_state_or_unnamed_memory_may_change() {
    let is_followed = |instruction: &str| {
        let (module, start) = assemble(instruction);
        glue_after(&module, 0, start, &|_| None).0[0].1 != Next::Unknown
    };
    for ordinary in ["cvtsd2si eax, [rdi]", "bt eax, ecx", "bt dword ptr [rdi], 3", "mul ecx", "xchg ax, ax", "leave"] {
        assert!(is_followed(ordinary), "{ordinary}");
    }
    for special in
        ["fldcw [rdi]", "fldenv [rdi]", "fxrstor [rdi]", "ldmxcsr [rdi]", "bts [rdi], rax", "std", "wrpkru", "div ecx"]
    {
        assert!(!is_followed(special), "{special}");
    }
}

#[test]
fn no_site_lies_where_a_carry_is_still_needed() {
    let sites = |add: &str| {
        let steps = "lea rdi, [rdi + 8]; lea rsi, [rsi + 8]; dec rcx; jnz 1b";
        let (module, start) = assemble(&format!("clc; 1: mov rax, [rsi]; inc rdx; {add} [rdi], rax; {steps}"));
        nests_of(&module, start).unwrap().iter().map(|nest| nest.sites.len()).sum::<usize>()
    };
    assert!(sites("add") > 0);
    assert_eq!(sites("adc"), 0);
}
