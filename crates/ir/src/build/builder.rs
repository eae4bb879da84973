//! Collects a kernel's declarations, loops and statements.

use super::expr::{Expr, Graph};
use super::handles::{ArrayRef, Cell, FunctionRef, Var};
use crate::text::check_name;
use crate::{Array, Cond, Function, Index, Item, Kernel, Loop, Range, Scalar, Statement, Storage, Type, Value};
use crate::{NameError, TypeError, check_types};
use std::collections::HashSet;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    Type(#[from] TypeError),
}

/// Statements go into the innermost loop or condition that is open. Declarations may come at any time.
///
/// Nothing fails until [`KernelBuilder::finish`], which checks the names and the types as the parser would.
#[derive(Default)]
pub struct KernelBuilder {
    /// Its indices still name their variables, and its body is that of the innermost open block.
    kernel: Kernel,
    /// The name of each [`Var`].
    vars: Vec<String>,
}

fn indices(list: impl IntoIterator<Item = impl Into<Index>>) -> Vec<Index> {
    list.into_iter().map(Into::into).collect()
}

impl KernelBuilder {
    /// The counter of every loop of this name, for subscripts that are worked out before their loops are opened.
    pub fn counter(&mut self, name: &str) -> Var {
        Var(self.vars.iter().position(|known| known == name).unwrap_or_else(|| {
            self.vars.push(name.into());
            self.vars.len() - 1
        }))
    }

    pub fn size(&mut self, name: &str) -> Var {
        self.kernel.sizes.push(name.into());
        self.counter(name)
    }

    /// Adds to what the caller guarantees about the sizes.
    pub fn require(&mut self, cond: Cond) {
        self.kernel.requires = Cond::all([self.kernel.requires.clone(), cond]);
    }

    pub fn scalar(&mut self, name: &str, ty: Type) -> Expr {
        self.kernel.scalars.push(Scalar { name: name.into(), ty });
        Expr::new(ty, Value::Scalar(self.kernel.scalars.len() - 1), Vec::new())
    }

    pub fn function(&mut self, name: &str, params: &[Type], result: Type) -> FunctionRef {
        self.kernel.functions.push(Function { name: name.into(), params: params.into(), result });
        FunctionRef { function: self.kernel.functions.len() - 1, result }
    }

    /// Declares any array. The three methods that follow are for those whose subscripts start at zero.
    pub fn array(&mut self, array: Array) -> ArrayRef {
        let handle = ArrayRef { array: self.kernel.arrays.len(), ty: array.ty };
        self.kernel.arrays.push(array);
        handle
    }

    /// A read-only array of the caller's. Strides count elements.
    pub fn input(
        &mut self,
        name: &str,
        ty: Type,
        lens: impl IntoIterator<Item = impl Into<Index>>,
        strides: impl IntoIterator<Item = impl Into<Index>>,
    ) -> ArrayRef {
        self.zero_based(name, ty, indices(lens), Storage::View { strides: indices(strides) }, false)
    }

    /// An array of the caller's that the kernel may read and write.
    pub fn output(
        &mut self,
        name: &str,
        ty: Type,
        lens: impl IntoIterator<Item = impl Into<Index>>,
        strides: impl IntoIterator<Item = impl Into<Index>>,
    ) -> ArrayRef {
        self.zero_based(name, ty, indices(lens), Storage::View { strides: indices(strides) }, true)
    }

    pub fn temporary(&mut self, name: &str, ty: Type, lens: impl IntoIterator<Item = impl Into<Index>>) -> ArrayRef {
        self.zero_based(name, ty, indices(lens), Storage::Temp, true)
    }

    fn zero_based(&mut self, name: &str, ty: Type, lens: Vec<Index>, storage: Storage, writable: bool) -> ArrayRef {
        let dims = lens.into_iter().map(|end| Range { start: 0.into(), end }).collect();
        self.array(Array { name: name.into(), ty, dims, storage, writable })
    }

    /// A loop from zero up to `len`.
    pub fn for_each(&mut self, name: &str, len: impl Into<Index>, body: impl FnOnce(&mut Self, Var)) {
        let counter = self.counter(name);
        self.for_range(counter, Range { start: 0.into(), end: len.into() }, |builder| body(builder, counter));
    }

    pub fn for_range(&mut self, counter: Var, range: Range, body: impl FnOnce(&mut Self)) {
        let body = self.block(body);
        self.kernel.body.push(Item::For(Loop { name: self.vars[counter.0].clone(), range, body }));
    }

    pub fn only_if(&mut self, cond: Cond, body: impl FnOnce(&mut Self)) {
        let body = self.block(body);
        self.kernel.body.push(Item::If(cond, body));
    }

    fn block(&mut self, body: impl FnOnce(&mut Self)) -> Vec<Item> {
        let outer = std::mem::take(&mut self.kernel.body);
        body(self);
        std::mem::replace(&mut self.kernel.body, outer)
    }

    pub fn store(&mut self, target: &Cell, value: impl Into<Expr>) {
        self.statement(target, value.into(), None);
    }

    /// Computes `value` in any case, and stores it where `predicate` is true.
    pub fn store_when(&mut self, target: &Cell, value: impl Into<Expr>, predicate: Expr) {
        self.statement(target, value.into(), Some(predicate));
    }

    fn statement(&mut self, target: &Cell, value: Expr, when: Option<Expr>) {
        let graph = Graph::of([&value].into_iter().chain(&when));
        self.kernel.body.push(Item::Do(Statement {
            nodes: graph.nodes(),
            value: graph.id(&value),
            target: Some(target.access.clone()),
            when: when.as_ref().map(|when| graph.id(when)),
        }));
    }

    pub fn finish(self, name: &str) -> Result<Kernel, BuildError> {
        let KernelBuilder { mut kernel, vars } = self;
        kernel.name = name.into();
        let mut body = std::mem::take(&mut kernel.body);
        let mut scope = Scope { vars: &vars, open: kernel.sizes.clone(), declared: declared_names(&kernel)? };
        kernel.substitute(&|var| scope.depth_of(var));
        scope.renumber(&mut body)?;
        kernel.body = body;
        check_types(&kernel)?;
        Ok(kernel)
    }
}

fn declared_names(kernel: &Kernel) -> Result<HashSet<String>, NameError> {
    let scalars = kernel.scalars.iter().map(|scalar| &scalar.name);
    let arrays = kernel.arrays.iter().map(|array| &array.name);
    let functions = kernel.functions.iter().map(|function| &function.name);
    let mut declared = HashSet::new();
    for name in kernel.sizes.iter().chain(scalars).chain(arrays).chain(functions) {
        check_name(name, !declared.insert(name.clone()))?;
    }
    Ok(declared)
}

/// Turns variables that are named into variables that are numbered by depth.
struct Scope<'a> {
    vars: &'a [String],
    /// The sizes, and then the counters of the enclosing loops.
    open: Vec<String>,
    declared: HashSet<String>,
}

impl Scope<'_> {
    /// A variable that is not in scope gets a depth of its own past the last, which the type checker then refuses.
    fn depth_of(&self, var: usize) -> Index {
        let depth = self.open.iter().position(|name| Some(name) == self.vars.get(var));
        Index::var(depth.unwrap_or(self.open.len() + var))
    }

    fn renumber(&mut self, items: &mut [Item]) -> Result<(), NameError> {
        for item in items {
            match item {
                Item::For(nest) => {
                    check_name(&nest.name, self.declared.contains(&nest.name) || self.open.contains(&nest.name))?;
                    nest.range = nest.range.substitute(&|var| self.depth_of(var));
                    self.open.push(nest.name.clone());
                    self.renumber(&mut nest.body)?;
                    self.open.pop();
                }
                Item::If(cond, body) => {
                    *cond = cond.substitute(&|var| self.depth_of(var));
                    self.renumber(body)?;
                }
                Item::Do(statement) => statement.rewrite(&|index| index.substitute(&|var| self.depth_of(var))),
            }
        }
        Ok(())
    }
}
