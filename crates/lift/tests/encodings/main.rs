//! Compares every encoding that the lifter accepts with the processor: registers, memory, where control goes, the
//! conditions that the lifter claims to know, and exception flags. `OUTBOARD_SEEDS=N` does it all N times.

mod bench;
mod instances;
mod machines;
mod processor;

use bench::{Bench, Knowledge};
use fastrand::Rng;
use iced_x86::{Code, EncodingKind, FlowControl, Instruction, Mnemonic, OpCodeOperandKind, Register, RflagsBits};
use instances::{Case, Maker, Shape};
use outboard_lift::probe;
use std::collections::BTreeMap;

/// Of each shape of each encoding, as data and as integers.
const INSTANCES: usize = 6;
/// For encodings that are accepted with few operands only.
const MAX_INSTANCES: usize = 400;
const MACHINES_PER_INSTANCE: usize = 12;
const CHAINS: usize = 400;

fn accepted() -> Vec<Code> {
    Code::values().filter(|code| probe::accepts(*code)).collect()
}

/// Checks each item on some core. Its random choices do not depend on which.
fn check_all<T: Sync>(items: &[T], check: impl Fn(&mut Bench, &T) -> Result<(), String> + Sync) {
    let seeds = std::env::var("OUTBOARD_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
    let share = |core: usize| {
        let mut bench = Bench::new();
        let each = (core..seeds * items.len()).step_by(cores).filter_map(|number| {
            bench.random = Rng::with_seed(number as u64);
            check(&mut bench, &items[number % items.len()]).err()
        });
        each.collect::<Vec<_>>()
    };
    let failures: Vec<String> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..cores).map(|core| scope.spawn(move || share(core))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{} differ:\n{}", failures.len(), failures.join("\n"));
}

/// The instruction after a comparison, whose flags it must keep, use or replace.
fn single(bench: &mut Bench, code: Code, shape: Shape, immediate: u64) -> Case {
    let random = &mut bench.random;
    let numbers = (0..random.choice([1, 2, 8]).unwrap()).map(|_| random.u32(..32)).collect();
    let mut maker = Maker { random, processor: &bench.processor, numbers, is_plain: true, case: Case::default() };
    let instruction = instances::blank(code);
    let reads_flags = instruction.rflags_read() & !RflagsBits::DF != 0;
    let on_floats = instruction.rflags_read() == RflagsBits::PF || reads_flags && maker.random.u8(..4) == 0;
    maker.add(if on_floats { Code::Ucomisd_xmm_xmmm64 } else { Code::Cmp_r32_rm32 }, Shape::Registers, 0);
    if code.op_code().op_kinds().contains(&OpCodeOperandKind::cl) && maker.random.bool() {
        let count = Instruction::with2(Code::Mov_r8_imm8, Register::CL, maker.random.u32(..70)).unwrap();
        maker.case.instructions.push(count);
        maker.numbers.iter_mut().filter(|number| **number % 16 == 1).for_each(|number| *number += 1);
    }
    maker.is_plain = false;
    maker.add(code, shape, immediate);
    maker.case
}

/// Shapes that are declined whatever their operands are.
fn is_never_lifted(code: Code, shape: Shape) -> bool {
    let converts = format!("{:?}", code.mnemonic()).starts_with("Vcvt");
    shape == Shape::Broadcast && converts || shape == Shape::Memory && code.mnemonic() == Mnemonic::Xchg
}

#[test]
fn each_accepted_encoding_does_what_the_processor_does() {
    let codes = accepted();
    assert!(codes.len() > 700, "only {} encodings are accepted", codes.len());
    check_all(&codes, |bench, &code| {
        for shape in instances::shapes(code) {
            let (mut instances, mut compared) = (0, 0);
            while instances < 2 * INSTANCES
                || instances < MAX_INSTANCES && compared < INSTANCES && !is_never_lifted(code, shape)
            {
                // Few of the rounding modes are accepted.
                let immediate = if instances < 2 * INSTANCES {
                    machines::integer(&mut bench.random)
                } else {
                    instances as u64 % 16
                };
                let case = single(bench, code, shape, immediate);
                let knowledge = if bench.random.bool() { Knowledge::Nothing } else { Knowledge::Integers };
                compared += usize::from(bench.compare(&case, knowledge, MACHINES_PER_INSTANCE)? > 0);
                instances += 1;
            }
            if (compared == 0) != is_never_lifted(code, shape) {
                return Err(format!("{code:?} with {shape:?} was compared in {compared} of {instances} instances"));
            }
        }
        Ok(())
    });
}

#[test]
fn each_byte_immediate_does_what_the_processor_does() {
    let codes: Vec<Code> = accepted().into_iter().filter(|code| instances::has_byte_immediate(*code)).collect();
    check_all(&codes, |bench, &code| {
        (0..256).try_for_each(|immediate| {
            let (random, processor) = (&mut bench.random, &bench.processor);
            let shape = random.choice(instances::shapes(code)).unwrap();
            let numbers = vec![0, 1, 2, 3, 8, 9, 10, 11];
            let mut maker = Maker { random, processor, numbers, is_plain: true, case: Case::default() };
            maker.add(code, shape, immediate);
            let case = maker.case;
            bench.compare(&case, Knowledge::Nothing, 4).map(drop)
        })
    });
}

#[test]
fn inputs_at_the_ends_of_the_range_do_what_the_processor_does() {
    let ends = [i64::MIN, i64::MIN + 1, i64::MAX - 1, i64::MAX, -1 << 61, 1 << 62];
    let codes = [Code::Cmp_r64_rm64, Code::Add_r64_rm64, Code::Sub_r64_rm64, Code::And_r64_rm64, Code::Or_r64_rm64];
    check_all(&codes.repeat(4), |bench, &code| {
        for (end, other) in ends.into_iter().flat_map(|end| [-9, 5, 1 << 40, -1 << 40, !end].map(|other| (end, other)))
        {
            for [a, b] in [[Register::RAX, Register::RCX], [Register::RCX, Register::RAX]] {
                let constant = Instruction::with2(Code::Mov_r64_imm64, Register::RCX, end).unwrap();
                let instructions = vec![constant, Instruction::with2(code, a, b).unwrap()];
                let case = Case { instructions, fixed: vec![(Register::RAX, other as u64)], ..Case::default() };
                if bench.compare(&case, Knowledge::Integers, 1)? == 0 {
                    return Err(format!("{code:?} of {end} and {other} was not compared"));
                }
            }
        }
        Ok(())
    });
}

/// Runs of instructions on a few registers, so that the prover meets what it has made itself.
fn check_chains(mnemonics: &[Mnemonic], knowledge: &[Knowledge]) {
    let mut encodings: BTreeMap<Mnemonic, Vec<Code>> = BTreeMap::new();
    for code in accepted() {
        let encoding = code.op_code();
        let is_absolute = encoding.op_kinds().contains(&OpCodeOperandKind::mem_offs);
        let is_simple = code.flow_control() == FlowControl::Next && code.encoding() != EncodingKind::EVEX;
        if is_simple && !is_absolute && !code.is_string_instruction() {
            encodings.entry(code.mnemonic()).or_default().push(code);
        }
    }
    let choices: Vec<&Vec<Code>> = mnemonics.iter().filter_map(|mnemonic| encodings.get(mnemonic)).collect();
    check_all(&[(); 32], |bench, ()| {
        let mut agreed = 0;
        for _ in 0..CHAINS {
            let (random, processor) = (&mut bench.random, &bench.processor);
            let mut maker =
                Maker { random, processor, numbers: vec![0, 0, 1, 2], is_plain: true, case: Case::default() };
            for _ in 0..maker.random.usize(2..6) {
                let codes = choices[maker.random.usize(..choices.len())];
                let code = codes[maker.random.usize(..codes.len())];
                // The prover takes it that nothing which a body loads is stored by it.
                let may_load = !instances::may_be_memory(code.op_code().op0_kind());
                let shape = if may_load && maker.random.u8(..6) == 0 { Shape::Memory } else { Shape::Registers };
                let immediate = machines::integer(maker.random);
                maker.add(code, shape, immediate);
            }
            let (case, knowledge) = (maker.case, bench.random.choice(knowledge).unwrap());
            agreed += bench.compare(&case, *knowledge, 2 * MACHINES_PER_INSTANCE)?;
        }
        if agreed > CHAINS { Ok(()) } else { Err(format!("only {agreed} runs were compared")) }
    });
}

#[test]
fn chains_of_integer_instructions_do_what_the_processor_does() {
    use Mnemonic::*;
    let mnemonics = [
        Mov, Mov, Movzx, Movsx, Movsxd, Cdqe, Cdq, Cqo, Lea, Add, Add, Sub, Inc, Dec, Neg, Not, And, And, Or, Xor,
        Andn, Imul, Idiv, Shl, Shr, Shr, Sar, Sar, Sarx, Rol, Cmp, Cmp, Cmp, Test, Adc, Sbb, Sete, Setb, Setl, Sets,
        Cmovg, Cmovae, Cmovne, Cmovs, Xchg,
    ];
    check_chains(&mnemonics, &[Knowledge::Integers, Knowledge::Integers, Knowledge::Integers, Knowledge::Nothing]);
}

#[test]
fn chains_of_masks_and_lanes_do_what_the_processor_does() {
    use Mnemonic::*;
    let mnemonics = [
        Cmppd, Cmpps, Cmpsd, Pcmpgtd, Pcmpeqb, Pcmpgtq, Andpd, Andnps, Por, Pxor, Blendvpd, Blendvps, Pblendvb,
        Movmskpd, Movmskpd, Movmskps, Pmovmskb, And, And, Test, Setne, Movd, Movq, Movaps, Pshufd, Psrldq, Psrlq,
        Psrad, Paddd, Psubq, Pminsd, Pmaxsw, Pmulld, Pmovsxdq, Pmovzxwd, Punpcklwd, Pinsrb, Pextrw,
    ];
    check_chains(&mnemonics, &[Knowledge::Integers, Knowledge::Nothing, Knowledge::Nothing]);
}
