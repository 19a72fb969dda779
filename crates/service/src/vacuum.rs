//! Deleting the files that tables no longer need.

use std::time::Duration;

use kakehi_table::delta::Vacuum;
pub use kakehi_table::delta::Vacuumed;

use crate::sql::named;
use crate::{Error, Home, Result};

/// This home's state knows its own runs. A trial, a merge or a run of another home is known to be
/// dead only by having staged nothing for this long.
const GRACE: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Clone, Default)]
pub struct VacuumOptions {
    pub datasource: Option<String>,
    /// Every table when not given.
    pub table: Option<String>,
    pub retention: Option<Duration>,
    pub dry_run: bool,
}

impl Home {
    pub async fn vacuum(&self, options: &VacuumOptions) -> Result<Vec<Vacuumed>> {
        let warehouse = self.delta_only(&named(options.datasource.as_deref()), "vacuum")?;
        let store = self.store().await?;
        let mut pending_runs = Vec::new();
        for key in store.all_ledgers().await? {
            pending_runs.extend(kakehi_sync::pending_runs(&store, &key).await?);
        }
        let vacuum = Vacuum {
            retention: options.retention,
            pending_runs,
            grace: GRACE,
            dry_run: options.dry_run,
        };
        let reports = warehouse.vacuum(options.table.as_deref(), &vacuum).await?;
        match &options.table {
            Some(table) if reports.is_empty() => Err(Error::usage(warehouse.lacks(table).await?)),
            _ => Ok(reports),
        }
    }
}
