//! Parses declarations, loops and statements.

use super::error::{Expected, ParseError};
use super::lex::{Parsed, Tokens};
use super::limits::FORMAT_VERSION;
use super::names::{check_name, is_word};
use crate::check::{check_array, check_statement};
use crate::{Array, Cond, Function, Index, Item, Kernel, Loop, NodeId, Range, Scalar, Statement, Storage, Type};
use std::collections::HashMap;

#[derive(Clone, Copy)]
pub(super) enum Name {
    Var(usize),
    Scalar(usize),
    Array(usize),
    Function(usize),
    Local(NodeId),
}

pub(super) struct Parser<'a> {
    pub tokens: Tokens<'a>,
    pub kernel: Kernel,
    pub names: HashMap<&'a str, Name>,
    pub vars: usize,
    pub statement: Statement,
}

fn empty_statement() -> Statement {
    Statement { nodes: Vec::new(), value: 0, target: None, when: None }
}

/// Parses a file of one kernel, and checks its types.
pub fn parse(source: &str) -> Result<Kernel, ParseError> {
    let mut parser = Parser::after_header(source)?;
    let kernel = parser.kernel()?;
    if parser.tokens.peek().is_empty() { Ok(kernel) } else { Err(parser.tokens.expected(Expected::End)) }
}

/// Parses a file of any number of kernels, and checks their types.
pub fn parse_all(source: &str) -> Result<Vec<Kernel>, ParseError> {
    let mut parser = Parser::after_header(source)?;
    std::iter::from_fn(|| (!parser.tokens.peek().is_empty()).then(|| parser.kernel())).collect()
}

/// Parses what would follow the declarations of `arrays` in a kernel without sizes: more declarations, and then the body.
/// The text has no header and no closing brace.
pub fn parse_body(name: &str, arrays: &[Array], source: &str) -> Result<Kernel, ParseError> {
    let mut parser = Parser::new(Tokens::new(source)?);
    parser.kernel.name = name.into();
    for array in arrays {
        let name = array.name.as_str();
        check_name(name, parser.names.contains_key(name)).map_err(|problem| parser.tokens.error_at(0, problem))?;
        parser.declare_array(name, array.clone(), 0)?;
    }
    while parser.declaration()? {}
    parser.kernel.body = parser.items_until("")?;
    Ok(parser.kernel)
}

impl<'a> Parser<'a> {
    fn new(tokens: Tokens<'a>) -> Self {
        Parser { tokens, kernel: Kernel::default(), names: HashMap::new(), vars: 0, statement: empty_statement() }
    }

    fn after_header(source: &'a str) -> Parsed<Self> {
        let mut tokens = Tokens::new(source)?;
        if !tokens.eat("outboard") {
            return Err(tokens.expected(Expected::Header));
        }
        if !tokens.eat(&FORMAT_VERSION.to_string()) {
            return Err(tokens.expected(Expected::Version));
        }
        Ok(Parser::new(tokens))
    }

    fn kernel(&mut self) -> Parsed<Kernel> {
        self.names.clear();
        self.vars = 0;
        self.tokens.expect("kernel")?;
        self.kernel.name = self.word()?.into();
        self.tokens.expect("{")?;
        while self.declaration()? {}
        self.kernel.body = self.items_until("}")?;
        Ok(std::mem::take(&mut self.kernel))
    }

    fn word(&mut self) -> Parsed<&'a str> {
        if !is_word(self.tokens.peek()) {
            return Err(self.tokens.expected(Expected::Name));
        }
        Ok(self.tokens.take())
    }

    fn new_name(&mut self) -> Parsed<&'a str> {
        let at = self.tokens.position();
        let name = self.word()?;
        check_name(name, self.names.contains_key(name)).map_err(|problem| self.tokens.error_at(at, problem))?;
        Ok(name)
    }

    fn ty(&mut self) -> Parsed<Type> {
        let ty = Type::ALL.into_iter().find(|ty| self.tokens.eat(ty.name()));
        ty.ok_or_else(|| self.tokens.expected(Expected::Type))
    }

    /// Parses a list up to and including `close`.
    pub fn list<T>(&mut self, close: &'static str, mut element: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut list = Vec::new();
        while !self.tokens.eat(close) {
            list.push(element(self)?);
            if !self.tokens.eat(",") && self.tokens.peek() != close {
                return Err(self.tokens.expected(Expected::CommaOr(close)));
            }
        }
        Ok(list)
    }

    fn declaration(&mut self) -> Parsed<bool> {
        if self.tokens.eat("size") {
            loop {
                let name = self.new_name()?;
                self.names.insert(name, Name::Var(self.vars));
                self.kernel.sizes.push(name.into());
                self.vars += 1;
                if !self.tokens.eat(",") {
                    break;
                }
            }
        } else if self.tokens.eat("require") {
            self.kernel.requires = Cond::all([self.kernel.requires.clone(), self.cond()?]);
        } else if self.tokens.eat("scalar") {
            let name = self.new_name()?;
            self.tokens.expect(":")?;
            let ty = self.ty()?;
            self.names.insert(name, Name::Scalar(self.kernel.scalars.len()));
            self.kernel.scalars.push(Scalar { name: name.into(), ty });
        } else if self.tokens.eat("extern") {
            let name = self.new_name()?;
            self.tokens.expect("(")?;
            let params = self.list(")", Self::ty)?;
            self.tokens.expect("->")?;
            let result = self.ty()?;
            self.names.insert(name, Name::Function(self.kernel.functions.len()));
            self.kernel.functions.push(Function { name: name.into(), params, result });
        } else if matches!(self.tokens.peek(), "in" | "out" | "temp") {
            self.array()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn array(&mut self) -> Parsed<()> {
        let kind = self.tokens.take();
        let at = self.tokens.position();
        let name = self.new_name()?;
        self.tokens.expect(":")?;
        let ty = self.ty()?;
        let dims = if self.tokens.eat("[") { self.list("]", Self::range)? } else { Vec::new() };
        let storage = if kind == "temp" {
            Storage::Temp
        } else if self.tokens.eat("rows") {
            Storage::Rows
        } else if self.tokens.eat("stride") {
            self.tokens.expect("[")?;
            Storage::View { strides: self.list("]", Self::index)? }
        } else if dims.len() > 2 {
            return Err(self.tokens.expected(Expected::Strides));
        } else {
            let pitch = dims.get(1).map(|dim| dim.end.clone() - dim.start.clone());
            Storage::View { strides: pitch.into_iter().chain(dims.first().map(|_| 1.into())).collect() }
        };
        let array = Array { name: name.into(), ty, dims, storage, writable: kind != "in" };
        self.declare_array(name, array, at)
    }

    /// `at` is the token that an error points at.
    fn declare_array(&mut self, name: &'a str, array: Array, at: usize) -> Parsed<()> {
        check_array(&array, self.vars).map_err(|problem| self.tokens.error_at(at, problem))?;
        self.names.insert(name, Name::Array(self.kernel.arrays.len()));
        self.kernel.arrays.push(array);
        Ok(())
    }

    fn range(&mut self) -> Parsed<Range> {
        let first = self.index()?;
        Ok(if self.tokens.eat("..") {
            Range { start: first, end: self.index()? }
        } else {
            Range { start: 0.into(), end: first }
        })
    }

    /// Parses items up to and including `close`, which is empty for the end of the text.
    fn items_until(&mut self, close: &str) -> Parsed<Vec<Item>> {
        self.tokens.enter()?;
        let mut items = Vec::new();
        while !self.tokens.eat(close) {
            items.push(self.item()?);
        }
        self.tokens.leave();
        Ok(items)
    }

    fn item(&mut self) -> Parsed<Item> {
        if self.tokens.eat("for") {
            let name = self.new_name()?;
            self.tokens.expect("in")?;
            let range = self.range()?;
            self.tokens.expect("{")?;
            self.names.insert(name, Name::Var(self.vars));
            self.vars += 1;
            let body = self.items_until("}")?;
            self.vars -= 1;
            self.names.remove(name);
            return Ok(Item::For(Loop { name: name.into(), range, body }));
        }
        if self.tokens.eat("if") {
            let cond = self.cond()?;
            self.tokens.expect("{")?;
            return Ok(Item::If(cond, self.items_until("}")?));
        }
        let braced = self.tokens.eat("do");
        let mut locals = Vec::new();
        if braced {
            self.tokens.expect("{")?;
            while self.tokens.eat("let") {
                let name = self.new_name()?;
                self.tokens.expect("=")?;
                let node = self.predicated()?;
                self.names.insert(name, Name::Local(node));
                locals.push(name);
            }
        }
        let statement = self.assignment()?;
        for name in locals {
            self.names.remove(name);
        }
        if braced {
            self.tokens.expect("}")?;
        }
        Ok(Item::Do(statement))
    }

    fn assignment(&mut self) -> Parsed<Statement> {
        let at = self.tokens.position();
        if !self.tokens.eat("eval") {
            let Some(&Name::Array(array)) = self.names.get(self.tokens.peek()) else {
                return Err(self.tokens.expected(Expected::Item));
            };
            self.tokens.take();
            self.statement.target = Some(self.access(array)?);
            self.tokens.expect("=")?;
        }
        self.statement.value = self.sum()?;
        if self.tokens.eat("when") {
            self.statement.when = Some(self.sum()?);
        }
        let statement = std::mem::replace(&mut self.statement, empty_statement());
        check_statement(&self.kernel, &statement, self.vars).map_err(|problem| self.tokens.error_at(at, problem))?;
        Ok(statement)
    }

    fn comparison(&mut self) -> Parsed<Cond> {
        if self.tokens.eat("true") {
            return Ok(Cond::TRUE);
        }
        if self.tokens.eat("false") {
            return Ok(Cond::FALSE);
        }
        if self.tokens.bracket_holds_condition() && self.tokens.eat("(") {
            let cond = self.cond()?;
            self.tokens.expect(")")?;
            return Ok(cond);
        }
        let left = self.index()?;
        let compare: fn(Index, Index) -> Cond = match self.tokens.peek() {
            "<" => |a, b| a.at_most(b - 1),
            "<=" => |a, b| a.at_most(b),
            ">" => |a, b| a.at_least(b + 1),
            ">=" => |a, b| a.at_least(b),
            "==" => |a, b| a.equals(b),
            "!=" => |a, b| a.equals(b).negated(),
            _ => return Err(self.tokens.expected(Expected::Comparison)),
        };
        self.tokens.take();
        Ok(compare(left, self.index()?))
    }

    pub fn cond(&mut self) -> Parsed<Cond> {
        self.tokens.enter()?;
        let mut choices = Vec::new();
        while choices.is_empty() || self.tokens.eat("or") {
            let mut parts = vec![self.comparison()?];
            while self.tokens.eat("and") {
                parts.push(self.comparison()?);
            }
            choices.push(Cond::all(parts));
        }
        self.tokens.leave();
        Ok(Cond::any(choices))
    }
}
