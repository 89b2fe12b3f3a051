//! The messages between the grader and a supervisor. Each starts with one line of JSON.
//!
//! Paths are `OsString`s, because serde rejects a `PathBuf` that is not UTF-8.

use std::ffi::OsString;
use std::io::{BufRead, Write};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::limits::{Limit, Limits, Usage};

/// A command, and the conditions under which it runs.
#[derive(Serialize, Deserialize)]
pub(in crate::run) struct Request {
    /// The executable and its arguments.
    pub(in crate::run) arguments: Vec<OsString>,
    /// The file for stdin. Without one, stdin is empty.
    pub(in crate::run) input: Option<OsString>,
    /// A temporary working directory, whose size is limited. Without one, the command runs in the
    /// grader's directory, and may write files of any size.
    pub(in crate::run) directory: Option<OsString>,
    /// With this, the command is confined: it reads only these paths and `input`, and writes only
    /// in `directory`.
    pub(in crate::run) readable_paths: Option<Vec<OsString>>,
    pub(in crate::run) limits: Limits,
    pub(in crate::run) output_limits: OutputLimits,
}

/// The number of bytes at which a command is killed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::run) struct OutputLimits {
    pub(in crate::run) stdout: usize,
    pub(in crate::run) stderr: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Response {
    Finished(Execution),
    /// The executable is missing or invalid.
    NotStarted {
        os_error: i32,
    },
    /// The machine cannot run the command under the requested conditions.
    Failed {
        message: String,
    },
}

/// What a command did.
#[derive(Serialize, Deserialize)]
pub(in crate::run) struct Execution {
    pub(in crate::run) termination: Termination,
    pub(in crate::run) usage: Usage,
    pub(in crate::run) has_read_input: bool,
    /// It follows the JSON as raw bytes.
    #[serde(skip)]
    pub(in crate::run) stdout: Vec<u8>,
    /// Only the end of it, if it is long.
    pub(in crate::run) stderr: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::run) enum Termination {
    ExitCode(i32),
    Signal(i32),
    LimitExceeded(Limit),
}

impl Termination {
    pub(in crate::run) const SUCCESS: Self = Self::ExitCode(0);
}

impl Request {
    pub(super) fn encode(&self) -> Result<Vec<u8>> {
        encode_line(self)
    }

    pub(super) fn read(reader: impl BufRead) -> Result<Self> {
        decode_line(reader)
    }
}

impl Response {
    pub(super) fn write(&self, mut writer: impl Write) -> Result<()> {
        writer.write_all(&encode_line(self)?)?;
        if let Self::Finished(execution) = self {
            writer.write_all(&execution.stdout)?;
        }
        Ok(writer.flush()?)
    }

    pub(super) fn decode(mut bytes: &[u8]) -> Result<Self> {
        let mut response = decode_line(&mut bytes)?;
        if let Self::Finished(execution) = &mut response {
            execution.stdout = bytes.to_vec();
        }
        Ok(response)
    }
}

fn encode_line(message: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

fn decode_line<T: serde::de::DeserializeOwned>(mut reader: impl BufRead) -> Result<T> {
    let mut line = String::new();
    reader.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
