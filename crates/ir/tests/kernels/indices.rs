//! Indices simplify as they are built. That must not change their values.

use crate::kernel;
use fastrand::Rng;
use outboard_ir::{Index, Value};

/// A random index of two variables, and its value at `point` by plain arithmetic.
fn random_index(random: &mut Rng, point: [i64; 2], depth: usize) -> (Index, i64) {
    let (var, number, divisor) = (random.usize(..2), random.i64(-4..=4), random.i64(1..=4));
    if depth == 0 {
        return if random.bool() { (Index::var(var), point[var]) } else { (number.into(), number) };
    }
    let [(a, x), (b, y)] = [0; 2].map(|_| random_index(random, point, depth - 1));
    match random.usize(..8) {
        0 => (a + b, x + y),
        1 => (a * number - b, x * number - y),
        2 => (a.floor_div(divisor), x.div_euclid(divisor)),
        3 => (a.ceil_div(divisor), -(-x).div_euclid(divisor)),
        4 => (a.modulo(divisor), x.rem_euclid(divisor)),
        5 => (Index::least([a, b]), x.min(y)),
        6 => (Index::greatest([a, b]), x.max(y)),
        _ => (Index::choose(a.clone().equals(number).negated(), a, b), if x != number { x } else { y }),
    }
}

#[test]
fn an_index_keeps_its_value_when_simplified_substituted_or_printed() {
    for mut random in (0..2000).map(Rng::with_seed) {
        let point = [random.i64(-9..=9), random.i64(-9..=9)];
        let (index, value) = random_index(&mut random, point, 3);
        let text = index.show(&["n".into(), "m".into()]);
        assert_eq!(index.eval(&point), value, "{text} at {point:?}");
        assert_eq!(index.substitute(&|var| point[var].into()).as_constant(), Some(value), "{text} at {point:?}");
        let parsed = kernel(&format!("size n, m eval index({text})"));
        let Value::Index(again) = &parsed.body[0].statements()[0].nodes[0].value else { panic!("{text}") };
        assert_eq!(again.eval(&point), value, "{text} at {point:?}");
    }
}
