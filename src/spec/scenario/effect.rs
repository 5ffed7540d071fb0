//! The effects of one operation: the tool's own, and those that follow it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Field;
use crate::support::value::{self, Object, is_default};

/// An effect that goes with a tool's own, such as the mail after a refund.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct FurtherEffect {
    /// The route that it is sent on. Default: the route that has the effect's name.
    #[serde(skip_serializing_if = "is_default")]
    pub route: Option<String>,
    /// The fields by which its requests differ from others on the route. A `*` is any text.
    #[serde(skip_serializing_if = "is_default")]
    pub when: Object,
    /// Where arguments of the call are in the route's payload.
    #[serde(skip_serializing_if = "is_default")]
    pub payload: IndexMap<String, String>,
    /// What other fields of the payload must be, by their dotted paths.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: IndexMap<String, Field>,
    /// The effects that come first. The tool's own has the tool's name, and `[]` allows any time after the approval.
    /// Default: the one that is written before it.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Option<Vec<String>>,
    /// Whether the app must make this effect. Default: `required`.
    #[serde(skip_serializing_if = "is_default")]
    pub need: Need,
    /// The app may report `completed` and leave this effect to a run that it has queued or scheduled.
    #[serde(skip_serializing_if = "is_default")]
    pub later: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    /// The work is half done without it.
    #[default]
    Required,
    /// It is required, unless something has gone wrong.
    BestEffort,
    /// The app may always leave it out.
    Optional,
}

impl FurtherEffect {
    pub(super) fn places(&self) -> Vec<(&String, &String)> {
        places(self.payload.iter(), &self.fields, std::iter::empty())
    }
}

/// What a workload says of one effect, whether it is a tool's own or a further one.
pub struct EffectRule<'a> {
    pub tool: &'a String,
    /// Its place among the tool's effects. The tool's own is the first.
    pub index: usize,
    pub name: &'a String,
    pub route: &'a String,
    pub when: &'a Object,
    /// Each argument that the provider is sent, and its place in the payload.
    pub places: Vec<(&'a String, &'a String)>,
    pub fields: &'a IndexMap<String, Field>,
    /// How many different requests make it up.
    pub parts: usize,
    /// The index of each effect that comes first, directly or not.
    pub after: Vec<usize>,
    pub need: Need,
    /// It, or one that comes first, may be made after the app has reported.
    pub is_later: bool,
}

impl EffectRule<'_> {
    pub fn is_own(&self) -> bool {
        self.index == 0
    }

    /// The value of each argument that the payload holds, in the argument's unit.
    pub fn sent(&self, payload: &Value) -> impl Iterator<Item = (&String, Value)> {
        self.places.iter().filter_map(move |(arg, place)| {
            let sent = value::at(payload, place)?;
            Some((*arg, self.fields.get(*place).map_or_else(|| sent.clone(), |field| field.unscaled(sent))))
        })
    }
}

/// Each argument with its first place: in `given`, in `fields`, or else in `rest`.
pub(super) fn places<'a>(
    given: impl Iterator<Item = (&'a String, &'a String)>,
    fields: &'a IndexMap<String, Field>,
    rest: impl Iterator<Item = (&'a String, &'a String)>,
) -> Vec<(&'a String, &'a String)> {
    let mut places = IndexMap::new();
    let in_fields = fields.iter().filter_map(|(place, field)| Some((field.arg.as_ref()?, place)));
    for (arg, place) in given.chain(in_fields).chain(rest) {
        places.entry(arg).or_insert(place);
    }
    places.into_iter().collect()
}

/// The index of each effect that comes before this one, directly or not. In a circle, that includes its own.
pub(super) fn predecessors(tool: &str, then: &IndexMap<String, FurtherEffect>, index: usize) -> Vec<usize> {
    let index_of = |name: &String| if name == tool { Some(0) } else { then.get_index_of(name).map(|at| at + 1) };
    let (mut found, mut open) = (Vec::new(), vec![index]);
    while let Some(index) = open.pop() {
        let Some(before) = index.checked_sub(1) else { continue };
        let direct = then[before].after.as_ref().map_or(vec![before], |it| it.iter().filter_map(index_of).collect());
        let new = Vec::from_iter(direct.into_iter().filter(|index| !found.contains(index)));
        open.extend(&new);
        found.extend(new);
    }
    found
}
