//! Kernels for images are templates, which are filled in with one call's arguments.

use crate::error::TemplateError;
use minijinja::value::{Rest, Value};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, context};
use outboard_contract::{Argument, Buffer, MAX_MARGIN, Parameter, Values};
use outboard_reason::CatalogReason;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

const MACROS: &str =
    concat!(include_str!("../../../catalog/pixels.jinja"), include_str!("../../../catalog/filters.jinja"));
/// The template engine's steps after which a template is stopped. A judgement, above what the built-in ones take.
const FUEL: u64 = 3_000_000;

fn numbers(values: &Values) -> Vec<f64> {
    let one = |bytes: &[u8]| {
        let bits = bytes.iter().rev().fold(0u64, |bits, byte| bits << 8 | u64::from(*byte));
        match values.image.depth() {
            "8S" => f64::from(bits as i8),
            "16S" => f64::from(bits as i16),
            "32S" => f64::from(bits as i32),
            "32F" => f64::from(f32::from_bits(bits as u32)),
            "64F" => f64::from_bits(bits),
            _ => bits as f64,
        }
    };
    values.bytes.chunks(values.image.element_bytes()).map(one).collect()
}

fn image(name: &str, buffer: &Buffer) -> Value {
    let image = buffer.image;
    context! {
        name,
        rows => image.rows,
        cols => image.cols,
        channels => image.channels(),
        width => image.cols * image.channels(),
        depth => image.depth(),
        is_image => true,
        is_part => image.is_part,
        is_dense => image.pitch == image.row_bytes(),
        buffer => buffer.at,
    }
}

fn value(name: &str, parameter: Parameter, argument: &Argument) -> Value {
    match (argument, parameter) {
        (Argument::Bits(bits), Parameter::Bool) => (*bits != 0).into(),
        (Argument::Bits(bits), Parameter::Int) => (*bits as i32).into(),
        (Argument::Bits(bits), Parameter::Float) => f64::from(f32::from_bits(*bits as u32)).into(),
        (Argument::Bits(bits), Parameter::Double) => f64::from_bits(*bits).into(),
        (Argument::Bits(bits), Parameter::Pair) => vec![*bits as i32, (*bits >> 32) as i32].into(),
        (Argument::Bits(bits), _) => (*bits as i64).into(),
        (Argument::Buffer(buffer), _) => image(name, buffer),
        (Argument::Values(values), _) => context! {
            rows => values.image.rows, cols => values.image.cols, channels => values.image.channels(),
            depth => values.image.depth(), is_image => false, values => numbers(values),
        },
        (Argument::Nothing | Argument::Other, _) => ().into(),
    }
}

pub fn show(parameter: Parameter, argument: &Argument) -> String {
    match argument {
        Argument::Values(values) if values.image.rows * values.image.cols > 4 => {
            format!("[{}x{}]", values.image.cols, values.image.rows)
        }
        Argument::Values(values) => {
            format!("[{}]", numbers(values).iter().map(|number| format!("{number:?}")).collect::<Vec<_>>().join(","))
        }
        _ => value("", parameter, argument).to_string().replace(' ', ""),
    }
}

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
    parameters: &[(String, Parameter)],
    arguments: &[Argument],
) -> Result<(String, Vec<Argument>), CatalogReason> {
    let named =
        parameters.iter().zip(arguments).map(|((name, parameter), argument)| (name, value(name, *parameter, argument)));
    let declined = Arc::new(Mutex::new(None));
    let surroundings = |((name, _), argument): (&(String, Parameter), &Argument)| match argument {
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
    let narrowed = |((name, _), argument): (&(String, Parameter), &Argument)| {
        images.get(name).map_or_else(|| argument.clone(), |image| Argument::Buffer(image.buffer.narrowed(image.asked)))
    };
    text.map(|text| (text, parameters.iter().zip(arguments).map(narrowed).collect())).map_err(|error| {
        match declined.lock().ok().and_then(|mut what| what.take()) {
            Some(what) => CatalogReason::NoKernelForArguments { what },
            None => CatalogReason::TemplateFailed { problem: explain(&error).to_string() },
        }
    })
}
