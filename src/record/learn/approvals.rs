//! Makes one request of the several with which a call is approved at one pause after another.

use serde_json::Value;

use crate::support::value::{self, Object};

/// What differs between the requests goes into `approvers`, which has a table for each. Nothing if they differ in a
/// value that comes from a reply.
pub fn merge(name: &str, requests: &[Value], approvers: &mut [Object]) -> Option<Value> {
    let first = requests.first()?;
    if requests.iter().all(|request| request == first) {
        return Some(first.clone());
    }
    let has_its_keys =
        |other: &Value| other.as_object().zip(first.as_object()).is_some_and(|(a, b)| a.keys().eq(b.keys()));
    if let Some(members) = first.as_object().filter(|_| requests.iter().all(has_its_keys)) {
        let member = |key: &String| {
            let (parts, name) =
                (Vec::from_iter(requests.iter().map(|request| request[key].clone())), format!("{name}_{key}"));
            Some((
                key.clone(),
                if key == "http" { line(&name, &parts, approvers)? } else { merge(&name, &parts, approvers)? },
            ))
        };
        return members.keys().map(member).collect::<Option<Object>>().map(Value::Object);
    }
    let mut named = requests.iter().flat_map(value::placeholders_in);
    named.all(|path| value::root(path) == "secret").then_some(())?;
    let name = name.replace(|c: char| !c.is_alphanumeric(), "_");
    approvers.iter_mut().zip(requests).for_each(|(approver, part)| _ = approver.insert(name.clone(), part.clone()));
    Some(format!("{{approver.{name}}}").into())
}

/// A placeholder in a path stands for one segment.
fn line(name: &str, lines: &[Value], approvers: &mut [Object]) -> Option<Value> {
    let lines = Vec::from_iter(lines.iter().map(|line| Vec::from_iter(line.as_str().unwrap_or_default().split('/'))));
    lines.iter().all(|line| line.len() == lines[0].len() && line[0] == lines[0][0]).then_some(())?;
    let segment = |at: usize| {
        let segments = Vec::from_iter(lines.iter().map(|line| Value::from(line[at])));
        merge(&format!("{name}_{at}"), &segments, approvers).as_ref().map(value::text)
    };
    Some((0..lines[0].len()).map(segment).collect::<Option<Vec<_>>>()?.join("/").into())
}
