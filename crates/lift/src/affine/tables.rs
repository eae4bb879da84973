//! Tables of row pointers or of indices. One that is evenly spaced is affine, and the guard checks that it stays so.

use super::log::{IndexLog, RowLoad};
use crate::hints::Hints;
use crate::stop::{Lifting, Stop};
use crate::symbolic::facts::Facts;
use crate::symbolic::vars::COUNT;
use outboard_contract::Table;
use outboard_ir::Index;
use outboard_isl::Set;
use std::collections::BTreeSet;

/// A judgement: fewer may be evenly spaced by chance.
const LEAST_INDICES: i64 = 8;

/// The part of its table that a load reads in the whole nest.
fn table_of(facts: &Facts, load: &RowLoad) -> Lifting<Table> {
    let domain = load.domain.intersect(&facts.assumed.context);
    let least =
        |index: Index| Set::glue(domain.least(COUNT, &index)).ok_or(Stop::UnevenTables([load.instruction].into()));
    Ok(Table { first: least(load.entry.clone())?, last: -least(-load.entry.clone())?, ..load.table.clone() })
}

/// Finds the tables that are not evenly spaced in the first snapshot.
pub fn check(facts: &mut Facts, hints: &Hints, log: &IndexLog) -> Lifting<()> {
    let mut vars = facts.point(0);
    vars.resize(outboard_contract::vars::INPUTS + facts.inputs.len(), 0);
    let mut uneven = BTreeSet::new();
    for load in &log.row_loads {
        let table = table_of(facts, load)?;
        let is_chance = table.ty.bytes() < 8 && table.last.eval(&vars) - table.first.eval(&vars) < LEAST_INDICES;
        if is_chance || table.check(&facts.live(), &vars).is_err() {
            uneven.insert(load.instruction);
        }
    }
    if uneven.is_empty() {
        return Ok(());
    }
    // These ended up as data too, but trying them as tables may have tied the guard to the values that they loaded.
    uneven.extend(hints.index_loads.iter().filter(|own| log.row_loads.iter().all(|load| load.instruction != **own)));
    Err(Stop::UnevenTables(uneven))
}

/// The tables for the guard to check, each once.
pub fn for_guard(facts: &Facts, log: &IndexLog) -> Lifting<Vec<Table>> {
    let mut tables: Vec<Table> = Vec::new();
    for load in &log.row_loads {
        let table = table_of(facts, load)?;
        let key = |table: &Table| (table.address.clone(), table.ty, table.step, table.pitch);
        match tables.iter_mut().find(|known| key(known) == key(&table)) {
            Some(known) => {
                known.first = Index::least([known.first.clone(), table.first]);
                known.last = Index::greatest([known.last.clone(), table.last]);
            }
            None => tables.push(table),
        }
    }
    Ok(tables)
}
