//! An approximate lexer for C, C++ and Java.

/// The start and end delimiters of each kind of span.
const COMMENT_DELIMITERS: [(&str, &str); 2] = [("//", "\n"), ("/*", "*/")];
const LITERAL_DELIMITERS: [(&str, &str); 3] = [("\"\"\"", "\"\"\""), ("\"", "\""), ("'", "'")];

/// The identifiers, numbers and punctuation characters of `source`, without comments and literals.
pub(super) fn tokenize(source: &str) -> impl Iterator<Item = &str> {
    split_tokens(source).map(|(token, _)| token)
}

/// Each token of [`tokenize`], and `source` from the start of that token on.
pub(super) fn split_tokens(mut source: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        source = skip_comments(source);
        while let Some(rest) = skip_span(source, &LITERAL_DELIMITERS) {
            source = skip_comments(rest);
        }
        let first_len = source.chars().next()?.len_utf8();
        let word_len = source.find(|next| !is_identifier_character(next)).unwrap_or(source.len());
        let (token, rest) = source.split_at(word_len.max(first_len));
        Some((token, std::mem::replace(&mut source, rest)))
    })
}

/// `source`, without its leading white space and comments.
pub(super) fn skip_comments(mut source: &str) -> &str {
    while let Some(rest) = skip_span(source.trim_start(), &COMMENT_DELIMITERS) {
        source = rest;
    }
    source.trim_start()
}

pub(super) fn is_identifier_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

/// If `source` starts with one of `spans`, returns what follows that span.
fn skip_span<'a>(source: &'a str, spans: &[(&str, &str)]) -> Option<&'a str> {
    let (start, end) = spans.iter().find(|(start, _)| source.starts_with(start))?;
    let is_literal = start == end;
    let mut rest = source[start.len()..].chars();
    loop {
        if let Some(after) = rest.as_str().strip_prefix(end) {
            return Some(after);
        }
        match rest.next() {
            None => return Some(""),
            Some('\\') if is_literal => drop(rest.next()),
            // The quote was an apostrophe, as in `1'000` or `#error don't`.
            Some('\n') if start.len() == 1 => return Some(rest.as_str()),
            Some(_) => {}
        }
    }
}
