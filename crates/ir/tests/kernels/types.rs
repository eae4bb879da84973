//! The type checker, through the parser and on kernels that no text describes.

use crate::{kernel, problem};
use outboard_ir::{Index, Op, ProgramTie, Statement, Type, TypeError, Value, check_types};

#[test]
fn ill_typed_text_is_refused() {
    let a = || "a".to_owned();
    for (inside, expected) in [
        ("in a: bool[2]", TypeError::BoolArray { array: a() }),
        ("in a: i8[2] stride [1, 1]", TypeError::StrideCount { array: a() }),
        ("in a: i8[2] rows", TypeError::RowsDimensions { array: a() }),
        ("in a: i8[2] eval a", TypeError::SubscriptCount { array: a(), dims: 1 }),
        ("in a: i8 a = 1i8", TypeError::ReadOnly { array: a() }),
        ("out a: i8 a = 1f32", TypeError::ElementType { array: a(), holds: Type::I8, found: Type::F32 }),
        ("out a: i8 a = 1i8 when 1i8", TypeError::PredicateNotBool),
        ("eval (1i8 when 1bool)", TypeError::PredicateOnLeaf),
        ("out a: i8[256] eval a[@1i8]", TypeError::NotATable { array: a() }),
        ("eval gather.i8(1i32)", TypeError::GatherOperands),
        ("eval escape(1i8)", TypeError::EscapeOperands),
        ("eval sqrt(1i8)", TypeError::Operands { op: Op::Sqrt, operands: vec![Type::I8], result: Type::I8 }),
        ("extern a(f64) -> f64 eval a(1f32)", TypeError::CallOperands { function: a(), operands: vec![Type::F32] }),
    ] {
        assert_eq!(problem(inside), expected.into(), "{inside}");
    }
}

#[test]
fn a_look_up_must_provably_stay_in_its_table() {
    let look_up = |position: &str| format!("scalar x: i8 in table: f32[16] eval table[@{position}]");
    for position in ["and(x, 15i8)", "shr(x, 4i8)", "zext.i32(min_unsigned(x, 15i8))", "select(lt(x, x), 3i8, 15i8)"] {
        kernel(&look_up(position));
    }
    for (position, reach) in [("and(x, 16i8)", 16), ("shr(x, 3i8)", 31), ("shr(x, 8i8)", 255), ("min(x, 15i8)", 255)] {
        assert_eq!(problem(&look_up(position)), TypeError::LookupOutOfBounds { array: "table".into(), reach }.into());
    }
}

#[test]
fn dangling_references_are_errors_and_not_panics() {
    let after = |damage: fn(&mut Statement)| {
        let mut kernel = kernel("out a: i8[4] for i in 4 { a[i] = a[i] + 1i8 }");
        damage(kernel.body[0].statements_mut()[0]);
        check_types(&kernel).unwrap_err()
    };
    assert_eq!(after(|s| s.nodes[2].args[0] = 2), TypeError::UsedBeforeComputed);
    assert_eq!(after(|s| s.value = 3), TypeError::NoValue);
    assert_eq!(after(|s| s.accesses_mut().for_each(|access| access.array = 1)), TypeError::NoSuchArray);
    assert_eq!(after(|s| s.nodes[1].value = Value::Scalar(0)), TypeError::NoSuchScalar);
    assert_eq!(after(|s| s.nodes[2].value = Value::Call(0)), TypeError::NoSuchFunction);
    assert_eq!(after(|s| s.nodes[1].value = Value::Constant(256)), TypeError::ConstantTooWide);
    assert_eq!(after(|s| s.rewrite(&|_| Index::var(1))), TypeError::IndexOutOfScope);
}

#[test]
fn gathers_and_escapes_tie_a_kernel_to_its_program() {
    assert_eq!(kernel("eval 1i64").tie_to_program(), None);
    assert_eq!(kernel("for i in 2 { eval gather.i8(8i64) }").tie_to_program(), Some(ProgramTie::Gather));
    assert_eq!(kernel("eval escape(0bool)").tie_to_program(), Some(ProgramTie::Escape));
}
