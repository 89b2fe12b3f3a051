//! Escapes the names of submissions and tests for reports.

use std::ffi::OsStr;

/// `name`, with control and bidirectional formatting characters as escapes. All others stay, so
/// that a student's name still matches the roster.
pub(super) fn escape_name(name: impl AsRef<OsStr>) -> String {
    let mut escaped = String::new();
    for character in name.as_ref().to_string_lossy().chars() {
        if character.is_control() || is_bidi_control(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Unicode's `Bidi_Control` property.
fn is_bidi_control(character: char) -> bool {
    matches!(
        character,
        '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}'
    )
}

#[cfg(test)]
mod tests {
    use super::escape_name;

    #[test]
    fn escapes_only_control_and_bidi_characters() {
        for name in ["山田\u{3000}太郎", "e\u{301}", "a\u{A0}b", "علی\u{200C}رضا", r#"O'Neil "\""#]
        {
            assert_eq!(escape_name(name), name);
        }
        assert_eq!(
            escape_name("a\n\x1b\u{85}\u{202E}\u{2066}"),
            r"a\n\u{1b}\u{85}\u{202e}\u{2066}"
        );
    }
}
