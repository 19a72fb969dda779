//! An Avro schema in two forms: one for the decoder, and one that says what its values mean.

use serde_avro_fast::schema::{LogicalType, RegularType, SchemaKey, SchemaMut, SchemaNode};
use serde_json::Value;

use crate::moment::Unit;

pub(super) type TypeId = usize;

pub(super) enum Type {
    /// The decoder's value needs no more said about it.
    Plain,
    String,
    Decimal {
        scale: u32,
    },
    Time {
        unit: Unit,
        local: bool,
    },
    Array(TypeId),
    Map(TypeId),
    Record(Vec<(String, TypeId)>),
    /// Each branch by the decoder's name for it. `["null", T]` is no union here, but just `T`.
    Union(Vec<(String, TypeId)>),
}

pub(super) struct Types {
    /// Without logical types, since the decoder's decimals stop at 28 digits; and with strings
    /// as bytes, so that only the wanted ones are checked.
    pub(super) wire: serde_avro_fast::Schema,
    pub(super) all: Vec<Type>,
    pub(super) root: TypeId,
    /// Whether an array's elements may take no bytes, so that a few bytes could claim billions.
    pub(super) has_empty_elements: bool,
}

impl Types {
    pub(super) fn parse<'a>(
        text: &str,
        references: impl Iterator<Item = &'a str>,
    ) -> Result<Self, String> {
        let references: Vec<String> = references.map(with_defaults).collect::<Result<_, _>>()?;
        let schema = SchemaMut::from_schemata(&with_defaults(text)?, references)
            .map_err(|error| error.to_string())?;
        let all: Vec<Type> = schema
            .nodes()
            .iter()
            .map(|node| meaning(&schema, node))
            .collect();
        let has_empty_elements = schema.nodes().iter().any(|node| {
            matches!(&node.type_, RegularType::Array(array) if may_be_empty(&schema, array.items))
        });
        let root = without_null(&schema, SchemaKey::root());

        let mut nodes = schema.nodes().to_vec();
        for node in &mut nodes {
            node.logical_type
                .take_if(|logical| !matches!(logical, LogicalType::BigDecimal));
            if matches!(node.type_, RegularType::String) {
                node.type_ = RegularType::Bytes;
            }
        }
        // A union tells strings from bytes by their names.
        for meaning in &all {
            if let Type::Union(branches) = meaning {
                for &(_, branch) in branches {
                    nodes[branch].type_ = schema.nodes()[branch].type_.clone();
                }
            }
        }
        let wire = SchemaMut::from_nodes(nodes).freeze();
        Ok(Self {
            wire: wire.map_err(|error| error.to_string())?,
            all,
            root,
            has_empty_elements,
        })
    }
}

/// Avro lets a decimal leave out a scale of 0, and the decoder does not.
fn with_defaults(text: &str) -> Result<String, String> {
    fn fill(schema: &mut Value) {
        match schema {
            Value::Array(parts) => parts.iter_mut().for_each(fill),
            Value::Object(parts) => {
                if parts
                    .get("logicalType")
                    .is_some_and(|name| name == "decimal")
                {
                    parts.entry("scale").or_insert(0.into());
                }
                parts.values_mut().for_each(fill);
            }
            _ => {}
        }
    }
    let mut schema = serde_json::from_str(text).map_err(|error| format!("not JSON: {error}"))?;
    fill(&mut schema);
    Ok(schema.to_string())
}

fn meaning(schema: &SchemaMut, node: &SchemaNode) -> Type {
    let part = |key| without_null(schema, key);
    let time = |unit, local| Type::Time { unit, local };
    let logical = node.logical_type.as_ref();
    match (&node.type_, logical.map_or("", LogicalType::as_str)) {
        (RegularType::Int, "date") => time(Unit::Days, true),
        (RegularType::Long, "timestamp-millis") => time(Unit::Millis, false),
        (RegularType::Long, "timestamp-micros") => time(Unit::Micros, false),
        (RegularType::Long, "timestamp-nanos") => time(Unit::Nanos, false),
        (RegularType::Long, "local-timestamp-millis") => time(Unit::Millis, true),
        (RegularType::Long, "local-timestamp-micros") => time(Unit::Micros, true),
        (RegularType::Long, "local-timestamp-nanos") => time(Unit::Nanos, true),
        (RegularType::Bytes | RegularType::Fixed(_), _) => match logical {
            Some(LogicalType::Decimal(decimal)) => Type::Decimal {
                scale: decimal.scale,
            },
            _ => Type::Plain,
        },
        (RegularType::String, _) => Type::String,
        (RegularType::Array(array), _) => Type::Array(part(array.items)),
        (RegularType::Map(map), _) => Type::Map(part(map.values)),
        (RegularType::Record(record), _) => {
            let fields = record.fields.iter();
            Type::Record(fields.map(|it| (it.name.clone(), part(it.type_))).collect())
        }
        (RegularType::Union(union), _) if only_branch(schema, &union.variants).is_none() => {
            let branches = union.variants.iter();
            Type::Union(
                branches
                    .map(|&it| (branch_name(&schema[it]), it.idx()))
                    .collect(),
            )
        }
        _ => Type::Plain,
    }
}

fn without_null(schema: &SchemaMut, key: SchemaKey) -> TypeId {
    match &schema[key].type_ {
        RegularType::Union(union) => only_branch(schema, &union.variants).unwrap_or(key).idx(),
        _ => key.idx(),
    }
}

/// The one branch that is not null.
fn only_branch(schema: &SchemaMut, branches: &[SchemaKey]) -> Option<SchemaKey> {
    let is_value = |key: &SchemaKey| !matches!(schema[*key].type_, RegularType::Null);
    let mut values = branches.iter().copied().filter(is_value);
    values.next().filter(|_| values.next().is_none())
}

fn branch_name(node: &SchemaNode) -> String {
    let name = match &node.type_ {
        RegularType::Null => "Null",
        RegularType::Boolean => "Boolean",
        RegularType::Int => "Int",
        RegularType::Long => "Long",
        RegularType::Float => "Float",
        RegularType::Double => "Double",
        RegularType::Bytes => match node.logical_type {
            Some(LogicalType::BigDecimal) => "BigDecimal",
            _ => "Bytes",
        },
        RegularType::String => "String",
        RegularType::Array(_) => "Array",
        RegularType::Map(_) => "Map",
        named => named.name().map_or("Union", |it| it.fully_qualified_name()),
    };
    name.to_owned()
}

/// Errs towards yes for a record of nothing but records.
fn may_be_empty(schema: &SchemaMut, key: SchemaKey) -> bool {
    let takes_bytes = |key: SchemaKey| match &schema[key].type_ {
        RegularType::Null | RegularType::Record(_) => false,
        RegularType::Fixed(fixed) => fixed.size > 0,
        _ => true,
    };
    match &schema[key].type_ {
        RegularType::Record(record) => !record.fields.iter().any(|it| takes_bytes(it.type_)),
        _ => !takes_bytes(key),
    }
}
