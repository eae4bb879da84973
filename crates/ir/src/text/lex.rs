//! Splits text into words, numbers and punctuation.

use super::error::{Expected, ParseError, ParseProblem};
use super::limits::{MAX_BYTES, MAX_NESTING};

pub(super) type Parsed<T> = Result<T, ParseError>;

struct Token<'a> {
    /// In bytes from the start of the source.
    offset: usize,
    text: &'a str,
}

pub(super) struct Tokens<'a> {
    source: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
}

const PUNCTUATION: [&str; 22] = [
    "..", "->", "<=", ">=", "==", "!=", "(", ")", "[", "]", "{", "}", ",", ":", "+", "-", "*", "/", "%", "<", ">", "=",
];

fn token_len(rest: &str) -> Option<usize> {
    let bytes = rest.as_bytes();
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if !is_word(bytes[0]) {
        return PUNCTUATION.iter().chain(&["@"]).find(|mark| rest.starts_with(**mark)).map(|mark| mark.len());
    }
    let decimal = bytes[0].is_ascii_digit() && !rest.starts_with("0x");
    let continues = |at: usize| match bytes[at] {
        b'.' => bytes.get(at + 1).is_some_and(|next| is_word(*next)),
        b'-' | b'+' => decimal && matches!(bytes[at - 1], b'e' | b'E'),
        byte => is_word(byte),
    };
    Some((1..bytes.len()).find(|at| !continues(*at)).unwrap_or(bytes.len()))
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str) -> Parsed<Self> {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        if source.len() > MAX_BYTES {
            return Err(ParseError::at(source, 0, ParseProblem::TooLong));
        }
        let mut tokens = Vec::new();
        let mut rest = source.trim_start();
        while let Some(first) = rest.chars().next() {
            let offset = source.len() - rest.len();
            let len = if first == '#' {
                rest.find(['\n', '\r']).unwrap_or(rest.len())
            } else {
                let len = token_len(rest)
                    .ok_or_else(|| ParseError::at(source, offset, ParseProblem::UnexpectedCharacter(first)))?;
                tokens.push(Token { offset, text: &rest[..len] });
                len
            };
            rest = rest[len..].trim_start();
        }
        Ok(Tokens { source, tokens, next: 0, depth: 0 })
    }

    pub fn position(&self) -> usize {
        self.next
    }

    /// The token `ahead` places on, or the empty string past the end.
    pub fn peek_at(&self, ahead: usize) -> &'a str {
        self.tokens.get(self.next + ahead).map_or("", |token| token.text)
    }

    pub fn peek(&self) -> &'a str {
        self.peek_at(0)
    }

    pub fn take(&mut self) -> &'a str {
        self.next += 1;
        self.tokens.get(self.next - 1).map_or("", |token| token.text)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    pub fn expect(&mut self, token: &'static str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(Expected::Token(token))) }
    }

    pub fn expected(&self, expected: Expected) -> ParseError {
        let problem = match self.peek() {
            "" => ParseProblem::UnexpectedEnd { expected },
            token => ParseProblem::UnexpectedToken { expected, found: token.into() },
        };
        self.error_at(self.next, problem)
    }

    pub fn error_at(&self, position: usize, problem: impl Into<ParseProblem>) -> ParseError {
        let offset = self.tokens.get(position).map_or(self.source.trim_end().len(), |token| token.offset);
        ParseError::at(self.source, offset, problem.into())
    }

    pub fn enter(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(self.error_at(self.next, ParseProblem::TooDeep));
        }
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    /// Whether the bracket that opens here holds a comparison of its own.
    pub fn bracket_holds_condition(&self) -> bool {
        let mut open: Vec<bool> = Vec::new();
        let mut previous = "";
        for Token { text: token, .. } in &self.tokens[self.next..] {
            match *token {
                "(" => open.push(previous == "choose"),
                ")" if open.len() <= 1 => return false,
                ")" => drop(open.pop()),
                "<" | "<=" | ">" | ">=" | "==" | "!=" | "true" | "false" if !open.contains(&true) => return true,
                _ if open.is_empty() || open.len() > MAX_NESTING => return false,
                _ => {}
            }
            previous = token;
        }
        false
    }
}
