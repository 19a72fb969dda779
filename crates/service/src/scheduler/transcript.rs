//! What a run's processes wrote to standard error, in bounded space.

use kakehi_state::Report;
use serde_json::Value;

/// A longer log loses its middle: the start says what the run was, and the end what became of it.
const HEAD: usize = 16 << 10;
const TAIL: usize = 48 << 10;
const GAP: &str = "\n[... lines left out ...]\n";
const LONGEST_ERROR: usize = 4 << 10;

#[derive(Default)]
pub(super) struct Transcript {
    log: String,
    error: Option<String>,
    progress: Option<Value>,
    log_is_saved: bool,
}

impl Transcript {
    /// Goes on from the log of the attempts before.
    pub(super) fn after(log: String) -> Self {
        Self {
            log,
            ..Self::default()
        }
    }

    /// A line of the child's: progress, log, or part of the error that it ends with.
    pub(super) fn hear(&mut self, line: &str) {
        if let Some(error) = line.strip_prefix("error: ") {
            self.error = Some(error.to_owned());
        } else if let Ok(progress @ Value::Object(_)) = serde_json::from_str(line) {
            self.progress = Some(progress);
            return;
        } else if let Some(error) = &mut self.error {
            error.extend(["\n", line]);
        }
        if let Some(error) = &mut self.error {
            error.truncate(error.floor_char_boundary(LONGEST_ERROR));
        }
        self.write(line);
    }

    /// A line of the scheduler's own.
    pub(super) fn note(&mut self, text: &str) {
        self.write(&format!("{:.3} {text}", jiff::Timestamp::now()));
    }

    pub(super) fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    /// What has changed since the last call.
    pub(super) fn news(&mut self) -> Report {
        let saved = std::mem::replace(&mut self.log_is_saved, true);
        Report {
            progress: self.progress.take(),
            log: (!saved).then(|| self.log.clone()),
            summary: None,
        }
    }

    fn write(&mut self, line: &str) {
        self.log.extend([line, "\n"]);
        self.log_is_saved = false;
        if self.log.len() > HEAD + 2 * TAIL {
            let from = self.log.floor_char_boundary(HEAD);
            let to = self.log.floor_char_boundary(self.log.len() - TAIL);
            self.log.replace_range(from..to, GAP);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_log_and_error_are_told_apart() {
        let mut transcript = Transcript::after("before\n".to_owned());
        for line in [
            "warned",
            r#"{"rows":1}"#,
            r#"{"rows":2}"#,
            "error: it broke",
            "  here",
        ] {
            transcript.hear(line);
        }
        assert_eq!(transcript.error(), Some("it broke\n  here"));
        let news = transcript.news();
        assert_eq!(news.progress, Some(serde_json::json!({ "rows": 2 })));
        assert_eq!(
            news.log.unwrap(),
            "before\nwarned\nerror: it broke\n  here\n"
        );
        assert_eq!(transcript.news(), Report::default());
    }

    #[test]
    fn a_flood_keeps_its_first_and_last_lines() {
        let mut transcript = Transcript::default();
        transcript.hear("error: first");
        (0..50_000).for_each(|line| transcript.hear(&format!("行 {line}")));
        let log = transcript.news().log.unwrap();
        assert!(log.starts_with("error: first\n") && log.ends_with("行 49999\n"));
        assert!(log.len() <= HEAD + 2 * TAIL && log.matches(GAP).count() == 1);
        assert!(transcript.error().unwrap().len() <= LONGEST_ERROR);
    }
}
