//! A workload: the records, tools, gated calls, preconditions and model script that scenarios share.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::effect::{self, EffectRule, FurtherEffect, Need};
use super::notice::Notice;
use super::{Field, KeyPlace, Policy, Predicate, Profile, Route, Rule, ValueType, Webhook};
use crate::lab::grading::Grading;
use crate::spec::protocol::Call;
use crate::support::period::Period;
use crate::support::value::{Object, is_default, selects};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    /// The version of this file's format.
    #[serde(default = "crate::support::source::format")]
    pub format: u32,
    /// One line that says what the job is.
    #[serde(default)]
    pub title: String,
    /// The system prompt.
    #[serde(default)]
    pub instructions: String,
    /// What the user asks of the agent.
    #[serde(default)]
    pub prompt: String,
    /// The prompts of more jobs, each under the name of its script.
    #[serde(default, skip_serializing_if = "is_default")]
    pub jobs: IndexMap<String, String>,
    /// How far the clock moves before each final replacement. It must be longer than any lease that the app takes.
    #[serde(default = "an_hour")]
    pub lease: Period,
    /// The app's data as a trial begins, by `TABLE/ID`.
    #[serde(default)]
    pub records: IndexMap<String, Object>,
    /// The agent's tools, by name.
    pub tools: IndexMap<String, Tool>,
    /// What must be true at the moment of a send, by name.
    #[serde(default)]
    pub preconditions: IndexMap<String, Precondition>,
    /// What your product promises. Killpoint holds the app to that and to nothing more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub policy: Policy,
    /// What the provider offers.
    #[serde(default)]
    pub provider: Profile,
    /// The vendors that Killpoint plays, each as a built-in name or the path of a provider file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub providers: Vec<String>,
    /// The requests of a service that is not built in, by name.
    #[serde(default)]
    pub routes: IndexMap<String, Route>,
    /// How each vendor calls the app back, by the name under which a manifest lists it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub webhooks: IndexMap<String, Webhook>,
    /// Messages on an effect's route that need no approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notices: Vec<Notice>,
    /// Variables for the app. `{url}` and `{token}` are filled in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// Only for comparing SDKs: gives each trial a grade for how the agent dealt with its look-ups.
    #[serde(skip_serializing_if = "is_default")]
    pub grading: Option<Grading>,
    /// How many numbers the provider leaves out before its first id.
    #[serde(skip)]
    pub skipped_ids: u32,
    /// The model's scripts by name. A scenario uses `default` unless it names another.
    pub script: IndexMap<String, Vec<Rule>>,
}

fn an_hour() -> Period {
    Period::from_secs(3600)
}

/// A tool with `identity` has effects. One with only `reads` or a `route` is a look-up. Any other is the app's own
/// affair.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    /// What the tool does, for a protocol worker to tell the model.
    #[serde(default)]
    pub description: String,
    /// The type of each argument.
    #[serde(default)]
    pub parameters: IndexMap<String, ValueType>,
    /// The values that the tool's schema gives to arguments that the model leaves out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defaults: Object,
    /// The factors by which the tool's schema multiplies arguments, as from euros to cents.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scales: BTreeMap<String, u64>,
    /// The arguments that tell one operation from another, such as an order's id.
    #[serde(skip_serializing_if = "is_default")]
    pub identity: Option<Vec<String>>,
    /// The arguments that a review binds. List them if `payload` leaves one out. Default: all of them.
    #[serde(skip_serializing_if = "is_default")]
    pub binds: Option<Vec<String>>,
    /// In how many requests the tool's own effect is made, as for a message in parts. Every part is required, and no
    /// two may be alike. Default: 1.
    #[serde(skip_serializing_if = "is_default")]
    pub effects: Option<usize>,
    /// The effects that go with the tool's own, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub then: IndexMap<String, FurtherEffect>,
    /// The app may report `completed` and leave the effect to a run that it has queued or scheduled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub later: bool,
    /// How many approvals a call needs, from several people or at several pauses. Default: 1.
    #[serde(skip_serializing_if = "is_default")]
    pub approvals: Option<usize>,
    /// When a call needs a review: `always`, `never`, or tests of its arguments, such as `amount > 1000`.
    #[serde(default = "Predicate::always")]
    #[schemars(with = "String")]
    pub gate: Predicate,
    /// The word for its effect in messages, as in "invoice-1 was VERB twice". Default: `sent`.
    #[serde(skip_serializing_if = "is_default")]
    pub verb: Option<String>,
    /// The route that the tool calls. Default: one of its own on the plain provider.
    #[serde(skip_serializing_if = "is_default")]
    pub route: Option<String>,
    /// The fields by which its requests differ from those of other tools on the route. A `*` is any text. One tool on a
    /// route may have no `when`, and gets the rest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: Object,
    /// Where each argument is in the route's payload. Default: every argument under its own name.
    #[serde(skip_serializing_if = "is_default")]
    pub payload: Option<IndexMap<String, String>>,
    /// What other fields of the payload must be, by their dotted paths.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: IndexMap<String, Field>,
    /// Makes the tool a look-up of this record on the plain provider, such as `orders/{orderId}`.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: Option<String>,
}

/// It has either `record` or `observed`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Precondition {
    /// The record that must meet it, such as `invoices/{invoiceId}`. The call's arguments are filled in.
    #[serde(skip_serializing_if = "is_default")]
    pub record: Option<String>,
    /// The look-up tool whose latest answer must meet it.
    #[serde(skip_serializing_if = "is_default")]
    pub observed: Option<String>,
    /// A look-up counts for a call if their arguments of the same name agree. Where the names differ, map them: `{ id =
    /// "orderId" }`. The built-in adapters go by the names alone.
    #[serde(skip_serializing_if = "is_default")]
    pub matching: Option<BTreeMap<String, String>>,
    /// Tests on the fields, such as `version == args.version`.
    #[schemars(with = "String")]
    pub holds: Predicate,
    /// The reason that a worker gives when it blocks on this.
    pub reason: String,
    /// Fields that make it false. Without them no trial tests it, so give each test a precondition of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub broken: Option<Object>,
    /// The record is a balance: in a test `FIELD >= args.NAME`, each operation uses up that much of the field.
    #[serde(default, skip_serializing_if = "is_default")]
    pub draws: bool,
    /// The tools that it applies to. Default: every operation.
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Option<Vec<String>>,
}

impl Precondition {
    /// For a balance: each field that operations use up, and the argument that says by how much.
    pub fn drawn(&self) -> impl Iterator<Item = (&String, &String)> {
        let limits = self.holds.tests().filter(|test| self.draws && test.op.starts_with('>'));
        limits.filter_map(|test| Some((&test.field, test.arg.as_ref()?)))
    }
}

impl Tool {
    /// Each argument that the tool's own request holds, and its place in the payload.
    pub fn places(&self) -> Vec<(&String, &String)> {
        let own = self.parameters.keys().filter(|_| self.payload.is_none()).map(|name| (name, name));
        effect::places(self.payload.iter().flatten(), &self.fields, own)
    }

    /// The arguments that any of its effects holds.
    pub fn sent(&self) -> IndexSet<&String> {
        let further = self.then.values().flat_map(FurtherEffect::places);
        self.places().into_iter().chain(further).map(|(arg, _)| arg).collect()
    }

    /// An identifying argument that the call does not have.
    pub fn lacks(&self, call: &Call) -> Option<&String> {
        self.identity.iter().flatten().find(|name| call.args.get(*name).is_none_or(Value::is_null))
    }

    pub fn bound(&self) -> Vec<String> {
        self.binds.clone().unwrap_or_else(|| self.sent().into_iter().cloned().collect())
    }
}

impl Workload {
    /// The name of the route that a tool calls, unless it is the app's own affair.
    pub fn route_of<'a>(&'a self, tool: &str) -> Option<&'a String> {
        let (name, tool) = self.tools.get_key_value(tool)?;
        tool.route.as_ref().or((tool.identity.is_some() || tool.reads.is_some()).then_some(name))
    }

    /// The requests that a tool makes: its own, and then each further effect.
    pub fn rules_of<'a>(&'a self, tool: &str) -> Vec<EffectRule<'a>> {
        let Some(((name, tool), route)) = self.tools.get_key_value(tool).zip(self.route_of(tool)) else {
            return Vec::new();
        };
        let own = EffectRule {
            tool: name,
            index: 0,
            name,
            route,
            when: &tool.when,
            places: tool.places(),
            fields: &tool.fields,
            parts: tool.effects.unwrap_or(1),
            after: Vec::new(),
            need: Need::Required,
            is_later: tool.later,
        };
        let is_later = |index: &usize| index.checked_sub(1).map_or(tool.later, |at| tool.then[at].later);
        let further = (1..).zip(&tool.then).map(|(index, (own_name, further))| {
            let after = effect::predecessors(name, &tool.then, index);
            EffectRule {
                tool: name,
                index,
                name: own_name,
                route: further.route.as_ref().unwrap_or(own_name),
                when: &further.when,
                places: further.places(),
                fields: &further.fields,
                parts: 1,
                is_later: further.later || after.iter().any(is_later),
                after,
                need: further.need,
            }
        });
        [own].into_iter().chain(further).collect()
    }

    /// The requests of every tool.
    pub fn rules(&self) -> impl Iterator<Item = EffectRule<'_>> {
        self.tools.keys().flat_map(|tool| self.rules_of(tool))
    }

    /// What a request may be. Those that a `when` picks leave out the others.
    pub fn rules_for(&self, route: &str, payload: &Value) -> Vec<EffectRule<'_>> {
        let fitting = self.rules().filter(|rule| rule.route == route && selects(rule.when, payload));
        let (general, picked): (Vec<_>, Vec<_>) = fitting.partition(|rule| rule.when.is_empty());
        if picked.is_empty() { general } else { picked }
    }

    /// The call that a payload stands for: by its content, never by a worker's key or call id.
    pub fn call_on(&self, route: &str, payload: &Value) -> Option<Call> {
        self.rules_for(route, payload).first().map(|rule| self.call_in(rule, payload))
    }

    /// The arguments that one effect's payload holds.
    pub fn call_in(&self, rule: &EffectRule<'_>, payload: &Value) -> Call {
        let parameters = &self.tools[rule.tool].parameters;
        let args = rule.sent(payload).filter_map(|(arg, sent)| Some((arg.clone(), parameters.get(arg)?.coerce(&sent))));
        Call { tool: rule.tool.clone(), args: args.collect() }
    }

    /// How many approvals a call needs under the tool's own gate.
    pub fn approvals(&self, call: &Call) -> usize {
        let gated = self.tools.get(&call.tool).filter(|tool| tool.gate.gates(&call.args));
        gated.map_or(0, |tool| tool.approvals.unwrap_or(1))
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

    /// Whether someone who never saw the reply can find an effect: a list shows what identifies it.
    pub fn can_search(&self, rule: &EffectRule<'_>) -> bool {
        let identity = &self.tools[rule.tool].identity;
        let mut places = rule.places.iter().filter(|(arg, _)| identity.iter().flatten().any(|own| own == *arg));
        self.routes.values().any(|route| route.lookup.as_ref() == Some(rule.route) && !route.finds_by_id())
            && places.all(|(_, place)| self.lists(rule.route, place))
    }

    /// Whether any tool calls something other than the plain provider.
    pub fn has_own_routes(&self) -> bool {
        self.tools.values().any(|tool| tool.route.is_some()) || self.has_further_effects()
    }

    pub fn has_further_effects(&self) -> bool {
        self.tools.values().any(|tool| !tool.then.is_empty())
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
