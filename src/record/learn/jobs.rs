//! Divides a recording into jobs, and finds the one that was approved and the one that was declined.

use std::cmp::Reverse;
use std::ops::Range;

use super::outgoing::weight;
use super::request::{self, leaning, likeness};
use super::tree;
use crate::record::recording::{AppRecording, ModelTurn, Origin, Outgoing, RUN, Visit};
use crate::support::text;
use crate::support::value::Object;
use crate::world;

const NO_TOOLS: &str = "the app has offered its model no tool. If it reads a call or a draft from the model's text, \
                        record again with --tool, --args and --call-as";

/// From a request that made the model call the tool, to the next one.
#[derive(Clone)]
pub struct SeenJob<'a> {
    pub start: &'a Visit,
    /// The request with the user's words. Some apps take those first, and run when they are asked for a stream.
    pub asking: &'a Visit,
    pub prompt: String,
    pub proposal: &'a ModelTurn,
    pub args: Object,
    pub span: Range<usize>,
    /// Its start, if it needs none.
    pub decision: &'a Visit,
    /// The approvals that were given at the pauses before that.
    pub earlier: Vec<&'a Visit>,
}

pub struct ReviewedJobs<'a> {
    pub tool: &'a str,
    pub approved: SeenJob<'a>,
    /// Some apps have no way to decline.
    pub declined: Option<SeenJob<'a>>,
    /// That one, and one for each other pause at which a job was declined.
    pub declines: Vec<SeenJob<'a>>,
}

impl<'a> ReviewedJobs<'a> {
    /// The error says what is still missing.
    pub fn of(recording: &'a AppRecording) -> Result<Self, String> {
        let (tool, jobs) = jobs(recording)?;
        let decided = jobs.iter().flat_map(|job| {
            let acts = acts(recording, job);
            let decided = |(at, decision): (usize, &&'a Visit)| {
                let approves = |act: &&Visit| {
                    leaning(act).unwrap_or(recording.launch.is_terminal || act.line() == decision.line())
                };
                SeenJob { decision, earlier: acts[..at].iter().copied().filter(approves).collect(), ..job.clone() }
            };
            Vec::from_iter(acts.iter().enumerate().map(decided))
        });
        let decided = Vec::from_iter(decided);
        // The send that an act may have caused comes before the next act.
        let caused = |job: &SeenJob<'_>| {
            let next = decided.iter().map(|other| other.decision.began).find(|began| *began > job.decision.began);
            let is_caused =
                |sent: &&Outgoing| next.is_none_or(|next| sent.at < next) || job.decision.is_open_at(sent.at);
            job.sends(recording)
                .filter(is_caused)
                .map(|sent| (weight(&sent.served(&job.args).1, &job.args), sent.is_built_in()))
                .max()
        };
        let is_silent = decided.iter().all(|job| caused(job).is_none());
        let leans = |act| leaning(act).or((is_silent && request::takes_first_choice(act)).then_some(true));
        let approvals = decided.iter().map(|job| (leans(job.decision), caused(job), job));
        let approvals =
            approvals.filter(|(leans, caused, job)| leans.unwrap_or(caused.is_some() || job.decision.status >= 500));
        let approved = approvals.max_by_key(|(leans, caused, job)| {
            // With nothing sent, a second approval that is like the first may be a second click.
            let is_repeat = |it: &&Visit| (&it.target, &it.body) == (&job.decision.target, &job.decision.body);
            let is_further = caused.is_some() || leans.is_some() && !job.earlier.iter().any(is_repeat);
            let pause = if is_further { job.earlier.len() } else { 0 };
            let is_sure = if job.earlier.is_empty() { leans.is_some() } else { is_further };
            (is_sure, pause, *caused, Reverse(job.decision.began))
        });
        let begun = match recording.launch.is_terminal {
            true => format!("the model calls `{tool}`"),
            false => format!("`{}` starts a job and the model calls `{tool}`", jobs[0].start.line()),
        };
        let Some((.., approved)) = approved else {
            if let Some(job) =
                jobs.iter().find(|job| decided.iter().all(|it| it.span != job.span) && job.needs_no_review(recording))
            {
                return Ok(Self { tool, approved: job.clone(), declined: None, declines: Vec::new() });
            }
            let next = if decided.is_empty() {
                "approve it. An approval that never leaves the page cannot be tested"
            } else {
                "make a request and approve it"
            };
            return Err(format!("{begun}, but no approval was seen: {next}"));
        };
        let approvals = Vec::from_iter(approved.earlier.iter().copied().chain([approved.decision]));
        let is_decline = |job: &&SeenJob<'_>| {
            let approval = approvals[job.earlier.len().min(approved.earlier.len())];
            let is_like = likeness(job.decision, approval) > likeness(job.decision, job.start);
            let is_same_route = job.decision.line() == approval.line();
            let is_same = (&job.decision.target, &job.decision.body) == (&approval.target, &approval.body);
            job.span != approved.span
                && leaning(job.decision).map_or((is_like || is_same_route) && !is_same, |yes| !yes)
        };
        let rank = |job: &&SeenJob<'_>| {
            (leaning(job.decision).is_some(), Reverse(job.span.start), likeness(job.decision, approved.decision))
        };
        let at_pause = |pause: usize| {
            let here = decided.iter().filter(|job| approvals.len() == 1 || job.earlier.len() == pause);
            here.filter(is_decline).max_by_key(rank).cloned()
        };
        let declines = Vec::from_iter((0..approvals.len()).filter_map(at_pause));
        Ok(Self { tool, approved: approved.clone(), declined: declines.last().cloned(), declines })
    }

    /// What else the user should record, if anything.
    pub fn wanted(&self) -> Option<String> {
        let (pauses, job) = (self.approved.earlier.len() + 1, &self.approved);
        let missing = (0..pauses).rfind(|pause| self.declines.iter().all(|job| job.earlier.len() != *pause));
        match missing {
            _ if !job.is_reviewed() => None,
            _ if self.declined.is_none() => Some("no decline was seen: make another request and decline it".to_owned()),
            Some(pause) if pauses > 1 => Some(format!(
                "no decline was seen at pause {} of {pauses}: make another request and decline it there",
                pause + 1
            )),
            _ => None,
        }
    }

    pub fn is_after_decline(&self, sent: &Outgoing) -> bool {
        self.declines.iter().any(|job| job.is_after_decision(sent))
    }

    /// The earlier one met the app as a trial does: with nothing left over from another job. Without a decline, both
    /// are the approved job.
    pub fn in_order(&self) -> [&SeenJob<'a>; 2] {
        let mut both = [&self.approved, self.declined.as_ref().unwrap_or(&self.approved)];
        both.sort_by_key(|job| job.span.start);
        both
    }
}

impl<'a> SeenJob<'a> {
    pub fn is_reviewed(&self) -> bool {
        self.decision.began != self.start.began
    }

    pub fn first_decision(&self) -> &'a Visit {
        self.earlier.first().unwrap_or(&self.decision)
    }

    /// The tick from which the app may send.
    pub fn freed(&self) -> usize {
        if self.is_reviewed() { self.decision.began } else { self.proposal.at }
    }

    fn is_after_decision(&self, sent: &Outgoing) -> bool {
        sent.origin == Origin::Recorded && (self.freed()..self.span.end).contains(&sent.at)
    }

    /// What could be an effect, of all that the app sent after the decision.
    pub fn sends<'r>(&self, recording: &'r AppRecording) -> impl Iterator<Item = &'r Outgoing> + use<'r> {
        let sends = recording.outgoing.iter().filter(|sent| self.is_after_decision(sent) && sent.may_be_effect());
        Vec::from_iter(sends).into_iter()
    }

    /// The app has sent the call's arguments with no decision, and neither that nor a reply speaks of a review.
    fn needs_no_review(&self, recording: &AppRecording) -> bool {
        let payloads = Vec::from_iter(self.sends(recording).map(|sent| sent.served(&self.args).1));
        let last = recording.visits.iter().rfind(|visit| self.span.contains(&visit.began) && !visit.reply.is_null());
        let states =
            last.into_iter().flat_map(|visit| tree::leaves(&visit.reply)).filter(|(place, _)| tree::names_state(place));
        let states = states.map(|(_, word)| word.to_string());
        let asks = |payload: &serde_json::Value| {
            ["approv", "review"].iter().any(|it| payload.to_string().to_lowercase().contains(it))
        };
        payloads.iter().any(|payload| weight(payload, &self.args) > (0, 0) && !asks(payload))
            && !states.into_iter().any(|word| tree::names_review(&word))
    }
}

/// At least one. Until its decision is found, a job has its start in that place.
fn jobs(recording: &AppRecording) -> Result<(&str, Vec<SeenJob<'_>>), String> {
    let offered = text::list(recording.offered.iter().map(|tool| format!("`{tool}`")));
    let tool = match &recording.tool {
        _ if recording.visits.is_empty() => return Err("the app has had no request: ask it for something".to_owned()),
        _ if recording.turns.is_empty() => {
            return Err("the app has not asked its model: make a request that needs approval".to_owned());
        }
        None if offered.is_empty() => return Err(NO_TOOLS.to_owned()),
        None => return Err(format!("no tool is chosen: record again with --tool and one of {offered}")),
        Some(tool) => tool,
    };
    let mut jobs: Vec<SeenJob<'_>> = Vec::new();
    for proposal in &recording.turns {
        let Some(call) = proposal.calls.iter().find(|call| call.tool == *tool) else { continue };
        let since = jobs.last().map_or(0, |job| job.proposal.at);
        let before = recording.visits.iter().filter(|visit| (since..proposal.at).contains(&visit.began));
        // An app may first ask the model about the user's words, and ask for the call with that answer alone.
        let heard = |visit: &Visit| {
            let mut turns = recording.turns.iter().rev().filter(|turn| (visit.began..=proposal.at).contains(&turn.at));
            turns.find_map(|turn| words_heard(visit, &turn.heard))
        };
        let asked = before.filter(|visit| visit.succeeded()).map(|visit| (visit, heard(visit)));
        let asked = Vec::from_iter(asked.filter(|(visit, prompt)| visit.writes() || is_asked_in_query(visit, prompt)));
        let said = asked.iter().max_by_key(|(_, prompt)| prompt.as_ref().map(|prompt| prompt.contains(' ')));
        let Some((asking, prompt)) = said.cloned() else { continue };
        // A model that is asked again after a decision has begun no job.
        if jobs
            .last()
            .is_some_and(|job| leaning(asking).is_some() && (asking.line() != job.asking.line() || prompt.is_none()))
        {
            continue;
        }
        let runs = |visit: &&Visit| {
            let streams = !visit.writes() && visit.is_stream && !visit.is_endless && !asking.is_stream;
            let is_running = visit.began > asking.began && visit.is_open_at(proposal.at);
            is_running && (visit.writes() || streams) && request::names_something(asking, visit)
        };
        let start = recording.visits.iter().find(runs).filter(|_| !asking.is_open_at(proposal.at)).unwrap_or(asking);
        jobs.last_mut().into_iter().for_each(|job| job.span.end = asking.began);
        let args = call.args.clone().into_iter().filter(|(_, arg)| !arg.is_null()).collect();
        let (prompt, span) = (prompt.unwrap_or_default(), asking.began..usize::MAX);
        jobs.push(SeenJob { start, asking, prompt, proposal, args, span, decision: start, earlier: Vec::new() });
    }
    if !jobs.is_empty() {
        return Ok((tool, jobs));
    }
    Err(match recording.turns.iter().flat_map(|turn| &turn.calls).any(|call| call.tool == *tool) {
        true => format!("the model has called `{tool}`, but no request that led to it has succeeded"),
        false if recording.offered.contains(tool) || offered.is_empty() => format!("the model has not called `{tool}`"),
        false => format!("the app has not offered its model `{tool}`, only {offered}"),
    })
}

fn is_asked_in_query(visit: &Visit, prompt: &Option<String>) -> bool {
    prompt.is_some() && visit.target.contains('?') && !visit.reply.is_null()
}

/// The longest text of the request that is in what the model was told.
pub fn words_heard(visit: &Visit, told: &str) -> Option<String> {
    let parts = request::parts(visit);
    let texts = request::contents(&parts).filter(|(path, _)| !path.starts_with("path."));
    let heard = texts.filter_map(|(_, leaf)| leaf.as_str()).filter(|text| {
        told.trim() == text.trim() || text.len() > 4 && !tree::is_id(text) && told.contains(text.trim())
    });
    heard.filter(|text| !text.is_empty()).max_by_key(|text| text.len()).map(str::to_owned)
}

/// What the user did after the model's call that may be a decision.
fn acts<'a>(recording: &'a AppRecording, job: &SeenJob<'_>) -> Vec<&'a Visit> {
    let after = job.proposal.at..job.span.end;
    // An approval that the app failed on is kept, so that the failure can be named.
    let is_last = |visit: &Visit| {
        let mut later = recording.visits.iter().filter(|it| (visit.began + 1..after.end).contains(&it.began));
        later.all(|it| it.line() != visit.line())
    };
    let is_taken = |visit: &Visit| visit.succeeded() || visit.status >= 500 && visit.writes() && is_last(visit);
    let starts_script =
        |visit: &Visit| recording.launch.is_terminal && (visit.target == RUN || visit.target == job.start.target);
    let visits = recording.visits.iter().filter(|it| after.contains(&it.began) && is_taken(it) && !starts_script(it));
    let is_status = |visit: &Visit| visit.reply.is_array() || visit.is_stream;
    let acts = |visit: &&Visit| {
        visit.writes() || leaning(visit).is_some() && !is_status(visit) || message_with(recording, visit).is_some()
    };
    // What the page also sends before there is anything to decide, as it may for analytics, decides nothing.
    let is_habit = |visit: &Visit| {
        let mut earlier =
            recording.visits.iter().take_while(|earlier| recording.turns.iter().all(|turn| earlier.began < turn.at));
        leaning(visit).is_none()
            && visit.line() != job.start.line()
            && earlier.any(|earlier| earlier.line() == visit.line())
    };
    visits.filter(acts).filter(|visit| !is_habit(visit)).collect()
}

/// The message of the app's that holds a link to this request.
pub fn message_with<'a>(recording: &'a AppRecording, visit: &Visit) -> Option<&'a Outgoing> {
    let earlier = recording.outgoing.iter().filter(|sent| sent.at < visit.began && sent.may_be_effect());
    let has_link = |sent: &&Outgoing| world::links(&sent.payload()).iter().any(|link| link.ends_with(&visit.target));
    earlier.rev().find(has_link).filter(|_| visit.target != "/" && leaning(visit).is_some())
}
