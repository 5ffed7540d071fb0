//! The requests that a replay showed and the recording did not: those that come late, or only after a failure.

use hyper::Method;

use super::effect::Effects;
use super::replays::{Attempt, Replay, Replays};
use super::routes::Routes;
use super::telling::{recipients, telling};
use crate::record::recording::{Answered, AppRecording, Origin, Outgoing};
use crate::world::Request;

pub struct Finder<'a> {
    pub recording: &'a AppRecording,
    pub routes: &'a Routes<'a>,
    pub effects: &'a Effects<'a>,
    /// Gives a request on a built-in provider's route.
    pub built_in: &'a dyn Fn(&Attempt) -> Option<Outgoing>,
}

impl Finder<'_> {
    pub fn all(&self, replays: &Replays) -> Vec<Outgoing> {
        let mut found: Vec<Outgoing> = Vec::new();
        let plain = replays.same.iter().map(|replay| (replay, Origin::Replayed));
        for (replay, origin) in plain.chain(replays.faulty().map(|replay| (replay, Origin::OnFailure))) {
            let sends = if origin == Origin::Replayed { self.further(replay) } else { self.alarms(replay) };
            let strays = replay.strays.iter().filter_map(|(method, address)| self.stray(method, address));
            for sent in sends.into_iter().filter_map(|sent| self.request(sent)).chain(strays) {
                let is_same = |other: &Outgoing| {
                    let is_told = telling(&sent.payload(), &[&other.payload()]).is_some();
                    self.routes.name_of(other) == self.routes.name_of(&sent)
                        && (!is_told || sent.request.body.is_none() && !sent.is_built_in())
                };
                let mut known = self.recording.outgoing.iter().filter(|it| it.origin != Origin::Recorded).chain(&found);
                if !known.any(is_same) {
                    found.push(Outgoing { origin, ..sent });
                }
            }
        }
        found
    }

    /// The sends beyond those that are known as effects, unless they repeat one.
    fn further<'r>(&self, replay: &'r Replay) -> Vec<&'r Attempt> {
        let made = Vec::from_iter(replay.made());
        let is_new = |(at, sent): &(usize, &&Attempt)| {
            let earlier = Vec::from_iter(made[..*at].iter().filter(|it| it.route == sent.route).map(|it| &it.payload));
            earlier.len() >= self.effects.all.iter().filter(|effect| effect.route_name == sent.route).count()
                && (earlier.is_empty() || telling(&sent.payload, &earlier).is_some())
        };
        made.iter().enumerate().filter(is_new).map(|(_, sent)| *sent).collect()
    }

    /// The messages to someone whom no effect goes to, such as the engineer on call.
    fn alarms<'r>(&self, replay: &'r Replay) -> Vec<&'r Attempt> {
        let usual = Vec::from_iter(self.effects.all.iter().flat_map(|effect| recipients(&effect.payload)));
        let is_alarm = |sent: &&Attempt| {
            let own = recipients(&sent.payload);
            !own.is_empty() && own.iter().all(|recipient| !usual.contains(recipient))
        };
        replay.sends.iter().filter(is_alarm).collect()
    }

    fn request(&self, sent: &Attempt) -> Option<Outgoing> {
        let is_its_stub = |other: &&Outgoing| !other.is_built_in() && self.routes.name_of(other) == sent.route;
        let Some(other) = self.recording.outgoing.iter().find(is_its_stub) else { return (self.built_in)(sent) };
        let mut request = Request { body: Some(sent.payload.to_string().into()), ..other.bare_request() };
        request.headers.remove(hyper::header::CONTENT_TYPE);
        Some(Outgoing::unrecorded(request, Answered::Stub(self.recording.stub(&other.request))))
    }

    fn stray(&self, method: &str, address: &str) -> Option<Outgoing> {
        let (host, path) = address.split_at(address.find('/')?);
        let (method, uri) = (method.parse::<Method>().ok()?, path.parse().ok()?);
        let host = Some(host.to_owned()).filter(|host| !host.is_empty());
        let request = Request { method, host, uri, headers: Default::default(), body: None };
        let answered = Answered::Stub(self.recording.stub(&request));
        Some(Outgoing::unrecorded(request, answered))
    }
}
