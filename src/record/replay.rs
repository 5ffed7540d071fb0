//! Tries the recorder's guesses: it plays drafts of the project on the app, with other values and with faults.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::arguments;
use super::learn::{self, Attempt, Heeded, LearntProject, Lessons, Replay, Replays};
use super::recording::{AppRecording, Origin};
use super::stand_in::{SKIPPED_IDS, Vendors};
use crate::run::{Fleet, Interrupt, Jobs, Plan, play_all};
use crate::runtime::Startup;
use crate::sandbox::process::Scratch;
use crate::spec::adapter::{Adapter, Rows, give_secret};
use crate::spec::scenario::{self, Case, Workload};
use crate::support::console::{FAINT, aside, paint};
use crate::support::period::Period;
use crate::support::place::Place;
use crate::support::source::Source;
use crate::support::value::Object;
use crate::trial::Setup;

/// A request that no route served ends a replay, so each of those in a row takes another.
const ROUNDS: usize = 8;
/// Further effects than this are not tried with a refusal.
const MOST_REFUSED: usize = 6;
/// How long the app is watched where nothing is expected to come late.
const BRIEFLY: Period = Period(Duration::from_mins(10));

pub struct Replayer<'a> {
    pub recording: &'a mut AppRecording,
    pub lessons: &'a mut Lessons,
    pub no_sandbox: bool,
    pub interrupt: &'a Interrupt,
}

/// How a replay differs from the recorded job.
#[derive(Clone)]
enum Change {
    Nothing,
    Args(Object),
    Decline,
    /// The app is killed before the model can make its call.
    NoCall,
    LoseReply,
    /// The effect of this index is refused.
    Refuse(usize),
    /// No webhook comes.
    Withhold,
}

impl Replayer<'_> {
    /// Adds to the lessons, and to the recording the requests that it did not show.
    pub async fn try_guesses(&mut self) -> Result<()> {
        let vendors = Vendors::load(&[])?;
        self.lessons.draft_with = Some(vendors.names.clone());
        self.play_in_full(&vendors).await?;
        for vendor in Vec::from_iter(self.recording.endpoints.keys().cloned()) {
            self.try_webhooks(&vendor, &vendors).await?;
        }
        let (draft, same) = (self.draft()?, self.lessons.replays.same.as_ref());
        let has_sent = same.is_some_and(|replay| replay.made().next().is_some());
        let has_late = self.recording.outgoing.iter().any(|sent| sent.origin == Origin::Replayed);
        let declines = draft.has_decline && (has_late || draft.effects == 0);
        let mut changes = Vec::from_iter(declines.then_some(Change::Decline));
        changes.extend(same.is_some_and(learn::may_be_in_rows).then_some(Change::NoCall));
        if has_sent {
            changes.extend(arguments::varied(&draft.args).map(Change::Args));
            changes.extend((0..draft.effects.min(MOST_REFUSED)).map(Change::Refuse).chain([Change::LoseReply]));
        }
        self.play(changes).await?;
        self.add_found(&vendors);
        self.lessons.draft_with = None;
        Ok(())
    }

    async fn play_in_full(&mut self, vendors: &Vendors) -> Result<()> {
        for _ in 0..ROUNDS {
            self.play(vec![Change::Nothing]).await?;
            if !self.add_found(vendors) {
                break;
            }
        }
        Ok(())
    }

    /// Sends the app each event that it does not refuse, and then none, to see whether the job needs them.
    async fn try_webhooks(&mut self, vendor: &str, vendors: &Vendors) -> Result<()> {
        let (webhook, without) = (&vendors.case.workload.webhooks[vendor], self.lessons.replays.same.clone());
        let mut events = IndexSet::<_>::from_iter(webhook.events.iter().map(|event| event.name.clone()));
        let mut heeded = Heeded::default();
        let with = loop {
            self.lessons.replays.webhooks.insert(vendor.to_owned(), heeded.clone());
            self.play_in_full(vendors).await?;
            let with = self.lessons.replays.same.clone().unwrap_or_default();
            if !with.refused_event(vendor).is_some_and(|event| events.shift_remove(event)) || events.is_empty() {
                break with;
            }
            heeded.events = Some(events.iter().cloned().collect());
        };
        let takes_any = with.webhooks.iter().any(|(name, is_taken)| *is_taken && name.starts_with(vendor));
        if takes_any && !self.recording.endpoints[vendor].is_given {
            self.play(vec![Change::Withhold]).await?;
            heeded.is_needless = self.lessons.replays.unheard.take().is_some_and(|it| it.summary() == with.summary());
        }
        heeded.refused = (!takes_any && heeded.events.is_some()).then(|| webhook.secret.clone());
        heeded.is_needless |= !takes_any;
        if heeded.is_needless {
            self.lessons.replays.same = without;
        }
        self.lessons.replays.webhooks.insert(vendor.to_owned(), heeded);
        Ok(())
    }

    fn draft(&self) -> Result<LearntProject> {
        learn::learn(self.recording, self.lessons).map_err(|lack| anyhow!(lack))
    }

    /// Says whether there was anything.
    fn add_found(&mut self, vendors: &Vendors) -> bool {
        let found =
            learn::found(self.recording, self.lessons, &|sent: &Attempt| vendors.request(&sent.route, &sent.payload));
        let mut has_found = !found.is_empty();
        self.recording.outgoing.extend(found);
        // A recording that ended early did not get as far as reading these.
        for (route, payload) in self.lessons.replays.same.iter().flat_map(|replay| &replay.misses) {
            let record = vendors.make_up(route, payload).filter(|(key, _)| !self.recording.records.contains_key(key));
            has_found |= record.is_some();
            self.recording.records.extend(record);
        }
        has_found
    }

    async fn play(&mut self, changes: Vec<Change>) -> Result<()> {
        let Some(first) = changes.first() else { return Ok(()) };
        let draft = self.draft()?;
        draft.secrets.iter().for_each(|(name, secret)| give_secret(name, secret));
        let (mut adapter, workload) = load(&draft).context("the recorder wrote a draft that cannot be read")?;
        adapter.manifest.hooks.receipts = Some(Rows::hook(&[]));
        let mut sends = self.lessons.replays.same.iter().flat_map(|replay| &replay.sends);
        let is_prompt = !matches!(first, Change::Nothing) && sends.all(|sent| sent.waited < BRIEFLY.secs() / 2);
        adapter.manifest.server.iter_mut().filter(|_| is_prompt).for_each(|server| {
            server.linger = server.linger.filter(|linger| linger.0 < BRIEFLY.0).or(Some(BRIEFLY));
        });
        let cases =
            changes.iter().map(|change| change.case(&draft, &workload).map(Arc::new)).collect::<Result<Vec<_>>>()?;
        let adapters = [(draft.launch.name.clone(), adapter.fitted(cases.iter().map(Arc::as_ref)))].into();
        let plan = Plan { adapters, cases, ..Plan::default() };
        let startup = Startup { no_sandbox: self.no_sandbox, fresh: true, ..Startup::default() };
        let fleet = Fleet::prepare(&plan, startup, self.interrupt).await?;
        let trials = changes
            .into_iter()
            .zip(&plan.cases)
            .map(|(change, case)| (change, Setup::new(&fleet.adapters[0], case, 0)));
        let replays = &mut self.lessons.replays;
        let played = play_all(trials, Jobs::default(), self.interrupt, |change, setup, played| {
            let args = setup.case.proposal().into_iter().find(|call| call.tool == draft.tool).map(|call| call.args);
            let mut replay = Replay::of(&played.events, &played.logs, args.unwrap_or_default());
            if draft.launch.is_terminal {
                replay.words.iter_mut().for_each(|line| *line = learn::constant(line, &replay.args));
            }
            let refused = replay.webhooks.iter().find(|(_, is_taken)| !is_taken);
            let how = match refused.or(replay.webhooks.first()).filter(|_| matches!(change, Change::Nothing)) {
                Some((event, false)) => format!("with webhooks, of which the app refuses {event}"),
                Some(_) => "with webhooks".to_owned(),
                None => change.words(),
            };
            aside(paint(FAINT, crate::support::text::line(&format!("  replay: {how}: {}", replay.summary()))));
            change.keep(replay, replays);
            Ok(())
        });
        let played = played.await;
        fleet.stop().await;
        played
    }
}

fn load(draft: &LearntProject) -> Result<(Adapter, Workload)> {
    let scratch = Scratch::new()?;
    std::fs::write(scratch.path().join("adapter.toml"), &draft.files[0])?;
    std::fs::write(scratch.path().join("workload.toml"), &draft.files[1])?;
    let adapter = Adapter::in_folder(Place::Disk(scratch.path().into()), "")?;
    Ok((
        Adapter { folder: Place::Disk(".".into()), ..adapter },
        scenario::load_workload_from("workload.toml", scratch.path())?,
    ))
}

impl Change {
    /// The app is not restarted, so that one which keeps its pause in memory is learnt too.
    fn case(&self, draft: &LearntProject, workload: &Workload) -> Result<Case> {
        let faults = match self {
            Self::LoseReply => json!([{"at": "provider.send:after", "do": "drop"}]),
            Self::Refuse(index) => {
                json!([{"at": format!("provider.send:before#{}", index + 1), "do": "reply", "status": 402}])
            }
            Self::Withhold => json!([{"at": "webhook:before", "do": "hang", "times": 1000}]),
            _ => json!([]),
        };
        let decision = if matches!(self, Self::Decline) { "decline" } else { "approve" };
        let steps: Value = match draft.is_reviewed {
            _ if matches!(self, Self::NoCall) => {
                json!([{"do": "start", "faults": [{"at": "model:before", "do": "kill"}]}])
            }
            true => json!([
                {"do": "start", "worker": "app", "keep": true},
                {"do": "review", "decision": decision},
                {"do": "deliver", "worker": "app", "faults": faults},
            ]),
            false => json!([{"do": "start", "faults": faults}]),
        };
        let mut workload = workload.clone();
        if let Self::Args(args) = self {
            workload.skipped_ids = 2 * SKIPPED_IDS;
            let calls = workload.script.values_mut().flatten().flat_map(|rule| &mut rule.calls);
            calls.filter(|call| call.tool == draft.tool).for_each(|call| call.args.clone_from(args));
        }
        let text =
            toml::to_string(&json!({"portable": true, "recover": !matches!(self, Self::NoCall), "step": steps}))?;
        let source = Source::new(Place::Disk("record/replay.toml".into()), &text);
        scenario::load_scenario(&source, Some(&workload))?.pop().context("the replay has no case")
    }

    fn words(&self) -> String {
        match self {
            Self::Nothing => "as recorded".to_owned(),
            Self::Args(_) => "with other arguments".to_owned(),
            Self::Decline => "declined".to_owned(),
            Self::NoCall => "up to the model's call".to_owned(),
            Self::LoseReply => "with a lost reply".to_owned(),
            Self::Refuse(index) => format!("with effect {} refused", index + 1),
            Self::Withhold => "with no webhook".to_owned(),
        }
    }

    fn keep(self, replay: Replay, replays: &mut Replays) {
        match self {
            Self::Nothing => {
                // A draft that takes a key gets no note of it.
                let keys = replays.same.take().into_iter().flat_map(|earlier| earlier.keys).chain(replay.keys.clone());
                replays.same = Some(Replay { keys: keys.collect(), ..replay });
            }
            Self::Args(_) => replays.varied = Some(replay),
            Self::Decline => replays.declined = Some(replay),
            Self::NoCall => replays.first = Some(replay),
            Self::LoseReply => replays.lost = Some(replay),
            Self::Withhold => replays.unheard = Some(replay),
            Self::Refuse(index) => {
                replays.refused.resize_with(replays.refused.len().max(index + 1), Replay::default);
                replays.refused[index] = replay;
            }
        }
    }
}
