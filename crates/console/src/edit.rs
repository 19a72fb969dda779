//! The form's view of a job's TOML: the text as a tree, and changes that keep its comments.

use serde::Deserialize;
use serde_json::Value as Json;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

/// A job has sections, keys and a column's options.
const LONGEST_PATH: usize = 3;

/// Sets the key at `path`, removes it when `value` is null, or gives it another name.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Edit {
    path: Vec<String>,
    #[serde(default)]
    value: Json,
    rename: Option<String>,
}

impl Edit {
    pub(crate) fn apply(&self, document: &mut DocumentMut) -> Result<(), String> {
        let path = Some(&self.path).filter(|path| path.len() <= LONGEST_PATH);
        let (key, sections) = (path.and_then(|path| path.split_last()))
            .ok_or(format!("an edit's path has 1 to {LONGEST_PATH} keys"))?;
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for name in sections {
            // A section that is only passed through, to remove a key, is not written.
            let mut section = Table::new();
            section.set_implicit(true);
            let item = table.entry(name).or_insert(Item::Table(section));
            table = item
                .as_table_like_mut()
                .ok_or_else(|| format!("`{name}` is not a table"))?;
        }
        match (&self.rename, to_toml(&self.value)) {
            (Some(name), _) => return rename(table, key, name),
            (None, None) => drop(table.remove(key)),
            (None, Some(mut value)) => match table.get_mut(key).and_then(Item::as_value_mut) {
                Some(old) => {
                    *value.decor_mut() = old.decor().clone();
                    *old = value;
                }
                None => drop(table.insert(key, Item::Value(value))),
            },
        }
        Ok(())
    }
}

/// The key keeps its place, since the order of columns is the order of a new table.
fn rename(table: &mut dyn TableLike, old: &str, new: &str) -> Result<(), String> {
    if old != new && table.contains_key(new) {
        return Err(format!("there is already a `{new}`; choose another name"));
    }
    let entries: Vec<_> = (table
        .iter()
        .filter_map(|(name, _)| table.get_key_value(name)))
    .map(|(key, item)| (key.clone(), item.clone()))
    .collect();
    table.clear();
    for (mut key, item) in entries {
        if key.get() == old {
            key = toml_edit::Key::new(new).with_leaf_decor(key.leaf_decor().clone());
        }
        table.entry_format(&key).or_insert(item);
    }
    Ok(())
}

fn to_toml(value: &Json) -> Option<Value> {
    Some(match value {
        Json::Null => return None,
        Json::Bool(switch) => (*switch).into(),
        Json::Number(number) => match number.as_i64() {
            Some(whole) => whole.into(),
            None => number.as_f64()?.into(),
        },
        Json::String(text) => text.into(),
        Json::Array(items) => items.iter().filter_map(to_toml).collect(),
        Json::Object(entries) => {
            let entries = entries
                .iter()
                .filter_map(|(key, value)| Some((key, to_toml(value)?)));
            entries.collect::<InlineTable>().into()
        }
    })
}

pub(crate) fn tree(item: &Item) -> Json {
    if let Some(table) = item.as_table_like() {
        return table.iter().map(|(key, item)| (key, tree(item))).collect();
    }
    match item.clone().into_value() {
        Ok(Value::String(text)) => text.into_value().into(),
        Ok(Value::Integer(number)) => number.into_value().into(),
        Ok(Value::Float(number)) => number.into_value().into(),
        Ok(Value::Boolean(switch)) => switch.into_value().into(),
        Ok(Value::Datetime(time)) => time.value().to_string().into(),
        Ok(Value::Array(items)) => items.into_iter().map(|item| tree(&item.into())).collect(),
        Ok(Value::InlineTable(_)) | Err(_) => Json::Null,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(text: &str, edits: Json) -> Result<String, String> {
        let mut document: DocumentMut = text.parse().unwrap();
        let edits: Vec<Edit> = serde_json::from_value(edits).unwrap();
        edits
            .iter()
            .try_for_each(|edit| edit.apply(&mut document))?;
        Ok(document.to_string())
    }

    #[test]
    fn edits_keep_comments_and_order() {
        let text = "[columns]\n# The key.\na = \"x\" # checked\nb = \"y\"\n";
        let edits = json!([
            { "path": ["columns", "a"], "value": { "from": "z", "type": "int" } },
            { "path": ["columns", "a"], "rename": "id" },
            { "path": ["speed", "memory_mb"], "value": null },
            { "path": ["dirty", "max_records"], "value": 5 },
        ]);
        assert_eq!(
            edited(text, edits).unwrap(),
            "[columns]\n# The key.\nid = { from = \"z\", type = \"int\" } # checked\nb = \"y\"\n\n\
             [dirty]\nmax_records = 5\n"
        );
        assert!(edited(text, json!([{ "path": ["columns", "a"], "rename": "b" }])).is_err());
    }

    #[test]
    fn what_is_typed_into_a_field_stays_one_value() {
        let typed = "a\"\n[source]\nproperties = '/etc/passwd";
        let text = edited("", json!([{ "path": ["columns", typed], "value": typed }])).unwrap();
        let document: DocumentMut = text.parse().unwrap();
        assert_eq!(
            tree(document.as_item()),
            json!({ "columns": { typed: typed } })
        );
    }
}
