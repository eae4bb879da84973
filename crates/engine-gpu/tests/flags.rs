//! Each strict operation against the processor, one sample in a launch, so that no flag can hide behind another's.

use fastrand::Rng;
use outboard_engine_api::{Device, SafeKernel};
use outboard_engine_gpu::Gpu;
use outboard_ir::{Op, Type};
use outboard_protocol::flags::*;
use outboard_protocol::{Definition, FloatMode, Launch, LaunchOutcome, StridedRange};
use outboard_team::FloatState;

#[derive(Clone, Copy, Debug)]
struct Typed {
    op: Op,
    from: Type,
    to: Type,
}

fn operations(ty: Type) -> Vec<Typed> {
    let sources = [ty, Type::integer(ty.bytes()).unwrap()];
    let all = Op::ALL.iter().flat_map(|op| Type::ALL.map(|to| sources.map(|from| Typed { op: *op, from, to })));
    all.flatten()
        .filter(|own| own.op.accepts(&vec![own.from; own.op.arity()], own.to) && own.op.may_raise(own.from))
        .collect()
}

/// The scalar `chosen` picks the operation, and the others are its operands.
fn kernel(ty: Type, operations: &[Typed]) -> String {
    let term = |(number, Typed { op, from, to }): (usize, &Typed)| {
        let operand =
            |name: &&str| if *from == ty { (*name).into() } else { format!("bitcast.{}({name})", from.name()) };
        let operands: Vec<String> = ["a", "b", "c"][..op.arity()].iter().map(operand).collect();
        let name = if op.is_conversion() { format!("{}.{}", op.name(), to.name()) } else { op.name().into() };
        let value = format!("({name}({}) when eq(chosen, {number}i64))", operands.join(", "));
        match to {
            Type::I64 => value,
            Type::F64 => format!("bitcast.i64({value})"),
            Type::F32 => format!("zext.i64(bitcast.i32({value}))"),
            _ => format!("zext.i64({value})"),
        }
    };
    let sum = operations.iter().enumerate().map(term).collect::<Vec<_>>().join(" + ");
    let scalars = ["a", "b", "c"].map(|name| format!("scalar {name}: {}\n", ty.name())).concat();
    format!(
        "outboard 1 kernel one {{ {scalars} scalar chosen: i64 out result: i64[1] for i in 1 {{ result[i] = {sum} }} }}"
    )
}

struct Values {
    /// No operation on these is near the ends of the range.
    clean: Vec<u64>,
    all: Vec<u64>,
}

fn values(ty: Type) -> Values {
    let least = 1 << if ty == Type::F32 { 23 } else { 52 };
    let (infinity, one) = (ty.encode(f64::INFINITY), ty.encode(1.0));
    let numbers = [0.0, 1.0, 3.0, 0.1, 2.25, 2147483648.0, 2147483648.5, 2f64.powi(63)].map(|number| ty.encode(number));
    let clean = [&numbers[..], &[infinity, infinity + 5, infinity + least / 2 + 1954]].concat();
    let extreme = [1, least - 1, least, least + 1, 9 * least + 1, one / 2 + 1, one - 1, one + 1, infinity - 1];
    let signed = |list: &[u64]| list.iter().flat_map(|bits| [*bits, bits | ty.sign_bit()]).collect::<Vec<_>>();
    Values { all: signed(&[&clean[..], &extreme].concat()), clean: signed(&clean) }
}

fn launch(gpu: &mut Gpu, chosen: usize, operands: [u64; 3], raised: u32) -> (LaunchOutcome, u64) {
    let scalars = [&operands[..], &[chosen as u64]].concat();
    let done = gpu.launch(&Launch { scalars, bases: vec![0], raised, ..Launch::default() }).unwrap();
    let mut bytes = [0; 8];
    gpu.read(StridedRange::contiguous(0, 8), &mut &mut bytes[..]).unwrap();
    (done, u64::from_le_bytes(bytes))
}

fn check(ty: Type) {
    let (operations, values) = (operations(ty), values(ty));
    let definition = Definition { text: kernel(ty, &operations), is_strict: true, ..Definition::default() };
    let mut gpu = Gpu::open(1 << 20).unwrap();
    gpu.compile(SafeKernel::new(&definition, &[]).unwrap(), &definition).unwrap();
    gpu.reserve(8).unwrap();
    let mut random = Rng::with_seed(5);
    let scale = std::env::var("OUTBOARD_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    for (chosen, typed @ Typed { op, from, to }) in operations.iter().copied().enumerate() {
        let is_arithmetic = !op.is_comparison() && !matches!(op, Op::Min | Op::Max);
        for _ in 0..scale * if is_arithmetic { [150, 700, 2000][op.arity() - 1] } else { 150 } {
            let mut operands = [(); 3].map(|()| match random.u8(..8) {
                0 => random.u64(..) << random.u32(..ty.bits()) & ty.mask(),
                _ => values.all[random.usize(..values.all.len())],
            });
            if op.arity() == 3 && random.u8(..4) == 0 {
                operands[2] = Op::Mul.eval(ty, ty, &operands[..2]) ^ random.u64(..) & ty.sign_bit();
            }
            let used = &operands[..op.arity()];
            let mut wanted = 0;
            let flags =
                FloatState::in_mode(FloatMode::default()).run(|| wanted = op.eval(from, to, used)).mxcsr & EXCEPTIONS;
            let raised = [0, 0, INEXACT, INVALID | DENORMAL_OPERAND | UNDERFLOW | INEXACT][random.usize(..4)];
            let (done, found) = launch(&mut gpu, chosen, operands, raised);
            let context = format!("{typed:?} of {used:x?} after {raised:#x} raises {flags:#x}, and gave {done:?}");
            assert_eq!(found, wanted, "{context}");
            assert_eq!(done.flags & !(flags | raised), 0, "a stray flag: {context}");
            assert_eq!(flags & !(done.flags | done.doubts | raised), 0, "a lost flag: {context}");
            assert_eq!(done.doubts & raised, 0, "a needless doubt: {context}");
            if used.iter().all(|operand| values.clean.contains(operand)) {
                let allowed = if op.arity() == 3 { INEXACT | INVALID } else { 0 };
                assert_eq!(done.doubts & !allowed, 0, "void on clean operands: {context}");
            }
        }
    }
}

/// One test, since the OpenCL loader finds no device for a thread that asks while another is loading the drivers.
#[test]
fn each_operation_gives_the_flags_and_nans_of_the_processor() {
    check(Type::F32);
    check(Type::F64);
}
