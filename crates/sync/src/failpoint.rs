//! Named places to die at, one after each durable step, for testing recovery.
//!
//! With `KAKEHI_FAILPOINT=name` the process aborts the first time that it gets there.

#[derive(Clone, Copy)]
pub(crate) enum Failpoint {
    /// The ledger names the run, and nothing is staged yet.
    Planned,
    /// A shard's rows are staged.
    Staged,
    IntentSaved,
    /// One commit to the table has landed.
    TableCommitted,
    /// One commit to the dirty store has landed.
    DirtyCommitted,
    /// An expired commit is staged again, and the intent says so.
    Restaged,
    LedgerSaved,
    GroupCommitted,
}

impl Failpoint {
    fn name(self) -> &'static str {
        match self {
            Self::Planned => "planned",
            Self::Staged => "staged",
            Self::IntentSaved => "intent-saved",
            Self::TableCommitted => "table-committed",
            Self::DirtyCommitted => "dirty-committed",
            Self::Restaged => "restaged",
            Self::LedgerSaved => "ledger-saved",
            Self::GroupCommitted => "group-committed",
        }
    }

    pub(crate) fn pass(self) {
        if std::env::var_os("KAKEHI_FAILPOINT").is_some_and(|name| name == self.name()) {
            eprintln!("aborting at the fail point {}", self.name());
            std::process::abort();
        }
    }
}
