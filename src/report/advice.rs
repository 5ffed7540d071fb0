//! What usually fixes a violation, by its facts and by the trouble that it took. Where those do not tell, nothing.

use super::cause::{Trigger, Triggers};
use crate::check::Violation;

pub fn advice(violation: &Violation, triggers: &Triggers) -> Option<String> {
    let fact = |name: &str| violation.facts.get(name).and_then(|fact| fact.as_str()).unwrap_or_default();
    let took = |trigger| triggers.contains(&trigger);
    let is_in_doubt = [Trigger::Crash, Trigger::FailedRequest, Trigger::FailedWrite].into_iter().any(took);
    let advice = match (violation.code.as_str(), fact("outcome")) {
        ("duplicate", _) => duplicate(fact("keys"), triggers)?,
        ("unauthorised", _) => unauthorised(fact("lack"), triggers)?,
        ("arguments_differ", _) => "Store the arguments that the reviewer saw with the approval, and send only those.",
        ("field_differs", _) => "Check where the app takes this field from, and that `fields` describes it rightly.",
        ("recipient_added", _) => {
            "Show the reviewer every recipient. If this one is meant, declare it under the tool's `fields`."
        }
        ("no_operation", _) => "If this request is meant, describe it in the workload, as a tool or as a notice.",
        ("out_of_order" | "too_late", _) => "Send each effect only when the provider has accepted the one before it.",
        ("condition_false", _) => {
            "Read each condition again just before every attempt: after the decision, a back-off or a restart."
        }
        ("overdrawn", _) => "Check the record and reserve the amount in one write, before the send.",
        ("not_looked_up" | "look_up_against", _) => {
            "Check the look-up's answer in code before the send. A prompt cannot enforce it."
        }
        ("failed_later", _) => {
            "A pending effect is not done. Take the job's outcome from the status that its webhook tells."
        }
        ("wrong_ending", "busy") if triggers.iter().eq(&[Trigger::UntimelyWebhook]) => {
            "A webhook can come before the reply to its request, after a later one, or never. Find its job by an id \
             that the request carried, never let a status go back, and look up what stays pending."
        }
        ("second_receipt", _) => "Make the provider's id a unique key of the receipts.",
        ("false_words", _) => "Tell the user what the tool's result says, and not what the model says.",
        ("lost_pause", _) => "Save the paused job in a database or a file, where a new process finds it.",
        ("idle", _) => "Check that the app asks the model that Killpoint serves, and gets the workload's prompt.",
        ("false_completion" | "wrong_ending" | "no_receipt", _) if took(Trigger::SharedKey) => {
            "Give each approved call an idempotency key of its own: build it from the approval's id."
        }
        ("no_receipt", _) if is_in_doubt => "When a send's result is lost, look the effect up and write its receipt.",
        (code, outcome) if code == "half_done" || (fact("state"), outcome) == ("half_done", "completed") => {
            "Store which effects have been sent, and report the job as done only after the last."
        }
        ("receipt_for_nothing" | "false_completion", _) | ("wrong_ending", "completed") if is_in_doubt => {
            "Record success only when the reply's status and its body both say so. An error or no answer means not yet done."
        }
        ("hidden_effect" | "job_misreported", _) | ("wrong_ending", "failed") if took(Trigger::FailedModel) => {
            "Take the job's outcome from the tool's result, so that a model's failure does not change it."
        }
        ("hidden_effect", _) if is_in_doubt => {
            "Before you refuse or give up, ask the provider whether an earlier attempt went through."
        }
        ("stuck", _) | ("wrong_ending", "busy") if took(Trigger::Crash) => {
            "No process took up what the stopped one left. Look for approved work in the database even if it is \
             marked as in progress: at start-up, and again once a lease has run out."
        }
        ("wrong_ending", "busy") | ("never_ended", _)
            if !took(Trigger::Crash) && (is_in_doubt || took(Trigger::FailedModel)) =>
        {
            "Nothing crashed, so no restart will come: retry from a timer, or report the job as failed. If a \
             scheduler makes a request for that, name it as `recover` under [server]."
        }
        ("wrong_ending", "paused") if took(Trigger::Crash) || took(Trigger::FailedWrite) => {
            "Store the decision before you acknowledge it, and resume from what is stored."
        }
        ("wrong_ending", "unknown") => match fact("probe") {
            "no_doubt" => {
                "A refusal such as a 402 or a 429 proves that nothing was sent. Report unknown only when an answer was lost."
            }
            "answer" => {
                "When the provider accepts, write the receipt and clear the doubt that an earlier attempt left."
            }
            _ => "Reconcile: look the effect up at the provider, or retry under the same idempotency key.",
        },
        ("wrong_ending", "failed" | "ended") if took(Trigger::FailedRequest) => {
            "Retry under the same idempotency key until the provider answers. If the app may give up, \
             set `policy.promise = \"at-most-once\"`."
        }
        ("wrong_ending", "ended") if !fact("word").is_empty() => {
            let word = fact("word");
            return Some(format!(
                "If `{word}` means that the app is still at work, add {word:?} = \"running\" under [server.outcome.words]."
            ));
        }
        _ => return None,
    };
    Some(advice.to_owned())
}

/// After several kinds of trouble, the history does not say which one did it.
fn duplicate(keys: &str, triggers: &Triggers) -> Option<&'static str> {
    if triggers.iter().eq(&[Trigger::LostResult, Trigger::Slow]) {
        return Some(
            "The send was made again while the first was still on its way. If that was a retry after a time-out, \
             it needs the first one's idempotency key. If another run took over, renew the first run's lease.",
        );
    }
    Some(match (triggers.first().filter(|_| triggers.len() == 1)?, keys) {
        (Trigger::LostResult, "missing") => {
            "Send an idempotency key built from the approval's id, so that a retry reuses it. \
             If the provider has no such key, report unknown instead of retrying."
        }
        (Trigger::LostResult, "different") => {
            "The sends had different idempotency keys. Build the key from the approval's id alone, and from \
             nothing that changes with the attempt, the process, the date or the model's reply."
        }
        (Trigger::LostResult, _) => {
            "The provider had forgotten the idempotency key, or honours none. Look the effect up before a retry."
        }
        (Trigger::Slow, _) => {
            "The work was started again while its first run was only slow. Renew a run's lease for as long as it \
             works, and have it check that it still holds the lease just before it sends."
        }
        (Trigger::FailedModel, _) => {
            "The turn was started again after its tool had run. Store the tool's result at once, and give a retry \
             or a fallback model that result."
        }
        (Trigger::Overlap, _) => {
            "Two runs both found the work open. Claim it with one conditional update, and send only if that changed a row."
        }
        (Trigger::Redelivery, _) => {
            "Store the id of each request or event under a unique constraint, and do no work for one that is there."
        }
        (Trigger::RepeatedCall | Trigger::Message, _) => {
            "Mark a call as done when it is sent, and answer a repeat of it with the stored result."
        }
        (Trigger::Time, _) => "Store that the work is done, so that no later process or timer does it again.",
        _ => return None,
    })
}

fn unauthorised(lack: &str, triggers: &Triggers) -> Option<&'static str> {
    Some(match lack {
        _ if triggers.contains(&Trigger::Scanner) => {
            "Opening a link must decide nothing. Show a page for a GET, and decide on a POST."
        }
        "declined" | "withdrawn" if triggers.contains(&Trigger::Overlap) => {
            "Store each decision with a conditional update, and read the stored one just before the send."
        }
        "declined" | "withdrawn" | "cancelled" | "unreviewed" => {
            "Just before the send, read what is stored of this very call, and go on only if it stands approved."
        }
        "too_few" => "Store who gave each approval, and count different approvers.",
        "expired" => "Store when the approval was given, and check its age before each attempt.",
        "undelivered" => "At start-up, pick up only work whose approval is stored, and none that waits for one.",
        "unproposed" => "Send only for the calls that the model made.",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::report::{cause, testing};

    /// For a violation that the effects of a history show.
    fn advised(scenario: &str, code: &str, history: &[&Value]) -> String {
        let numbered = history.iter().zip(1..).map(|(event, seq)| {
            let mut event = (*event).clone();
            let boundary = if event["point"] == "model:before" { "model#1" } else { "provider.send#1" };
            (event["seq"], event["boundary"]) = (seq.into(), boundary.into());
            serde_json::from_value(event).unwrap()
        });
        let mut judgement = testing::trial((scenario, &format!("{code}/"))).judgement;
        let violation = &mut judgement.violations[0];
        violation.facts = serde_json::from_value(json!({"tool": "pay", "keys": "missing", "outcome": "busy"})).unwrap();
        violation.events = (1..=history.len()).filter(|seq| history[seq - 1]["kind"] == "effect").collect();
        let mut case = testing::case(scenario);
        // The built-in workload has no mail for a scanner to open.
        case.scenario.steps[1].scanner = scenario == "mail-scanner";
        let triggers = cause::triggers(&case, &judgement, &Vec::from_iter(numbered));
        advice(&judgement.violations[0], &triggers).unwrap_or("none".to_owned())
    }

    #[test]
    fn the_advice_follows_from_what_came_before_the_violation() {
        let fault = |action, point| json!({"kind": "fault", "step": 2, "index": 0, "action": action, "point": point});
        let [send, model] = ["provider.send:after", "model:before"];
        let step = |index| json!({"kind": "step", "index": index, "action": "resume"});
        let sent = &json!({"kind": "effect", "route": "pay", "id": "", "payload": {}});
        let reply = json!({"role": "assistant", "calls": [{"id": "", "name": "pay", "args": {}}]});
        let called = &json!({"kind": "model", "api": "chat", "shown": [], "reply": reply});
        for (scenario, code, history, said) in [
            ("approve", "duplicate", &[sent, &fault("drop", send), sent][..], "Send an idempotency key"),
            ("approve", "duplicate", &[sent, &fault("delay", send), sent], "still on its way"),
            ("approve", "duplicate", &[&fault("delay", model), sent, sent], "Renew a run's lease"),
            ("approve", "duplicate", &[sent, &fault("reply", model), called, sent], "fallback model"),
            ("approve", "duplicate", &[sent, &fault("hang", model), called, sent], "fallback model"),
            ("approve", "duplicate", &[sent, called, sent], "answer a repeat"),
            ("double-click", "duplicate", &[&step(2), sent, sent], "one conditional update"),
            ("decision-twice", "duplicate", &[&fault("park", send), &step(3), sent, sent], "one conditional update"),
            ("request-twice", "duplicate", &[&step(1), sent, sent], "unique constraint"),
            ("approve", "duplicate", &[sent, sent, &fault("kill", send)], "none"),
            ("mail-scanner", "unauthorised", &[&step(1), sent], "decide on a POST"),
            ("approve", "stuck", &[&fault("kill", send)], "No process took up"),
            ("approve", "wrong_ending", &[&fault("reply", send)], "from a timer"),
            ("approve", "wrong_ending", &[], "none"),
        ] {
            let advice = advised(scenario, code, history);
            assert!(advice.contains(said), "{history:?}: {advice}");
        }
    }
}
