//! A webhook's `body`: JSON with `{{name}}` placeholders.

use kakehi_job::{Webhook, offer};
use serde_json::Value;

use super::events::Announcement;
use crate::{Error, Result};

/// Tries each template, so that a slip shows now and not on the night that a job fails.
pub(crate) fn check_webhooks(webhooks: &[Webhook]) -> Result<()> {
    let example = serde_json::to_value(Announcement::example()).map_err(Error::failed)?;
    for (number, webhook) in (1..).zip(webhooks) {
        let wrong = |problem: String| Error::usage(format!("webhook {number}: {problem}"));
        let body = render(webhook, &example).map_err(|error| wrong(error.to_string()))?;
        serde_json::from_str::<Value>(&body).map_err(|cause| {
            wrong(format!(
                "its `body` is not JSON once filled ({cause}); a placeholder for text goes \
                 between quotes, as in \"{{{{message}}}}\""
            ))
        })?;
    }
    Ok(())
}

/// With no template, the values themselves.
pub(super) fn render(webhook: &Webhook, values: &Value) -> Result<String> {
    match &webhook.body {
        Some(template) => fill(template, values),
        None => Ok(values.to_string()),
    }
}

/// In one pass and escaped for a JSON string, so that a value is never read as template or JSON.
fn fill(template: &str, values: &Value) -> Result<String> {
    let mut body = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once("{{")
        && let Some((name, after)) = after.split_once("}}")
    {
        let name = name.trim();
        let value = values
            .get(name)
            .ok_or_else(|| unknown(name, values))?
            .to_string();
        let unquoted = value
            .strip_prefix('"')
            .and_then(|value| value.strip_suffix('"'));
        body.extend([before, unquoted.unwrap_or(&value)]);
        rest = after;
    }
    Ok(body + rest)
}

fn unknown(name: &str, values: &Value) -> Error {
    let names = values.as_object().into_iter().flatten();
    let advice = offer(name, names.map(|(name, _)| name.as_str()));
    Error::usage(format!(
        "its `body` has the unknown placeholder `{name}`; {advice}"
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_stays_text() {
        let message = "\"}, \"x\": {{job}} \\ \n 筧\"";
        let values = json!({ "job": "orders", "message": message, "rows": 3 });
        let body = fill(
            r#"{"text":{"content":"{{ message }}","rows":{{rows}}}}"#,
            &values,
        );
        let body: Value = serde_json::from_str(&body.unwrap()).unwrap();
        assert_eq!(body, json!({ "text": { "content": message, "rows": 3 } }));
    }

    #[test]
    fn a_slip_in_a_template_is_named() {
        let problem = |body: &str| {
            let webhook = json!({ "url": { "env": "HOOK" }, "body": body });
            let webhooks = [serde_json::from_value(webhook).unwrap()];
            check_webhooks(&webhooks).unwrap_err().to_string()
        };
        assert!(problem(r#"{"text":"{{mesage}}"}"#).contains("did you mean `message`"));
        assert!(problem(r#"{"text":{{message}}}"#).contains("between quotes"));
    }
}
