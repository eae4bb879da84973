//! The plain interpreter: the meaning of a kernel.

use crate::{Access, Item, Kernel, Statement, TypeError, Value, check_types};

/// What a kernel is run on. Values are bits, and each array is dense with its last dimension fastest.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub sizes: Vec<i64>,
    pub scalars: Vec<u64>,
    pub arrays: Vec<Vec<u64>>,
    pub functions: Vec<fn(&[u64]) -> u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InterpretError {
    #[error(transparent)]
    Type(#[from] TypeError),
    #[error("`{kernel}` takes {wanted:?} sizes, scalars, arrays and functions, not {given:?}")]
    ArgumentCounts { kernel: String, wanted: [usize; 4], given: [usize; 4] },
    #[error("the sizes {sizes:?} break what `{kernel}` requires")]
    RequirementBroken { kernel: String, sizes: Vec<i64> },
    #[error("`{array}` needs {wanted} elements, not {given}")]
    ArrayLength { array: String, wanted: usize, given: usize },
    #[error("subscript {subscript} is outside `{array}`")]
    OutOfBounds { array: String, subscript: i64 },
    #[error("a gather needs the memory of a running program")]
    Gather,
    #[error("the kernel escaped")]
    Escaped,
}

pub fn interpret(kernel: &Kernel, arguments: &mut Arguments) -> Result<(), InterpretError> {
    check_types(kernel)?;
    let given = [arguments.sizes.len(), arguments.scalars.len(), arguments.arrays.len(), arguments.functions.len()];
    let wanted = [kernel.sizes.len(), kernel.scalars.len(), kernel.arrays.len(), kernel.functions.len()];
    if given != wanted {
        return Err(InterpretError::ArgumentCounts { kernel: kernel.name.clone(), wanted, given });
    }
    if !kernel.requires.eval(&arguments.sizes) {
        return Err(InterpretError::RequirementBroken { kernel: kernel.name.clone(), sizes: arguments.sizes.clone() });
    }
    for (array, cells) in kernel.arrays.iter().zip(&arguments.arrays) {
        let wanted = array.cells(&arguments.sizes);
        if cells.len() != wanted {
            return Err(InterpretError::ArrayLength { array: array.name.clone(), wanted, given: cells.len() });
        }
    }
    Interpreter { kernel, vars: arguments.sizes.clone(), arguments }.items(&kernel.body)
}

struct Interpreter<'a> {
    kernel: &'a Kernel,
    vars: Vec<i64>,
    arguments: &'a mut Arguments,
}

impl Interpreter<'_> {
    fn items(&mut self, items: &[Item]) -> Result<(), InterpretError> {
        for item in items {
            match item {
                Item::For(nest) => {
                    for counter in nest.range.start.eval(&self.vars)..nest.range.end.eval(&self.vars) {
                        self.vars.push(counter);
                        self.items(&nest.body)?;
                        self.vars.pop();
                    }
                }
                Item::If(cond, body) if cond.eval(&self.vars) => self.items(body)?,
                Item::If(..) => {}
                Item::Do(statement) => self.statement(statement)?,
            }
        }
        Ok(())
    }

    fn position(&self, access: &Access) -> Result<usize, InterpretError> {
        let array = &self.kernel.arrays[access.array];
        array.dims.iter().zip(&access.subscripts).try_fold(0, |position, (dim, subscript)| {
            let (at, len) = (subscript.eval(&self.vars), dim.len(&self.vars));
            match at.wrapping_sub(dim.start.eval(&self.vars)) {
                offset if (0..len).contains(&offset) => Ok(position * len as usize + offset as usize),
                _ => Err(InterpretError::OutOfBounds { array: array.name.clone(), subscript: at }),
            }
        })
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), InterpretError> {
        let mut values: Vec<u64> = Vec::with_capacity(statement.nodes.len());
        for node in &statement.nodes {
            let args: Vec<u64> = node.args.iter().map(|arg| values[*arg]).collect();
            values.push(match &node.value {
                _ if node.when.is_some_and(|when| values[when] == 0) => 0,
                Value::Constant(bits) => *bits,
                Value::Scalar(scalar) => self.arguments.scalars[*scalar] & node.ty.mask(),
                Value::Index(index) => index.eval(&self.vars) as u64,
                Value::Load(access) => self.arguments.arrays[access.array][self.position(access)?] & node.ty.mask(),
                Value::Lookup(table) => self.arguments.arrays[*table][args[0] as usize] & node.ty.mask(),
                Value::Gather => return Err(InterpretError::Gather),
                Value::Escape if args[0] != 0 => return Err(InterpretError::Escaped),
                Value::Escape => 0,
                Value::Op(op) => op.eval(statement.nodes[node.args[args.len() - 1]].ty, node.ty, &args),
                Value::Call(function) => self.arguments.functions[*function](&args),
            });
        }
        if let Some(target) = &statement.target {
            let position = self.position(target)?;
            if statement.when.is_none_or(|when| values[when] != 0) {
                self.arguments.arrays[target.array][position] = values[statement.value];
            }
        }
        Ok(())
    }
}
