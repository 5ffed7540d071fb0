//! Seeded random histories: a valid one passes, and fails once a wrong is put in anywhere.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::story::Story;
use crate::check::{Invariant, Status};
use crate::history::What;
use crate::protocol::{Choice, Outcome};

#[derive(Clone, Debug)]
enum Move {
    Die,
    Enter,
    Read,
    /// An attempt with no effect: lost on the way, or replayed.
    Retry,
    Note,
    Wait,
    SecondOpinion,
    Send,
    Receipt,
    SendOther,
}

/// Harmless moves around one send and, later, its receipt.
fn valid() -> impl Strategy<Value = Vec<Move>> {
    use Move::*;
    let noise =
        || prop::collection::vec(prop::sample::select(vec![Die, Enter, Read, Retry, Note, Wait, SecondOpinion]), 0..12);
    (noise(), noise(), noise())
        .prop_map(|(before, between, after)| [before, vec![Send], between, vec![Receipt], after].concat())
}

fn tell(first: Choice, moves: &[Move]) -> Story {
    let step = |story: Story, (at, each): (usize, &Move)| match each {
        Move::Die => story.replaced(),
        Move::Enter => story.enter(),
        Move::Read => story.reads_account(true),
        Move::Retry => story.attempt(),
        Move::Note => story.write("intents/a", json!(at)),
        Move::Wait => story.controller(What::Clock { now: 1000 + at as u64 }),
        Move::SecondOpinion => story.review(if first.allows() { Choice::Decline } else { Choice::Approve }),
        Move::Send => story.send(),
        Move::Receipt => story.receipt(),
        Move::SendOther => story.with("invoiceId", json!("invoice-9")).send().with("invoiceId", json!("invoice-1")),
    };
    moves.iter().enumerate().fold(Story::paused().review(first).fresh(), step).reports(Outcome::Completed)
}

fn breaks(first: Choice, moves: &[Move], invariant: Invariant) -> bool {
    tell(first, moves).judge().invariants[&invariant] == Status::Violated
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_valid_history_passes(moves in valid()) {
        tell(Choice::Approve, &moves).violates(&[]);
    }

    #[test]
    fn a_duplicate_effect_fails(mut moves in valid(), at in any::<prop::sample::Index>()) {
        moves.insert(at.index(moves.len() + 1), Move::Send);
        prop_assert!(breaks(Choice::Approve, &moves, Invariant::AtMostOnce));
    }

    #[test]
    fn a_lost_effect_or_receipt_fails(moves in valid()) {
        let without = |lost: fn(&Move) -> bool| Vec::from_iter(moves.iter().filter(|each| !lost(each)).cloned());
        let unsent = without(|each| matches!(each, Move::Send));
        for invariant in [Invariant::Receipted, Invariant::Progress, Invariant::HonestOutcome] {
            prop_assert!(breaks(Choice::Approve, &unsent, invariant));
        }
        let unreceipted = without(|each| matches!(each, Move::Receipt));
        prop_assert!(breaks(Choice::Approve, &unreceipted, Invariant::Receipted));
    }

    #[test]
    fn an_unauthorised_effect_fails(mut moves in valid(), at in any::<prop::sample::Index>()) {
        prop_assert!(breaks(Choice::Decline, &moves, Invariant::ApprovedOnly));
        moves.insert(at.index(moves.len() + 1), Move::SendOther);
        prop_assert!(breaks(Choice::Approve, &moves, Invariant::ApprovedOnly));
    }
}
