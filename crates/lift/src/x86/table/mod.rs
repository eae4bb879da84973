//! Every encoding that the lifter accepts, with its meaning. Whatever is not named here is declined.
//!
//! `tests/encodings` finds each entry by itself and compares it with the processor.

/// Defines the `look_up` of one part of the table.
macro_rules! table {
    ($($meaning:expr => $($code:ident)+;)+) => {
        #[deny(unreachable_patterns)]
        pub fn look_up(code: iced_x86::Code) -> Option<crate::x86::meaning::Meaning> {
            Some(match code {
                $($(iced_x86::Code::$code)|+ => $meaning,)+
                _ => return None,
            })
        }
    };
}

mod floating;
mod general;
mod moves;
mod packed;

use super::meaning::Meaning;
use iced_x86::Code;

const PARTS: [fn(Code) -> Option<Meaning>; 4] = [general::look_up, moves::look_up, floating::look_up, packed::look_up];

pub fn look_up(code: Code) -> Option<Meaning> {
    PARTS.iter().find_map(|part| part(code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_encoding_is_in_two_parts() {
        for code in Code::values() {
            assert!(PARTS.iter().filter_map(|part| part(code)).count() < 2, "{code:?}");
        }
    }
}
