//! The threads that answer trapped calls: one for each process that is started, with all that descend from it.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::{Arc, LazyLock, Mutex, Weak, mpsc};

use rustix::process::Pid;
use rustix::thread;

use super::call::{Answer, Call, Outcome, fail};
use super::desk::Desk;
use super::file_calls::FileCall;
use super::filter::{self, Trap};
use super::spaces::{join, on_thread};
use super::{connections, datagrams, writes};
use crate::sandbox::process::Tree;
use crate::sandbox::{Cell, Refusal, Sandbox};

/// The cell of each tree. A child of a warm parent is under its parent's filter, and in the tree of its worker.
static CELLS: LazyLock<Mutex<HashMap<Tree, Weak<Cell>>>> = LazyLock::new(Mutex::default);

#[derive(Default)]
pub struct Supervision {
    desks: Mutex<Vec<Weak<Desk>>>,
    trees: Mutex<Vec<Tree>>,
}

impl Supervision {
    pub fn watch(&self, desk: &Arc<Desk>) {
        let mut desks = self.desks.lock().unwrap();
        desks.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(desk));
        desks.push(Arc::downgrade(desk));
    }

    pub fn is_busy(&self) -> bool {
        self.desks.lock().unwrap().iter().filter_map(Weak::upgrade).any(|desk| desk.is_busy())
    }
}

/// Starts a supervisor, which waits to be sent the filter's file. It sees the files as the app does.
pub fn start(cell: &Cell, tree: Tree) -> io::Result<mpsc::Sender<OwnedFd>> {
    let (cell, (sender, listener)) = (Arc::new(cell.clone()), mpsc::channel());
    cell.sandbox.linux.supervision.trees.lock().unwrap().push(tree);
    let mut cells = CELLS.lock().unwrap();
    cells.retain(|_, cell| cell.strong_count() > 0);
    cells.entry(tree).or_insert_with(|| Arc::downgrade(&cell));
    std::thread::Builder::new().name("supervisor".to_owned()).spawn(move || {
        // If this ends early, each trapped call fails.
        cell.sandbox.linux.spaces.iter().try_for_each(join).ok()?;
        let desk = Desk::new(listener.recv().ok()?);
        cell.sandbox.linux.supervision.watch(&desk);
        // SAFETY: the request takes a number. Where it is known, the caller and this thread share a processor.
        unsafe { libc::ioctl(desk.file.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, 1u64) };
        // The sandbox whose files this thread sees.
        let mut seen = Arc::downgrade(&cell.sandbox);
        desk.serve(|| {
            let Some(call) = Call::receive(desk.file.as_fd()) else { return };
            let adopted = cell.forks.then(|| cell_of(call.thread)).flatten();
            let cell = adopted.as_ref().unwrap_or(&cell);
            let mut answer = Ok(());
            if seen.as_ptr() != Arc::as_ptr(&cell.sandbox) {
                cell.sandbox.linux.supervision.watch(&desk);
                answer = cell.sandbox.linux.spaces.iter().try_for_each(join);
                seen = if answer.is_ok() { Arc::downgrade(&cell.sandbox) } else { Weak::new() };
            }
            let answer = answer.and_then(|()| as_its_user(&call, cell));
            if !matches!(answer, Ok(Outcome::Proceeds)) || !is_held(&desk, &call, cell) {
                call.answer(answer);
            }
        });
        Some(())
    })?;
    Ok(sender)
}

fn cell_of(thread: i32) -> Option<Arc<Cell>> {
    CELLS.lock().unwrap().get(&Tree::marking(Pid::from_raw(thread)?)?)?.upgrade()
}

/// Shows a change to a file to the cell's tap, which may keep the call waiting.
fn is_held(desk: &Arc<Desk>, call: &Call<'_>, cell: &Cell) -> bool {
    let Some(tap) = &cell.taps.files else { return false };
    FileCall::of(desk, call).is_some_and(|mut call| {
        tap.see(&mut call);
        call.is_held
    })
}

fn as_its_user(call: &Call<'_>, cell: &Cell) -> Answer {
    // These come often, and the sandbox has nothing against any.
    if matches!(filter::traps_of(call.number).next(), Some(Trap::Edit(_))) {
        return Ok(Outcome::Proceeds);
    }
    let Some((user, group)) = call.stranger() else { return decide(call, cell) };
    on_thread(|| {
        let _ =
            thread::set_thread_res_gid(group, group, group).and_then(|()| thread::set_thread_res_uid(user, user, user));
        let answer = decide(call, cell);
        if answer.is_err() && call.stranger().is_some() {
            cell.sandbox.refuse(Refusal::Unreadable);
        }
        answer
    })
}

fn decide(call: &Call<'_>, cell: &Cell) -> Answer {
    let sandbox = &cell.sandbox;
    filter::traps_of(call.number).try_fold(Outcome::Proceeds, |_, trap| match trap {
        Trap::Connect => connections::connect(call, cell),
        Trap::Bind => connections::bind(call, sandbox),
        Trap::Listen => connections::adopt(call, sandbox),
        Trap::SendTo | Trap::SendMessage | Trap::SendMessages => connections::send(call, trap, cell),
        Trap::ReceiveFrom | Trap::ReceiveMessage => datagrams::receive(call, trap, sandbox),
        Trap::Edit(_) => Ok(Outcome::Proceeds),
        Trap::Processors => {
            cell.taps.go.as_ref().and_then(|go| go.enlist(call.process().ok()?));
            Ok(Outcome::Proceeds)
        }
        Trap::Kill => signal(call.args[0] as i32, sandbox),
        Trap::Mark(limit) => Ok(keep_mark(call, limit, cell)),
        Trap::File(change, argument, has_folder) => writes::trapped(call, change, argument, has_folder, sandbox),
    })
}

/// `su` resets every limit, and a process that lost its mark would outlive its trial.
fn keep_mark(call: &Call<'_>, limit: usize, cell: &Cell) -> Outcome {
    let mark = Pid::from_raw(call.thread).and_then(Tree::marking);
    let is_marked = mark.is_some_and(|tree| cell.sandbox.linux.supervision.trees.lock().unwrap().contains(&tree));
    if is_marked && !cell.forks && call.args[limit] != 0 { Outcome::Returns(0) } else { Outcome::Proceeds }
}

/// A hook that runs `pkill node`, or reads the user's own pid file, must not end the user's real app.
fn signal(target: i32, sandbox: &Sandbox) -> Answer {
    // 0 is the caller's own group, and any other group is known by its leader.
    let Some(process) = Pid::from_raw(target.saturating_abs()) else { return Ok(Outcome::Proceeds) };
    let Ok(name) = std::fs::read_to_string(format!("/proc/{}/comm", process.as_raw_pid())) else {
        return Ok(Outcome::Proceeds);
    };
    let tree = Tree::marking(process).or_else(|| Tree::around(process));
    if tree.is_some_and(|tree| sandbox.linux.supervision.trees.lock().unwrap().contains(&tree)) {
        return Ok(Outcome::Proceeds);
    }
    sandbox.refuse(Refusal::Signal(format!("`{}`", name.trim())));
    fail(libc::EPERM)
}
