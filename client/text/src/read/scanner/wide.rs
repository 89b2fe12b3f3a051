//! Parses numbers of any size from a classified segment.
//!
//! The eight symbols before each item's end are gathered into a list, and then converted many items
//! at a time. If some number has no gap in those eight, the eight before them are converted too.

use fearless_simd::prelude::*;
use fearless_simd::{i16x32, u8x32, u8x64, u16x32, u32x16, u64x8};

use super::classify::{BLOCK_BYTES, BLOCKS_PER_SEGMENT, SEGMENT_BYTES, Segment};

/// The most items in a segment, and padding for writes past them.
const MAX_ITEMS: usize = SEGMENT_BYTES / 2 + BLOCK_BYTES;

/// Items are converted this many at a time.
const GROUP_LEN: usize = 16;

#[repr(C, align(64))]
pub(super) struct WideParser {
    /// The segment's symbols in the order of the text.
    symbols: [[u8; BLOCK_BYTES]; BLOCKS_PER_SEGMENT + 1],
    windows: [[u8; 8]; MAX_ITEMS],
    high_values: [u32; MAX_ITEMS],
}

impl WideParser {
    pub(super) fn new() -> Self {
        Self { symbols: [[0; _]; _], windows: [[0; 8]; _], high_values: [0; _] }
    }

    /// Writes the value of each item to the start of `values`, and may write past them. Returns
    /// `None` if one is above `u32::MAX` or has more than 15 digits.
    #[inline(always)]
    pub(super) fn parse<S: Simd>(
        &mut self,
        simd: S,
        segment: &Segment,
        values: &mut [u32],
    ) -> Option<()> {
        let [even, odd] = &segment.symbols;
        for ((symbols, even), odd) in self.symbols.iter_mut().zip(even).zip(odd) {
            let (first, second) =
                u8x32::load_array_ref(simd, even).interleave(u8x32::load_array_ref(simd, odd));
            first.combine(second).store_array(symbols);
        }
        let symbols = self.symbols.as_flattened();
        let count = gather_windows(segment, symbols, 8, &mut self.windows);
        if !convert_windows(simd, &self.windows, count, values) {
            return Some(());
        }
        gather_windows(segment, symbols, 16, &mut self.windows);
        convert_windows(simd, &self.windows, count, &mut self.high_values);
        let mut is_valid = true;
        for (low, &high) in values[..count].iter_mut().zip(&self.high_values) {
            let high = if *low & MORE_DIGITS_FLAG == 0 { 0 } else { high };
            let value = 100_000_000 * u64::from(high) + u64::from(*low & !MORE_DIGITS_FLAG);
            *low = value as u32;
            is_valid &= value <= u32::MAX.into();
        }
        is_valid.then_some(())
    }
}

/// Copies eight symbols from `distance` before each item's end. Returns the number of items.
#[inline(always)]
fn gather_windows(
    segment: &Segment,
    symbols: &[u8],
    distance: usize,
    windows: &mut [[u8; 8]; MAX_ITEMS],
) -> usize {
    let mut count = 0;
    for (block, &ends) in segment.ends[..segment.block_count].iter().enumerate() {
        let symbols = &symbols[BLOCK_BYTES * (block + 1) - distance..][..BLOCK_BYTES + 8];
        let mut ends = u64::from_le_bytes(ends);
        let mut next = count;
        let total = count + ends.count_ones() as usize;
        // Copying a few too many is faster than a branch after each one.
        while next < total {
            for window in &mut windows[next..][..6] {
                window.copy_from_slice(&symbols[ends.trailing_zeros() as usize..][..8]);
                ends &= ends.wrapping_sub(1);
            }
            next += 6;
        }
        count = total;
    }
    windows[count..count + GROUP_LEN].fill([0; 8]);
    count
}

/// Set in a value whose window has no gap, so that the number may have more digits.
const MORE_DIGITS_FLAG: u32 = 1 << 31;

/// Converts the digits at the end of each window. Returns whether any value has [`MORE_DIGITS_FLAG`].
#[inline(always)]
fn convert_windows<S: Simd>(
    simd: S,
    windows: &[[u8; 8]],
    count: usize,
    values: &mut [u32],
) -> bool {
    let groups = windows[..count.next_multiple_of(GROUP_LEN)]
        .as_flattened()
        .as_chunks::<{ 8 * GROUP_LEN }>()
        .0;
    let mut all_values = u32x16::splat(simd, 0);
    for (group, values) in groups.iter().zip(values.as_chunks_mut::<GROUP_LEN>().0) {
        let (first, first_gaps) = parse_digit_groups(simd, &group[..64]);
        let (second, second_gaps) = parse_digit_groups(simd, &group[64..]);
        let continues = !first_gaps.narrow(second_gaps) << 31;
        let group = join_digit_groups(simd, first.relaxed_narrow(second), 10_000) | continues;
        group.store_array(values);
        all_values |= group;
    }
    all_values.cast_signed().simd_lt(0).any_true()
}

/// Each window as two numbers of four digits, and a mask of its symbols up to the last gap.
#[inline(always)]
fn parse_digit_groups<S: Simd>(simd: S, windows: &[u8]) -> (u32x16<S>, u64x8<S>) {
    let symbols = u8x64::from_slice(simd, windows);
    let mut gaps: u64x8<S> = symbols.simd_eq(0).to_vector().bitcast();
    for shift in [8, 16, 32] {
        gaps |= gaps >> shift;
    }
    let digits: u16x32<S> = ((symbols - 1) & !gaps.bitcast::<u8x64<S>>()).bitcast();
    (join_digit_groups(simd, (digits * (1 + (10 << 8))) >> 8, 100), gaps)
}

/// `base * first + second` for each pair of lanes.
#[inline(always)]
fn join_digit_groups<S: Simd>(simd: S, parts: u16x32<S>, base: i16) -> u32x16<S> {
    let weights = i16x32::from_fn(simd, |lane| if lane % 2 == 0 { base } else { 1 });
    parts.cast_signed().pairwise_dot_product(weights).cast_unsigned()
}
