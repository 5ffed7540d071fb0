//! The requests of the manifest's `[server]` table, and how their replies are read.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::jobs::{ReviewedJobs, SeenJob, message_with};
use super::pending::PendingPlace;
use super::preludes::Preludes;
use super::state::{StatePlace, StateReplies};
use super::template::{Known, Remarks, template};
use super::withheld::Withheld;
use super::{request, tree};
use crate::record::recording::{AppRecording, Visit};
use crate::support::value::{self, Object};

pub struct Requests {
    /// By their keys in the table.
    pub all: IndexMap<&'static str, Object>,
    /// The field with the job's state, and the meanings of its words.
    pub state: Option<(String, IndexMap<String, &'static str>)>,
    pub pending: Option<PendingPlace>,
    pub has_decline: bool,
    pub remarks: Remarks,
    /// What the driver cannot do as the user did.
    pub problems: Vec<String>,
}

impl Requests {
    /// `effect` is the tick at which the effect was sent.
    pub fn of(recording: &AppRecording, story: &ReviewedJobs<'_>, effect: Option<usize>, withheld: Withheld) -> Self {
        let (jobs, launch) = (story.in_order(), &recording.launch);
        let given = launch.command.iter().map(|word| word.split_once('=').map_or(&**word, |(_, value)| value));
        let public =
            serde_json::json!(Vec::from_iter(given.chain(launch.env.values().map(String::as_str)))).to_string();
        let remarks = Remarks { public, withheld, ..Remarks::default() };
        let (all, has_decline) = (IndexMap::new(), story.declined.is_some());
        let mut own = Self { all, state: None, pending: None, has_decline, remarks, problems: Vec::new() };
        let preludes = jobs.map(|job| Preludes::of(recording, job));
        let mut known = [0, 1].map(|at| Known {
            prompt: jobs[at].prompt.clone(),
            args: jobs[at].args.clone(),
            uuid: uuid(recording, jobs[at], jobs[1 - at], preludes[at].create),
            replies: Vec::new(),
            is_first_job: at == 0,
        });
        for (key, reply, [first, second]) in [
            ("login", "login", [preludes[0].login, preludes[1].login]),
            ("create", "created", [preludes[0].create, preludes[1].create]),
            ("start", "started", jobs.map(|job| Some(job.start))),
        ] {
            let Some(first) = first else { continue };
            let second = second.unwrap_or(first);
            own.add(key, first, &known[0], (second, &known[1]));
            known[0].replies.push((reply, first.reply.clone()));
            known[1].replies.push((reply, second.reply.clone()));
        }
        own.problems.extend(preludes[0].left_out.iter().map(|visit| {
            format!(
                "the job may also need `{}`, for which [server] has no place: make it in a `setup` hook",
                visit.line()
            )
        }));

        if jobs[0].start.is_open_at(jobs[0].decision.began) {
            own.problems
                .push("the reply to `start` lasts through the review, and the driver waits for its end".to_owned());
        }

        let polled = status(recording, jobs, &known, preludes.each_ref().map(|it| it.create));
        let is_polled = polled.is_some();
        let courses = [0, 1].map(|at| StateReplies::of(jobs[at], polled.as_ref().map_or(&[], |polls| &polls[at])));
        if let Some(polls) = &polled {
            let at = usize::from(polls[0].is_empty());
            let twin = polls[1 - at].first().unwrap_or(&polls[at][0]);
            own.add("status", polls[at][0], &known[at], (twin, &known[1 - at]));
            let codes = setbacks(recording, polls);
            own.all["status"].extend((!codes.is_empty()).then(|| ("temporary".to_owned(), serde_json::json!(codes))));
        }
        let approved = usize::from(jobs[0].span != story.approved.span);
        // The events of a stream are many and their words the app's own, so there the ledger says how the job ended.
        let state = StatePlace::of(&courses).filter(|_| is_polled || !courses[0].paused().is_array());
        own.state = state.map(|state| {
            (state.field.clone(), state.meanings(&courses[approved], &courses[1 - approved], effect, is_polled))
        });
        own.pending = PendingPlace::of(&courses, is_polled);
        for (known, course) in known.iter_mut().zip(&courses) {
            let item = own.pending.as_ref().and_then(|pending| pending.items(course.paused()).pop());
            known.replies.extend(is_polled.then(|| ("status", course.paused().clone())));
            known.replies.extend(item.map(|item| ("pending", item.clone())));
        }
        for (key, at) in [("decide", approved)].into_iter().chain(has_decline.then_some(("decline", 1 - approved))) {
            let (visit, other) = (jobs[at].decision, jobs[1 - at].decision);
            match link(recording, visit) {
                Some(link) => drop(own.all.insert(key, link)),
                None => own.add(key, visit, &known[at], (other, &known[1 - at])),
            }
        }
        if has_decline
            && let Some(both) = joined(&own.all["decide"].clone().into(), &own.all["decline"].clone().into())
            && both.to_string().contains("{approved}")
        {
            own.all.shift_remove("decline");
            own.all["decide"] = both.as_object().cloned().unwrap_or_default();
        }
        own
    }

    fn add(&mut self, key: &'static str, visit: &Visit, known: &Known, twin: (&Visit, &Known)) {
        let request = template(visit, known, Some(twin), &mut self.remarks);
        if !visit.body.is_empty() && !request.contains_key("body") && !request.contains_key("form") {
            self.problems
                .push(format!("the body of `{key}` is neither JSON nor a form: make it with `run = [\"curl\", ...]`"));
        }
        self.all.insert(key, request);
    }
}

/// A UUID that the page made up for this job: the other job has another, and no reply gave it.
fn uuid(recording: &AppRecording, job: &SeenJob<'_>, other: &SeenJob<'_>, create: Option<&Visit>) -> Option<String> {
    let (theirs, decision) = (request::parts(other.start).to_string(), request::parts(job.decision).to_string());
    let made = create.into_iter().chain([job.start]).flat_map(|visit| {
        let earlier = recording.visits.iter().filter(move |earlier| earlier.began < visit.began && earlier.writes());
        let parts = request::parts(visit);
        let texts = request::contents(&parts).filter_map(|(_, leaf)| leaf.as_str()).filter(|text| tree::is_uuid(text));
        let is_new = |text: &&str| !earlier.clone().any(|earlier| earlier.reply.to_string().contains(*text));
        Vec::from_iter(texts.filter(is_new).map(str::to_owned))
    });
    made.filter(|uuid| job.span == other.span || !theirs.contains(uuid)).min_by_key(|uuid| !decision.contains(uuid))
}

/// Each job's polls of the route that best shows its state.
fn status<'a>(
    recording: &'a AppRecording,
    jobs: [&'a SeenJob<'a>; 2],
    known: &[Known; 2],
    creates: [Option<&Visit>; 2],
) -> Option<[Vec<&'a Visit>; 2]> {
    let mut routes = IndexMap::<String, [Vec<&Visit>; 2]>::new();
    for (at, job) in jobs.into_iter().enumerate() {
        let is_poll = |visit: &&Visit| {
            let is_own =
                (job.start.began + 1..job.span.end).contains(&visit.began) && visit.began != job.decision.began;
            let creates_next = creates.iter().flatten().any(|create| create.began == visit.began);
            is_own
                && !creates_next
                && visit.method == "GET"
                && visit.status == 200
                && !visit.reply.is_null()
                && !visit.is_stream
        };
        let mut paths = IndexMap::new();
        for poll in recording.visits.iter().filter(is_poll) {
            let path = paths.entry(poll.path()).or_insert_with(|| {
                let request = template(poll, &known[at], None, &mut Remarks::default());
                value::text(&request["http"]).split('?').next().unwrap_or_default().to_owned()
            });
            routes.entry(path.clone()).or_default()[at].push(poll);
        }
    }
    let ranked = routes.into_iter().filter_map(|(path, polls)| {
        let state = StatePlace::of(&[0, 1].map(|at| StateReplies::of(jobs[at], &polls[at])))?;
        // The state may have been read from the replies to the start and the decision alone.
        let shows_it = polls
            .iter()
            .flatten()
            .any(|poll| !crate::trial::client::server::path::all(&poll.reply, &state.field).is_empty());
        shows_it.then_some(((state.rank.0, path.contains('{'), state.rank), polls))
    });
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, polls)| polls)
}

/// The statuses with which a poll failed, and later succeeded.
fn setbacks(recording: &AppRecording, polls: &[Vec<&Visit>; 2]) -> BTreeSet<u16> {
    let recovers =
        |failed: &&Visit| polls.iter().flatten().any(|poll| poll.began > failed.began && poll.line() == failed.line());
    recording.visits.iter().filter(|visit| visit.status >= 400).filter(recovers).map(|visit| visit.status).collect()
}

/// A decision that is a link in one of the app's messages, known by its decisive word.
fn link(recording: &AppRecording, visit: &Visit) -> Option<Object> {
    message_with(recording, visit)?;
    let pieces = visit.target.split(['/', '?', '&']);
    let word = pieces.rev().find(|piece| piece.split('=').any(|word| request::meaning(word).is_some()))?;
    let before = visit.target[..visit.target.rfind(word)?].chars().last()?;
    let http = format!("{} {{link}}", visit.method);
    Some(value::object([("http", http.into()), ("link", format!("{before}{word}").into())]))
}

/// One template for both decisions, if they differ only by `true` against `false`.
fn joined(approval: &Value, decline: &Value) -> Option<Value> {
    match (approval, decline) {
        (Value::Bool(true), Value::Bool(false)) => Some("{approved}".into()),
        (Value::Object(own), Value::Object(other)) if own.len() == other.len() => {
            let members = own.iter().map(|(name, member)| Some((name.clone(), joined(member, other.get(name)?)?)));
            members.collect::<Option<Object>>().map(Value::Object)
        }
        (Value::Array(own), Value::Array(other)) if own.len() == other.len() => {
            own.iter().zip(other).map(|(item, other)| joined(item, other)).collect()
        }
        _ => (approval == decline).then(|| approval.clone()),
    }
}
