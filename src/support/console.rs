//! Writing to the terminal. Colour is dropped for pipes and `NO_COLOR`, and a closed pipe never
//! stops a run or changes its exit code. Known credentials are masked.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{Mutex, OnceLock};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::support::{secrets, text};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBT: Style = AnsiColor::Yellow.on_default();
pub const FAINT: Style = Style::new().dimmed();
pub const STRONG: Style = Style::new().bold();

/// In `--help`, it stands over the flags that an app's owner has no use for.
pub const LAB_HEADING: &str = "Compare SDKs";

/// Foreign text must have been through [`crate::support::text::line`].
pub fn say(line: impl Display) {
    note(writeln!(anstream::stdout(), "{}", secrets::mask(&line.to_string())));
}

/// For stderr: progress, warnings and errors.
pub fn aside(line: impl Display) {
    let _ = writeln!(anstream::stderr(), "{}", secrets::mask(&line.to_string()));
}

/// Stderr, for a library that writes whole lines.
pub struct Aside;

impl Write for Aside {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let masked = secrets::known().mask_bytes(lines);
        io::stderr().write_all(&masked).map(|()| lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Says once that something may not be what its author meant. The message may hold foreign text.
pub fn warn(message: impl Display) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let message = text::line(&message.to_string());
    if SAID.lock().is_ok_and(|mut said| said.insert(message.clone())) {
        aside(format!("{}: {message}", paint(DOUBT, "warning")));
    }
}

pub fn json(value: &impl Serialize) {
    let mut out = io::BufWriter::new(io::stdout());
    let written = serde_json::to_writer_pretty(&mut out, value).map_err(io::Error::from);
    note(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()));
}

static LOST: OnceLock<io::Error> = OnceLock::new();

fn note(written: io::Result<()>) {
    if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        LOST.get_or_init(|| error);
    }
}

/// Why some of stdout did not reach a reader who wanted it.
pub fn lost() -> Option<&'static io::Error> {
    LOST.get()
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// A table whose first row is its head.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    tabled::builder::Builder::from_iter(rows).build().with(tabled::settings::Style::psql()).to_string()
}
