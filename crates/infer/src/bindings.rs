//! Gives each of a model's inputs its values: one takes the samples, and `--bind` fixes the others.

use crate::error::Error;
use crate::options::Binding;
use outboard_dataset::Array;
use outboard_onnx::{Constant, InputValue, Model, ModelInput, Values, elements};
use std::path::Path;
use std::sync::Arc;

pub struct BoundInputs<'a> {
    /// The input that takes the samples.
    pub data: &'a ModelInput,
    /// One for each of the model's inputs. Only that of `data` is `None`.
    constants: Vec<Option<InputValue>>,
}

impl<'a> BoundInputs<'a> {
    /// Of two bindings for one input, the later counts.
    pub fn new(model: &'a Model, bindings: &[Binding]) -> Result<BoundInputs<'a>, Error> {
        let is_known = |binding: &Binding| model.inputs.iter().any(|input| input.name == binding.input);
        if let Some(unknown) = bindings.iter().find(|binding| !is_known(binding)) {
            return Err(Error::UnknownInput(unknown.input.clone()));
        }
        let binding_of = |input: &ModelInput| bindings.iter().rfind(|binding| binding.input == input.name);
        let unbound: Vec<&ModelInput> = model.inputs.iter().filter(|input| binding_of(input).is_none()).collect();
        let data = match unbound[..] {
            [input] if input.is_float => input,
            [input] => return Err(Error::InputNotFloat(input.name.clone())),
            [] => return Err(Error::AllInputsBound),
            [_, second, ..] => return Err(Error::UnboundInput(second.name.clone())),
        };
        let constant =
            |input: &ModelInput| binding_of(input).map(|binding| read_constant(input, &binding.file)).transpose();
        Ok(BoundInputs { data, constants: model.inputs.iter().map(constant).collect::<Result<_, _>>()? })
    }

    /// What to import the model with, for data of this shape.
    pub fn with_data_shape(&self, shape: &[usize]) -> Vec<InputValue> {
        self.constants
            .iter()
            .map(|constant| constant.clone().unwrap_or_else(|| InputValue::Shape(shape.into())))
            .collect()
    }
}

fn read_constant(input: &ModelInput, file: &Path) -> Result<InputValue, Error> {
    let array = Array::open(file)?;
    let fits = |(len, wanted): (&usize, &Option<usize>)| wanted.is_none_or(|wanted| wanted == *len);
    if array.shape.len() != input.shape.len() || !array.shape.iter().zip(&input.shape).all(fits) {
        return Err(Error::BoundShape { file: file.into(), shape: array.shape, input: input.name.clone() });
    }
    // This refuses a tensor that is over the limits of a model.
    elements(&array.shape)?;
    let values = if input.is_float {
        Values::Floats(array.floats())
    } else {
        let not_integers = || Error::BoundFloats { file: file.into(), input: input.name.clone() };
        Values::Integers(array.integers().ok_or_else(not_integers)?)
    };
    Ok(InputValue::Constant(Arc::new(Constant { shape: array.shape, values })))
}
