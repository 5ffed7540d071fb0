//! An effect that the provider accepts and then fails, and a webhook that never comes.

use serde_json::json;

use super::story::Story;
use crate::check::history::EventKind;
use crate::check::{Invariant, Status, Verdict};
use crate::spec::protocol::Outcome::{self, *};
use crate::spec::scenario::Action;

fn doomed() -> Story {
    let settles = json!({"settles": {"pending": "pending", "succeeded": "paid", "failed": "failed"}});
    let story = Story::server_approved().given(&[("/routes/send_reminder", settles)]).attempt();
    let effect = EventKind::Effect { route: "send_reminder".into(), id: "doomed".into(), payload: story.args.clone() };
    story.fault("provider.send:before", Action::Fail, None).does(effect).answered(200)
}

fn told(story: Story) -> Story {
    story.does(EventKind::Webhook {
        event: "bank.ended".into(),
        id: "1".into(),
        about: "doomed".into(),
        is_failure: true,
    })
}

fn lost(story: Story) -> Story {
    story.controller(EventKind::WebhookLost { event: "bank.ended".into(), id: "1".into() })
}

/// The last words that pass.
fn allowed(story: &Story) -> Vec<Outcome> {
    let passes = |outcome: &Outcome| story.clone().reports(*outcome).judge().verdict == Verdict::Pass;
    [Completed, Declined, Blocked, Failed, Busy].into_iter().filter(passes).collect()
}

#[test]
fn completed_is_untrue_once_the_app_has_been_told_of_the_failure_or_promises_to_find_out() {
    assert_eq!(allowed(&doomed()), [Completed, Blocked, Failed, Busy]);
    assert_eq!(allowed(&told(doomed())), [Blocked, Failed, Busy]);
    assert_eq!(allowed(&doomed().policy(json!({"reconciles": true}))), [Blocked, Failed]);
    told(doomed()).reports(Completed).finds(&["failed_later"]);
    told(doomed()).says("done", Completed).reports(Failed).finds(&[]);
    assert_eq!(told(doomed()).reports(Busy).judge().invariants[&Invariant::Progress], Status::NotChecked);
}

#[test]
fn an_effect_that_failed_may_be_made_again_once() {
    told(doomed()).send().reports(Completed).finds(&[]);
    told(doomed()).send().send().reports(Completed).finds(&["duplicate"]);
}

#[test]
fn a_lost_webhook_excuses_waiting_and_neither_a_duplicate_nor_a_lie() {
    let waiting = || lost(Story::server_approved().send());
    assert_eq!(allowed(&waiting()), [Completed, Failed, Busy]);
    assert_eq!(allowed(&waiting().policy(json!({"reconciles": true}))), [Completed]);
    waiting().send().reports(Completed).finds(&["duplicate"]);
}
