//! Finds which of a crate's modules each of them names, in `use` lines, in paths and inside macros.

use proc_macro2::{TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree, Visibility};

/// From the crate's root.
pub type Path = Vec<String>;

/// What one file says, with its paths as written.
#[derive(Default)]
struct Mentions {
    paths: Vec<Path>,
    /// What its `use` lines call things.
    aliases: BTreeMap<String, Path>,
    reexports: Vec<Path>,
}

impl Mentions {
    fn add_use(&mut self, mut path: Path, tree: &UseTree, is_public: bool) {
        let (last, alias) = match tree {
            UseTree::Path(step) => {
                return self.add_use([path, vec![step.ident.to_string()]].concat(), &step.tree, is_public);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|item| self.add_use(path.clone(), item, is_public));
            }
            UseTree::Name(name) => (name.ident.to_string(), None),
            UseTree::Rename(rename) => (rename.ident.to_string(), Some(rename.rename.to_string())),
            UseTree::Glob(_) => ("*".into(), None),
        };
        path.extend((last != "self").then_some(last));
        self.aliases.insert(alias.unwrap_or(path[path.len() - 1].clone()), path.clone());
        if is_public { &mut self.reexports } else { &mut self.paths }.push(path);
    }

    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Path::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
                other => {
                    if std::mem::take(&mut colons) != 2 {
                        self.add_path(std::mem::take(&mut path));
                    }
                    match other {
                        TokenTree::Ident(name) => path.push(name.to_string()),
                        TokenTree::Group(group) => self.add_tokens(group.stream()),
                        _ => {}
                    }
                }
            }
        }
        self.add_path(path);
    }

    /// A single name is a variable, or has come by a `use` line.
    fn add_path(&mut self, path: Path) {
        self.paths.extend((path.len() > 1).then_some(path));
    }
}

impl Visit<'_> for Mentions {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(Path::new(), &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }

    /// Tests may use anything. `super` in any other module that is written inline is taken too far up, which errs
    /// towards finding a circle.
    fn visit_item_mod(&mut self, module: &ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}

pub struct Crate(BTreeMap<Path, Mentions>);

impl Crate {
    /// Takes each file's path under `src`, and its text.
    pub fn parse(files: impl IntoIterator<Item = (String, String)>) -> Crate {
        let module = |(name, text): (String, String)| {
            let steps = name.trim_end_matches(".rs").split('/').filter(|step| !["lib", "main", "mod"].contains(step));
            let mut mentions = Mentions::default();
            mentions.visit_file(&syn::parse_file(&text).unwrap_or_else(|why| panic!("{name}: {why}")));
            (steps.map(String::from).collect::<Path>(), mentions)
        };
        Crate(files.into_iter().map(module).filter(|(path, _)| !path.contains(&"tests".into())).collect())
    }

    /// Each module, with one that it imports from. To pass on a child's items is not to import them.
    pub fn imports(&self) -> BTreeSet<(Path, Path)> {
        let mut imports = BTreeSet::new();
        for (module, mentions) in &self.0 {
            let homes = |paths: &'_ [Path]| paths.iter().filter_map(|path| self.home(module, path)).collect::<Vec<_>>();
            let passed_on = homes(&mentions.reexports).into_iter().filter(|home| !home.starts_with(module));
            let others = homes(&mentions.paths).into_iter().chain(passed_on).filter(|home| home != module);
            imports.extend(others.map(|home| (module.clone(), home)));
        }
        imports
    }

    /// The module that defines what `path` names, as seen from `module`. Nothing, for another crate's.
    fn home(&self, module: &[String], path: &[String]) -> Option<Path> {
        let (first, rest) = path.split_first()?;
        let child = [module, &path[..1]].concat();
        let next = match first.as_str() {
            "crate" => Path::new(),
            "self" => module.into(),
            "super" => module[..module.len().saturating_sub(1)].into(),
            _ if self.0.contains_key(&child) => child,
            _ => {
                let alias = self.0[module].aliases.get(first).filter(|alias| alias[0] != *first && first != "*")?;
                return self.home(module, &[alias, rest].concat());
            }
        };
        let is_alias = rest.first().is_some_and(|name| name != "*" && self.0[&next].aliases.contains_key(name));
        self.home(&next, rest).or((!is_alias).then_some(next))
    }
}
