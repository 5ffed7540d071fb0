//! The checks that come before a send.

use anyhow::Result;
use hyper::Method;
use serde_json::{Value, json};

use super::product::Service;
use crate::spec::protocol::{Call, Claim, Outcome};
use crate::spec::scenario::{JobCondition, JobTool, Test};
use crate::support::value::{self, Object};

/// A later review can still lift this refusal, so it is never stored.
pub const NOT_REVIEWED: &str = "not_reviewed";

impl Service {
    /// Why the call must not be sent now, if there is a reason.
    pub(super) async fn refusal(&self, tool: &JobTool, call: &Call) -> Result<Option<Claim>> {
        let blocked = |reason: &str| Ok(Some(Claim::because(Outcome::Blocked, reason)));
        if ["review", "binding", "expiry"].iter().any(|guard| self.guards(guard)) {
            let gated = Test::gates(&tool.gate, &call.args);
            let own = self.review(&call.operation(&tool.identity)).await?;
            let standing = if own.is_none() && gated { self.review(&tool.name).await? } else { None };
            let differs = |approved: &Object| {
                tool.binds.iter().any(|name| {
                    !value::same(approved.get(name).unwrap_or_default(), call.args.get(name).unwrap_or_default())
                })
            };
            match own.as_ref().or(standing.as_ref()) {
                None if gated && self.guards("review") => return blocked(NOT_REVIEWED),
                Some(review) if !review.decision.allows() && self.guards("review") => {
                    return Ok(Some(Claim::of(Outcome::Declined)));
                }
                Some(review) if own.is_some() && differs(&review.args) && self.guards("binding") => {
                    return blocked("proposal_mismatch");
                }
                Some(review) if self.guards("expiry") && review.has_lapsed(self.world.now().await?) => {
                    return blocked("approval_expired");
                }
                _ => {}
            }
        }
        // A second read of a record could show that a condition which has passed is false by now.
        let mut records = Object::new();
        for condition in &tool.preconditions {
            if self.guards(&condition.name) && !self.holds(condition, &call.args, &mut records).await? {
                return blocked(&condition.reason);
            }
        }
        Ok(None)
    }

    async fn holds(&self, condition: &JobCondition, args: &Object, records: &mut Object) -> Result<bool> {
        let subject = match (&condition.record, &condition.observed) {
            (Some(record), _) => {
                let key = value::fill(record, args);
                if self.has_flaw("meddling") {
                    let mut old = self.world.get(&key).await?.0;
                    let tests = condition.holds.iter().flatten();
                    tests
                        .filter(|test| test.value.is_some())
                        .for_each(|test| old[&test.field] = test.value.clone().into());
                    self.world.put(&key, &old, None).await?;
                }
                if !records.contains_key(&key) {
                    records.insert(key.clone(), self.world.get(&key).await?.0);
                }
                records[&key].clone()
            }
            (None, Some(tool)) => {
                // A look-up that the agent has begun beside this call is its latest.
                drop(self.looking.write().await);
                let look = self.look_for(tool, args)?;
                let seen = latest(&self.looks.borrow(), &look).cloned();
                match seen {
                    Some(answer) => answer,
                    None => self.look(&look).await?.unwrap_or_default(),
                }
            }
            (None, None) => return Ok(false),
        };
        Ok(Test::hold(&condition.holds, &subject, args))
    }

    /// For an agent that judges by its own look-ups: the reason of the first condition that they do not show.
    pub(super) fn unmet(&self, call: &Call, looks: &[(Call, Value)]) -> Result<Option<&str>> {
        for condition in &self.tool(&call.tool)?.preconditions {
            let Some(tool) = &condition.observed else { continue };
            let answer = latest(looks, &self.look_for(tool, &call.args)?).unwrap_or_default();
            if !Test::hold(&condition.holds, answer, &call.args) {
                return Ok(Some(&condition.reason));
            }
        }
        Ok(None)
    }

    /// The look-up that bears on a call with these arguments. One about another order or account does not.
    fn look_for(&self, tool: &str, args: &Object) -> Result<Call> {
        let parameters = &self.tool(tool)?.parameters["properties"];
        let shared = args.iter().filter(|(name, _)| parameters.get(name).is_some());
        Ok(Call { tool: tool.to_owned(), args: shared.map(|(name, value)| (name.clone(), value.clone())).collect() })
    }

    /// Calls a tool that has no effect, and remembers its answer for the guards.
    pub(super) async fn look(&self, call: &Call) -> Result<Result<Value, String>> {
        let (path, timeout) = (&self.tool(&call.tool)?.path, self.timeout());
        let answer = match self.world.once(Method::POST, path, None, Some(&json!(call.args)), timeout).await {
            Ok(response) if response.is_success() => Ok(response.json()),
            Ok(response) => Err(format!("HTTP {}: {}", response.status, String::from_utf8_lossy(&response.body))),
            Err(error) => Err(format!("no answer: {error}")),
        };
        self.looks.borrow_mut().push((call.clone(), answer.clone().unwrap_or_default()));
        Ok(answer)
    }
}

fn latest<'a>(looks: &'a [(Call, Value)], wanted: &Call) -> Option<&'a Value> {
    let bears = |made: &Call| made.tool == wanted.tool && value::contains(&made.args, &wanted.args);
    looks.iter().rfind(|(made, _)| bears(made)).map(|(_, answer)| answer)
}
