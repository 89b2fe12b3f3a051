//! Token files and PEM files, which the server and the client both read.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytes;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};

use crate::pem;

/// Far more than any CA bundle. It keeps a path such as `/dev/zero` from filling memory.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot use {path:?}: {cause}")]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it, and a hint if there is one.
    pub cause: String,
}

impl FileError {
    /// An error in the file at `path`.
    pub fn new(path: &Path, cause: impl ToString) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// The text of a credential file. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, PartialEq, Eq)]
pub struct CredentialFile {
    path: PathBuf,
    text: String,
}

/// One line of a token file.
pub struct Token {
    /// The bearer token that clients send.
    pub secret: String,
    /// Its name in the logs: the rest of its line, or else `line N`.
    pub name: String,
}

impl CredentialFile {
    /// Reads a UTF-8 file, or a UTF-16 one with a byte-order mark.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let text = File::open(path)
            .and_then(|file| io::read_to_string(DecodeReaderBytes::new(file.take(MAX_FILE_BYTES))))
            .map_err(|error| match error.kind() {
                io::ErrorKind::InvalidData => FileError::new(path, "it is not a text file"),
                _ => FileError::new(path, error),
            })?;
        Ok(Self { path: path.to_owned(), text: pem::remove_byte_order_marks(&text) })
    }

    /// The file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The contents.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// An error in this file.
    pub fn create_error(&self, cause: impl ToString) -> FileError {
        FileError::new(&self.path, cause)
    }

    /// The tokens of a token file: one or more, each on its own line with an optional name.
    pub fn parse_tokens(&self) -> Result<Vec<Token>, FileError> {
        self.parse_token_lines().into_iter().collect()
    }

    /// The token or the error on each line that is not blank or a comment. There is at least one.
    pub fn parse_token_lines(&self) -> Vec<Result<Token, FileError>> {
        let lines = (1..).zip(self.text.lines().flat_map(|line| line.split('\r')).map(str::trim));
        let tokens: Vec<_> = lines
            .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
            .map(|(number, line)| {
                parse_token(number, line).map_err(|cause| self.create_error(cause))
            })
            .collect();
        if tokens.is_empty() {
            return vec![Err(
                self.create_error("it holds no token; a line that starts with # is a comment")
            )];
        }
        tokens
    }

    /// The certificates of a PEM file, of which there is at least one.
    pub fn parse_certificates(&self) -> Result<Vec<CertificateDer<'static>>, FileError> {
        pem::parse_certificates(self.text.as_bytes()).map_err(|error| self.create_error(error))
    }

    /// The private key of a PEM file.
    pub fn parse_private_key(&self) -> Result<PrivateKeyDer<'static>, FileError> {
        pem::parse_private_key(self.text.as_bytes()).map_err(|error| self.create_error(error))
    }
}

fn parse_token(line_number: usize, line: &str) -> Result<Token, String> {
    let (secret, name) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    // A name is logged, so a secret must never be parsed as one.
    let resembles_secret =
        |word: &str| word.len() >= 20 && word.contains(|c: char| c.is_ascii_digit());
    if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        Err(format!("the token on line {line_number} is not printable ASCII"))
    } else if secret.eq_ignore_ascii_case("bearer") && !name.is_empty() {
        Err(format!("remove the word `Bearer` from line {line_number}"))
    } else if name.split_whitespace().any(resembles_secret) {
        Err(format!(
            "the name on line {line_number} looks like a token; \
             start each token on its own line, and put its name after it"
        ))
    } else {
        let name =
            if name.is_empty() { format!("line {line_number}") } else { name.trim().to_owned() };
        Ok(Token { secret: secret.to_owned(), name })
    }
}
