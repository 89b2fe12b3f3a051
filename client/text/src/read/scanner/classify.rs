//! The first step of a scan: a symbol for each byte, and bit masks of where items end.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::alphabet::Alphabet;

/// The text is scanned this much at a time, so that every step works in the first-level cache.
pub(super) const SEGMENT_BYTES: usize = 4096;

/// The bytes that one `u64` mask covers.
pub(super) const BLOCK_BYTES: usize = 64;
pub(super) const HALF_BLOCK_BYTES: usize = BLOCK_BYTES / 2;
pub(super) const BLOCKS_PER_SEGMENT: usize = SEGMENT_BYTES / BLOCK_BYTES;

/// Whether `byte` can stand between two items in plain text.
pub(in crate::read) const fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r' | b',' | b';')
}

#[repr(C, align(64))]
pub(super) struct Segment {
    /// The symbols at even and at odd positions. A gap is 0. Each list starts with the last block of
    /// the previous segment.
    pub(super) symbols: [[[u8; HALF_BLOCK_BYTES]; BLOCKS_PER_SEGMENT + 2]; 2],
    /// Little-endian masks of the first gap after each item, with padding to load a vector at the end.
    pub(super) ends: [[u8; 8]; BLOCKS_PER_SEGMENT + 2],
    /// The same, for only the items that have a line end before them.
    pub(super) line_starts: [[u8; 8]; BLOCKS_PER_SEGMENT + 2],
    pub(super) block_count: usize,
    carry: Carry,
}

/// What one block passes to the next.
#[derive(Clone, Copy, Default)]
struct Carry {
    in_item: u64,
    after_cr: u64,
    after_line_end: u64,
    in_first_item: u64,
    line_end_count: u64,
    has_delimiters: bool,
}

impl Segment {
    pub(super) fn new() -> Self {
        Self {
            symbols: [[[0; _]; _]; _],
            ends: [[0; _]; _],
            line_starts: [[0; _]; _],
            block_count: 0,
            carry: Carry::default(),
        }
    }

    /// Prepares for the start of a new text.
    pub(super) fn reset(&mut self) {
        self.symbols.iter_mut().for_each(|half| half[BLOCKS_PER_SEGMENT] = [0; _]);
        self.carry = Carry::default();
    }

    /// The line ends in the text so far.
    pub(super) fn line_end_count(&self) -> u64 {
        self.carry.line_end_count
    }

    pub(super) fn has_delimiters(&self) -> bool {
        self.carry.has_delimiters
    }

    /// Classifies the next segment, which starts `text`. A gap is added after the text's last byte.
    /// Returns `None` if a byte is neither a gap nor in the alphabet.
    #[inline(always)]
    pub(super) fn classify<S: Simd, A: Alphabet>(&mut self, simd: S, text: &[u8]) -> Option<()> {
        let (whole, rest) = text[..text.len().min(SEGMENT_BYTES)].as_chunks::<BLOCK_BYTES>();
        self.block_count = BLOCKS_PER_SEGMENT.min(whole.len() + 1);
        self.symbols.iter_mut().for_each(|half| half[0] = half[BLOCKS_PER_SEGMENT]);
        let mut carry = self.carry;
        for (index, block) in whole.iter().enumerate().take(BLOCKS_PER_SEGMENT) {
            self.classify_block::<S, A>(simd, index, block, &mut carry)?;
        }
        if whole.len() < BLOCKS_PER_SEGMENT {
            self.classify_block::<S, A>(simd, whole.len(), &pad_block(rest), &mut carry)?;
            // The widest vectors take two blocks at a time.
            self.ends[whole.len() + 1] = [0; 8];
        }
        self.carry = carry;
        Some(())
    }

    #[inline(always)]
    fn classify_block<S: Simd, A: Alphabet>(
        &mut self,
        simd: S,
        index: usize,
        block: &[u8; BLOCK_BYTES],
        carry: &mut Carry,
    ) -> Option<()> {
        let bytes = u8x64::load_array_ref(simd, block);
        let (is_item, symbols) = A::classify_bytes(simd, bytes);
        let (first, second) = (symbols & is_item.to_vector().cast_unsigned()).split();
        let (even, odd) = first.deinterleave(second);
        even.store_array(&mut self.symbols[0][index + 1]);
        odd.store_array(&mut self.symbols[1][index + 1]);

        let items = is_item.to_bitmask();
        let lf = find_positions(bytes, b'\n');
        let mut line_ends = lf & !carry.after_cr;
        let after_cr = &mut carry.after_cr;
        *after_cr = 0;
        let others = !(items | lf | find_positions(bytes, b' '));
        if others != 0 {
            let cr = find_positions(bytes, b'\r');
            let delimiters = find_positions(bytes, b',') | find_positions(bytes, b';');
            if others != cr | delimiters | find_positions(bytes, b'\t') {
                return None;
            }
            line_ends = line_ends & !(cr << 1) | cr;
            *after_cr = cr >> 63;
            carry.has_delimiters |= delimiters != 0;
        }
        carry.line_end_count += u64::from(line_ends.count_ones());

        let ends = !items & (items << 1 | carry.in_item);
        carry.in_item = items >> 63;
        let first_items = find_run_ends(!items, line_ends, &mut carry.after_line_end);
        let line_starts = find_run_ends(items, first_items, &mut carry.in_first_item);
        self.ends[index] = ends.to_le_bytes();
        self.line_starts[index] = line_starts.to_le_bytes();
        Some(())
    }

    /// The position in the segment of the end of the item at `index`.
    #[inline(always)]
    pub(super) fn find_item_end(&self, mut index: usize) -> usize {
        for (block, &ends) in self.ends.iter().enumerate() {
            let mut ends = u64::from_le_bytes(ends);
            let Some(later) = index.checked_sub(ends.count_ones() as usize) else {
                (0..index).for_each(|_| ends &= ends - 1);
                return BLOCK_BYTES * block + ends.trailing_zeros() as usize;
            };
            index = later;
        }
        SEGMENT_BYTES
    }
}

pub(super) fn pad_block(bytes: &[u8]) -> [u8; BLOCK_BYTES] {
    let mut block = [b' '; BLOCK_BYTES];
    block[..bytes.len()].copy_from_slice(bytes);
    block
}

#[inline(always)]
pub(super) fn find_positions<S: Simd>(bytes: u8x64<S>, byte: u8) -> u64 {
    bytes.simd_eq(byte).to_bitmask()
}

/// The position just after each run of `runs` that holds one of `marks`. Adding a mark to its run
/// carries through to the run's end, even into the next block.
#[inline(always)]
pub(super) fn find_run_ends(runs: u64, marks: u64, carry: &mut u64) -> u64 {
    let (sum, overflow) = runs.overflowing_add(marks | *carry);
    *carry = overflow.into();
    sum & !runs
}
