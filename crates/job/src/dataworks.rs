//! DataWorks and DataX job files, translated into the tree of a TOML job. Each value keeps the
//! place that it had in the JSON, so later errors point there.

mod reader;
mod setting;
mod writer;

use crate::document::{Node, Value};
use crate::{Config, Error};

pub(crate) fn translate(json: &Node, config: &Config) -> Result<Node, Error> {
    let json = without_blanks(json);
    let Steps {
        reader,
        writer,
        setting,
    } = Steps::find(&json)?;
    let reader = reader.parameters(&["kafka", "kafkareader"], "reads only Kafka")?;
    let writer = writer.parameters(
        &["odps", "odpswriter", "maxcompute"],
        "takes only the MaxCompute (odps) writer, whose data source may be of any type",
    )?;
    let none = Node::table();
    let setting = setting.unwrap_or(&none);

    let mut job = json.becomes(Node::table());
    let source = reader::source(reader, config)?;
    let dated = reader.get("beginDateTime").or(reader.get("endDateTime"));
    match (reader.get("timeZone").or(setting.get("timeZone")), dated) {
        (Some(zone), _) => job.push("timezone", zone.clone()),
        (None, Some(time)) if config.timezone.is_none() => {
            return Err(time.error(
                "this time has no zone, and DataWorks would take its region's; add \
                 \"timeZone\": \"Asia/Shanghai\" to the reader, or timezone = \"Asia/Shanghai\" \
                 to kakehi.toml",
            ));
        }
        _ => {}
    }
    job.push("source", source);
    writer::translate(writer, reader::fields(reader)?, config, &mut job)?;
    setting::translate(setting, &mut job)?;
    Ok(job)
}

/// DataWorks writes `""` for "not set". A blank delimiter is a real one.
fn without_blanks(node: &Node) -> Node {
    match &node.value {
        Value::List(items) => node.becomes(Value::List(items.iter().map(without_blanks).collect())),
        Value::Table(entries) => {
            let mut entries = entries.clone();
            entries.retain(|entry| match &entry.node.value {
                Value::Null => false,
                Value::Text(text) if entry.key == "fieldDelimiter" => !text.is_empty(),
                Value::Text(text) => !text.trim().is_empty(),
                _ => true,
            });
            for entry in &mut entries {
                entry.node = without_blanks(&entry.node);
            }
            node.becomes(Value::Table(entries))
        }
        _ => node.clone(),
    }
}

/// Copies the keys that exist, under their TOML names.
fn copy(from: &Node, to: &mut Node, names: &[(&str, &str)]) {
    for (json, toml) in names {
        if let Some(value) = from.get(json) {
            to.set(toml, value.clone());
        }
    }
}

/// A number or a switch as TOML would have it; a parameter stays text.
fn typed(node: &Node) -> Node {
    let whole = node.read().map(Value::Integer);
    let value = whole.or_else(|_| node.read().map(Value::Float));
    let value = value.or_else(|_| node.read().map(Value::Switch));
    value.map_or_else(|_| node.clone(), |value| node.becomes(value))
}

/// The data source's name, unless the step also spells out a connection under `address` and
/// kakehi.toml lacks that name.
fn named_datasource<'a>(step: &'a Node, address: &[&str], config: &Config) -> Option<&'a Node> {
    let is_spelt_out = address.iter().any(|key| step.get(key).is_some());
    let is_known = |name: String| config.datasources.contains_key(&name) || name == crate::LOCAL;
    step.get("datasource")
        .filter(|name| !is_spelt_out || name.read().is_ok_and(is_known))
}

struct Steps<'a> {
    reader: Step<'a>,
    writer: Step<'a>,
    setting: Option<&'a Node>,
}

/// A reader or a writer, and the key under which its shape names the plug-in.
struct Step<'a>(&'a Node, &'static str);

impl<'a> Steps<'a> {
    fn find(json: &'a Node) -> Result<Self, Error> {
        if let Some(steps) = json.get("steps") {
            json.check_keys(&[
                "type", "version", "name", "steps", "setting", "order", "extend",
            ])?;
            return Self::of_list(steps, json.get("setting"));
        }
        if let Some(body) = json.get("configuration") {
            body.check_keys(&["reader", "writer", "setting"])?;
            return Self::of_pair(body, "plugin", body.get("setting"));
        }
        let Some(job) = json.get("job") else {
            return Err(json.error(
                "this is not a whole job: it has none of `steps` (DataWorks 2.0), \
                 `configuration` (DataWorks 1.0) and `job` (DataX)",
            ));
        };
        job.check_keys(&["content", "setting"])?;
        let content = job.need("content", "the reader and the writer")?;
        let [pair] = content.items() else {
            return Err(content.error("`content` must hold one reader and writer pair"));
        };
        pair.check_keys(&["reader", "writer", "transformer"])?;
        if let Some(transformer) = pair
            .get("transformer")
            .and_then(|list| list.items().first())
        {
            return Err(transformer.error("transformers are not supported"));
        }
        Self::of_pair(pair, "name", job.get("setting"))
    }

    fn of_pair(
        pair: &'a Node,
        kind: &'static str,
        setting: Option<&'a Node>,
    ) -> Result<Self, Error> {
        Ok(Self {
            reader: Step(pair.need("reader", "the Kafka step")?, kind),
            writer: Step(pair.need("writer", "the MaxCompute step")?, kind),
            setting,
        })
    }

    fn of_list(steps: &'a Node, setting: Option<&'a Node>) -> Result<Self, Error> {
        let is = |step: &Node, category: &str| {
            let written = step.optional::<String>("category").ok().flatten();
            written.is_some_and(|written| written.eq_ignore_ascii_case(category))
        };
        // The wizard leaves a processor step that does nothing between the two.
        let is_idle = |step: &Node| {
            let mut settings = step.get("parameter").into_iter().flat_map(Node::entries);
            is(step, "processor") && settings.all(|entry| entry.node.items().is_empty())
        };
        let working: Vec<&Node> = steps.items().iter().filter(|step| !is_idle(step)).collect();
        let (reader, writer) = match working[..] {
            [first, second] if is(first, "writer") || is(second, "reader") => (second, first),
            [first, second] => (first, second),
            _ => {
                return Err(steps.error(
                    "`steps` must hold one reader and one writer; processors are not supported",
                ));
            }
        };
        Ok(Self {
            reader: Step(reader, "stepType"),
            writer: Step(writer, "stepType"),
            setting,
        })
    }
}

impl<'a> Step<'a> {
    fn parameters(&self, plugins: &[&str], limit: &str) -> Result<&'a Node, Error> {
        let kind = self.0.need(self.1, "the name of the plug-in")?;
        let name: String = kind.read()?;
        if !plugins.contains(&name.trim().to_ascii_lowercase().as_str()) {
            return Err(kind.error(format!("`{name}` is not supported: kakehi {limit}")));
        }
        self.0.need("parameter", "the step's settings")
    }
}
