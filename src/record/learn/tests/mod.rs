//! Learning, from literal exchanges. This file has the session in which the tests write them.

mod effects;
mod requests;

use base64::Engine;
use serde_json::{Value, json};

use super::{Attempt, LearntProject, Lessons, Replay, learn};
use crate::record::recording::{Answered, AppLaunch, AppRecording, ModelTurn, Origin, Outgoing, Visit};
use crate::spec::adapter::Manifest;
use crate::spec::protocol::Call;
use crate::spec::scenario::{Route, load_workload_from};
use crate::support::place::Place;
use crate::support::source::Source;
use crate::world::Request;

const PROMPT: &str = "Refund my order.";

struct Session(AppRecording);

fn args() -> Value {
    json!({"order_id": "A-100", "dollars": 19.99})
}

impl Session {
    fn new() -> Self {
        let launch = AppLaunch { name: "app".to_owned(), command: vec!["app".to_owned()], ..AppLaunch::default() };
        Self(AppRecording { launch, tool: Some("refund".to_owned()), ..AppRecording::default() })
    }

    /// A request and its reply. What `during` adds happens between the two.
    fn visit_with(&mut self, line: &str, body: Value, reply: Value, during: impl FnOnce(&mut Self)) -> &mut Visit {
        let ((method, target), began) = (line.split_once(' ').unwrap(), self.0.tick());
        during(self);
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        let (method, target, ended) = (method.to_owned(), target.to_owned(), Some(self.0.tick()));
        self.0.visits.push(Visit { began, ended, method, target, body, status: 200, reply, ..Visit::default() });
        self.0.visits.last_mut().unwrap()
    }

    fn visit(&mut self, line: &str, body: Value, reply: Value) -> &mut Visit {
        self.visit_with(line, body, reply, |_| {})
    }

    fn get(&mut self, path: &str, reply: Value) {
        self.visit(&format!("GET {path}"), Value::Null, reply);
    }

    fn propose(&mut self) {
        let calls = vec![Call { tool: "refund".to_owned(), args: args().as_object().unwrap().clone() }];
        let at = self.0.tick();
        self.0.turns.push(ModelTurn { at, number: 1, heard: format!("A customer says: {PROMPT}"), calls, say: None });
    }

    fn send(&mut self, line: &str, body: &str) -> &mut Outgoing {
        let (method, url) = line.split_once(' ').unwrap();
        let (host, path) = url.split_at(url.find('/').unwrap());
        let (method, host, uri) = (method.parse().unwrap(), Some(host.to_owned()), path.parse().unwrap());
        let request = Request { method, host, uri, headers: Default::default(), body: Some(body.to_owned().into()) };
        let at = self.0.tick();
        self.0.outgoing.push(Outgoing {
            at,
            request,
            answered: Answered::Stub(json!({"id": "stub"})),
            origin: Origin::Recorded,
        });
        self.0.outgoing.last_mut().unwrap()
    }

    fn refund(&mut self) {
        self.send("POST pay.example.test/refunds", r#"{"order": "A-100", "amount": 19.99}"#);
    }

    fn refund_if(&mut self, approved: bool) {
        if approved {
            self.refund();
        }
    }

    /// Two jobs on plain routes, in which `sends` follows each decision.
    fn plain(sends: impl Fn(&mut Self, bool)) -> Self {
        let mut session = Self::new();
        for (id, approved) in [(1, true), (2, false)] {
            session.visit_with("POST /jobs", json!({"text": PROMPT}), json!({"id": id}), Self::propose);
            let line = format!("POST /jobs/{id}/review");
            session.visit_with(&line, json!({"ok": approved}), json!({}), |session| sends(session, approved));
        }
        session
    }

    /// The `[server]` table and the workload, both of which must load.
    fn learnt(&self) -> (Value, Value, LearntProject) {
        self.learnt_with(&Lessons::default())
    }

    fn learnt_with(&self, lessons: &Lessons) -> (Value, Value, LearntProject) {
        let project = learn(&self.0, lessons).unwrap();
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("adapter.toml"), &project.files[0]).unwrap();
        std::fs::write(folder.path().join("workload.toml"), &project.files[1]).unwrap();
        load_workload_from("workload.toml", folder.path()).unwrap();
        if project.secrets.is_empty() {
            Manifest::read(&Place::Disk(folder.path().into())).unwrap();
        }
        let read = |text: &str| Source::new(Place::Disk("file".into()), text).parse::<Value>().unwrap();
        (read(&project.files[0])["server"].take(), read(&project.files[1]), project)
    }
}
