//! A kernel's indices, accesses and statements as OpenCL C.

use crate::abilities::Abilities;
use crate::error::Error;
use crate::operations::Operation;
use crate::strict;
use crate::syntax::{Expr, Line, Operator, call, literal, long, type_name, ulong, word};
use outboard_ir::{Access, Atom, Cond, Index, Kernel, Node, NodeId, Statement, Storage, Value};
use outboard_reason::PortabilityReason;

pub const FLOOR_DIV: &str =
    "\nlong floor_div(long value, long divisor) { return (value - (value < 0 ? divisor - 1 : 0)) / divisor; }\n";

/// Only letters and digits of a user's name reach the code, and the ending keeps it apart from OpenCL's own.
pub fn identifier(name: &str, kind: char, number: usize) -> String {
    let plain = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).chars().filter(char::is_ascii_alphanumeric);
    format!("{}_{kind}{number}", plain.take(40).collect::<String>())
}

/// The code of one stage, and how it is launched.
pub struct StageCode {
    pub lines: Vec<Line>,
    /// The items of a work-group.
    pub group: [usize; 3],
    /// The points that a work-group computes.
    pub tile: [usize; 3],
}

pub struct Writer<'a> {
    pub kernel: &'a Kernel,
    pub abilities: &'a Abilities,
    /// Whether operations on floats must give x86's exception flags and NaNs.
    pub is_strict: bool,
}

impl Writer<'_> {
    pub fn var(&self, var: usize) -> String {
        self.kernel.sizes.get(var).map_or(format!("x{var}"), |size| identifier(size, 'n', var))
    }

    pub fn array(&self, array: usize) -> String {
        identifier(&self.kernel.arrays[array].name, 'a', array)
    }

    pub fn scalar(&self, scalar: usize) -> String {
        identifier(&self.kernel.scalars[scalar].name, 's', scalar)
    }

    /// A value is named for the array that it is from, or for the operation that makes it.
    fn value(&self, statement: &Statement, id: NodeId) -> String {
        let origin: &str = match &statement.nodes[id].value {
            Value::Load(Access { array, .. }) | Value::Lookup(array) => &self.kernel.arrays[*array].name,
            Value::Scalar(scalar) => &self.kernel.scalars[*scalar].name,
            Value::Op(op) => op.name(),
            Value::Index(_) => "index",
            _ => "constant",
        };
        identifier(origin, 'v', id)
    }

    fn atom(&self, atom: &Atom) -> Expr {
        let nested = |function: &str, list: &[Index]| {
            list[1..].iter().fold(self.index(&list[0]), |best, other| call(function, [best, self.index(other)]))
        };
        match atom {
            Atom::Var(var) => word(self.var(*var)),
            Atom::Floor(inner, divisor) => call("floor_div", [self.index(inner), (*divisor).into()]),
            Atom::Min(list) => nested("min", list),
            Atom::Max(list) => nested("max", list),
            Atom::If(cond, yes, no) => self.cond(cond).choose(self.index(yes), self.index(no)),
        }
    }

    /// A sum of type `long`.
    pub fn index(&self, index: &Index) -> Expr {
        let term = |atom: &Atom, factor: i64| match factor {
            1 => self.atom(atom),
            -1 => self.atom(atom).unary('-'),
            _ => word(factor) * self.atom(atom),
        };
        let Some(((atom, factor), others)) = index.terms().split_first() else { return long(index.constant()) };
        let sum = others.iter().fold(term(atom, *factor), |sum, (atom, factor)| match factor.checked_neg() {
            Some(size @ 1..) => sum - term(atom, size),
            _ => sum + term(atom, *factor),
        });
        match index.constant().checked_neg() {
            Some(0) => sum,
            Some(size @ 1..) => sum - long(size),
            _ => sum + long(index.constant()),
        }
    }

    /// An index that is used as data may overflow, which OpenCL C defines only for unsigned types.
    fn wrapping(&self, index: &Index) -> Expr {
        let terms = index.terms().iter().map(|(atom, factor)| ulong(*factor as u64) * self.atom(atom).cast("ulong"));
        terms.fold(ulong(index.constant() as u64), |sum, term| sum + term)
    }

    pub fn cond(&self, cond: &Cond) -> Expr {
        let joined = |operator: Operator, parts: &[Cond]| {
            let parts = parts.iter().map(|part| self.cond(part));
            parts.reduce(|joined, part| joined.binary(operator, part)).unwrap_or(word(operator == Operator::And))
        };
        match cond {
            _ if cond.as_constant().is_some() => word(cond.eval(&[])),
            Cond::NonNegative(index) => self.index(index).binary(Operator::AtLeast, 0),
            Cond::Zero(index) => self.index(index).binary(Operator::Equal, 0),
            Cond::All(parts) => joined(Operator::And, parts),
            Cond::Any(parts) => joined(Operator::Or, parts),
        }
    }

    pub fn access(&self, access: &Access) -> Expr {
        let array = &self.kernel.arrays[access.array];
        // Subscripts with constant strides make one index. The others are products, which an index cannot hold.
        let mut linear = Index::default();
        let mut products = Vec::new();
        for (at, subscript) in access.subscripts.iter().enumerate() {
            let (position, factors): (Index, Vec<Index>) = match &array.storage {
                Storage::View { strides } => (subscript.clone(), vec![strides[at].clone()]),
                _ => {
                    let inner = array.dims[at + 1..].iter().map(|dim| dim.end.clone() - dim.start.clone());
                    (subscript.clone() - array.dims[at].start.clone(), inner.collect())
                }
            };
            match factors.iter().try_fold(1i64, |product, factor| product.checked_mul(factor.as_constant()?)) {
                Some(stride) => linear = linear + position * stride,
                None => {
                    products.push(factors.iter().fold(self.index(&position), |product, own| product * self.index(own)))
                }
            }
        }
        let offset = match products.into_iter().reduce(|sum, product| sum + product) {
            Some(products) => products + self.index(&linear),
            None => self.index(&linear),
        };
        word(self.array(access.array)).at(offset)
    }

    fn node(&self, statement: &Statement, node: &Node, near: &dyn Fn(&Access) -> Option<Expr>) -> Result<Expr, Error> {
        let operands: Vec<Expr> = node.args.iter().map(|arg| word(self.value(statement, *arg))).collect();
        Ok(match &node.value {
            Value::Constant(bits) => literal(node.ty, *bits),
            Value::Scalar(scalar) => word(self.scalar(*scalar)),
            Value::Index(index) => self.wrapping(index),
            Value::Load(access) => near(access).unwrap_or_else(|| self.access(access)),
            Value::Lookup(table) => word(self.array(*table)).at(match &self.kernel.arrays[*table].storage {
                Storage::View { strides } => operands[0].cast("long") * self.index(&strides[0]),
                _ => operands[0].clone(),
            }),
            Value::Op(op) => {
                let ty = statement.nodes[node.args[node.args.len() - 1]].ty;
                let operation = Operation { op: *op, ty, result: node.ty, operands: &operands };
                let plain = operation.plain(self.abilities)?;
                if self.is_strict && op.may_raise(ty) { strict::operation(&operation, plain)? } else { plain }
            }
            Value::Call(function) => {
                let function = self.kernel.functions[*function].name.clone();
                return Err(PortabilityReason::KernelCallsLibrary { function }.into());
            }
            Value::Gather => return Err(PortabilityReason::KernelGathers.into()),
            Value::Escape => return Err(PortabilityReason::KernelEscapes.into()),
        })
    }

    /// Declares each value of the statement. `near` may give a cell that is nearer at hand than the array's.
    pub fn values(&self, statement: &Statement, near: &dyn Fn(&Access) -> Option<Expr>) -> Result<Vec<Line>, Error> {
        let declare = |(id, node): (NodeId, &Node)| {
            self.abilities.check_type(node.ty)?;
            let mut value = self.node(statement, node, near)?;
            if let Some(when) = node.when {
                value = word(self.value(statement, when)).choose(value, 0);
            }
            Ok(Line::constant(type_name(node.ty), self.value(statement, id), value))
        };
        statement.nodes.iter().enumerate().map(declare).collect()
    }

    /// It follows the statement's [values](Writer::values).
    pub fn store(&self, statement: &Statement, place: Expr) -> Line {
        let assign = Line::Assign { place, value: word(self.value(statement, statement.value)) };
        match statement.when {
            Some(when) => Line::If(word(self.value(statement, when)), vec![assign]),
            None => assign,
        }
    }
}
