//! What engines with their own memory have in common.
//!
//! Invariant: a [`Proved`] kernel, launched with arguments that it has [checked](Proved::check), touches nothing
//! outside the memory and its temporaries. So neither the kernel nor the arguments need to be trusted.
#![forbid(unsafe_code)]

mod proved;
mod seconded;

pub use proved::{Proved, check_portable, temporaries};
pub use seconded::Seconded;

use outboard_protocol::{About, Definition, Done, Launch, Run};
use std::io::{self, Read, Write};

/// An engine with one flat memory. A run that does not fit the memory is an error.
pub trait Device {
    fn about(&self) -> About;
    /// The `extern` functions that it has.
    fn functions(&self) -> Vec<String> {
        Vec::new()
    }
    /// Keeps the kernel under the definition's key. Gives the number of outer iterations that it likes multiples of.
    fn compile(&mut self, kernel: Proved, definition: &Definition) -> Result<u64, String>;
    fn reserve(&mut self, bytes: u64) -> Result<(), String>;
    fn write(&mut self, run: Run, from: &mut dyn Read) -> io::Result<()>;
    fn read(&mut self, run: Run, to: &mut dyn Write) -> io::Result<()>;
    /// The caller fills in the time.
    fn launch(&mut self, launch: &Launch) -> Result<Done, String>;
}

pub const UNDEFINED: &str = "the launch names a kernel that was not defined";

pub fn check_run(run: Run, memory_bytes: u64) -> io::Result<()> {
    let outside = || io::Error::new(io::ErrorKind::InvalidData, "a transfer lies outside the reserved memory");
    if run.fits(memory_bytes) { Ok(()) } else { Err(outside()) }
}

/// Appends a stage of compiling to its file in `$OUTBOARD_DUMP`.
pub fn dump(name: &str, ending: &str, text: impl FnOnce() -> String) {
    if let Some(folder) = std::env::var_os("OUTBOARD_DUMP") {
        let path = std::path::Path::new(&folder).join(format!("{name}.{ending}"));
        let file = std::fs::File::options().append(true).create(true).open(path);
        let _ = file.and_then(|mut file| file.write_all(text().as_bytes()));
    }
}
