//! Runs the app between its user and a stand-in for the world, until the user is done.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::app::{self, App};
use super::learn::{Lessons, learn};
use super::prompter::Prompter;
use super::proxy::{self, AppAddress};
use super::recording::{AppRecording, Tape};
use super::stand_in::{self, StandIn, Vendors};
use super::{endpoints, terminal};
use crate::check::history::EventKind;
use crate::report::Identity;
use crate::run::ModelFlags;
use crate::run::{Fleet, Interrupt, Plan};
use crate::runtime::Startup;
use crate::sandbox::Sandbox;
use crate::support::console::{STRONG, aside, paint, warn};
use crate::support::value::Object;
use crate::support::{limits, secrets, text};
use crate::trial::{self, Caught, Movement, Setup, Traffic};
use crate::world::Answer;

/// How often the terminal is brought up to date.
const GLANCE: Duration = Duration::from_millis(400);

/// How long the app may go on after Ctrl-C, to finish a send in its background.
const GRACE: Duration = Duration::from_millis(900);

/// What the user has chosen for the model to do.
pub struct Cues {
    pub args: Option<Object>,
    pub model: ModelFlags,
}

/// Serves the app at the port `listen`, or at a free one for 0, until a signal comes. `recording` has only
/// what the user has said beforehand.
pub async fn record(
    recording: AppRecording,
    listen: u16,
    cues: Cues,
    no_sandbox: bool,
    interrupt: &Interrupt,
) -> Result<AppRecording> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, listen)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {listen}: choose another with --listen"))?;
    // A development server, such as that of Next.js, may refuse a page of any other origin.
    let address = format!("http://localhost:{}", listener.local_addr()?.port());
    let launch = recording.launch.clone();
    let (vendors, adapter) = (Vendors::load(&recording.says)?, app::adapter(&launch)?);
    let live = cues.model.models([&adapter])?.map(|models| models.source(&Identity::new("", &vendors.case, 0)));
    let cases = vec![Arc::new(vendors.case.clone())];
    let plan = Plan { adapters: [(launch.name.clone(), adapter)].into(), cases, ..Plan::default() };
    let fleet = Fleet::prepare(&plan, Startup { no_sandbox, ..Startup::default() }, interrupt).await?;

    let tape = Tape::default();
    *tape.open() = recording;
    let prompter = Prompter { tape: tape.clone(), args: cues.args, shown: Vec::new(), called: None };
    let setup = Setup::new(&fleet.adapters[0], &plan.cases[0], 0);
    let (site, world, mut traffic) = trial::surroundings(&setup, stand_in::now(), None).await?;
    let sandbox = site.sandbox.clone();
    let mut stand_in = StandIn::new(&vendors, world, prompter, live, address.clone());
    let mut app = App::prepare(&setup.adapter, site, traffic.doors.open(0)?, tape.clone()).await?;

    let (found, port) = watch::channel(None);
    let used = async {
        found.send_replace(Some(app.start().await?));
        if launch.is_terminal {
            return terminal::record(&mut app, &tape).await;
        }
        aside(format!("Your app is at {}. Use it there, in a browser or with curl.", paint(STRONG, &address)));
        tokio::select! {
            () = narrate(&tape) => Ok(()),
            ended = app.ended() => exited(&ended?, &tape),
        }
    };
    let session = async {
        let ended = interrupt.unless_raised(used).await;
        tokio::time::sleep(GRACE).await;
        // With no sandbox, even an empty request might make the app do something real.
        let port = found.borrow().filter(|_| ended.is_err() && !launch.is_terminal && !no_sandbox);
        if let Some(port) = port {
            tape.open().is_probed = true;
            endpoints::look_for(&tape, &vendors, &sandbox.network, port).await;
        }
        ended.unwrap_or(Ok(()))
    };
    let upstream = AppAddress { network: sandbox.network.clone(), port, is_fenced: !no_sandbox };
    aside("Starting the app. What it writes is thrown away, and its requests to other hosts end here.");
    let ended = tokio::select! {
        ended = session => ended,
        failed = proxy::serve(listener, upstream, tape.clone()) => failed.map(drop).context("cannot serve the app"),
        never = tell_refusals(&sandbox) => match never {},
        failed = answer_all(&mut traffic, &mut stand_in) => failed,
    };
    app.stop().await?;
    fleet.stop().await;
    ended?;
    let recording = std::mem::take(&mut *tape.open());
    // A long id in a path is taken for a token, but what the model said is no secret.
    secrets::publish(&json!(Vec::from_iter(recording.turns.iter().map(|turn| &turn.calls))));
    Ok(AppRecording { secrets: secrets::known().clone(), ..recording })
}

/// What was recorded before the app ended is kept.
fn exited(how: &str, tape: &Tape) -> Result<()> {
    if tape.open().turns.is_empty() {
        bail!("{how}. {}", app::UNLIKE_A_SHELL);
    }
    warn(how);
    Ok(())
}

async fn answer_all(traffic: &mut Traffic, stand_in: &mut StandIn<'_>) -> Result<()> {
    loop {
        match traffic.next().await? {
            Movement::Request(incoming) | Movement::Caught(Caught::Request(_, incoming)) => {
                let (request, answer) = *incoming;
                // A client that has given up is its own affair.
                let _ = answer.send(Answer::Whole(stand_in.answer(request).await?));
            }
            Movement::Caught(Caught::Events(_, events)) => events.into_iter().for_each(tell),
            Movement::Caught(Caught::Doubt(_, what)) => tell(what),
            // Only a worker's commits and clicks come this way.
            Movement::Arrival(_) | Movement::Waited(_) => {}
        }
    }
}

/// What would spoil a trial.
fn tell(what: EventKind) {
    match what {
        EventKind::Trouble { message } => warn(message),
        EventKind::Unmodelled { request } => warn(format!("nothing answers {request}")),
        EventKind::Stray { method, path, .. } => warn(format!("{method} {path} was refused: only the app is answered")),
        _ => {}
    }
}

/// A port that the app has yet to open is refused for a while too, so each is told only if it stays refused.
async fn tell_refusals(sandbox: &Sandbox) -> Infallible {
    let mut told = Vec::new();
    loop {
        let earlier = sandbox.refusals();
        tokio::time::sleep(GLANCE).await;
        for refusal in sandbox.refusals().into_iter().filter(|refusal| earlier.contains(refusal)) {
            if !told.contains(&refusal) {
                warn(text::line(&format!("the sandbox refused {refusal}")));
                told.push(refusal);
            }
        }
    }
}

/// Says what is understood whenever that changes. It ends when the recording is full.
async fn narrate(tape: &Tape) {
    let (mut said, mut ticks) = (Vec::new(), None);
    loop {
        {
            let recording = tape.open();
            if recording.size > limits::TRIAL_BODIES || recording.ticks > limits::EVENTS {
                return warn("the recording has reached its limit, so it ends here");
            }
            if ticks.replace(recording.ticks) != Some(recording.ticks) {
                let lines = match learn(&recording, &Lessons::default()) {
                    Ok(project) => {
                        let next = match project.wanted {
                            Some(wanted) => format!("So far, {wanted}. If the app has no such decline, press Ctrl-C."),
                            None => "Press Ctrl-C to write the project.".to_owned(),
                        };
                        [project.understood, vec![next]].concat()
                    }
                    Err(lack) => vec![format!("So far, {lack}.")],
                };
                if lines != said {
                    lines.iter().for_each(|line| aside(text::line(line)));
                    said = lines;
                }
            }
        }
        tokio::time::sleep(GLANCE).await;
    }
}
