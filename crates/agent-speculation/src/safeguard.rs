//! The checks on which a chunk's validity rests, by name. A special build can leave one out, to test the fuzzer.

#[derive(Clone, Copy, Debug)]
pub enum Safeguard {
    StartState,
    FloatState,
    EarlierHulls,
    EarlierMarks,
    Seeds,
    StoreOrder,
    OwnHulls,
    Cells,
    LateAccesses,
    Blocks,
    SharedMemory,
    OtherThreads,
}

impl Safeguard {
    #[cfg(not(feature = "without-checks"))]
    pub fn is_on(self) -> bool {
        true
    }

    #[cfg(feature = "without-checks")]
    pub fn is_on(self) -> bool {
        static OFF: std::sync::OnceLock<Option<String>> = std::sync::OnceLock::new();
        OFF.get_or_init(|| std::env::var("OUTBOARD_WITHOUT_CHECK").ok())
            .as_ref()
            .is_none_or(|off| *off != format!("{self:?}"))
    }
}
