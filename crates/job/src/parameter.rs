//! Parameters, and the filling of `${name}`, `${format}` and `$[format]` in a job's text.

mod expression;

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::{Error, ErrorKind, did_you_mean};

pub type Parameters = BTreeMap<String, String>;

/// Filling must not turn a small file into a large one.
const MAX_FILLED_BYTES: usize = 1 << 20;

/// Reads `name=value` arguments, and DataX's `-Da=1 -Db=2` in one argument.
pub fn parse_parameters(arguments: &[String]) -> Result<Parameters, Error> {
    let mut parameters = Parameters::new();
    for argument in arguments {
        match argument.trim_start().strip_prefix("-D") {
            Some(list) => {
                for pair in split_unquoted(list, |rest| rest.strip_prefix("-D")) {
                    add(&mut parameters, pair, unquote)?;
                }
            }
            None => add(&mut parameters, argument, |value| value)?,
        }
    }
    Ok(parameters)
}

/// Reads a node's parameters as DataWorks shows them: `a=$[yyyymmdd] b=1`.
pub fn parse_parameter_list(list: &str) -> Result<Parameters, Error> {
    let mut parameters = Parameters::new();
    let pairs = split_unquoted(list, |rest| {
        let (name, _) = rest.split_once('=')?;
        is_name(name).then_some(rest)
    });
    for pair in pairs.into_iter().filter(|pair| !pair.trim().is_empty()) {
        add(&mut parameters, pair, unquote)?;
    }
    Ok(parameters)
}

/// Cuts at white space outside quotes, wherever `next` finds another item in what follows.
fn split_unquoted<'a>(text: &'a str, next: impl Fn(&'a str) -> Option<&'a str>) -> Vec<&'a str> {
    let (mut items, mut start, mut quote) = (Vec::new(), 0, None);
    for (at, letter) in text.char_indices() {
        match quote {
            Some(open) if open == letter => quote = None,
            None if matches!(letter, '\'' | '"') && text[..at].ends_with('=') => {
                quote = Some(letter)
            }
            None if letter.is_ascii_whitespace() => {
                if let Some(rest) = next(&text[at + 1..]) {
                    items.push(&text[start..at]);
                    start = text.len() - rest.len();
                }
            }
            _ => {}
        }
    }
    items.push(&text[start..]);
    items
}

pub(crate) fn unquote(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('\'').or_else(|| inside('"')).unwrap_or(text)
}

fn is_name(name: &str) -> bool {
    let is_allowed = |letter: char| letter.is_alphanumeric() || "_.-".contains(letter);
    !name.is_empty() && name.chars().all(is_allowed)
}

fn add(parameters: &mut Parameters, pair: &str, clean: fn(&str) -> &str) -> Result<(), Error> {
    let named = pair
        .split_once('=')
        .filter(|(name, _)| is_name(name.trim()));
    let (name, value) = named.ok_or_else(|| {
        let name = pair.split('=').next().unwrap_or_default();
        Error::invalid(format!("`{name}` is not a parameter: write name=value"))
    })?;
    let (name, value) = (name.trim(), clean(value));
    match parameters.insert(name.to_owned(), value.to_owned()) {
        Some(other) if other != value => Err(Error::invalid(format!(
            "the parameter `{name}` is given twice, with different values"
        ))),
        _ => Ok(()),
    }
}

/// The value of a text with scheduling expressions in it, for a run scheduled `at`.
pub fn evaluate(text: &str, at: Timestamp, zone: &TimeZone) -> Result<String, Error> {
    let none = Parameters::new();
    let scope = Scope {
        given: [&none, &none],
        of_cycle: &none,
        scheduled: Some(zone.to_datetime(at)),
    };
    scope.fill(text)
}

/// What the names and expressions of one run stand for.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    /// The caller's, then the file's. Their values may hold expressions, but not each other.
    pub(crate) given: [&'a Parameters; 2],
    /// What `every` gives by itself.
    pub(crate) of_cycle: &'a Parameters,
    pub(crate) scheduled: Option<DateTime>,
}

impl Scope<'_> {
    pub(crate) fn fill(&self, text: &str) -> Result<String, Error> {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('$') {
            filled.push_str(before);
            let (value, tail) = self.reference(after)?;
            filled.push_str(&value);
            if filled.len() > MAX_FILLED_BYTES {
                return Err(Error::invalid(
                    "with its parameters, the value is over 1 MiB",
                ));
            }
            rest = tail;
        }
        Ok(filled + rest)
    }

    /// The value of what follows a `$`, and the text after it.
    fn reference<'t>(&self, text: &'t str) -> Result<(String, &'t str), Error> {
        let enclosed = |close: char| {
            text[1..].split_once(close).ok_or_else(|| {
                let open = &text[..1];
                Error::invalid(format!(
                    "`${open}` has no closing `{close}`; for the text itself write `$${open}`"
                ))
            })
        };
        if text.starts_with("${") || text.starts_with("$[") {
            Ok((text[..2].to_owned(), &text[2..]))
        } else if text.starts_with('[') {
            let (inside, tail) = enclosed(']')?;
            let written = format!("$[{inside}]");
            Ok((self.compute(&written, inside, expression::scheduled)?, tail))
        } else if text.starts_with('{') {
            let (inside, tail) = enclosed('}')?;
            let value = self.named(inside.trim());
            Ok((value.unwrap_or_else(|| self.business_date(inside))?, tail))
        } else {
            let end = text.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            let (name, tail) = text.split_at(end.unwrap_or(text.len()));
            match self.named(name) {
                Some(value) => Ok((value?, tail)),
                None => Ok(("$".to_owned(), text)),
            }
        }
    }

    fn named(&self, name: &str) -> Option<Result<String, Error>> {
        if let Some(value) = self.given.iter().find_map(|given| given.get(name)) {
            let none = Parameters::new();
            let given = [&none, &none];
            return Some(Scope { given, ..*self }.fill(value));
        }
        if let Some(value) = self.of_cycle.get(name) {
            return Some(Ok(value.clone()));
        }
        let inside = expression::built_in(name)?;
        Some(self.compute(&format!("${{{name}}}"), inside, expression::scheduled))
    }

    fn business_date(&self, inside: &str) -> Result<String, Error> {
        let (format, _) = expression::split_offset(inside);
        if is_name(inside.trim()) && expression::Format::parse(format).is_err() {
            return Err(self.missing(inside.trim()));
        }
        self.compute(&format!("${{{inside}}}"), inside, expression::business)
    }

    fn compute(
        &self,
        written: &str,
        inside: &str,
        rule: fn(&str, DateTime) -> Result<String, String>,
    ) -> Result<String, Error> {
        // A wrong expression is reported as such even when no time is known.
        let any_day = jiff::civil::date(2000, 1, 1).at(0, 0, 0, 0);
        let value = rule(inside, self.scheduled.unwrap_or(any_day))
            .map_err(|problem| Error::invalid(format!("`{written}` is wrong: {problem}")))?;
        let message = || format!("`{written}` is computed from the scheduled time: pass --at TIME");
        (self.scheduled.map(|_| value))
            .ok_or_else(|| Error::new(ErrorKind::MissingParameter, message()))
    }

    fn missing(&self, name: &str) -> Error {
        let known = self.given.iter().flat_map(|given| given.keys());
        let known = known.chain(self.of_cycle.keys()).map(String::as_str);
        let same_but_for_case = known
            .clone()
            .filter(|known| known.eq_ignore_ascii_case(name));
        let hint = did_you_mean(name, same_but_for_case);
        let hint = hint.map(|hint| format!(" ({hint})")).unwrap_or_default();
        let message = format!("the parameter `{name}` has no value{hint}: pass -p {name}=VALUE");
        Error::new(ErrorKind::MissingParameter, message)
    }
}
