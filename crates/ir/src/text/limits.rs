//! The version of the text form, and the limits that keep hostile text from exhausting the parser.

/// The number on a file's first line.
pub const FORMAT_VERSION: i64 = 1;
/// How every file starts.
pub const TEXT_HEADER: &str = "outboard 1\n";
/// A judgement: far more than the front ends write for one kernel, and still quick to parse.
pub const MAX_BYTES: usize = 4 << 20;
/// The parser recurses once for each level. A judgement: deeper than real kernels nest, and safe on a thread's stack.
pub const MAX_NESTING: usize = 100;
/// Keeps every sum and product of an index's constants within 64 bits.
pub const MAX_INDEX_CONSTANT: i64 = 1 << 52;
/// `%` writes its operand twice, so a short text could otherwise describe a huge index. The value is a judgement.
pub const MAX_INDEX_TERMS: usize = 10_000;
