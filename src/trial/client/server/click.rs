//! The driver's own boundaries: `before` is not yet sent, and at `after` the app has answered.

use anyhow::Result;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::oneshot;

use super::memory::{Memory, Purpose};
use super::request::{AppReply, Filled, Reception};
use crate::check::history::EventKind;
use crate::spec::scenario::names;
use crate::support::text;
use crate::taps::boundary::{Applied, Context, Ending, Exchange, Wait};

/// A request that a user or a reviewer makes.
pub struct Click {
    request: Filled,
    purpose: Purpose,
    job: String,
    memory: Memory,
    /// What came back, until it is noted.
    arrived: Option<Result<AppReply>>,
    answer: Option<AppReply>,
    /// The app had met with a hardship before it got this request.
    was_beset: bool,
    driver: Option<oneshot::Sender<AppReply>>,
}

impl Click {
    /// The receiver gets nothing if the answer is lost.
    pub fn new(request: Filled, purpose: Purpose, job: &str, memory: Memory) -> (Self, oneshot::Receiver<AppReply>) {
        let (driver, answered) = oneshot::channel();
        (
            Self {
                request,
                purpose,
                job: job.to_owned(),
                memory,
                arrived: None,
                answer: None,
                was_beset: false,
                driver: Some(driver),
            },
            answered,
        )
    }
}

impl Exchange for Click {
    fn names(&self) -> Vec<String> {
        let name = match self.purpose {
            Purpose::Start => names::START,
            Purpose::Recover => names::RECOVER,
            Purpose::Decide(_) => names::DECIDE,
            Purpose::Login | Purpose::Create | Purpose::Message | Purpose::Scan | Purpose::Status => return Vec::new(),
        };
        vec![name.to_owned()]
    }

    fn job(&self) -> Option<&str> {
        Some(&self.job)
    }

    fn apply(&mut self, context: &mut Context<'_, '_>) -> Result<Applied> {
        let Some(arrived) = self.arrived.take() else {
            self.was_beset = context.is_beset;
            self.request.sign(context.app_time);
            let delivery = if let Purpose::Decide(delivery) = &self.purpose { Some(delivery) } else { None };
            self.memory.notes().asked += usize::from(matches!(self.purpose, Purpose::Start));
            context.events.push(EventKind::Click {
                request: text::clip(&self.request.line(), 400),
                decision: delivery.map(|delivery| delivery.decision.clone()),
                forged: delivery.is_some_and(|delivery| delivery.forged),
            });
            return Ok(Applied::Later(Wait::OnApp));
        };
        let answer = self.answer.insert(arrived?);
        // Whatever error an app gives for its failed write, a person tries again.
        if context.is_beset && !self.was_beset && answer.verdict == Reception::Rejected {
            answer.verdict = Reception::Failed;
        }
        // The reply to a login may hold a session's key.
        let said = match (&self.purpose, &answer.body) {
            (Purpose::Login, _) | (_, Value::Null) => String::new(),
            (_, body) => text::clip(&crate::support::value::text(body), 400),
        };
        context.events.push(EventKind::Clicked { status: answer.status, said });
        Ok(Applied::Done)
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async { self.arrived = Some(self.request.send().await) })
    }

    fn end(&mut self, ending: Ending<'_>, _: &mut Context<'_, '_>) -> Result<()> {
        let seen = match ending {
            // The answer has left the server, so its death cannot take it back.
            Ending::Answer | Ending::Death => self.answer.take(),
            Ending::Replace(fault) => {
                Some(self.request.answered(fault.status.unwrap_or(500), fault.body.clone().unwrap_or_default()))
            }
            Ending::Cut | Ending::Close => None,
        };
        let driver = self.driver.take();
        if let Some(answer) = seen {
            self.memory.learn(&self.purpose, &answer);
            let _ = driver.and_then(|driver| driver.send(answer).ok());
        }
        Ok(())
    }
}

/// What the driver tells the trial in a server's name: that it has the job, or how the job stands.
/// A scenario can strike there as it can at a worker, but a search has no reason to.
pub struct Report {
    name: &'static str,
    job: String,
    what: EventKind,
    heard: Option<oneshot::Sender<()>>,
}

impl Report {
    pub fn new(name: &'static str, job: &str, what: EventKind) -> (Self, oneshot::Receiver<()>) {
        let (heard, receiver) = oneshot::channel();
        (Self { name, job: job.to_owned(), what, heard: Some(heard) }, receiver)
    }
}

impl Exchange for Report {
    fn names(&self) -> Vec<String> {
        vec![self.name.to_owned()]
    }

    fn job(&self) -> Option<&str> {
        Some(&self.job)
    }

    fn is_listed(&self) -> bool {
        false
    }

    fn apply(&mut self, context: &mut Context<'_, '_>) -> Result<Applied> {
        context.events.push(self.what.clone());
        Ok(Applied::Done)
    }

    fn end(&mut self, ending: Ending<'_>, _: &mut Context<'_, '_>) -> Result<()> {
        let _ = self.heard.take().filter(|_| matches!(ending, Ending::Answer)).map(|heard| heard.send(()));
        Ok(())
    }
}
