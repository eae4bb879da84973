//! Elementary functions in plain arithmetic, so that every engine computes the same bits.
//!
//! Each gives the definitions that it needs, and its value. A statement can use each of them once.

use super::writer::{ROUNDER, float};
use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

pub struct Formula {
    definitions: String,
    pub value: String,
}

impl Formula {
    pub fn plain(value: String) -> Formula {
        Formula { definitions: String::new(), value }
    }

    fn then(self, definitions: &str, value: String) -> Formula {
        Formula { definitions: self.definitions + definitions, value }
    }

    pub fn statement(&self, store: impl FnOnce(&str) -> String) -> String {
        let store = store(&self.value);
        if self.definitions.is_empty() { store } else { format!("do {{ {}{store} }}", self.definitions) }
    }
}

/// The factors go from the constant up.
fn polynomial(x: &str, factors: &[f32]) -> String {
    let terms = factors.iter().rev().map(|factor| float(*factor));
    terms.reduce(|higher, factor| format!("({higher} * {x} + {factor})")).unwrap_or_default()
}

/// Takes out the nearest power of two, and applies it in two halves so that tiny and huge results come out right.
pub fn exp(x: &str) -> Formula {
    // The high part of ln 2 has few bits, so its multiples are exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    let low = float((std::f64::consts::LN_2 - f64::from(LN_2_HIGH)) as f32);
    let (rounder, high) = (float(ROUNDER), float(LN_2_HIGH));
    let definitions = format!(
        "let held = min(89f32, max(-104f32, {x})) let rounded = held * {} + {rounder} let whole = rounded - {rounder} \
         let rest = held - whole * {high} - whole * {low} let twos = bitcast.i32(rounded) - {}i32 \
         let some = sar(twos, 1i32) ",
        float(LOG2_E),
        ROUNDER.to_bits()
    );
    let power = |twos: &str| format!("bitcast.f32(shl({twos} + 127i32, 23i32))");
    let series = polynomial("rest", &[1.0, 1.0, 2.0, 6.0, 24.0, 120.0, 720.0, 5040.0].map(f32::recip));
    Formula { definitions, value: format!("({series} * {} * {})", power("some"), power("twos - some")) }
}

/// For positive normal numbers and NaN.
pub fn log(x: &str) -> Formula {
    let definitions = format!(
        "let given = {x} let twos = sar(bitcast.i32(given) - {}i32, 23i32) \
         let near = bitcast.f32(bitcast.i32(given) - shl(twos, 23i32)) let ratio = (near - 1f32) / (near + 1f32) \
         let square = ratio * ratio ",
        FRAC_1_SQRT_2.to_bits()
    );
    let series = polynomial("square", &[1.0, 3.0, 5.0, 7.0, 9.0].map(|odd| 2.0 / odd));
    Formula {
        definitions,
        value: format!("(to_float.f32(twos) * {} + ratio * {series} + (given - given))", float(LN_2)),
    }
}

pub fn sigmoid(x: &str) -> Formula {
    let exp = exp(&format!("neg({x})"));
    let value = format!("1f32 / (1f32 + {})", exp.value);
    exp.then("", value)
}

/// Near zero the closed form would cancel, so a series takes over.
pub fn tanh(x: &str) -> Formula {
    let exp = exp(&format!("2f32 * {x}"));
    let series = polynomial("square", &[1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0, 62.0 / 2835.0]);
    let value = format!("select(lt(square, 0.09f32), {x} * {series}, 1f32 - 2f32 / ({} + 1f32))", exp.value);
    exp.then(&format!("let square = {x} * {x} "), value)
}
