//! Standard output and standard error. On standard output, only a broken pipe is ignored, because
//! any other error means lost output.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use indicatif::ProgressBar;

#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output: {0}")]
struct WriteError(io::Error);

pub(crate) struct Stdout {
    stream: Box<dyn Write + Send>,
    /// A progress bar on the same terminal, which must be hidden during each write.
    progress: Option<ProgressBar>,
}

impl Stdout {
    /// For text without styles.
    pub(crate) fn plain() -> io::Result<Self> {
        Self::new(ColorChoice::AlwaysAnsi)
    }

    /// For text whose styles are removed unless [`supports_color`] is true.
    pub(crate) fn styled() -> io::Result<Self> {
        Self::new(ColorChoice::Auto)
    }

    fn new(colors: ColorChoice) -> io::Result<Self> {
        // The standard library's handle reports success if the descriptor is not open for writing.
        let raw = cfg_select! {
            unix => std::fs::File::from(
                std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().map_err(wrap_error)?,
            ),
            _ => io::stdout(),
        };
        Ok(Self { stream: Box::new(AutoStream::new(raw, colors)), progress: None })
    }

    pub(crate) fn with_progress_bar(self, progress: &ProgressBar) -> Self {
        Self { progress: io::stdout().is_terminal().then(|| progress.clone()), ..self }
    }
}

impl Write for Stdout {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let mut write = || self.stream.write_all(text).and_then(|()| self.stream.flush());
        let written = match &self.progress {
            Some(progress) => progress.suspend(write),
            None => write(),
        };
        written.map(|()| text.len()).map_err(wrap_error)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether standard output is a terminal with colors, or the environment forces them.
pub(crate) fn supports_color() -> bool {
    AutoStream::choice(&io::stdout()) != ColorChoice::Never
}

fn wrap_error(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), WriteError(error))
}

/// Whether `error` only means that the reader of standard output has stopped reading.
pub(crate) fn is_closed_stdout(error: &anyhow::Error) -> bool {
    let inner = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    let write_error = inner.and_then(|inner| inner.downcast_ref::<WriteError>());
    write_error.is_some_and(|WriteError(error)| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes a line to standard error. If that fails, there is nowhere left to report it.
pub(crate) fn print_stderr(message: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Writes a result to standard output, or else to standard error. The exit code also carries the
/// result, so a failed write must not change it.
pub(crate) fn print_result(result: impl Display) {
    match Stdout::plain().and_then(|mut stdout| stdout.write_all(format!("{result}\n").as_bytes()))
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            print_stderr(format_args!("{error}\n{result}"))
        }
        _ => {}
    }
}
