//! The kernel for one call.

use crate::entry::Entry;
use crate::error::KernelError;
use crate::template;
use outboard_contract::hook::{self, Bindings};
use outboard_contract::{Argument, Buffer, Call, Parameter};
use outboard_ir::{Array, Kernel, Range, Storage, Type, Value};
use outboard_reason::CatalogReason;

/// OpenCV has other code for narrow rows, and small images have nothing to gain. Both values are judgements.
const LEAST_COLS: usize = 32;
const LEAST_ROWS: usize = 8;

/// A kernel, where its arguments come from, and the call that it is good for.
pub struct Instance {
    pub kernel: Kernel,
    pub storage: Vec<hook::Storage>,
    pub call: Call,
}

struct ImageArgument<'a> {
    name: &'a str,
    buffer: &'a Buffer,
}

/// A whole kernel starts with its format's version, after any comments. Anything else is a template.
fn is_whole(source: &str) -> bool {
    let mut lines = source.trim_start_matches('\u{feff}').lines().map(str::trim);
    lines.find(|line| !line.is_empty() && !line.starts_with('#')).is_some_and(|line| line.starts_with("outboard"))
}

fn element_type(buffer: &Buffer) -> Option<Type> {
    if buffer.image.depth().ends_with('F') {
        Type::float(buffer.image.element_bytes())
    } else {
        Type::integer(buffer.image.element_bytes())
    }
}

/// Two dimensions: rows, and the elements of a row. An input includes what lies around a submatrix.
fn image_array(name: &str, buffer: &Buffer) -> Result<Array, CatalogReason> {
    let (image, channels) = (buffer.image, buffer.image.channels() as i64);
    let ty =
        element_type(buffer).filter(|ty| image.pitch % ty.bytes() == 0).ok_or(CatalogReason::UnsupportedImageLayout)?;
    let [top, bottom, left, right] = if buffer.is_output { [0; 4] } else { image.margins.map(|margin| margin as i64) };
    let range = |start: i64, end: i64| Range { start: start.into(), end: end.into() };
    let dims =
        vec![range(-top, image.rows as i64 + bottom), range(-left * channels, (image.cols as i64 + right) * channels)];
    let strides = vec![((image.pitch / ty.bytes()) as i64).into(), 1.into()];
    Ok(Array { name: name.into(), ty, dims, storage: Storage::View { strides }, writable: buffer.is_output })
}

impl Entry {
    fn position(&self, name: &str, accepted: &[Parameter]) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.name == name && accepted.contains(&parameter.kind))
    }

    fn scalar_position(&self, scalar: &outboard_ir::Scalar) -> Result<usize, KernelError> {
        let passed_as = match scalar.ty {
            Type::F32 => &[Parameter::Float][..],
            Type::F64 => &[Parameter::Double],
            Type::I64 => &[Parameter::Long],
            _ => &[Parameter::Int, Parameter::Bool],
        };
        self.position(&scalar.name, passed_as).ok_or_else(|| KernelError::UnboundScalar(scalar.name.clone()))
    }

    /// Finds what can be wrong with a kernel for this function whatever the arguments are.
    pub fn check_kernel(&self, source: &str) -> Result<Option<Kernel>, KernelError> {
        if !is_whole(source) && self.takes_images() {
            template::check(source)?;
            return Ok(None);
        }
        let kernel = outboard_ir::parse(source)?;
        self.bindings(&kernel)?;
        Ok(Some(kernel))
    }

    /// Matches a whole kernel's names with the arguments. For images, sizes get no position.
    pub fn bindings(&self, kernel: &Kernel) -> Result<Bindings, KernelError> {
        if !kernel.functions.is_empty() {
            return Err(KernelError::ExternFunction);
        }
        let is_shape = |name: &&String| self.takes_images() && ["height", "cols", "width"].contains(&name.as_str());
        let size = |name: &String| {
            self.position(name, &[Parameter::Int, Parameter::Long])
                .ok_or_else(|| KernelError::UnboundSize(name.clone()))
        };
        let array = |array: &Array| {
            let images = [Parameter::Input, Parameter::Output, Parameter::Mat];
            let position =
                self.position(&array.name, if self.takes_images() { &images } else { &[Parameter::Pointer] });
            let storage = match (&array.storage, position) {
                (Storage::Temp, _) => hook::Storage::Temp,
                (Storage::View { .. }, Some(at)) => hook::Storage::Argument(at),
                _ if array.name == "result" && array.dims.is_empty() && !self.takes_images() => hook::Storage::Result,
                _ => return Err(KernelError::UnboundArray(array.name.clone())),
            };
            Ok((array.clone(), storage))
        };
        Ok(Bindings {
            requires: kernel.requires.clone(),
            sizes: kernel.sizes.iter().filter(|name| !is_shape(name)).map(size).collect::<Result<_, _>>()?,
            scalars: kernel.scalars.iter().map(|scalar| self.scalar_position(scalar)).collect::<Result<_, _>>()?,
            arrays: kernel.arrays.iter().map(array).collect::<Result<_, _>>()?,
        })
    }

    /// `call` has its buffers numbered. `own` is a kernel to use in place of the entry's.
    pub fn instance(&self, call: &Call, own: Option<&str>) -> Result<Instance, CatalogReason> {
        let source = own.or(self.kernel.as_deref()).ok_or(CatalogReason::NoCatalogueKernel)?;
        if call.arguments.contains(&Argument::Other) {
            return Err(CatalogReason::ArgumentNotPlainMat);
        }
        if !self.takes_images() {
            return self.generic_instance(call, source);
        }
        let images = self.images(call);
        if images.iter().all(|image| image.buffer.is_output)
            || images
                .iter()
                .any(|ImageArgument { buffer, .. }| buffer.image.cols < LEAST_COLS || buffer.image.rows < LEAST_ROWS)
        {
            return Err(CatalogReason::ImagesTooSmall);
        }
        let (kernel, call) = if is_whole(source) {
            (self.specialised(source, call, images[0].buffer, &self.image_arrays(call)?)?, call.clone())
        } else {
            self.filled(source, call)?
        };
        if own.is_none() && crate::floats::has_nan_constant(&kernel) {
            return Err(CatalogReason::NanArgument);
        }
        let storage = |array: &Array| {
            images
                .iter()
                .find(|image| image.name == array.name)
                .map_or(hook::Storage::Temp, |image| hook::Storage::Buffer(image.buffer.at))
        };
        let instance = Instance { storage: kernel.arrays.iter().map(storage).collect(), kernel, call };
        instance.check_in_place().map(|()| instance)
    }

    fn images<'a>(&'a self, call: &'a Call) -> Vec<ImageArgument<'a>> {
        let named = self.parameters.iter().zip(&call.arguments);
        named
            .filter_map(|(parameter, argument)| {
                if let Argument::Buffer(buffer) = argument {
                    Some(ImageArgument { name: &parameter.name, buffer })
                } else {
                    None
                }
            })
            .collect()
    }

    fn image_arrays(&self, call: &Call) -> Result<Vec<Array>, CatalogReason> {
        self.images(call).iter().map(|image| image_array(image.name, image.buffer)).collect()
    }

    /// A kernel for a C function takes the arguments that it names, and is good only for the given values of the others.
    fn generic_instance(&self, call: &Call, source: &str) -> Result<Instance, CatalogReason> {
        let kernel = outboard_ir::parse(source).map_err(KernelError::from)?;
        let (bindings, mut call) = (self.bindings(&kernel)?, call.clone());
        for (at, argument) in call.arguments.iter_mut().enumerate() {
            let is_array = bindings.arrays.iter().any(|(_, storage)| *storage == hook::Storage::Argument(at));
            if is_array || bindings.sizes.contains(&at) || bindings.scalars.contains(&at) {
                *argument = Argument::Other;
            }
        }
        Ok(Instance { storage: bindings.arrays.iter().map(|(_, storage)| *storage).collect(), kernel, call })
    }

    fn filled(&self, source: &str, call: &Call) -> Result<(Kernel, Call), CatalogReason> {
        let (text, arguments) = template::fill(source, &self.parameters, &call.arguments)?;
        let call = Call { arguments, ..*call };
        let arrays = self.image_arrays(&call)?;
        // A macro declares its temporaries where it is used, but a kernel has all its declarations first.
        let (temps, items): (Vec<&str>, Vec<&str>) =
            text.lines().map(str::trim).filter(|line| !line.is_empty()).partition(|line| line.starts_with("temp "));
        let kernel = outboard_ir::parse_body("call", &arrays, &[temps, items].concat().join("\n"))
            .map_err(|error| CatalogReason::TemplateOutputInvalid { problem: error.to_string() })?;
        Ok((kernel, call))
    }

    /// A whole kernel, with the call's numbers and strides put in.
    fn specialised(
        &self,
        source: &str,
        call: &Call,
        first: &Buffer,
        images: &[Array],
    ) -> Result<Kernel, CatalogReason> {
        let mut kernel = outboard_ir::parse(source).map_err(KernelError::from)?;
        let bits = |at: usize| if let Argument::Bits(bits) = call.arguments[at] { bits } else { 0 };
        let size = |name: &String| match (name.as_str(), self.position(name, &[Parameter::Int])) {
            ("height", _) => first.image.rows as i64,
            ("cols", _) => first.image.cols as i64,
            ("width", _) => (first.image.cols * first.image.channels()) as i64,
            (_, Some(at)) => (bits(at) as i32).into(),
            _ => self.position(name, &[Parameter::Long]).map_or(0, |at| bits(at) as i64),
        };
        let sizes: Vec<i64> = kernel.sizes.iter().map(size).collect();
        let scalars = std::mem::take(&mut kernel.scalars)
            .iter()
            .map(|scalar| self.scalar_position(scalar).map(bits))
            .collect::<Result<Vec<_>, _>>()?;
        kernel = kernel.specialised(&sizes);
        for node in
            kernel.body.iter_mut().flat_map(|item| item.statements_mut()).flat_map(|statement| &mut statement.nodes)
        {
            if let Value::Scalar(scalar) = node.value {
                node.value = Value::Constant(scalars[scalar] & node.ty.mask());
            }
        }
        if !kernel.requires.eval(&[]) {
            return Err(CatalogReason::KernelRequirementNotMet);
        }
        for array in kernel.arrays.iter_mut().filter(|array| array.storage != Storage::Temp) {
            let fits = |image: &&Array| {
                (&image.name, image.ty, image.writable, 2) == (&array.name, array.ty, array.writable, array.dims.len())
            };
            *array = images
                .iter()
                .find(fits)
                .ok_or_else(|| CatalogReason::KernelImageMismatch { array: array.name.clone() })?
                .clone();
        }
        Ok(kernel)
    }
}

impl Instance {
    /// An input may be the output too if it is read before that is written, or only in the cell being written.
    fn check_in_place(&self) -> Result<(), CatalogReason> {
        let shared =
            |a: usize, b: usize| a != b && self.storage[a] == self.storage[b] && self.storage[a] != hook::Storage::Temp;
        let items = self.kernel.body.iter().enumerate();
        let statements: Vec<_> =
            items.flat_map(|(at, item)| item.statements().into_iter().map(move |statement| (at, statement))).collect();
        for (stored_at, store) in &statements {
            let Some(target) = &store.target else { continue };
            for (at, other) in statements.iter().filter(|(at, _)| at >= stored_at) {
                let is_own = |access: &&outboard_ir::Access| {
                    at == stored_at && std::ptr::eq(*other, *store) && access.subscripts == target.subscripts
                };
                if other
                    .loads()
                    .chain(&other.target)
                    .filter(|access| !is_own(access))
                    .any(|access| shared(access.array, target.array))
                {
                    return Err(CatalogReason::CallInPlace);
                }
            }
        }
        Ok(())
    }
}
