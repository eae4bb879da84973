//! The whole search, on loops that the tests assemble. No process runs.

use crate::request::{Declined, Lifted, Obstacle, Request, Retry};
use outboard_contract::{Site, Snapshot, registers};
use outboard_control_flow::{Module, nests_of};
use outboard_reason::LiftReason;
use std::process::Command;

/// Where the function is in its module, and where the module is in the pretended process.
const START: u64 = 0x1000;
const BASE: u64 = 0x5555_0000_0000;

/// Lifts the outermost loop of a function that starts with it. RDI and RSI point at arrays, RDX is 1000, and the other
/// registers are zero. Every word of memory that the proof reads holds its own address plus 64.
fn lift(body: &str) -> Result<Lifted, Declined> {
    lift_with_lengths(body, &[1000])
}

/// The same, with a snapshot for each value of RDX.
fn lift_with_lengths(body: &str, lengths: &[u64]) -> Result<Lifted, Declined> {
    let folder = tempfile::tempdir().unwrap();
    let text = format!(".intel_syntax noprefix\n.cfi_startproc\n{body}\nret\n.cfi_endproc\n");
    std::fs::write(folder.path().join("code.s"), text).unwrap();
    let script = format!("as code.s -o code.o && ld -shared -Ttext={START:#x} code.o -o code");
    let built = Command::new("sh").args(["-c", &script]).current_dir(&folder).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let module = Module::parse(std::fs::read(folder.path().join("code")).unwrap()).unwrap();
    let snapshot = |length: &u64| {
        let mut snapshot = Snapshot { module_base: BASE, registers: vec![0; registers::BYTES], memory: Vec::new() };
        let [rdx, rsi, rdi] = [2, 6, 7].map(|number| 8 * number);
        for (offset, value) in [(rdx, *length), (rsi, 2 << 40), (rdi, 3 << 40), (registers::RSP, 4u64 << 40)] {
            snapshot.registers[offset..][..8].copy_from_slice(&value.to_le_bytes());
        }
        snapshot
    };
    let request = Request {
        module: &module,
        nest: &nests_of(&module, START).unwrap()[0],
        site: &Site { offset: START, ..Site::default() },
        locate: &|_| None,
        cautious: false,
        has_nans: false,
        stages: false,
        least_iterations: 0,
        time_limit: std::time::Duration::from_secs(60),
        log: &|line| print!("{}", line()),
    };
    let mut fetch = |page: u64| Some((page + 64..).step_by(8).take(512).flat_map(u64::to_le_bytes).collect());
    super::lift(&request, lengths.iter().map(snapshot).collect(), &mut fetch)
}

/// A loop with `work` in its body, and RCX as its counter.
fn counted(work: &str) -> String {
    format!("1: {work}; add rcx, 1; cmp rcx, rdx; jne 1b")
}

fn obstacle(body: &str) -> Obstacle {
    match lift(body) {
        Err(Declined::Because(obstacle)) => obstacle,
        other => panic!("{body} gave {:?}", other.map(|lifted| lifted.kernel)),
    }
}

#[test]
fn a_plain_loop_is_lifted_up_to_its_last_iteration() {
    let lifted = lift(&counted("movsd xmm0, [rsi + 8 * rcx]; addsd xmm0, xmm0; movsd [rdi + 8 * rcx], xmm0")).unwrap();
    assert_eq!((lifted.iterations, lifted.kernel.arrays.len(), lifted.obstacle), (999, 2, None));
}

#[test]
fn a_refusal_gives_the_address_of_the_instruction_in_the_process() {
    for (instruction, reason) in [
        ("fsqrt", LiftReason::LongDoubleArithmetic),
        ("xchg [rdi], rax", LiftReason::AtomicOperation),
        ("syscall", LiftReason::SystemCall),
        ("rdtsc", LiftReason::UnsupportedInstruction { mnemonic: "rdtsc".into() }),
        ("mov rax, gs:[rdi]", LiftReason::UnsupportedOperands { mnemonic: "mov".into() }),
    ] {
        let expected = Obstacle { reason, instruction: Some(BASE + START + 2), retry: Retry::Never };
        assert_eq!(obstacle(&counted(&format!("nop; nop; {instruction}"))), expected);
    }
}

#[test]
fn a_pointer_chase_is_put_down_to_its_load() {
    let found = obstacle("1: nop; mov rdi, [rdi]; mov [rdi + 8], rdx; test rdi, rdi; jnz 1b");
    assert_eq!((found.reason, found.instruction), (LiftReason::PointerChasing, Some(BASE + START + 1)));
}

#[test]
fn a_refusal_says_what_a_retry_must_change() {
    let idle = obstacle(&counted("mov r8, [rsi + 8 * rcx]"));
    assert_eq!((idle.reason, idle.retry), (LiftReason::StoresNothing, Retry::InAnotherCall));
    let scattered = obstacle(&counted("mov [rdi + 8 * rax], rcx; imul rax, rax; add rax, rcx"));
    assert_eq!((scattered.reason, scattered.retry), (LiftReason::AddressNotStrided, Retry::AtAnotherSite));
}

#[test]
fn a_kernel_can_be_read_back_however_far_apart_its_lengths_are() {
    let body = counted("movss xmm0, [rsi + 4 * rcx]; addss xmm0, xmm0; movss [rdi + 4 * rcx], xmm0");
    for lengths in [&[200_000, 872][..], &[872, 200_000], &[1 << 34, 9], &[1 << 30, 1 << 20, 77]] {
        let kernel = lift_with_lengths(&body, lengths).unwrap().kernel;
        assert_eq!(outboard_ir::parse(&kernel.to_string()).unwrap().requires, kernel.requires, "{lengths:?}");
    }
}
