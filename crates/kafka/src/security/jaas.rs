//! Java's login-module line: `some.LoginModule required name="value" ...;`.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

pub(super) struct Login {
    /// The class name without its package.
    pub module: String,
    pub options: BTreeMap<String, String>,
}

/// The error never repeats any of the line, which holds a password.
pub(super) fn parse(line: &str) -> Result<Login, &'static str> {
    const SHAPE: &str = "must look like `some.LoginModule required name=\"value\" ...;`";
    let mut rest = line.chars().peekable();
    let module = word(&mut rest)?.ok_or(SHAPE)?;
    let flag = word(&mut rest)?.ok_or(SHAPE)?.to_ascii_lowercase();
    if !["required", "requisite", "sufficient", "optional"].contains(&flag.as_str()) {
        return Err(SHAPE);
    }
    let mut options = BTreeMap::new();
    while let Some(name) = word(&mut rest)? {
        skip_blanks(&mut rest);
        rest.next_if_eq(&'=').ok_or(SHAPE)?;
        options.insert(name, word(&mut rest)?.ok_or(SHAPE)?);
    }
    rest.next_if_eq(&';').ok_or("must end in a semicolon")?;
    if word(&mut rest)?.is_some() {
        return Err("must name exactly one login module");
    }
    let module = module.rsplit('.').next().unwrap_or_default().to_owned();
    Ok(Login { module, options })
}

fn skip_blanks(rest: &mut Peekable<Chars<'_>>) {
    while rest.next_if(|next| next.is_whitespace()).is_some() {}
}

/// A bare word or a quoted string, with the escapes of Java's `StreamTokenizer`.
fn word(rest: &mut Peekable<Chars<'_>>) -> Result<Option<String>, &'static str> {
    const UNCLOSED: &str = "has a quotation mark that is never closed";
    skip_blanks(rest);
    let mut word = String::new();
    let Some(quote) = rest.next_if(|next| matches!(next, '"' | '\'')) else {
        while let Some(next) = rest.next_if(|c| !c.is_whitespace() && !matches!(c, '=' | ';')) {
            word.push(next);
        }
        return Ok(Some(word).filter(|word| !word.is_empty()));
    };
    loop {
        word.push(match rest.next().ok_or(UNCLOSED)? {
            next if next == quote => return Ok(Some(word)),
            '\\' => match rest.next().ok_or(UNCLOSED)? {
                'a' => '\x07',
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0b',
                other => other,
            },
            other => other,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_escapes_and_bare_words_are_read() {
        let login = parse(r#"a.b.Module Required user='a;b' pass = "x\"\\ =y" bare=c-1 ; "#);
        let login = login.unwrap();
        assert_eq!(login.module, "Module");
        let values: Vec<_> = login.options.values().collect();
        assert_eq!(values, ["c-1", "x\"\\ =y", "a;b"]);
    }

    #[test]
    fn a_broken_line_is_refused() {
        for line in [
            "M",
            "M wanted;",
            "M required a;",
            "M required a=\"b;",
            "M required a=b",
            "M required; N required;",
        ] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
