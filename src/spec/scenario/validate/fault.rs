use super::{change, headers, keys, status};
use crate::spec::scenario::{Action, Case, Edge, Fault, ParsedFault, names};
use crate::support::source::{Checked, Problem, Within};

pub fn fault(case: &Case, fault: &Fault) -> Checked {
    use Action::*;
    let takes: &[&str] = match fault.action {
        Kill => &["late", "process"],
        Term => &["for"],
        Park | Land | Fail | Succeed => &[],
        Hang | Cut | Repeat => &["times"],
        Delay | Drop => &["for", "times"],
        Reply => &["status", "body", "headers", "times", "for"],
        Change => &["break", "record", "set"],
    };
    keys(fault, fault.action, takes)?;
    let parsed = fault.parsed()?;
    boundary(case, "at", &fault.at.name)?;
    let before = fault.at.edge == Edge::Before;
    let suits_a_commit = !fault.late && !matches!(fault.action, Hang | Reply | Cut);
    let message = "a commit is no request, so it can only be a place to kill, term, park, change, delay, drop or land";
    Problem::unless(
        !names::is_commit(&fault.at.name) || suits_a_commit,
        if fault.late { "late" } else { "do" },
        message,
    )?;
    let suits_a_lock = before && matches!(fault.action, Delay | Park);
    Problem::unless(
        fault.at.name != names::LOCK || suits_a_lock,
        "do",
        "`db.lock` can only be delayed or parked, at `before`",
    )?;
    let can_repeat = before && fault.at.name == names::MODEL || names::is_webhook(&fault.at.name);
    let message = "only a webhook can `repeat`, and the model at `model:before`";
    Problem::unless(fault.action != Repeat || can_repeat, "at", message)?;
    let mut settling = case.workload.routes.iter().filter(|(_, route)| route.settles.is_some());
    let settles = settling.any(|(name, _)| [names::SEND, &format!("provider.{name}")].contains(&&*fault.at.name));
    let message = "only a send on a route with `settles` can `fail` or `succeed`, at `before`";
    Problem::unless(!matches!(fault.action, Fail | Succeed) || before && settles, "at", message)?;
    Problem::unless(fault.process.is_none() || !fault.late, "late", "with `process`, the request goes on at once")?;
    Problem::unless(before || !fault.late, "late", "only a request killed at `before` can land late")?;
    Problem::unless(!before || fault.action != Cut, "at", "there is no reply to cut at `before`")?;
    Problem::unless(fault.times != Some(0), "times", "`times` counts from 1")?;
    status("status", fault.status)?;
    headers(&fault.headers).under("headers")?;
    if let ParsedFault::Change(it) = parsed { change(case, it) } else { Ok(()) }
}

pub fn boundary(case: &Case, key: &str, name: &str) -> Checked {
    // Workers choose their own marks and tables.
    let mut open = names::RECORDS.into_iter().chain([names::MARK, names::COMMIT]);
    if open.any(|prefix| name.strip_prefix(prefix).is_some_and(|rest| rest.len() > 1 && rest.starts_with('.'))) {
        return Ok(());
    }
    let fixed = [
        names::JOB,
        names::OUTCOME,
        names::MODEL,
        names::SEND,
        names::LOOKUP,
        names::KEEP,
        names::NOTICE,
        names::READ,
        names::STATEMENT,
        names::WEBHOOK,
        "mark.tool",
    ];
    let routes = case.workload.routes.keys().map(|route| format!("provider.{route}"));
    let webhooks = case.workload.webhooks.iter();
    let events = webhooks.flat_map(|(vendor, it)| it.events.iter().map(|event| names::webhook(vendor, &event.name)));
    Problem::known(
        key,
        "point",
        name,
        fixed
            .into_iter()
            .chain(names::RECORDS)
            .chain(names::DRIVER)
            .chain([names::COMMIT, names::LOCK])
            .map(str::to_owned)
            .chain(routes)
            .chain(events),
    )
}
