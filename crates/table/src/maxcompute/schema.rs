//! Columns and partitions, between the job's terms and the client's.

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use kakehi_job::{Cells, ColumnType, Partition, TableColumn, TableSchema};
use kakehi_maxcompute::{Column, MAX_CELL_BYTES, PartitionSpec, Schema, TableInfo, quote_name};

use super::remote::Remote;
use crate::Result;

const CELLS: Cells = Cells {
    nanoseconds: true,
    max_bytes: Some(MAX_CELL_BYTES),
    maxcompute_ranges: true,
};

/// The schema of a table that can be loaded.
pub(super) fn read(remote: &Remote, info: &TableInfo) -> Result<TableSchema> {
    let refused = |reason| remote.refused(format!("{reason} (request id {})", info.request_id));
    if let Some(kind) = info.unwritable {
        return Err(refused(format!(
            "it is {kind}, and MaxCompute takes uploads only into ordinary tables"
        )));
    }
    let column = |column: &Column| match column.type_name.parse() {
        Ok(column_type) => Ok(TableColumn {
            name: column.name.clone(),
            column_type,
            nullable: column.nullable,
        }),
        Err(error) => Err(refused(format!("the column `{}`: {error}", column.name))),
    };
    let all = |columns: &[Column]| columns.iter().map(column).collect::<Result<_>>();
    Ok(TableSchema {
        columns: all(&info.schema.columns)?,
        partition_columns: all(&info.schema.partition_keys)?,
        cells: CELLS,
    })
}

/// MaxCompute keeps names in lower case, and a draft must look as it will when it is opened again.
pub(super) fn as_created(schema: &TableSchema) -> TableSchema {
    let lowered = |column: &TableColumn| TableColumn {
        name: column.name.to_lowercase(),
        ..column.clone()
    };
    TableSchema {
        columns: schema.columns.iter().map(lowered).collect(),
        partition_columns: schema.partition_columns.iter().map(lowered).collect(),
        cells: CELLS,
    }
}

pub(super) fn definition(schema: &TableSchema) -> Schema {
    let mut partition_keys = definitions(&schema.partition_columns);
    for key in &mut partition_keys {
        // A partition column takes no constraint.
        key.nullable = true;
    }
    Schema {
        columns: definitions(&schema.columns),
        partition_keys,
    }
}

pub(super) fn definitions(columns: &[TableColumn]) -> Vec<Column> {
    let definition = |column: &TableColumn| Column {
        name: column.name.clone(),
        type_name: sql_type(&column.column_type),
        nullable: column.nullable,
    };
    columns.iter().map(definition).collect()
}

/// Unlike `Display`, quotes every member of a struct, since one may be named `order`.
fn sql_type(column_type: &ColumnType) -> String {
    match column_type {
        ColumnType::Array(element) => format!("array<{}>", sql_type(element)),
        ColumnType::Map(key, value) => format!("map<{key},{}>", sql_type(value)),
        ColumnType::Struct(members) => {
            let member =
                |(name, member): &(String, _)| format!("{}:{}", quote_name(name), sql_type(member));
            let members: Vec<_> = members.iter().map(member).collect();
            format!("struct<{}>", members.join(","))
        }
        scalar => scalar.to_string(),
    }
}

/// Whether rows of `ours` may go into `theirs`, where columns go by position. Columns that were added
/// at the end stay NULL.
pub(super) fn fits(ours: &TableSchema, theirs: &[Column]) -> bool {
    let same = |(ours, theirs): (&TableColumn, &Column)| {
        let our_type = sql_type(&ours.column_type).to_lowercase().parse();
        let their_type = theirs.type_name.to_lowercase().parse::<ColumnType>();
        ours.name.to_lowercase() == theirs.name.to_lowercase() && our_type == their_type
    };
    ours.columns.len() <= theirs.len() && ours.columns.iter().zip(theirs).all(same)
}

/// Downloaded rows under the table's own fields, which also say what may be NULL.
pub(super) fn relabel(batch: &RecordBatch, schema: SchemaRef) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new()
        .with_row_count(Some(batch.num_rows()))
        .with_match_field_names(false);
    let columns = batch.columns().to_vec();
    Ok(RecordBatch::try_new_with_options(
        schema, columns, &options,
    )?)
}

/// The leading levels of a partition, or all of them.
pub(super) fn spec(
    remote: &Remote,
    schema: &TableSchema,
    partition: &Partition,
) -> Result<PartitionSpec> {
    let mut levels = Vec::new();
    for (index, (name, value)) in partition.0.iter().enumerate() {
        let column = schema.partition_columns.get(index);
        if !column.is_some_and(|column| column.name.eq_ignore_ascii_case(name)) {
            return Err(misfit(remote, schema, partition));
        }
        let Some(value) = value else {
            let reason = format!("MaxCompute has no partition for NULL, so none is {partition}");
            return Err(remote.refused(reason));
        };
        levels.push((name.as_str(), value.as_str()));
    }
    PartitionSpec::new(levels).map_err(|error| remote.refused(error.to_string()))
}

/// A partition that rows can be in.
pub(super) fn whole_spec(
    remote: &Remote,
    schema: &TableSchema,
    partition: &Partition,
) -> Result<PartitionSpec> {
    match partition.0.len() == schema.partition_columns.len() {
        true => spec(remote, schema, partition),
        false => Err(misfit(remote, schema, partition)),
    }
}

fn misfit(remote: &Remote, schema: &TableSchema, partition: &Partition) -> crate::Error {
    let names: Vec<_> = (schema.partition_columns.iter())
        .map(|column| column.name.as_str())
        .collect();
    remote.refused(format!(
        "the partition `{partition}` does not give the table's levels in order, which are [{}]",
        names.join(", ")
    ))
}
