//! Precompiles `<bits/stdc++.h>` once, when enough C++ submissions include it.
//!
//! A submission uses it only if that `#include` is its first line of code, so the compiler sees
//! the same declarations either way.

use std::cell::{Cell, OnceCell};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::language::Language;
use super::source_file::parse_include;
use super::sources::Sources;
use super::tokens::skip_comments;
use super::toolchain::Toolchain;
use crate::run::process::{MAX_DIRECTORY_BYTES, Termination};
use crate::run::temporary;

const HEADER: &str = "bits/stdc++.h";

/// Precompiling takes about as long as this many compilations save. Meanwhile, the other jobs
/// compile without it.
const BREAK_EVEN_SUBMISSIONS_PER_JOB: usize = 3;

pub(super) struct PrecompiledHeader {
    /// Whether it is worth building, and no job has started to.
    is_pending: Cell<bool>,
    /// Its directory, and the file to pass with `-include`.
    built: OnceCell<(TempDir, PathBuf)>,
}

impl PrecompiledHeader {
    pub(super) fn new<'a>(
        submissions: impl Iterator<Item = &'a Sources>,
        job_count: usize,
    ) -> Self {
        let eligible_submission_count =
            submissions.filter(|sources| can_use_header(sources)).count();
        let exceeds_break_even =
            eligible_submission_count > BREAK_EVEN_SUBMISSIONS_PER_JOB.saturating_mul(job_count);
        Self { is_pending: Cell::new(exceeds_break_even), built: OnceCell::new() }
    }

    /// The header for `sources`, in the first dialect. The first job that can use it builds it, and
    /// the others get `None` until it is ready.
    pub(super) async fn find_or_build(
        &self,
        sources: &Sources,
        toolchain: &Toolchain,
    ) -> Option<&Path> {
        if !can_use_header(sources) {
            return None;
        }
        // After a failure, every submission compiles without it.
        if self.is_pending.replace(false)
            && let Ok(built) = build(toolchain).await
        {
            self.built.get_or_init(|| built);
        }
        self.built.get().map(|(_, header)| header.as_path())
    }
}

fn can_use_header(sources: &Sources) -> bool {
    sources.language == Language::Cpp
        && sources.files.iter().all(|file| !file.path.ends_with(HEADER))
        && sources.list_compilation_units().iter().all(|file| starts_with_header(&file.text))
}

fn starts_with_header(source: &str) -> bool {
    let code = skip_comments(source);
    // A backslash would extend a comment to the next line.
    let has_continuation =
        source[..source.len() - code.len()].lines().any(|line| line.trim_end().ends_with('\\'));
    !has_continuation && parse_include(code) == Some(HEADER)
}

async fn build(toolchain: &Toolchain) -> Result<(TempDir, PathBuf)> {
    // It is about half this size, and must leave space for the submissions.
    temporary::check_free_space(MAX_DIRECTORY_BYTES)?;
    let directory = temporary::create_directory()?;
    let header = directory.path().join("precompiled.h");
    fs::write(&header, format!("#include <{HEADER}>\n"))?;
    let arguments =
        ["-c", "-o", "precompiled.h.gch", "-x", "c++-header", "precompiled.h", "-x", "none"];
    let command =
        toolchain.build_compile_command(toolchain.dialects()[0], &arguments.map(OsString::from));
    let execution = toolchain.execute(&command, directory.path(), None).await?;
    ensure!(execution.termination == Termination::SUCCESS, "cannot precompile <{HEADER}>");
    Ok((directory, header))
}

#[cfg(test)]
mod tests {
    use super::starts_with_header;

    #[test]
    fn header_is_usable_only_as_first_line_of_code() {
        for (source, expected) in [
            ("#include <bits/stdc++.h>\n", true),
            ("// UVa\r\n/* 10051\n*/\n # include<bits/stdc++.h> // all\r\n", true),
            ("#include \"bits/stdc++.h\"", true),
            ("#define _GLIBCXX_DEBUG\n#include <bits/stdc++.h>\n", false),
            ("#pragma GCC optimize(\"O3\")\n#include <bits/stdc++.h>\n", false),
            ("// #include <bits/stdc++.h>\n", false),
            ("// C:\\\n#include <bits/stdc++.h>\n", false),
            ("#include <cstdio>\n", false),
        ] {
            assert_eq!(starts_with_header(source), expected, "{source}");
        }
    }
}
