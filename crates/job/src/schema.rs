//! The shape of a destination table, and the one mapping from column types to Arrow.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use serde::{Deserialize, Serialize};

use crate::ColumnType;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableColumn {
    pub name: String,
    pub column_type: ColumnType,
    pub nullable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableSchema {
    /// The data columns: every column but the partition's.
    pub columns: Vec<TableColumn>,
    pub partition_columns: Vec<TableColumn>,
    pub cells: Cells,
}

/// What one cell of the destination can hold. The default is Delta Lake's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cells {
    /// Whether timestamps keep nanoseconds (MaxCompute) or microseconds (Delta Lake).
    pub nanoseconds: bool,
    pub max_bytes: Option<usize>,
    /// Whether MaxCompute's narrower ranges hold for bigints, dates and partition values.
    pub maxcompute_ranges: bool,
}

impl TableColumn {
    /// A column that may hold NULL.
    pub fn new(name: impl Into<String>, column_type: ColumnType) -> Self {
        Self {
            name: name.into(),
            column_type,
            nullable: true,
        }
    }

    pub fn arrow(&self, cells: Cells) -> Field {
        Field::new(&self.name, self.column_type.arrow(cells), self.nullable)
    }
}

impl TableSchema {
    /// The data columns, as every batch for this table carries them.
    pub fn arrow(&self) -> SchemaRef {
        let fields: Fields = self
            .columns
            .iter()
            .map(|column| column.arrow(self.cells))
            .collect();
        Arc::new(Schema::new(fields))
    }
}

impl ColumnType {
    /// Nested types use Parquet's names for their parts: `element`, `key_value`, `key`, `value`.
    pub fn arrow(&self, cells: Cells) -> DataType {
        let unit = if cells.nanoseconds {
            TimeUnit::Nanosecond
        } else {
            TimeUnit::Microsecond
        };
        let part = |name: &str, part: &Self| Field::new(name, part.arrow(cells), true);
        match self {
            Self::Boolean => DataType::Boolean,
            Self::TinyInt => DataType::Int8,
            Self::SmallInt => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
            Self::String | Self::Varchar(_) | Self::Char(_) | Self::Json => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::DateTime => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Timestamp => DataType::Timestamp(unit, Some("UTC".into())),
            Self::TimestampNtz => DataType::Timestamp(unit, None),
            Self::Array(element) => DataType::List(Arc::new(part("element", element))),
            Self::Map(key, value) => {
                let pair = vec![part("key", key).with_nullable(false), part("value", value)];
                DataType::Map(Arc::new(Field::new_struct("key_value", pair, false)), false)
            }
            Self::Struct(members) => DataType::Struct(
                members
                    .iter()
                    .map(|(name, member)| part(name, member))
                    .collect(),
            ),
        }
    }
}
