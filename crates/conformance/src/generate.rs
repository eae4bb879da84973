//! Random kernels, as text.

use fastrand::Rng;
use outboard_ir::{Op, Type};

const NAMES: [&str; 3] = ["i", "j", "k"];
const DATA: [Type; 6] = [Type::F64, Type::F32, Type::I32, Type::I64, Type::I16, Type::I8];

struct Generator {
    random: Rng,
    /// The type of each array. The first three are written.
    types: Vec<Type>,
    depth: usize,
    /// Whether to keep to the operations of numerical code, which gives the scheduler more to do.
    plain: bool,
}

/// A kernel of one size, `n`. Every subscript stays within `-2..n + 2`.
pub fn kernel(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let plain = random.bool();
    let main = DATA[random.usize(..if plain { 3 } else { 6 })];
    let types = (0..6).map(|_| if plain || random.bool() { main } else { DATA[random.usize(..6)] }).collect();
    let mut generator = Generator { random, types, depth: 0, plain };
    let mut text = format!(
        "outboard 1\nkernel random {{\nsize n\nscalar s: {}\nin table: i16[256]\nextern twice(f64) -> f64\n",
        main.name()
    );
    for (at, ty) in generator.types.iter().enumerate() {
        let rows = if !plain && generator.random.u8(..6) == 0 { "rows" } else { "" };
        text += &format!("{} a{at}: {}[-2..n + 2, -2..n + 2] {rows}\n", if at < 3 { "out" } else { "in" }, ty.name());
    }
    text + &generator.nest(main) + "}\n"
}

impl Generator {
    fn counter(&mut self) -> &'static str {
        NAMES[self.random.usize(..self.depth)]
    }

    fn nest(&mut self, main: Type) -> String {
        let range = match self.random.u8(..if self.depth == 0 { 1 } else { 7 }) {
            5 => format!("0..{} + 1", self.counter()),
            6 => format!("{} + 1..n", self.counter()),
            _ => "0..n".into(),
        };
        let mut text = format!("for {} in {range} {{\n", NAMES[self.depth]);
        self.depth += 1;
        for _ in 0..1 + self.random.usize(..4) / 3 {
            let nests = self.depth < 3 && self.random.usize(..8) > 2 * self.depth - 2;
            text += &if nests { self.nest(main) } else { self.statement(main) };
        }
        self.depth -= 1;
        text + "}\n"
    }

    fn subscript(&mut self, counter: &str) -> String {
        match self.random.u8(..if self.plain { 12 } else { 16 }) {
            9 => format!("{counter} - 1"),
            10 => format!("{counter} + {}", self.random.u8(1..3)),
            12 => format!("n - 1 - {counter}"),
            13 => format!("{counter} / 2"),
            14 => format!("max({counter} - 1, 1 - {counter})"),
            15 => "0".into(),
            _ => counter.into(),
        }
    }

    fn access(&mut self, array: usize) -> String {
        let mut counters = NAMES[..self.depth].to_vec();
        self.random.shuffle(&mut counters);
        counters.truncate(2);
        if self.random.u8(..4) > 0 {
            counters.sort_unstable();
        }
        format!("a{array}[{}, {}]", self.subscript(counters[0]), self.subscript(counters[counters.len() - 1]))
    }

    fn statement(&mut self, main: Type) -> String {
        let array = self.random.usize(..3);
        let (ty, target) = (self.types[array], self.access(array));
        let own = if self.random.bool() { format!("{target} + ") } else { String::new() };
        let value = self.expression(ty, main, 2);
        let when = if self.random.u8(..6) == 0 {
            format!(" when {}", self.expression(Type::Bool, main, 1))
        } else {
            String::new()
        };
        let statement = format!("{target} = {own}{value}{when}\n");
        match self.random.u8(..16) {
            0 => format!("if {} % 2 == 0 {{ {statement} }}\n", self.counter()),
            1 => format!("if {} != {} {{ {statement} }}\n", NAMES[0], NAMES[self.depth - 1]),
            2 if !self.plain => format!("eval {value}\n"),
            _ => statement,
        }
    }

    fn leaf(&mut self, ty: Type, main: Type) -> Option<String> {
        let arrays: Vec<usize> =
            (0..6).filter(|array| self.types[*array] == ty && (*array >= 3 || self.random.u8(..4) == 0)).collect();
        Some(match (self.random.u8(..10), self.random.choice(arrays)) {
            (0, _) if ty == main => "s".into(),
            (1, _) if ty == Type::I64 => format!("index(3*{} - {} / 3)", self.counter(), self.counter()),
            (_, Some(array)) => self.access(array),
            _ if ty == Type::Bool => return None,
            _ => format!("{}{}", self.random.i8(-3..8) | 2, ty.name()),
        })
    }

    fn expression(&mut self, ty: Type, main: Type, depth: usize) -> String {
        if let Some(leaf) = self.leaf(ty, main).filter(|_| depth == 0 || self.random.u8(..5) == 0) {
            return leaf;
        }
        let deeper = depth.saturating_sub(1);
        match (self.random.u8(..20), ty) {
            (0, Type::F64) => return format!("twice({})", self.expression(ty, main, deeper)),
            (0, Type::I16) => return format!("table[@{}]", self.expression(Type::I8, main, deeper)),
            _ => {}
        }
        let (op, operands) = loop {
            let usual = [Op::Add, Op::Sub, Op::Mul, Op::Mul, Op::Min, Op::Div, Op::Lt];
            let op = if self.plain || depth == 0 {
                usual[self.random.usize(..7)]
            } else {
                Op::ALL[self.random.usize(..Op::ALL.len())]
            };
            let operand = if self.random.bool() { main } else { Type::ALL[self.random.usize(..7)] };
            let operands: Vec<Type> =
                (0..op.arity()).map(|at| if (op, at) == (Op::Select, 0) { Type::Bool } else { operand }).collect();
            // A computed NaN's bits are unspecified, so no float becomes an integer that way.
            if op.accepts(&operands, ty) && (op != Op::Bitcast || ty.is_float()) {
                break (op, operands);
            }
        };
        let name = if op.is_conversion() { format!("{}.{}", op.name(), ty.name()) } else { op.name().into() };
        let args: Vec<String> = operands.into_iter().map(|operand| self.expression(operand, main, deeper)).collect();
        let call = format!("{name}({})", args.join(", "));
        if depth > 0 && self.random.u8(..12) == 0 {
            format!("({call} when {})", self.expression(Type::Bool, main, 0))
        } else {
            call
        }
    }
}
