//! Catalogue files, described in `docs/catalogue.md`.

use crate::entry::{Declaration, Entry};
use crate::error::{CatalogueError, EntryProblem};
use outboard_contract::{Parameter, Role};
use outboard_flow::document::{self, AtLine};
use serde::Deserialize;
use toml::Spanned;

const FORMAT_VERSION: u32 = 1;
/// As much as one kernel's text may have.
const MAX_BYTES: usize = 4 << 20;
/// The stubs copy this many words of arguments from the stack.
const MAX_ARGUMENTS: usize = 14;
const BUILT_IN: [&str; 4] = [
    include_str!("../../../catalog/opencv_core.toml"),
    include_str!("../../../catalog/opencv_imgproc.toml"),
    include_str!("../../../catalog/opencv_other.toml"),
    include_str!("../../../catalog/opengl.toml"),
];
const PARAMETERS: [(&str, Parameter); 11] = [
    ("bool", Parameter::Bool),
    ("int", Parameter::Int),
    ("long", Parameter::Long),
    ("float", Parameter::Float),
    ("double", Parameter::Double),
    ("pair", Parameter::Pair),
    ("pointer", Parameter::Pointer),
    ("input", Parameter::Input),
    ("output", Parameter::Output),
    ("mat", Parameter::Mat),
    ("scalar", Parameter::Scalar),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(default)]
    libraries: Vec<String>,
    /// Functions that touch no pixels: those that change the header that they are given, and those that do not.
    #[serde(default)]
    header_writers: Vec<String>,
    #[serde(default)]
    header_readers: Vec<String>,
    #[serde(default)]
    functions: Vec<Spanned<Function>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Function {
    name: String,
    symbol: Option<String>,
    libraries: Option<Vec<String>>,
    arguments: Spanned<String>,
    #[serde(default)]
    role: Role,
    kernel: Option<Spanned<String>>,
}

#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    pub entries: Vec<Entry>,
    header_writers: Vec<String>,
    header_readers: Vec<String>,
}

fn parameters(list: &str) -> Result<Vec<Declaration>, EntryProblem> {
    let mut parameters: Vec<Declaration> = Vec::new();
    for declaration in list.split(',').filter(|_| !list.trim().is_empty()) {
        let [ty, name] = declaration.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(EntryProblem::NotADeclaration(declaration.trim().into()));
        };
        let known = PARAMETERS.iter().find(|(known, _)| *known == ty);
        let (_, kind) = known.ok_or_else(|| EntryProblem::UnknownType {
            found: ty.into(),
            known: PARAMETERS.map(|(name, _)| name).into(),
        })?;
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !name.starts_with(|c: char| c.is_ascii_digit());
        if !is_word || parameters.iter().any(|other| other.name == name) {
            return Err(EntryProblem::ArgumentName(name.into()));
        }
        parameters.push(Declaration { name: name.into(), kind: *kind });
    }
    if parameters.len() > MAX_ARGUMENTS {
        Err(EntryProblem::TooManyArguments { limit: MAX_ARGUMENTS })
    } else {
        Ok(parameters)
    }
}

impl Catalogue {
    pub fn built_in() -> Catalogue {
        let mut catalogue = Catalogue::default();
        BUILT_IN.iter().for_each(|text| catalogue.read(text, false).expect("the built-in catalogue is tested"));
        catalogue
    }

    /// Adds a user's file, whose entries replace earlier ones for the same symbols.
    pub fn add(&mut self, text: &str) -> Result<(), CatalogueError> {
        self.read(text, true)
    }

    /// The built-in files may use every role, and their kernels are checked by tests and not at every start.
    fn read(&mut self, text: &str, is_users: bool) -> Result<(), CatalogueError> {
        let file: File = document::read(text, FORMAT_VERSION, MAX_BYTES)?;
        let at = |start: usize, problem: EntryProblem| CatalogueError::Entry(AtLine::new(text, start, problem));
        for spanned in file.functions {
            let (start, function) = (spanned.span().start, spanned.into_inner());
            let entry = Entry {
                symbol: function.symbol.unwrap_or_else(|| function.name.clone()),
                name: function.name,
                libraries: function.libraries.unwrap_or_else(|| file.libraries.clone()),
                parameters: parameters(function.arguments.get_ref())
                    .map_err(|problem| at(function.arguments.span().start, problem))?,
                role: function.role,
                is_users,
                kernel: function.kernel.as_ref().map(|kernel| kernel.get_ref().clone()),
            };
            if entry.libraries.is_empty() {
                return Err(at(start, EntryProblem::NoLibraries));
            }
            if is_users && !matches!(entry.role, Role::Pure | Role::Observed) {
                return Err(at(start, EntryProblem::ReservedRole));
            }
            if let Some(kernel) = function.kernel.filter(|_| is_users) {
                entry.check_kernel(kernel.get_ref()).map_err(|problem| at(kernel.span().start, problem.into()))?;
            }
            self.entries.retain(|known| known.symbol != entry.symbol);
            self.entries.push(entry);
        }
        self.header_writers.extend(file.header_writers);
        self.header_readers.extend(file.header_readers);
        Ok(())
    }

    /// For a function that touches no pixels, whether it changes the header that its first argument points at.
    pub fn harmless(&self, symbol: &str) -> Option<bool> {
        let lists = [(true, &self.header_writers), (false, &self.header_readers)];
        lists.into_iter().find(|(_, list)| list.iter().any(|known| known == symbol)).map(|(writes, _)| writes)
    }
}
