//! Turns a loop tree into a list of statements with domains.

use outboard_ir::{Cond, Index, Item, Kernel, Statement};

/// A statement, with where and when it runs.
#[derive(Clone)]
pub struct Placed<'a> {
    pub statement: &'a Statement,
    /// The sizes, then the enclosing loops.
    pub names: Vec<String>,
    pub domain: Cond,
    /// Instances run in lexicographic order of this: positions among siblings, with counters in between.
    pub time: Vec<Index>,
}

pub fn flatten(kernel: &Kernel) -> Vec<Placed<'_>> {
    let mut walk = Walk { found: Vec::new(), next: 0 };
    walk.items(&kernel.body, &kernel.sizes, &Cond::TRUE, &[]);
    walk.found
}

struct Walk<'a> {
    found: Vec<Placed<'a>>,
    next: i64,
}

impl<'a> Walk<'a> {
    fn items(&mut self, items: &'a [Item], names: &[String], domain: &Cond, outer: &[Index]) {
        for item in items {
            self.next += 1;
            let mut time = [outer, &[self.next.into()]].concat();
            match item {
                Item::For(nest) => {
                    let counter = Index::var(names.len());
                    let from = counter.clone().at_least(nest.range.start.clone());
                    let to = counter.clone().at_most(nest.range.end.clone() - 1);
                    time.push(counter);
                    let names = [names, std::slice::from_ref(&nest.name)].concat();
                    self.items(&nest.body, &names, &Cond::all([domain.clone(), from, to]), &time);
                }
                Item::If(cond, body) => self.items(body, names, &Cond::all([domain.clone(), cond.clone()]), outer),
                Item::Do(statement) => {
                    self.found.push(Placed { statement, names: names.to_vec(), domain: domain.clone(), time });
                }
            }
        }
    }
}
