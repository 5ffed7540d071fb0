//! Reads the app's own account of a job from a reply.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use super::path;
use super::reply::brief;
use crate::spec::adapter::{Calls, Reading};
use crate::spec::protocol::{Outcome, Pending, WorkerReport};
use crate::spec::scenario::Job;
use crate::support::text;
use crate::support::value::{self, Object};

/// How a job stands that is not running.
pub struct Standing {
    pub account: WorkerReport,
    /// The item that showed each of the account's pending calls.
    pub items: Vec<Value>,
}

impl From<WorkerReport> for Standing {
    fn from(account: WorkerReport) -> Self {
        Self { account, items: Vec::new() }
    }
}

/// The reply to `status`. Nothing while the job is running.
pub fn status(reading: &Reading, reply: &Value, job: &Job) -> Result<Option<Standing>> {
    let reply = merged(reading, reply);
    outcome(reading, &reply)?.map(|outcome| standing(reading, &reply, outcome, job)).transpose()
}

/// Whether a reply has any word for the job's state.
pub fn has_word(reading: &Reading, reply: &Value) -> bool {
    reply.is_string() || !path::all(reply, reading.field()).is_empty()
}

/// The app's own word for the job's state: the one that has a meaning, or else its last.
pub fn word(reading: &Reading, reply: &Value) -> Option<String> {
    let mut words = words(reading, &merged(reading, reply));
    let meant = words.iter().rposition(|word| reading.meaning(word).is_some());
    let is_word = |text: &String| text.trim().lines().count() == 1 && !text.starts_with('<');
    meant.map(|at| words.swap_remove(at)).or_else(|| words.pop().filter(is_word)).map(|word| text::clip(&word, 80))
}

fn words(reading: &Reading, reply: &Value) -> Vec<String> {
    let found = if reply.is_string() { vec![reply] } else { path::all(reply, reading.field()) };
    found.into_iter().map(value::text).collect()
}

/// The reply to `start` or to a decision, for an app that has no `status`. Where it has no word for the
/// state, or says `running`, a start is taken to pause and a decision to end the job.
pub fn reply(reading: &Reading, reply: &Value, decided: bool, job: &Job) -> Result<Standing> {
    let reply = merged(reading, reply);
    let said = if reading.field.is_some() || !reading.words.is_empty() { outcome(reading, &reply)? } else { None };
    let paused = reading.pending.as_ref().map_or(!decided, |calls| !items(calls, &reply).is_empty());
    standing(reading, &reply, said.unwrap_or(if paused { Outcome::Paused } else { Outcome::Ended }), job)
}

/// Events that have the same value under the key `merge` become one, in the place of the last.
fn merged<'a>(reading: &Reading, reply: &'a Value) -> Cow<'a, Value> {
    let Some((key, events)) = reading.merge.as_ref().zip(reply.as_array()) else { return Cow::Borrowed(reply) };
    let mut all: Vec<Value> = Vec::new();
    for event in events {
        let earlier = event.get(key).and_then(|id| all.iter().position(|other| other.get(key) == Some(id)));
        let joined = earlier.map(|at| all.remove(at)).map(|earlier| {
            let members = [&earlier, event].into_iter().filter_map(Value::as_object).flatten();
            Value::from_iter(members.map(|(name, value)| (name.clone(), value.clone())))
        });
        all.push(joined.unwrap_or_else(|| event.clone()));
    }
    Cow::Owned(all.into())
}

/// Of the several words in a stream, the last that has a meaning counts.
fn outcome(reading: &Reading, reply: &Value) -> Result<Option<Outcome>> {
    let words = words(reading, reply);
    match (words.iter().rev().find_map(|word| reading.meaning(word)).or_else(|| reading.otherwise()), words.last()) {
        (Some(meaning), _) => Ok(meaning),
        (None, Some(word)) => bail!("`{word}` is no outcome: add it to `outcome.words`"),
        (None, None) => bail!("it has no `{}`: set `outcome.field`", reading.field()),
    }
}

fn standing(reading: &Reading, reply: &Value, outcome: Outcome, job: &Job) -> Result<Standing> {
    let reason = reading.reason.as_ref().and_then(|reason| path::last(reply, reason)).map(value::text);
    let word = word(reading, reply).filter(|word| *word != text::name(outcome));
    let mut standing = Standing::from(WorkerReport { reason, word, ..WorkerReport::of(outcome) });
    if let Some(calls) = reading.pending.as_ref().filter(|_| outcome == Outcome::Paused) {
        if path::all(reply, &calls.field).is_empty() {
            bail!("it is paused with no `{}`", calls.field);
        }
        for item in items(calls, reply) {
            standing.account.pending.push(pending(calls, item, job)?);
            standing.items.push(item.clone());
        }
    }
    Ok(standing)
}

fn items<'a>(calls: &Calls, reply: &'a Value) -> Vec<&'a Value> {
    let shown = Vec::from_iter(calls.args.iter().chain(calls.shows.values()).map(String::as_str));
    calls_at(reply, &calls.field, &calls.when, &shown)
}

/// The items at `field` that have the values in `when`. An empty `field` is the whole reply, which is a call
/// only if it has the arguments at the paths in `shown`.
pub fn calls_at<'a>(reply: &'a Value, field: &str, when: &Object, shown: &[&str]) -> Vec<&'a Value> {
    if field.is_empty() && shown.iter().any(|at| path::last(reply, at).is_none()) {
        return Vec::new();
    }
    let fits = |item: &Value| {
        when.iter().all(|(at, wanted)| path::last(item, at).is_some_and(|found| value::same(found, wanted)))
    };
    let mut items = Vec::new();
    for found in path::all(reply, field) {
        for item in found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice) {
            // A stream may show a call in each of its snapshots.
            if fits(item) && !items.contains(&item) {
                items.push(item);
            }
        }
    }
    items
}

fn pending(calls: &Calls, item: &Value, job: &Job) -> Result<Pending> {
    let find = |at: &String| {
        path::last(item, at).ok_or_else(|| anyhow!("a pending call has no `{at}`: it is {}", brief(item)))
    };
    let part = |at: &Option<String>| at.as_ref().map(find).transpose();
    let first = job.tools.iter().find(|tool| tool.effect).map(|tool| tool.name.clone());
    let tool = part(&calls.tool)?.map(value::text).or(first).unwrap_or_default();
    let shown = calls.shows.iter().map(|(arg, at)| Ok((arg.clone(), find(at)?.clone()))).collect::<Result<Object>>()?;
    let mut args = match part(&calls.args)? {
        None if !shown.is_empty() => proposed(&tool, &shown, job),
        given => arguments(given.unwrap_or(item))?,
    };
    args.extend(shown);
    Ok(Pending { id: part(&calls.id)?.map(value::text), tool, args })
}

/// Model APIs write arguments as JSON in a string, and apps pass that on.
fn arguments(given: &Value) -> Result<Object> {
    let args = given.as_str().and_then(|text| value::parse(text.as_bytes()).ok()).unwrap_or_else(|| given.clone());
    args.as_object().cloned().with_context(|| format!("the arguments {} are no object", brief(given)))
}

/// The arguments of the script's call that is most like what the reviewer is shown.
fn proposed(tool: &str, shown: &Object, job: &Job) -> Object {
    let differences = |args: &&Object| shown.iter().filter(|(arg, value)| args.get(*arg) != Some(value)).count();
    let own = job.proposal.iter().filter(|call| call.tool == tool).map(|call| &call.args);
    own.min_by_key(differences).cloned().unwrap_or_default()
}
