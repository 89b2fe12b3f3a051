//! Compares the scanner with the lexer. The fuzzer uses this too.

use cubes_solver::{Cube, list_simd_levels};
use cubes_text::problem::Problem;
use cubes_text::read::{Chunk, InputError, Parser, Scanner, SizeLimit, Terminator, VectorWidth};

#[derive(Debug, PartialEq)]
pub struct ParseResult {
    pub case_sizes: Vec<u32>,
    pub cubes: Vec<Cube>,
    pub titles: Vec<(u64, String)>,
    pub outcome: Result<Terminator, InputError>,
}

/// Reads `text` in chunks of `chunk_bytes`. Also returns how many bytes came from `scanner`.
pub fn parse_text(
    problem: Problem,
    mut text: &[u8],
    chunk_bytes: usize,
    mut scanner: Option<Scanner>,
) -> (ParseResult, u64) {
    let mut parser = Parser::new(problem, SizeLimit { max_cubes: 1000, hint: "" });
    let mut chunk = Chunk::new(chunk_bytes);
    let outcome = loop {
        chunk.read(&mut text).expect("in memory");
        if chunk.text().is_empty() {
            break parser.finish();
        }
        if let Some(scanner) = &mut scanner {
            chunk.scan(scanner);
        }
        if let Err(error) = parser.feed(&chunk) {
            break Err(error);
        }
    };
    let titles = parser.take_skipped_titles();
    let cubes = parser.batch.cubes.to_vec(0..parser.batch.cubes.len());
    (
        ParseResult { case_sizes: parser.batch.case_sizes, cubes, titles, outcome },
        parser.scanned_bytes,
    )
}

/// A scanner for every SIMD level of this CPU, at every width.
pub fn create_scanners(problem: Problem) -> impl Iterator<Item = (Scanner, String)> {
    list_simd_levels().flat_map(move |level| {
        [VectorWidth::Bytes16, VectorWidth::Bytes32, VectorWidth::Bytes64].map(|width| {
            (Scanner::with_simd(problem, level, width), format!("{level:?}, {width:?}"))
        })
    })
}

/// Returns the lexer's result for `text` in one chunk, after asserting that every scanner and
/// `chunk_bytes` give the same result.
pub fn parse_in_every_mode(problem: Problem, text: &[u8], chunk_bytes: usize) -> ParseResult {
    let single_chunk_bytes = text.len().max(1);
    let (expected, _) = parse_text(problem, text, single_chunk_bytes, None);
    assert_eq!(
        parse_text(problem, text, chunk_bytes, None).0,
        expected,
        "in chunks of {chunk_bytes}"
    );
    for chunk_bytes in [chunk_bytes, single_chunk_bytes] {
        for (scanner, name) in create_scanners(problem) {
            let (result, _) = parse_text(problem, text, chunk_bytes, Some(scanner));
            assert_eq!(result, expected, "{name}, in chunks of {chunk_bytes}");
        }
    }
    expected
}
