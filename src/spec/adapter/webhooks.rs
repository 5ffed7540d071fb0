//! Whether the webhooks that a manifest names are those that a workload's vendors send.

use indexmap::IndexSet;

use super::Server;
use crate::spec::scenario::{Case, names};
use crate::support::text;

impl Server {
    /// Why the webhooks that this table names are not those of the case, if they are not.
    pub(super) fn webhook_misfit(&self, case: &Case) -> Option<String> {
        let (known, requests) = (&case.workload.webhooks, self.requests().map(|(_, request, _)| request));
        let signers = requests.clone().filter_map(|request| Some(request.event()?.0));
        if let Some(name) = self.webhooks.keys().map(String::as_str).chain(signers).find(|it| !known.contains_key(*it))
        {
            let unknown = text::unknown("vendor", name, known.keys());
            return Some(format!("The manifest names a webhook that the workload's `providers` lack: {unknown}"));
        }
        if requests.clone().any(|it| it.button.is_some()) && known.values().all(|it| it.button.is_none()) {
            return Some("The manifest names a `button`, so add \"slack\" to the workload's `providers`".to_owned());
        }
        let mut points = IndexSet::new();
        for (vendor, endpoint) in &self.webhooks {
            let events = IndexSet::<_>::from_iter(known[vendor].events.iter().map(|event| &event.name));
            if let Some(name) = endpoint.events.iter().flatten().find(|name| !events.contains(name)) {
                let unknown = text::unknown("event", name, events);
                return Some(format!("The manifest names a webhook that `{vendor}` does not send here: {unknown}"));
            }
            points.extend(events.iter().filter(|it| endpoint.takes(it)).map(|event| names::webhook(vendor, event)));
            points.insert(names::WEBHOOK.to_owned());
        }
        let mut struck = case.scenario.steps.iter().flat_map(|step| &step.faults).map(|fault| &fault.at.name);
        let missing = struck.find(|name| names::is_webhook(name) && !points.contains(*name));
        missing.map(|name| format!("The app takes no `{name}` under [server.webhooks]"))
    }
}
