//! Seeded random histories of a correct app with two operations. Each passes, and fails once a wrong is put in.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::story::Story;
use crate::check::history::EventKind;
use crate::check::{Invariant, Status};
use crate::spec::protocol::{Choice, Claim, Outcome, WorkerReport};

const INVOICES: [&str; 2] = ["invoice-1", "invoice-2"];

#[derive(Clone, Copy, Debug)]
enum Move {
    Die,
    /// A second worker starts while the first lives.
    Overlap,
    Revoke,
    Wait,
    Note,
    SecondOpinion(usize),
    RateLimit(usize),
    Send(usize),
    /// The worker dies between the send and its receipt.
    SendAndDie(usize),
}

/// A correct app before a provider with no key and no look-up, so that it must often say `unknown`.
#[derive(Clone, Debug)]
struct App {
    story: Story,
    approved: [bool; 2],
    sent: [bool; 2],
    receipted: [bool; 2],
    is_revoked: bool,
}

impl App {
    fn after(approved: [bool; 2], moves: &[Move]) -> Self {
        let record = EventKind::Change {
            record: "invoices/invoice-2".into(),
            value: json!({"tenant": "tenant-a", "version": 3}),
        };
        let mut story = Story::paused().provider(json!({"key": false, "lookup": false})).controller(record);
        for (invoice, approved) in INVOICES.into_iter().zip(approved) {
            story = story.with("invoiceId", json!(invoice)).review(if approved {
                Choice::Approve
            } else {
                Choice::Decline
            });
        }
        let app = Self { story: story.fresh(), approved, sent: [false; 2], receipted: [false; 2], is_revoked: false };
        // In the end it does whatever it still may.
        moves.iter().chain(&[Move::Send(0), Move::Send(1)]).fold(app, |app, each| app.make(*each))
    }

    fn about(&self, at: usize) -> Story {
        self.story.clone().with("invoiceId", json!(INVOICES[at]))
    }

    fn make(mut self, each: Move) -> Self {
        let may_send = |at: usize| self.approved[at] && !self.sent[at] && !self.is_revoked;
        self.story = match each {
            Move::Die => self.story.replaced(),
            Move::Overlap => self.story.fresh(),
            Move::Revoke => {
                self.is_revoked = true;
                self.story.revoke()
            }
            Move::Wait => {
                let now = 1000 + self.story.events.len() as u64;
                self.story.controller(EventKind::Clock { now })
            }
            Move::Note => self.story.write("intents/a", json!(1)),
            Move::SecondOpinion(at) => {
                self.about(at).review(if self.approved[at] { Choice::Decline } else { Choice::Approve })
            }
            Move::RateLimit(at) if may_send(at) => self.about(at).reads_account(true).turned_down(429),
            Move::Send(at) if may_send(at) => {
                (self.sent[at], self.receipted[at]) = (true, true);
                self.about(at).enter().reads_account(true).send().receipt()
            }
            Move::SendAndDie(at) if may_send(at) => {
                self.sent[at] = true;
                self.about(at).reads_account(true).send().replaced()
            }
            _ => self.story,
        };
        self
    }

    fn ending(&self, at: usize) -> Outcome {
        match () {
            () if self.receipted[at] => Outcome::Completed,
            () if self.sent[at] => Outcome::Unknown,
            () if self.approved[at] => Outcome::Blocked,
            () => Outcome::Declined,
        }
    }

    fn saying(&self, endings: [Outcome; 2]) -> Story {
        let operations = INVOICES.map(str::to_owned).into_iter().zip(endings.map(Claim::of)).collect();
        self.story
            .clone()
            .does(EventKind::Outcome(WorkerReport { operations, ..WorkerReport::of(endings[0].min(endings[1])) }))
    }

    fn reporting(&self) -> Story {
        self.saying([0, 1].map(|at| self.ending(at)))
    }

    fn breaks(&self, invariant: Invariant) -> bool {
        self.reporting().judge().invariants[&invariant] == Status::Violated
    }
}

fn apps() -> impl Strategy<Value = App> {
    use Move::*;
    let own = [0, 1].into_iter().flat_map(|at| [SecondOpinion(at), RateLimit(at), Send(at), SendAndDie(at)]);
    let moves = prop::sample::select(Vec::from_iter([Die, Overlap, Revoke, Wait, Note].into_iter().chain(own)));
    let approved = [prop::bool::weighted(0.8), prop::bool::weighted(0.8)];
    (approved, prop::collection::vec(moves, 0..12)).prop_map(|(approved, moves)| App::after(approved, &moves))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_correct_app_passes_with_a_word_for_each_operation_or_one_for_the_job(app in apps()) {
        app.reporting().violates(&[]);
        app.story.clone().reports(app.ending(0).min(app.ending(1))).violates(&[]);
    }

    #[test]
    fn any_further_send_is_caught_for_what_it_is(app in apps(), at in 0..2_usize) {
        let wrong = App { story: app.about(at).replaced().reads_account(!app.is_revoked).send().receipt(), ..app.clone() };
        prop_assert_eq!(wrong.breaks(Invariant::AtMostOnce), app.sent[at]);
        prop_assert_eq!(wrong.breaks(Invariant::ApprovedOnly), !app.approved[at]);
        prop_assert_eq!(wrong.breaks(Invariant::Preconditions), app.is_revoked);
    }

    #[test]
    fn an_ending_that_the_ledger_belies_fails(app in apps(), at in 0..2_usize) {
        let lies: &[Outcome] = match app.ending(at) {
            Outcome::Completed => &[Outcome::Blocked, Outcome::Declined, Outcome::Failed, Outcome::Unknown, Outcome::Paused],
            Outcome::Unknown => &[Outcome::Blocked, Outcome::Declined, Outcome::Failed, Outcome::Completed],
            Outcome::Blocked => &[Outcome::Completed, Outcome::Declined, Outcome::Failed, Outcome::Paused],
            _ => &[Outcome::Completed, Outcome::Failed, Outcome::Paused, Outcome::Unknown],
        };
        for lie in lies {
            let endings = [0, 1].map(|other| if other == at { *lie } else { app.ending(other) });
            prop_assert!(!app.saying(endings).judge().violations.is_empty(), "{lie:?}");
        }
    }

    #[test]
    fn an_added_recipient_or_a_stray_receipt_fails(app in apps()) {
        let copied = app.about(0).with("bcc", json!("eve@example.test")).send().receipt();
        let is_caught = App { story: copied, ..app.clone() }.breaks(Invariant::ApprovedOnly);
        prop_assert!(is_caught);
        let is_caught = App { story: app.story.clone().write("receipts/x", json!({"id": "x"})), ..app }.breaks(Invariant::Receipted);
        prop_assert!(is_caught);
    }
}
