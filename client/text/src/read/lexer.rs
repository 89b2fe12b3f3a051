//! Splits any text into items and the gaps between them, one byte at a time.

/// A longer item is [`Lexeme::TooLong`].
pub const MAX_ITEM_CHARACTERS: usize = 64;

/// One piece of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lexeme {
    /// A run of characters other than those below. [`Lexer::item`] returns it.
    Item,
    /// The start of an item that is too long to be a number or a color.
    TooLong,
    /// White space within a line.
    Space(char),
    /// A comma or a semicolon.
    Delimiter(u8),
    /// LF, or CR with any LF after it.
    LineEnd(u8),
}

/// The state between two pieces of a text, which may be split at any byte.
#[derive(Clone, Debug, Default)]
pub struct Lexer {
    item: Vec<u8>,
    is_in_item: bool,
    /// A Unicode space that ended the last item, and is yet to be returned.
    pending_space: Option<char>,
    after_cr: bool,
    /// The number of characters consumed on this line.
    line_length: u64,
    /// The number of those that precede the last lexeme.
    lexeme_offset: u64,
}

impl Lexer {
    /// Takes the next lexeme from `text`. `None` means that all of `text` is taken.
    #[inline]
    pub fn next(&mut self, text: &mut &[u8]) -> Option<Lexeme> {
        if let Some(space) = self.pending_space.take() {
            self.lexeme_offset = self.line_length - 1;
            return Some(Lexeme::Space(space));
        }
        loop {
            let (&byte, rest) = text.split_first()?;
            let gap = match byte {
                b'\n' | b'\r' => Lexeme::LineEnd(byte),
                b',' | b';' => Lexeme::Delimiter(byte),
                b' ' | b'\t'..=b'\x0C' => Lexeme::Space(byte.into()),
                _ => {
                    *text = rest;
                    match self.extend_item(byte) {
                        None => continue,
                        lexeme => return lexeme,
                    }
                }
            };
            if self.is_in_item {
                return self.end_item();
            }
            *text = rest;
            if std::mem::replace(&mut self.after_cr, byte == b'\r') && byte == b'\n' {
                continue;
            }
            self.lexeme_offset = self.line_length;
            self.line_length =
                if matches!(gap, Lexeme::LineEnd(_)) { 0 } else { self.line_length + 1 };
            return Some(gap);
        }
    }

    /// Takes what is left at the end of the text. After `None`, the column is that of the end.
    pub fn finish(&mut self) -> Option<Lexeme> {
        self.next(&mut &[][..]).or_else(|| self.is_in_item.then(|| self.end_item())?).or_else(
            || {
                self.lexeme_offset = self.line_length;
                None
            },
        )
    }

    /// The last item.
    pub fn item(&self) -> &[u8] {
        &self.item
    }

    /// Where the last lexeme starts, in characters from 1.
    pub fn column(&self) -> u64 {
        self.lexeme_offset + 1
    }

    /// Whether it has taken a lexeme from the text, and is yet to return it.
    pub fn has_pending_lexeme(&self) -> bool {
        self.pending_space.is_some()
    }

    /// Moves past UTF-8 text that was read by other means. It must not end with a CR.
    pub fn skip(&mut self, text: &[u8]) {
        let last_line_start = memchr::memrchr2(b'\n', b'\r', text).map(|line_end| line_end + 1);
        self.skip_ascii(text.len(), last_line_start);
        let line = &text[last_line_start.unwrap_or(0)..];
        if !line.is_ascii() {
            self.line_length -= line.iter().filter(|&&byte| is_continuation(byte)).count() as u64;
        }
    }

    /// Like [`skip`](Self::skip), for ASCII text whose last line starts at `last_line_start`.
    #[inline]
    pub fn skip_ascii(&mut self, len: usize, last_line_start: Option<usize>) {
        self.line_length =
            last_line_start.map_or(self.line_length + len as u64, |start| (len - start) as u64);
        self.after_cr = false;
    }

    #[inline]
    fn extend_item(&mut self, byte: u8) -> Option<Lexeme> {
        if !self.is_in_item {
            self.item.clear();
            self.is_in_item = true;
            self.after_cr = false;
            self.lexeme_offset = self.line_length;
        }
        self.item.push(byte);
        if !is_continuation(byte) {
            self.line_length += 1;
        } else if let Some(space) = self.find_trailing_space() {
            self.item.truncate(self.item.len() - space.len_utf8());
            if self.item.is_empty() {
                self.is_in_item = false;
                return Some(Lexeme::Space(space));
            }
            self.pending_space = Some(space);
            return self.end_item();
        }
        // No character has more than four bytes, so this one is certainly too long.
        (self.item.len() > 4 * (MAX_ITEM_CHARACTERS + 1)).then(|| self.end_item())?
    }

    fn find_trailing_space(&self) -> Option<char> {
        let last_bytes = &self.item[self.item.len().saturating_sub(char::MAX.len_utf8())..];
        let last_run = last_bytes.utf8_chunks().last().filter(|run| run.invalid().is_empty())?;
        last_run.valid().chars().next_back().filter(|character| character.is_whitespace())
    }

    #[inline]
    fn end_item(&mut self) -> Option<Lexeme> {
        self.is_in_item = false;
        let is_overlong = self.item.len() > MAX_ITEM_CHARACTERS
            && String::from_utf8_lossy(&self.item).chars().count() > MAX_ITEM_CHARACTERS;
        Some(if is_overlong { Lexeme::TooLong } else { Lexeme::Item })
    }
}

/// Whether `byte` continues a UTF-8 character.
#[inline]
fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// An item without the double quotes around it, if it has them.
#[inline]
pub(super) fn strip_quotes(item: &[u8]) -> &[u8] {
    if let [b'"', inside @ .., b'"'] = item { inside } else { item }
}

/// The value of an item that is all digits. Any value above `u32::MAX` is returned as `1 << 32`.
#[inline]
pub fn parse_number(item: &[u8]) -> Option<u64> {
    item.first()?;
    item.iter().try_fold(0, |value: u64, &byte| {
        let digit = char::from(byte).to_digit(10)?;
        Some((10 * value + u64::from(digit)).min(1 << 32))
    })
}
