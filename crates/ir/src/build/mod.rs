//! Builds a kernel from Rust, with operators for its arithmetic and closures for its loops.
//!
//! ```
//! use outboard_ir::{KernelBuilder, Type};
//!
//! let mut b = KernelBuilder::default();
//! let n = b.size("n");
//! let a = b.scalar("a", Type::F32);
//! let x = b.input("x", Type::F32, [n], [1]);
//! let y = b.output("y", Type::F32, [n], [1]);
//! b.for_each("i", n, |b, i| b.store(&y.at([i]), a * x.at([i]).load() + y.at([i]).load()));
//! let kernel = b.finish("saxpy").unwrap();
//! ```

mod builder;
mod expr;
mod handles;

pub use builder::{BuildError, KernelBuilder};
pub use expr::Expr;
pub use handles::{ArrayRef, Cell, FunctionRef, Var};
