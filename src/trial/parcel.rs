//! A webhook on its way to the app.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::client::server::Tracking;
use crate::world::Letter;

/// A webhook that the app has yet to acknowledge. Its times are on the world's clock.
pub struct Parcel {
    pub letter: Letter,
    /// It is the second of two, and is not tried again.
    pub is_copy: bool,
    pub failures: usize,
    pub stage: Stage,
}

pub enum Stage {
    /// It waits for those before it.
    Queued,
    /// Since this time, and for so long.
    Waiting(Duration, Duration),
    /// With the time at which it was sent, once it has been.
    Out(Arc<Mutex<Tracking>>, Option<Duration>),
    Over,
}

impl Parcel {
    /// One that a fault holds back or that is to be tried again lets the later ones pass.
    pub fn is_in_the_way(&self) -> bool {
        self.failures == 0 && !self.is_copy && matches!(self.stage, Stage::Waiting(..) | Stage::Out(_, Some(_)))
    }
}
