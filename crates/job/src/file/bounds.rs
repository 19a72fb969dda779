//! What differs from run to run: the start, the end and the partition.

use jiff::Timestamp;
use jiff::civil::DateTime;

use super::{JobFile, levels};
use crate::document::Node;
use crate::parameter::Scope;
use crate::time::parse_local;
use crate::{Cycle, End, Error, ErrorKind, Parameters, Partition, Start, Window, describe_time};

/// Stands for a value whose parameter is not known, in a job that is not going to run.
pub(super) const PLACEHOLDER: &str = "?";

/// The parameters of one run.
pub(super) struct Run<'a> {
    pub(super) file: &'a JobFile,
    given: &'a Parameters,
    of_cycle: Parameters,
    /// The scheduled local time for the start, and for the end.
    scheduled: Option<(DateTime, DateTime)>,
    /// Whether a missing parameter gives a placeholder, where one will do.
    lenient: bool,
}

impl<'a> Run<'a> {
    pub(super) fn new(file: &'a JobFile, given: &'a Parameters, at: Option<Timestamp>) -> Self {
        let zone = file.timezone();
        let cycle = file.schedule().map(|schedule| &schedule.cycle);
        let of_cycle = cycle
            .zip(at)
            .and_then(|(cycle, at)| cycle.parameters(at, zone));
        Self {
            file,
            given,
            of_cycle: of_cycle.unwrap_or_default(),
            scheduled: at.map(|at| match cycle {
                Some(Cycle::Cron(pattern)) => pattern.local_times(at, zone),
                _ => (zone.to_datetime(at), zone.to_datetime(at)),
            }),
            lenient: false,
        }
    }

    pub(super) fn lenient(self, lenient: bool) -> Self {
        Self { lenient, ..self }
    }

    pub(super) fn scope(&self) -> Scope<'_> {
        Scope {
            given: [self.given, &self.file.0.parameters],
            of_cycle: &self.of_cycle,
            scheduled: self.scheduled.map(|(first, _)| first),
        }
    }

    /// `None` when a parameter is missing and that is allowed.
    pub(super) fn fill(&self, node: &Node, scope: Scope<'_>) -> Result<Option<String>, Error> {
        match node.parse(|text| scope.fill(text)) {
            Err(error) if error.kind() == ErrorKind::MissingParameter => match self.lenient {
                true => Ok(None),
                false => Err(self.suggest_at(error)),
            },
            filled => filled.map(Some),
        }
    }

    fn suggest_at(&self, error: Error) -> Error {
        let cycle = self.file.schedule().map(|schedule| &schedule.cycle);
        match cycle {
            Some(Cycle::Every { .. }) if self.scheduled.is_none() => {
                error.followed_by(", or --at TIME to take the window from the schedule")
            }
            _ => error,
        }
    }

    pub(super) fn bounds(&self) -> Result<(Start, End), Error> {
        let source = self.file.section("source")?;
        let start = source.need(
            "start",
            "a time, \"earliest\", \"resume\" or { offset = N }",
        )?;
        let end = source.need("end", "a time, \"latest\" or { offset = N }")?;
        let end_scope = Scope {
            scheduled: self.scheduled.map(|(_, last)| last),
            ..self.scope()
        };
        let (first, last) = (
            self.bound(start, self.scope())?,
            self.bound(end, end_scope)?,
        );
        let (first, last) = self.span_the_jump(first, last);
        let start = match first {
            Bound::Time { millis, .. } => Start::Time(millis.unwrap_or(0)),
            Bound::Offset(offset) => Start::Offset(offset.unwrap_or(0)),
            Bound::Word(word) => read_start_word(&word, source)?,
        };
        let end = match last {
            Bound::Time { millis, .. } => {
                End::Time(millis.unwrap_or(Timestamp::MAX.as_millisecond()))
            }
            Bound::Offset(offset) => End::Offset(offset.unwrap_or(i64::MAX)),
            Bound::Word(word) => word.choose(&[("latest", End::Latest)])?,
        };
        Ok((start, end))
    }

    /// As [`Self::bounds`], refusing a range that holds nothing.
    pub(super) fn ordered_bounds(&self) -> Result<(Start, End), Error> {
        let (start, end) = self.bounds()?;
        let time = |millis| describe_time(millis, self.file.timezone());
        let problem = match (&start, end) {
            (&Start::Time(start), End::Time(end)) if end <= start => {
                format!(
                    "the end, {}, is not after the start, {}",
                    time(end),
                    time(start)
                )
            }
            (&Start::Offset(start), End::Offset(end)) if end < start => {
                format!("the end, offset {end}, is before the start, offset {start}")
            }
            _ => return Ok((start, end)),
        };
        Err(self.file.section("source")?.need("end", "")?.error(problem))
    }

    pub(super) fn window(&self) -> Result<Option<Window>, Error> {
        Ok(match self.bounds()? {
            (Start::Time(start), End::Time(end)) => Some(Window { start, end }),
            _ => None,
        })
    }

    fn bound(&self, node: &Node, scope: Scope<'_>) -> Result<Bound, Error> {
        if node.is_table() {
            const KEYS: &[&str] = &["offset", "epoch_ms"];
            node.check_keys(KEYS)?;
            node.check_exclusive(KEYS)?;
            if let Some(millis) = node.get("epoch_ms") {
                let millis = self.count(millis, scope, Timestamp::MAX.as_millisecond())?;
                return Ok(Bound::Time {
                    millis,
                    local: None,
                });
            }
            let offset = node.need("offset", "write { offset = N }")?;
            return self.count(offset, scope, i64::MAX).map(Bound::Offset);
        }
        let Some(text) = self.fill(node, scope)? else {
            return Ok(Bound::Time {
                millis: None,
                local: None,
            });
        };
        let text = text.trim();
        if text.starts_with(|first: char| first.is_ascii_alphabetic()) {
            return Ok(Bound::Word(node.becomes(text)));
        }
        let time =
            self.file
                .time(text)
                .map_err(|error| match text.parse::<u64>() {
                    Ok(_) => error
                        .followed_by("; for a number, write { offset = N } or { epoch_ms = N }"),
                    Err(_) => error,
                });
        Ok(Bound::Time {
            millis: Some(
                time.map_err(|error| error.at(node.place.clone()))?
                    .as_millisecond(),
            ),
            local: parse_local(text),
        })
    }

    fn count(&self, node: &Node, scope: Scope<'_>, most: i64) -> Result<Option<i64>, Error> {
        let parse = |text: String| {
            let number = text
                .trim()
                .parse()
                .ok()
                .filter(|number| (0..=most).contains(number));
            number.ok_or_else(|| {
                node.error(format!("`{text}` is not a whole number from 0 to {most}"))
            })
        };
        self.fill(node, scope)?.map(parse).transpose()
    }

    /// An outside scheduler never calls during the hour that daylight saving skips, so the run
    /// that would load that hour loads the real hour before the jump, which nobody else does.
    fn span_the_jump(&self, first: Bound, last: Bound) -> (Bound, Bound) {
        let is_from_outside = self.scheduled.is_some() && self.file.schedule().is_none();
        let moved = || {
            let (
                Bound::Time {
                    millis: start,
                    local: from,
                },
                Bound::Time {
                    millis: end,
                    local: to,
                },
            ) = (&first, &last)
            else {
                return None;
            };
            if !is_from_outside || start != end || from >= to {
                return None;
            }
            let earlier = |local: &Option<DateTime>| {
                let time = self
                    .file
                    .timezone()
                    .to_ambiguous_timestamp((*local)?)
                    .earlier();
                let millis = Some(time.ok()?.as_millisecond());
                Some(Bound::Time {
                    millis,
                    local: None,
                })
            };
            earlier(from).zip(earlier(to))
        };
        moved().unwrap_or((first, last))
    }

    /// The fixed levels of `[destination]`'s `key`, and the names of those that rows choose.
    pub(super) fn levels(&self, key: &str) -> Result<(Partition, Vec<String>), Error> {
        let Some(node) = self.file.section("destination")?.get(key) else {
            return Ok(Default::default());
        };
        let text = match self.fill(node, self.scope())? {
            Some(text) => text,
            None => levels::with_placeholders(&node.read::<String>()?),
        };
        levels::parse(&text).map_err(|problem| node.error(problem))
    }
}

/// A number is `None` where its parameter is missing.
enum Bound {
    Time {
        millis: Option<i64>,
        local: Option<DateTime>,
    },
    Offset(Option<i64>),
    Word(Node),
}

fn read_start_word(word: &Node, source: &Node) -> Result<Start, Error> {
    let ends = [("earliest", &Start::Earliest), ("latest", &Start::Latest)];
    let fallback = source.get("group_fallback").map(|node| node.choose(&ends));
    let fallback = fallback.transpose()?.cloned().map(Box::new);
    let others = [
        ("resume", &Start::Resume),
        ("group", &Start::Group { fallback }),
    ];
    word.choose(&[ends, others].concat()).cloned()
}
