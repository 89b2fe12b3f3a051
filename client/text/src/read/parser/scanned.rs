//! Feeds a scan to the grammar. Runs of whole cubes are copied in bulk, and every other item goes
//! through the same rules as the lexer's items.

use cubes_solver::{Batch, Color};

use crate::problem::Problem;
use crate::read::grammar::{Grammar, ItemKind};
use crate::read::scanner::{Scan, is_separator};

/// The line starts of nine cubes that each have a line, and of the line after them.
const CUBE_LINE_START_MASK: u64 = 0o1_01_01_01_01_01_01_01_01_01;
const CUBES_PER_WORD: usize = 9;

/// Returns `None` if `text`, which `scan` was made from, breaks a rule.
pub(super) fn feed(
    grammar: &mut Grammar,
    scan: &Scan,
    text: &[u8],
    batch: &mut Batch,
) -> Option<()> {
    let first_line = grammar.line_number;
    let previous_case = grammar.case.number;
    // The extra capacity is for the lines at the two ends of the chunk, which the lexer reads.
    batch.cubes.reserve(scan.item_count / 6 + 2);
    match scan.is_wide {
        true => feed_items(grammar, scan, &scan.wide_values[..scan.item_count], batch)?,
        false => feed_items(grammar, scan, &scan.narrow_values[..scan.item_count], batch)?,
    }
    // The scan does not record blank lines, so the line numbers are corrected here.
    let last_line_number = first_line + scan.line_end_count;
    if grammar.line_number != last_line_number && grammar.case.number != previous_case {
        let lines_after_count = grammar.line_number - grammar.case.count_line_number;
        grammar.case.count_line_number =
            last_line_number - count_trailing_line_ends(text, lines_after_count);
    }
    grammar.line_number = last_line_number;
    Some(())
}

fn feed_items<C: Color>(
    caller_grammar: &mut Grammar,
    scan: &Scan,
    values: &[C],
    batch: &mut Batch,
) -> Option<()> {
    let mut grammar = *caller_grammar;
    let mut large_values = scan.large_values.iter().copied();
    let mut next_large = large_values.next();
    let mut index = 0;
    while index < values.len() {
        // Bulk copies stop before a value that did not fit, and before the scan's last item.
        let end = next_large.map_or(values.len() - 1, |(large_index, _)| large_index);
        let count_available_cubes =
            |index: usize, max_count: u32| ((end - index) / 6).min(max_count as usize);

        if scan.line_starts(index) & 1 == 1 {
            grammar.end_line(batch).ok()?;
            let count = count_matching_cubes(
                scan,
                index,
                count_available_cubes(index, grammar.missing_cube_count),
                CUBE_LINE_START_MASK,
            );
            if count > 0 {
                grammar.push_cubes(values[index..index + 6 * count].as_chunks().0, batch);
                index += 6 * count;
            }
        } else if let Some(delimiter) = scan.delimiter.filter(|_| index > 0) {
            grammar.push_delimiter(delimiter);
        }

        let kind = grammar.start_item(batch).ok()?;
        if kind == ItemKind::Color
            && grammar.color_count == 0
            && grammar.line.starts_with_count
            && index > 0
        {
            let count = count_matching_cubes(
                scan,
                index,
                count_available_cubes(index, grammar.missing_cube_count - 1),
                0,
            );
            grammar.push_cubes(values[index..index + 6 * count].as_chunks().0, batch);
            index += 6 * count;
        }
        // In corner input, the scanner reads only words, and a count is a number.
        if kind == ItemKind::Count && grammar.problem == Problem::Corner {
            return None;
        }
        let mut value = values[index].into();
        if let Some((_, large)) = next_large.filter(|&(large_index, _)| large_index == index) {
            value = large;
            next_large = large_values.next();
        }
        grammar.push_value(kind, value.into(), batch).ok()?;
        index += 1;
    }
    *caller_grammar = grammar;
    Some(())
}

/// How many cubes at `index`, up to `max_cube_count`, have line starts that match `pattern`. The
/// item after them must match too, which shows that the last has no seventh color.
#[inline(always)]
fn count_matching_cubes(scan: &Scan, index: usize, max_cube_count: usize, pattern: u64) -> usize {
    let mut count = 0;
    while count < max_cube_count {
        let matching_items =
            (scan.line_starts(index + 6 * count) ^ pattern).trailing_zeros() as usize;
        if matching_items <= 6 * CUBES_PER_WORD {
            count += matching_items.saturating_sub(1) / 6;
            break;
        }
        count += CUBES_PER_WORD;
    }
    count.min(max_cube_count)
}

/// The number of line ends in `text` after the line that has `nonblank_line_count` non-blank lines
/// after it.
fn count_trailing_line_ends(text: &[u8], mut nonblank_line_count: u64) -> u64 {
    let mut line_end_count = 0;
    let mut has_item = false;
    for (index, &byte) in text.iter().enumerate().rev() {
        if !is_separator(byte) {
            if nonblank_line_count == 0 {
                break;
            }
            has_item = true;
        } else if byte == b'\n' || (byte == b'\r' && text.get(index + 1) != Some(&b'\n')) {
            line_end_count += 1;
            nonblank_line_count -= u64::from(std::mem::take(&mut has_item));
        }
    }
    line_end_count
}
