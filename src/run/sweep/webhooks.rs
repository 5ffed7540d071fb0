//! The mishaps that the webhooks of a plain case make possible at its other points.

use super::spots::Spot;
use crate::check::history::{Event, EventKind};
use crate::run::moves::Mishap;
use crate::spec::scenario::{Case, Edge};

/// Those of a send that webhooks tell of.
pub fn of_send(case: &Case, spot: &Spot<'_>, edge: Edge, events: &[Event]) -> Vec<Mishap> {
    let made = events.iter().filter(|event| event.shares_request(spot.event)).find_map(|event| match &event.what {
        EventKind::Effect { route, id, .. } => Some((route, id)),
        _ => None,
    });
    let is_told =
        |id: &String| events.iter().any(|it| matches!(&it.what, EventKind::Webhook { about, .. } if about == id));
    match made.filter(|(_, id)| is_told(id)).and_then(|(route, _)| case.workload.routes.get(route)) {
        Some(_) if edge == Edge::After => vec![Mishap::Early],
        Some(route) if route.settles.is_some() => vec![Mishap::Fails, Mishap::NotPending],
        _ => Vec::new(),
    }
}

/// Whether another webhook about the same object comes after this one.
pub fn is_followed(spot: &Spot<'_>, events: &[Event]) -> bool {
    let about =
        |event: &Event| if let EventKind::Webhook { about, .. } = &event.what { Some(about.clone()) } else { None };
    events.iter().any(|later| later.seq > spot.event.seq && about(later) == about(spot.event))
}
