//! Runs an app that asks on stdin, again and again, and notes each line that its user types as a visit.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc::error::TryRecvError;

use super::app::App;
use super::keyboard;
use super::learn::{Lessons, learn};
use super::recording::{RUN, Tape, Visit};
use crate::support::console::{Aside, aside};
use crate::support::{limits, text};

const GLANCE: Duration = Duration::from_millis(50);
/// An app that has been silent for this long in the middle of a line waits for input.
const AT_PROMPT: Duration = Duration::from_millis(300);
/// The same after a whole line, if that looks like a question or someone is there to judge.
const AFTER_LINE: Duration = Duration::from_millis(1500);

/// What the app has printed since the last line was typed.
struct Screen<'a> {
    tape: &'a Tape,
    text: String,
    /// How much of it the user has been shown.
    shown: usize,
    changed: Instant,
}

/// Ends when all that is wanted has been seen, or no more is typed.
pub async fn record(app: &mut App<'_>, tape: &Tape) -> Result<()> {
    while run(app, tape).await? {
        let wanted = learn(&tape.open(), &Lessons::default()).map(|project| project.wanted);
        match wanted {
            Ok(None) => break,
            Ok(Some(next)) | Err(next) => {
                aside(text::line(&format!("So far, {next}. The app starts again, until you press Ctrl-C.")))
            }
        }
    }
    Ok(())
}

/// Says whether the user typed something, and may go on.
async fn run(app: &mut App<'_>, tape: &Tape) -> Result<bool> {
    let (mut group, mut input, mut output) = app.run_script()?;
    let mut screen = Screen { tape, text: String::new(), shown: 0, changed: Instant::now() };
    screen.begin(RUN.to_owned(), String::new(), "");
    let (mut has_typed, mut bytes) = (false, [0; 8192]);
    loop {
        match tokio::time::timeout(GLANCE, output.read(&mut bytes)).await {
            Ok(Ok(0) | Err(_)) => break,
            Ok(Ok(count)) => screen.add(&bytes[..count]),
            Err(_) if !screen.is_prompt() => {}
            Err(_) => {
                screen.show(screen.text.len());
                match keyboard::take() {
                    Ok(line) => {
                        // An app that has just ended is seen at the next read.
                        let _ = input.write_all(format!("{line}\n").as_bytes()).await;
                        screen.answer(&line);
                        has_typed = true;
                    }
                    Err(TryRecvError::Empty) => {}
                    Err(TryRecvError::Disconnected) if screen.text.ends_with('\n') => {}
                    Err(TryRecvError::Disconnected) => {
                        aside("");
                        return Ok(group.end().await.map(|_| false)?);
                    }
                }
            }
        }
    }
    screen.show(screen.text.len());
    let status = group.wait().await?;
    group.end().await?;
    screen.end(if status.success() { 200 } else { 500 });
    Ok(has_typed)
}

impl Screen<'_> {
    fn begin(&mut self, target: String, prompt: String, line: &str) {
        let mut recording = self.tape.open();
        let (began, body) = (recording.tick(), json!({"line": line}).to_string().into());
        let headers = [("prompt".to_owned(), prompt)].into();
        recording.visits.push(Visit {
            began,
            method: "POST".to_owned(),
            target,
            headers,
            body,
            status: 200,
            ..Visit::default()
        });
        (self.text, self.shown, self.changed) = (String::new(), 0, Instant::now());
    }

    fn end(&self, status: u16) {
        let mut recording = self.tape.open();
        let ended = Some(recording.tick());
        recording.visits.last_mut().into_iter().for_each(|visit| (visit.ended, visit.status) = (ended, status));
    }

    fn answer(&mut self, line: &str) {
        let prompt = self.text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default().trim().to_owned();
        if !keyboard::is_attended() {
            aside("");
        }
        self.end(200);
        let kind = text::fingerprint(prompt.replace(|c: char| c.is_ascii_digit(), ""));
        self.begin(format!("/{}", kind.replace(|c: char| c.is_ascii_digit(), "x")), prompt, line);
    }

    fn add(&mut self, bytes: &[u8]) {
        if self.text.len() < limits::REQUEST_BODY {
            self.text += &anstream::adapter::strip_str(&String::from_utf8_lossy(bytes)).to_string();
        }
        self.changed = Instant::now();
        self.show(self.text.rfind('\n').map_or(0, |end| end + 1));
        self.tape.open().visits.last_mut().into_iter().for_each(|visit| visit.reply = json!({"output": self.text}));
    }

    fn show(&mut self, end: usize) {
        for line in self.text[self.shown.min(end)..end].split_inclusive('\n') {
            let (words, ending) = (line.trim_end_matches(['\r', '\n']), if line.ends_with('\n') { "\n" } else { "" });
            let _ = Aside.write_all(format!("  | {}{ending}", text::line(words)).as_bytes());
            self.tape.open().note(words);
        }
        self.shown = self.shown.max(end);
    }

    fn is_prompt(&self) -> bool {
        let is_question = self.text.trim_end().ends_with(['?', ':', '>', ']', ')']);
        match self.text.ends_with('\n') {
            _ if self.text.trim().is_empty() => false,
            true => self.changed.elapsed() > AFTER_LINE && (is_question || keyboard::is_attended()),
            false => self.changed.elapsed() > AT_PROMPT,
        }
    }
}
