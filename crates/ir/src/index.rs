//! Piecewise quasi-affine integers, and conditions on them.

use serde::{Deserialize, Serialize};
use std::ops::{Add, Mul, Neg, Sub};

/// A sum of atoms with constant factors. Terms are sorted and never zero, so equal sums compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Index {
    terms: Vec<(Atom, i64)>,
    constant: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Atom {
    /// A kernel numbers its sizes first, then the enclosing loops from the outside in.
    Var(usize),
    /// Division by a positive constant, rounded down.
    Floor(Index, i64),
    Min(Vec<Index>),
    Max(Vec<Index>),
    If(Box<Cond>, Index, Index),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Cond {
    NonNegative(Index),
    Zero(Index),
    All(Vec<Cond>),
    Any(Vec<Cond>),
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Index { terms: Vec::new(), constant }
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Self {
        Index { terms: vec![(atom, 1)], constant: 0 }
    }
}

impl Index {
    pub fn var(var: usize) -> Index {
        Atom::Var(var).into()
    }

    pub fn linear(factors: &[i64], constant: i64) -> Index {
        let terms = factors.iter().enumerate().filter(|(_, f)| **f != 0).map(|(v, f)| (Atom::Var(v), *f)).collect();
        Index { terms, constant }
    }

    pub fn terms(&self) -> &[(Atom, i64)] {
        &self.terms
    }

    pub fn constant(&self) -> i64 {
        self.constant
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn is_affine(&self) -> bool {
        self.terms.iter().all(|(atom, _)| matches!(atom, Atom::Var(_)))
    }

    /// The factor of `var` where it stands alone, outside any floor, minimum or choice.
    pub fn factor(&self, var: usize) -> i64 {
        self.terms.iter().find(|(atom, _)| *atom == Atom::Var(var)).map_or(0, |(_, factor)| *factor)
    }

    /// The change for one step of `var`, if that is the same everywhere.
    pub fn slope(&self, var: usize) -> Option<i64> {
        let bent = self.terms.iter().any(|(atom, _)| !matches!(atom, Atom::Var(_)) && atom.any_var(&|v| v == var));
        (!bent).then(|| self.factor(var))
    }

    pub fn uses(&self, var: usize) -> bool {
        self.any_var(&|v| v == var)
    }

    pub fn any_var(&self, test: &dyn Fn(usize) -> bool) -> bool {
        self.terms.iter().any(|(atom, _)| atom.any_var(test))
    }

    /// Looks inside floors too.
    pub fn any_atom(&self, test: &dyn Fn(&Atom) -> bool) -> bool {
        self.terms.iter().any(|(atom, _)| test(atom) || matches!(atom, Atom::Floor(inner, _) if inner.any_atom(test)))
    }

    pub fn floor_div(self, divisor: i64) -> Index {
        assert!(divisor > 0, "an index is divided by positive constants only");
        let (whole, rest): (Vec<_>, Vec<_>) = self.terms.into_iter().partition(|(_, f)| f % divisor == 0);
        let terms = whole.into_iter().map(|(atom, f)| (atom, f / divisor)).collect();
        let whole = Index { terms, constant: self.constant.div_euclid(divisor) };
        if rest.is_empty() {
            return whole;
        }
        whole + Index::from(Atom::Floor(Index { terms: rest, constant: self.constant.rem_euclid(divisor) }, divisor))
    }

    pub fn ceil_div(self, divisor: i64) -> Index {
        (self + (divisor - 1)).floor_div(divisor)
    }

    pub fn modulo(self, divisor: i64) -> Index {
        self.clone() - self.floor_div(divisor) * divisor
    }

    pub fn least(choices: impl IntoIterator<Item = Index>) -> Index {
        Self::extreme(choices.into_iter().collect(), Atom::Min)
    }

    pub fn greatest(choices: impl IntoIterator<Item = Index>) -> Index {
        let mut choices: Vec<Index> = choices.into_iter().collect();
        choices.sort();
        choices.reverse();
        choices.dedup_by(|a, b| a.terms == b.terms);
        Self::extreme(choices, Atom::Max)
    }

    fn extreme(mut choices: Vec<Index>, wrap: fn(Vec<Index>) -> Atom) -> Index {
        assert!(!choices.is_empty(), "a minimum or maximum needs a choice");
        choices.sort();
        choices.dedup_by(|a, b| a.terms == b.terms);
        if choices.len() == 1 { choices.remove(0) } else { wrap(choices).into() }
    }

    pub fn choose(cond: Cond, yes: Index, no: Index) -> Index {
        match cond.as_constant() {
            Some(true) => yes,
            Some(false) => no,
            None if yes == no => yes,
            None => Atom::If(Box::new(cond), yes, no).into(),
        }
    }

    pub fn substitute(&self, value: &dyn Fn(usize) -> Index) -> Index {
        let each = |list: &[Index]| list.iter().map(|index| index.substitute(value)).collect::<Vec<_>>();
        self.terms.iter().fold(self.constant.into(), |sum: Index, (atom, factor)| {
            let term = match atom {
                Atom::Var(var) => value(*var),
                Atom::Floor(index, divisor) => index.substitute(value).floor_div(*divisor),
                Atom::Min(list) => Index::least(each(list)),
                Atom::Max(list) => Index::greatest(each(list)),
                Atom::If(cond, yes, no) => {
                    Index::choose(cond.substitute(value), yes.substitute(value), no.substitute(value))
                }
            };
            sum + term * *factor
        })
    }

    pub fn replace(&self, var: usize, value: &Index) -> Index {
        self.substitute(&|v| if v == var { value.clone() } else { Index::var(v) })
    }

    /// Evaluates without allocating. The wide result keeps sums of addresses exact.
    pub fn eval_wide(&self, vars: &[i64]) -> i128 {
        self.terms.iter().fold(self.constant.into(), |sum: i128, (atom, factor)| {
            let term = match atom {
                Atom::Var(var) => vars[*var].into(),
                Atom::Floor(index, divisor) => index.eval_wide(vars).div_euclid((*divisor).into()),
                Atom::Min(list) => list.iter().map(|index| index.eval_wide(vars)).min().unwrap_or(0),
                Atom::Max(list) => list.iter().map(|index| index.eval_wide(vars)).max().unwrap_or(0),
                Atom::If(cond, yes, no) => if cond.eval(vars) { yes } else { no }.eval_wide(vars),
            };
            sum.wrapping_add(term.wrapping_mul((*factor).into()))
        })
    }

    pub fn eval(&self, vars: &[i64]) -> i64 {
        self.eval_wide(vars) as i64
    }

    pub fn at_least(self, other: impl Into<Index>) -> Cond {
        Cond::NonNegative(self - other.into())
    }

    pub fn at_most(self, other: impl Into<Index>) -> Cond {
        Cond::NonNegative(other.into() - self)
    }

    pub fn equals(self, other: impl Into<Index>) -> Cond {
        Cond::Zero(self - other.into())
    }
}

impl Atom {
    fn any_var(&self, test: &dyn Fn(usize) -> bool) -> bool {
        match self {
            Atom::Var(var) => test(*var),
            Atom::Floor(index, _) => index.any_var(test),
            Atom::Min(list) | Atom::Max(list) => list.iter().any(|index| index.any_var(test)),
            Atom::If(cond, yes, no) => cond.any_var(test) || yes.any_var(test) || no.any_var(test),
        }
    }
}

impl<T: Into<Index>> Add<T> for Index {
    type Output = Index;
    fn add(mut self, other: T) -> Index {
        let other = other.into();
        for (atom, factor) in other.terms {
            match self.terms.binary_search_by(|(own, _)| own.cmp(&atom)) {
                Ok(at) => {
                    let (_, own) = &mut self.terms[at];
                    *own = own.wrapping_add(factor);
                }
                Err(at) => self.terms.insert(at, (atom, factor)),
            }
        }
        self.terms.retain(|(_, factor)| *factor != 0);
        self.constant = self.constant.wrapping_add(other.constant);
        self
    }
}

impl<T: Into<Index>> Sub<T> for Index {
    type Output = Index;
    fn sub(self, other: T) -> Index {
        self.add(-other.into())
    }
}

impl Neg for Index {
    type Output = Index;
    fn neg(self) -> Index {
        self * -1
    }
}

impl Mul<i64> for Index {
    type Output = Index;
    fn mul(mut self, factor: i64) -> Index {
        self.terms.iter_mut().for_each(|(_, own)| *own = own.wrapping_mul(factor));
        self.terms.retain(|(_, factor)| *factor != 0);
        self.constant = self.constant.wrapping_mul(factor);
        self
    }
}

impl Cond {
    pub const TRUE: Cond = Cond::All(Vec::new());
    pub const FALSE: Cond = Cond::Any(Vec::new());

    pub fn all(parts: impl IntoIterator<Item = Cond>) -> Cond {
        Self::join(parts.into_iter().flat_map(Cond::conjuncts).collect(), true)
    }

    pub fn any(parts: impl IntoIterator<Item = Cond>) -> Cond {
        let flat = parts.into_iter().flat_map(|part| if let Cond::Any(inner) = part { inner } else { vec![part] });
        Self::join(flat.collect(), false)
    }

    fn join(parts: Vec<Cond>, neutral: bool) -> Cond {
        let wrap = |neutral| if neutral { Cond::All } else { Cond::Any };
        let mut kept: Vec<Cond> = Vec::new();
        for part in parts {
            match part.as_constant() {
                Some(value) if value != neutral => return wrap(value)(Vec::new()),
                None if !kept.contains(&part) => kept.push(part),
                _ => {}
            }
        }
        if kept.len() == 1 { kept.remove(0) } else { wrap(neutral)(kept) }
    }

    pub fn is_affine_constraint(&self) -> bool {
        matches!(self, Cond::NonNegative(index) | Cond::Zero(index) if index.is_affine())
    }

    pub fn replace(&self, var: usize, value: &Index) -> Cond {
        self.substitute(&|v| if v == var { value.clone() } else { Index::var(v) })
    }

    pub fn conjuncts(self) -> Vec<Cond> {
        if let Cond::All(parts) = self { parts } else { vec![self] }
    }

    pub fn negated(&self) -> Cond {
        match self {
            Cond::NonNegative(index) => index.clone().at_most(-1),
            Cond::Zero(index) => Cond::any([index.clone().at_most(-1), index.clone().at_least(1)]),
            Cond::All(parts) => Cond::any(parts.iter().map(Cond::negated)),
            Cond::Any(parts) => Cond::all(parts.iter().map(Cond::negated)),
        }
    }

    pub fn as_constant(&self) -> Option<bool> {
        (!self.any_var(&|_| true)).then(|| self.eval(&[]))
    }

    pub fn any_var(&self, test: &dyn Fn(usize) -> bool) -> bool {
        match self {
            Cond::NonNegative(index) | Cond::Zero(index) => index.any_var(test),
            Cond::All(parts) | Cond::Any(parts) => parts.iter().any(|part| part.any_var(test)),
        }
    }

    pub fn substitute(&self, value: &dyn Fn(usize) -> Index) -> Cond {
        match self {
            Cond::NonNegative(index) => Cond::NonNegative(index.substitute(value)),
            Cond::Zero(index) => Cond::Zero(index.substitute(value)),
            Cond::All(parts) => Cond::all(parts.iter().map(|part| part.substitute(value))),
            Cond::Any(parts) => Cond::any(parts.iter().map(|part| part.substitute(value))),
        }
    }

    pub fn eval(&self, vars: &[i64]) -> bool {
        match self {
            Cond::NonNegative(index) => index.eval_wide(vars) >= 0,
            Cond::Zero(index) => index.eval_wide(vars) == 0,
            Cond::All(parts) => parts.iter().all(|part| part.eval(vars)),
            Cond::Any(parts) => parts.iter().any(|part| part.eval(vars)),
        }
    }
}
