//! How a sample's frames name a loop that has no symbol, or that is in a library.

use crate::library::Library;
use crate::maps::Located;
use outboard_control_flow::readable_name;
use outboard_worker_api::ledger::LibraryCall;
use std::sync::Arc;

/// A call from the executable to a function of a library.
#[derive(Clone)]
pub struct ProgramsCall {
    function: String,
    program: Arc<Library>,
    offset: u64,
}

/// Where the call is that the frame waits for, and the function that it has imported.
fn import_called_by(frame: &Located) -> Option<(u64, String)> {
    let (offset, symbol) = frame.library.module().ok()?.import_returning_to(frame.offset)?;
    Some((offset, readable_name(symbol)))
}

/// Names for the function at `depth`, if it has no symbol. The last is that of the nearest caller that has one. One
/// that is nearer may come first: by that name a frame was called, though it may have jumped to another function since.
pub fn names_above(frames: &[Located], depth: usize) -> Vec<String> {
    let offset = |at: usize| frames[at].offset - u64::from(at > 0);
    let is_telling = |at: &usize| *at == depth || !frames[*at].library.is_runtime();
    let mut telling = (depth..frames.len()).filter(is_telling);
    let named = telling.find_map(|at| Some((at, frames[at].library.symbol_at(offset(at))?)));
    let called_as = |at: usize| {
        let caller = frames.get(at + 1).filter(|caller| caller.base != frames[at].base);
        frames[at].library.registered_name_at(offset(at)).or_else(|| Some(import_called_by(caller?)?.1))
    };
    let nameless = depth..named.as_ref().map_or(frames.len(), |(at, _)| *at);
    let nearer = nameless.filter(is_telling).find_map(called_as);
    nearer.into_iter().chain(named.filter(|(at, _)| *at > depth).map(|(_, name)| name)).collect()
}

impl ProgramsCall {
    /// The one that has led to the function at `depth`. An interpreter calls its extensions through pointers, and has none.
    pub fn above(frames: &[Located], depth: usize) -> Option<ProgramsCall> {
        let at = (depth..frames.len()).find(|at| !frames[*at].library.is_shared_object()).filter(|at| *at > depth)?;
        let (offset, function) = import_called_by(&frames[at])?;
        Some(ProgramsCall { function, program: frames[at].library.clone(), offset })
    }

    /// Reading debug information takes time.
    pub fn described(&self, with_source: bool) -> LibraryCall {
        let source = with_source.then(|| self.program.source_at(self.offset)).flatten();
        LibraryCall { function: self.function.clone(), place: self.program.name_of(self.offset), source }
    }
}
