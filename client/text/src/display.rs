//! Formats untrusted text, and counts, for messages.

use unicode_normalization::char::is_combining_mark;

/// `text`, with control characters and invisible characters written as escapes.
pub fn escape_for_terminal(text: &str) -> String {
    let mut escaped = String::new();
    let mut is_in_word = false;
    for character in text.chars() {
        // `escape_debug` escapes combining marks, which many scripts and macOS's file names need.
        let is_printable = matches!(character, ' '..='~')
            || is_in_word && is_combining_mark(character)
            || character.escape_debug().len() == 1;
        if is_printable {
            escaped.push(character);
        } else {
            escaped.extend(character.escape_debug());
        }
        is_in_word = is_printable && (character.is_alphabetic() || !character.is_ascii());
    }
    escaped
}

/// The start of `bytes`, printable and in backquotes.
pub fn quote_for_message(bytes: &[u8]) -> String {
    const MAX_CHARACTERS: usize = 24;
    let text = String::from_utf8_lossy(bytes);
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("`{}...`", escape_for_terminal(&text[..end])),
        None => format!("`{}`", escape_for_terminal(&text)),
    }
}

/// `1 cube`, or `2 cubes`.
pub fn format_count(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::escape_for_terminal;

    #[test]
    fn escapes_invisible_characters_but_not_combining_marks_in_words() {
        for text in ["e\u{301}", "Vie\u{323}\u{302}t", "क्षि", "it's \"a\\b\""] {
            assert_eq!(escape_for_terminal(text), text);
        }
        assert_eq!(escape_for_terminal("\u{301}1\u{301}"), r"\u{301}1\u{301}");
        assert_eq!(escape_for_terminal("a\u{202e}\u{200b}\x1b\n"), r"a\u{202e}\u{200b}\u{1b}\n");
    }
}
