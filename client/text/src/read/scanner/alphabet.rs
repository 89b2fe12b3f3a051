//! The two kinds of item: decimal numbers and color words.

use fearless_simd::prelude::*;
use fearless_simd::{mask8x64, u8x16, u8x64};

use crate::problem::COLOR_WORDS;
use crate::read::lexer::{MAX_ITEM_CHARACTERS, parse_number};

/// How far back from an item's end an alphabet may look: the longest word, and the gap before it.
pub(super) const LOOKBEHIND_LEN: usize = 7;

/// A vector of bytes of any width.
pub(super) trait ByteSimd<S: Simd>:
    SimdInt<S, Element = u8, Block = u8x16<S>, ByteVector = Self>
{
}

impl<S: Simd, V: SimdInt<S, Element = u8, Block = u8x16<S>, ByteVector = V>> ByteSimd<S> for V {}

pub(super) trait Alphabet {
    /// Which bytes can be in an item, and a symbol from 1 to 15 for each of those.
    fn classify_bytes<S: Simd>(simd: S, bytes: u8x64<S>) -> (mask8x64<S>, u8x64<S>);

    /// The value of the item in each lane, or 127 and above if it is not known. `symbols` go
    /// backward from the item's last byte.
    fn decode_values<S: Simd, V: ByteSimd<S>>(simd: S, symbols: [V; LOOKBEHIND_LEN]) -> V;

    /// The value of an item that [`Self::decode_values`] did not know.
    fn parse_large_value(item: &[u8]) -> Option<u32>;
}

/// `table[index]` in each lane. Every index must be below 16.
#[inline(always)]
fn look_up<S: Simd, V: ByteSimd<S>>(simd: S, table: &[u8; 16], indexes: V) -> V {
    V::block_splat(u8x16::load_array_ref(simd, table)).swizzle_dyn_within_blocks(indexes)
}

/// The symbol of a digit is its value plus one.
pub(super) struct Digits;

/// What a symbol adds as the tens digit. The 1 that is subtracted corrects the ones symbol.
const TENS: [u8; 16] = [255, 255, 9, 19, 29, 39, 49, 59, 69, 79, 89, 0, 0, 0, 0, 0];
const HUNDREDS: [u8; 16] = [0, 0, 100, 255, 255, 255, 255, 255, 255, 255, 255, 0, 0, 0, 0, 0];
const DIGIT_MASK: [u8; 16] = [0, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 0, 0, 0, 0, 0];

impl Alphabet for Digits {
    #[inline(always)]
    fn classify_bytes<S: Simd>(_: S, bytes: u8x64<S>) -> (mask8x64<S>, u8x64<S>) {
        // This moves the digits to the ten highest signed values, which one comparison then finds.
        let is_digit = (bytes + (0x7F - b'9')).cast_signed().simd_gt(0x7F - 10);
        (is_digit, bytes - (b'0' - 1))
    }

    #[inline(always)]
    fn decode_values<S: Simd, V: ByteSimd<S>>(simd: S, symbols: [V; LOOKBEHIND_LEN]) -> V {
        let [ones, tens, hundreds, thousands, ..] = symbols;
        let upper = look_up(simd, &HUNDREDS, hundreds)
            | look_up(simd, &DIGIT_MASK, hundreds.min(thousands));
        (ones + look_up(simd, &TENS, tens)).saturating_add(upper & look_up(simd, &DIGIT_MASK, tens))
    }

    fn parse_large_value(item: &[u8]) -> Option<u32> {
        // Any quotes around the item count toward the limit.
        parse_number(item).filter(|_| item.len() + 2 <= MAX_ITEM_CHARACTERS)?.try_into().ok()
    }
}

/// Going backward from an item's end, each symbol narrows the set of words that the item can be.
/// The set is one bit for each word.
pub(super) struct Words;

const LOWER_CASE_BIT: u8 = b'a' - b'A';

/// A perfect hash of the 14 letters in the color words.
const fn hash_letter(letter: u8) -> u8 {
    (if letter > b'o' { !letter } else { letter }) & 15
}

const LETTER_OF_SYMBOL: [u8; 16] = {
    let mut table = [0; 16];
    let mut word = 0;
    while word < COLOR_WORDS.len() {
        let mut letters = COLOR_WORDS[word].as_bytes();
        while let [letter, rest @ ..] = letters {
            let symbol = hash_letter(*letter) as usize;
            assert!(symbol > 0 && (table[symbol] == 0 || table[symbol] == *letter));
            table[symbol] = *letter;
            letters = rest;
        }
        word += 1;
    }
    table
};

/// For each distance from a word's last letter, and each symbol there, the words that allow it.
const CANDIDATE_MASKS: [[u8; 16]; LOOKBEHIND_LEN] = {
    let mut table = [[0; 16]; LOOKBEHIND_LEN];
    let mut entry = 0;
    while entry < COLOR_WORDS.len() * LOOKBEHIND_LEN * 16 {
        let word = entry / (LOOKBEHIND_LEN * 16);
        let distance = entry / 16 % LOOKBEHIND_LEN;
        let symbol = entry % 16;
        let letters = COLOR_WORDS[word].as_bytes();
        let is_allowed = match letters.len().checked_sub(distance) {
            Some(0) => symbol == 0,
            Some(left) => symbol as u8 == hash_letter(letters[left - 1]),
            None => true,
        };
        table[distance][symbol] |= (is_allowed as u8) << word;
        entry += 1;
    }
    table
};

/// The color for the low half of a set of one word, and for the high half. An empty half has all
/// bits set, so an item that is no word is "not known".
const COLOR_BY_NIBBLE: [[u8; 16]; 2] = {
    let mut table = [[u8::MAX; 16]; 2];
    let mut word = 0;
    while word < COLOR_WORDS.len() {
        table[word / 4][1 << (word % 4)] = word as u8 + 1;
        word += 1;
    }
    table
};

impl Alphabet for Words {
    #[inline(always)]
    fn classify_bytes<S: Simd>(simd: S, bytes: u8x64<S>) -> (mask8x64<S>, u8x64<S>) {
        let letters = bytes | LOWER_CASE_BIT;
        let inverted = letters.cast_signed().simd_gt(b'o' as i8).to_vector().cast_unsigned();
        let symbols = (letters ^ inverted) & 15;
        (look_up(simd, &LETTER_OF_SYMBOL, symbols).simd_eq(letters), symbols)
    }

    #[inline(always)]
    fn decode_values<S: Simd, V: ByteSimd<S>>(simd: S, symbols: [V; LOOKBEHIND_LEN]) -> V {
        let mut words = V::splat(simd, u8::MAX);
        for distance in 0..LOOKBEHIND_LEN {
            words &= look_up(simd, &CANDIDATE_MASKS[distance], symbols[distance]);
        }
        look_up(simd, &COLOR_BY_NIBBLE[0], words & 15)
            & look_up(simd, &COLOR_BY_NIBBLE[1], words >> 4)
    }

    fn parse_large_value(_: &[u8]) -> Option<u32> {
        None
    }
}
