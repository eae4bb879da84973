//! `outboard show`: prints a report or a flow, or makes a page or a picture of it.

use crate::document::Document;
use crate::page::page;
use outboard_user_io::{AnyError, Destination, InFile, complain, print};
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
enum CannotShow {
    #[error("there is no flow to show: name a report or a flow, or make one with `outboard trace`")]
    Nothing,
    #[error("it has no library calls to draw: write a page, whose name ends in .html")]
    NoCalls,
    #[error("the report is damaged, and gives no page: {0}")]
    NoPage(minijinja::Error),
    #[error("cannot tell what to write to {}: its name must end in .html, .svg or .dot", .0.display())]
    UnknownEnding(PathBuf),
}

pub fn show(file: Option<PathBuf>, output: Option<&Path>) -> Result<(), AnyError> {
    let last =
        || Some(outboard_cache::private_folder().ok()?.join(outboard_cache::LAST_FLOW)).filter(|path| path.exists());
    let path = file.or_else(last).ok_or(CannotShow::Nothing)?;
    let document = Document::read(&path).map_err(|why| InFile::new(&path, why))?;
    let Some(output) = output else {
        // The file may be anybody's, and must not steer the terminal.
        print(&document.text.replace(|c: char| c.is_control() && c != '\n', "?"));
        return Ok(());
    };
    let flow = || document.flow.as_ref().ok_or(CannotShow::NoCalls);
    let made = match output.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("html" | "htm") => page(&document).map_err(CannotShow::NoPage),
        Some("svg") => flow().map(outboard_flow::to_svg),
        Some("dot" | "gv") => flow().map(outboard_flow::to_dot),
        _ => return Err(CannotShow::UnknownEnding(output.into()).into()),
    };
    Destination::open(output)?.write_text(&made.map_err(|why| InFile::new(&path, why))?)?;
    complain(format!("wrote {}", output.display()));
    Ok(())
}
