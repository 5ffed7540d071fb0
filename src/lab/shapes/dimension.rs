//! The ways in which a run can vary around its gate, and which of them go together. docs/shapes.md has the same in words.

use std::collections::BTreeMap;

use crate::spec::scenario::AGENT_SHAPES;

/// The values that differ from their dimension's first, by dimension. The adapter's options are dimensions too.
pub type Shape = BTreeMap<String, String>;

/// A dimension's name, and some of its values.
type Values = (&'static str, &'static [&'static str]);

/// What the script and the steps vary, with nothing to build for an adapter. `session` adds to the agent's own.
const PLAYED: [Values; 7] = [
    (
        "neighbour",
        &["none", "gated", "ungated", "lookup", "later", "unknown", "invalid", "malformed", "same-id", "reused-id"],
    ),
    ("order", &["first", "last"]),
    ("arguments", &["declared", "default", "coerced", "transformed", "crossing"]),
    ("decision", &["approve", "decline", "mixed", "edit", "respond", "always", "message"]),
    ("delivery", &["together", "stepwise", "empty", "repeated"]),
    ("process", &["restart", "live"]),
    ("session", &["none", "kept", "failing"]),
];

/// Neighbours for which an SDK may refuse the model's whole turn.
pub const ILL_FORMED: Values = ("neighbour", &["unknown", "invalid", "malformed", "same-id", "reused-id"]);
/// Values that often end a trial by themselves, and so would hide what the values beside them do.
const MASKING: [Values; 4] =
    [ILL_FORMED, ("arguments", &["crossing"]), ("decision", &["message"]), ("session", &["failing"])];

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
        ("neighbour", &["ungated", "later", "unknown", "invalid", "malformed", "same-id", "reused-id"]),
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

/// A value that moves the gate, alone under a decline. Only a decline shows a gate that does not hold, and in a wide
/// shape another failure could hide that.
pub fn declined((name, value): &(String, String)) -> Option<Shape> {
    let shape = Shape::from([(name.clone(), value.clone()), ("decision".to_owned(), "decline".to_owned())]);
    ["nesting", "handoff", "gate", "wrap"].contains(&name.as_str()).then_some(shape)
}

/// The shape with what its values need beside them, unless they do not go together.
pub fn completed(mut shape: Shape) -> Option<Shape> {
    for (value, needs) in NEEDS {
        if has(&shape, value) && !needs.iter().any(|need| has(&shape, *need)) {
            let (name, values) = needs.iter().find(|(name, _)| !shape.contains_key(*name))?;
            shape.insert((*name).to_owned(), values[0].to_owned());
        }
    }
    CLASHES.iter().all(|(one, other)| !has(&shape, *one) || !has(&shape, *other)).then_some(shape)
}

/// The part that the adapter builds its agent from.
pub fn of_agent(shape: &Shape) -> Shape {
    let built = shape.iter().filter(|(name, _)| AGENT_SHAPES.iter().any(|(own, _)| own == name));
    built.map(|(name, value)| (name.clone(), if value == "failing" { "kept" } else { value }.to_owned())).collect()
}

pub fn options(shape: &Shape) -> Shape {
    let mut options = shape.clone();
    options.retain(|name, _| dimensions().all(|(own, _)| own != name));
    options
}

/// What an adapter must support. It has a value that only the script or the steps vary, unless it says that it lacks it.
pub fn features(shape: &Shape) -> Vec<String> {
    let is = |name, values| has(shape, (name, values));
    let needed = [
        ("model", shape.contains_key("arguments") || shape.contains_key("neighbour") && !is("neighbour", &["gated"])),
        ("predicate", is("arguments", &["crossing"])),
        ("edit", is("decision", &["edit"])),
        ("respond", is("decision", &["respond"])),
        ("always", is("decision", &["always"])),
        ("follow-up", is("decision", &["message"])),
        ("live", is("process", &["live"])),
        ("restart", !is("process", &["live"])),
    ];
    let needed = needed.into_iter().filter(|(_, is_needed)| *is_needed).map(|(feature, _)| feature.to_owned());
    let played = shape.iter().filter(|(name, _)| PLAYED[..5].iter().any(|(own, _)| own == name));
    needed.chain(played.chain(&of_agent(shape)).map(|(name, value)| format!("{name}={value}"))).collect()
}
