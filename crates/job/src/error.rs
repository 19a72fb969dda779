//! What is wrong with a job file, `kakehi.toml` or the values given for a run, and where.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::secret::is_sensitive;

/// Every error of this crate is the user's to mend, so it says what, where and how.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    place: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The file is not TOML, JSON or text, or is past a limit.
    Syntax,
    /// A key is unknown or missing, or a value is not allowed.
    Invalid,
    /// A parameter has no value.
    MissingParameter,
    /// The job does not fit its table.
    Mismatch,
    /// The schedule's windows leave gaps or overwrite each other.
    Schedule,
}

/// A file's name and text.
pub(crate) struct Text {
    pub(crate) name: String,
    pub(crate) content: String,
    /// Whether errors may show its lines.
    pub(crate) quotable: bool,
}

/// A stretch of a file.
#[derive(Clone)]
pub struct Place {
    pub(crate) text: Arc<Text>,
    pub(crate) span: Range<usize>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
            place: None,
        }
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// Sets the place, unless a closer one is known.
    pub(crate) fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        self.place = self.place.or(place.into());
        self
    }

    pub(crate) fn followed_by(mut self, more: &str) -> Self {
        self.message.push_str(more);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The message without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.place.as_ref().map(|place| place.line_and_column().0)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(place) = &self.place else {
            return f.write_str(&self.message);
        };
        write!(f, "{place}: {}", self.message)?;
        place
            .excerpt()
            .map_or(Ok(()), |excerpt| write!(f, "\n{excerpt}"))
    }
}

impl Place {
    fn start(&self) -> usize {
        self.text.content.floor_char_boundary(self.span.start)
    }

    fn line_start(&self) -> usize {
        self.text.content[..self.start()]
            .rfind('\n')
            .map_or(0, |end| end + 1)
    }

    fn line_and_column(&self) -> (usize, usize) {
        let before = &self.text.content[..self.start()];
        (
            before.matches('\n').count() + 1,
            before[self.line_start()..].chars().count() + 1,
        )
    }

    /// The line with the place underlined. A line that may hold a credential is not shown, and
    /// a URL counts, since webhooks carry their token in the path.
    fn excerpt(&self) -> Option<String> {
        let offset = self.line_start();
        let line = self.text.content[offset..].lines().next()?;
        if !self.text.quotable || is_sensitive(line) || line.contains("://") {
            return None;
        }
        let within = |position: usize| line.floor_char_boundary(position.saturating_sub(offset));
        let underline = within(self.span.start)..within(self.span.end);
        let snippet = Snippet::source(line)
            .line_start(self.line_and_column().0)
            .annotation(AnnotationKind::Primary.span(underline));
        Some(Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.line_and_column();
        write!(f, "{}:{line}:{column}", self.text.name)
    }
}

/// Never the text, which may hold a credential.
impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// "did you mean `topic`?", when one of the names is close to what was written.
pub fn did_you_mean<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    /// No name is this long, and the distance takes quadratic time.
    const LONGEST: usize = 256;
    if written.len() > LONGEST {
        return None;
    }
    let written = written.to_lowercase();
    names
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&written, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness >= 0.8)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, name)| format!("did you mean `{name}`?"))
}

/// What to say after an unknown name: the nearest one, or else all of them.
pub fn offer<'a>(written: &str, names: impl IntoIterator<Item = &'a str> + Clone) -> String {
    const MOST: usize = 40;
    did_you_mean(written, names.clone()).unwrap_or_else(|| {
        let listed: Vec<&str> = names.into_iter().take(MOST).collect();
        if listed.is_empty() {
            "there are none".to_owned()
        } else {
            format!("the choices are {}", listed.join(", "))
        }
    })
}
