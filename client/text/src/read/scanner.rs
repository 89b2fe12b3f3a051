//! Turns plain text into numbers with SIMD code. It knows no grammar and reports no errors. On an
//! unsupported byte or delimiter it rejects the chunk, and the lexer reads it.
//!
//! # Example
//!
//! ```text
//! text         7 · 4 2 ¶ 1 0 0 · 5 ¶ ·    · is a space, and ¶ is a newline
//! symbols      8 0 5 3 0 2 1 1 0 6 0 0    1. each digit plus one, and 0 for a gap
//! ends         . x . . x . . . x . x .       the first gap after each item
//! line starts  . . . . . . . . x . . .       the ends of the items that start a line
//!
//! lanes        └─┘ └─┘ └─┘ └─┘ └─┘ └─┘    2. a lane for each two bytes, since ends never touch
//! values         7   .  42   . 100   5    3. in all lanes at once, from the symbols before the end
//! codes         7 42 228 5                 4. compressed, with 128 added for a line start
//! ```
//!
//! Step 1 is [`classify`], and steps 2 to 4 are [`narrow`]. They differ between numbers and color
//! words only in the [`alphabet`]. A code holds values below 127. A few larger ones, such as
//! counts, are parsed singly. If there are many, [`wide`] computes the values instead.

mod alphabet;
mod classify;
mod delimiters;
mod narrow;
mod wide;

use std::ops::Range;

use alphabet::{Alphabet, ByteSimd, Digits, Words};
pub(super) use classify::is_separator;
use classify::{SEGMENT_BYTES, Segment};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x32, u8x64};
use narrow::VALUE_MASK;
use wide::WideParser;

use crate::problem::Problem;

/// A segment with more values above 126 than this is scanned as wide.
const MAX_LARGE_VALUES: usize = 24;

/// The items in the middle of a chunk.
#[derive(Debug, Default)]
pub(super) struct Scan {
    /// The text from the start of the first item to the end of the last.
    pub(super) range: Range<usize>,
    /// The number of items.
    pub(super) item_count: usize,
    /// Whether the values are in `wide_values`. Otherwise they are in `narrow_values` and
    /// `large_values`.
    pub(super) is_wide: bool,
    pub(super) narrow_values: Vec<u8>,
    /// The index and the value of each item that does not fit in `narrow_values`.
    pub(super) large_values: Vec<(usize, u32)>,
    pub(super) wide_values: Vec<u32>,
    /// One bit for each item.
    line_starts: Vec<u8>,
    pub(super) line_end_count: u64,
    /// The comma or semicolon between each two items on a line, if they do not have white space.
    pub(super) delimiter: Option<u8>,
}

impl Scan {
    /// For at least 57 items from `index` on, a bit that says whether a line end comes before it.
    #[inline(always)]
    pub(super) fn line_starts(&self, index: usize) -> u64 {
        let bytes = self.line_starts[index / 8..].first_chunk().copied().unwrap_or_default();
        u64::from_le_bytes(bytes) >> (index % 8)
    }
}

/// The number of bytes in each SIMD vector. Any width works at any level, so tests can try them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant is named for its width")]
pub enum VectorWidth {
    Bytes16,
    Bytes32,
    Bytes64,
}

/// The SIMD code's settings and working memory.
pub struct Scanner {
    problem: Problem,
    level: Level,
    width: VectorWidth,
    segment: Box<Segment>,
    wide: Option<Box<WideParser>>,
}

impl Scanner {
    /// A scanner with this CPU's best instructions and their native width.
    pub fn new(problem: Problem) -> Self {
        fn get_native_width<S: Simd>(_: S) -> VectorWidth {
            match <S::u8s as SimdBase<S>>::LEN {
                64 => VectorWidth::Bytes64,
                32 => VectorWidth::Bytes32,
                _ => VectorWidth::Bytes16,
            }
        }
        let level = Level::new();
        Self::with_simd(problem, level, dispatch!(level, simd => get_native_width(simd)))
    }

    /// A scanner with the instructions of `level`.
    pub fn with_simd(problem: Problem, level: Level, width: VectorWidth) -> Self {
        Self { problem, level, width, segment: Box::new(Segment::new()), wide: None }
    }

    /// Fills `scan` from the middle of `text`, or returns `None` if the text is not plain.
    pub(super) fn scan(&mut self, text: &[u8], scan: &mut Scan) -> Option<()> {
        scan.range = find_whole_items(text)?;
        let text = &text[scan.range.clone()];
        // This holds the most items that fit in the text, and a vector after them.
        let capacity = text.len() / 2 + 3 * 64;
        if scan.narrow_values.len() < capacity {
            scan.narrow_values = vec![0; capacity + 64];
            scan.line_starts = vec![0; capacity / 8 + 64];
        }
        match self.problem {
            Problem::Tower => self.scan_narrow::<Digits>(text, scan)?,
            Problem::Corner => self.scan_narrow::<Words>(text, scan)?,
        }
        if scan.is_wide {
            let wide = self.wide.get_or_insert_with(|| Box::new(WideParser::new()));
            dispatch!(self.level, simd => scan_wide(simd, &mut self.segment, wide, text, scan))?;
        }
        scan.line_end_count = self.segment.line_end_count();
        dispatch!(self.level, simd => {
            scan.delimiter = match self.segment.has_delimiters() {
                true => Some(delimiters::find_regular_delimiter(simd, text)?),
                false => None,
            };
            split_codes(simd, scan);
            Some(())
        })
    }

    fn scan_narrow<A: Alphabet>(&mut self, text: &[u8], scan: &mut Scan) -> Option<()> {
        let Self { level, segment, .. } = self;
        match self.width {
            VectorWidth::Bytes16 => {
                dispatch!(*level, simd => scan_narrow::<_, u8x16<_>, A>(simd, segment, text, scan))
            }
            VectorWidth::Bytes32 => {
                dispatch!(*level, simd => scan_narrow::<_, u8x32<_>, A>(simd, segment, text, scan))
            }
            VectorWidth::Bytes64 => {
                dispatch!(*level, simd => scan_narrow::<_, u8x64<_>, A>(simd, segment, text, scan))
            }
        }
    }
}

/// The items that are certainly whole. The first item of a chunk may be the end of a longer one, or
/// corner's count, and the last may be the start of a longer one.
fn find_whole_items(text: &[u8]) -> Option<Range<usize>> {
    let find = |from: usize, gap: bool| {
        Some(from + text[from..].iter().position(|&byte| is_separator(byte) == gap)?)
    };
    let start = find(find(find(0, false)?, true)?, false)?;
    let last_gap = text.iter().rposition(|&byte| is_separator(byte))?;
    let end = text[..last_gap].iter().rposition(|&byte| !is_separator(byte))? + 1;
    (start < end).then_some(start..end)
}

/// Scans with one byte for each value, or stops early and sets [`Scan::is_wide`].
#[inline(always)]
fn scan_narrow<S: Simd, V: ByteSimd<S>, A: Alphabet>(
    simd: S,
    segment: &mut Segment,
    text: &[u8],
    scan: &mut Scan,
) -> Option<()> {
    scan.item_count = 0;
    scan.is_wide = false;
    scan.large_values.clear();
    segment.reset();
    for start in (0..=text.len()).step_by(SEGMENT_BYTES) {
        segment.classify::<S, A>(simd, &text[start..])?;
        let first = scan.item_count;
        let count = narrow::encode_items::<S, V>(
            simd,
            segment,
            &mut scan.narrow_values[first..],
            #[inline(always)]
            |symbols| A::decode_values::<S, V>(simd, symbols),
        );
        scan.item_count += count;

        let mut large_count = 0;
        for offset in (0..count).step_by(64) {
            let codes = u8x64::from_slice(simd, &scan.narrow_values[first + offset..][..64]);
            let mut large_value_mask = (codes & VALUE_MASK).simd_eq(VALUE_MASK).to_bitmask()
                & u64::MAX >> 64usize.saturating_sub(count - offset);
            while large_value_mask != 0 {
                let index = offset + large_value_mask.trailing_zeros() as usize;
                large_value_mask &= large_value_mask - 1;
                large_count += 1;
                let item = text[..start + segment.find_item_end(index)]
                    .rsplit(|&byte| is_separator(byte))
                    .next()?;
                scan.large_values.push((first + index, A::parse_large_value(item)?));
            }
            if large_count > MAX_LARGE_VALUES {
                scan.is_wide = true;
                return Some(());
            }
        }
    }
    Some(())
}

#[inline(always)]
fn scan_wide<S: Simd>(
    simd: S,
    segment: &mut Segment,
    wide: &mut WideParser,
    text: &[u8],
    scan: &mut Scan,
) -> Option<()> {
    if scan.wide_values.len() < scan.narrow_values.len() {
        scan.wide_values = vec![0; scan.narrow_values.len()];
    }
    scan.item_count = 0;
    scan.large_values.clear();
    segment.reset();
    for start in (0..=text.len()).step_by(SEGMENT_BYTES) {
        segment.classify::<S, Digits>(simd, &text[start..])?;
        wide.parse(simd, segment, &mut scan.wide_values[scan.item_count..])?;
        // These codes are needed only for their line starts.
        scan.item_count += narrow::encode_items::<S, u8x32<S>>(
            simd,
            segment,
            &mut scan.narrow_values[scan.item_count..],
            #[inline(always)]
            |_| u8x32::splat(simd, 0),
        );
    }
    Some(())
}

/// Moves the top bit of each code to [`Scan::line_starts`].
#[inline(always)]
fn split_codes<S: Simd>(simd: S, scan: &mut Scan) {
    let codes = scan.narrow_values[..scan.item_count.next_multiple_of(64)].as_chunks_mut::<64>().0;
    for (codes, line_starts) in codes.iter_mut().zip(scan.line_starts.as_chunks_mut().0) {
        let vector = u8x64::load_array_ref(simd, codes);
        *line_starts = vector.cast_signed().simd_lt(0).to_bitmask().to_le_bytes();
        (vector & VALUE_MASK).store_array(codes);
    }
}
