//! A tree to TOML, laid out as people write jobs: sections, and inline tables within them.

use toml_edit::{DocumentMut, InlineTable, Item, Table};

use super::{Node, Value};

impl Node {
    pub(crate) fn to_toml(&self) -> String {
        let mut document = DocumentMut::new();
        for entry in self.entries() {
            let item = match &entry.node.value {
                Value::Table(entries) if entries.is_empty() => continue,
                Value::Table(_) => Item::Table(entry.node.section()),
                Value::List(items) if items.iter().all(Self::is_table) => {
                    Item::ArrayOfTables(items.iter().map(Self::section).collect())
                }
                _ => Item::Value(entry.node.inline()),
            };
            document.insert(&entry.key, item);
        }
        document.to_string()
    }

    fn section(&self) -> Table {
        let mut table = Table::new();
        for entry in self.entries() {
            let is_long = matches!(entry.key.as_str(), "settings" | "datasource");
            let item = match is_long && entry.node.is_table() {
                true => Item::Table(entry.node.section()),
                false => Item::Value(entry.node.inline()),
            };
            table.insert(&entry.key, item);
        }
        table
    }

    fn inline(&self) -> toml_edit::Value {
        match &self.value {
            Value::Null => "".into(),
            Value::Switch(switch) => (*switch).into(),
            Value::Integer(number) => (*number).into(),
            Value::Float(number) => (*number).into(),
            Value::Text(text) => text.into(),
            Value::List(items) => items.iter().map(Self::inline).collect(),
            Value::Table(entries) => {
                let pairs = entries
                    .iter()
                    .map(|entry| (&entry.key, entry.node.inline()));
                pairs.collect::<InlineTable>().into()
            }
        }
    }
}
