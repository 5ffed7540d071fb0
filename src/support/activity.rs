//! Whether the controller has work in hand for a trial. An app that waits for a reply looks idle, and
//! only this tells that the reply is on its way.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use futures_util::task::AtomicWaker;

tokio::task_local!(static CURRENT: Activity);

#[derive(Clone, Default)]
pub struct Activity(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    begun: u64,
    ended: u64,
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
        self.0.lock().unwrap().begun += 1;
        Work(self.clone())
    }

    /// None while there is work. Two equal marks mean that there was none between them.
    pub fn mark(&self) -> Option<u64> {
        let counts = self.0.lock().unwrap();
        (counts.begun == counts.ended).then_some(counts.begun)
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        self.0.0.lock().unwrap().ended += 1;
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
    let activity = Activity::current();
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
            assert!(activity.mark().unwrap() > waiting);
        })
        .await;
    }
}
