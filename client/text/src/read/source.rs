//! A file or standard input, and its decoding into UTF-8.

use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::display::escape_for_terminal;

/// A short file is read in small chunks, because touching new memory takes longer than a read.
const SHORT_FILE_BYTES: u64 = 256 << 10;
const SHORT_CHUNK_BYTES: usize = 16 << 10;

/// A stream of bytes.
pub type BoxedReader = Box<dyn Read + Send>;

/// Bytes to read, and what to call them in a message.
pub struct Source {
    /// The name, ready to print.
    pub name: String,
    /// Whether the input is a terminal.
    pub is_interactive: bool,
    /// The number of bytes, if it is known.
    pub size: Option<u64>,
    /// The bytes as they are stored.
    pub bytes: BoxedReader,
}

impl Source {
    /// The file at `path`, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::open_stdin().context("cannot read standard input");
        }
        let name = escape_for_terminal(&path.to_string_lossy());
        ensure!(!path.is_dir(), "cannot open {name}: it is a directory");
        let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
        Ok(Self::from_file(name, file))
    }

    #[cfg(unix)]
    fn open_stdin() -> io::Result<Self> {
        let file = File::from(std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()?);
        // A larger pipe means fewer and larger reads. This fails harmlessly on anything else.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&file, 1 << 20);
        Ok(Self::from_file("<stdin>".to_owned(), file))
    }

    #[cfg(not(unix))]
    fn open_stdin() -> io::Result<Self> {
        let name = "<stdin>".to_owned();
        let stdin = io::stdin();
        Ok(Self { name, is_interactive: stdin.is_terminal(), size: None, bytes: Box::new(stdin) })
    }

    fn from_file(name: String, file: File) -> Self {
        let size = file.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
        Self { name, is_interactive: file.is_terminal(), size, bytes: Box::new(file) }
    }

    /// Bytes that are already in memory.
    pub fn in_memory(name: &str, bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        let size = Some(bytes.as_ref().len() as u64);
        Self {
            name: name.to_owned(),
            is_interactive: false,
            size,
            bytes: Box::new(Cursor::new(bytes)),
        }
    }

    /// Whether it is a file so short that starting threads would only slow it down.
    pub fn is_short(&self) -> bool {
        self.size.is_some_and(|size| size <= SHORT_FILE_BYTES)
    }

    /// How much to read at a time.
    pub fn select_chunk_bytes(&self, default_bytes: usize) -> usize {
        if self.is_short() { SHORT_CHUNK_BYTES } else { default_bytes }
    }

    /// The bytes, converted to UTF-8 if a byte-order mark gives another encoding.
    pub fn into_utf8_reader(self) -> BoxedReader {
        // The decoder waits for three bytes, and `0` with Enter is only two.
        if self.is_interactive {
            return self.bytes;
        }
        Box::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.bytes),
        )
    }
}
