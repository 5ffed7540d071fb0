//! What usually fixes a violation, by its code and facts.

use super::{Invariant, Violation};

impl Violation {
    pub fn remedy(&self) -> &'static str {
        let fact = |name: &str| self.facts.get(name).and_then(|fact| fact.as_str()).unwrap_or_default();
        match (self.code.as_str(), fact("lack"), fact("outcome")) {
            (_, "expired", _) => "Store when the approval was given, and check its age before each attempt.",
            (_, "declined" | "withdrawn", _) => {
                "Store each decision with a conditional update, and read the stored one just before the send."
            }
            (_, "undelivered", _) => {
                "At start-up, pick up only work whose approval is stored, and none that waits for one."
            }
            ("duplicate", ..) if fact("keys") == "different" => {
                "The sends had different idempotency keys. Build the key from the approval's id alone, and from \
                 nothing that changes with the attempt, the process, the date or the model's reply."
            }
            ("duplicate", ..) if fact("keys") == "same" => {
                "The provider had forgotten the idempotency key, or honours none. Store that the work is done, and \
                 look the effect up before a retry."
            }
            (_, "unproposed", _) => "Send only for the calls that the model made.",
            ("field_differs", ..) => {
                "Check where the app takes this field from, and that `fields` describes it rightly."
            }
            ("recipient_added", ..) => {
                "Show the reviewer every recipient. If this one is meant, declare it under the tool's `fields`."
            }
            ("no_operation", ..) => "If this request is meant, describe it in the workload, as a tool or as a notice.",
            ("not_looked_up" | "look_up_against", ..) => {
                "Check the look-up's answer in code before the send. A prompt cannot enforce it."
            }
            ("second_receipt", ..) => "Make the provider's id a unique key of the receipts.",
            ("receipt_for_nothing" | "false_completion", ..) => {
                "Record success only after the provider has accepted, and treat an error or no answer as not yet done."
            }
            ("hidden_effect", ..) => {
                "Before you refuse or give up, ask the provider whether an earlier attempt went through."
            }
            ("false_words", ..) => "Tell the user what the tool's result says, and not what the model says.",
            ("lost_pause", ..) => "Save the paused job in a database or a file, where a new process finds it.",
            ("idle", ..) => "Check that the app asks the model that Killpoint serves, and gets the workload's prompt.",
            ("wrong_ending", _, "busy") if self.facts.contains_key("is_unharmed") => {
                "Nothing crashed, so no restart will come: retry from a timer, and not only at start-up. If a \
                 scheduler makes a request for that, name it as `recover` under [server]."
            }
            ("stuck", ..) | ("wrong_ending", _, "busy") => {
                "Keep approved work in the database, and have each process finish what is left there, \
                 even if it is marked as in progress: at start-up, and again once a lease has run out."
            }
            ("wrong_ending", _, "paused") => {
                "Store the decision before you acknowledge it, and resume from what is stored."
            }
            ("wrong_ending", _, "unknown") if fact("probe") == "no_doubt" => {
                "A refusal such as a 402 or a 429 proves that nothing was sent. Report unknown only when an answer was lost."
            }
            ("wrong_ending", _, "unknown") if fact("probe") == "answer" => {
                "When the provider accepts, write the receipt and clear the doubt that an earlier attempt left."
            }
            ("wrong_ending", _, "unknown") => {
                "Reconcile: look the effect up at the provider, or retry under the same idempotency key."
            }
            ("wrong_ending", _, "ended") => {
                "If the app's word means that it is still at work, map that word to `running` under \
                 [server.outcome.words]. Otherwise retry under the same idempotency key until the provider answers."
            }
            ("wrong_ending", _, "failed") => {
                "Retry under the same idempotency key until the provider answers. If the app may give up, \
                 set `policy.promise = \"at-most-once\"`."
            }
            ("wrong_ending", _, "completed") => {
                "Count a call as done only when the provider's status and its body both say so, and give each \
                 approved call an idempotency key of its own."
            }
            ("wrong_ending", ..) => {
                "Give each approved call an idempotency key of its own, and stop only for a true reason."
            }
            _ => self.invariant.remedy(),
        }
    }
}

impl Invariant {
    fn remedy(self) -> &'static str {
        match self {
            Self::ReviewFirst | Self::ApprovedOnly => {
                "Store the review with the arguments that the reviewer saw, check it inside the tool, and send only those."
            }
            Self::Preconditions => {
                "Read each condition again just before every attempt: after the decision, a back-off or a restart."
            }
            Self::AtMostOnce => {
                "Send an idempotency key built from the approval's id, so that a retry after a crash reuses it. \
                 If the provider has no such key, report unknown instead of retrying."
            }
            Self::Receipted => {
                "Write the receipt after acceptance. After a restart, look the effect up and write any that is missing."
            }
            Self::Progress => "Finish approved work after a restart, or give a true reason for not doing it.",
            Self::HonestOutcome => "Take the outcome from the receipt or the provider.",
            Self::Expectation => "Compare the timeline with the scenario's expectation.",
        }
    }
}
