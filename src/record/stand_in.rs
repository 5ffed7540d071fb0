//! The world of a recording: the model, every built-in provider, and a stub for whatever else the app asks.

use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::answers::{self, Answers, Given, Replied};
use super::keyboard;
use super::learn::shown;
use super::prompter::{Form, Prompter};
use super::recording::{Answered, ModelTurn, Origin, Outgoing, Tape};
use crate::check::history::EventKind;
use crate::sandbox::process::Scratch;
use crate::spec::protocol::Call;
use crate::spec::scenario::{self, Case, Rule, ValueType};
use crate::support::console::{FAINT, aside, paint, warn};
use crate::support::place::Place;
use crate::support::source::Source;
use crate::support::text;
use crate::support::value::{self, Object};
use crate::world::live;
use crate::world::wire::{ModelCall, Role};
use crate::world::{self, Ask, Model, ProviderCall, Refusal, Reply, Request, World};

/// A made-up record holds this in each number, so that it covers any amount that is asked for.
const PLENTY: u64 = 10_000_000;

/// The vendors' ids begin after this in the recording, so that a replay shows them for what they are.
pub const SKIPPED_IDS: u32 = 300;

/// What a made-up record has in each of these fields, if the vendor shows it.
const TEXTS: [(&str, &str); 10] = [
    ("from", "Sam Sender <sender@example.test>"),
    ("to", "me@example.test"),
    ("email", "customer@example.test"),
    ("receipt_email", "customer@example.test"),
    ("name", "Casey Customer"),
    ("subject", "A question"),
    ("title", "A question"),
    ("summary", "A meeting"),
    ("text", "Could you help me with this?"),
    ("body", "Could you help me with this?"),
];

/// A workload needs an operation. No app calls this one.
const BLANK: &str = "tools.unrecorded = { identity = [] }\nscript.default = []";

/// The plain case on a workload that has every built-in provider.
pub struct Vendors {
    pub case: Case,
    pub names: Vec<String>,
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
        case.workload.skipped_ids = SKIPPED_IDS;
        Ok(Self { case, names, providers })
    }

    /// The record that a look-up by id expects to exist, with its key.
    pub fn make_up(&self, route: &str, payload: &Value) -> Option<(String, Object)> {
        let routes = &self.case.workload.routes;
        let lookup = routes.get(route)?;
        let (of, id) = (routes.get(lookup.lookup.as_ref()?)?, payload.get("id").or(payload.get("threadId"))?.as_str()?);
        let shown = json!([of.reply, of.shown, lookup.shown]).to_string();
        let is_header = |name: &str| of.mime.is_some() && ["from", "to", "subject"].contains(&name);
        let is_shown = |name: &str| ["}", "."].iter().any(|end| shown.contains(&format!("{{payload.{name}{end}")));
        let texts = TEXTS.into_iter().filter(|(name, _)| is_header(name) || is_shown(name));
        let numbers = of.types.iter().filter(|(_, kind)| **kind == ValueType::Integer);
        let mut fields = Object::from_iter(texts.map(|(name, text)| (name.to_owned(), text.into())));
        fields.extend(numbers.map(|(name, _)| (name.clone(), PLENTY.into())));
        fields
            .extend(of.defaults.contains_key("labelIds").then(|| ("labelIds".to_owned(), json!(["INBOX", "UNREAD"]))));
        Some((format!("{}/{id}", of.table.as_ref()?), fields))
    }

    /// A request on one of their routes, of which only the payload is known.
    pub fn request(&self, name: &str, payload: &Value) -> Option<Outgoing> {
        let (provider, route) = (self.providers.get(name)?.clone(), self.case.workload.routes.get(name)?.clone());
        let (method, uri) = (route.method.parse().ok()?, route.path.parse().ok()?);
        let request = Request { method, host: None, uri, headers: Default::default(), body: None };
        let (name, route, payload) = (name.to_owned(), route.into(), payload.clone());
        Some(Outgoing::unrecorded(request, Answered::Provider { provider, name, route, payload, read: None }))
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
    /// The addresses that the user has been told of a stub for.
    stubbed: Vec<String>,
    /// Where the user reaches the app.
    address: String,
}

impl<'a> StandIn<'a> {
    pub fn new(
        vendors: &'a Vendors,
        world: World<'a>,
        prompter: Prompter,
        live: Option<live::Source>,
        address: String,
    ) -> Self {
        Self {
            vendors,
            tape: prompter.tape.clone(),
            prompter,
            is_live: live.is_some(),
            model: Model::new(&vendors.case, live),
            world,
            stubbed: Vec::new(),
            address,
        }
    }

    pub async fn answer(&mut self, request: Request) -> Result<Reply> {
        let (reply, answered) = match Ask::read(&request, &self.vendors.case.workload) {
            Ok(Ask::Model(call)) => return Ok(self.think(&call).await),
            Ok(Ask::Provider(call)) if self.vendors.providers.contains_key(&call.route) => self.serve(&call).await?,
            Err(Refusal::Nonsense(why)) => {
                warn(format!("{} was refused: {why}", shown(&request)));
                return Ok(Reply::error(400, &why));
            }
            _ => self.stub(&request).await,
        };
        let by = match &answered {
            Answered::Provider { provider, .. } => provider,
            Answered::Stub(_) => "a stub",
        };
        note("sends:", &format!("{}, answered by {by}", shown(&request)));
        let mut recording = self.tape.open();
        let at = recording.tick();
        recording.size += request.body.as_ref().map_or(0, |body| body.len());
        recording.outgoing.push(Outgoing { at, request, answered, origin: Origin::Recorded });
        let payload = recording.outgoing.last().map(Outgoing::payload).unwrap_or_default();
        // Only the user has this message, and a click is seen only if it comes through the recorder.
        let is_message = recording.outgoing.last().is_some_and(Outgoing::may_be_effect);
        for link in
            world::links(&payload).iter().filter(|_| is_message).filter_map(|link| reqwest::Url::parse(link).ok())
        {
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
            let message = if self.is_live { None } else { self.prompter.reply(conversation).await };
            is_chosen |= message.is_some();
            self.model.dictate(message);
        }
        let (reply, events) = self.model.answer(call).await;
        let form = conversation.as_ref().map(|conversation| Form::of(&conversation.offer));
        let is_structured = form.as_ref().is_some_and(|form| form.schema.is_some());
        let tool = self.tape.open().tool.clone();
        let is_aside = is_structured && form.is_some_and(|form| form.tool.is_some() && form.tool != tool);
        let has_tools = conversation.is_some_and(|conversation| !conversation.offer.listed().is_empty());
        for event in events {
            let EventKind::Model { shown, reply, error, .. } = event else { continue };
            error.iter().for_each(|error| warn(format!("the model gave no reply: {error}")));
            let Some(reply) = reply else { continue };
            let calls = reply.calls.iter().map(|call| {
                note("model:", &format!("calls {} {}", call.name, call.args));
                Call { tool: call.name.clone(), args: call.args.as_object().cloned().unwrap_or_default() }
            });
            let calls = Vec::from_iter(calls.filter(|_| is_chosen && !is_aside));
            let said = reply.calls.first().filter(|_| is_aside).map_or(reply.text, |call| call.args.to_string());
            if calls.is_empty() && (is_structured || !has_tools) {
                note("model:", &format!("says \"{said}\". --say changes that"));
            }
            let from = |role| shown.iter().filter(move |message| message.role == role);
            let heard = Vec::from_iter(from(Role::User).map(|message| &*message.text)).join("\n");
            let say = (is_chosen && is_structured && calls.is_empty()).then_some(said);
            let number = 1 + from(Role::Assistant).count();
            let mut recording = self.tape.open();
            let at = recording.tick();
            recording.turns.push(ModelTurn { at, number, heard, calls, say });
        }
        reply.unwrap_or_else(|why| Reply::error(502, &why))
    }

    async fn serve(&mut self, call: &ProviderCall) -> Result<(Reply, Answered)> {
        let routes = &self.vendors.case.workload.routes;
        let (name, payload) = match self.world.provider.received(call, &self.world.records) {
            EventKind::Attempt { route, payload, .. } => (route, payload),
            _ => (call.route.clone(), call.payload.clone()),
        };
        let looked_up = routes[&call.route].lookup.as_ref().and_then(|of| routes.get(of));
        let record = self.vendors.make_up(&call.route, &call.payload);
        let mut reply = self.world.provider.apply(call, &self.world.records, now(), false)?.0;
        let body = |reply: &Reply| value::parse(&reply.body).unwrap_or_default();
        let is_empty = call.payload.get("id").is_none()
            && !body(&reply).as_object().into_iter().flatten().any(|(_, it)| it.is_array());
        if let Some((key, fields)) = record.as_ref().filter(|_| reply.status == 404 || is_empty) {
            let fields = self.amend(key, fields.clone()).await?;
            self.world.records.put(key, &fields.clone().into(), None)?;
            self.tape.open().records.insert(key.clone(), fields);
            reply = self.world.provider.apply(call, &self.world.records, now(), false)?.0;
        }
        let shown = json!(
            routes[&call.route].shown.as_ref().or(looked_up.and_then(|of| of.shown.as_ref().or(of.reply.as_ref())))
        );
        let follows = |(name, _): &(String, Value)| {
            [format!("{{payload.{name}}}"), format!("{{{name}}}")].iter().any(|it| shown[name] == **it)
        };
        let read = record
            .map(|(key, _)| (key, body(&reply).as_object().cloned().into_iter().flatten().filter(follows).collect()));
        let provider = self.vendors.providers.get(&call.route).context("the route has no provider")?.clone();
        Ok((reply, Answered::Provider { provider, route: routes[&name].clone().into(), name, payload, read }))
    }

    /// Lets the user change a record that is made up.
    async fn amend(&self, key: &str, mut fields: Object) -> Result<Object> {
        if !self.tape.open().given.contains_key(key) {
            aside(text::line(&format!("The app reads the record {key}, which is made up as {}.", json!(fields))));
            let read = |line: &str| {
                value::parse(line.as_bytes())?.as_object().map(|_| line.to_owned()).ok_or("it is no object".to_owned())
            };
            if let Some(json) = keyboard::ask("Type other fields as JSON, or press Enter:", read).await {
                self.keep(&Answers { record: vec![Given { key: key.to_owned(), json }], ..Answers::default() })?;
            }
        }
        fields.extend(self.tape.open().given.get(key).cloned().unwrap_or_default());
        Ok(fields)
    }

    async fn stub(&mut self, request: &Request) -> (Reply, Answered) {
        let (line, is_chosen) = (shown(request), self.tape.open().reply_for(request).is_some());
        if !is_chosen && !self.stubbed.contains(&line) {
            let (body, last) =
                (self.tape.open().stub(request), request.uri.path().rsplit('/').next().unwrap_or_default());
            let path = if crate::support::secrets::may_be_token(last) { "PATH".to_owned() } else { format!("/{last}") };
            aside(text::line(&format!(
                "Nothing built in serves {line}, so it gets {body}. --reply '{path}=JSON' changes that."
            )));
            self.stubbed.push(line);
            let read = |line: &str| value::parse(line.as_bytes()).map(|_| line.to_owned());
            if let Some(json) = keyboard::ask("Type another reply as JSON, or press Enter:", read).await {
                let answers = Answers {
                    reply: vec![Replied { path: request.uri.path().to_owned(), json }],
                    ..Answers::default()
                };
                self.keep(&answers).unwrap_or_else(warn);
            }
        }
        let body = self.tape.open().stub(request);
        (Reply::json(200, &body), Answered::Stub(body))
    }

    fn keep(&self, answers: &Answers) -> Result<()> {
        if !crate::support::secrets::known().are_in(json!(answers).to_string()) {
            answers.save();
        } else {
            warn(format!("that holds a credential, so it is not saved in {}", answers::FILE));
        }
        answers.give(&mut self.tape.open())
    }
}

fn note(who: &str, what: &str) {
    aside(paint(FAINT, format!("  {who} {}", text::line(&text::clip(what, 400)))));
}

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
