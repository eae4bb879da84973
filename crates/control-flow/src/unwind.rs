//! Function bounds and callers, from `.eh_frame`, which survives `strip`.

use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameOffset, LittleEndian, RegisterRule, UnwindSection, X86_64};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The registers that lead from a function to its caller.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub address: u64,
    pub stack_pointer: u64,
    pub frame_pointer: u64,
}

/// A function that has unwind information.
pub struct Described {
    pub end: u64,
    /// Where its entry is in the section.
    entry: EhFrameOffset,
}

#[derive(Default)]
pub struct Unwinding {
    /// Where the section is in the file.
    section: Range<usize>,
    bases: BaseAddresses,
    /// By the start of each function.
    pub functions: BTreeMap<u64, Described>,
    /// The starts of the functions that have a table for exceptions.
    pub with_landing_pads: BTreeSet<u64>,
}

impl Unwinding {
    pub fn new(file: &[u8], section: Range<usize>, address: u64) -> Option<Unwinding> {
        let frames = EhFrame::new(file.get(section.clone())?, LittleEndian);
        let (bases, mut functions) = (BaseAddresses::default().set_eh_frame(address), Vec::new());
        let mut with_landing_pads = BTreeSet::new();
        let mut entries = frames.entries(&bases);
        while let Ok(Some(entry)) = entries.next() {
            if let gimli::CieOrFde::Fde(partial) = entry
                && let Ok(fde) = partial.parse(EhFrame::cie_from_offset)
            {
                let described = Described { end: fde.end_address(), entry: EhFrameOffset(fde.offset()) };
                functions.push((fde.initial_address(), described));
                with_landing_pads.extend(fde.lsda().map(|_| fde.initial_address()));
            }
        }
        Some(Unwinding { section, bases, functions: functions.into_iter().collect(), with_landing_pads })
    }

    /// The rules that hold at `offset`.
    fn row(&self, file: &[u8], offset: u64) -> Option<gimli::UnwindTableRow<usize>> {
        let frames = EhFrame::new(&file[self.section.clone()], LittleEndian);
        let entry = self.functions.range(..=offset).next_back().map(|(_, function)| function.entry)?;
        let fde = frames.fde_from_offset(&self.bases, entry, EhFrame::cie_from_offset).ok()?;
        let mut context = gimli::UnwindContext::new();
        fde.unwind_info_for_address(&frames, &self.bases, &mut context, offset).ok().cloned()
    }

    pub fn finds_frame_by_rsp(&self, file: &[u8], offset: u64) -> Option<bool> {
        Some(matches!(self.row(file, offset)?.cfa(), CfaRule::RegisterAndOffset { register: X86_64::RSP, .. }))
    }

    /// `offset` is where in the module `frame` is, and `word` reads the stack.
    pub fn caller(&self, file: &[u8], offset: u64, frame: &Frame, word: &dyn Fn(u64) -> Option<u64>) -> Option<Frame> {
        let row = self.row(file, offset)?;
        let top = match *row.cfa() {
            CfaRule::RegisterAndOffset { register: X86_64::RSP, offset } => {
                frame.stack_pointer.wrapping_add_signed(offset)
            }
            CfaRule::RegisterAndOffset { register: X86_64::RBP, offset } => {
                frame.frame_pointer.wrapping_add_signed(offset)
            }
            _ => return None,
        };
        let saved = |register| match row.register(register) {
            RegisterRule::Offset(offset) => word(top.wrapping_add_signed(offset)),
            _ => None,
        };
        let frame_pointer = saved(X86_64::RBP).unwrap_or(frame.frame_pointer);
        (top > frame.stack_pointer).then_some(Frame { address: saved(X86_64::RA)?, stack_pointer: top, frame_pointer })
    }
}
