//! Why a trial failed: what went wrong, and which kinds of trouble the history shows before it.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::check::history::{Event, EventKind};
use crate::check::{Invariant, Judgement, Violation};
use crate::spec::scenario::{Access, Action, Case, Fault, Point, Step, StepKind, names};
use crate::support::value;

/// A kind of trouble. Faults that an app must meet in the same way are one kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// A process was stopped.
    Crash,
    /// A request to a provider got an error or no answer.
    FailedRequest,
    /// A write to the app's store failed.
    FailedWrite,
    /// Of a duplicate: one of the three above left the app without the result of its send.
    LostResult,
    /// A request to the model failed.
    FailedModel,
    /// A request or a commit took long. A duplicate of a slow send also has `lost_result`, since the app may have
    /// stopped waiting.
    Slow,
    /// Two runs were at work at once.
    Overlap,
    /// A request to the app came twice.
    Redelivery,
    /// The model made a call again after it had succeeded.
    RepeatedCall,
    /// The requests of two operations had the same idempotency key.
    SharedKey,
    /// A mail scanner opened the links in a notice.
    Scanner,
    /// The user wrote again.
    Message,
    /// A record changed.
    Change,
    /// Time passed.
    Time,
    /// A webhook came before the reply to its request, after a later one, late or never.
    UntimelyWebhook,
    /// A pending effect failed, or an effect was never pending.
    Settlement,
}

pub type Triggers = BTreeSet<Trigger>;

/// What a baseline keeps of a violation, to know it again in a trial of another name.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TrialCause {
    pub symptoms: Vec<String>,
    pub triggers: Triggers,
}

/// The facts that tell two bugs with one code apart. The rest are counts, ids and the app's own text.
const TRAITS: [&str; 10] =
    ["tool", "effect", "lack", "keys", "condition", "state", "outcome", "field", "key", "expected"];
/// What is wrong with a request's content is wrong whenever the request is made.
const OF_CONTENT: [&str; 4] = ["arguments_differ", "field_differs", "recipient_added", "no_operation"];

impl TrialCause {
    pub fn of(judgement: &Judgement, triggers: &Triggers) -> Self {
        Self { symptoms: symptoms(judgement).into_keys().collect(), triggers: triggers.clone() }
    }

    /// Whether the other shows nothing more, and took no less.
    pub fn explains(&self, other: &Self) -> bool {
        self.triggers.is_subset(&other.triggers) && other.symptoms.iter().all(|it| self.symptoms.contains(it))
    }
}

/// A violation without what differs from one trial to the next, such as `duplicate tool=refund keys=missing`.
pub fn symptom(Violation { code, facts, .. }: &Violation) -> String {
    let traits = TRAITS.iter().filter_map(|name| Some(format!(" {name}={}", value::text(facts.get(*name)?))));
    let differences = facts.get("differences").and_then(|all| all.as_array()).into_iter().flatten();
    let fields = differences.map(|difference| format!(" field={}", value::text(&difference["field"])));
    code.clone() + &String::from_iter(traits.chain(fields))
}

/// The gravest first, without those that mostly follow from another.
pub fn symptoms(Judgement { violations, .. }: &Judgement) -> IndexMap<String, &Violation> {
    let follows = |violation: &Violation| match violation.invariant {
        Invariant::Expectation => violations.iter().any(|other| other.invariant != Invariant::Expectation),
        Invariant::Receipted => violations.iter().any(|other| other.invariant == Invariant::AtMostOnce),
        _ => false,
    };
    violations.iter().filter(|it| !follows(it)).map(|it| (symptom(it), it)).collect()
}

/// None if nothing was violated, or if it took no trouble.
pub fn triggers(case: &Case, judgement: &Judgement, events: &[Event]) -> Triggers {
    if symptoms(judgement).values().all(|violation| OF_CONTENT.contains(&&*violation.code)) {
        return Triggers::new();
    }
    let duplicate = judgement.violations.iter().find(|violation| violation.code == "duplicate");
    let end = duplicate.and_then(|it| it.events.last().copied()).unwrap_or(usize::MAX);
    let steps = &case.scenario.steps;
    let found = events.iter().take(end).filter_map(|event| match &event.what {
        EventKind::Step { index, .. } => of_step(steps.get(*index)?, &steps[..*index]),
        // In such a step, a delay is only there to make the runs overlap.
        EventKind::Fault { step, action: Action::Delay, .. } if is_at_once(steps.get(*step)?) => None,
        EventKind::Fault { action: Action::Delay, .. } if is_outrun(event, events) => Some(Trigger::UntimelyWebhook),
        EventKind::Fault { point, action, .. } => of_fault(point, *action),
        _ => None,
    });
    let mut triggers = Triggers::from_iter(found);
    if triggers.len() > 1 {
        triggers.remove(&Trigger::Time);
    }
    // A second click is how a rival run gets its work.
    if triggers.contains(&Trigger::Overlap) {
        triggers.remove(&Trigger::Redelivery);
    }
    match duplicate {
        Some(duplicate) => of_duplicate(duplicate, triggers, events),
        None if shares_key(events, triggers.is_empty()) => [Trigger::SharedKey].into(),
        None => triggers,
    }
}

fn is_at_once(step: &Step) -> bool {
    let repeats = |fault: &Fault| fault.action == Action::Repeat && names::is_webhook(&fault.at.name);
    step.together || step.job.as_deref() == Some("*") || step.faults.iter().any(repeats)
}

/// Whether a webhook told of an effect while this fault held its reply.
fn is_outrun(fault: &Event, events: &[Event]) -> bool {
    let (earlier, later) = events.split_at(fault.seq.min(events.len()));
    let mut held = later
        .iter()
        .take_while(|event| !event.shares_request(fault) && !matches!(event.what, EventKind::Attempt { .. }));
    earlier.iter().any(|event| event.shares_request(fault) && matches!(event.what, EventKind::Effect { .. }))
        && held.any(|event| matches!(event.what, EventKind::Webhook { .. }))
}

fn of_step(step: &Step, earlier: &[Step]) -> Option<Trigger> {
    let was_started = earlier.iter().any(|it| it.kind == StepKind::Start && it.job == step.job && it.faults.is_empty());
    Some(match step.kind {
        _ if step.scanner => Trigger::Scanner,
        _ if step.message.is_some() => Trigger::Message,
        StepKind::Start if step.together || was_started => Trigger::Redelivery,
        _ if step.latest_only || step.together || step.job.as_deref() == Some("*") => Trigger::Overlap,
        _ if step.again => Trigger::Redelivery,
        StepKind::Kill => Trigger::Crash,
        StepKind::Change => Trigger::Change,
        StepKind::Advance => Trigger::Time,
        _ => return None,
    })
}

fn of_fault(point: &Point, action: Action) -> Option<Trigger> {
    Some(match action {
        Action::Kill | Action::Term => Trigger::Crash,
        Action::Delay | Action::Hang if names::is_webhook(&point.name) => Trigger::UntimelyWebhook,
        Action::Repeat | Action::Drop if names::is_webhook(&point.name) => Trigger::Redelivery,
        Action::Fail | Action::Succeed => Trigger::Settlement,
        Action::Repeat => Trigger::RepeatedCall,
        Action::Park => Trigger::Overlap,
        Action::Change => Trigger::Change,
        Action::Land => return None,
        Action::Delay => Trigger::Slow,
        _ if point.is_provider() => Trigger::FailedRequest,
        Action::Hang => Trigger::Slow,
        _ if point.name == names::MODEL => Trigger::FailedModel,
        _ if point.access() == Access::Writes => Trigger::FailedWrite,
        _ if names::DRIVER.contains(&&*point.name) => Trigger::Redelivery,
        _ => Trigger::FailedRequest,
    })
}

fn of_duplicate(duplicate: &Violation, triggers: Triggers, events: &[Event]) -> Triggers {
    let (first, last) = (duplicate.events.first(), duplicate.events.last());
    let between = Vec::from_iter(events.iter().filter(|it| first < Some(&it.seq) && Some(&it.seq) < last));
    let is_called_again = between.iter().any(|event| {
        let EventKind::Model { reply: Some(reply), .. } = &event.what else { return false };
        reply.calls.iter().any(|call| duplicate.facts.get("tool").is_some_and(|tool| *tool == call.name))
    });
    let is_model_struck =
        between.iter().any(|it| matches!(&it.what, EventKind::Fault { point, .. } if point.name == names::MODEL));
    if triggers.is_empty() && is_called_again {
        return [Trigger::RepeatedCall].into();
    }
    let merged = triggers.into_iter().map(|trigger| match trigger {
        Trigger::Crash | Trigger::FailedRequest | Trigger::FailedWrite => Trigger::LostResult,
        // The app gave up on a slow model, and began the turn again.
        Trigger::Slow if is_called_again && is_model_struck => Trigger::FailedModel,
        other => other,
    });
    // No history shows whether the app stopped waiting for a slow send, or another run took over. So that is both.
    let is_slow_send = |event: &Event| {
        matches!(event.what, EventKind::Fault { action: Action::Delay, .. })
            && events.iter().any(|it| duplicate.events.contains(&it.seq) && it.shares_request(event))
    };
    let mut merged = Triggers::from_iter(merged);
    merged.extend((merged.contains(&Trigger::Slow) && events.iter().any(is_slow_send)).then_some(Trigger::LostResult));
    merged
}

/// After a fault, another payload under the same key may be a retry in other words.
fn shares_key(events: &[Event], is_undisturbed: bool) -> bool {
    let mut firsts = IndexMap::new();
    events.iter().any(|event| {
        let EventKind::Attempt { route, key: Some(key), payload } = &event.what else { return false };
        let (job, first) = *firsts.entry((route, key)).or_insert((&event.job, payload));
        *job != event.job || is_undisturbed && first != payload
    })
}

impl Trigger {
    /// Completes `it takes`.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Crash => "a process that is stopped",
            Self::FailedRequest => "a request that fails or gets no answer",
            Self::FailedWrite => "a write that fails",
            Self::LostResult => "a send whose result is lost",
            Self::FailedModel => "a model that fails",
            Self::Slow => "a slow request or commit",
            Self::Overlap => "two runs at once",
            Self::Redelivery => "a request to the app that comes twice",
            Self::RepeatedCall => "a model that repeats its call",
            Self::SharedKey => "two operations with one idempotency key",
            Self::Scanner => "a mail scanner that opens the links",
            Self::Message => "another message from the user",
            Self::Change => "a record that changes",
            Self::Time => "time that passes",
            Self::UntimelyWebhook => "a webhook that comes early, late or never",
            Self::Settlement => "an effect that fails later, or succeeds at once",
        }
    }
}
