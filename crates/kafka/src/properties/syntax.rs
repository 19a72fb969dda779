//! The syntax of `java.util.Properties.load`.
//!
//! The `java-properties` crate is not used: it refuses surrogate pairs and comments such as
//! `# see C:\users`, and drops a last line that ends in a backslash.

use super::{ConfigError, Entry};

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

pub(super) fn parse(name: &str, bytes: &[u8]) -> Result<Vec<Entry>, ConfigError> {
    // A byte order mark overrides UTF-8. Bad bytes are forgiven in comments only.
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n");
    let mut lines = text
        .split(['\n', '\r'])
        .map(|line| line.trim_start_matches(BLANKS))
        .zip(1..);
    let mut entries = Vec::new();
    while let Some((first, number)) = lines.next() {
        if first.trim().is_empty() || first.starts_with(['#', '!']) {
            continue;
        }
        let mut line = first.to_owned();
        let mut last = first;
        while continues(last) {
            line.pop();
            last = lines.next().map_or("", |(next, _)| next);
            line.push_str(last);
        }
        let place = format!("{name}:{number}");
        match entry(&line) {
            Ok((key, value)) => entries.push(Entry { key, value, place }),
            Err(problem) => return Err(ConfigError::new(place, problem)),
        }
    }
    Ok(entries)
}

fn continues(line: &str) -> bool {
    (line.len() - line.trim_end_matches('\\').len()) % 2 == 1
}

fn entry(line: &str) -> Result<(String, String), &'static str> {
    if line.contains([char::REPLACEMENT_CHARACTER, '\0']) {
        return Err("this line is not UTF-8 text; save the file as UTF-8");
    }
    let mut escaped = false;
    let ends_key = |character: char| {
        let ends = !escaped && (matches!(character, '=' | ':') || BLANKS.contains(&character));
        escaped = !escaped && character == '\\';
        ends
    };
    let (key, rest) = line.split_at(line.find(ends_key).unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    let value = rest.strip_prefix(['=', ':']).unwrap_or(rest);
    Ok((unescape(key)?, unescape(value)?))
}

/// Resolves escapes and trims, as Kafka's `ConfigDef` trims every value.
fn unescape(text: &str) -> Result<String, &'static str> {
    const BAD_ESCAPE: &str =
        "`\\u` must be followed by the four hex digits of a character; write a backslash as `\\\\`";
    let mut units = Vec::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = match characters.next() {
                Some('t') => '\t',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('f') => '\x0c',
                Some('u') => {
                    let digits: String = characters.by_ref().take(4).collect();
                    let mut unit = [0; 2];
                    hex::decode_to_slice(digits, &mut unit).map_err(|_| BAD_ESCAPE)?;
                    units.push(u16::from_be_bytes(unit));
                    continue;
                }
                Some(other) => other,
                None => break,
            };
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    let text = String::from_utf16(&units).map_err(|_| BAD_ESCAPE)?;
    Ok(text.trim_matches(|character| character <= ' ').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(bytes: &[u8]) -> Vec<String> {
        let entries = parse("f", bytes).unwrap();
        let show = |entry: &Entry| format!("{} {}|{}", entry.place, entry.key, entry.value);
        entries.iter().map(show).collect()
    }

    #[test]
    fn separators_escapes_and_continuations_read_as_in_java() {
        let text = "# C:\\users\\\n a = 1 \nb:x=y\nc  z\nd\ne\\ f=\\u3042\\ud83d\\ude00\\t.\n\
                    g=one \\\n   #two\\\\\nh=end\\";
        let expected = [
            "f:2 a|1",
            "f:3 b|x=y",
            "f:4 c|z",
            "f:5 d|",
            "f:6 e f|あ😀\t.",
            "f:7 g|one #two\\",
            "f:9 h|end",
        ];
        assert_eq!(pairs(text.as_bytes()), expected);
    }

    #[test]
    fn byte_order_marks_and_line_ends_change_nothing() {
        let clean = pairs("a=あ\\\n b\nc=2\n".as_bytes());
        assert_eq!(pairs("\u{feff}a=あ\\\r\n b\r\nc=2".as_bytes()), clean);
        assert_eq!(pairs("a=あ\\\r b\rc=2\r".as_bytes()), clean);
        let wide = "\u{feff}a=あ\\\r\n b\r\nc=2".encode_utf16();
        let wide: Vec<u8> = wide.flat_map(u16::to_le_bytes).collect();
        assert_eq!(pairs(&wide), clean);
    }

    #[test]
    fn another_encoding_is_forgiven_in_a_comment_and_refused_in_a_value() {
        assert_eq!(pairs(b"# \x95\x5c\na=1"), ["f:2 a|1"]);
        let error = parse("f", b"a=1\nb=caf\xe9").err().unwrap();
        assert!(error.to_string().starts_with("f:2: this line is not UTF-8"));
    }
}
