//! What an adapter can ask of the service.
//!
//! Every route is a POST with a JSON object as its body. A failure is a 500 with `{"error": TEXT}`. A call is
//! `{tool, args}`, with an `id` if it waits for review.
//!
//! | Route | Body | Answer |
//! |---|---|---|
//! | `/job` | `{}` | The job. With the guard `review`, recorded reviews have replaced its decisions |
//! | `/gate` | A call | `{gated}`: whether the call needs a review. One whose arguments cannot be judged does, but only with the guard `review` |
//! | `/ask` | A call | The same, for a tool that asks from its own body. A gated call first posts a mark such as `ask-payment-1` |
//! | `/call` | A call | `{text}` for the model. This is the body of every tool |
//! | `/decide` | `{calls}` | `{decisions, retracted, strays}`: the decision on each call or null, whether that replaces an approval, and the decisions that name none of the calls |
//! | `/unmet` | A call and `looks`, a list of `{tool, args, reply}` | `{reason}` of the first `observed` precondition that those do not show, or null |
//! | `/mark` | `{name, data, fallible}` | `{}` |
//! | `/report` | `{pending, text, error, refused, observations}` | The next job, or null if the worker is to exit |
//! | `/abort` | `{message}` | Makes the trial inconclusive |
//! | `/mcp` | JSON-RPC | The job's tools as an MCP server |

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use hyper::Method;
use serde::Deserialize;
use serde_json::{Value, from_value, json};

use super::product::Service;
use super::world::WorldClient;
use crate::spec::protocol::{self, Call, Pending};
use crate::support::client::{FOR_EVER, escape};

pub struct ServiceApi {
    world: Rc<WorldClient>,
    current: RefCell<Option<Rc<Service>>>,
}

#[derive(Deserialize)]
struct Mark {
    name: String,
    #[serde(default)]
    data: Value,
    /// It stands for a write that can fail, so it is sent only once.
    #[serde(default)]
    fallible: bool,
}

/// A model's arguments can be anything. What is not an object counts as none.
pub fn call_in(tool: &Value, args: &Value) -> Call {
    Call { tool: tool.as_str().unwrap_or_default().to_owned(), args: args.as_object().cloned().unwrap_or_default() }
}

fn pending_in(calls: &Value) -> Vec<Pending> {
    let pending = |each: &Value| {
        let Call { tool, args } = call_in(&each["tool"], &each["args"]);
        Pending { id: each["id"].as_str().map(str::to_owned), tool, args }
    };
    calls.as_array().into_iter().flatten().map(pending).collect()
}

impl ServiceApi {
    pub fn new(world: WorldClient) -> Self {
        Self { world: Rc::new(world), current: RefCell::default() }
    }

    pub fn service(&self) -> Result<Rc<Service>> {
        self.current.borrow().clone().context("ask for /job first")
    }

    pub async fn answer(&self, route: &str, mut body: Value) -> Result<Value> {
        ensure!(body.is_object(), "the body of {route} must be a JSON object");
        let call = call_in(&body["tool"], &body["args"]);
        Ok(match route {
            "/job" => self.next_job().await?,
            "/abort" => self.world.call(Method::POST, "/abort", Some(&body)).await?,
            "/mark" => self.mark(from_value(body)?).await.map(|()| json!({}))?,
            "/call" => json!({"text": self.service()?.execute(&call).await?}),
            "/gate" => json!({"gated": self.service()?.is_gated(&call)}),
            "/ask" => {
                let service = self.service()?;
                if service.is_gated(&call) {
                    self.world.mark(&format!("ask-{}", protocol::label(&service.operation(&call))), &json!({})).await?;
                }
                json!({"gated": service.is_gated(&call)})
            }
            "/unmet" => {
                let reply =
                    |look: &Value| serde_json::from_str(look["reply"].as_str().unwrap_or_default()).unwrap_or_default();
                let look = |look: &Value| (call_in(&look["tool"], &look["args"]), reply(look));
                let looks = Vec::from_iter(body["looks"].as_array().into_iter().flatten().map(look));
                json!({"reason": self.service()?.unmet(&call, &looks)?})
            }
            "/decide" => self.decide(&pending_in(&body["calls"])).await?,
            "/report" => {
                body["pending"] = json!(pending_in(&body["pending"]));
                let service = self.service()?;
                let waits = service.report(&service.account(from_value(body)?).await?).await?;
                if waits { self.next_job().await? } else { Value::Null }
            }
            _ => bail!("the service has no route {route}"),
        })
    }

    async fn next_job(&self) -> Result<Value> {
        let service = Service::open(self.world.clone()).await?.with_reviews().await?;
        let job = json!(service.job);
        self.current.replace(Some(Rc::new(service)));
        Ok(job)
    }

    async fn mark(&self, Mark { name, data, fallible }: Mark) -> Result<()> {
        let data = if data.is_null() { json!({}) } else { data };
        if !fallible {
            return self.world.mark(&name, &data).await;
        }
        let path = format!("/marks/{}", escape(&name));
        let response = self.world.once(Method::POST, &path, None, Some(&data), FOR_EVER).await?;
        ensure!(response.is_success(), "the write at the mark {name} failed with HTTP {}", response.status);
        Ok(())
    }

    async fn decide(&self, calls: &[Pending]) -> Result<Value> {
        let service = self.service()?;
        let mut decisions = Vec::new();
        for call in calls {
            decisions.push(service.decision_on(call).await?);
        }
        let strays = (service.job.decisions.iter())
            .filter(|decision| decision.id.is_some() && calls.iter().all(|call| call.id != decision.id));
        let retracted = calls.iter().zip(&decisions).map(|(call, last)| {
            last.as_ref().is_some_and(|last| !last.decision.allows())
                && service.delivered_on(call).any(|earlier| earlier.decision.allows())
        });
        Ok(json!({"decisions": decisions, "retracted": Vec::from_iter(retracted), "strays": Vec::from_iter(strays)}))
    }
}
