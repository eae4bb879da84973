//! `outboard show`: prints a report or a flow, or makes a page or a picture of it.

mod document;
mod page;

use crate::report::Destination;
use crate::{Failure, cache, complain, print, trace};
use document::Document;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const NOTHING: &str = "there is no flow to show: name a report or a flow, or make one with `outboard trace`";
const NO_FLOW: &str = "it has no library calls to draw: write a page, whose name ends in .html";

pub fn show(file: Option<PathBuf>, output: Option<&Path>) -> Result<ExitCode, Failure> {
    let last = || cache::private_folder().ok().map(|folder| folder.join(trace::LAST)).filter(|path| path.exists());
    let path = file.or_else(last).ok_or_else(|| NOTHING.to_owned())?;
    let about = |why: String| format!("{}: {why}", path.display());
    let document = Document::read(&path).map_err(about)?;
    let Some(output) = output else {
        // The file may be anybody's, and must not steer the terminal.
        print(&document.text.replace(|c: char| c.is_control() && c != '\n', "?"));
        return Ok(ExitCode::SUCCESS);
    };
    let flow = || document.flow.as_ref().ok_or_else(|| NO_FLOW.to_owned());
    let made = match output.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("html" | "htm") => page::page(&document),
        Some("svg") => flow().map(outboard_flow::to_svg),
        Some("dot" | "gv") => flow().map(outboard_flow::to_dot),
        _ => {
            let name = output.display();
            return Err(format!("cannot tell what to write to {name}: its name must end in .html, .svg or .dot").into());
        }
    };
    Destination::open(output)?.write_text(&made.map_err(about)?)?;
    complain(&format!("wrote {}", output.display()));
    Ok(ExitCode::SUCCESS)
}
