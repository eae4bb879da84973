//! A call's arguments as a template sees them, and as a flow shows them.

use minijinja::{Value, context};
use outboard_contract::{Argument, Buffer, Parameter, Values};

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

pub fn value(name: &str, parameter: Parameter, argument: &Argument) -> Value {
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
