//! The typist: it runs an app that asks on stdin, and types at its prompts what the driver's requests say. It is one of
//! the app's processes, so a kill takes it too. The next one starts the app again, as its user would.

use std::collections::HashMap;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::process::{ExitCode, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

use crate::spec::adapter::Terminal;
use crate::support::limits;
use crate::support::value::{self, Object};
use crate::world::{Answer, Reply, Request, serve_http};

const PAUSED: &str = "paused";
const FAILED: &str = "failed";

struct Typist {
    terminal: Terminal,
    command: Vec<String>,
    /// By the path of their requests, which names the job.
    runs: Mutex<HashMap<String, Arc<Mutex<Run>>>>,
}

#[derive(Deserialize)]
struct Order {
    prompt: String,
    /// Those of the model's call.
    args: Object,
    /// Which review is decided, and whether it is approved. Those before it were.
    decision: Option<(usize, bool)>,
}

struct Run {
    child: Child,
    output: Receiver,
    /// What the app has printed since the last line was typed.
    screen: Vec<u8>,
    /// The prompts that are answered, by their place among all.
    answered: Vec<usize>,
}

/// `words` are the `[terminal]` table as JSON, and then the app's command.
pub async fn serve(words: &[String]) -> Result<ExitCode> {
    let (table, command) =
        words.split_first().filter(|(_, command)| !command.is_empty()).context("there is no command")?;
    let typist =
        Arc::new(Typist { terminal: serde_json::from_str(table)?, command: command.to_vec(), runs: Mutex::default() });
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, std::env::var("PORT")?.parse()?)).await?;
    loop {
        let ((stream, _), typist) = (listener.accept().await?, typist.clone());
        tokio::spawn(async move {
            let answer = |request| async {
                let reply = typist.obey(request).await.unwrap_or_else(|error| Reply::error(400, &format!("{error:#}")));
                Some(Answer::Whole(reply))
            };
            serve_http(stream, answer).await
        });
    }
}

impl Typist {
    async fn obey(&self, request: Request) -> Result<Reply> {
        let Order { prompt, args, decision } = serde_json::from_slice(&request.body.unwrap_or_default())?;
        let start = self.terminal.start.iter().map(|entry| (&*entry.at, Some(entry.line.replace("{prompt}", &prompt))));
        let reviews = self.terminal.reviews.iter().enumerate().map(|(index, review)| match decision {
            Some((decided, false)) if decided == index => (&*review.at, review.decline.clone()),
            Some((decided, _)) if decided >= index => (&*review.at, Some(review.approve.clone())),
            _ => (&*review.at, None),
        });
        let prompts = Vec::from_iter(start.chain(reviews));
        let run = {
            let (mut runs, job) = (self.runs.lock().await, request.uri.path());
            if !runs.contains_key(job) {
                runs.insert(job.to_owned(), Arc::new(Mutex::new(self.start()?)));
            }
            runs[job].clone()
        };
        let mut run = run.lock().await;
        let status = self.answer_prompts(&mut run, &prompts).await?;
        // The user has yet to give this answer, and starts the app again.
        if status == FAILED && decision.is_some_and(|(at, _)| !run.answered.contains(&(self.terminal.start.len() + at)))
        {
            self.runs.lock().await.remove(request.uri.path());
            return Ok(Reply::error(503, "the app failed before it asked for the decision"));
        }
        // A screen has no fields, so the review counts as seen only if it has every argument as it is.
        let screen = String::from_utf8_lossy(&run.screen);
        let is_shown = status == PAUSED && args.values().all(|arg| screen.contains(&value::text(arg)));
        Ok(Reply::json(200, &json!({"status": status, "shown": Vec::from_iter(is_shown.then_some(args))})))
    }

    fn start(&self) -> Result<Run> {
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).env("PYTHONUNBUFFERED", "1");
        let child = command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn();
        let child = child.with_context(|| format!("cannot start `{}`", self.command.join(" ")))?;
        Ok(Run { child, output: Receiver::from_owned_fd(reader.into())?, screen: Vec::new(), answered: Vec::new() })
    }

    /// Types until a prompt has no line, or the job is over. Gives the word for how it stands.
    async fn answer_prompts(&self, run: &mut Run, prompts: &[(&str, Option<String>)]) -> Result<String> {
        let mut bytes = [0; 8192];
        loop {
            let screen = anstream::adapter::strip_str(&String::from_utf8_lossy(&run.screen)).to_string();
            let shown = prompts.iter().enumerate().filter(|(_, (at, _))| screen.contains(at));
            match shown.min_by_key(|(index, _)| run.answered.contains(index)) {
                Some((index, (_, Some(line)))) if !run.answered.contains(&index) => {
                    let input = run.child.stdin.as_mut().context("the app has no input")?;
                    // An app that has just ended is seen at the next read.
                    let _ = input.write_all(format!("{line}\n").as_bytes()).await;
                    let _ = writeln!(io::stdout(), "{line}");
                    run.answered.push(index);
                    run.screen.clear();
                    continue;
                }
                // The app asks for the next request, so it is done with this one.
                Some((index, (at, _))) if index < self.terminal.start.len() => {
                    let before = &screen[..screen.rfind(at).unwrap_or_default()];
                    return Ok(self.word(&before[..before.rfind('\n').unwrap_or_default()], true));
                }
                Some(_) => return Ok(PAUSED.to_owned()),
                None => {}
            }
            let count = run.output.read(&mut bytes).await?;
            if count == 0 {
                return Ok(self.word(&screen, run.child.wait().await?.success()));
            }
            let _ = io::stdout().write_all(&bytes[..count]).and_then(|()| io::stdout().flush());
            run.screen.extend(&bytes[..count]);
            run.screen.drain(..run.screen.len().saturating_sub(limits::REQUEST_BODY));
        }
    }

    /// The one of `words` that the app printed last, or else its last line.
    fn word(&self, screen: &str, has_succeeded: bool) -> String {
        let printed = self
            .terminal
            .words
            .keys()
            .filter_map(|word| Some(((screen.rfind(word)? + word.len(), word.len()), &**word)));
        let last = screen.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or("ended");
        printed.max().map_or(if has_succeeded { last } else { FAILED }, |(_, word)| word).to_owned()
    }
}
