//! The meaning of loops and of the operations' edge cases.

use crate::kernel;
use outboard_ir::{Arguments, InterpretError, interpret};

fn run(inside: &str, sizes: &[i64], arrays: &[&[u64]]) -> Result<Vec<Vec<u64>>, InterpretError> {
    let arrays = arrays.iter().map(|cells| cells.to_vec()).collect();
    let mut arguments = Arguments { sizes: sizes.into(), arrays, ..Arguments::default() };
    interpret(&kernel(inside), &mut arguments).map(|()| arguments.arrays)
}

#[test]
fn loops_run_in_order_over_arrays_that_start_anywhere() {
    let running_sum = "size n out a: i8[-1..n] for i in n { if i != 2 { a[i] = a[i - 1] + a[i] } }";
    assert_eq!(run(running_sum, &[4], &[&[200, 50, 10, 7, 1]]).unwrap(), [[200, 250, 4, 7, 8]]);
    let transpose = "in a: i8[2, 3] out b: i8[3, 2] for i in 2 { for j in 3 { b[j, i] = a[i, j] } }";
    assert_eq!(run(transpose, &[], &[&[1, 2, 3, 4, 5, 6], &[0; 6]]).unwrap()[1], [1, 4, 2, 5, 3, 6]);
}

#[test]
fn a_false_predicate_gives_zero_or_skips_the_store() {
    let inside = "out a: i8[2] a[0] = (1i8 + 2i8 when 0bool) a[1] = 5i8 when 0bool";
    assert_eq!(run(inside, &[], &[&[9, 9]]).unwrap(), [[0, 9]]);
}

#[test]
fn the_edge_cases_of_operations() {
    for (ty, value, bits) in [
        ("i8", "-128i8 / -1i8", 0x80),
        ("i8", "7i8 / 0i8", 0),
        ("i8", "rem(-7i8, 2i8)", 0xff),
        ("i8", "shl(1i8, 9i8)", 2),
        ("i8", "saturate.i8(300i16)", 127),
        ("i8", "saturate_unsigned.i8(-3i16)", 0),
        ("i32", "to_int.i32(3e9f32)", 0x8000_0000),
        ("i32", "to_int_saturated.i32(3e9f32)", 0x7fff_ffff),
        ("i32", "to_int_saturated.i32(0x7fc00000_f32)", 0),
        ("f32", "0f32 / 0f32", 0xffc0_0000),
        ("f32", "0x7f800001_f32 + 0x7fc00002_f32", 0x7fc0_0001),
        ("f32", "fnma(1f32, 0x7fc00002_f32, 1f32)", 0x7fc0_0002),
        ("f32", "min(0x7fc00000_f32, 1f32)", 0x3f80_0000),
        ("f32", "max(0f32, -0f32)", 0x8000_0000),
        ("f32", "round_even(2.5f32)", 0x4000_0000),
        // The product is 1 + 2^-22 + 2^-46, whose last term only a fused operation keeps.
        ("f32", "fms(0x3f800001_f32, 0x3f800001_f32, 0x3f800002_f32)", 0x2880_0000),
    ] {
        assert_eq!(run(&format!("out a: {ty} a = {value}"), &[], &[&[1]]).unwrap(), [[bits]], "{value}");
    }
}

#[test]
fn what_cannot_run_is_an_error() {
    let inside = "size n require n >= 1 out a: i8[n] a[1] = 0i8";
    assert!(matches!(run(inside, &[], &[&[0]]), Err(InterpretError::ArgumentCounts { .. })));
    assert!(matches!(run(inside, &[0], &[&[]]), Err(InterpretError::RequirementBroken { .. })));
    assert!(matches!(run(inside, &[2], &[&[0]]), Err(InterpretError::ArrayLength { wanted: 2, given: 1, .. })));
    assert!(matches!(run(inside, &[1], &[&[0]]), Err(InterpretError::OutOfBounds { subscript: 1, .. })));
    assert_eq!(run("eval gather.i8(8i64)", &[], &[]), Err(InterpretError::Gather));
    assert_eq!(run("eval escape(1bool)", &[], &[]), Err(InterpretError::Escaped));
    assert!(run("eval escape(0bool)", &[], &[]).is_ok());
}
