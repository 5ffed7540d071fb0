//! Whether the controller has work in hand for a trial. An app that waits for a reply looks idle, and
//! only this tells that the reply is on its way.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use futures_util::task::AtomicWaker;

tokio::task_local!(static CURRENT: Activity);

#[derive(Clone, Default)]
pub struct Activity {
    counts: Arc<Mutex<Counts>>,
    /// Its work only passes bytes along a connection that the app has made.
    is_carrying: bool,
}

#[derive(Default)]
struct Counts {
    begun: Mark,
    ended: u64,
}

/// Two equal marks mean that there was no work between them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mark {
    all: u64,
    /// Without the work of [`carrying`] tasks, which can give the app no new socket, process or signal.
    pub stirs: u64,
}

/// Work is in hand for as long as this lives.
pub struct Work(Activity);

impl Activity {
    /// That of the trial which this task serves.
    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    /// Runs a trial's own task.
    pub fn scope<F: Future>(future: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(Self::default(), future)
    }

    pub fn work(&self) -> Work {
        let begun = &mut self.counts.lock().unwrap().begun;
        begun.all += 1;
        begun.stirs += u64::from(!self.is_carrying);
        Work(self.clone())
    }

    /// None while there is work.
    pub fn mark(&self) -> Option<Mark> {
        let counts = self.counts.lock().unwrap();
        (counts.begun.all == counts.ended).then_some(counts.begun)
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        self.0.counts.lock().unwrap().ended += 1;
    }
}

struct Task {
    activity: Activity,
    /// None once the task is over, since a late wake must not count.
    woken: Mutex<Option<Vec<Work>>>,
    waker: AtomicWaker,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.woken.lock().unwrap().iter_mut().for_each(|woken| woken.push(self.activity.work()));
        self.waker.wake();
    }
}

struct Running(Arc<Task>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.woken.lock().unwrap().take();
    }
}

/// For a task that serves the current trial: it counts as work from each wake until it waits again.
pub fn tracked<F: Future>(future: F) -> impl Future<Output = F::Output> {
    track(Activity::current(), future)
}

/// The same for a task that relays one connection of the app to its store.
pub fn carrying<F: Future>(future: F) -> impl Future<Output = F::Output> {
    track(Activity { is_carrying: true, ..Activity::current() }, future)
}

fn track<F: Future>(activity: Activity, future: F) -> impl Future<Output = F::Output> {
    let woken = Mutex::new(Some(vec![activity.work()]));
    let task = Running(Arc::new(Task { activity: activity.clone(), woken, waker: AtomicWaker::new() }));
    CURRENT.scope(activity, async move {
        let (task, mut future) = (task, pin!(future));
        let waker = Waker::from(task.0.clone());
        poll_fn(|context| {
            task.0.waker.register(context.waker());
            let _work = task.0.woken.lock().unwrap().replace(Vec::new());
            future.as_mut().poll(&mut Context::from_waker(&waker))
        })
        .await
    })
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_task_is_work_from_its_wake_until_it_waits() {
        Activity::scope(async {
            let (activity, (wake, woken)) = (Activity::current(), oneshot::channel());
            let task = tokio::spawn(tracked(woken));
            assert_eq!(activity.mark(), None, "it has not run yet");
            tokio::task::yield_now().await;
            let waiting = activity.mark().unwrap();
            wake.send(()).unwrap();
            assert_eq!(activity.mark(), None, "it is woken, and has not run");
            task.await.unwrap().unwrap();
            let stirred = activity.mark().unwrap();
            assert!(stirred.stirs > waiting.stirs);
            tokio::spawn(carrying(async {})).await.unwrap();
            assert!(activity.mark().is_some_and(|mark| mark != stirred && mark.stirs == stirred.stirs));
        })
        .await;
    }
}
