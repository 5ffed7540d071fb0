//! The requests of the manifest's `[server]` table, and how their replies are read.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::approvals;
use super::effect::Effects;
use super::jobs::{ReviewedJobs, SeenJob, message_with};
use super::pending::PendingPlace;
use super::preludes::Preludes;
use super::state::{StatePlace, StateReplies};
use super::template::{Known, Remarks, template};
use super::withheld::Withheld;
use super::words::Words;
use super::{request, tree};
use crate::record::recording::{AppRecording, Visit};
use crate::support::value::{self, Object};

#[derive(Default)]
pub struct Requests {
    /// By their keys in the table.
    pub all: IndexMap<&'static str, Object>,
    /// What differs between the approvals of one call.
    pub approvers: Vec<Object>,
    /// The field with the job's state, and its words.
    pub state: Option<(String, Words)>,
    pub pending: Option<PendingPlace>,
    /// The call's arguments as the reviewer saw them, and the reply that showed them, if there is a review.
    pub seen: Object,
    pub review: Value,
    pub lacks_decline: bool,
    pub remarks: Remarks,
    /// What the driver cannot do as the user did.
    pub problems: Vec<String>,
}

impl Requests {
    pub fn of(recording: &AppRecording, story: &ReviewedJobs<'_>, effects: &Effects<'_>, withheld: Withheld) -> Self {
        let (jobs, launch) = (story.in_order(), &recording.launch);
        let given = launch.command.iter().map(|word| word.split_once('=').map_or(&**word, |(_, value)| value));
        let public =
            serde_json::json!(Vec::from_iter(given.chain(launch.env.values().map(String::as_str)))).to_string();
        let remarks = Remarks { public, withheld, ..Remarks::default() };
        let lacks_decline = story.approved.is_reviewed() && story.declined.is_none();
        let mut own = Self { lacks_decline, remarks, seen: story.approved.args.clone(), ..Self::default() };
        let preludes = jobs.map(|job| Preludes::of(recording, job));
        let mut known = [0, 1].map(|at| Known {
            prompt: jobs[at].prompt.clone(),
            args: jobs[at].args.clone(),
            uuid: uuid(recording, jobs[at], jobs[1 - at], preludes[at].create),
            chosen: Vec::from_iter(preludes[at].create.into_iter().chain([jobs[at].start]).flat_map(|visit| {
                Vec::from_iter(request::contents(&request::parts(visit)).map(|(_, leaf)| value::text(leaf)))
            })),
            replies: Vec::new(),
            is_first_job: at == 0,
            pauses_again: !story.approved.earlier.is_empty(),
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

        if jobs[0].start.is_open_at(jobs[0].first_decision().began) {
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
        let mut declines = Vec::from_iter(
            story.declined.iter().map(|job| StateReplies::of(job, polled.as_ref().map_or(&[], |it| &it[1 - approved]))),
        );
        declines
            .extend(story.declines.iter().rev().skip(1).filter(|_| !is_polled).map(|job| StateReplies::of(job, &[])));
        let first_send = effects.all.first().map(|effect| effect.sent.at);
        own.state =
            state.map(|state| (state.field.clone(), state.words(&courses[approved], &declines, first_send, is_polled)));
        own.pending = PendingPlace::of(&courses, is_polled, &Vec::from_iter(effects.all.iter().map(|it| &it.payload)));
        if !story.approved.is_reviewed() {
            return own;
        }
        let course = &courses[approved];
        own.review = course.between.last().map_or(course.paused(), |visit| &visit.reply).clone();
        own.seen = own.pending.iter().fold(own.seen, |args, it| it.seen(&own.review, it.seen(course.paused(), args)));
        own.decisions(recording, story, &courses, &known, is_polled);
        own
    }

    fn decisions(
        &mut self,
        recording: &AppRecording,
        story: &ReviewedJobs<'_>,
        courses: &[StateReplies<'_>; 2],
        known: &[Known; 2],
        is_polled: bool,
    ) {
        let approved = usize::from(courses[0].job.span != story.approved.span);
        let acts =
            |at: usize| Vec::from_iter(courses[at].job.earlier.iter().copied().chain([courses[at].job.decision]));
        let pending = self.pending.take();
        // What the driver knows in a job by the time of one of its decisions.
        let known_at = |at: usize, pause: usize| {
            let (course, mut known) = (&courses[at], known[at].clone());
            let shown = pause.checked_sub(1).map_or(course.paused(), |before| &course.between[before].reply);
            known.replies.extend(pause.checked_sub(1).map(|before| ("decided", acts(at)[before].reply.clone())));
            known.replies.extend(is_polled.then(|| ("status", shown.clone())));
            known
                .replies
                .extend(pending.as_ref().and_then(|it| it.items(shown).pop()).map(|item| ("pending", item.clone())));
            known
        };
        let mut request = |key: &'static str, at: usize, pause: usize| {
            let (visit, other) = (acts(at)[pause], pause.min(acts(1 - at).len() - 1));
            match link(recording, visit) {
                Some(link) => drop(self.all.insert(key, link)),
                None => self.add(key, visit, &known_at(at, pause), (acts(1 - at)[other], &known_at(1 - at, other))),
            }
            Value::from(self.all[key].clone())
        };
        let approvals = Vec::from_iter((0..acts(approved).len()).map(|pause| request("decide", approved, pause)));
        let decline =
            story.declined.as_ref().map(|job| (job.earlier.len(), request("decline", 1 - approved, job.earlier.len())));
        self.pending = pending;

        let mut approvers = vec![Object::new(); approvals.len()];
        let declines = decline.map(|(pause, decline)| {
            let approval = &approvals[pause.min(approvals.len() - 1)];
            Vec::from_iter(approvals.iter().map(|other| alike(approval, &decline, other)))
        });
        let both = declines
            .as_ref()
            .and_then(|all| approvals.iter().zip(all).map(|(a, d)| joined(a, d)).collect::<Option<Vec<_>>>());
        let all = match both.filter(|both| both.iter().all(|it| it.to_string().contains("{approved}"))) {
            Some(both) => vec![("decide", both)],
            None => [("decide", approvals)].into_iter().chain(declines.map(|all| ("decline", all))).collect(),
        };
        self.all.shift_remove("decline");
        for (key, requests) in all {
            let merged = approvals::merge(key, &requests, &mut approvers);
            self.problems.extend(
                merged
                    .is_none()
                    .then(|| format!("`{key}` is another request at each pause, and only the last is written")),
            );
            let request = merged.as_ref().or(requests.last()).and_then(Value::as_object);
            self.all.insert(key, request.cloned().unwrap_or_default());
        }
        self.approvers = if approvers[0].is_empty() { Vec::new() } else { approvers };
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

/// The decline that goes with `other` as `decline` goes with `approval`.
fn alike(approval: &Value, decline: &Value, other: &Value) -> Value {
    match decline {
        _ if approval == decline => other.clone(),
        Value::Object(members) => {
            let member = |(name, own): (&String, &Value)| {
                (name.clone(), other.get(name).map_or(own.clone(), |it| alike(&approval[name], own, it)))
            };
            Value::Object(members.iter().map(member).collect())
        }
        _ => decline.clone(),
    }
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
