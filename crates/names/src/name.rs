//! One name as the user has typed it, and what it matches.

use crate::fortran::{Procedure, procedures};
use outboard_control_flow::readable_name;
use std::path::Path;

/// The summary cuts names to this many characters.
const CUT_AT: usize = 40;

#[derive(Clone, Debug)]
pub struct Name {
    text: String,
    /// Whether it may be only the start of a name.
    may_be_cut: bool,
}

/// A module may be named by its path, or by its file's name up to any dot.
pub fn is_module_named(path: &Path, name: &str) -> bool {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let fits = |file: &str| file.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    fits(&file) || fits(&file.replace(char::is_control, "?")) || path.as_os_str() == name
}

fn split_region(text: &str) -> Option<(&str, u64)> {
    let (module, hex) = text.rsplit_once("+0x")?;
    Some((module, u64::from_str_radix(hex, 16).ok()?))
}

/// Leaves out the words that the summary puts around a name.
fn bare(text: &str) -> &str {
    let before_names = text.match_indices(" (").map(|(at, _)| &text[..at]).find(|start| split_region(start).is_some());
    let text = before_names.unwrap_or(text);
    let text = text.strip_prefix("under ").unwrap_or(text);
    let first_call = text.strip_suffix(" more").and_then(|rest| rest.rsplit_once(" and "));
    first_call.filter(|(_, count)| count.parse::<u32>().is_ok()).map_or(text, |(first, _)| first)
}

/// Leaves out templates' arguments, and tags such as `[abi:cxx11]`.
fn without_brackets(name: &str) -> String {
    let mut depth = 0_i32;
    let is_outside = |letter: &char| {
        let before = depth;
        depth += i32::from("<[".contains(*letter)) - i32::from(">]".contains(*letter));
        before == 0 && depth == 0
    };
    name.chars().filter(is_outside).collect()
}

impl Name {
    pub fn new(text: &str) -> Name {
        let text = bare(text);
        // A cut may end in a space, which nobody copies.
        let may_be_cut = text.chars().count() == CUT_AT || text.chars().count() == CUT_AT - 1 && text.contains('<');
        Name { text: text.into(), may_be_cut }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The module and the offset, if it is like `app+0x1a20`.
    pub fn region(&self) -> Option<(&str, u64)> {
        split_region(&self.text)
    }

    pub fn is_module(&self, path: &Path) -> bool {
        // A file may have been named as the shell would find it.
        let is_same_file = || self.text.contains('/') && std::fs::canonicalize(&self.text).is_ok_and(|own| own == path);
        is_module_named(path, &self.text) || is_same_file()
    }

    /// Whether it is, or is the summary's start of, a name that is fit for people.
    pub fn is_shown_as(&self, shown: &str) -> bool {
        shown == self.text || self.may_be_cut && shown.starts_with(&self.text)
    }

    /// `symbol` is as the linker knows it. Compilers' clones of a function have its name, and a dot after that.
    pub fn is_function(&self, symbol: &str) -> bool {
        let base = symbol.split('.').next().unwrap_or(symbol);
        if self.is_shown_as(symbol) || base == self.text {
            true
        } else if symbol.starts_with("_Z") {
            self.may_be_in_mangled(symbol) && self.is_demangled(symbol, base)
        } else {
            procedures(symbol).iter().any(|procedure| self.is_procedure(procedure))
        }
    }

    /// Demangling every symbol of a large library takes a second. Most names start with a word that is spelt out.
    fn may_be_in_mangled(&self, symbol: &str) -> bool {
        let first = self.text.split([':', '<']).next().unwrap_or_default();
        let is_word = first.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        !is_word || ["std", "operator"].contains(&first) || symbol.contains(first)
    }

    fn is_demangled(&self, symbol: &str, base: &str) -> bool {
        let original = readable_name(base);
        self.is_shown_as(&original)
            || without_brackets(&original) == self.text
            || base != symbol && self.is_shown_as(&readable_name(symbol))
    }

    fn is_procedure(&self, Procedure { module, name }: &Procedure) -> bool {
        let (wanted_module, wanted) = self.text.split_once("::").unzip();
        let is_in_module = |wanted: &str| module.is_some_and(|module| module.eq_ignore_ascii_case(wanted));
        wanted.unwrap_or(&self.text).eq_ignore_ascii_case(name) && wanted_module.is_none_or(is_in_module)
    }

    pub fn may_be_line(&self) -> bool {
        self.may_be_cut || self.text.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok())
    }

    /// `source` is like `solver.c:12`. The name may have folders before that.
    pub fn is_line(&self, source: &str) -> bool {
        self.is_shown_as(source) || self.text.rsplit('/').next() == Some(source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fortran_procedure_has_its_plain_name_in_any_case() {
        let symbols = "relax_ relax_._omp_fn.0 __solver_MOD_relax __solver_MOD_relax.constprop.0.isra.0 relax.0 \
            __solver.part_MOD_relax relax.12.part.0 solver_mp_relax_ solver_mp_relax_.A MAIN_IP_relax_ \
            solver_mp_host_IP_relax L_relax__23__par_loop0_2.0 L_solver_mp_relax__9__par_region0_2 _QPrelax \
            _QMsolverPrelax _QFhostPrelax _QMsolverSpartFhostPrelax _QPrelax..omp_par";
        for symbol in symbols.split(' ') {
            for (name, matches) in [("relax", true), ("RELAX", true), (symbol, true), ("rel", false), ("host", false)] {
                assert_eq!(Name::new(name).is_function(symbol), matches, "{name} for {symbol}");
            }
            assert_eq!(Name::new("Solver::Relax").is_function(symbol), symbol.contains("solver"), "{symbol}");
        }
        assert!(Name::new("do_relax").is_function("do_relax__"));
        assert!(!Name::new("relax").is_function("do_relax_"));
    }

    #[test]
    fn a_c_function_has_its_clones_and_its_case() {
        for symbol in ["relax", "relax.constprop.0", "relax.isra.0", "relax.part.0", "relax._omp_fn.1", "relax.cold"] {
            assert!(Name::new("relax").is_function(symbol) && !Name::new("Relax").is_function(symbol), "{symbol}");
        }
        assert!(!Name::new("relax.part.0").is_function("relax.part.1"));
    }

    #[test]
    fn a_cpp_function_has_its_name_with_or_without_arguments_and_as_it_is_cut() {
        let symbol = "_ZN17numerical_methods18relaxation_solvers6JacobiIdE5sweepEPd.isra.0";
        let whole = "numerical_methods::relaxation_solvers::Jacobi<double>::sweep";
        for name in [whole, &whole[..CUT_AT], "numerical_methods::relaxation_solvers::Jacobi::sweep", symbol] {
            assert!(Name::new(name).is_function(symbol), "{name}");
        }
        assert!(!Name::new(&whole[..30]).is_function(symbol) && !Name::new("sweep").is_function(symbol));
        assert!(Name::new("(anonymous namespace)::relax").is_function("_ZN12_GLOBAL__N_15relaxEv"));
    }

    #[test]
    fn the_summarys_words_around_a_name_may_be_copied_with_it() {
        assert_eq!(Name::new("my (old) app+0x1a20 (relax, a.c:3)").region(), Some(("my (old) app", 0x1a20)));
        assert_eq!(Name::new("under relax").text(), "relax");
        assert_eq!(Name::new("cv::Sobel and 3 more").text(), "cv::Sobel");
        assert!(Name::new("src/a.c:3").is_line("a.c:3") && !Name::new("a.c:3").is_line("a.c:30"));
    }
}
