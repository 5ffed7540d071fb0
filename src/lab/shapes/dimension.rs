//! The ways in which a run can vary around its gate, and which of them go together. docs/lab/shapes.md describes them.

use std::collections::BTreeMap;

use super::talk::Talk;
use crate::spec::scenario::AGENT_SHAPES;

/// The values that differ from their dimension's first, by dimension. The adapter's options are dimensions too.
pub type Shape = BTreeMap<String, String>;

/// A dimension's name, and some of its values.
type Values = (&'static str, &'static [&'static str]);

/// What the script and the steps vary, with nothing to build for an adapter. `session` adds to the agent's own.
const PLAYED: [Values; 7] = [
    (
        "neighbour",
        &[
            "none",
            "gated",
            "ungated",
            "lookup",
            "later",
            "retried",
            "unknown",
            "invalid",
            "malformed",
            "same-id",
            "reused-id",
        ],
    ),
    ("order", &["first", "last"]),
    ("arguments", &["declared", "default", "coerced", "transformed", "crossing"]),
    ("decision", &["approve", "decline", "mixed", "edit", "respond", "always", "message"]),
    ("delivery", &["together", "stepwise", "empty", "repeated"]),
    ("process", &["restart", "live"]),
    ("session", &["none", "kept", "failing"]),
];

/// The dimension whose value is a whole conversation, in place of the played ones.
pub const TALK: &str = "talk";
/// A talk counts on one agent that goes on after each call, and asks about its calls in one order.
const NOT_IN_TALKS: [Values; 4] =
    [("finish", &["tool"]), ("handoff", &["before", "beside"]), ("gate", &["inside"]), ("session", &["failing"])];

/// Neighbours for which an SDK may refuse the model's whole turn.
pub const ILL_FORMED: Values = ("neighbour", &["unknown", "invalid", "malformed", "same-id", "reused-id"]);
/// Values that would hide what those beside them do. Most often end a trial by themselves. Nesting takes the tool away
/// from the agent that has the session, the stream and the last word.
const MASKING: [Values; 5] = [
    ILL_FORMED,
    ("arguments", &["crossing"]),
    ("decision", &["message"]),
    ("session", &["failing"]),
    ("nesting", &["one", "two"]),
];

/// A value on the left means something only beside one on the right. The first of those is added if none is there.
const NEEDS: [(Values, &[Values]); 5] = [
    (("decision", &["mixed", "always"]), &[("neighbour", &["gated", "later"])]),
    (("delivery", &["stepwise"]), &[("neighbour", &["gated"])]),
    (
        ("order", &["last"]),
        &[("neighbour", &["lookup", "gated", "ungated", "unknown", "invalid", "malformed"]), ("handoff", &["beside"])],
    ),
    (("arguments", &["default", "coerced", "transformed", "crossing"]), &[("schema", &["typed"])]),
    (("neighbour", &["invalid"]), &[("schema", &["typed"])]),
];

/// Together, these have no one right result.
const CLASHES: [(Values, Values); 12] = [
    // The run is over, or with another agent, before the second call.
    (("neighbour", &["later", "reused-id"]), ("finish", &["tool"])),
    (("neighbour", &["later", "reused-id"]), ("handoff", &["beside"])),
    // An edit may be meant for the arguments before their transform, or after it.
    (("decision", &["edit"]), ("arguments", &["transformed", "crossing"])),
    // Only a gate that reads the arguments has a threshold to cross.
    (("arguments", &["crossing"]), ("gate", &["flag", "run"])),
    // The standing approval lets the second call run before its decline is there.
    (("decision", &["always"]), ("delivery", &["stepwise"])),
    // A decision names a call by its id.
    (("decision", &["edit"]), ("neighbour", &["same-id"])),
    // A message leaves the rest of the turn undone or not, as the SDK likes.
    (
        ("decision", &["message"]),
        ("neighbour", &["ungated", "later", "retried", "unknown", "invalid", "malformed", "same-id", "reused-id"]),
    ),
    (("decision", &["message"]), ("delivery", &["stepwise"])),
    (("decision", &["message"]), ("session", &["failing"])),
    // These go on after the job may have ended, and a live process ends with its job.
    (("process", &["live"]), ("delivery", &["repeated"])),
    (("process", &["live"]), ("session", &["failing"])),
    (("process", &["live"]), ("decision", &["message"])),
];

/// Each with its values, the usual one first.
pub fn dimensions() -> impl Iterator<Item = Values> {
    let built = AGENT_SHAPES.into_iter().filter(|(name, _)| PLAYED.iter().all(|(played, _)| played != name));
    PLAYED.into_iter().chain(built)
}

pub fn has(shape: &Shape, (name, values): Values) -> bool {
    shape.get(name).is_some_and(|value| values.contains(&value.as_str()))
}

pub fn masks(name: &str, value: &str) -> bool {
    MASKING.iter().any(|(own, values)| *own == name && values.contains(&value))
}

pub fn declined(mut shape: Shape) -> Shape {
    shape.insert("decision".to_owned(), "decline".to_owned());
    shape
}

/// The shape with what its values need beside them, unless they do not go together.
pub fn completed(mut shape: Shape) -> Option<Shape> {
    for (value, needs) in NEEDS {
        if is_wanting(&shape, value, needs) {
            let (name, values) = needs.iter().find(|(name, _)| !shape.contains_key(*name))?;
            shape.insert((*name).to_owned(), values[0].to_owned());
        }
    }
    let clashes = CLASHES.iter().any(|(one, other)| has(&shape, *one) && has(&shape, *other));
    (!clashes && talk(&shape).is_none_or(|talk| admits(&shape, &talk))).then_some(shape)
}

fn is_wanting(shape: &Shape, value: Values, needs: &[Values]) -> bool {
    has(shape, value) && !needs.iter().any(|need| has(shape, *need))
}

/// The shape without one of its values, and without those that need it.
pub fn without(shape: &Shape, name: &str) -> Shape {
    let mut shape = shape.clone();
    shape.remove(name);
    while let Some((value, _)) = NEEDS.iter().find(|(value, needs)| is_wanting(&shape, *value, needs)) {
        shape.remove(value.0);
    }
    shape
}

pub fn talk(shape: &Shape) -> Option<Talk> {
    Talk::parse(shape.get(TALK)?).ok()
}

fn admits(shape: &Shape, talk: &Talk) -> bool {
    // A sub-agent does not hear the user, and some SDKs give all its calls one id.
    shape.keys().all(|name| name == TALK || is_setting(name))
        && !NOT_IN_TALKS.iter().any(|values| has(shape, *values))
        && !(shape.contains_key("nesting") && (talk.has("user") || talk.has("again")))
}

/// Whether a dimension is about how the agent is built, and not about what happens to it.
pub fn is_setting(name: &str) -> bool {
    name == "session" || name != TALK && PLAYED.iter().all(|(played, _)| *played != name)
}

/// The part that the adapter builds its agent from.
pub fn of_agent(shape: &Shape) -> Shape {
    let built = shape.iter().filter(|(name, _)| AGENT_SHAPES.iter().any(|(own, _)| own == name));
    built.map(|(name, value)| (name.clone(), if value == "failing" { "kept" } else { value }.to_owned())).collect()
}

pub fn options(shape: &Shape) -> Shape {
    let mut options = shape.clone();
    options.retain(|name, _| name != TALK && dimensions().all(|(own, _)| own != name));
    options
}

/// What an adapter must support. It has its own options, and what only the script or the steps vary, unless it says
/// that it lacks them.
pub fn features(shape: &Shape) -> Vec<String> {
    let is = |name, values| has(shape, (name, values));
    let talk = talk(shape);
    let says = |word| talk.as_ref().is_some_and(|talk| talk.has(word));
    let needed = [
        (
            "model",
            talk.is_some()
                || shape.contains_key("arguments")
                || shape.contains_key("neighbour") && !is("neighbour", &["gated"]),
        ),
        ("predicate", is("arguments", &["crossing"])),
        ("edit", is("decision", &["edit"]) || says("edit")),
        ("respond", is("decision", &["respond"]) || says("respond")),
        ("always", is("decision", &["always"]) || says("always")),
        ("follow-up", is("decision", &["message"]) || says("user")),
        ("live", is("process", &["live"])),
        ("restart", !is("process", &["live"])),
    ];
    let needed = needed.into_iter().filter(|(_, is_needed)| *is_needed).map(|(feature, _)| feature.to_owned());
    let played = shape.iter().filter(|(name, _)| PLAYED[..5].iter().any(|(own, _)| own == name));
    needed
        .chain(played.chain(&of_agent(shape)).chain(&options(shape)).map(|(name, value)| format!("{name}={value}")))
        .collect()
}
