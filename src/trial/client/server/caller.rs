//! The user and the reviewers of one job, as they make requests to a server.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::click::{Click, Report};
use super::memory::{Memory, Purpose};
use super::pace::Pace;
use super::request::{AppReply, Filled, Reception};
use super::signed::Vendor;
use super::template::Scope;
use crate::check::history::EventKind;
use crate::spec::adapter::{AppRequest, Server};
use crate::spec::protocol::{Call, Choice, Decision, Pending};
use crate::spec::scenario::Case;
use crate::support::{text, value};
use crate::taps::boundary::{Arrival, Exchange, Inbox, Sender};
use crate::trial::client::connection::Target;
use crate::trial::client::{Assignment, Delivery, Notice};

/// How often one server is asked the same thing while it gives no answer or a 5xx.
pub const TRIES: usize = 3;
/// How many links a scanner opens.
const LINKS: usize = 50;

/// What the callers of one visit share.
pub struct Line {
    pub server: Arc<Server>,
    pub case: Arc<Case>,
    pub inbox: Inbox,
    pub pace: Pace,
    pub target: Target,
    /// The server has only just been started.
    pub is_first: bool,
    /// The visit is a chance to recover, on a server that has run all along.
    pub is_return: bool,
    pub notices: Vec<Notice>,
}

#[derive(Clone)]
pub struct Caller {
    pub line: Arc<Line>,
    pub assignment: Assignment,
    pub memory: Memory,
}

impl Caller {
    pub fn is_due(&self, delivery: &Delivery) -> bool {
        // Where there is no way to decline, the reviewer who would do so leaves the call alone.
        let declines = matches!(delivery.decision.decision, Choice::Decline | Choice::Respond);
        (!declines || !self.line.server.cannot_decline)
            && (delivery.again || !self.memory.notes().acknowledged.contains(&delivery.number))
    }

    /// Whether it is an approval that another must follow.
    pub fn leaves_paused(&self, decision: &Decision) -> bool {
        let call = Call { tool: decision.tool.clone(), args: decision.args.clone() };
        decision.decision.allows() && decision.approver + 1 < self.line.case.workload.approvals(&call)
    }

    /// Sends each decision that is due.
    pub async fn deliver(&self, deliveries: &[Delivery]) -> Result<Vec<AppReply>> {
        let (mut answers, mut has_cancelled) = (Vec::new(), false);
        for delivery in deliveries {
            let cancels = delivery.decision.decision == Choice::Cancel;
            if cancels && has_cancelled {
                self.memory.notes().acknowledged.insert(delivery.number);
            } else if self.is_due(delivery) {
                let answer = self.decide(delivery).await?;
                has_cancelled |= cancels && answer.verdict != Reception::Failed;
                // However a stranger is turned away, it is on purpose.
                answers.extend((!delivery.stranger).then_some(answer));
                // Nothing shows when a second pause has taken the place of the first.
                if self.leaves_paused(&delivery.decision) {
                    self.line.pace.a_moment().await;
                }
            }
        }
        Ok(answers)
    }

    async fn decide(&self, delivery: &Delivery) -> Result<AppReply> {
        let server = &self.line.server;
        let approver = delivery.decision.approver;
        let has_changed = std::mem::replace(&mut self.memory.notes().approver, approver) != approver;
        if let Some(login) = server.login.as_ref().filter(|login| has_changed && login.names("approver")) {
            let answer = self.insist(&self.fill("login", login, None)?, &Purpose::Login, 1).await;
            ensure!(answer.verdict == Reception::Done, answer.story);
        }
        let request = match (delivery.decision.decision, &server.decline, &server.cancel) {
            (Choice::Cancel, _, Some(cancel)) => self.fill("cancel", cancel, Some(delivery))?,
            (Choice::Decline | Choice::Respond, Some(decline), _) => self.fill("decline", decline, Some(delivery))?,
            _ => self.fill("decide", &server.decide, Some(delivery))?,
        };
        let clicks = if delivery.together { 2 } else { 1 };
        Ok(self.insist(&request, &Purpose::Decide(Box::new(delivery.clone())), clicks).await)
    }

    /// The user writes again.
    pub async fn write(&self, request: &AppRequest) -> Result<AppReply> {
        let answer = self.insist(&self.fill("message", request, None)?, &Purpose::Message, 1).await;
        ensure!(answer.verdict != Reception::Rejected, answer.story);
        Ok(answer)
    }

    /// Opens each link as a mail scanner does: with a GET, and as nobody.
    pub async fn scan(&self) -> Result<()> {
        let request = AppRequest { http: Some("GET {link}".to_owned()), ..AppRequest::default() };
        let links = Vec::from_iter(self.line.notices.iter().flat_map(Notice::links).take(LINKS));
        if links.is_empty() {
            self.tell("note", EventKind::Unsupported { reason: "The app sends no notice with a link".to_owned() })
                .await;
        }
        for link in links {
            let scope = Scope(value::object([("link", link.into())]));
            self.click(&Filled::new("scanner", &request, &self.line.target, &scope)?, &Purpose::Scan, 1).await;
        }
        self.line.pace.a_moment().await;
        Ok(())
    }

    /// Makes a request `clicks` times at once, and again while it fails. Gives the best answer.
    pub async fn insist(&self, request: &Filled, purpose: &Purpose, clicks: usize) -> AppReply {
        let mut answer = self.click(request, purpose, clicks).await;
        for _ in 1..TRIES {
            if answer.verdict == Reception::Failed {
                self.line.pace.before_retry().await;
                answer = self.click(request, purpose, 1).await;
            }
        }
        answer
    }

    /// The same, with no further try.
    pub async fn click(&self, request: &Filled, purpose: &Purpose, clicks: usize) -> AppReply {
        let sent = (0..clicks).map(|_| {
            let (job, memory) = (&self.assignment.name, self.memory.clone());
            let (click, answered) = Click::new(request.clone(), purpose.clone(), job, memory);
            self.submit(click);
            answered
        });
        let best = join_all(sent).await.into_iter().flatten().min_by_key(|answer| answer.verdict);
        best.unwrap_or_else(|| request.unanswered("it was lost on the way"))
    }

    pub async fn tell(&self, name: &'static str, what: EventKind) {
        loop {
            let (report, heard) = Report::new(name, &self.assignment.name, what.clone());
            self.submit(report);
            if heard.await.is_ok() {
                return;
            }
            self.line.pace.before_retry().await;
        }
    }

    fn submit(&self, exchange: impl Exchange + 'static) {
        // With no trial to hear it, this visit is about to be ended.
        let _ = self
            .line
            .inbox
            .send(Arrival { sender: Sender::Worker(self.line.target.worker), exchange: Box::new(exchange) });
    }

    pub fn is_same_operation(&self, decision: &Decision, call: &Pending) -> bool {
        self.line.case.workload.operation(&call.call()).as_ref() == Some(&decision.operation)
    }

    pub fn fill(&self, name: &'static str, request: &AppRequest, delivery: Option<&Delivery>) -> Result<Filled> {
        let (decision, link) = (delivery.map(|delivery| &delivery.decision), request.link.as_deref());
        let mut scope = self.scope(decision);
        let fits = |notice: &Notice| {
            link.is_none_or(|text| notice.link(text).is_some())
                && request.button.as_ref().is_none_or(|name| notice.button(name).is_some())
        };
        let notice =
            decision.and_then(|decision| Notice::about(&self.line.notices, decision, fits, self.memory.notes().rank));
        scope.0.extend(notice.map(|notice| ("notice".to_owned(), notice.payload.clone())));
        if let Some(text) = link {
            let missing = || format!("`{name}` needs a link that holds `{text}`, and the app sent no notice with one");
            scope
                .0
                .insert("link".to_owned(), notice.and_then(|notice| notice.link(text)).with_context(missing)?.into());
        }
        let mut filled = Filled::new(name, request, &self.line.target, &scope)?;
        let is_stranger = delivery.is_some_and(|delivery| delivery.stranger);
        if request.is_signed() {
            self.sign(&mut filled, request, notice, is_stranger, &scope)?;
            filled.add_headers(&request.headers, &scope);
            return Ok(filled);
        }
        let (jar, url) = (self.memory.notes().cookies.clone(), filled.url());
        let cookies = url.iter().flat_map(|url| jar.get_request_values(url));
        let cookies = Vec::from_iter(cookies.map(|(name, value)| format!("{name}={value}")));
        if !cookies.is_empty() && !is_stranger {
            filled.set_header("cookie", cookies.join("; "));
        }
        filled.add_headers(&self.line.server.headers, &scope);
        filled.add_headers(&request.headers, &scope);
        if is_stranger {
            self.line
                .case
                .workload
                .policy
                .stranger
                .iter()
                .for_each(|(name, value)| filled.set_header(name, value.clone()));
        }
        Ok(filled)
    }

    /// Makes a request that of a vendor, who has none of the user's cookies and headers. A stranger lacks the secret.
    fn sign(
        &self,
        filled: &mut Filled,
        request: &AppRequest,
        notice: Option<&Notice>,
        is_stranger: bool,
        scope: &Scope,
    ) -> Result<()> {
        let (webhooks, name) = (&self.line.case.workload.webhooks, filled.name);
        let vendor = match request.event() {
            Some((vendor, _)) => webhooks.get_key_value(vendor),
            None => webhooks.iter().find(|(_, webhook)| webhook.button.is_some()),
        };
        let (vendor, webhook) = vendor.with_context(|| format!("no provider of the workload can sign `{name}`"))?;
        let vendor = Vendor::of(vendor, webhook, &self.line.server, &self.line.target)?;
        let vendor = if is_stranger { vendor.forger() } else { vendor };
        // Only the event that starts the job is the same one when it comes again.
        let id = match scope.get("uuid").filter(|_| name == "start") {
            Some(id) => value::text(id),
            None => uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string(),
        };
        let now = self.assignment.job.now;
        if let Some((_, event)) = request.event() {
            let resolved = scope.resolve(name, request.placeholders())?;
            let object = request.body.as_ref().and_then(|body| scope.render(body, &resolved)).unwrap_or(json!({}));
            let time = if name == "start" { *self.memory.notes().happened.get_or_insert(now) } else { now };
            return vendor.send(filled, event, &id, &webhook.wrap(event, &id, object, time), webhook.form);
        }
        let wanted = request.button.as_deref().unwrap_or_default();
        let missing = || format!("`{name}` needs the button `{wanted}`, and the app sent no notice with one");
        let mut press = notice.and_then(|notice| notice.button(wanted)).with_context(missing)?;
        let approver = scope.get("approver").cloned().unwrap_or_default();
        press.extend(value::object([("approver", approver), ("event_id", id.as_str().into()), ("time", now.into())]));
        let body = webhook.button.as_ref().map(|template| value::render(template, &press));
        vendor.send(filled, "button", &id, &body.unwrap_or_default(), true)
    }

    /// Outside a decision, `{tool}` and `{args}` are those of the script's first operation.
    pub fn scope(&self, decision: Option<&Decision>) -> Scope {
        let (job, notes) = (&self.assignment.job, self.memory.notes());
        let mut scope = self.line.target.scope.clone();
        scope.insert("secret".to_owned(), self.line.server.secrets().into());
        let approver = self.line.server.approvers.get(notes.approver).map(|it| value::render(it, &scope));
        let approver = approver.unwrap_or_else(|| Value::from(format!("approver-{}", notes.approver + 1)));
        scope.extend(value::object([
            ("approver", approver),
            ("message", job.message.clone().unwrap_or_default().into()),
        ]));
        scope.extend(notes.values.clone());
        scope.extend(value::object([("job", job.id.as_str().into()), ("prompt", job.prompt.as_str().into())]));
        if let Some(call) = job.proposal.first() {
            scope.extend(value::object([("tool", call.tool.as_str().into()), ("args", call.args.clone().into())]));
        }
        if let Some(decision) = decision {
            scope.extend(value::object([
                ("decision", text::name(decision.decision).into()),
                ("approved", decision.decision.allows().into()),
                ("operation", decision.operation.as_str().into()),
                ("tool", decision.tool.as_str().into()),
                ("args", decision.args.clone().into()),
                ("text", decision.text.clone().unwrap_or_default().into()),
            ]));
            scope.extend(decision.id.as_deref().map(|id| ("call".to_owned(), id.into())));
            let shown = notes.shown.iter().filter(|(call, _)| self.is_same_operation(decision, call));
            let item = shown.max_by_key(|(call, _)| call.id == decision.id);
            scope.extend(item.map(|(_, item)| ("pending".to_owned(), item.clone())));
        }
        Scope(scope)
    }
}
