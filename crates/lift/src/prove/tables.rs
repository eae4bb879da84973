//! Tables of row pointers or of indices. One that is evenly spaced is affine, and the guard checks that it stays so.

use super::facts::{gcd, split_form};
use super::integer::has_counters;
use super::value::{Val, integer_type};
use super::{COUNT, COUNTERS, Prover, RowLoad};
use crate::stop::{Lifting, Stop};
use outboard_contract::{Source, Table};
use outboard_ir::Index;
use outboard_isl::Set;
use std::collections::BTreeSet;

const LOWEST_ADDRESS: i64 = 1 << 16;
/// Fewer may be evenly spaced by chance.
const LEAST_INDICES: i64 = 8;
const MAX_PITCH: u64 = 1 << 32;

impl Prover<'_> {
    fn loaded_by(&self, load: Val) -> u64 {
        self.places[self.values[load].place].instruction
    }

    pub(super) fn may_be_table(&self, load: Val) -> bool {
        let (hints, instruction) = (self.hints, self.loaded_by(load));
        hints.row_tables
            && (self.values[load].size == 8 || hints.index_loads.contains(&instruction))
            && !hints.uneven_tables.contains(&instruction)
    }

    pub(super) fn table_entry(&mut self, load: Val, address: &Index) -> Option<Index> {
        (self.may_be_table(load) && has_counters(address)).then_some(())?;
        let (instruction, ty) = (self.loaded_by(load), integer_type(self.values[load].size));
        let domain = self.places[self.values[load].place].domain.clone();
        let (plain, form) = split_form(address);
        let step = plain.terms().iter().fold(0, |step, term| gcd(step, term.1));
        let entry = (plain.clone() - plain.constant()).floor_div(step);
        let iterations = domain.at(&self.facts.point(0));
        // An entry that the next iteration reads is still in the table when few iterations are left.
        let point = iterations.fix(COUNTERS, 0).sample().or_else(|| iterations.sample())?;
        let anchor = entry.eval(&point);
        let other = iterations.and(&entry.clone().equals(anchor).negated()).sample().map(|point| entry.eval(&point));
        // A loose pass may look past the table's end, so the neighbour nearest the anchor is the one to read.
        let other = other.map_or(anchor, |other| anchor + (other - anchor).signum());
        let address = form + plain.constant() + anchor * step;
        let input = self.facts.input(Source::Memory(address.clone()), ty)?;
        let (first, origin) = (self.facts.inputs[input].snapshot, self.facts.value_of(input));
        let second = ty.signed(self.facts.peek((address.constant() + (other - anchor) * step) as u64, ty.bytes())?);
        let is_wanted = self.hints.index_loads.contains(&instruction) || first.min(second) >= LOWEST_ADDRESS;
        (is_wanted && first.abs_diff(second) <= MAX_PITCH).then_some(())?;
        let (pitch, entry) = ((second - first) * (other - anchor), entry - anchor);
        self.facts.extrapolate(input, &address, step, pitch);
        let (first, last) = (Index::default(), Index::default());
        let table = Table { address, ty, step, first, last, origin: origin.clone(), pitch };
        self.trace.row_loads.push(RowLoad { instruction, domain, entry: entry.clone(), table });
        Some(origin + entry * pitch)
    }

    fn table_of(&self, load: &RowLoad) -> Lifting<Table> {
        let domain = load.domain.intersect(&self.facts.assumed.context);
        let least =
            |index: Index| Set::glue(domain.least(COUNT, &index)).ok_or(Stop::UnevenTables([load.instruction].into()));
        Ok(Table { first: least(load.entry.clone())?, last: -least(-load.entry.clone())?, ..load.table.clone() })
    }

    /// Finds the tables that are not evenly spaced in the first snapshot.
    pub fn check_tables(&mut self) -> Lifting<()> {
        let mut vars = self.facts.point(0);
        vars.resize(outboard_contract::vars::INPUTS + self.facts.inputs.len(), 0);
        let mut uneven = BTreeSet::new();
        for load in self.trace.row_loads.clone() {
            let table = self.table_of(&load)?;
            let is_chance = table.ty.bytes() < 8 && table.last.eval(&vars) - table.first.eval(&vars) < LEAST_INDICES;
            if is_chance || table.check(&self.facts.live(), &vars).is_err() {
                uneven.insert(load.instruction);
            }
        }
        if uneven.is_empty() { Ok(()) } else { Err(Stop::UnevenTables(uneven)) }
    }

    pub fn tables(&self) -> Lifting<Vec<Table>> {
        let mut tables: Vec<Table> = Vec::new();
        for load in &self.trace.row_loads {
            let table = self.table_of(load)?;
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
}
