//! A worker's processes, each in a group of its own, which are watched until all are gone, and their log.

use std::fs::File;
use std::time::Duration;

use futures_util::future::{join_all, select_all};
use futures_util::stream::{self, BoxStream, SelectAll, Stream, StreamExt};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::{mpsc, oneshot};

use crate::report::masking;
use crate::sandbox::process::Group;
use crate::spec::adapter::MAIN;
use crate::support::{limits, secrets};

/// With a group gone, only a process that left it can still hold the pipe.
const DRAIN: Duration = Duration::from_secs(2);

/// One of the app's processes, just started.
pub struct Process {
    pub name: String,
    pub group: Group,
    pub pipe: Receiver,
}

pub struct Processes {
    /// Dropping it kills them all.
    orders: Option<mpsc::UnboundedSender<Order>>,
    /// What they wrote. It is here once they are gone.
    pub log: Vec<u8>,
}

enum Order {
    Terminate,
    Kill(String, oneshot::Sender<()>),
    Add(Box<Process>),
}

pub struct Ended {
    pub success: bool,
    /// They were still running when the trial ended them.
    pub was_killed: bool,
    /// That of the process that ended first, or else of the main one.
    pub status: String,
    pub log: Vec<u8>,
    /// What went wrong, apart from the status.
    pub trouble: Option<String>,
}

impl Processes {
    /// The future must be polled until they are gone. `copy` gets the log as it is written.
    pub fn watch(processes: Vec<Process>, copy: Option<File>) -> (Self, impl Future<Output = Ended>) {
        let (orders, ordered) = mpsc::unbounded_channel();
        let mut watch = Watch { groups: Vec::new(), output: SelectAll::new(), log: Vec::new(), copy };
        processes.into_iter().for_each(|process| watch.add(process));
        (Self { orders: Some(orders), log: Vec::new() }, watch.supervise(ordered))
    }

    pub fn gone(log: Vec<u8>) -> Self {
        Self { orders: None, log }
    }

    pub fn kill(&mut self) {
        self.orders = None;
    }

    /// Sends SIGTERM to each. They have ended when the last has.
    pub fn terminate(&self) {
        self.order(Order::Terminate);
    }

    /// Kills one of them, and resolves when it is gone.
    pub fn kill_one(&self, name: &str) -> oneshot::Receiver<()> {
        let (gone, is_gone) = oneshot::channel();
        self.order(Order::Kill(name.to_owned(), gone));
        is_gone
    }

    pub fn add(&self, process: Process) {
        self.order(Order::Add(Box::new(process)));
    }

    fn order(&self, order: Order) {
        // If nobody listens, they have just ended by themselves.
        let _ = self.orders.as_ref().map(|orders| orders.send(order));
    }
}

struct Watch {
    groups: Vec<(String, Group)>,
    output: SelectAll<BoxStream<'static, Vec<u8>>>,
    log: Vec<u8>,
    copy: Option<File>,
}

impl Watch {
    /// The lines of any process but the main one begin with its name. Each pipe is masked before it joins the others.
    fn add(&mut self, Process { name, group, pipe }: Process) {
        let mark = if name == MAIN { String::new() } else { format!("[{name}] ") };
        let chunks = masked(pipe).scan(true, move |at_start, mut chunk| {
            if !mark.is_empty() {
                for line in std::mem::take(&mut chunk).split_inclusive(|byte| *byte == b'\n') {
                    chunk.extend(mark.bytes().filter(|_| *at_start).chain(line.iter().copied()));
                    *at_start = line.ends_with(b"\n");
                }
            }
            std::future::ready(Some(chunk))
        });
        self.output.push(chunks.boxed());
        self.groups.push((name, group));
    }

    fn write(&mut self, chunk: &[u8]) {
        self.log.extend(chunk);
        let _ = self.copy.as_ref().map(|copy| masking::append_to_log(copy, chunk));
    }

    async fn supervise(mut self, mut orders: mpsc::UnboundedReceiver<Order>) -> Ended {
        let (mut troubles, mut is_stopping) = (Vec::new(), false);
        let exited = loop {
            tokio::select! {
                biased;
                index = first_exit(&mut self.groups) => match is_stopping && self.groups.len() > 1 {
                    true => troubles.extend(self.groups.remove(index).1.end().await.err()),
                    false => break Some(index),
                },
                order = orders.recv() => match order {
                    Some(Order::Terminate) => {
                        is_stopping = true;
                        self.groups.iter().for_each(|(_, group)| group.terminate());
                    }
                    Some(Order::Add(process)) => self.add(*process),
                    Some(Order::Kill(name, gone)) => {
                        if let Some(at) = self.groups.iter().position(|(own, _)| *own == name) {
                            troubles.extend(self.groups.remove(at).1.end().await.err());
                        }
                        let _ = gone.send(());
                    }
                    None => break None,
                },
                Some(chunk) = self.output.next() => self.write(&chunk),
            }
            if self.log.len() > limits::LOG {
                break None;
            }
        };
        // No fault called for that process's end, and what it would have done stays unseen.
        let left_daemon = match exited.filter(|_| !is_stopping) {
            Some(index) => self.groups[index].1.keeps_daemon_for(DRAIN).await,
            None => false,
        };
        // After a clean exit too: the worker's children must be gone before a replacement starts.
        let (names, groups): (Vec<_>, Vec<_>) = std::mem::take(&mut self.groups).into_iter().unzip();
        let statuses = join_all(groups.into_iter().map(Group::end)).await;
        let rest = async {
            while self.log.len() <= limits::LOG
                && let Some(chunk) = self.output.next().await
            {
                self.write(&chunk);
            }
        };
        let drained = tokio::time::timeout(DRAIN, rest).await;
        let trouble = match troubles.iter().chain(statuses.iter().filter_map(|status| status.as_ref().err())).next() {
            Some(error) => Some(format!("could not be ended: {error}")),
            _ if self.log.len() > limits::LOG => {
                Some(format!("wrote more than the limit of {} MiB of logs", limits::LOG >> 20))
            }
            _ if left_daemon || drained.is_err() => {
                Some("left a process running outside its process group, which could act unseen".to_owned())
            }
            _ => None,
        };
        let first = exited.unwrap_or_default();
        let status = statuses.get(first).and_then(|status| status.as_ref().ok());
        let whose = exited.filter(|_| names[first] != MAIN).map(|_| format!(" in the process `{}`", names[first]));
        self.log.truncate(limits::LOG + 1);
        Ended {
            success: status.is_some_and(|status| status.success()),
            was_killed: exited.is_none(),
            status: status.map_or_else(|| "no status".to_owned(), ToString::to_string) + &whose.unwrap_or_default(),
            log: self.log,
            trouble,
        }
    }
}

fn masked(pipe: Receiver) -> impl Stream<Item = Vec<u8>> {
    stream::unfold(Some((pipe, Vec::new())), |open| async move {
        let (mut pipe, mut unsent) = open?;
        unsent.reserve(64 << 10);
        let has_ended = !pipe.read_buf(&mut unsent).await.is_ok_and(|read| read > 0);
        let chunk = secrets::known().mask_stream(&mut unsent, has_ended);
        Some((chunk, (!has_ended).then_some((pipe, unsent))))
    })
}

async fn first_exit(groups: &mut [(String, Group)]) -> usize {
    if groups.is_empty() {
        return std::future::pending().await;
    }
    select_all(groups.iter_mut().map(|(_, group)| Box::pin(group.wait()))).await.1
}
