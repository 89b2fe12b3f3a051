//! The text of one read, and what the scanner found in it.

use std::io::{self, Read};
use std::ops::Range;

use super::normalize::normalize_text;
use super::scanner::{Scan, Scanner};

/// Small enough that a chunk's text and cubes stay in the second-level cache.
pub const CHUNK_BYTES: usize = 128 << 10;

/// The kernel copies faster, and vectors load faster, if the text starts on a multiple of this.
const CACHE_LINE_BYTES: usize = 64;

/// Text for the [`Parser`](super::Parser). It may start and end anywhere, even inside an item.
pub struct Chunk {
    buffer: Vec<u8>,
    /// Where the text is in the buffer.
    text_range: Range<usize>,
    normalized_text: Vec<u8>,
    scan: Scan,
    scan_source: Option<ScanSource>,
}

/// The text that the scanner accepted.
#[derive(Clone, Copy)]
enum ScanSource {
    Original,
    Normalized,
}

/// The part of a chunk that the scanner has read.
pub(super) struct ScannedText<'a> {
    pub(super) scan: &'a Scan,
    /// The text that the scanner read.
    pub(super) plain_text: &'a [u8],
    /// Where that is in the chunk's text, including any quotes of the first and the last item.
    pub(super) range: Range<usize>,
}

impl Chunk {
    /// An empty chunk that reads up to `capacity` bytes at a time.
    pub fn new(capacity: usize) -> Self {
        let mut buffer = vec![0; capacity + CACHE_LINE_BYTES];
        let start = buffer.as_ptr().addr().wrapping_neg() % CACHE_LINE_BYTES;
        buffer.truncate(start + capacity);
        Self {
            buffer,
            text_range: start..start,
            normalized_text: Vec::new(),
            scan: Scan::default(),
            scan_source: None,
        }
    }

    /// Replaces the text with one read. At the end of the input, the text is empty.
    pub fn read(&mut self, reader: &mut impl Read) -> io::Result<()> {
        self.scan_source = None;
        self.text_range.end = self.text_range.start;
        self.text_range.end += reader.read(&mut self.buffer[self.text_range.start..])?;
        Ok(())
    }

    /// Scans the text if it has only unquoted items and ASCII separators, once normalized. This
    /// changes only how fast the chunk is parsed.
    pub fn scan(&mut self, scanner: &mut Scanner) {
        let text = &self.buffer[self.text_range.clone()];
        if scanner.scan(text, &mut self.scan).is_some() {
            self.scan_source = Some(ScanSource::Original);
        } else if normalize_text(text, &mut self.normalized_text).is_some()
            && scanner.scan(&self.normalized_text, &mut self.scan).is_some()
        {
            self.scan_source = Some(ScanSource::Normalized);
        }
    }

    /// The bytes that were read.
    pub fn text(&self) -> &[u8] {
        &self.buffer[self.text_range.clone()]
    }

    pub(super) fn scanned_text(&self) -> Option<ScannedText<'_>> {
        let plain_text = match self.scan_source? {
            ScanSource::Original => self.text(),
            ScanSource::Normalized => &self.normalized_text,
        };
        let Range { start, end } = self.scan.range;
        let has_opening_quote = self.text()[..start].ends_with(b"\"");
        let has_closing_quote = self.text()[end..].starts_with(b"\"");
        Some(ScannedText {
            scan: &self.scan,
            plain_text: &plain_text[start..end],
            range: start - usize::from(has_opening_quote)..end + usize::from(has_closing_quote),
        })
    }
}
