//! The files of the pages, compiled into the binary.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::Html;
use axum::routing::get;

macro_rules! embedded {
    ($($path:literal),+ $(,)?) => {
        &[$(($path, include_str!(concat!("../assets/", $path)))),+]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "css/base.css",
    "css/builder.css",
    "css/calendar.css",
    "css/controls.css",
    "css/data.css",
    "icon.svg",
    "js/api.js",
    "js/builder/columns.js",
    "js/builder/destination.js",
    "js/builder/draft.js",
    "js/builder/limits.js",
    "js/builder/mapping.js",
    "js/builder/page.js",
    "js/builder/publish.js",
    "js/builder/source.js",
    "js/builder/toml.js",
    "js/builder/tree.js",
    "js/builder/trial.js",
    "js/dom.js",
    "js/format.js",
    "js/i18n.js",
    "js/ja.js",
    "js/job/calendar.js",
    "js/job/charts.js",
    "js/job/dirty.js",
    "js/job/page.js",
    "js/job/status.js",
    "js/job/versions.js",
    "js/job/windows.js",
    "js/main.js",
    "js/pages/jobs.js",
    "js/pages/run.js",
    "js/pages/runs.js",
    "js/pages/sql.js",
    "js/parts/controls.js",
    "js/parts/icons.js",
    "js/parts/layout.js",
    "js/parts/query.js",
    "js/parts/runs.js",
    "js/parts/states.js",
];

pub(crate) fn routes() -> Router {
    let page = get(async || Html(include_str!("../assets/index.html")));
    let mut router = Router::new().route("/", page);
    for &(path, content) in FILES {
        let kind = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            _ => "image/svg+xml",
        };
        let file = get(async move || ([(CONTENT_TYPE, kind)], content));
        router = router.route(&format!("/assets/{path}"), file);
    }
    router
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::FILES;

    /// The first argument of each call of `t`.
    fn texts(script: &str) -> impl Iterator<Item = &str> {
        script.match_indices("t(").filter_map(|(at, _)| {
            let is_whole_word = !script[..at].ends_with(char::is_alphanumeric);
            let quoted = script[at + 2..].trim_start().strip_prefix('"')?;
            quoted.split('"').next().filter(|_| is_whole_word)
        })
    }

    #[test]
    fn japanese_has_exactly_the_texts_that_the_pages_show() {
        let shown: BTreeSet<_> = FILES.iter().flat_map(|(_, file)| texts(file)).collect();
        let (_, japanese) = FILES.iter().find(|(path, _)| *path == "js/ja.js").unwrap();
        let entries = japanese
            .lines()
            .filter_map(|line| line.strip_prefix("  \"")?.split_once("\": "));
        let mut translated = BTreeSet::new();
        for (english, japanese) in entries {
            let names = |text: &'static str| -> BTreeSet<_> {
                text.split('{')
                    .skip(1)
                    .filter_map(|rest| rest.split('}').next())
                    .collect()
            };
            assert_eq!(names(english), names(japanese), "{english}");
            translated.insert(english);
        }
        let odd: Vec<_> = shown.symmetric_difference(&translated).collect();
        assert!(odd.is_empty() && !shown.is_empty(), "{odd:#?}");
    }
}
