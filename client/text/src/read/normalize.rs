//! Rewrites Unicode spaces and quoted cells as plain text of the same length, for the scanner.
//!
//! ```text
//! original     "12","7"␣␣"3"     ␣␣ is the two bytes of a no-break space
//! normalized    12 , 7    3
//! ```

use super::scanner::is_separator;

/// Fills `normalized` from `text`. Returns `None` if a quote does not enclose a whole item.
pub(super) fn normalize_text(text: &[u8], normalized: &mut Vec<u8>) -> Option<()> {
    normalized.clear();
    normalized.extend_from_slice(text);
    if !text.is_ascii() {
        replace_unicode_spaces(text, normalized);
    }
    // The first and the last item may be incomplete, and are left to the lexer.
    let first_gap = normalized.iter().position(|&byte| is_separator(byte))?;
    let last_gap = normalized.iter().rposition(|&byte| is_separator(byte))?;
    replace_quotes(&mut normalized[first_gap..=last_gap])
}

fn replace_unicode_spaces(text: &[u8], normalized: &mut [u8]) {
    let mut index = 0;
    while let Some(&byte) = text.get(index) {
        let mut len = 1;
        if !byte.is_ascii()
            && let Some(character) = decode_short_character(&text[index..])
            && character.is_whitespace()
        {
            len = character.len_utf8();
            normalized[index] = b' ';
            normalized[index + 1] = b' ';
            normalized[index + len - 1] = b' ';
        }
        index += len;
    }
}

/// Decodes a UTF-8 character of two or three bytes, as every Unicode space is.
#[inline]
fn decode_short_character(text: &[u8]) -> Option<char> {
    let append_bits = |code: u32, byte: u8| code << 6 | u32::from(byte & 0x3F);
    char::from_u32(match *text {
        [lead @ 0xC2..=0xDF, second @ 0x80..=0xBF, ..] => append_bits((lead & 0x1F).into(), second),
        [lead @ 0xE1..=0xEF, second @ 0x80..=0xBF, third @ 0x80..=0xBF, ..] => {
            append_bits(append_bits((lead & 0x0F).into(), second), third)
        }
        _ => return None,
    })
}

/// `text` starts and ends with a gap.
fn replace_quotes(text: &mut [u8]) -> Option<()> {
    if memchr::memchr(b'"', text).is_none() {
        return Some(());
    }
    let final_state = text
        .iter()
        .fold(BETWEEN_ITEMS, |state, &byte| TRANSITIONS[usize::from(byte)].wrapping_shr(state));
    for byte in text {
        *byte = if *byte == b'"' { b' ' } else { *byte };
    }
    (final_state % u32::BITS == BETWEEN_ITEMS).then_some(())
}

// The states of an automaton that checks the quotes. Each is the position of a 5-bit field.
const INVALID: u32 = 0;
const BETWEEN_ITEMS: u32 = 5;
const IN_BARE_ITEM: u32 = 10;
const IN_QUOTED_ITEM: u32 = 15;
const AFTER_CLOSING_QUOTE: u32 = 20;

/// For each byte, the next state in the field of each current state. A step is then one shift, with
/// no branch to mispredict. A transition that is not listed leads to `INVALID`.
static TRANSITIONS: [u32; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte] = if byte as u8 == b'"' {
            IN_QUOTED_ITEM << BETWEEN_ITEMS | AFTER_CLOSING_QUOTE << IN_QUOTED_ITEM
        } else if is_separator(byte as u8) {
            BETWEEN_ITEMS << BETWEEN_ITEMS
                | BETWEEN_ITEMS << IN_BARE_ITEM
                | BETWEEN_ITEMS << AFTER_CLOSING_QUOTE
        } else {
            IN_BARE_ITEM << BETWEEN_ITEMS
                | IN_BARE_ITEM << IN_BARE_ITEM
                | IN_QUOTED_ITEM << IN_QUOTED_ITEM
        } | INVALID << INVALID;
        byte += 1;
    }
    table
};
