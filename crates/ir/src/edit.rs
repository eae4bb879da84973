//! Reaches the statements and accesses inside an item.

use crate::{Access, Item, Statement, Value};

impl Statement {
    /// Its loads, and then its target.
    pub fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        let loads = self
            .nodes
            .iter_mut()
            .filter_map(|node| if let Value::Load(access) = &mut node.value { Some(access) } else { None });
        loads.chain(&mut self.target)
    }
}

impl Item {
    pub fn statements(&self) -> Vec<&Statement> {
        match self {
            Item::For(crate::Loop { body, .. }) | Item::If(_, body) => body.iter().flat_map(Item::statements).collect(),
            Item::Do(statement) => vec![statement],
        }
    }

    pub fn statements_mut(&mut self) -> Vec<&mut Statement> {
        match self {
            Item::For(crate::Loop { body, .. }) | Item::If(_, body) => {
                body.iter_mut().flat_map(Item::statements_mut).collect()
            }
            Item::Do(statement) => vec![statement],
        }
    }
}
