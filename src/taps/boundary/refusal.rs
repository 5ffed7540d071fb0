//! A request that the world turns away, and what the history says of it.

use hyper::Method;

use crate::check::history::EventKind;
use crate::spec::scenario::{Route, Workload};
use crate::support::secrets::may_be_token;
use crate::support::text;
use crate::world::{Ask, Refusal, Reply, Request};

/// `sender` is the worker that the request is from, if that is known. A request that could have been a
/// send is trouble, so that the trial cannot end in a pass.
pub fn turn_away(
    sender: Option<usize>,
    request: &Request,
    read: Result<Ask, Refusal>,
    workload: &Workload,
) -> (Reply, Vec<EventKind>) {
    let method = request.method.to_string();
    let host = text::clip(request.host.as_deref().unwrap_or_default(), 200);
    let path = text::clip(&if host.is_empty() { request.uri.path().to_owned() } else { pattern(request) }, 200);
    let writes = ![Method::GET, Method::HEAD, Method::OPTIONS].contains(&request.method);
    let mut unmodelled = None;
    let (status, why, spoils) = match read {
        _ if sender.is_none() && !host.is_empty() => {
            unmodelled = Some(format!("{method} {host}{path} from a hook"));
            let why = "only the app's own processes reach the world. \
                       If the hook needs this host, add it to `leave_alone` in adapter.toml";
            (403, why.to_owned(), writes)
        }
        _ if sender.is_none() => {
            let sends = matches!(&read, Ok(Ask::Provider(call)) if workload.routes[&call.route].effect);
            (401, "it has no token of this trial: send KILLPOINT_TOKEN as the API key".to_owned(), sends)
        }
        Err(Refusal::Nonsense(why)) => (if request.body.is_some() { 400 } else { 413 }, why, true),
        _ if host.is_empty() => (404, "the world has no such route: declare it in the workload".to_owned(), writes),
        _ => {
            let advice = declaration(&method, &host, &path);
            unmodelled = Some(format!("{method} {host}{path}. {advice}"));
            (404, format!("no route serves it. {advice}"), writes)
        }
    };
    let who = match sender {
        Some(worker) => format!("worker {}", worker + 1),
        None => if host.is_empty() { "a request" } else { "a hook" }.to_owned(),
    };
    let message = format!("{method} {host}{path} from {who} was refused: {}", text::clip(&why, 1_000));
    let reply = Reply::error(status, &message);
    let stray = EventKind::Stray { method, path: host + &path, status };
    match unmodelled {
        _ if spoils => (reply, vec![stray, EventKind::Trouble { message }]),
        Some(request) => (reply, vec![EventKind::Unmodelled { request }]),
        None => (reply, vec![stray]),
    }
}

/// The path, with a placeholder for each segment that may be a secret.
fn pattern(request: &Request) -> String {
    let segments = request.uri.path().split('/').enumerate();
    let shown = segments.map(|(at, part)| if may_be_token(part) { format!("{{part{at}}}") } else { part.to_owned() });
    Vec::from_iter(shown).join("/")
}

/// What to write so that the request is served. It is one line, since it may stand in a note.
fn declaration(method: &str, host: &str, path: &str) -> String {
    let fields = [("host", host), ("method", method), ("path", path)];
    let fields = fields.map(|(key, value)| format!("{key} = {}", toml::Value::from(value))).join(", ");
    let name = host.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let lines = match method {
        Route::SMTP => "providers = [\"smtp\"]".to_owned(),
        _ => format!("routes.{name} = {{ {fields}, reply = {{}} }}"),
    };
    format!(
        "To serve it, put `{lines}` at the top of the workload. \
         Or add the host to `ignore_hosts` or `leave_alone` in adapter.toml"
    )
}
