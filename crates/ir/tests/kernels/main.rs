//! The IR by itself: no solver, no compiler and no process.

mod builder;
mod indices;
mod interpreter;
mod text;
mod types;

/// A whole file from what stands between a kernel's braces.
fn source(inside: &str) -> String {
    format!("outboard 1\nkernel k {{\n{inside}\n}}\n")
}

fn kernel(inside: &str) -> outboard_ir::Kernel {
    outboard_ir::parse(&source(inside)).unwrap_or_else(|error| panic!("{error}"))
}

fn problem(inside: &str) -> outboard_ir::ParseProblem {
    *outboard_ir::parse(&source(inside)).expect_err(inside).problem
}
