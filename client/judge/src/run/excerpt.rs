//! The start of a text, in a size that can be kept for every submission and shown in a report.

use cubes_text::display::escape_for_terminal;

const MAX_LINE_CHARACTERS: usize = 160;

#[derive(Clone, Default)]
pub(super) struct Excerpt {
    /// The first lines, each truncated and safe for a terminal.
    head: String,
    /// The number of lines in the whole text.
    line_count: usize,
}

impl Excerpt {
    /// Keeps lines of `text` until they have `max_bytes`.
    pub(super) fn new(text: &[u8], max_bytes: usize) -> Self {
        let text = String::from_utf8_lossy(text);
        let (mut head, mut lines) = (String::new(), text.lines());
        while head.len() < max_bytes
            && let Some(line) = lines.next()
        {
            let line: String = line.chars().take(MAX_LINE_CHARACTERS).collect();
            head += escape_for_terminal(&line.replace('\t', "    ")).trim_end();
            head.push('\n');
        }
        head.shrink_to_fit();
        Self { line_count: head.lines().count() + lines.count(), head }
    }

    /// The start of a compiler's or a program's messages.
    pub(super) fn from_messages(text: &str) -> Self {
        Self::new(text.as_bytes(), 4 << 10)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.line_count == 0
    }

    /// A section of a report, with up to `max_lines` of the text under `title`.
    pub(super) fn format_section(&self, title: &str, max_lines: usize) -> String {
        let mut section = format!("{title}:{}\n", if self.is_empty() { " none" } else { "" });
        let mut omitted_count = self.line_count;
        for line in self.head.lines().take(max_lines) {
            section += format!("  {line}").trim_end();
            section.push('\n');
            omitted_count -= 1;
        }
        if omitted_count > 0 {
            section += &format!("  ... and {omitted_count} more\n");
        }
        section + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_bounded_head_and_counts_omitted_lines() {
        let excerpt = Excerpt::new("a\x1b\n".repeat(100_000).as_bytes(), 16);
        assert_eq!(excerpt.head, "a\\u{1b}\n".repeat(2));
        assert_eq!(
            excerpt.format_section("Text", 1),
            "Text:\n  a\\u{1b}\n  ... and 99999 more\n\n"
        );
        assert!(excerpt.format_section("Text", 9).ends_with("... and 99998 more\n\n"));
    }
}
