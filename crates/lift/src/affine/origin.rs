//! Why a value is not affine, and what might make it so.

use crate::stop::Stop;
use crate::symbolic::loops::LoopTree;
use crate::symbolic::value::{Kind, Val, Values};
use crate::symbolic::vars::has_counters;
use outboard_reason::LiftReason;
use std::collections::BTreeSet;

/// What a value that must be affine is used for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Address,
    Exit,
    Length,
}

/// What a value that is not affine is computed from.
pub struct Origin {
    /// Whether it comes from a variable that a loop carries, and that has no known stride.
    pub is_carried: bool,
    /// Whether it comes from a load whose address varies.
    pub reads_array: bool,
    /// The instructions of all the loads that it comes from.
    pub loads: BTreeSet<u64>,
}

impl Origin {
    pub fn of(values: &Values, loops: &LoopTree, value: Val) -> Origin {
        let (mut work, mut seen) = (vec![value], BTreeSet::new());
        while let Some(value) = work.pop() {
            if seen.insert(value) {
                work.extend(values.operands(value));
            }
        }
        let nodes = || seen.iter().map(|value| &values[*value]);
        let loads = nodes().filter(|node| matches!(node.kind, Kind::Load(_)));
        Origin {
            is_carried: nodes().any(|node| matches!(node.kind, Kind::Phi { .. })),
            reads_array: nodes().any(|node| match &node.kind {
                Kind::Load(address) => has_counters(address),
                kind => matches!(kind, Kind::Gather { .. }),
            }),
            loads: loads.map(|load| loops.places[load.place].instruction).collect(),
        }
    }

    pub fn reason(&self, purpose: Purpose) -> LiftReason {
        match purpose {
            Purpose::Address if self.is_carried => LiftReason::AddressNotStrided,
            Purpose::Address if self.reads_array => LiftReason::AddressDependsOnData,
            Purpose::Address => LiftReason::AddressNotLinear,
            Purpose::Exit if self.is_carried => LiftReason::ExitNotStrided,
            Purpose::Exit if self.reads_array => LiftReason::ExitDependsOnData,
            Purpose::Exit => LiftReason::ExitNotLinear,
            Purpose::Length if self.is_carried => LiftReason::CopyLengthNotStrided,
            Purpose::Length => LiftReason::CopyLengthNotLinear,
        }
    }

    /// Whether reading some loads as tables could make the value affine. A carried pointer may start from a table.
    pub fn may_be_from_table(&self) -> bool {
        self.is_carried || !self.loads.is_empty()
    }

    /// The loads that are worth reading as tables of indices.
    pub fn index_loads(self) -> BTreeSet<u64> {
        if self.is_carried { BTreeSet::new() } else { self.loads }
    }

    pub fn stop(self, purpose: Purpose) -> Stop {
        let reason = self.reason(purpose);
        if self.may_be_from_table() { Stop::NotAffine(reason, self.index_loads()) } else { reason.into() }
    }
}
