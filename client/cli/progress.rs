//! Progress on standard error, for a long run on a terminal.

use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A run that ends sooner shows nothing.
const DISPLAY_DELAY: Duration = Duration::from_millis(700);

/// A bar in indicatif's `template`. The caller clears it.
pub(crate) fn create_progress_bar(template: &str, length: Option<u64>) -> Result<ProgressBar> {
    let bar = ProgressBar::with_draw_target(length, ProgressDrawTarget::hidden());
    if io::stderr().is_terminal() {
        bar.set_style(ProgressStyle::with_template(template)?);
        let weak_bar = bar.downgrade();
        thread::Builder::new().spawn(move || {
            thread::sleep(DISPLAY_DELAY);
            if let Some(bar) = weak_bar.upgrade().filter(|bar| !bar.is_finished()) {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
        })?;
    }
    Ok(bar)
}
