//! Where a process's recent samples fell.

use crate::loops::LoopId;
use crate::tuning::COOLING_TICKS;
use std::collections::BTreeMap;

/// The loops around a sample.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stack {
    /// Outermost first, with those of calling functions.
    pub loops: Vec<LoopId>,
    /// Where in `loops` to try first: the outermost loop of the nearest function that has a nest.
    pub first: usize,
    /// The address of the function, for a sample in no loop, and otherwise zero.
    pub function: u64,
}

impl Stack {
    /// The loop to try first, and those inside it.
    pub fn inner(&self) -> &[LoopId] {
        &self.loops[self.first..]
    }

    pub fn outer(&self) -> &[LoopId] {
        &self.loops[..self.first]
    }
}

#[derive(Default)]
pub struct Heat {
    /// All samples so far. It is the policy's only clock.
    pub ticks: u64,
    by_stack: BTreeMap<Stack, u64>,
}

impl Heat {
    /// Says whether all heat was halved first.
    pub fn add(&mut self, stack: &Stack, ticks: u64) -> bool {
        self.ticks += ticks;
        let cools = self.ticks % COOLING_TICKS < ticks;
        if cools {
            self.by_stack.values_mut().for_each(|heat| *heat /= 2);
        }
        *self.by_stack.entry(stack.clone()).or_default() += ticks;
        cools
    }

    pub fn total(&self) -> u64 {
        self.by_stack.values().sum()
    }

    /// Those that still have heat, hottest first.
    pub fn hot_stacks(&self) -> Vec<&Stack> {
        let mut hot: Vec<(&u64, &Stack)> =
            self.by_stack.iter().filter(|(_, heat)| **heat > 0).map(|(stack, heat)| (heat, stack)).collect();
        hot.sort_unstable_by(|a, b| b.cmp(a));
        hot.into_iter().map(|(_, stack)| stack).collect()
    }

    /// The loops that have been sampled inside this one, some of them more than once.
    pub fn loops_inside(&self, outer: LoopId) -> impl Iterator<Item = LoopId> {
        self.by_stack
            .keys()
            .flat_map(move |stack| stack.loops.iter().skip_while(move |id| **id != outer).skip(1).copied())
    }
}
