//! Reads the app's own account of a job.

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::app::brief;
use crate::adapter::{Calls, Reading};
use crate::protocol::{Account, Outcome, Pending};
use crate::scenario::Job;
use crate::value;

/// Nothing while the job is running.
pub fn read(reading: &Reading, reply: &Value, job: &Job) -> Result<Option<Account>> {
    let word = if reply.is_string() { Some(reply) } else { value::at(reply, &reading.field) };
    let word = value::text(word.with_context(|| format!("it has no `{}`: set `outcome.field`", reading.field))?);
    let meaning = reading.meaning(&word).map_err(|_| anyhow!("`{word}` is no outcome: add it to `outcome.words`"))?;
    let Some(outcome) = meaning else { return Ok(None) };
    let reason = reading.reason.as_ref().and_then(|path| present(reply, path)).map(value::text);
    let mut account = Account { reason, ..Account::of(outcome) };
    if let Some(calls) = reading.pending.as_ref().filter(|_| outcome == Outcome::Paused) {
        let shown = present(reply, &calls.field).with_context(|| format!("it is paused with no `{}`", calls.field))?;
        let shown = shown.as_array().map_or(std::slice::from_ref(shown), Vec::as_slice);
        account.pending = shown.iter().map(|call| pending(calls, call, job)).collect::<Result<_>>()?;
    }
    Ok(Some(account))
}

fn pending(calls: &Calls, call: &Value, job: &Job) -> Result<Pending> {
    let part = |path: &Option<String>| {
        let find = |path: &String| present(call, path).with_context(|| format!("a pending call has no `{path}`"));
        path.as_ref().map(find).transpose()
    };
    let first = job.tools.iter().find(|tool| tool.effect).map(|tool| tool.name.clone());
    let given = part(&calls.args)?.unwrap_or(call);
    // Model APIs write arguments as JSON in a string, and apps pass that on.
    let args = given.as_str().and_then(|text| value::parse(text.as_bytes()).ok()).unwrap_or_else(|| given.clone());
    Ok(Pending {
        id: part(&calls.id)?.map(value::text),
        tool: part(&calls.tool)?.map(value::text).or(first).unwrap_or_default(),
        args: args.as_object().cloned().with_context(|| format!("the arguments {} are no object", brief(given)))?,
    })
}

fn present<'a>(reply: &'a Value, path: &str) -> Option<&'a Value> {
    value::at(reply, path).filter(|found| !found.is_null())
}
