//! What a request asks of the world, and the boundary that it is.

use hyper::Method;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{ProviderCall, Request, form};
use crate::spec::protocol::{Call, TOOL_MARK, WorkerReport};
use crate::spec::scenario::{Route, Workload, names};
use crate::support::value;
use crate::support::{limits, text};
use crate::world::wire::{Endpoint, ModelCall};

pub enum Ask {
    Job,
    Outcome(WorkerReport),
    Abort(String),
    Clock,
    Mark {
        name: String,
        data: Value,
    },
    Get {
        record: String,
    },
    List {
        table: String,
    },
    /// A value of null deletes. With a revision it is a compare-and-set.
    Put {
        record: String,
        value: Value,
        revision: Option<u64>,
    },
    Model(ModelCall),
    Provider(ProviderCall),
    Statement,
}

pub enum Refusal {
    NoRoute,
    /// The route is known, and the request makes no sense on it.
    Nonsense(String),
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self::Nonsense(why)
    }
}

impl Ask {
    pub fn read(request: &Request, workload: &Workload) -> Result<Self, Refusal> {
        let path = request.uri.path().trim_end_matches('/');
        let segments: Vec<_> =
            path.split('/').skip(1).map(|part| percent_decode_str(part).decode_utf8_lossy()).collect();
        let segments: Vec<&str> = segments.iter().map(|segment| &**segment).collect();
        let limit = || format!("its body is larger than the limit of {} MiB", limits::REQUEST_BODY >> 20);
        let body = request.body.as_deref().ok_or_else(limit)?.trim_ascii();
        let query = form::parse(request.uri.query().unwrap_or_default().as_bytes());

        let among = |serves: &dyn Fn(&Route) -> bool| ProviderCall::read(request, &segments, workload, serves);
        let call = match &request.host {
            None => among(&|_| true),
            Some(host) => among(&|route| route.host.as_ref().is_some_and(|own| own.matches(host)))
                .or_else(|| among(&|route| route.host.is_none())),
        };
        if let Some(call) = call {
            return Ok(Self::Provider(call?));
        }
        let model = || {
            Ok(Self::Model(
                ModelCall::at(&request.method, &request.uri, &request.headers, body).ok_or(Refusal::NoRoute)??,
            ))
        };
        if request.host.is_some() {
            // The worker protocol is served only at the world's own address.
            return model();
        }
        let revision = || match query.get("revision").map(value::text) {
            Some(revision) => revision.parse().map(Some).map_err(|_| format!("`{revision}` is not a revision")),
            None => Ok(None),
        };
        Ok(match (&request.method, &segments[..]) {
            (&Method::GET, ["job"]) => Self::Job,
            (&Method::GET, ["clock"]) => Self::Clock,
            (&Method::GET, ["provider", "statement"]) => Self::Statement,
            (&Method::POST, ["outcome"]) => Self::Outcome(typed(value::parse(body)?)?),
            (&Method::POST, ["abort"]) => Self::Abort(value::text(&value::parse(body)?["message"])),
            (&Method::POST, ["marks", name]) => {
                let data = if body.is_empty() { Value::Null } else { value::parse(body)? };
                if *name == TOOL_MARK {
                    let call = Call::entered(&data).ok_or_else(|| "it needs `tool` and `args`".to_owned())?;
                    if !workload.tools.contains_key(&call.tool) {
                        return Err(text::unknown("tool", &call.tool, workload.tools.keys()).into());
                    }
                }
                Self::Mark { name: (*name).to_owned(), data }
            }
            (&Method::GET, ["records", table]) => Self::List { table: (*table).to_owned() },
            (&Method::GET, ["records", key @ ..]) if key.len() > 1 => Self::Get { record: key.join("/") },
            (&Method::PUT | &Method::DELETE, ["records", key @ ..]) if key.len() > 1 => {
                let value = if request.method == Method::PUT { value::parse(body)? } else { Value::Null };
                Self::Put { record: key.join("/"), value, revision: revision()? }
            }
            _ => model()?,
        })
    }

    /// The names that this boundary answers to. The first is the one that events carry.
    pub fn names(&self, workload: &Workload) -> Vec<String> {
        let [get, list, put, delete] = names::RECORDS;
        let records = |verb: &str, key: &str| {
            vec![format!("{verb}.{}", key.split('/').next().unwrap_or_default()), verb.to_owned()]
        };
        match self {
            Self::Abort(_) | Self::Clock | Self::Model(ModelCall { endpoint: Endpoint::Helper(_), .. }) => vec![],
            Self::Job => vec![names::JOB.to_owned()],
            Self::Outcome(_) => vec![names::OUTCOME.to_owned()],
            Self::Model(_) => vec![names::MODEL.to_owned()],
            Self::Statement => vec![names::STATEMENT.to_owned()],
            Self::Mark { name, .. } => vec![format!("{}.{name}", names::MARK)],
            Self::Get { record } => records(get, record),
            Self::List { table } => records(list, table),
            Self::Put { record, value, .. } => records(if value.is_null() { delete } else { put }, record),
            Self::Provider(call) => call.names(workload),
        }
    }
}

fn typed<T: serde::de::DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}
