//! A command, and the place in which it is to start.

use std::ffi::OsStr;
use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use tokio::process::{Child, Command};

use super::tree::Tree;

/// What a command has been given for a variable, unless that is empty.
pub fn variable<'a>(command: &'a Command, name: &str) -> Option<&'a OsStr> {
    command.as_std().get_envs().find(|(other, _)| *other == name)?.1.filter(|value| !value.is_empty())
}

/// Starts commands somewhere else than beside the controller.
pub trait Launcher: Send + Sync {
    fn launch(&self, command: &mut Command, tree: Tree) -> io::Result<Child>;
}

pub struct Start {
    pub command: Command,
    pub launcher: Option<Arc<dyn Launcher>>,
}

impl Start {
    /// Starts it as a root of this tree.
    pub fn spawn_in(&mut self, tree: Tree) -> io::Result<Child> {
        tree.plant(&mut self.command);
        match &self.launcher {
            Some(launcher) => launcher.launch(&mut self.command, tree),
            None => self.command.spawn(),
        }
    }
}

impl From<Command> for Start {
    fn from(command: Command) -> Self {
        Self { command, launcher: None }
    }
}

impl Deref for Start {
    type Target = Command;

    fn deref(&self) -> &Command {
        &self.command
    }
}

impl DerefMut for Start {
    fn deref_mut(&mut self) -> &mut Command {
        &mut self.command
    }
}
