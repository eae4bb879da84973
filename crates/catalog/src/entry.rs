//! One function of a library, as the catalogue describes it.

use outboard_contract::{Argument, Call, Parameter, Role};

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub symbol: String,
    /// File names, which may leave out the end of the version.
    pub libraries: Vec<String>,
    pub parameters: Vec<(String, Parameter)>,
    pub role: Role,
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
            .any(|parameter| matches!(parameter.1, Parameter::Input | Parameter::Output | Parameter::Mat))
    }

    /// The arguments that are not images, as in `dx=1 scale=0.5`.
    pub fn show_values(&self, call: &Call) -> String {
        let show = |((name, parameter), argument): (&(String, Parameter), &Argument)| match argument {
            Argument::Bits(_) | Argument::Values(_) if *parameter != Parameter::Pointer => {
                Some(format!("{name}={}", crate::template::show(*parameter, argument)))
            }
            _ => None,
        };
        self.parameters.iter().zip(&call.arguments).filter_map(show).collect::<Vec<_>>().join(" ")
    }
}
