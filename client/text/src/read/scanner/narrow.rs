//! Turns a classified segment into one byte for each item.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::alphabet::{ByteSimd, LOOKBEHIND_LEN};
use super::classify::{BLOCKS_PER_SEGMENT, HALF_BLOCK_BYTES, Segment};

/// The value bits of a code. If all are set, the value did not fit.
pub(super) const VALUE_MASK: u8 = 0x7F;
const LINE_START_FLAG: u8 = 0x80;

/// Writes the codes to the start of `codes`, and returns their number. It may write a whole
/// vector past them. `decode_values` is an alphabet's function of that name.
#[inline(always)]
pub(super) fn encode_items<S: Simd, V: ByteSimd<S>>(
    simd: S,
    segment: &Segment,
    codes: &mut [u8],
    decode_values: impl Fn([V; LOOKBEHIND_LEN]) -> V,
) -> usize {
    // Each lane stands for an even and an odd position, and so for two bits of a mask.
    let mask_byte_indexes = V::from_fn(simd, |lane| (lane / 4) as u8);
    let lane_bits = V::from_fn(simd, |lane| 0b11 << (2 * (lane % 4)));

    let mut count = 0;
    for start in (0..segment.block_count.min(BLOCKS_PER_SEGMENT) * HALF_BLOCK_BYTES).step_by(V::LEN)
    {
        // If a lane has an end and its even position is a gap, that is the end. Otherwise the odd
        // one is.
        let mut at_odd_end = load_preceding_symbols::<S, V>(simd, segment, start, 0);
        let end_is_even = at_odd_end.simd_eq(0);
        let mut symbols = [at_odd_end; LOOKBEHIND_LEN];
        for (index, symbol) in symbols.iter_mut().enumerate() {
            let at_even_end = load_preceding_symbols::<S, V>(simd, segment, start, index + 1);
            *symbol = end_is_even.select(at_even_end, at_odd_end);
            at_odd_end = at_even_end;
        }
        let ends = spread_mask(simd, &segment.ends.as_flattened()[start / 4..], mask_byte_indexes);
        let line_starts =
            spread_mask(simd, &segment.line_starts.as_flattened()[start / 4..], mask_byte_indexes);

        let line_starts = (line_starts & lane_bits).saturating_add(VALUE_MASK) & LINE_START_FLAG;
        let is_end = (ends & lane_bits).simd_ne(0);
        (decode_values(symbols).min(VALUE_MASK) | line_starts)
            .compress(is_end)
            .store_slice(&mut codes[count..][..V::LEN]);
        count += is_end.to_bitmask().count_ones() as usize;
    }
    count
}

/// For each lane from `start` on, the symbol that is `distance` before its even position.
#[inline(always)]
fn load_preceding_symbols<S: Simd, V: ByteSimd<S>>(
    simd: S,
    segment: &Segment,
    start: usize,
    distance: usize,
) -> V {
    let half = segment.symbols[distance % 2].as_flattened();
    V::from_slice(simd, &half[HALF_BLOCK_BYTES + start - distance.div_ceil(2)..][..V::LEN])
}

#[inline(always)]
fn spread_mask<S: Simd, V: ByteSimd<S>>(simd: S, mask: &[u8], mask_byte_indexes: V) -> V {
    V::block_splat(u8x16::from_slice(simd, &mask[..16]))
        .swizzle_dyn_within_blocks(mask_byte_indexes)
}
