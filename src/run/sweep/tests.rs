//! The sweep of literal histories.

use serde_json::{Value, json};

use super::*;
use crate::spec::scenario::load_suite;
use crate::support::place::Place;

/// One request of a history: its boundary, and its events.
type Request = (&'static str, Vec<Value>);

fn commit(tables: &[&str]) -> Request {
    ("db.commit", vec![json!({"kind": "commit", "database": "app.db", "tables": tables, "wal": true})])
}

fn send() -> Request {
    let events = [
        json!({"kind": "attempt", "route": "send_reminder", "key": "k", "payload": {}}),
        json!({"kind": "effect", "route": "send_reminder", "id": "1", "payload": {}}),
    ];
    ("provider.send", events.into())
}

/// A server that writes its schema as it starts, does this after the approval, and has a heartbeat afterwards.
fn history(work: Vec<Request>) -> Vec<Event> {
    let alone = |what: Value| ("", vec![what]);
    let step = |index: usize, action: &str| alone(json!({"kind": "step", "index": index, "action": action}));
    let begin = [
        step(2, "resume"),
        alone(json!({"kind": "spawn", "pid": 1, "name": null})),
        commit(&["schema"]),
        alone(json!({"kind": "job", "task": "resume", "decisions": 1})),
    ];
    let end = [
        alone(json!({"kind": "outcome", "outcome": "completed"})),
        alone(json!({"kind": "clock", "now": 60})),
        commit(&["heartbeats"]),
    ];
    let (mut events, mut counts) = (Vec::new(), crate::spec::scenario::Counts::default());
    for (name, own) in begin.into_iter().chain(work).chain(end) {
        let boundary = (!name.is_empty()).then(|| format!("{name}#{}", counts.add(name)));
        for mut event in own {
            let head = json!({"seq": events.len() + 1, "worker": 1, "boundary": boundary});
            event.as_object_mut().unwrap().extend(head.as_object().unwrap().clone());
            events.push(serde_json::from_value(event).unwrap());
        }
    }
    events
}

fn sweep(events: &[Event]) -> Swept {
    sweep_with(events, |_| {})
}

fn sweep_with(events: &[Event], change: impl FnOnce(&mut Adapter)) -> Swept {
    let suite = load_suite("standard", None).unwrap();
    let mut server = Adapter::in_folder(Place::embedded("starters").join("server"), "").unwrap();
    change(&mut server);
    let swept = Sweep::new(suite.iter().find(|case| case.name == "approve").unwrap(), &suite).of(&server, events);
    swept.cases.iter().for_each(|case| case.validate().unwrap());
    swept
}

/// The kinds of fault at a point, in order.
fn faults_at(swept: &Swept, point: &str) -> String {
    let own = swept.cases.iter().filter(|case| case.params["at"] == format!("resume/{point}"));
    Vec::from_iter(own.map(|case| case.params["fault"].as_str())).join(" ")
}

// Elsewhere no commit to SQLite can be struck.
#[cfg(target_os = "linux")]
#[test]
fn each_point_gets_what_it_admits_unless_a_named_scenario_or_a_neighbour_has_that() {
    let swept = sweep(&history(vec![commit(&["audit_log", "jobs"]), send(), commit(&["jobs"])]));
    for (point, faults) in [
        ("db.commit.jobs:before", "fail slow overlap replica"),
        ("db.commit.jobs:after", "kill term"),
        ("provider.send_reminder:before", "term outage slow hang overlap replica"),
        ("provider.send_reminder:after", "term slow hang"),
        ("db.commit.jobs:before#2", "fail slow"),
        ("db.commit.jobs:after#2", "kill"),
    ] {
        assert_eq!(faults_at(&swept, point), faults, "{point}");
    }
    assert_eq!((swept.cases.len(), swept.untried.len()), (18, 0), "the start and the heartbeat are left alone");
}

#[test]
fn a_second_send_gets_the_faults_that_the_named_scenarios_give_the_first() {
    let swept = sweep(&history(vec![commit(&["jobs"]), send(), send()]));
    assert_eq!(faults_at(&swept, "provider.send_reminder:after#2"), "kill term drop error slow hang");
}

#[cfg(target_os = "linux")]
#[test]
fn the_commits_that_matter_are_swept_among_hundreds_and_the_rest_are_named() {
    let noise = || (0..100).flat_map(|_| [commit(&["checkpoints"]), commit(&["cache"])]);
    let work = [commit(&["jobs"])].into_iter().chain(noise()).chain([send()]).chain(noise()).chain([commit(&["jobs"])]);
    let swept = sweep(&history(work.collect()));
    for point in ["jobs:after", "jobs:after#2", "cache:after#100", "cache:after#101", "checkpoints:after#101"] {
        assert!(faults_at(&swept, &format!("db.commit.{point}")).contains("kill"), "{point}");
    }
    let left_out =
        "sweep: points beyond its cap (192 at resume/db.commit.cache and 197 at resume/db.commit.checkpoints)";
    assert_eq!(swept.untried, [left_out]);
}

#[test]
fn a_write_to_a_log_renames_no_trial() {
    let about_jobs = |work| {
        let cases = sweep(&history(work)).cases.into_iter().filter(|case| !case.params["at"].contains("audit"));
        BTreeMap::from_iter(cases.map(|case| (case.key(), case.scenario)))
    };
    let audited = vec![commit(&["audit"]), commit(&["audit", "jobs"]), send()];
    assert_eq!(about_jobs(audited), about_jobs(vec![commit(&["jobs"]), send()]));
}

#[test]
fn an_app_off_the_clock_gets_no_long_fault_and_one_with_no_visible_write_says_so() {
    let unwatched = ("", vec![json!({"kind": "unwatched", "why": "time was real, since it is static"})]);
    let swept = sweep(&history(vec![send(), unwatched]));
    assert_eq!(faults_at(&swept, "provider.send_reminder:before"), "term overlap replica");
    let untried = [
        "sweep: outage, slow and hang (time was real, since it is static)",
        "sweep: faults at the app's own writes, since none was seen",
    ];
    assert_eq!(swept.untried, untried);
}

#[cfg(target_os = "linux")]
#[test]
fn a_store_that_is_not_watched_is_named_and_adds_a_kill_before_each_point() {
    let swept = sweep_with(&history(vec![commit(&["jobs"]), send()]), |app| {
        let processes = json!({"queue": {"command": ["nats"], "lasts": true}, "cache": {"command": ["redis-server"], "lasts": true}});
        app.manifest.server.as_mut().unwrap().processes = serde_json::from_value(processes).unwrap();
    });
    assert_eq!(swept.untried, ["sweep: faults at writes to `queue`, which Killpoint cannot watch"]);
    assert!(faults_at(&swept, "db.commit.jobs:before").contains("kill"));
}

#[cfg(target_os = "linux")]
#[test]
fn each_given_store_restarts_after_the_decision_and_under_the_send() {
    let work = vec![commit(&["jobs"]), commit(&["outbox"]), send(), commit(&["jobs"])];
    let swept = sweep_with(&history(work), |app| (app.manifest.postgres, app.manifest.redis) = (true, true));
    let restarts = swept.cases.iter().filter(|case| case.params["fault"].starts_with("restart"));
    let mut labels = Vec::from_iter(restarts.map(|case| format!("{} {}", case.params["at"], case.params["fault"])));
    labels.sort();
    let expected = [
        "resume/db.commit.jobs:after restart-postgres",
        "resume/db.commit.jobs:after restart-redis",
        "resume/provider.send_reminder:before restart-postgres",
        "resume/provider.send_reminder:before restart-redis",
    ];
    assert_eq!(labels, expected);
}
