//! Finds the requests that a job needs before its start: a login, and one that creates something such as a thread.

use super::jobs::SeenJob;
use super::request::{flows, names_something};
use super::{request, tree};
use crate::record::recording::{AppRecording, Visit};
use crate::support::value;

#[derive(Default)]
pub struct Preludes<'a> {
    pub login: Option<&'a Visit>,
    pub create: Option<&'a Visit>,
    /// Those that the job may need too, and for which a manifest has no place.
    pub left_out: Vec<&'a Visit>,
}

impl<'a> Preludes<'a> {
    pub fn of(recording: &'a AppRecording, job: &SeenJob<'a>) -> Self {
        let is_own = |visit: &Visit| [job.start.began, job.decision.began].contains(&visit.began);
        let is_another_start = |visit: &Visit| visit.line() == job.start.line();
        let before = recording.visits.iter().filter(|visit| visit.began < job.decision.began && visit.succeeded());
        let before = Vec::from_iter(before.filter(|visit| !is_own(visit) && !is_another_start(visit)));

        let mut logins = Vec::from_iter(before.iter().copied().filter(|visit| admits(visit, job)));
        // A page or a poll may set the same cookie again, but only a login makes it count.
        if logins.iter().any(|visit| visit.writes()) {
            logins.retain(|visit| visit.writes());
        } else {
            logins.truncate(1);
        }
        let is_needed = |visit: &&Visit| visit.began == job.asking.began || names_something(visit, job.start);
        // Where even the start is a GET, the method says nothing.
        let may_create = |visit: &Visit| visit.writes() || !job.asking.writes() && !visit.reply.is_null();
        let creates = before.iter().copied().filter(|visit| may_create(visit) && visit.began < job.start.began);
        let mut creates = Vec::from_iter(creates.filter(is_needed));
        creates.retain(|visit| logins.iter().all(|login| login.began != visit.began));

        let (mut login, create) = (logins.pop(), creates.pop());
        login = login.or_else(|| creates.pop());
        let is_kept = |visit: &Visit| login.iter().chain(&create).any(|kept| kept.line() == visit.line());
        Self { login, create, left_out: logins.into_iter().chain(creates).filter(|visit| !is_kept(visit)).collect() }
    }
}

/// Whether its reply gives a cookie or a header with which the job is started or decided.
fn admits(visit: &Visit, job: &SeenJob<'_>) -> bool {
    [job.start, job.decision].into_iter().filter(|later| later.began > visit.began).any(|later| {
        let cookies = later.headers.get("cookie").into_iter().flat_map(|all| all.split(';'));
        let mut names = cookies.filter_map(|cookie| Some(cookie.split_once('=')?.0.trim()));
        let parts = request::parts(later);
        let is_credential = |place: &str| place.starts_with("headers.") || tree::name(place).contains("csrf");
        let sent = Vec::from_iter(tree::leaves(&parts).into_iter().filter(|(place, _)| is_credential(place)));
        let is_given = |(from, leaf): &(String, &serde_json::Value)| {
            sent.iter().any(|(to, sent)| flows(from, leaf, to, &value::text(sent)))
        };
        let may_give = visit.writes() || visit.began < job.start.began;
        names.any(|name| visit.cookies.iter().any(|set| set == name))
            || may_give && tree::leaves(&visit.reply).iter().any(is_given)
    })
}
