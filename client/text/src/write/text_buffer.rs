//! Builds text from short pieces. Each piece is copied at a fixed size and then partly overwritten
//! by the next, because a copy of varying length takes longer than solving a cube.

/// Up to `SIZE - 1` bytes of text, with their number in the last byte.
#[derive(Clone, Copy)]
pub(super) struct InlineString<const SIZE: usize>([u8; SIZE]);

impl<const SIZE: usize> InlineString<SIZE> {
    pub(super) const fn new(text: &str) -> Self {
        Self([0; SIZE]).with_text(text)
    }

    pub(super) const fn with_text(mut self, text: &str) -> Self {
        let mut bytes = text.as_bytes();
        while let [byte, rest @ ..] = bytes {
            self = self.with_byte(*byte);
            bytes = rest;
        }
        self
    }

    pub(super) const fn with_number(self, number: u64) -> Self {
        let start = if number >= 10 { self.with_number(number / 10) } else { self };
        start.with_byte(b'0' + (number % 10) as u8)
    }

    const fn with_byte(mut self, byte: u8) -> Self {
        self.0[self.0[SIZE - 1] as usize] = byte;
        self.0[SIZE - 1] += 1;
        self
    }
}

/// The numbers from 0 to 999: first as they start a number, and then padded to three digits.
static DIGIT_GROUPS: [[InlineString<4>; 1000]; 2] = {
    let mut tables = [[InlineString::new(""); 1000]; 2];
    let mut number = 0;
    while number < 1000 {
        tables[0][number as usize] = InlineString::new("").with_number(number);
        tables[1][number as usize] = InlineString::new("")
            .with_number(number / 100)
            .with_number(number / 10 % 10)
            .with_number(number % 10);
        number += 1;
    }
    tables
};

/// The size of the largest [`InlineString`].
const PADDING_BYTES: usize = 32;

/// It grows by this much, so that it seldom has to.
const GROWTH_BYTES: usize = 16 << 10;

/// Text that is being built. Its memory is kept for the next text.
#[derive(Default)]
pub struct TextBuffer {
    bytes: Vec<u8>,
    len: usize,
}

impl TextBuffer {
    /// The text so far.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// The bytes that it holds, including those that earlier texts have used.
    pub fn memory(&self) -> usize {
        self.bytes.len()
    }

    /// Starts a new text.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub(super) fn push_line(&mut self, line: &str) {
        self.append(line.len() + 1, |cursor| {
            cursor.push_text(line);
            cursor.push_text("\n");
        });
    }

    /// Appends what `write` pushes, which must be at most `max_bytes`.
    #[inline(always)]
    pub(super) fn append(&mut self, max_bytes: usize, write: impl FnOnce(&mut Cursor<'_>)) {
        let required_len = self.len + max_bytes + PADDING_BYTES;
        if self.bytes.len() < required_len {
            self.bytes.resize(required_len + GROWTH_BYTES, 0);
        }
        let mut cursor = Cursor { bytes: &mut self.bytes, len: self.len };
        write(&mut cursor);
        self.len = cursor.len;
    }
}

pub(super) struct Cursor<'a> {
    bytes: &'a mut [u8],
    len: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    pub(super) fn push<const SIZE: usize>(&mut self, string: &InlineString<SIZE>) {
        self.bytes[self.len..self.len + SIZE].copy_from_slice(&string.0);
        self.len += usize::from(string.0[SIZE - 1]);
    }

    #[inline(always)]
    pub(super) fn push_text(&mut self, text: &str) {
        self.bytes[self.len..][..text.len()].copy_from_slice(text.as_bytes());
        self.len += text.len();
    }

    #[inline(always)]
    pub(super) fn push_char(&mut self, character: char) {
        self.len += character.encode_utf8(&mut self.bytes[self.len..]).len();
    }

    /// Pushes the first `len` bytes of `text`, which is a constant of at most [`PADDING_BYTES`] bytes.
    #[inline(always)]
    pub(super) fn push_prefix(&mut self, text: &str, len: usize) {
        self.push_text(text);
        self.len -= text.len() - len;
    }

    #[inline(always)]
    pub(super) fn push_number(&mut self, number: u64) {
        let [leading, padded] = &DIGIT_GROUPS;
        let get_digit_group = |divisor: u64| (number / divisor % 1000) as usize;
        match number {
            0..1000 => return self.push(&leading[number as usize]),
            1000..1_000_000 => self.push(&leading[get_digit_group(1000)]),
            1_000_000..1_000_000_000 => {
                self.push(&leading[get_digit_group(1_000_000)]);
                self.push(&padded[get_digit_group(1000)]);
            }
            _ => self.push_text(&(number / 1000).to_string()),
        }
        self.push(&padded[get_digit_group(1)]);
    }
}

/// Pushes numbers that are usually close to the last one, by reusing all but its last three digits.
pub(super) struct NumberSequence {
    /// The multiple of 1000 that `prefix` stands for.
    prefix_value: u64,
    prefix: InlineString<24>,
    last_digits: &'static [InlineString<4>; 1000],
}

impl NumberSequence {
    #[inline(always)]
    pub(super) const fn new() -> Self {
        Self { prefix_value: 0, prefix: InlineString::new(""), last_digits: &DIGIT_GROUPS[0] }
    }

    #[inline(always)]
    pub(super) fn push_next(&mut self, number: u64, cursor: &mut Cursor<'_>) {
        if !(self.prefix_value..=self.prefix_value.saturating_add(999)).contains(&number) {
            *self = Self::starting_at(number);
        }
        cursor.push(&self.prefix);
        cursor.push(&self.last_digits[(number - self.prefix_value) as usize]);
    }

    #[cold]
    fn starting_at(number: u64) -> Self {
        match number / 1000 {
            0 => Self::new(),
            thousands => Self {
                prefix_value: 1000 * thousands,
                prefix: InlineString::new("").with_number(thousands),
                last_digits: &DIGIT_GROUPS[1],
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_match_display_around_powers_of_ten() {
        let mut sequence = NumberSequence::new();
        let around_powers = (0..20)
            .flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power), 10u64.pow(power) + 1]);
        for number in (0..2100).chain(around_powers).chain([1_020_003, u64::MAX, 7]) {
            let mut text = TextBuffer::default();
            text.append(20, |cursor| cursor.push_number(number));
            text.append(20, |cursor| sequence.push_next(number, cursor));
            assert_eq!(text.as_bytes(), number.to_string().repeat(2).as_bytes());
        }
    }
}
