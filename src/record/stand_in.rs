//! The world of a recording: the model, every built-in provider, and a stub for whatever else the app asks.

use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::learn::{exchanges_token, shown};
use super::prompter::Prompter;
use super::recording::{Answered, ModelTurn, Outgoing, Tape};
use crate::check::history::EventKind;
use crate::sandbox::process::Scratch;
use crate::spec::protocol::Call;
use crate::spec::scenario::{self, Case, Rule, ValueType};
use crate::support::console::{FAINT, aside, paint, warn};
use crate::support::place::Place;
use crate::support::source::Source;
use crate::support::text;
use crate::support::value::Object;
use crate::world::live;
use crate::world::wire::{ModelCall, Role};
use crate::world::{self, Ask, Model, ProviderCall, Refusal, Reply, Request, World};

/// A made-up record holds this in each number, so that it covers any amount that is asked for.
const PLENTY: u64 = 10_000_000;

/// A workload needs an operation. No app calls this one.
const BLANK: &str = "tools.unrecorded = { identity = [] }\nscript.default = []";

/// The plain case on a workload that has every built-in provider.
pub struct Vendors {
    pub case: Case,
    /// The provider of each route.
    providers: HashMap<String, String>,
}

impl Vendors {
    /// `says` are the whole script.
    pub fn load(says: &[Rule]) -> Result<Self> {
        let (mut providers, mut names) = (HashMap::new(), Vec::new());
        for file in Place::embedded("scenarios/providers").children()? {
            let table: toml::Table = Source::read(&file)?.parse()?;
            let routes = table.get("routes").and_then(toml::Value::as_table).into_iter().flat_map(toml::Table::keys);
            routes.for_each(|route| _ = providers.entry(route.clone()).or_insert_with(|| file.name()));
            names.push(file.name());
        }
        let scratch = Scratch::new()?;
        std::fs::write(scratch.path().join("blank.toml"), format!("providers = {}\n{BLANK}", json!(names)))?;
        let mut case = crate::run::plain_case(&scenario::load_workload_from("blank.toml", scratch.path())?)?;
        case.workload.script.insert(case.script_name().to_owned(), says.to_vec());
        Ok(Self { case, providers })
    }
}

pub struct StandIn<'a> {
    vendors: &'a Vendors,
    tape: Tape,
    prompter: Prompter,
    is_live: bool,
    model: Model<'a>,
    /// But for its model, which follows a script.
    world: World<'a>,
    /// Replies that the user has chosen, by the end of the request's path.
    replies: Vec<(String, Value)>,
    /// Where the user reaches the app.
    address: String,
}

impl<'a> StandIn<'a> {
    pub fn new(
        vendors: &'a Vendors,
        world: World<'a>,
        prompter: Prompter,
        live: Option<live::Source>,
        replies: Vec<(String, Value)>,
        address: String,
    ) -> Self {
        Self {
            vendors,
            tape: prompter.tape.clone(),
            prompter,
            is_live: live.is_some(),
            model: Model::new(&vendors.case, live),
            world,
            replies,
            address,
        }
    }

    pub async fn answer(&mut self, request: Request) -> Result<Reply> {
        let (reply, answered) = match Ask::read(&request, &self.vendors.case.workload) {
            Ok(Ask::Model(call)) => return Ok(self.think(&call).await),
            Ok(Ask::Provider(call)) if self.vendors.providers.contains_key(&call.route) => self.serve(&call)?,
            Err(Refusal::Nonsense(why)) => {
                warn(format!("{} was refused: {why}", shown(&request)));
                return Ok(Reply::error(400, &why));
            }
            _ => self.stub(&request),
        };
        let by = match &answered {
            Answered::Provider { provider, .. } => provider,
            Answered::Stub(_) => "a stub",
        };
        note("sends:", &format!("{}, answered by {by}", shown(&request)));
        let mut recording = self.tape.open();
        let at = recording.tick();
        recording.size += request.body.as_ref().map_or(0, |body| body.len());
        recording.outgoing.push(Outgoing { at, request, answered });
        let payload = recording.outgoing.last().map(Outgoing::payload).unwrap_or_default();
        // Only the user has this message, and a click is seen only if it comes through the recorder.
        for link in world::links(&payload).iter().filter_map(|link| reqwest::Url::parse(link).ok()) {
            let query = link.query().map(|query| format!("?{query}")).unwrap_or_default();
            note("link: ", &format!("{}{}{query}", self.address, link.path()));
        }
        Ok(reply)
    }

    async fn think(&mut self, call: &ModelCall) -> Reply {
        let conversation = self.model.read(call);
        let mut is_chosen = self.is_live;
        if let Some(conversation) = &conversation {
            self.prompter.choose_tool(&conversation.offer).await;
            let message = self.prompter.reply(conversation).filter(|_| !self.is_live);
            is_chosen |= message.is_some();
            self.model.dictate(message);
        }
        let (reply, events) = self.model.answer(call).await;
        let is_structured = conversation.as_ref().is_some_and(|conversation| conversation.offer.format.is_some());
        let has_tools = conversation.is_some_and(|conversation| !conversation.offer.listed().is_empty());
        for event in events {
            let EventKind::Model { shown, reply, error, .. } = event else { continue };
            error.iter().for_each(|error| warn(format!("the model gave no reply: {error}")));
            let Some(reply) = reply else { continue };
            let calls = reply.calls.iter().map(|call| {
                note("model:", &format!("calls {} {}", call.name, call.args));
                Call { tool: call.name.clone(), args: call.args.as_object().cloned().unwrap_or_default() }
            });
            let calls = Vec::from_iter(calls.filter(|_| is_chosen));
            if calls.is_empty() && (is_structured || !has_tools) {
                let asked = text::clip(shown.last().map_or("", |message| &message.text), 120);
                note("model:", &format!("is asked \"{asked}\" and says \"{}\". --say changes that", reply.text));
            }
            let from = |role| shown.iter().filter(move |message| message.role == role);
            let heard = Vec::from_iter(from(Role::User).map(|message| &*message.text)).join("\n");
            let say = (is_chosen && is_structured && calls.is_empty()).then_some(reply.text);
            let number = 1 + from(Role::Assistant).count();
            let mut recording = self.tape.open();
            let at = recording.tick();
            recording.turns.push(ModelTurn { at, number, heard, calls, say });
        }
        reply.unwrap_or_else(|why| Reply::error(502, &why))
    }

    fn serve(&mut self, call: &ProviderCall) -> Result<(Reply, Answered)> {
        let routes = &self.vendors.case.workload.routes;
        let (name, payload) = match self.world.provider.received(call, &self.world.records) {
            EventKind::Attempt { route, payload, .. } => (route, payload),
            _ => (call.route.clone(), call.payload.clone()),
        };
        let mut reply = self.world.provider.apply(call, &self.world.records, now(), false)?.0;
        if reply.status == 404
            && let Some((key, fields)) = self.missing_record(call)
        {
            self.world.records.put(&key, &fields.clone().into(), None)?;
            self.tape.open().records.insert(key, fields);
            reply = self.world.provider.apply(call, &self.world.records, now(), false)?.0;
        }
        let provider = self.vendors.providers.get(&call.route).context("the route has no provider")?.clone();
        Ok((reply, Answered::Provider { provider, route: routes[&name].clone().into(), name, payload }))
    }

    /// The object that a look-up by id expects to exist.
    fn missing_record(&self, call: &ProviderCall) -> Option<(String, Object)> {
        let routes = &self.vendors.case.workload.routes;
        let of = routes.get(routes[&call.route].lookup.as_ref()?)?;
        let numbers = of.types.iter().filter(|(_, kind)| **kind == ValueType::Integer);
        let key = format!("{}/{}", of.table.as_ref()?, call.payload["id"].as_str()?);
        Some((key, numbers.map(|(name, _)| (name.clone(), PLENTY.into())).collect()))
    }

    fn stub(&self, request: &Request) -> (Reply, Answered) {
        let chosen = self.replies.iter().find(|(path, _)| request.uri.path().ends_with(path));
        let body = match chosen {
            Some((_, body)) => body.clone(),
            None if exchanges_token(request) => {
                json!({"access_token": "stub", "token_type": "Bearer", "expires_in": 3600})
            }
            None => json!({"id": "stub", "ok": true, "status": "ok"}),
        };
        if chosen.is_none() && request.method == hyper::Method::GET {
            let path = request.uri.path().rsplit('/').next().unwrap_or_default();
            let path = if crate::support::secrets::may_be_token(path) { "PATH".to_owned() } else { format!("/{path}") };
            warn(format!("{} gets {body}. If the app needs more, pass --reply '{path}={{...}}'", shown(request)));
        }
        (Reply::json(200, &body), Answered::Stub(body))
    }
}

fn note(who: &str, what: &str) {
    aside(paint(FAINT, format!("  {who} {}", text::line(&text::clip(what, 400)))));
}

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
