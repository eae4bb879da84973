//! Gives every run the same input.

use std::fs::File;
use std::io::{self, IsTerminal, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::process::Stdio;

pub struct Input {
    standard: Option<File>,
    /// Files that the shell has opened for reading, as in `3<table`, and their positions.
    inherited: Vec<(File, u64)>,
    /// The descriptors that it has opened for writing. No call of the program's names those files.
    pub outputs: Vec<i32>,
}

/// Piped input is saved so that every run can read it. None reads a terminal.
fn saved_standard_input() -> io::Result<Option<File>> {
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let kind = input.metadata()?.file_type();
    if input.is_terminal() || !kind.is_file() && !kind.is_fifo() {
        return Ok(None);
    }
    let mut saved = tempfile::tempfile()?;
    io::copy(&mut input, &mut saved)?;
    Ok(Some(saved))
}

impl Input {
    pub fn save() -> io::Result<Input> {
        let mut input = Input { standard: saved_standard_input()?, inherited: Vec::new(), outputs: Vec::new() };
        for (descriptor, mut file) in outboard_os::process::inherited_files() {
            // Writing nothing fails only if the file is not open for writing.
            if file.write(&[]).is_ok() {
                input.outputs.push(descriptor);
            } else if let Ok(position) = file.stream_position() {
                input.inherited.push((file, position));
            }
        }
        Ok(input)
    }

    /// Gives the next run's standard input.
    pub fn rewind(&mut self) -> io::Result<Stdio> {
        for (file, position) in &mut self.inherited {
            file.seek(SeekFrom::Start(*position))?;
        }
        let Some(saved) = &mut self.standard else { return Ok(Stdio::null()) };
        saved.rewind()?;
        Ok(saved.try_clone()?.into())
    }
}
