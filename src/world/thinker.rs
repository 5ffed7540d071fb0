//! The model in a task of its own, since a live one takes its time. It answers in the order it is asked.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::{Model, Reply};
use crate::check::history::EventKind;
use crate::spec::scenario::Case;
use crate::world::live::Source;
use crate::world::wire::ModelCall;

/// A reply, or why a live model gave none, and the events.
type Said = (Result<Reply, String>, Vec<EventKind>);

pub struct Thinker {
    questions: mpsc::UnboundedSender<(ModelCall, bool, oneshot::Sender<Said>)>,
    /// A script that is asked these again gets to the same state.
    pub(super) asked: Mutex<Vec<(ModelCall, bool)>>,
    _task: JoinSet<()>,
}

/// The answer to one request, which may be still to come.
pub struct Thought {
    coming: oneshot::Receiver<Said>,
    said: Option<Said>,
}

impl Thinker {
    pub fn start(case: Arc<Case>, live: Option<Source>) -> Self {
        let (questions, mut asked) = mpsc::unbounded_channel::<(ModelCall, bool, oneshot::Sender<Said>)>();
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut model = Model::new(&case, live);
            while let Some((call, repeats, answer)) = asked.recv().await {
                model.repeats = repeats;
                let _ = answer.send(model.answer(&call).await);
            }
        });
        Self { questions, asked: Mutex::default(), _task: task }
    }

    /// If it `repeats`, the model makes the calls of its last turn again.
    pub fn ask(&self, call: ModelCall, repeats: bool) -> Thought {
        let (answer, coming) = oneshot::channel();
        self.asked.lock().unwrap().push((call.clone(), repeats));
        let _ = self.questions.send((call, repeats, answer));
        Thought { coming, said: None }
    }
}

impl Thought {
    pub async fn finish(&mut self) {
        self.said = (&mut self.coming).await.ok();
    }

    pub fn result(self) -> Result<Said> {
        self.said.context("the model broke down")
    }
}
