//! Commits that define a table: its creation, new columns and its retention.

use std::time::Duration;

use delta_kernel::schema::StructType;
use deltalake_core::kernel::{Action, MetadataExt, contains_timestampntz, new_metadata};
use kakehi_job::{TableColumn, TableSchema};
use uuid::Uuid;

use super::layout::Layout;
use super::log::{self, Change, Step};
use super::version::Version;
use super::{features, schema};
use crate::{Outcome, Result};

/// Checkpoints forget a replaced file after this long, whoever writes them.
const RETENTION: &str = "delta.deletedFileRetentionDuration";

fn retention_property(retention: Duration) -> (String, String) {
    let interval = format!("interval {} seconds", retention.as_secs());
    (RETENTION.to_owned(), interval)
}

/// The actions that a table's first commit must hold.
pub(super) fn creation(layout: &Layout, schema: &TableSchema) -> Result<[Action; 2]> {
    let fields = schema::to_struct(schema).map_err(|reason| layout.refused(reason))?;
    let levels = schema.partition_columns.iter().map(|column| &column.name);
    let protocol = features::protocol_for(contains_timestampntz(fields.fields()));
    let properties = layout.settings.retention.map(retention_property);
    let metadata = new_metadata(&fields, levels, properties);
    Ok([
        Action::Protocol(protocol.map_err(layout.failed("define it"))?),
        Action::Metadata(metadata.map_err(layout.failed("define it"))?),
    ])
}

/// Those of `wanted` that the table lacks.
pub(super) fn lacking(
    layout: &Layout,
    schema: &TableSchema,
    wanted: &[TableColumn],
) -> Result<Vec<TableColumn>> {
    let mut lacking = Vec::new();
    for column in wanted {
        let mut present = schema.columns.iter().chain(&schema.partition_columns);
        match present.find(|it| it.name.to_lowercase() == column.name.to_lowercase()) {
            // The rows that are already there will read as NULL.
            None => lacking.push(TableColumn::new(&column.name, column.column_type.clone())),
            Some(same) if same.column_type == column.column_type => {}
            Some(other) => {
                return Err(layout.refused(format!(
                    "it already has a column `{}` of type {}, not {}",
                    other.name, other.column_type, column.column_type
                )));
            }
        }
    }
    Ok(lacking)
}

pub(super) struct AddColumns<'a> {
    pub layout: &'a Layout,
    pub columns: &'a [TableColumn],
}

impl Change for AddColumns<'_> {
    async fn step(&mut self, latest: Option<&Version>) -> Result<Step> {
        let layout = self.layout;
        let version = latest.ok_or_else(|| layout.refused("it was dropped"))?;
        let columns = lacking(layout, &version.schema, self.columns)?;
        if columns.is_empty() {
            return Ok(Step::Stop(Outcome::Committed));
        }
        version.check_writable()?;
        let old = version.snapshot.schema();
        let fields = old.fields().cloned().map(Ok);
        let fields = fields.chain(columns.iter().map(schema::to_field));
        let fields = fields
            .collect::<Result<Vec<_>, _>>()
            .and_then(StructType::try_new)
            .map_err(layout.failed("add columns"))?;
        let protocol = version.snapshot.table_configuration().protocol();
        let mut actions = vec![log::info("ADD COLUMNS", &Uuid::new_v4().to_string(), &[])];
        if contains_timestampntz(fields.fields()) && !features::allows_ntz(protocol) {
            if protocol.min_writer_version() > 2 {
                let advice = "enable its feature timestampNtz before adding a timestamp_ntz column";
                return Err(layout.refused(advice));
            }
            let upgraded = features::protocol_for(true).map_err(layout.failed("add columns"))?;
            actions.push(Action::Protocol(upgraded));
        }
        let metadata = version.metadata().clone().with_schema(&fields);
        actions.push(Action::Metadata(
            metadata.map_err(layout.failed("add columns"))?,
        ));
        Ok(Step::Write(actions))
    }
}

pub(super) struct SetRetention<'a> {
    pub layout: &'a Layout,
    pub retention: Duration,
}

impl Change for SetRetention<'_> {
    async fn step(&mut self, latest: Option<&Version>) -> Result<Step> {
        let version = latest.ok_or_else(|| self.layout.refused("it was dropped"))?;
        let properties = version.snapshot.table_properties();
        let current = properties.deleted_file_retention_duration;
        if current.map(|it| it.as_secs()) == Some(self.retention.as_secs()) {
            return Ok(Step::Stop(Outcome::Committed));
        }
        version.check_writable()?;
        let (key, value) = retention_property(self.retention);
        let metadata = version.metadata().clone().add_config_key(key, value);
        Ok(Step::Write(vec![
            log::info("SET TBLPROPERTIES", &Uuid::new_v4().to_string(), &[]),
            Action::Metadata(metadata.map_err(self.layout.failed("set its retention"))?),
        ]))
    }
}
