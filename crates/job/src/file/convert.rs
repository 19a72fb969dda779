//! A job in TOML's spelling, whichever it was written in.

use super::JobFile;
use crate::document::{Entry, Node, Value};
use crate::secret::{has_login, is_sensitive};
use crate::{Error, Parameters, Webhook, describe_zone};

/// Where a job can hold credentials.
const CONNECTIONS: [&str; 2] = ["source", "destination"];
/// Keyed by the record's own field names, which may be anything.
const FILTER: &str = "where";

impl JobFile {
    /// This job with the schedule that DataWorks keeps apart from the job file.
    pub fn with_schedule(
        &self,
        cron: Option<&str>,
        parameters: &Parameters,
    ) -> Result<Self, Error> {
        let mut root = self.0.root.clone();
        if let Some(cron) = cron {
            let mut schedule = Node::table();
            schedule.push("cron", cron);
            root.set("schedule", schedule);
        }
        let mut all = root.get("parameters").cloned().unwrap_or_else(Node::table);
        for (name, value) in parameters {
            all.set(name, value.as_str());
        }
        root.set("parameters", all);
        Self::from_tree(self.0.text.clone(), root, &self.0.config)
    }

    /// The name and the zone are spelt out, so the text means the same under any file name and
    /// in any home. Credentials become references to the environment.
    pub fn to_toml(&self) -> String {
        let mut root = Node::table();
        root.push("name", self.name());
        root.push("timezone", describe_zone(self.timezone()).as_str());
        for entry in self.without_credentials().0.entries() {
            if root.get(&entry.key).is_none() {
                root.push(&entry.key, entry.node.clone());
            }
        }
        root.to_toml()
    }

    /// The environment variables that [`Self::to_toml`] puts in place of credentials.
    pub fn credential_variables(&self) -> Vec<String> {
        self.without_credentials().1
    }

    /// Whether the file holds a credential, or takes one from a parameter, and so must not be
    /// stored with its parameters.
    pub fn has_inline_secrets(&self) -> bool {
        let mut connections = CONNECTIONS.iter().filter_map(|name| self.0.root.get(name));
        connections.any(holds_secret) || self.webhooks().iter().any(Webhook::has_inline_secrets)
    }

    fn without_credentials(&self) -> (Node, Vec<String>) {
        let mut root = self.0.root.clone();
        let mut variables = Vec::new();
        if let Value::Table(sections) = &mut root.value {
            let connections = sections
                .iter_mut()
                .filter(|section| CONNECTIONS.contains(&section.key.as_str()));
            for section in connections {
                hide_credentials(&mut section.node, &mut variables);
            }
        }
        (root, variables)
    }
}

fn holds_secret(section: &Node) -> bool {
    let mut entries = section.entries().iter().filter(|entry| entry.key != FILTER);
    entries.any(|Entry { key, node, .. }| match &node.value {
        Value::Text(text) if key.ends_with("url") || key.ends_with("endpoint") => {
            is_sensitive(key) || has_login(text)
        }
        Value::Text(_) | Value::Integer(_) => is_sensitive(key),
        _ => holds_secret(node),
    })
}

fn hide_credentials(section: &mut Node, variables: &mut Vec<String>) {
    let Value::Table(entries) = &mut section.value else {
        return;
    };
    for entry in entries.iter_mut().filter(|entry| entry.key != FILTER) {
        if entry.node.is_credential(&entry.key) {
            let variable = variable_for(&entry.key);
            entry.node = Node::table();
            entry.node.push("env", variable.as_str());
            variables.push(variable);
        } else {
            hide_credentials(&mut entry.node, variables);
        }
    }
}

fn variable_for(key: &str) -> String {
    let name = key.to_ascii_uppercase().replace(['.', '-'], "_");
    match key {
        "access_key_id" | "access_key_secret" | "security_token" => format!("ALIBABA_CLOUD_{name}"),
        _ => format!("KAKEHI_{name}"),
    }
}
