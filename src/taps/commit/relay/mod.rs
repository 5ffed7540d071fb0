//! A relay in front of Redis, MySQL or MongoDB. It passes on one request at a time. Most writes there commit by
//! themselves, so only the reply shows whether a request was a commit.

mod dialect;
mod link;
mod mongodb;
mod mysql;
mod redis;
mod upstream;

use std::io;
use std::sync::Arc;

use tokio::net::TcpStream;

use self::dialect::{Dialect, Plan};
use self::link::Link;
pub use self::upstream::{Route, Upstream};
use super::exchange::{Certainty, Inbox, Pending};
use crate::runtime::StoreKind;

/// Without an inbox, nothing is held. An error ends the session, and the client sees its connection close.
pub async fn carry(client: TcpStream, upstream: Arc<Upstream>, inbox: Option<Inbox>) -> io::Result<()> {
    let dialect: Box<dyn Dialect> = match upstream.kind {
        StoreKind::Mysql => Box::<mysql::Mysql>::default(),
        StoreKind::Mongodb => Box::new(mongodb::Mongodb::new(upstream.transactions.clone())),
        StoreKind::Temporal => return super::temporal::carry(client, upstream, inbox).await,
        _ => Box::<redis::Redis>::default(),
    };
    let mut link = Link::open(client, upstream.clone(), dialect).await?;
    if upstream.kind == StoreKind::Mysql {
        // It speaks first.
        let greeting = link.exchange(Vec::new(), true).await?.0;
        link.tell_client(&greeting);
    }
    loop {
        let request = link.request().await?;
        let Plan { message, has_reply, write } = link.dialect.plan(request);
        let pending = match write.clone().zip(inbox.as_ref()) {
            Some((write, inbox)) => {
                let is_likely = write.certainty == Certainty::Will || !upstream.is_idle(&write);
                Some(Pending::begin(inbox, write, is_likely).await?)
            }
            None => None,
        };
        let (reply, has_changed) = link.exchange(message, has_reply).await?;
        write.iter().for_each(|write| upstream.note(write, has_changed));
        if let Some(pending) = pending.filter(|_| has_changed) {
            pending.done().await?;
        }
        link.tell_client(&reply);
    }
}
