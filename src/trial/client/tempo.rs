//! What the driver and the trial tell each other about one server's time. The driver wishes for time
//! to pass, and the trial, which owns the clock, grants it when the app is idle.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

#[derive(Clone, Default)]
pub struct Tempo(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub skipped: Duration,
    /// Why time is real, since the last look.
    pub outside: Option<String>,
    /// Why no more time will be skipped in this visit.
    pub cut: Option<String>,
    /// The value of `skipped` when this visit's first fault struck, or its first send was made.
    pub disturbed: Option<Duration>,
    /// A held request, a restart or a hardship may keep the app from all other work, such as saying how its job stands.
    pub is_held_up: bool,
    /// A webhook is on its way, so the app's word on its job may yet change.
    pub awaits_webhook: bool,
    pub last_idle: Option<Instant>,
    /// The app has done something since the last wish was granted.
    has_news: bool,
    wish: Option<Wish>,
}

struct Wish {
    /// A value of `skipped`.
    until: Duration,
    ends_at_news: bool,
    granted: oneshot::Sender<()>,
}

impl Tempo {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// It is granted at a moment when the app is idle, and taken back by dropping the result.
    pub fn wish(&self, span: Duration, ends_at_news: bool) -> oneshot::Receiver<()> {
        let (mut state, (granted, wished)) = (self.state(), oneshot::channel());
        state.wish = Some(Wish { until: state.skipped + span, ends_at_news, granted });
        wished
    }

    /// The app is idle. Returns how much time the driver wishes for: zero if it has just been woken.
    pub fn idle(&self, has_news: bool) -> Option<Duration> {
        let mut state = self.state();
        (state.outside, state.last_idle) = (None, Some(Instant::now()));
        state.has_news |= has_news;
        let wish = state.wish.take().filter(|wish| !wish.granted.is_closed())?;
        let left = wish.until.saturating_sub(state.skipped);
        if left.is_zero() || wish.ends_at_news && state.has_news {
            state.has_news = false;
            return wish.granted.send(()).ok().map(|()| Duration::ZERO);
        }
        state.wish = Some(wish);
        Some(left)
    }

    pub fn skip(&self, span: Duration) {
        self.state().skipped += span;
    }

    pub fn cut(&self, why: &str) {
        self.state().cut = Some(why.to_owned());
    }

    pub fn disturb(&self) {
        let state = &mut *self.state();
        state.disturbed.get_or_insert(state.skipped);
    }

    pub fn begin_visit(&self) {
        let mut state = self.state();
        (state.cut, state.disturbed) = (None, None);
    }

    pub fn go_real(&self, why: &str) {
        self.state().outside = Some(why.to_owned());
    }
}
