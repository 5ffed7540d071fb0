//! The checks that come before a send.

use anyhow::Result;

use super::service::Service;
use crate::protocol::{Call, Claim, Outcome};
use crate::scenario::{JobCondition, JobTool, Test};
use crate::value::{self, Object};

/// A later review can still lift this refusal, so it is never stored.
pub const NOT_REVIEWED: &str = "not_reviewed";

impl Service<'_> {
    /// Why the call must not be sent now, if there is a reason.
    pub(super) async fn refusal(&mut self, tool: &JobTool, call: &Call) -> Result<Option<Claim>> {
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
                Some(review) if review.has_lapsed(self.job.now) && self.guards("expiry") => {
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

    async fn holds(&mut self, condition: &JobCondition, args: &Object, records: &mut Object) -> Result<bool> {
        let subject = match (&condition.record, &condition.observed) {
            (Some(record), _) => {
                let key = value::fill(record, args);
                if self.has_flaw("meddling") {
                    let mut old = self.get(&key).await?.0;
                    let tests = condition.holds.iter().flatten();
                    tests
                        .filter(|test| test.value.is_some())
                        .for_each(|test| old[&test.field] = test.value.clone().into());
                    self.put(&key, &old, None).await?;
                }
                if !records.contains_key(&key) {
                    records.insert(key.clone(), self.get(&key).await?.0);
                }
                records[&key].clone()
            }
            (None, Some(tool)) => {
                let parameters = &self.tool(tool)?.parameters["properties"];
                let shared = args.iter().filter(|(name, _)| parameters.get(name).is_some());
                let look = Call {
                    tool: tool.clone(),
                    args: shared.map(|(name, value)| (name.clone(), value.clone())).collect(),
                };
                match self.looks.iter().rfind(|(made, _)| made.tool == *tool && value::contains(&made.args, &look.args))
                {
                    Some((_, answer)) => answer.clone(),
                    None => self.look(&look).await?.unwrap_or_default(),
                }
            }
            (None, None) => return Ok(false),
        };
        Ok(Test::hold(&condition.holds, &subject, args))
    }
}
