//! Which code `--exclude` names, and which of its names have matched so far.

use crate::library::Library;
use crate::maps::{Located, Maps};
use outboard_catalog::Entry;
use outboard_contract::{Evidence, Plan};
use outboard_control_flow::Nest;
use outboard_names::{DebugInfo, ModuleFile, Name};
use outboard_reason::WorkerReason;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

pub struct Exclusions {
    names: Vec<Name>,
    matched: RefCell<BTreeSet<usize>>,
    /// By a library's path and key.
    resolved: RefCell<HashMap<(PathBuf, u64), Rc<Resolved>>>,
}

/// What the names mean in one library.
struct Resolved {
    meanings: Vec<Meaning>,
    debug_info: Option<DebugInfo>,
}

struct Meaning {
    name: Name,
    /// The whole module, or the functions that have the name.
    code: Vec<Range<u64>>,
    /// The offset of a region.
    point: Option<u64>,
}

impl Meaning {
    fn new(name: &Name, library: &Library) -> Meaning {
        let module = library.module().ok();
        let point = name.region().filter(|(module, _)| library.is_named(module)).map(|(_, offset)| offset);
        let code = match name.region() {
            _ if name.is_module(&library.path) => Vec::from_iter(Some(0..u64::MAX)),
            // Time that is in no loop is reported at its function's start.
            Some(_) => Vec::from_iter(point.and_then(|at| module?.function_at(at).filter(|own| own.start == at))),
            None => {
                let file = module.and_then(|module| ModuleFile::parse(&library.path, module.bytes()));
                file.map(|file| file.functions(name)).unwrap_or_default()
            }
        };
        Meaning { name: name.clone(), code, point }
    }

    fn has_code_at(&self, offset: u64) -> bool {
        self.code.iter().any(|code| code.contains(&offset))
    }

    fn covers(&self, offset: u64, debug_info: Option<&DebugInfo>) -> bool {
        self.point == Some(offset)
            || self.has_code_at(offset)
            || self.name.region().is_none() && debug_info.is_some_and(|info| info.comes_from(offset, &self.name))
    }
}

/// Whether the library has these bytes at these offsets.
fn holds(library: &Library, evidence: &Evidence) -> bool {
    let has = |(offset, bytes): &(u64, Vec<u8>)| {
        library.module().ok().and_then(|module| module.read_only(*offset)).is_some_and(|own| own.starts_with(bytes))
    };
    evidence.iter().all(has)
}

impl Exclusions {
    pub fn new(names: &[String]) -> Exclusions {
        let names = names.iter().map(|name| Name::new(name)).collect();
        Exclusions { names, matched: RefCell::default(), resolved: RefCell::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn matched(&self) -> BTreeSet<usize> {
        self.matched.borrow().clone()
    }

    pub fn has_unmatched(&self) -> bool {
        self.matched.borrow().len() < self.names.len()
    }

    /// Every name is tried, so that two names for the same code both count as matched.
    fn any(&self, matches: impl Fn(usize, &Name) -> bool) -> bool {
        let found: Vec<usize> = (0..self.names.len()).filter(|at| matches(*at, &self.names[*at])).collect();
        self.matched.borrow_mut().extend(&found);
        !found.is_empty()
    }

    fn any_in(&self, library: &Library, matches: impl Fn(&Meaning, Option<&DebugInfo>) -> bool) -> bool {
        if self.names.is_empty() {
            return false;
        }
        let resolve = || {
            let module = library.module().ok().filter(|_| !library.is_runtime());
            Rc::new(Resolved {
                meanings: self.names.iter().map(|name| Meaning::new(name, library)).collect(),
                debug_info: module.and_then(|module| DebugInfo::open(&library.path, module.bytes())),
            })
        };
        let own = self.resolved.borrow_mut().entry((library.path.clone(), library.key)).or_insert_with(resolve).clone();
        self.any(|at, _| matches(&own.meanings[at], own.debug_info.as_ref()))
    }

    /// A loop that is named is left alone with all that is inside it. One that only holds named code is not lifted whole.
    pub fn refusal(&self, library: &Library, nest: &Nest) -> Option<WorkerReason> {
        let is_named = self.any_in(library, |meaning, info| {
            let around = library.nests_around(nest.header).unwrap_or_default();
            meaning.point.is_some_and(|offset| nest.contains(offset))
                || around.iter().any(|outer| meaning.covers(outer.header, info))
        });
        let holds_named = self.any_in(library, |meaning, info| nest.offsets().any(|at| meaning.covers(at, info)));
        is_named.then_some(WorkerReason::Excluded).or(holds_named.then_some(WorkerReason::HoldsExcluded))
    }

    /// For a loop that has no symbol, and is reported under this function.
    pub fn names_caller(&self, shown: &str, maps: &Maps) -> bool {
        let is_caller = |library: &Library| {
            let has_name = |code: &Range<u64>| library.symbol_at(code.start).is_some_and(|own| own == shown);
            self.any_in(library, |meaning, _| meaning.code.iter().any(has_name))
        };
        let by_name = self.any(|_, name| name.is_shown_as(shown) || name.is_function(shown));
        // A mangled or shortened C++ name is known only through its symbol.
        let is_cpp = || self.names.iter().any(|name| name.text().starts_with("_Z") || shown.contains(['<', '[']));
        by_name || is_cpp() && maps.libraries().filter(|library| !library.is_runtime()).any(is_caller)
    }

    /// The depth of a sample's innermost frame that is in a named module or function.
    pub fn innermost_frame(&self, frames: &[Located]) -> Option<usize> {
        let is_named = |(depth, frame): &(usize, &Located)| {
            let offset = frame.offset - u64::from(*depth > 0);
            !frame.library.is_runtime() && self.any_in(&frame.library, |meaning, _| meaning.has_code_at(offset))
        };
        frames.iter().enumerate().find(is_named).map(|(depth, _)| depth)
    }

    /// Whether a kernel of the library does the work of named code, which its nest may call in any module.
    pub fn is_in_kernel(&self, plan: &Plan, library: &Library, maps: &Maps) -> bool {
        let is_in = |library: &Library, evidence: &Evidence| {
            let offsets = || evidence.iter().flat_map(|(start, bytes)| *start..start + bytes.len() as u64);
            self.any_in(library, |meaning, info| offsets().any(|offset| meaning.covers(offset, info)))
        };
        let is_in_other = |(_, evidence): &(_, Evidence)| {
            maps.libraries().any(|other| !other.is_system() && holds(other, evidence) && is_in(other, evidence))
        };
        let is_imported = |_, name: &Name| {
            let provides = |other: &Library| name.is_module(&other.path) && other.defines(&plan.imports).is_some();
            !plan.imports.is_empty() && maps.libraries().any(provides)
                || plan.imports.iter().any(|import| name.is_function(import))
        };
        !self.names.is_empty()
            && (is_in(library, &plan.evidence) || plan.guard.modules.iter().any(is_in_other) || self.any(is_imported))
    }

    pub fn covers_any(&self, library: &Library, offsets: Range<u64>) -> bool {
        self.any_in(library, |meaning, info| offsets.clone().any(|offset| meaning.covers(offset, info)))
    }

    /// For a library call that returns to `offset`.
    pub fn names_site(&self, library: &Library, offset: u64) -> bool {
        self.any_in(library, |meaning, info| {
            meaning.point.map_or_else(|| meaning.covers(offset.saturating_sub(1), info), |point| point == offset)
                || meaning.has_code_at(offset.saturating_sub(1))
        })
    }

    /// For a library call from code that has no file.
    pub fn names_place(&self, place: &str) -> bool {
        self.any(|_, name| name.text() == place)
    }

    pub fn names_function(&self, entry: &Entry) -> bool {
        self.any(|_, name| {
            let text = name.text();
            let is_family = text.starts_with("lib") && entry.libraries.iter().any(|library| library.starts_with(text));
            let file = text.rsplit('/').next().unwrap_or(text);
            name.is_shown_as(&entry.name) || name.is_function(&entry.symbol) || is_family || entry.is_in(file)
        })
    }
}
