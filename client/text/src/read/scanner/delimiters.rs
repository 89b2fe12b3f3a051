//! Checks that a text uses its commas or semicolons in the one regular way.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::classify::{BLOCK_BYTES, find_positions, find_run_ends, pad_block};

/// Returns the delimiter if there is only one kind, exactly one stands between each two items on a
/// line, and none stands before a line's first item. `text` starts with an item.
#[inline(always)]
pub(super) fn find_regular_delimiter<S: Simd>(simd: S, text: &[u8]) -> Option<u8> {
    let (whole, rest) = text.as_chunks::<BLOCK_BYTES>();
    let mut commas_seen = 0;
    let mut semicolons_seen = 0;
    let mut violations = 0;
    let mut in_item = 0;
    let mut carries = [0; 2];
    for block in whole.iter().chain([&pad_block(rest)]) {
        let bytes = u8x64::load_array_ref(simd, block);
        let commas = find_positions(bytes, b',');
        let semicolons = find_positions(bytes, b';');
        let delimiters = commas | semicolons;
        let blanks = find_positions(bytes, b' ') | find_positions(bytes, b'\t');
        let items =
            !(delimiters | blanks | find_positions(bytes, b'\n') | find_positions(bytes, b'\r'));
        let ends = !items & (items << 1 | in_item);
        in_item = items >> 63;

        // An item may not come straight after another, nor after a delimiter that follows no item.
        let after_item = ends & !blanks | find_run_ends(blanks, ends & blanks, &mut carries[0]);
        let extra_delimiters = delimiters & !after_item;
        let after_extra = find_run_ends(blanks | delimiters, extra_delimiters, &mut carries[1]);
        violations |= items & (after_item | after_extra);
        commas_seen |= commas;
        semicolons_seen |= semicolons;
    }
    match (violations, commas_seen, semicolons_seen) {
        (0, _, 0) => Some(b','),
        (0, 0, _) => Some(b';'),
        _ => None,
    }
}
