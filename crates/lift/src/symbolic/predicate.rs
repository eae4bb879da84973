//! Conditions on data under which a path runs, as ordered decision trees so that equal ones compare equal.

use super::value::{Val, Values};
use outboard_ir::Op;
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Predicate {
    True,
    False,
    Ask(Rc<Question>),
}

/// A truth value, with the predicate where it holds and where it does not.
#[derive(Debug, PartialEq, Eq)]
pub struct Question {
    truth: Val,
    yes: Predicate,
    no: Predicate,
}

impl Predicate {
    fn ask(truth: Val, yes: Predicate, no: Predicate) -> Predicate {
        if yes == no { yes } else { Predicate::Ask(Rc::new(Question { truth, yes, no })) }
    }

    pub fn that(values: &Values, truth: Val, holds: bool) -> Predicate {
        match values.args_of(truth, Op::Not) {
            Some(args) => Predicate::that(values, args[0], !holds),
            None if holds => Predicate::ask(truth, Predicate::True, Predicate::False),
            None => Predicate::ask(truth, Predicate::False, Predicate::True),
        }
    }

    fn first_question(&self, other: &Predicate) -> Option<Val> {
        [self, other].into_iter().filter_map(|p| if let Predicate::Ask(ask) = p { Some(ask.truth) } else { None }).min()
    }

    /// What is left of the predicate where `truth` holds, and where it does not.
    fn given(&self, truth: Val) -> (&Predicate, &Predicate) {
        match self {
            Predicate::Ask(ask) if ask.truth == truth => (&ask.yes, &ask.no),
            _ => (self, self),
        }
    }

    fn combine(&self, other: &Predicate, deciding: &Predicate) -> Predicate {
        match self.first_question(other) {
            _ if self == deciding || other == deciding => deciding.clone(),
            None => self.clone(),
            Some(truth) => {
                let ((yes, no), (other_yes, other_no)) = (self.given(truth), other.given(truth));
                Predicate::ask(truth, yes.combine(other_yes, deciding), no.combine(other_no, deciding))
            }
        }
    }

    pub fn and(&self, other: &Predicate) -> Predicate {
        self.combine(other, &Predicate::False)
    }

    pub fn or(&self, other: &Predicate) -> Predicate {
        self.combine(other, &Predicate::True)
    }

    /// A simpler predicate that agrees with this one wherever `care` holds.
    pub fn within(&self, care: &Predicate) -> Predicate {
        let Some(truth) = self.first_question(care) else { return self.clone() };
        match (self.given(truth), care.given(truth)) {
            ((_, no), (Predicate::False, care)) => no.within(care),
            ((yes, _), (care, Predicate::False)) => yes.within(care),
            ((yes, no), (care_yes, care_no)) => Predicate::ask(truth, yes.within(care_yes), no.within(care_no)),
        }
    }

    pub fn size(&self) -> usize {
        if let Predicate::Ask(ask) = self { 1 + ask.yes.size() + ask.no.size() } else { 0 }
    }

    /// The predicate as a truth value. It belongs to the place of its latest question, so it is made only once.
    pub fn value(&self, values: &mut Values) -> Val {
        let Predicate::Ask(ask) = self else { return values.constant(0, (*self == Predicate::True).into()) };
        let (truth, yes, no) = (ask.truth, ask.yes.value(values), ask.no.value(values));
        let place = [truth, yes, no].into_iter().map(|value| values[value].place).max().unwrap_or(0);
        values.at(place, |values| {
            let untruth = values.not(truth);
            match (&ask.yes, &ask.no) {
                (Predicate::True, _) => values.op(Op::Or, &[truth, no]),
                (Predicate::False, _) => values.op(Op::And, &[untruth, no]),
                (_, Predicate::True) => values.op(Op::Or, &[untruth, yes]),
                (_, Predicate::False) => values.op(Op::And, &[truth, yes]),
                _ => values.select(truth, yes, no),
            }
        })
    }

    /// As `value`, but `None` where there is no condition.
    pub fn mask(&self, values: &mut Values) -> Option<Val> {
        (*self != Predicate::True).then(|| self.value(values))
    }
}
