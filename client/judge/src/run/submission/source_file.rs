//! One source or header file, decoded from whatever encoding an editor saved it in.

use std::path::PathBuf;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use super::language::Language;
use super::tokens::{split_tokens, tokenize};

pub(super) struct SourceFile {
    /// The path relative to the submission's directory.
    pub(super) path: PathBuf,
    pub(super) text: String,
    /// The detected encoding, if the file is not in Unicode. The detection may be wrong.
    pub(super) legacy_encoding: Option<&'static Encoding>,
    bytes: Vec<u8>,
}

impl SourceFile {
    pub(super) fn decode(path: PathBuf, bytes: Vec<u8>) -> Self {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes, true);
        // A byte-order mark overrides the guess.
        let (text, encoding, _) = detector.guess(None, Utf8Detection::Allow).decode(&bytes);
        let is_unicode = encoding.output_encoding() == UTF_8;
        let legacy_encoding = (!is_unicode).then_some(encoding);
        Self { path, text: text.into_owned(), legacy_encoding, bytes }
    }

    /// `None` for a header.
    pub(super) fn language(&self) -> Option<Language> {
        Language::from_path(&self.path)
    }

    /// The bytes to give the compiler: UTF-8, unless Python will decode them itself (PEP 263).
    pub(super) fn compiler_input(&self) -> &[u8] {
        let is_declaration = |line: &str| {
            line.trim_start().starts_with('#')
                && ["coding:", "coding="].iter().any(|key| line.contains(key))
                && !line.to_ascii_lowercase().contains("utf")
        };
        let declares_legacy_encoding = self.language() == Some(Language::Python)
            && self.legacy_encoding.is_some()
            && self.text.lines().take(2).any(is_declaration);
        if declares_legacy_encoding { &self.bytes } else { self.text.as_bytes() }
    }

    /// The names in its `#include` lines, except those inside comments.
    pub(super) fn iter_includes(&self) -> impl Iterator<Item = &str> {
        let directives = split_tokens(&self.text).filter(|&(token, _)| token == "#");
        directives.filter_map(|(_, text)| parse_include(text))
    }

    /// Whether it seems to define a C or C++ `main` function.
    pub(super) fn defines_main(&self) -> bool {
        tokenize(&self.text).zip(tokenize(&self.text).skip(1)).any(|pair| pair == ("main", "("))
    }
}

/// The name between the quotes or angle brackets, if `text` starts with an `#include` directive.
pub(super) fn parse_include(text: &str) -> Option<&str> {
    let directive = text.strip_prefix('#')?.trim_start();
    let rest = directive.strip_prefix("include")?.trim_start().strip_prefix(['"', '<'])?;
    // Stopping at the next `<` keeps a line of many unterminated directives from taking quadratic time.
    let (name, terminator) = rest.split_at(rest.find(['"', '>', '<', '\n'])?);
    terminator.starts_with(['"', '>']).then_some(name)
}
