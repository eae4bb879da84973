//! The lifter's instruction semantics against the real processor, and its ELF reader against damage.

use fastrand::Rng;
use outboard_lift::{Module, nests_of, probe};
use outboard_link::{Snapshot, registers};
use outboard_runtime::Mapping;
use std::process::Command;

const GENERAL: [&str; 16] =
    ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"];
const SLOT: usize = 64;

/// Expands the first `{a,b}`, and so on. `\,` is a comma within a choice.
fn expand(line: &str) -> Vec<String> {
    let Some((before, rest)) = line.split_once('{') else { return vec![line.into()] };
    let (choices, after) = rest.split_once('}').unwrap();
    choices
        .replace("\\,", "\0")
        .split(',')
        .flat_map(|choice| expand(&format!("{before}{}{after}", choice.replace('\0', ","))))
        .collect()
}

fn assemble(text: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("code.s"), format!(".intel_syntax noprefix\n{text}\n")).unwrap();
    let built = Command::new("sh")
        .args(["-c", "as code.s -o code.o && objcopy -O binary -j .text code.o code"])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    std::fs::read(folder.path().join("code")).unwrap()
}

/// `fn(registers, code)`: loads the register file, calls the code, and stores the file. R15 holds its address.
fn harness(vector_bytes: usize) -> Vec<u8> {
    let (name, mov, count) = [("xmm", "movups", 16), ("ymm", "vmovups", 16), ("zmm", "vmovups", 32)][vector_bytes / 32];
    let vectors = (0..count).map(|n| (mov, format!("{name}{n}"), registers::VECTORS + n * registers::VECTOR_BYTES));
    let general = GENERAL
        .iter()
        .enumerate()
        .filter(|(n, _)| ![4, 15].contains(n))
        .map(|(n, name)| ("mov", name.to_string(), 8 * n));
    let all: Vec<_> = vectors.chain(general).collect();
    let load: String = all.iter().map(|(mov, name, at)| format!("{mov} {name}, [r15 + {at}]\n")).collect();
    let store: String = all.iter().map(|(mov, name, at)| format!("{mov} [r15 + {at}], {name}\n")).collect();
    let (push, pop) = (
        "push rbx; push rbp; push r12; push r13; push r14; push r15; push rsi",
        "pop rsi; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx",
    );
    assemble(&format!("{push}; mov r15, rdi\n{load}call [rsp]\n{store}{pop}; ret"))
}

/// A word that is often an edge case for one of the types.
fn word(random: &mut Rng, earlier: u64) -> u64 {
    let single = |random: &mut Rng| u64::from((random.i8(..) as f32 / 4.0).to_bits());
    match random.u8(..9) {
        0 => earlier,
        1 => random.i64(-3..4) as u64,
        2 => [1 << 31, 1 << 63, u64::from(u32::MAX), f64::NAN.to_bits(), f64::INFINITY.to_bits()][random.usize(..5)],
        3 | 4 => (random.i16(..) as f64 / 8.0).to_bits(),
        5 | 6 => single(random) << 32 | single(random),
        _ => random.u64(..),
    }
}

fn bytes(random: &mut Rng, len: usize) -> Vec<u8> {
    let favourite = word(random, 0);
    (0..len / 8).flat_map(|_| word(random, favourite).to_le_bytes()).collect()
}

/// NaNs may differ in sign and payload.
fn same(a: &[u8], b: &[u8], has_floats: bool) -> bool {
    let double_nan = |bytes: &[u8]| f64::from_le_bytes(bytes.try_into().unwrap()).is_nan();
    let single = |(a, b): (&[u8], &[u8])| {
        a == b || [a, b].iter().all(|bytes| f32::from_le_bytes((*bytes).try_into().unwrap()).is_nan())
    };
    a.chunks(8).zip(b.chunks(8)).all(|(a, b)| {
        a == b || has_floats && (double_nan(a) && double_nan(b) || a.chunks(4).zip(b.chunks(4)).all(single))
    })
}

#[test]
fn instructions_do_what_the_processor_does() {
    let vector_bytes = if is_x86_feature_detected!("avx512dq") {
        64
    } else if is_x86_feature_detected!("avx2") {
        32
    } else {
        16
    };
    let lacks = |line: &&str| *line == "[avx2]" && vector_bytes < 32 || *line == "[avx512]" && vector_bytes < 64;
    let lines = include_str!("instructions.txt")
        .lines()
        .take_while(|line| !lacks(line))
        .filter(|line| !line.starts_with(['#', '[']));
    let cases: Vec<String> = lines.flat_map(expand).collect();
    // Each case has a slot, whose last byte is the case's length.
    let slots = assemble(
        &cases
            .iter()
            .map(|case| format!("1: {case}; 2: ret; .org 1b + {} - 1; .byte 2b - 1b\n", SLOT))
            .collect::<String>(),
    );
    let mut code = Mapping::private(slots.len() + 4096).unwrap();
    code.seal_code(&[slots.clone(), harness(vector_bytes)].concat()).unwrap();
    // SAFETY: this is the harness's signature.
    let run = unsafe { std::mem::transmute::<usize, extern "C" fn(*mut u8, usize)>(code.address() + slots.len()) };
    let (mut random, mut failures, mut memory) = (Rng::with_seed(1), Vec::new(), vec![0u8; 256]);
    let start = memory.as_ptr().align_offset(64);
    for (number, (case, slot)) in cases.iter().zip(slots.chunks(SLOT)).enumerate() {
        let fails = |_: &usize| {
            let memory = &mut memory[start..][..128];
            memory.copy_from_slice(&bytes(&mut random, 128));
            let mut file = bytes(&mut random, registers::BYTES);
            file[56..64].copy_from_slice(&(memory.as_ptr() as u64).to_le_bytes());
            let before = Snapshot {
                module_base: 0,
                registers: file.clone(),
                memory: vec![(memory.as_ptr() as u64, memory.to_vec())],
            };
            let lifted = probe::run(&slot[..slot[SLOT - 1].into()], &before, vector_bytes)
                .unwrap_or_else(|why| panic!("{case}: {why}"));
            run(file.as_mut_ptr(), code.address() + number * SLOT);
            let has_floats =
                ["add", "sub", "mul", "div", "sqrt", "round", "cvt"].iter().any(|stem| case.contains(stem))
                    && case.contains("mm");
            !same(&lifted.registers, &file, has_floats) || lifted.memory[0].1 != memory
        };
        failures.extend((0..24).find(fails).map(|_| case));
    }
    assert!(cases.len() > 700);
    assert!(failures.is_empty(), "{} differ: {failures:#?}", failures.len());
}

#[test]
fn damaged_elf_files_are_refused_or_read_without_a_panic() {
    let (original, mut random, mut loops) = (std::fs::read("/bin/true").unwrap(), Rng::with_seed(2), 0);
    for _ in 0..400 {
        let mut damaged = original.clone();
        for _ in 0..random.usize(1..40) {
            let at = [random.usize(..1024), random.usize(..original.len()), original.len() - random.usize(1..2048)]
                [random.usize(..3)];
            damaged[at] = [0, 0xff, random.u8(..)][random.usize(..3)];
        }
        damaged.truncate(if random.u8(..10) == 0 { random.usize(..original.len()) } else { usize::MAX });
        let Ok(module) = Module::parse(damaged) else { continue };
        for offset in (0..original.len() as u64).step_by(1500) {
            let _ = (
                module.symbol_at(offset),
                module.caller(
                    offset,
                    &outboard_lift::Frame { address: offset, stack_pointer: 0, frame_pointer: 0 },
                    &Some,
                ),
                module.base(offset, offset),
            );
            loops += nests_of(&module, offset).map_or(0, |nests| nests.len());
        }
    }
    assert!(loops > 100);
}
