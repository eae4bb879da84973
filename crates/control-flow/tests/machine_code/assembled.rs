//! What the readers of machine code make of instructions whose effects reach beyond their operands.

use outboard_contract::glue::Next;
use outboard_control_flow::{Flow, Graph, Module, Modules, Operands, Slice, glue_after, nests_of};
use std::collections::BTreeMap;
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
fn glue_code_ends_where_hidden_state_or_unnamed_memory_may_change() {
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

#[test]
fn loops_are_found_from_the_outside_in() {
    let inner = "2: addsd xmm0, [rdi + 8 * rcx + 64]; add rcx, 1; cmp rcx, rdx; jne 2b";
    let (module, start) = assemble(&format!("1: mov ecx, 0; {inner}; add rdi, 4096; dec rsi; jnz 1b"));
    let nests = nests_of(&module, start).unwrap();
    let found: Vec<_> =
        nests.iter().map(|nest| (nest.header - start, nest.instruction_count(), nest.compound)).collect();
    assert_eq!(found, [(0, 8, true), (5, 4, false)]);
}

/// The slices of the first branch of a loop: within the innermost loop around it, and within the whole nest.
fn slices_of_exit(body: &str) -> [Slice; 2] {
    let (module, start) = assemble(body);
    let modules = Modules::of(&module);
    let graph = Graph::explore(&modules, &[start], &|_| true, &BTreeMap::new());
    let nest = graph.cycle_of(&(0..graph.nodes.len()).collect(), None, 0).unwrap();
    let exit = graph.nodes.iter().position(|node| node.flow == Flow::Branch).unwrap();
    [graph.innermost_loop(&nest, 0, exit), nest].map(|within| Slice::of(&modules, &graph, &within, exit, Operands::All))
}

#[test]
fn a_slice_finds_a_pointer_chase_in_registers_in_slots_and_past_calls() {
    // The callee gets its bounds from a frame description of its own.
    let callee = "ret; .cfi_endproc; 3: .cfi_startproc; push rbx; mov ebx, 7; pop rbx";
    for body in [
        "1: mov rax, [rax]; test rax, rax; jnz 1b".into(),
        "1: movsxd rax, [rdi + 4 * rax]; test eax, eax; jns 1b".into(),
        "1: mov rax, [rsp + 8]; mov rax, [rax]; mov [rsp + 8], rax; cmp qword ptr [rsp + 8], 0; jnz 1b".into(),
        format!("1: mov rbx, [rbx]; call 3f; test rbx, rbx; jnz 1b; {callee}"),
    ] {
        assert!(slices_of_exit(&body)[0].pointer_chase.is_some(), "{body}");
    }
}

#[test]
fn a_slice_tells_searches_recurrences_and_loaded_bounds_apart() {
    let counter = Slice { has_counter: true, ..Slice::default() };
    let search = Slice { reads_array: true, ..counter };
    assert_eq!(slices_of_exit("1: add rdi, 4; cmp dword ptr [rdi], 0; jnz 1b")[0], search);
    let recurrence = Slice { has_recurrence: true, ..Slice::default() };
    assert_eq!(slices_of_exit("1: mulsd xmm0, xmm0; comisd xmm0, xmm1; jb 1b")[0], recurrence);
    let row = "2: movsxd rdx, [rsi + 4 * rax]; add rax, 1; cmp eax, [rdi + 4]; jl 2b";
    let rows = format!("1: movsxd rax, [rdi]; {row}; add rdi, 4; cmp rdi, rcx; jne 1b");
    assert_eq!(slices_of_exit(&rows), [counter, search]);
}

#[test]
fn a_search_for_the_position_of_a_minimum_is_no_pointer_chase() {
    let step = "mov r8, [rdi + 8 * rax]; cmp r8, [rdi + 8 * rcx]; cmovg rax, rcx; inc rcx";
    let [slice, _] = slices_of_exit(&format!("1: {step}; cmp rax, rdx; jne 1b"));
    assert!(slice.reads_array && slice.pointer_chase.is_none());
}
