//! Values that are the same throughout a launch, as formulas of the registers and the memory that it begins with.

use std::collections::BTreeMap;

pub type TermId = usize;

/// A term, if there is one, plus a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Invariant {
    pub term: Option<TermId>,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Term {
    Register(u32),
    ThreadPointer,
    /// Of four or eight bytes.
    Load(Invariant, u32),
    Sum(TermId, TermId),
    Product(Invariant, Invariant),
    /// The low four bytes, with or without their sign.
    Extended(Invariant, bool),
}

/// Each comes after those that it is made of.
#[derive(Default)]
pub struct Terms {
    list: Vec<Term>,
    known: BTreeMap<Term, TermId>,
}

/// What a launch begins with.
pub trait Start {
    fn register(&self, number: u32) -> u64;
    fn thread_pointer(&self) -> u64;
    fn load(&self, address: u64, len: u32) -> Option<u64>;
}

impl Invariant {
    pub fn constant(offset: i64) -> Invariant {
        Invariant { term: None, offset }
    }

    pub fn plus(self, bytes: i64) -> Invariant {
        Invariant { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

fn extended(value: u64, is_signed: bool) -> u64 {
    if is_signed { value as i32 as u64 } else { value as u32 as u64 }
}

impl Terms {
    pub fn of(&mut self, term: Term) -> Invariant {
        let id = *self.known.entry(term).or_insert_with(|| {
            self.list.push(term);
            self.list.len() - 1
        });
        Invariant { term: Some(id), offset: 0 }
    }

    pub fn count(&self) -> usize {
        self.list.len()
    }

    pub fn sum(&mut self, a: Invariant, b: Invariant) -> Invariant {
        let term = match (a.term, b.term) {
            (Some(a), Some(b)) => self.of(Term::Sum(a.min(b), a.max(b))).term,
            (a, b) => a.or(b),
        };
        Invariant { term, offset: a.offset.wrapping_add(b.offset) }
    }

    pub fn product(&mut self, a: Invariant, b: Invariant) -> Invariant {
        let (factor, other) = (a.min(b), a.max(b));
        match (factor.term, factor.offset, other.term) {
            (None, 1, _) => other,
            (None, factor, None) => Invariant::constant(factor.wrapping_mul(other.offset)),
            // Elements of one array then have the same term.
            (None, bytes, _) => {
                self.of(Term::Product(factor, Invariant { offset: 0, ..other })).plus(bytes.wrapping_mul(other.offset))
            }
            _ => self.of(Term::Product(factor, other)),
        }
    }

    pub fn extended(&mut self, value: Invariant, is_signed: bool) -> Invariant {
        match (value.term.map(|id| self.list[id]), value.offset) {
            (None, offset) => Invariant::constant(extended(offset as u64, is_signed) as i64),
            (Some(Term::Load(_, 4)), 0) if !is_signed => value,
            (Some(Term::Extended(inner, _)), 0) => self.extended(inner, is_signed),
            _ => self.of(Term::Extended(value, is_signed)),
        }
    }

    /// Gives a function that evaluates invariants. That gives `None` for one that needs memory which cannot be read.
    pub fn evaluator(&self, start: &dyn Start) -> impl FnMut(Invariant) -> Option<u64> {
        let mut known = vec![None; self.list.len()];
        move |value| self.evaluate(value, start, &mut known)
    }

    fn evaluate(&self, value: Invariant, start: &dyn Start, known: &mut [Option<u64>]) -> Option<u64> {
        let Some(id) = value.term else { return Some(value.offset as u64) };
        if known[id].is_none() {
            let mut of = |value| self.evaluate(value, start, known);
            let whole = |term| Invariant { term: Some(term), offset: 0 };
            known[id] = Some(match self.list[id] {
                Term::Register(number) => start.register(number),
                Term::ThreadPointer => start.thread_pointer(),
                Term::Load(address, len) => start.load(of(address)?, len)?,
                Term::Sum(a, b) => of(whole(a))?.wrapping_add(of(whole(b))?),
                Term::Product(a, b) => of(a)?.wrapping_mul(of(b)?),
                Term::Extended(inner, is_signed) => extended(of(inner)?, is_signed),
            });
        }
        known[id].map(|own| own.wrapping_add_signed(value.offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each register has a hundred times its number, and each address below 1000 has minus itself.
    struct Plain;

    impl Start for Plain {
        fn register(&self, number: u32) -> u64 {
            100 * u64::from(number)
        }

        fn thread_pointer(&self) -> u64 {
            7
        }

        fn load(&self, address: u64, len: u32) -> Option<u64> {
            (address < 1000).then_some(address.wrapping_neg() & u64::MAX >> (64 - 8 * len))
        }
    }

    #[test]
    fn an_element_at_an_index_from_memory_has_the_address_that_the_processor_would_find() {
        let mut terms = Terms::default();
        let [array, counts] = [9, 2].map(|number| terms.of(Term::Register(number)));
        let count = terms.of(Term::Load(counts.plus(-190), 4));
        let less_one = terms.extended(count.plus(-1), false);
        let index = terms.extended(less_one, true);
        let [first, second] = [0, 1].map(|at| {
            let bytes = terms.product(index.plus(at), Invariant::constant(8));
            terms.sum(array, bytes)
        });
        let unreadable = terms.of(Term::Load(array.plus(100), 8));
        assert_eq!(second, first.plus(8));
        let values = [first, less_one, unreadable].map(terms.evaluator(&Plain));
        assert_eq!(values, [Some(900 - 88), Some(0xffff_fff5), None]);
    }
}
