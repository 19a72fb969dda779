//! What a job that comes from a page may say. It can use the data sources that the server's owner
//! configured, but cannot name the server's files or environment, or another address.

use kakehi_job::JobFile;
use serde::Serialize;
use toml_edit::{Document, Item};

/// A section, its keys, and what they would reach.
const REFUSED: [(&str, &[&str], &str); 4] = [
    (
        "source",
        &["brokers", "properties", "settings", "registry"],
        "put the connection in kakehi.toml and name it with `datasource`",
    ),
    (
        "source",
        &["schema", "key_schema"],
        "it would read a file of the server; use a schema registry",
    ),
    (
        "destination",
        &["pre_sql", "post_sql"],
        "SQL from the console can only read",
    ),
    ("", &["webhooks"], "put webhooks in kakehi.toml"),
];

/// What is wrong with a draft, for the editor to point at.
#[derive(Debug, Serialize)]
pub(crate) struct Problem {
    pub(crate) message: String,
    pub(crate) line: Option<usize>,
}

/// Parameters fill values and never add keys, so what passes here is safe under any of them.
pub(crate) fn check(file: &JobFile) -> Result<(), Problem> {
    let text = file.text();
    let document = Document::parse(text).map_err(|_| Problem {
        message: "the console takes TOML jobs; paste a JSON job into its editor to convert it"
            .into(),
        line: None,
    })?;
    let find = |section: &str, key: &str| match section {
        "" => document.get(key),
        _ => document.get(section)?.get(key),
    };
    let refuse = |key: &str, item: &Item, advice: &str| Problem {
        message: format!(
            "`{key}` is not allowed in a job made in the console: {advice}, or publish the job \
             with `kakehi publish`"
        ),
        line: item
            .span()
            .map(|span| text[..span.start].matches('\n').count() + 1),
    };
    for (section, keys, advice) in REFUSED {
        for key in keys {
            if let Some(item) = find(section, key) {
                return Err(refuse(key, item, advice));
            }
        }
    }
    match find("destination", "datasource") {
        Some(item) if !item.is_str() => Err(refuse(
            "datasource = { ... }",
            item,
            "name a data source of kakehi.toml",
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use kakehi_job::Config;

    use super::*;

    fn verdict(source: &str, destination: &str, rest: &str) -> Result<(), Problem> {
        let text = format!(
            "[source]\n{source}\ntopic = 't'\nstart = 'resume'\nend = 'latest'\n\
             [destination]\n{destination}\ntable = 't'\n[columns]\na = 'a'\n{rest}"
        );
        check(&JobFile::parse("job.toml", text.as_bytes(), &Config::default()).unwrap())
    }

    #[test]
    fn only_configured_data_sources_can_be_reached() {
        const NAMED: &str = "datasource = 'events'";
        verdict(NAMED, "datasource = 'lake'", "").unwrap();
        assert_eq!(
            verdict("brokers = 'k:1'", "", "").unwrap_err().line,
            Some(2)
        );
        for key in [
            "properties = 'client.properties'",
            "settings.'client.id' = { env = 'HOME' }",
            "registry = { url = 'http://localhost' }",
            "\"schema\" = 'a.avsc'",
            "key_schema = 'a.avsc'",
        ] {
            verdict(&format!("{NAMED}\n{key}"), "", "").unwrap_err();
        }
        for key in [
            "datasource = { type = 'delta', url = '/tmp' }",
            "post_sql = 'DROP TABLE t'",
        ] {
            verdict(NAMED, key, "").unwrap_err();
        }
        verdict(NAMED, "", "[[webhooks]]\nurl = { file = 'secret' }").unwrap_err();
    }
}
