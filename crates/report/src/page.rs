//! A document as one page of HTML, with no script and nothing to fetch.
//!
//! Names come from the program and are not trusted. The templates escape every value but the flow's picture, which
//! escapes its own, and only numbers reach a `style`.

use crate::document::Document;
use minijinja::{Environment, Error, Value, context};
use outboard_user_io::units::{duration, measured};

const TEMPLATES: [(&str, &str); 7] = [
    ("page.html", include_str!("templates/page.html")),
    ("page.css", include_str!("templates/page.css")),
    ("parts.html", include_str!("templates/parts.html")),
    ("run.html", include_str!("templates/run.html")),
    ("network.html", include_str!("templates/network.html")),
    ("hardware.html", include_str!("templates/hardware.html")),
    ("flow.html", include_str!("templates/flow.html")),
];

/// The length of `part` in CSS, where `whole` fills the box.
fn width(part: f64, whole: f64) -> String {
    format!("{:.3}%", if whole > 0.0 { (100.0 * part / whole).clamp(0.0, 100.0) } else { 0.0 })
}

fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

fn percent(share: f64, digits: Option<u8>) -> String {
    format!("{:.*}%", digits.unwrap_or(0).into(), 100.0 * share)
}

fn times(slow: f64, fast: f64) -> String {
    if fast > 0.0 { format!("{:.1}×", slow / fast) } else { "–".into() }
}

pub fn page(document: &Document) -> Result<String, Error> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    TEMPLATES.into_iter().try_for_each(|(name, source)| environment.add_template(name, source))?;
    environment.add_filter("duration", duration);
    environment.add_filter("measured", measured);
    environment.add_filter("grouped", grouped);
    environment.add_filter("percent", percent);
    environment.add_filter("scientific", |value: f64| format!("{value:.1e}"));
    environment.add_function("width", width);
    environment.add_function("times", times);
    let picture = document.flow.as_ref().map(|flow| Value::from_safe_string(outboard_flow::to_svg(flow)));
    let values = context! { report => document.fields, picture, version => env!("CARGO_PKG_VERSION") };
    environment.get_template(document.template)?.render(values)
}
