//! One function of a library, as the catalogue describes it.

use outboard_contract::{Argument, Call, Parameter, Role};

/// One parameter, as in `int n`.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: String,
    pub kind: Parameter,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub symbol: String,
    /// File names, which may leave out the end of the version.
    pub libraries: Vec<String>,
    pub parameters: Vec<Declaration>,
    pub role: Role,
    /// Whether it is from a file of the user's.
    pub is_users: bool,
    pub kernel: Option<String>,
}

impl Entry {
    pub fn is_in(&self, library: &str) -> bool {
        self.libraries.iter().any(|name| {
            library.strip_prefix(name.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    }

    pub fn takes_images(&self) -> bool {
        self.parameters
            .iter()
            .any(|parameter| matches!(parameter.kind, Parameter::Input | Parameter::Output | Parameter::Mat))
    }

    /// The arguments that are not images, as in `dx=1 scale=0.5`.
    pub fn show_values(&self, call: &Call) -> String {
        let show = |(Declaration { name, kind }, argument): (&Declaration, &Argument)| match argument {
            Argument::Bits(_) | Argument::Values(_) if *kind != Parameter::Pointer => {
                Some(format!("{name}={}", crate::arguments::show(*kind, argument)))
            }
            _ => None,
        };
        self.parameters.iter().zip(&call.arguments).filter_map(show).collect::<Vec<_>>().join(" ")
    }
}
