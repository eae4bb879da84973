//! Kernels for images are templates, which are filled in with one call's arguments.

use crate::arguments::value;
use crate::entry::Declaration;
use crate::error::TemplateError;
use minijinja::value::{Rest, Value};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior};
use outboard_contract::{Argument, Buffer, MAX_MARGIN};
use outboard_reason::CatalogReason;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

const MACROS: &str =
    concat!(include_str!("../../../catalog/pixels.jinja"), include_str!("../../../catalog/filters.jinja"));
/// The template engine's steps after which a template is stopped. A judgement, above what the built-in ones take.
const FUEL: u64 = 3_000_000;

/// The normal distribution at `count` points, scaled to a sum of one.
fn bell(count: usize, sigma: f64) -> Vec<f64> {
    let weights = (0..count.min(255)).map(|at| (-0.5 * ((at as f64 - (count / 2) as f64) / sigma).powi(2)).exp());
    let scale = 1.0 / weights.clone().sum::<f64>();
    weights.map(|weight| weight * scale).collect()
}

/// A template declines a call with `need`, which leaves in `declined` what there is no kernel for.
fn environment<'a>(declined: Arc<Mutex<Option<String>>>) -> Environment<'a> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment.add_function("need", move |holds: Value, what: Rest<Value>| {
        if holds.is_true() {
            return Ok("");
        }
        let what = what.iter().map(Value::to_string).collect::<Vec<_>>().join(" ");
        let _ = declined.lock().map(|mut declined| *declined = Some(what));
        Err(Error::from(ErrorKind::InvalidOperation))
    });
    environment.add_function("bell", bell);
    environment.add_filter("f32", |number: f64| format!("{:#x}_f32", (number as f32).to_bits()));
    environment.add_filter("f64", |number: f64| format!("{:#x}_f64", number.to_bits()));
    environment.add_filter("single", |number: f64| f64::from(number as f32));
    environment.add_filter("nearest", |number: f64| number.round_ties_even() as i64);
    environment.add_filter("floor", |number: f64| number.floor() as i64);
    environment
}

fn explain(error: &Error) -> TemplateError {
    let cause = std::iter::successors(Some(error), |error| std::error::Error::source(*error)?.downcast_ref())
        .last()
        .unwrap_or(error);
    // The macros are put before every template.
    let line = cause.line().unwrap_or(0);
    let own_line = line.checked_sub(MACROS.lines().count()).filter(|line| *line > 0);
    TemplateError {
        line: own_line.unwrap_or(line),
        is_in_macros: own_line.is_none(),
        kind: cause.kind(),
        detail: cause.detail().map(String::from),
    }
}

pub fn check(template: &str) -> Result<(), TemplateError> {
    let source = format!("{MACROS}{template}");
    environment(Arc::default()).template_from_str(&source).map(drop).map_err(|error| explain(&error))
}

/// An image's margins, and how far into each the template has asked to see.
struct Surroundings {
    buffer: Buffer,
    asked: [usize; 4],
}

/// Gives the kernel's body, and the arguments without the margins that it does not depend on.
pub fn fill(
    template: &str,
    parameters: &[Declaration],
    arguments: &[Argument],
) -> Result<(String, Vec<Argument>), CatalogReason> {
    let named = parameters
        .iter()
        .zip(arguments)
        .map(|(Declaration { name, kind }, argument)| (name, value(name, *kind, argument)));
    let declined = Arc::new(Mutex::new(None));
    let surroundings = |(Declaration { name, .. }, argument): (&Declaration, &Argument)| match argument {
        Argument::Buffer(buffer) => Some((name.clone(), Surroundings { buffer: *buffer, asked: [0; 4] })),
        _ => None,
    };
    let images: BTreeMap<_, _> = parameters.iter().zip(arguments).filter_map(surroundings).collect();
    let (images, mut environment) = (Arc::new(Mutex::new(images)), environment(declined.clone()));
    let seen = images.clone();
    environment.add_function("margins", move |image: Value, reach: Vec<usize>| {
        let (name, mut images) = (image.get_attr("name")?, seen.lock().unwrap_or_else(PoisonError::into_inner));
        let found = name.as_str().and_then(|name| images.get_mut(name)).zip(<[usize; 4]>::try_from(reach).ok());
        let (image, reach) = found
            .filter(|(image, reach)| reach.iter().zip(image.buffer.reach).all(|(asked, known)| *asked <= known))
            .ok_or_else(|| {
                Error::new(
                    ErrorKind::InvalidOperation,
                    format!("`margins` takes an image and four numbers up to {MAX_MARGIN}"),
                )
            })?;
        image.asked = std::array::from_fn(|side| image.asked[side].max(reach[side]));
        Ok(image.buffer.narrowed(reach).image.margins.to_vec())
    });
    let text = environment.render_str(&format!("{MACROS}{template}"), named.collect::<BTreeMap<_, _>>());
    let images = images.lock().unwrap_or_else(PoisonError::into_inner);
    let narrowed = |(Declaration { name, .. }, argument): (&Declaration, &Argument)| {
        images.get(name).map_or_else(|| argument.clone(), |image| Argument::Buffer(image.buffer.narrowed(image.asked)))
    };
    text.map(|text| (text, parameters.iter().zip(arguments).map(narrowed).collect())).map_err(|error| {
        match declined.lock().ok().and_then(|mut what| what.take()) {
            Some(what) => CatalogReason::NoKernelForArguments { what },
            None => CatalogReason::TemplateFailed { problem: explain(&error).to_string() },
        }
    })
}
