//! The lines that the user types. One reader serves the recorder's questions and a terminal app's prompts.

use std::io::{self, IsTerminal};
use std::sync::LazyLock;

use tokio::sync::mpsc::error::TryRecvError;
use tokio::sync::{Mutex, mpsc};

use crate::support::console::{STRONG, aside, paint};
use crate::support::text;

/// Stdin is not touched before the first question. A thread of its own lets the program end while it waits.
static LINES: LazyLock<Mutex<mpsc::UnboundedReceiver<String>>> = LazyLock::new(|| {
    let (typed, lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| typed.send(line)));
    Mutex::new(lines)
});

/// Whether someone can be asked. A job in a shell's background would be stopped if it read.
pub fn is_attended() -> bool {
    // SAFETY: both calls only read a number from the kernel.
    io::stdin().is_terminal() && io::stderr().is_terminal() && unsafe { libc::tcgetpgrp(0) == libc::getpgrp() }
}

/// Asks until `read` takes the answer. Nothing if nobody is there, or the line is empty.
pub async fn ask<T>(question: &str, read: impl Fn(&str) -> Result<T, String>) -> Option<T> {
    let mut lines = is_attended().then(|| LINES.lock())?.await;
    // What was typed before the question was shown is no answer to it.
    while lines.try_recv().is_ok() {}
    loop {
        aside(paint(STRONG, text::line(question)));
        let line = lines.recv().await.filter(|line| !line.trim().is_empty())?;
        match read(line.trim()) {
            Ok(answer) => return Some(answer),
            Err(why) => aside(text::line(&format!("That will not do: {why}."))),
        }
    }
}

/// A line that is typed already, unless a question waits for it.
pub fn take() -> Result<String, TryRecvError> {
    LINES.try_lock().map_or(Err(TryRecvError::Empty), |mut lines| lines.try_recv())
}
