//! Column types and partition values as Delta Lake spells them.

use arrow::array::StringArray;
use arrow::compute::{CastOptions, cast_with_options};
use delta_kernel::schema::{
    ArrayType, DataType, MapType, MetadataValue, PrimitiveType, StructField, StructType,
};
use delta_kernel::{DeltaResult, Error as KernelError};
use kakehi_job::{Cells, ColumnType, Partition, TableColumn, TableSchema};

use crate::by_row::level_text;

/// Field metadata that keeps a type for which Delta Lake has only a wider one, such as `datetime`.
const OUR_TYPE: &str = "kakehi.type";
/// Where Spark keeps the length of a `varchar` or `char`.
const SPARK_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

pub(super) fn to_field(column: &TableColumn) -> DeltaResult<StructField> {
    let data_type = to_delta(&column.column_type)?;
    let is_exact = from_delta(&data_type).as_ref() == Some(&column.column_type);
    let declared = (!is_exact).then(|| (OUR_TYPE, column.column_type.to_string()));
    Ok(StructField::new(&column.name, data_type, column.nullable).with_metadata(declared))
}

fn to_delta(column_type: &ColumnType) -> DeltaResult<DataType> {
    use ColumnType as T;
    Ok(match column_type {
        T::Boolean => DataType::BOOLEAN,
        T::TinyInt => DataType::BYTE,
        T::SmallInt => DataType::SHORT,
        T::Int => DataType::INTEGER,
        T::BigInt => DataType::LONG,
        T::Float => DataType::FLOAT,
        T::Double => DataType::DOUBLE,
        T::Decimal { precision, scale } => DataType::decimal(*precision, *scale)?,
        T::String | T::Varchar(_) | T::Char(_) | T::Json => DataType::STRING,
        T::Binary => DataType::BINARY,
        T::Date => DataType::DATE,
        T::DateTime | T::Timestamp => DataType::TIMESTAMP,
        T::TimestampNtz => DataType::TIMESTAMP_NTZ,
        T::Array(element) => ArrayType::new(to_delta(element)?, true).into(),
        T::Map(key, value) => MapType::new(to_delta(key)?, to_delta(value)?, true).into(),
        T::Struct(members) => {
            let fields = members
                .iter()
                .map(|(name, member)| Ok(StructField::nullable(name, to_delta(member)?)))
                .collect::<Result<Vec<_>, KernelError>>()?;
            StructType::try_new(fields)?.into()
        }
    })
}

fn from_delta(data_type: &DataType) -> Option<ColumnType> {
    use PrimitiveType as P;
    let boxed = |part| from_delta(part).map(Box::new);
    Some(match data_type {
        DataType::Primitive(P::Boolean) => ColumnType::Boolean,
        DataType::Primitive(P::Byte) => ColumnType::TinyInt,
        DataType::Primitive(P::Short) => ColumnType::SmallInt,
        DataType::Primitive(P::Integer) => ColumnType::Int,
        DataType::Primitive(P::Long) => ColumnType::BigInt,
        DataType::Primitive(P::Float) => ColumnType::Float,
        DataType::Primitive(P::Double) => ColumnType::Double,
        DataType::Primitive(P::Decimal(decimal)) => ColumnType::Decimal {
            precision: decimal.precision(),
            scale: decimal.scale(),
        },
        DataType::Primitive(P::String) => ColumnType::String,
        DataType::Primitive(P::Binary) => ColumnType::Binary,
        DataType::Primitive(P::Date) => ColumnType::Date,
        DataType::Primitive(P::Timestamp) => ColumnType::Timestamp,
        DataType::Primitive(P::TimestampNtz) => ColumnType::TimestampNtz,
        DataType::Array(array) => ColumnType::Array(boxed(array.element_type())?),
        DataType::Map(map) => ColumnType::Map(boxed(map.key_type())?, boxed(map.value_type())?),
        DataType::Struct(members) => ColumnType::Struct(
            members
                .fields()
                .map(|field| Some((field.name().clone(), from_delta(field.data_type())?)))
                .collect::<Option<_>>()?,
        ),
        _ => return None,
    })
}

fn from_field(field: &StructField) -> Result<TableColumn, String> {
    let declared = |key: &str| match field.metadata().get(key)? {
        MetadataValue::String(text) => text.parse::<ColumnType>().ok(),
        _ => None,
    };
    // Another tool may have changed the type and left the note.
    let still_true = |noted: &ColumnType| to_delta(noted).is_ok_and(|t| t == *field.data_type());
    let column_type = declared(OUR_TYPE)
        .or_else(|| declared(SPARK_TYPE))
        .filter(still_true)
        .or_else(|| from_delta(field.data_type()))
        .ok_or_else(|| {
            let (name, found) = (field.name(), field.data_type());
            format!("the column `{name}` is of type {found}, which kakehi cannot fill")
        })?;
    Ok(TableColumn {
        name: field.name().clone(),
        column_type,
        nullable: field.is_nullable(),
    })
}

pub(super) fn from_struct(fields: &StructType, levels: &[String]) -> Result<TableSchema, String> {
    let is_data = |field: &&StructField| !levels.contains(field.name());
    let level = |name: &String| match fields.field(name) {
        Some(field) => from_field(field),
        None => Err(format!(
            "the partition column `{name}` is not in its schema"
        )),
    };
    let columns = fields.fields().filter(is_data).map(from_field);
    Ok(TableSchema {
        columns: columns.collect::<Result<_, _>>()?,
        partition_columns: levels.iter().map(level).collect::<Result<_, _>>()?,
        cells: Cells::default(),
    })
}

pub(super) fn to_struct(schema: &TableSchema) -> Result<StructType, String> {
    if schema.columns.is_empty() {
        return Err("it needs a column that is not a partition column".to_owned());
    }
    for TableColumn {
        name, column_type, ..
    } in &schema.partition_columns
    {
        if column_type.is_nested() || *column_type == ColumnType::Binary {
            return Err(format!(
                "the partition column `{name}` cannot be of type {column_type}"
            ));
        }
    }
    let columns = schema.columns.iter().chain(&schema.partition_columns);
    let fields = columns.map(to_field).collect::<DeltaResult<Vec<_>>>();
    fields
        .and_then(StructType::try_new)
        .map_err(|cause| cause.to_string())
}

/// The one spelling of a partition, or of its leading levels: `09` and `9` are the same `int`, and
/// Delta Lake reads an empty value as NULL. A value that is not of its column's type is refused,
/// since one such value in the log makes the whole table unreadable.
pub(super) fn canonical(schema: &TableSchema, partition: &Partition) -> Result<Partition, String> {
    let columns = &schema.partition_columns;
    let is_named = |(name, column): (&str, &TableColumn)| {
        name == column.name || name.to_lowercase() == column.name.to_lowercase()
    };
    if partition.0.len() > columns.len() || !partition.names().zip(columns).all(is_named) {
        return Err(wrong_levels(schema, partition));
    }
    let level = |((_, value), column): (&(String, Option<String>), &TableColumn)| {
        let value = value.as_deref().filter(|value| !value.is_empty());
        let value = value
            .map(|text| canonical_value(column, text))
            .transpose()?;
        Ok((column.name.clone(), value))
    };
    let levels = partition.0.iter().zip(columns).map(level);
    levels.collect::<Result<_, String>>().map(Partition)
}

/// Like [`canonical`], for a partition that is to hold a file.
pub(super) fn writable(schema: &TableSchema, partition: &Partition) -> Result<Partition, String> {
    if partition.0.len() != schema.partition_columns.len() {
        return Err(wrong_levels(schema, partition));
    }
    let partition = canonical(schema, partition)?;
    let mut levels = partition.0.iter().zip(&schema.partition_columns);
    match levels.find(|((_, value), column)| value.is_none() && !column.nullable) {
        Some(((name, _), _)) => Err(format!(
            "the partition column `{name}` is NOT NULL, and a value for it is NULL or empty"
        )),
        None => Ok(partition),
    }
}

fn wrong_levels(schema: &TableSchema, partition: &Partition) -> String {
    let columns = schema.partition_columns.iter();
    let names: Vec<&str> = columns.map(|column| column.name.as_str()).collect();
    format!(
        "it is partitioned by [{}], which does not fit the partition [{partition}]",
        names.join(", ")
    )
}

fn canonical_value(column: &TableColumn, text: &str) -> Result<String, String> {
    let data_type = column.column_type.arrow(Cells::default());
    if data_type == arrow::datatypes::DataType::Utf8 {
        return Ok(text.to_owned());
    }
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(&StringArray::from(vec![text]), &data_type, &strict)
        .and_then(|value| level_text(&value, 0))
        .ok()
        .flatten()
        // Arrow signs a year outside 0 to 9999, and no Delta reader parses that.
        .filter(|text| !(data_type.is_temporal() && text.starts_with(['+', '-'])))
        .ok_or_else(|| {
            format!(
                "the partition column `{}` is of type {}, and {text:?} is not such a value",
                column.name, column.column_type
            )
        })
}
