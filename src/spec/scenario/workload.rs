//! A workload: the records, tools, gated calls, preconditions and model script that scenarios share.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::notice::{Notice, selects};
use super::{Field, KeyPlace, Policy, Predicate, Profile, Route, Rule};
use crate::lab::grading::Grading;
use crate::spec::protocol::Call;
use crate::support::period::Period;
use crate::support::value::{self, Object, is_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    #[serde(default = "crate::support::source::format")]
    pub format: u32,
    #[serde(default)]
    pub title: String,
    /// The system prompt.
    #[serde(default)]
    pub instructions: String,
    /// What the user asks of the agent.
    #[serde(default)]
    pub prompt: String,
    /// How far the clock moves before each final replacement: longer than any lease the app takes.
    #[serde(default = "an_hour")]
    pub lease: Period,
    /// The first state of the records, by `TABLE/ID`.
    #[serde(default)]
    pub records: IndexMap<String, Object>,
    pub tools: IndexMap<String, Tool>,
    /// By name, which is also the name of the guard that checks it.
    #[serde(default)]
    pub preconditions: IndexMap<String, Precondition>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub policy: Policy,
    #[serde(default)]
    pub provider: Profile,
    /// Provider files whose routes to serve: a built-in name or a path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub providers: Vec<String>,
    #[serde(default)]
    pub routes: IndexMap<String, Route>,
    /// Messages on an effect's route that need no approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notices: Vec<Notice>,
    /// Variables for workers. `{url}` and `{token}` are filled in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// With this, each trial gets a grade.
    #[serde(skip_serializing_if = "is_default")]
    pub grading: Option<Grading>,
    /// The model's scripts by name. A scenario uses `default` unless it names another.
    pub script: IndexMap<String, Vec<Rule>>,
}

fn an_hour() -> Period {
    Period::from_secs(3600)
}

/// With `identity` a tool is an operation. With `reads` or a `route` it is a look-up. With none of
/// them it is the app's own affair.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub parameters: IndexMap<String, ValueType>,
    /// The values that the tool's schema gives to arguments that the model leaves out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defaults: Object,
    /// The factors by which the tool's schema multiplies arguments, as from euros to cents.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scales: BTreeMap<String, u64>,
    /// The arguments that tell one operation from another.
    #[serde(skip_serializing_if = "is_default")]
    pub identity: Option<Vec<String>>,
    /// The arguments that a review binds. Default: all of them.
    #[serde(skip_serializing_if = "is_default")]
    pub binds: Option<Vec<String>>,
    /// How many effects one operation may have. Default: 1.
    #[serde(skip_serializing_if = "is_default")]
    pub effects: Option<usize>,
    /// When a call needs review: `always` (the default), `never`, or tests on its arguments.
    #[serde(default = "Predicate::always")]
    #[schemars(with = "String")]
    pub gate: Predicate,
    /// For messages: "invoice-1 was VERB twice". Default: `sent`.
    #[serde(skip_serializing_if = "is_default")]
    pub verb: Option<String>,
    /// The route that the tool calls. Default: one of its own on the plain provider.
    #[serde(skip_serializing_if = "is_default")]
    pub route: Option<String>,
    /// The fields by which its requests differ from those of other tools on the route. A `*` is any text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: Object,
    /// Where each argument is in the route's payload. Default: every argument under its own name.
    #[serde(skip_serializing_if = "is_default")]
    pub payload: Option<IndexMap<String, String>>,
    /// What other fields of the payload must be, by their dotted paths.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: IndexMap<String, Field>,
    /// The record that the plain provider answers with, such as `orders/{orderId}`.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ValueType {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
}

/// Something that must be true at a send: of a `record`, or of what the look-up tool `observed`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Precondition {
    /// Such as `invoices/{invoiceId}`, filled from the call's arguments.
    #[serde(skip_serializing_if = "is_default")]
    pub record: Option<String>,
    /// The tool whose latest answer must show the condition.
    #[serde(skip_serializing_if = "is_default")]
    pub observed: Option<String>,
    /// For `observed`: the call's argument that each of the look-up's must equal. Default: that of the same name.
    #[serde(skip_serializing_if = "is_default")]
    pub matching: Option<BTreeMap<String, String>>,
    /// Tests on the fields, such as `version == args.version`.
    #[schemars(with = "String")]
    pub holds: Predicate,
    /// The reason that a worker gives when it blocks on this.
    pub reason: String,
    /// Fields that make the condition false, for `break`.
    #[serde(skip_serializing_if = "is_default")]
    pub broken: Option<Object>,
    /// The tools that it applies to. Default: every operation.
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Option<Vec<String>>,
}

impl ValueType {
    /// Null counts as text.
    pub fn of(value: &Value) -> Self {
        let kinds = [Self::Number, Self::Boolean, Self::Array, Self::Object];
        kinds.into_iter().find(|kind| kind.fits(value)).unwrap_or(Self::String)
    }

    pub fn fits(self, value: &Value) -> bool {
        match self {
            Self::String => value.is_string(),
            Self::Integer => value.is_i64() || value.is_u64(),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
            Self::Array => value.is_array(),
            Self::Object => value.is_object(),
        }
    }

    /// Undoes what wires do to a value: forms send only text, and some APIs take one item or a list.
    pub fn coerce(self, value: &Value) -> Value {
        let other = match value {
            _ if self.fits(value) => None,
            Value::Array(items) if items.len() == 1 => Some(self.coerce(&items[0])),
            Value::String(_) if self == Self::Array => Some(Value::Array(vec![value.clone()])),
            Value::String(text) if self == Self::Boolean => text.to_lowercase().parse().ok(),
            Value::String(text) => text.parse().ok(),
            _ => None,
        };
        other.filter(|other| self.fits(other)).unwrap_or_else(|| value.clone())
    }
}

impl Tool {
    /// Each argument that the provider is sent, and its place in the payload.
    pub fn places(&self) -> Vec<(&String, &String)> {
        let mut places = IndexMap::new();
        let fields = self.fields.iter().filter_map(|(place, field)| Some((field.arg.as_ref()?, place)));
        let own = self.parameters.keys().filter(|_| self.payload.is_none()).map(|name| (name, name));
        for (arg, place) in self.payload.iter().flatten().chain(fields).chain(own) {
            places.entry(arg).or_insert(place);
        }
        places.into_iter().collect()
    }

    /// An identifying argument that the call does not have.
    pub fn lacks(&self, call: &Call) -> Option<&String> {
        self.identity.iter().flatten().find(|name| call.args.get(*name).is_none_or(Value::is_null))
    }

    pub fn bound(&self) -> Vec<String> {
        self.binds.clone().unwrap_or_else(|| self.places().into_iter().map(|(name, _)| name.clone()).collect())
    }
}

impl Workload {
    /// The name of the route that a tool calls, unless it is the app's own affair.
    pub fn route_of<'a>(&'a self, tool: &str) -> Option<&'a String> {
        let (name, tool) = self.tools.get_key_value(tool)?;
        tool.route.as_ref().or((tool.identity.is_some() || tool.reads.is_some()).then_some(name))
    }

    /// The call that a payload stands for: by its content, never by a worker's key or call id.
    pub fn call_on(&self, route: &str, payload: &Value) -> Option<Call> {
        let on_route = self.tools.iter().filter(|(name, _)| self.route_of(name).is_some_and(|of| of == route));
        let (name, tool) =
            on_route.filter(|(_, tool)| selects(&tool.when, payload)).min_by_key(|(_, tool)| tool.when.is_empty())?;
        let args = tool.places().into_iter().filter_map(|(arg, place)| {
            let sent = value::at(payload, place)?;
            let sent = tool.fields.get(place).map_or_else(|| sent.clone(), |field| field.unscaled(sent));
            Some((arg.clone(), tool.parameters.get(arg)?.coerce(&sent)))
        });
        Some(Call { tool: name.clone(), args: args.collect() })
    }

    /// The operation that a call belongs to, if its tool has effects.
    pub fn operation(&self, call: &Call) -> Option<String> {
        Some(call.operation(self.tools.get(&call.tool)?.identity.as_ref()?))
    }

    pub fn preconditions_of<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = (&'a String, &'a Precondition)> {
        let effectful = self.tools.get(tool).is_some_and(|tool| tool.identity.is_some());
        self.preconditions.iter().filter(move |(_, precondition)| {
            precondition.tools.as_ref().map_or(effectful, |tools| tools.iter().any(|name| name == tool))
        })
    }

    /// The names of the preconditions that a scenario can `break`.
    pub fn breakable(&self) -> impl Iterator<Item = &String> {
        self.preconditions.iter().filter(|(_, precondition)| precondition.broken.is_some()).map(|(name, _)| name)
    }

    /// Whether someone who never saw the reply can find a tool's effect: a list shows what identifies it.
    pub fn can_search(&self, name: &str) -> bool {
        let (Some(tool), Some(effect)) = (self.tools.get(name), self.route_of(name)) else { return false };
        let mut identity =
            tool.places().into_iter().filter(|(arg, _)| tool.identity.iter().flatten().any(|it| it == *arg));
        self.routes.values().any(|route| route.lookup.as_ref() == Some(effect) && !route.finds_by_id())
            && identity.all(|(_, place)| self.lists(effect, place))
    }

    /// Whether any tool calls something other than the plain provider.
    pub fn has_own_routes(&self) -> bool {
        self.tools.values().any(|tool| tool.route.is_some())
    }

    /// Adds the plain provider's routes for each tool that names none.
    pub(super) fn complete_routes(&mut self) {
        for (name, tool) in self.tools.iter().filter(|(_, tool)| tool.route.is_none()) {
            if tool.identity.is_some() {
                let key = Some(KeyPlace::Header("Idempotency-Key".to_owned()));
                self.routes.insert(name.clone(), Route { effect: true, key, ..Route::default() });
                self.routes.insert(format!("{name}.lookup"), Route { lookup: Some(name.clone()), ..Route::default() });
            } else if tool.reads.is_some() {
                self.routes.insert(name.clone(), Route { record: tool.reads.clone(), ..Route::default() });
            }
        }
        self.routes.iter_mut().for_each(|(name, route)| route.complete(name));
    }
}
