//! The shape of the agent that a job asks an adapter to build. docs/lab/shapes.md says what each value means.

use std::collections::BTreeMap;

use super::Case;

/// Each dimension with its values, the usual one first.
pub const AGENT_SHAPES: [(&str, &[&str]); 7] = [
    ("nesting", &["flat", "one", "two"]),
    ("handoff", &["none", "before", "beside"]),
    ("gate", &["usual", "flag", "run", "inside"]),
    ("wrap", &["none", "retry", "hooks"]),
    ("finish", &["model", "tool"]),
    ("schema", &["json", "typed"]),
    ("session", &["none", "kept"]),
];

impl Case {
    /// The value of every dimension.
    pub fn shape(&self) -> BTreeMap<String, String> {
        let usual = AGENT_SHAPES.map(|(name, values)| (name, values[0]));
        let delegates = self.scenario.settings.get("delegate").is_some_and(|setting| setting == true);
        let implied = usual.into_iter().chain(delegates.then_some(("nesting", "one")));
        implied.map(|(name, value)| (name.to_owned(), value.to_owned())).chain(self.scenario.shape.clone()).collect()
    }
}
