//! One version of a table, as DataFusion reads it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::prelude::SessionConfig;
use delta_kernel::schema::DataType;
use deltalake_core::DeltaTable;
use deltalake_core::delta_datafusion::DeltaSessionConfig;
use deltalake_core::kernel::Snapshot;
use futures::TryStreamExt;

use super::layout::Layout;
use crate::Result;

pub struct Queryable {
    layout: Layout,
    snapshot: Arc<Snapshot>,
    provider: Arc<dyn TableProvider>,
    text_levels: Vec<String>,
}

/// The settings that delta-rs's scans need. With them, names are taken as they are spelled.
pub fn session_config() -> SessionConfig {
    DeltaSessionConfig::default().into()
}

impl Queryable {
    pub(super) async fn open(layout: Layout) -> Result<Self> {
        let snapshot = Snapshot::try_new(layout.log_store.as_ref(), None).await;
        let snapshot = Arc::new(snapshot.map_err(layout.failed("read its log"))?);
        let builder = DeltaTable::new(layout.log_store.clone()).table_provider();
        let provider = builder.with_snapshot(snapshot.clone()).await;
        let schema = snapshot.schema();
        // Under column mapping the log knows a level by another name.
        let is_plain_text = |name: &&String| {
            schema.field(name).is_some_and(|field| {
                let is_mapped = field.metadata().contains_key("delta.columnMapping.id");
                *field.data_type() == DataType::STRING && !is_mapped
            })
        };
        let levels = snapshot.metadata().partition_columns().iter();
        Ok(Self {
            text_levels: levels.filter(is_plain_text).cloned().collect(),
            provider: provider.map_err(layout.failed("read its log"))?,
            snapshot,
            layout,
        })
    }

    pub fn provider(&self) -> &dyn TableProvider {
        self.provider.as_ref()
    }

    /// The partition columns that hold text.
    pub fn text_levels(&self) -> &[String] {
        &self.text_levels
    }

    pub async fn values_of(&self, level: &str) -> Result<BTreeSet<Option<String>>> {
        self.snapshot
            .file_views(self.layout.log_store.as_ref(), None)
            .map_ok(|file| file.partition_values_map().remove(level).flatten())
            .map_ok(|value| value.filter(|text| !text.is_empty()))
            .try_collect()
            .await
            .map_err(self.layout.failed("read its list of files"))
    }
}

impl fmt::Debug for Queryable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.layout.name)
    }
}
