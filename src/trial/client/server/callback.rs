//! One try at delivering a webhook. At `before` it is not yet sent, and at `after` the app has answered.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context as _, Result};
use futures_util::future::BoxFuture;
use reqwest::Url;

use super::request::{AppReply, Filled};
use super::signed::Vendor;
use super::template::Scope;
use crate::check::history::EventKind;
use crate::spec::adapter::{AppRequest, Manifest};
use crate::spec::scenario::{Action, Edge, Moment, Workload, names};
use crate::support::{text, value};
use crate::taps::boundary::{Applied, Context, Ending, Exchange, Wait};
use crate::trial::client::Connection;
use crate::world::Letter;

/// After which a webhook that the app has answered comes again.
const AGAIN: Duration = Duration::from_mins(1);

pub struct Callback {
    letter: Letter,
    request: Filled,
    /// It is the second of two, which no fault strikes.
    is_copy: bool,
    arrived: Option<Result<AppReply>>,
    answer: Option<AppReply>,
    tracking: Arc<Mutex<Tracking>>,
}

/// What the vendor knows of a try.
#[derive(Default)]
pub struct Tracking {
    pub progress: Progress,
    /// A copy is to follow, after this long.
    pub copy: Option<Duration>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Progress {
    #[default]
    Held,
    Sent,
    Acknowledged,
    /// With the app's status, and what came of it in words, if the app answered.
    Failed(Option<(u16, String)>),
    /// Its server was gone before it could be sent.
    Unsent,
    /// It never comes, and is not tried again.
    Lost,
}

impl Callback {
    pub fn new(
        letter: &Letter,
        is_copy: bool,
        workload: &Workload,
        manifest: &Manifest,
        connection: &Connection,
    ) -> Result<(Self, Arc<Mutex<Tracking>>)> {
        let (server, target) = (manifest.server.as_ref().context("only a server takes webhooks")?, connection.target());
        let mut vendor = Vendor::of(&letter.vendor, &workload.webhooks[&letter.vendor], server, target)?;
        vendor.public = Url::parse(&letter.address).ok();
        let path = match &vendor.public {
            Some(url) => url.query().map_or_else(|| url.path().to_owned(), |query| format!("{}?{query}", url.path())),
            None => letter.address.clone(),
        };
        let process = server.webhooks[&letter.vendor].process.clone();
        let template = AppRequest { http: Some("POST {link}".to_owned()), process, ..AppRequest::default() };
        let mut request = Filled::new("webhooks", &template, target, &Scope(value::object([("link", path.into())])))?;
        vendor.send(&mut request, &letter.event, &letter.id, &letter.body, vendor.webhook.form)?;
        let tracking = Arc::<Mutex<Tracking>>::default();
        let (letter, arrived, answer) = (letter.clone(), None, None);
        Ok((Self { letter, request, is_copy, arrived, answer, tracking: tracking.clone() }, tracking))
    }

    fn is_struck(context: &Context<'_, '_>, action: Action, edge: Edge) -> bool {
        context.faults.iter().any(|fault| (fault.action, fault.at.edge) == (action, edge))
    }
}

impl Exchange for Callback {
    fn names(&self) -> Vec<String> {
        let own = names::webhook(&self.letter.vendor, &self.letter.event);
        if self.is_copy { vec![format!("{own}.again")] } else { vec![own, names::WEBHOOK.to_owned()] }
    }

    fn is_listed(&self) -> bool {
        !self.is_copy
    }

    fn arrive(&mut self, context: &mut Context<'_, '_>) {
        if Self::is_struck(context, Action::Hang, Edge::Before) {
            self.tracking.lock().unwrap().progress = Progress::Lost;
        }
    }

    fn apply(&mut self, context: &mut Context<'_, '_>) -> Result<Applied> {
        let mut tracking = self.tracking.lock().unwrap();
        let Some(arrived) = self.arrived.take() else {
            let Letter { vendor, event, id, about, moment, .. } = self.letter.clone();
            context.world.provider.stand_by(&self.letter)?;
            self.request.sign(context.app_time);
            tracking.progress = Progress::Sent;
            tracking.copy = Self::is_struck(context, Action::Repeat, Edge::Before).then_some(Duration::ZERO);
            let (event, is_failure) = (format!("{vendor}.{event}"), moment == Moment::Failure);
            context.events.push(EventKind::Webhook { event, id, about, is_failure });
            return Ok(Applied::Later(Wait::OnApp));
        };
        let answer = self.answer.insert(arrived?);
        let said = if answer.body.is_null() { String::new() } else { text::clip(&value::text(&answer.body), 400) };
        context.events.push(EventKind::Clicked { status: answer.status, said });
        tracking.copy = tracking.copy.or(Self::is_struck(context, Action::Repeat, Edge::After).then_some(AGAIN));
        Ok(Applied::Done)
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async { self.arrived = Some(self.request.send().await) })
    }

    fn end(&mut self, ending: Ending<'_>, _: &mut Context<'_, '_>) -> Result<()> {
        let mut tracking = self.tracking.lock().unwrap();
        let answer = self.answer.take().and_then(|answer| Some((answer.status?, answer.story)));
        tracking.progress = match (ending, answer) {
            (Ending::Death, None) if tracking.progress == Progress::Held => Progress::Unsent,
            // The answer has left the server, so its death cannot take it back.
            (Ending::Answer | Ending::Death, Some((200..300, _))) => Progress::Acknowledged,
            (Ending::Answer, answer) => Progress::Failed(answer),
            _ => Progress::Failed(None),
        };
        Ok(())
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        let progress = &mut self.tracking.lock().unwrap().progress;
        match progress {
            Progress::Held => *progress = Progress::Unsent,
            Progress::Sent => *progress = Progress::Failed(None),
            _ => {}
        }
    }
}
