//! Manual pages and shell completions, from the command line's own definitions.

use crate::commands::Cli;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use outboard_user_io::{CannotWrite, print};
use std::path::Path;

/// The generators for shells would offer hidden commands too.
fn public() -> Command {
    let all = Cli::command();
    Command::new("outboard")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .after_help(all.get_after_help().cloned().unwrap_or_default())
        .subcommand_required(true)
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}

pub fn completions(shell: Shell) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public(), "outboard", &mut script);
    print(&String::from_utf8_lossy(&script));
}

pub fn man_pages(folder: &Path) -> Result<(), CannotWrite> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(public(), folder));
    written.map_err(|source| CannotWrite { path: folder.into(), source })
}
