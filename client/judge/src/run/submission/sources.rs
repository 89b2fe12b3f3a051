//! Reads the files of a submission: one source with the headers that it includes, or a directory.
//!
//! This runs outside the sandbox, and a compiler's messages quote what it reads. So neither an
//! `#include` line nor a symbolic link may lead it to a file that is not the submission's own.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use walkdir::WalkDir;

use super::java::find_declarations;
use super::language::{Language, is_header};
use super::source_file::SourceFile;
use crate::run::escape::escape_name;
use crate::run::test_result::SubmissionError::{self, CannotRun, CompileError};

/// The total size of a submission's sources and headers.
const MAX_SOURCE_BYTES: u64 = 4 << 20;

/// A message lists this many files.
const MAX_LISTED_FILES: usize = 8;

/// The files of one program.
pub(super) struct Sources {
    pub(super) language: Language,
    /// At least one source, and any headers.
    pub(super) files: Vec<SourceFile>,
}

impl Sources {
    /// Whether `path` is a source file or a directory.
    pub(super) fn is_source_path(path: &Path) -> bool {
        path.is_dir() || path.is_file() && Language::from_path(path).is_some()
    }

    pub(super) fn read(path: &Path) -> Result<Self, SubmissionError> {
        let sources = match Language::from_path(path).filter(|_| !path.is_dir()) {
            Some(language) => Self::read_file(path, language)?,
            None => Self::read_directory(path)?,
        };
        if sources.source_files().all(|file| file.text.trim().is_empty()) {
            return Err(CompileError("the file is empty".to_owned()));
        }
        Ok(sources)
    }

    fn read_file(path: &Path, language: Language) -> Result<Self, SubmissionError> {
        if path.canonicalize().is_ok_and(|target| Language::from_path(&target).is_none()) {
            return Err(CannotRun("it is a symbolic link to a file that is not a source".into()));
        }
        let mut reader = FileReader::new(&Path::new(".").join(path.with_file_name("")))?;
        reader.read(path.file_name().unwrap_or_default().into())?;
        if language.has_preprocessor() {
            // The other files beside a single source may be the teacher's, or other students'.
            reader.read_included_files(is_header)?;
        }
        Ok(Self { language, files: reader.files })
    }

    fn read_directory(directory: &Path) -> Result<Self, SubmissionError> {
        let paths =
            list_files(directory).map_err(|error| describe_read_error(directory, &error))?;
        let language = select_language(&paths)?;
        let mut reader = FileReader::new(directory)?;
        for path in &paths {
            if Language::from_path(path).is_some() || language.has_preprocessor() && is_header(path)
            {
                reader.read(path.clone())?;
            }
        }
        if language.has_preprocessor() {
            let own_paths: BTreeSet<_> = paths.iter().map(PathBuf::as_path).collect();
            reader.read_included_files(|path| own_paths.contains(path))?;
        }
        Ok(Self { language, files: reader.files })
    }

    /// The files that are not headers.
    pub(super) fn source_files(&self) -> impl Iterator<Item = &SourceFile> + Clone {
        self.files.iter().filter(|file| file.language().is_some())
    }

    /// The sources to compile. A C or C++ source that another file includes is part of that file.
    pub(super) fn list_compilation_units(&self) -> Vec<&SourceFile> {
        let includes = self.files.iter().flat_map(SourceFile::iter_includes);
        let included: BTreeSet<_> = includes.map(|name| Path::new(name).file_name()).collect();
        let is_included = |file: &SourceFile| {
            self.language.has_preprocessor() && included.contains(&file.path.file_name())
        };
        let units: Vec<_> = self.source_files().filter(|file| !is_included(file)).collect();
        if units.is_empty() { self.source_files().collect() } else { units }
    }

    /// The source in which the program starts. It fails if there are several candidates.
    ///
    /// For C and C++, a failure is only a diagnosis, because `#if` may disable a `main` function.
    pub(super) fn find_entry_point(&self) -> Result<&SourceFile, SubmissionError> {
        let units = self.list_compilation_units();
        let mut candidates = units.clone();
        match self.language {
            Language::C | Language::Cpp => candidates.retain(|file| file.defines_main()),
            Language::Java => {
                let main_kind = |file: &SourceFile| find_declarations(&file.text).main_kind;
                let best_kind = units.iter().filter_map(|file| main_kind(file)).max();
                candidates.retain(|file| best_kind.is_some() && main_kind(file) == best_kind);
            }
            Language::Python => candidates.retain(|file| file.path.ends_with("main.py")),
        }
        let (reason, files) = match (&units[..], &candidates[..]) {
            ([file], _) | (_, [file]) => return Ok(file),
            (_, []) if self.language == Language::Python => {
                ("several Python files; rename the entry point to main.py", units)
            }
            (_, []) => ("no main function in any source", units),
            _ => ("several programs", candidates),
        };
        Err(CannotRun(format!("{reason}: {}", join_names(files.iter().map(|file| &file.path)))))
    }

    /// Names the first file that is not in Unicode, and the encoding that was assumed.
    pub(super) fn describe_legacy_encoding(&self) -> Option<String> {
        self.files.iter().find_map(|file| {
            let (name, encoding) = (escape_name(&file.path), file.legacy_encoding?.name());
            Some(format!("{name} is not in UTF-8, and its encoding was detected as {encoding}"))
        })
    }
}

/// Reads files under one directory, up to [`MAX_SOURCE_BYTES`] in total.
struct FileReader {
    /// A canonical path.
    root: PathBuf,
    files: Vec<SourceFile>,
    remaining_bytes: u64,
}

impl FileReader {
    fn new(directory: &Path) -> Result<Self, SubmissionError> {
        let root =
            directory.canonicalize().map_err(|error| describe_read_error(directory, &error))?;
        Ok(Self { root, files: Vec::new(), remaining_bytes: MAX_SOURCE_BYTES })
    }

    fn read(&mut self, path: PathBuf) -> Result<(), SubmissionError> {
        let mut bytes = Vec::new();
        File::open(self.root.join(&path))
            .and_then(|file| file.take(self.remaining_bytes + 1).read_to_end(&mut bytes))
            .map_err(|error| describe_read_error(&path, &error))?;
        self.remaining_bytes =
            self.remaining_bytes.checked_sub(bytes.len() as u64).ok_or_else(|| {
                let (limit, name) = (ByteSize(MAX_SOURCE_BYTES), escape_name(&path));
                CompileError(format!("the source code is over {limit}, including {name}"))
            })?;
        self.files.push(SourceFile::decode(path, bytes));
        Ok(())
    }

    /// Reads the files under the root that are included, directly or not, and that `is_allowed`
    /// accepts.
    fn read_included_files(
        &mut self,
        is_allowed: impl Fn(&Path) -> bool,
    ) -> Result<(), SubmissionError> {
        let mut seen_paths: BTreeSet<_> = self.files.iter().map(|file| file.path.clone()).collect();
        let mut index = 0;
        while let Some(file) = self.files.get(index) {
            let candidates =
                file.iter_includes().flat_map(|name| [file.path.with_file_name(name), name.into()]);
            let paths: Vec<_> = candidates.filter_map(|path| self.resolve_file(&path)).collect();
            for path in paths {
                if is_allowed(&path) && seen_paths.insert(path.clone()) {
                    self.read(path)?;
                }
            }
            index += 1;
        }
        Ok(())
    }

    /// The path of a regular file relative to the root, without symbolic links.
    fn resolve_file(&self, path: &Path) -> Option<PathBuf> {
        let target = self.root.join(path).canonicalize().ok()?;
        let relative = target.strip_prefix(&self.root).ok()?;
        target.is_file().then(|| relative.to_owned())
    }
}

/// The relative paths of the regular files under `directory`, except hidden and generated ones, in
/// order.
fn list_files(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = WalkDir::new(directory).min_depth(1).sort_by_file_name().into_iter();
    let mut paths = Vec::new();
    for entry in entries.filter_entry(|entry| !entry.is_hidden() && !is_generated(entry.path())) {
        let entry = entry?;
        if entry.file_type().is_file() {
            paths.push(entry.relative_path().to_owned());
        }
    }
    Ok(paths)
}

/// Whether `path` is macOS's archive metadata, CMake's test programs or a Python virtual environment.
fn is_generated(path: &Path) -> bool {
    path.ends_with("__MACOSX") || path.ends_with("CMakeFiles") || path.join("pyvenv.cfg").exists()
}

/// The one language of the sources among `paths`.
fn select_language(paths: &[PathBuf]) -> Result<Language, SubmissionError> {
    let sources = paths.iter().filter(|path| Language::from_path(path).is_some());
    let languages: BTreeSet<_> =
        paths.iter().filter_map(|path| Language::from_path(path)).collect();
    Err(CannotRun(match Vec::from_iter(languages)[..] {
        [language] => return Ok(language),
        [] if paths.is_empty() => "no source: the directory is empty".to_owned(),
        [] => format!("no C, C++, Java or Python source, only: {}", join_names(paths.iter())),
        ref languages => {
            let list = |&language: &Language| {
                let files =
                    sources.clone().filter(|path| Language::from_path(path) == Some(language));
                format!("{} ({})", language.name(), join_names(files))
            };
            format!(
                "several languages: {}",
                languages.iter().map(list).collect::<Vec<_>>().join(", ")
            )
        }
    }))
}

fn join_names<'a>(mut paths: impl Iterator<Item = &'a PathBuf>) -> String {
    let names: Vec<_> = paths.by_ref().take(MAX_LISTED_FILES).map(escape_name).collect();
    match paths.count() {
        0 => names.join(", "),
        omitted_count => format!("{} and {omitted_count} more", names.join(", ")),
    }
}

fn describe_read_error(path: &Path, error: &io::Error) -> SubmissionError {
    CannotRun(escape_name(format!("cannot read {}: {error}", path.display())))
}
