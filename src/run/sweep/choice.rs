//! Which of the faults that a point admits are worth a trial. One that leaves the same state as another is not.

use super::spots::{Kind, Spot};
use super::webhooks;
use crate::check::history::{Event, EventKind, FileChange};
use crate::run::moves::{Act, Mishap, Rival, Stop};
use crate::runtime::StoreKind;
use crate::sandbox::clock::policy::REAL_TIME;
use crate::spec::adapter::Manifest;
use crate::spec::scenario::{Case, Edge, Point, names};
use crate::world::wire::Role;

/// What the plain case shows of an app.
pub struct Sight<'a> {
    case: &'a Case,
    events: &'a [Event],
    /// None of its writes for the job was seen.
    pub is_blind: bool,
    /// The lasting processes that may be stores, and that no relay watches.
    pub brokers: Vec<String>,
    /// It may change a store between two points, as it does when it puts a job on a queue.
    writes_unseen: bool,
    /// Why its time cannot be skipped.
    pub off_clock: Option<String>,
    first_effect: Option<usize>,
    /// It commits to a database, so its files may well be logs.
    has_database: bool,
    /// The servers that Killpoint gives it, which keep what was committed when they crash.
    stores: Vec<StoreKind>,
    /// The first write of the step in which the work is done. It is most often the decision.
    first_write: Option<usize>,
}

impl<'a> Sight<'a> {
    pub fn of(case: &'a Case, manifest: &Manifest, events: &'a [Event], spots: &[Spot<'_>]) -> Self {
        let is_blind = spots.iter().all(|spot| matches!(spot.kind, Kind::Request | Kind::Webhook));
        let brokers = manifest.companions().filter(|(_, it)| it.lasts && it.store().is_none());
        let brokers = Vec::from_iter(brokers.map(|(name, _)| format!("`{name}`")));
        let writes_unseen = is_blind || !brokers.is_empty() || !manifest.leave_alone.is_empty();
        let off_clock = events.iter().find_map(|event| match &event.what {
            EventKind::Unwatched { why } if why.starts_with(REAL_TIME) => Some(why.clone()),
            _ => None,
        });
        let first_effect = events.iter().find(|it| matches!(it.what, EventKind::Effect { .. })).map(|it| it.seq);
        let has_database = events.iter().any(|it| matches!(it.what, EventKind::Commit { file: None, .. }));
        let writes = spots.iter().filter(|spot| spot.leads_to_effect && spot.kind == Kind::Write);
        let (stores, first_write) = (manifest.stores(), writes.map(|spot| spot.event.seq).min());
        Self {
            case,
            events,
            is_blind,
            brokers,
            writes_unseen,
            off_clock,
            first_effect,
            has_database,
            stores,
            first_write,
        }
    }
}

/// Each act with its stop, which has the spot's own name.
pub fn worthwhile(spot: &Spot<'_>, sight: &Sight<'_>) -> Vec<(Stop, Act)> {
    let mut moves = Vec::new();
    for (stop, point) in spot.stops.iter().filter_map(|stop| Some((stop, stop.point.as_ref()?))) {
        let at = |point| Stop { point: Some(point), ..stop.clone() };
        let acts = Act::admitted(point).into_iter().filter(|act| is_worthwhile(act, point, spot, sight));
        moves.extend(acts.map(|act| (at(spot.point(point.edge)), act)));
        moves.extend(restarts(spot, point, sight).map(|act| (at(spot.point(point.edge)), act)));
        moves.extend(rivals(spot, point).into_iter().map(|(point, act)| (at(point), act)));
        moves.extend(mishaps(spot, point.edge, sight).into_iter().map(|(point, it)| (at(point), Act::Webhook(it))));
    }
    moves
}

fn is_worthwhile(act: &Act, point: &Point, spot: &Spot<'_>, sight: &Sight<'_>) -> bool {
    let (is_before, is_send) = (point.edge == Edge::Before, point.name == names::SEND);
    match (act, &spot.event.what) {
        // The app knows nothing of a request that has not been sent, and it is the sender who would lose the answer.
        (_, EventKind::Click { .. }) => matches!(act, Act::Kill { .. }) && !is_before,
        (Act::Webhook(Mishap::OutOfOrder), _) => webhooks::is_followed(spot, sight.events),
        (Act::Webhook(_), _) => true,
        // A try that is lost only makes the webhook late, and an answer that is lost makes it come twice.
        (_, EventKind::Webhook { .. }) => matches!(act, Act::Kill { .. }) && !is_before,
        // Nothing that can be seen has changed since the kill after the last write.
        (Act::Kill { .. }, _) if is_before => {
            sight.writes_unseen && spot.kind != Kind::Log || is_send && !spot.leads_to_effect
        }
        (Act::Kill { .. }, _) => point.acts(),
        // A kill is fair at any moment, but no app has to outlive an error in a file that may be a log.
        (_, EventKind::Commit { file: Some(change), .. }) if sight.has_database || *change != FileChange::Replace => {
            false
        }
        (Act::Drop, EventKind::Commit { wal: true, .. } | EventKind::Commit { file: Some(_), .. }) if !is_before => {
            false
        }
        (Act::Drop, _) if spot.kind == Kind::Log => is_before,
        (_, _) if spot.kind == Kind::Log => false,
        // Where nothing is changed, a lost request is only one more error.
        (Act::Drop, _) => point.acts(),
        // An app that shuts down in good order lets a commit end, and then has to choose whether to send.
        (Act::Term, _) if spot.kind == Kind::Write => !is_before && spot.leads_to_effect,
        (Act::Term, _) => is_send || is_before && point.name == names::MODEL,
        (Act::StoredError, EventKind::Attempt { route, key, .. }) => {
            let (profile, route) = (sight.case.profile(), sight.case.workload.routes.get(route));
            key.is_some() && route.is_some_and(|route| profile.stores_error(route, Edge::Before, 500))
        }
        (Act::Repeat, EventKind::Model { shown, reply, .. }) => {
            let mut last_calls =
                shown.iter().rfind(|it| it.role == Role::Assistant).into_iter().flat_map(|it| &it.calls);
            let acts = |name| sight.case.workload.tools.get(name).is_some_and(|tool| tool.identity.is_some());
            sight.first_effect.is_some_and(|effect| effect < spot.event.seq)
                && reply.as_ref().is_some_and(|reply| reply.calls.is_empty())
                && last_calls.any(|call| acts(&call.name))
        }
        _ => true,
    }
}

/// A restart ends every connection at once, with its locks and its subscriptions. That matters most where work is handed
/// over, and where a send is about to need its receipt.
fn restarts<'a>(spot: &Spot<'_>, point: &Point, sight: &'a Sight<'_>) -> impl Iterator<Item = Act> + use<'a> {
    let is_worthwhile = match point.edge {
        Edge::Before => point.name == names::SEND && spot.leads_to_effect,
        Edge::After => sight.first_write == Some(spot.event.seq),
    };
    sight.stores.iter().filter(move |_| is_worthwhile).map(|store| Act::Restart(*store))
}

/// The ways to have a second click or a second replica read what the first has not yet written.
fn rivals(spot: &Spot<'_>, point: &Point) -> Vec<(Point, Act)> {
    let is_own_doing = !matches!(spot.event.what, EventKind::Click { .. } | EventKind::Webhook { .. });
    if !spot.leads_to_effect || spot.kind == Kind::Log || point.edge == Edge::After || !is_own_doing {
        return Vec::new();
    }
    // Files have no transactions, so an app that keeps its state in them runs as one process.
    if matches!(spot.event.what, EventKind::Commit { file: Some(_), .. }) {
        return vec![(hold(spot), Act::Overlap)];
    }
    vec![(hold(spot), Act::Overlap), (hold(spot), Act::Preempt(Rival::Twin))]
}

/// Those that a point does not admit by its name alone.
fn mishaps(spot: &Spot<'_>, edge: Edge, sight: &Sight<'_>) -> Vec<(Point, Mishap)> {
    let of_send = webhooks::of_send(sight.case, spot, edge, sight.events);
    let mut all = Vec::from_iter(of_send.into_iter().map(|mishap| (spot.point(edge), mishap)));
    match spot.names.last().cloned() {
        _ if edge == Edge::After => {}
        Some((name, nth)) if spot.kind == Kind::Webhook => all.push((Point { name, nth, edge }, Mishap::Never)),
        _ if spot.is_in_handler => all.push((hold(spot), Mishap::Overlap)),
        _ => {}
    }
    all
}

/// Where the app is held, so that a rival can read what it has not yet written.
fn hold(spot: &Spot<'_>) -> Point {
    let own = spot.point(Edge::Before);
    match (&spot.event.what, spot.names.last()) {
        // With a rollback journal, nobody can read once the commit has begun.
        (EventKind::Commit { statements, wal: false, file: None, .. }, Some((_, nth))) if statements.is_empty() => {
            Point { name: names::LOCK.to_owned(), nth: *nth, ..own }
        }
        _ => own,
    }
}

/// The kind of fault, in a trial's label.
pub fn name(act: &Act, spot: &Spot<'_>) -> String {
    let word = match act {
        Act::Restart(store) => return format!("restart-{}", store.name()),
        Act::Term => "term",
        Act::Drop if spot.kind == Kind::Request => "drop",
        Act::Drop => "fail",
        Act::Error(429) => "rate-limit",
        Act::Error(..500) => "refusal",
        Act::Error(_) | Act::Errors => "error",
        Act::StoredError => "stored-error",
        Act::Outage => "outage",
        Act::Slow => "slow",
        Act::Hang => "hang",
        Act::Repeat => "repeat",
        Act::Webhook(mishap) => mishap.name(),
        Act::Overlap => "overlap",
        Act::Preempt(_) => "replica",
        _ => "kill",
    };
    word.to_owned()
}
