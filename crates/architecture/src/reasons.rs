//! `docs/reasons.md` is made from the comments in `crates/reason`. Set `OUTBOARD_BLESS=1` to write it again.

use crate::workspace::{read, root};
use outboard_reason::Cause;
use std::collections::BTreeSet;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, Item, Lit, Token};

const PAGE: &str = "docs/reasons.md";
/// All that follows this line is generated.
const MARK: &str = "<!-- The tables are made from the comments in crates/reason. -->\n";
/// The files, in the order in which a region meets their stages.
const STAGES: [&str; 9] = ["worker", "code", "lift", "catalog", "schedule", "agent", "check", "portability", "offload"];

/// The first paragraph of the doc comment, on one line.
fn comment(attributes: &[Attribute]) -> String {
    let line = |attribute: &Attribute| match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value().trim().to_owned()),
        _ => None,
    };
    attributes.iter().filter_map(line).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The text of `#[error]`, with an ellipsis for each value that is filled in.
fn sentence(attributes: &[Attribute]) -> String {
    let error = attributes.iter().find(|attribute| attribute.path().is_ident("error")).unwrap();
    let arguments = error.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated).unwrap();
    let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = &arguments[0] else { panic!("a reason needs a sentence") };
    text.value().split(['{', '}']).step_by(2).collect::<Vec<_>>().join("…")
}

#[test]
fn each_code_is_unique() {
    let mut seen = BTreeSet::new();
    let repeated: Vec<&str> = Cause::all_codes().filter(|code| !seen.insert(*code)).collect();
    assert_eq!(repeated, [""; 0]);
}

#[test]
fn the_manual_explains_each_code() {
    let (mut tables, mut unlisted) = (String::new(), Cause::all_codes().collect::<Vec<_>>());
    for stage in STAGES {
        let file = syn::parse_file(&read(format!("crates/reason/src/{stage}.rs"))).unwrap();
        tables += &format!(
            "\n## {}\n\n| Code | The summary says | More about it |\n| --- | --- | --- |\n",
            comment(&file.attrs).trim_end_matches('.')
        );
        let enums = file.items.iter().filter_map(|item| if let Item::Enum(own) = item { Some(own) } else { None });
        for variant in enums.filter(|own| own.ident.to_string().ends_with("Reason")).flat_map(|own| &own.variants) {
            let name = variant.ident.to_string().to_lowercase();
            let code = unlisted.remove(unlisted.iter().position(|code| code.replace('_', "") == name).unwrap());
            assert!(!comment(&variant.attrs).is_empty(), "{} needs a comment for users", variant.ident);
            tables += &format!("| `{code}` | {} | {} |\n", sentence(&variant.attrs), comment(&variant.attrs));
        }
    }
    assert_eq!(unlisted, [""; 0], "their file is missing from STAGES");
    let page = read(PAGE);
    let (opening, old_tables) = page.split_once(MARK).unwrap();
    if std::env::var_os("OUTBOARD_BLESS").is_some() {
        return std::fs::write(root().join(PAGE), [opening, MARK, &tables].concat()).unwrap();
    }
    assert!(old_tables == tables, "{PAGE} is out of date: run OUTBOARD_BLESS=1 cargo test -p outboard-architecture");
}
