//! The line on a terminal that says what a run is waiting for.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle, TermLike};

use super::console::{self, Stream};

const TICK: Duration = Duration::from_millis(100);
const MOST_DRAWS_A_SECOND: u8 = 20;
/// A longer message is cut. So is this much on a narrower terminal, since wrapping is turned off.
const COLUMNS: u16 = 100;

/// `None` unless a person is watching.
pub(super) fn spinner() -> Option<ProgressBar> {
    if !io::stdout().is_terminal() || ProgressDrawTarget::stderr().is_hidden() {
        return None;
    }
    let target = ProgressDrawTarget::term_like_with_hz(Box::new(Console), MOST_DRAWS_A_SECOND);
    let style = ProgressStyle::with_template("  {spinner} {elapsed:.dim} {wide_msg:.dim}");
    let spinner = ProgressBar::with_draw_target(None, target)
        .with_style(style.expect("the template is valid"));
    spinner.enable_steady_tick(TICK);
    Some(spinner)
}

/// Draws through the console's queue, so that the spinner keeps its place among the printed lines, and
/// a terminal that is paused holds up no run.
#[derive(Debug)]
struct Console;

impl Console {
    fn send(text: impl Into<Vec<u8>>) -> io::Result<()> {
        console::write(Stream::Stderr, text);
        Ok(())
    }

    fn move_cursor(cells: usize, direction: char) -> io::Result<()> {
        // A terminal takes a count of 0 for 1.
        if cells == 0 {
            return Ok(());
        }
        Self::send(format!("\x1b[{cells}{direction}"))
    }
}

impl TermLike for Console {
    fn width(&self) -> u16 {
        COLUMNS
    }

    fn move_cursor_up(&self, lines: usize) -> io::Result<()> {
        Self::move_cursor(lines, 'A')
    }

    fn move_cursor_down(&self, lines: usize) -> io::Result<()> {
        Self::move_cursor(lines, 'B')
    }

    fn move_cursor_right(&self, columns: usize) -> io::Result<()> {
        Self::move_cursor(columns, 'C')
    }

    fn move_cursor_left(&self, columns: usize) -> io::Result<()> {
        Self::move_cursor(columns, 'D')
    }

    fn write_line(&self, line: &str) -> io::Result<()> {
        self.write_str(line)?;
        Self::send("\n")
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        const WRAPPING_OFF: &str = "\x1b[?7l";
        const WRAPPING_ON: &str = "\x1b[?7h";
        Self::send([WRAPPING_OFF, text, WRAPPING_ON].concat())
    }

    fn clear_line(&self) -> io::Result<()> {
        Self::send("\r\x1b[2K")
    }

    fn flush(&self) -> io::Result<()> {
        Ok(())
    }
}
