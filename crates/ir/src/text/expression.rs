//! Parses indices and data expressions.

use super::error::{Expected, ParseProblem};
use super::lex::Parsed;
use super::limits::{MAX_INDEX_CONSTANT, MAX_INDEX_TERMS};
use super::parse::{Name, Parser};
use crate::check::check_node;
use crate::{Access, Index, Node, NodeId, Op, Type, Value};
use std::cell::Cell;

fn magnitude(index: &Index) -> i128 {
    index
        .terms()
        .iter()
        .map(|(_, factor)| *factor)
        .chain([index.constant()])
        .map(|n| i128::from(n).abs())
        .max()
        .unwrap_or(0)
}

/// The bits of a literal such as `7i16`, `0.5f32` or `0x7ff0000000000000_f64`.
fn literal(token: &str, negative: bool) -> Option<(Type, u64)> {
    let (ty, digits) = Type::ALL.into_iter().find_map(|ty| Some((ty, token.strip_suffix(ty.name())?)))?;
    let sign = if negative { ty.sign_bit() } else { 0 };
    let bits = match (digits.strip_prefix("0x"), ty) {
        (Some(hex), _) => u64::from_str_radix(hex.strip_suffix('_')?, 16).ok().filter(|_| !negative)?,
        (None, Type::F32) => u64::from(digits.parse::<f32>().ok().filter(|v| v.is_finite())?.to_bits()) ^ sign,
        (None, Type::F64) => digits.parse::<f64>().ok().filter(|v| v.is_finite())?.to_bits() ^ sign,
        (None, _) if negative => digits.parse::<u64>().ok().filter(|v| *v <= sign)?.wrapping_neg() & ty.mask(),
        (None, _) => digits.parse().ok()?,
    };
    (bits <= ty.mask()).then_some((ty, bits))
}

impl Parser<'_> {
    pub fn index(&mut self) -> Parsed<Index> {
        let mut sum = self.index_product()?;
        loop {
            let at = self.tokens.position();
            sum = match self.tokens.peek() {
                "+" | "-" => {
                    let sign = if self.tokens.take() == "+" { 1 } else { -1 };
                    sum + self.index_product()? * sign
                }
                _ => return Ok(sum),
            };
            self.limit(at, magnitude(&sum))?;
        }
    }

    fn limit(&self, at: usize, magnitude: i128) -> Parsed<()> {
        if magnitude > MAX_INDEX_CONSTANT.into() {
            return Err(self.tokens.error_at(at, ParseProblem::IndexConstantTooLarge));
        }
        Ok(())
    }

    fn index_product(&mut self) -> Parsed<Index> {
        let mut product = self.index_atom()?;
        let mut divisions = 0;
        while matches!(self.tokens.peek(), "*" | "/" | "%") {
            let at = self.tokens.position();
            let sign = self.tokens.take();
            let right = self.index_atom()?;
            if sign != "*" {
                self.tokens.enter()?;
                divisions += 1;
            } else {
                self.limit(at, magnitude(&product) * magnitude(&right))?;
            }
            product = match (sign, product.as_constant(), right.as_constant()) {
                ("*", Some(factor), _) => right * factor,
                ("*", _, Some(factor)) => product * factor,
                ("/", _, Some(divisor @ 1..)) => product.floor_div(divisor),
                ("%", _, Some(divisor @ 1..)) => product.modulo(divisor),
                ("*", ..) => return Err(self.tokens.error_at(at, ParseProblem::ProductNotAffine)),
                _ => return Err(self.tokens.error_at(at, ParseProblem::QuotientNotAffine)),
            };
            let terms = Cell::new(0);
            if product.any_var(&|_| terms.replace(terms.get() + 1) >= MAX_INDEX_TERMS) {
                return Err(self.tokens.error_at(at, ParseProblem::TooManyIndexTerms));
            }
        }
        (0..divisions).for_each(|_| self.tokens.leave());
        Ok(product)
    }

    fn index_atom(&mut self) -> Parsed<Index> {
        self.tokens.enter()?;
        let (at, token) = (self.tokens.position(), self.tokens.peek());
        let index = if self.tokens.eat("-") {
            -self.index_atom()?
        } else if self.tokens.eat("(") {
            let index = self.index()?;
            self.tokens.expect(")")?;
            index
        } else if self.tokens.eat("min") || self.tokens.eat("max") {
            self.tokens.expect("(")?;
            match self.list(")", Self::index)? {
                none if none.is_empty() => {
                    return Err(self.tokens.error_at(at, ParseProblem::NoArguments { function: token.into() }));
                }
                choices if token == "min" => Index::least(choices),
                choices => Index::greatest(choices),
            }
        } else if self.tokens.eat("choose") {
            self.tokens.expect("(")?;
            let cond = self.cond()?;
            self.tokens.expect(",")?;
            let Ok([yes, no]) = <[Index; 2]>::try_from(self.list(")", Self::index)?) else {
                return Err(self.tokens.error_at(at, ParseProblem::ChooseArguments));
            };
            Index::choose(cond, yes, no)
        } else if let Ok(constant) = token.parse::<i128>() {
            self.limit(at, constant)?;
            self.tokens.take();
            (constant as i64).into()
        } else if let Some(&Name::Var(var)) = self.names.get(token) {
            self.tokens.take();
            Index::var(var)
        } else {
            return Err(self.tokens.expected(Expected::Index));
        };
        self.tokens.leave();
        Ok(index)
    }

    pub fn access(&mut self, array: usize) -> Parsed<Access> {
        let subscripts = if self.tokens.eat("[") { self.list("]", Self::index)? } else { Vec::new() };
        Ok(Access { array, subscripts })
    }

    fn push(&mut self, at: usize, node: Node) -> Parsed<NodeId> {
        self.statement.nodes.push(node);
        let id = self.statement.nodes.len() - 1;
        check_node(&self.kernel, &self.statement, id, self.vars).map_err(|why| self.tokens.error_at(at, why))?;
        Ok(id)
    }

    fn operation(&mut self, at: usize, op: Op, result: Option<Type>, args: Vec<NodeId>) -> Parsed<NodeId> {
        let operand = args.last().filter(|_| !op.is_comparison()).map(|arg| self.statement.nodes[*arg].ty);
        let ty = result.or(operand).unwrap_or(Type::Bool);
        self.push(at, Node { ty, value: Value::Op(op), args, when: None })
    }

    /// Parses `expression` or `operation when predicate`.
    pub fn predicated(&mut self) -> Parsed<NodeId> {
        let known = self.statement.nodes.len();
        let id = self.sum()?;
        let at = self.tokens.position();
        if !self.tokens.eat("when") {
            return Ok(id);
        }
        if id < known || self.statement.nodes[id].when.is_some() {
            return Err(self.tokens.error_at(at, ParseProblem::MisplacedWhen));
        }
        let node = self.statement.nodes.remove(id);
        let when = Some(self.sum()?);
        self.push(at, Node { when, ..node })
    }

    pub fn sum(&mut self) -> Parsed<NodeId> {
        self.chain([("+", Op::Add), ("-", Op::Sub)], |p| p.chain([("*", Op::Mul), ("/", Op::Div)], Self::operand))
    }

    fn chain(&mut self, signs: [(&str, Op); 2], operand: fn(&mut Self) -> Parsed<NodeId>) -> Parsed<NodeId> {
        let mut left = operand(self)?;
        loop {
            let at = self.tokens.position();
            let Some((_, op)) = signs.into_iter().find(|(sign, _)| self.tokens.eat(sign)) else { return Ok(left) };
            let right = operand(self)?;
            left = self.operation(at, op, None, vec![left, right])?;
        }
    }

    fn operand(&mut self) -> Parsed<NodeId> {
        self.tokens.enter()?;
        let at = self.tokens.position();
        let negative = self.tokens.eat("-");
        let token = self.tokens.peek();
        let id = if token.starts_with(|c: char| c.is_ascii_digit()) {
            let (ty, bits) = literal(token, negative).ok_or_else(|| self.tokens.expected(Expected::Literal))?;
            self.tokens.take();
            self.push(at, Node::leaf(ty, Value::Constant(bits)))?
        } else if negative {
            let operand = self.operand()?;
            self.operation(at, Op::Neg, None, vec![operand])?
        } else if self.tokens.eat("(") {
            let id = self.predicated()?;
            self.tokens.expect(")")?;
            id
        } else {
            self.named(at, token)?
        };
        self.tokens.leave();
        Ok(id)
    }

    fn arguments(&mut self) -> Parsed<Vec<NodeId>> {
        self.tokens.expect("(")?;
        self.list(")", Self::predicated)
    }

    fn named(&mut self, at: usize, token: &str) -> Parsed<NodeId> {
        let (stem, suffix) = token.split_once('.').unwrap_or((token, ""));
        let op = Op::ALL.iter().copied().find(|op| op.name() == stem);
        let name = self.names.get(token).copied();
        let result = Type::ALL.into_iter().find(|ty| ty.name() == suffix);
        let special = match (stem, result) {
            ("gather", Some(ty)) => Some(Node::leaf(ty, Value::Gather)),
            _ => (token == "escape").then(|| Node::leaf(Type::Bool, Value::Escape)),
        };
        if let Some(node) = special {
            self.tokens.take();
            let args = self.arguments()?;
            return self.push(at, Node { args, ..node });
        }
        if op.is_none() && name.is_none() && token != "index" {
            return Err(self.tokens.expected(Expected::Operand));
        }
        self.tokens.take();
        let node = match (name, op) {
            (Some(Name::Local(id)), _) => return Ok(id),
            (Some(Name::Var(_)), _) => {
                return Err(self.tokens.error_at(at, ParseProblem::IndexAsData { name: token.into() }));
            }
            (Some(Name::Scalar(scalar)), _) => Node::leaf(self.kernel.scalars[scalar].ty, Value::Scalar(scalar)),
            (Some(Name::Array(array)), _) if self.tokens.peek_at(1) == "@" => {
                self.tokens.expect("[")?;
                self.tokens.take();
                let args = self.list("]", Self::sum)?;
                Node { ty: self.kernel.arrays[array].ty, value: Value::Lookup(array), args, when: None }
            }
            (Some(Name::Array(array)), _) => Node::leaf(self.kernel.arrays[array].ty, Value::Load(self.access(array)?)),
            (Some(Name::Function(function)), _) => {
                let args = self.arguments()?;
                Node { ty: self.kernel.functions[function].result, value: Value::Call(function), args, when: None }
            }
            (None, Some(op)) => {
                if op.is_conversion() && result.is_none() || !op.is_conversion() && !suffix.is_empty() {
                    return Err(self.tokens.error_at(at, ParseProblem::ResultSuffix));
                }
                let args = self.arguments()?;
                return self.operation(at, op, result, args);
            }
            (None, None) => {
                self.tokens.expect("(")?;
                let index = self.index()?;
                self.tokens.expect(")")?;
                Node::leaf(Type::I64, Value::Index(index))
            }
        };
        self.push(at, node)
    }
}
