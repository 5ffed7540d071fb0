//! Writes the manifest: how the app is started and driven.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::conditions::Conditions;
use super::replays::Replays;
use super::requests::Requests;
use super::rows::SeenRows;
use super::script::Dialogue;
use super::sheet::Sheet;
use crate::record::recording::{AppLaunch, SideProcess};
use crate::support::text;

/// A trial's server gets this many times as long as the recorded one took to listen.
const MARGIN: u64 = 10;
/// A request that is longer than this gets a table of its own.
const WIDTH: usize = 110;

/// The manifest up to the requests.
pub fn opening(launch: &AppLaunch) -> String {
    let mut sheet = head(launch, &IndexMap::new());
    hooks(&mut sheet, launch, true);
    sheet.table(&["server"]);
    processes(&mut sheet, launch);
    sheet.text()
}

fn shell(command: &str) -> [&str; 3] {
    ["sh", "-c", command]
}

pub fn head(launch: &AppLaunch, answers: &IndexMap<String, String>) -> Sheet {
    let mut sheet = Sheet::new(answers);
    sheet.comment("How to start and drive the app. `killpoint record` wrote this, and it is yours to edit.");
    sheet.set("format", 1);
    sheet.set("name", &launch.name);
    sheet.set("command", &launch.command);
    sheet.set("timeout", format!("{}s", (launch.took.as_secs() * MARGIN).max(60)));
    for store in &launch.stores {
        sheet.set(store, true);
    }
    if !launch.env.is_empty() {
        sheet.set("env", &launch.env);
    }
    if !launch.pass_env.is_empty() {
        sheet.set("pass_env", &launch.pass_env);
    }
    sheet
}

pub fn rows(sheet: &mut Sheet, effect: Option<&SeenRows>, conditions: &Conditions) {
    if let Some(database) = &conditions.database {
        sheet.table(&["rows"]);
        sheet.set("database", database);
        sheet.set("query", effect.map(|rows| &rows.query));
        sheet.set("records", Some(&conditions.tables).filter(|tables| !tables.is_empty()));
    }
}

pub fn hooks(sheet: &mut Sheet, launch: &AppLaunch, has_effect: bool) {
    if launch.setup.is_some() || !has_effect {
        sheet.table(&["hooks"]);
    }
    launch.setup.iter().for_each(|setup| sheet.set("setup", shell(setup)));
    if !has_effect {
        sheet
            .comment("The app sent nothing. If its effect is a row of its own, name a command that prints those rows.");
        sheet.comment(r#"effects = ["python3", "effects.py"]   # [{ "id": "7", "args": { ... } }]"#);
    }
}

fn processes(sheet: &mut Sheet, launch: &AppLaunch) {
    for (name, SideProcess { command, lasts, port }) in &launch.processes {
        sheet.table(&["server", "processes", name]);
        sheet.set("command", shell(command));
        sheet.set("port", port);
        ["listens", "lasts"].into_iter().for_each(|key| sheet.set(key, lasts.then_some(true)));
    }
}

pub fn terminal(sheet: &mut Sheet, launch: &AppLaunch, dialogue: &Dialogue, replays: &Replays) {
    sheet.table(&["terminal"]);
    sheet.comment("What the user and the reviewer type, each when the app has printed the text under `at`.");
    sheet.set("start", Some(&dialogue.start).filter(|start| !start.is_empty()));
    if dialogue.reviews.iter().any(|review| review["decline"].is_null()) {
        sheet.guess("a review has no way to decline, so the scenarios with a decline are not run");
    }
    sheet.set("reviews", &dialogue.reviews);
    let mut words = dialogue.words.meanings(0, replays, sheet);
    words.retain(|word, _| word != "*" && !word.is_empty());
    sheet.comment("What the app prints last, and what that means. `ended` leaves it to what the vendor got.");
    sheet.set("words", words);
    processes(sheet, launch);
}

/// `first_send` is the tick of the first effect.
pub fn server(sheet: &mut Sheet, launch: &AppLaunch, requests: &Requests, first_send: usize, replays: &Replays) {
    sheet.table(&["server"]);
    sheet.comment("The requests of a user and a reviewer. `{started}` is the reply to `start`, and so on.");
    if let Some(port) = launch.port {
        sheet.comment(
            "The app ignores PORT, so no two of its servers can race. `{port}` in `command` gives a free one.",
        );
        sheet.set("port", port);
    }
    if let Some(linger) = launch.linger {
        sheet.comment("A send that comes later than this is not seen, and the results say so.");
        sheet.set("linger", linger);
    }
    if !requests.remarks.untraced.is_empty() {
        let ids = text::list(IndexSet::<_>::from_iter(&requests.remarks.untraced));
        sheet.guess(&format!("no reply that the driver can read gave the id {ids}, and it is the same in each trial"));
    }
    for name in requests.remarks.withheld.values.keys() {
        sheet.comment(&format!("{{secret.{name}}} is read from {}.", crate::spec::adapter::secret_variable(name)));
    }
    if requests.lacks_decline {
        sheet.guess("the app has no way to decline, so the scenarios with a decline are not run");
        sheet.set("cannot_decline", true);
    }
    sheet.set("approvers", Some(&requests.approvers).filter(|approvers| !approvers.is_empty()));
    let (long, short): (Vec<_>, Vec<_>) =
        requests.all.iter().partition(|(_, own)| json!(own).to_string().len() > WIDTH);
    short.into_iter().for_each(|(key, request)| sheet.set(key, request));
    for (key, request) in long {
        sheet.table(&["server", key]);
        request.iter().for_each(|(name, part)| sheet.set(name, part));
    }
    processes(sheet, launch);

    sheet.table(&["server", "outcome"]);
    match &requests.state {
        Some((field, words)) => {
            sheet.set("field", field);
            sheet.comment("What the app's words for a job's state mean. `ended` leaves it to what the vendor got.");
            let meanings = words.meanings(first_send, replays, sheet);
            sheet.set("words", meanings);
        }
        None => sheet.comment("No reply named the job's state, so a start is taken to pause and a decision to end it."),
    }
    match &requests.pending {
        Some(pending) => {
            sheet.comment("Where the reviewer is shown the call. An approval binds what is shown.");
            for name in &pending.altered {
                sheet.guess(&format!("the reviewer is shown `{name}`, with another value than the model gave it"));
            }
            sheet.set("pending", Value::from(pending.calls.clone()));
        }
        None => sheet.comment("No reply showed the call's arguments, so what the reviewer sees is not checked."),
    }
}
