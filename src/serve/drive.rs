//! One job: start it or deliver its decisions, then watch it until it is at rest.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hyper::Method;

use super::app::{Answer, App, POLL, Verdict};
use super::status;
use crate::adapter::Request;
use crate::client::World;
use crate::protocol::{Account, Choice, Decision, Outcome, Task};
use crate::scenario::Job;
use crate::value;

/// In the state folder: the reply to `start`, which may hold the app's own id for the job.
const STARTED: &str = ".killpoint-started.json";

pub async fn job(app: &mut App<'_>, world: &mut World, job: &Job) -> Result<Account> {
    let server = app.server;
    let is_new_server = !app.scope.contains_key("job");
    app.scope.extend(value::object([("job", job.id.as_str().into()), ("prompt", job.prompt.as_str().into())]));
    name_proposal(app, job);
    let saved = PathBuf::from(value::text(&app.scope["state"])).join(STARTED);
    let mut answers = Vec::new();
    match std::fs::read(&saved).ok().and_then(|bytes| value::parse(&bytes).ok()) {
        Some(started) => drop(app.scope.insert("started".to_owned(), started)),
        None if job.task == Task::Start => {
            let answer = ask(app, "start", &server.start).await?;
            ensure!(answer.verdict != Verdict::Rejected, answer.story);
            if answer.verdict == Verdict::Done {
                std::fs::write(&saved, answer.body.to_string()).context("cannot write to the state folder")?;
                app.scope.insert("started".to_owned(), answer.body.clone());
            }
            answers.push(answer);
        }
        None => {}
    }
    if let Some(recover) = server.recover.as_ref().filter(|_| is_new_server && answers.is_empty()) {
        let answer = ask(app, "recover", recover).await?;
        ensure!(answer.verdict != Verdict::Rejected, answer.story);
        answers.push(answer);
    }
    let mut taken = Vec::new();
    for decision in &job.decisions {
        let answer = decide(app, decision).await?;
        taken.extend((answer.verdict == Verdict::Done).then_some(decision));
        answers.push(answer);
    }
    name_proposal(app, job);

    let account = watch(app, world, job, &taken).await.map_err(|error| {
        match answers.iter().find(|answer| answer.verdict != Verdict::Done) {
            Some(earlier) => error.context(earlier.story.clone()),
            None => error,
        }
    })?;
    // An app may answer 403 or 404 to a decision that it has dealt with. One that left no trace never arrived.
    match answers.iter().find(|answer| answer.verdict == Verdict::Rejected) {
        Some(rejected) if account.outcome == Outcome::Paused => {
            bail!("{}, and the job is still paused. If the app means that, list it under `refusals`", rejected.story)
        }
        _ => Ok(account),
    }
}

/// Outside a decision, `{tool}` and `{args}` are those of the script's first operation.
fn name_proposal(app: &mut App<'_>, job: &Job) {
    if let Some(call) = job.proposal.first() {
        app.scope.extend(value::object([("tool", call.tool.as_str().into()), ("args", call.args.clone().into())]));
    }
}

async fn decide(app: &mut App<'_>, decision: &Decision) -> Result<Answer> {
    app.scope.extend(value::object([
        ("decision", crate::text::name(decision.decision).into()),
        ("approved", decision.decision.allows().into()),
        ("operation", decision.operation.as_str().into()),
        ("tool", decision.tool.as_str().into()),
        ("args", decision.args.clone().into()),
        ("text", decision.text.clone().unwrap_or_default().into()),
    ]));
    app.scope.remove("call");
    app.scope.extend(decision.id.as_deref().map(|id| ("call".to_owned(), id.into())));
    match app.server.decline.as_ref().filter(|_| matches!(decision.decision, Choice::Decline | Choice::Respond)) {
        Some(decline) => ask(app, "decline", decline).await,
        None => ask(app, "decide", &app.server.decide).await,
    }
}

async fn ask(app: &App<'_>, name: &str, request: &Request) -> Result<Answer> {
    let answer = app.ask(name, request).await?;
    eprintln!("killpoint: {}", answer.story);
    Ok(answer)
}

/// `taken`: the decisions that the app accepted. It may act on them in the background.
async fn watch(app: &App<'_>, world: &mut World, job: &Job, taken: &[&Decision]) -> Result<Account> {
    let limit = app.server.finish_within.unwrap_or_default();
    let is_stale = |account: &Account| {
        let is_shown = |decision: &&Decision| account.pending.iter().any(|call| call.id == decision.id);
        account.outcome == Outcome::Paused
            && !taken.is_empty()
            && (account.pending.is_empty() || taken.iter().any(is_shown))
    };
    let mut waited = Duration::ZERO;
    loop {
        let began = Instant::now();
        let answer = app.ask("status", &app.server.status).await?;
        ensure!(answer.verdict == Verdict::Done, answer.story);
        match status::read(&app.server.outcome, &answer.body, job).context(answer.story)? {
            Some(account) if waited > limit.0 || !is_stale(&account) => return Ok(account),
            None if waited > limit.0 => {
                let reason = Some(format!("still running after {limit}"));
                return Ok(Account { reason, ..Account::of(Outcome::Busy) });
            }
            _ => tokio::time::sleep(POLL.max(waited / 10)).await,
        }
        waited += began.elapsed();
        // The world holds this while the worker is parked, and that time is not the app's.
        world.call(Method::GET, "/clock", None).await?;
    }
}
