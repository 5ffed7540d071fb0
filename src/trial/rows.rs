//! Effects that are rows in the app's own database, as its `effects` hook lists them.

use anyhow::{Context, anyhow};
use serde::Deserialize;
use serde_json::Value;

use super::{Flow, Playing};
use crate::check::history::EventKind;
use crate::support::text;
use crate::support::value::{self, Object};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    id: Value,
    /// Default: that of the script's first operation.
    tool: Option<String>,
    args: Object,
}

impl Playing<'_> {
    /// Puts each row that is new, or whose arguments have changed, in the history as the latest worker's effect.
    /// Those that are there before any worker are the app's first data.
    pub(super) async fn list_effects(&mut self) -> Flow {
        let workload = &self.case.workload;
        for row in self.site.effects().await?.unwrap_or_default() {
            let Row { id, tool, args } = Row::deserialize(&row).map_err(|error| {
                anyhow!(
                    "the effects hook must print rows with `id` and `args`: {error} in {}",
                    text::clip(&row.to_string(), 200)
                )
            })?;
            let (id, worker) = (value::text(&id), self.workers.len().checked_sub(1));
            let name = tool.or_else(|| Some(self.case.proposal().first()?.tool.clone())).unwrap_or_default();
            let places = workload.tools.get(&name).into_iter().flat_map(|tool| tool.places());
            let payload: Value =
                places.filter_map(|(arg, place)| Some((place.clone(), args.get(arg)?.clone()))).collect();
            let before = self.site.rows.insert((name.clone(), id.clone()), payload.clone());
            if before.is_some_and(|before| value::same(&before, &payload)) || worker.is_none() {
                continue;
            }
            let unknown =
                || format!("the effects hook printed an {}", text::unknown("tool", &name, workload.tools.keys()));
            let route = workload.route_of(&name).with_context(unknown)?;
            self.log.push(worker, None, EventKind::Effect { route: route.to_owned(), id, payload });
        }
        Ok(())
    }
}
