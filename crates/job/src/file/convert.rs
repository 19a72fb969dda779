//! A job in TOML's spelling, whichever it was written in.

use super::JobFile;
use crate::document::{Node, Value};
use crate::{Error, Parameters, Webhook, describe_zone};

/// Where a job can hold credentials.
const CONNECTIONS: [&str; 2] = ["source", "destination"];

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

    /// Whether the file's own text holds a credential, and so must not be stored.
    pub fn has_inline_secrets(&self) -> bool {
        !self.credential_variables().is_empty()
            || self.webhooks().iter().any(Webhook::has_inline_secrets)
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

fn hide_credentials(section: &mut Node, variables: &mut Vec<String>) {
    let Value::Table(entries) = &mut section.value else {
        return;
    };
    // `where` is keyed by the record's own field names, which may be anything.
    for entry in entries.iter_mut().filter(|entry| entry.key != "where") {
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
