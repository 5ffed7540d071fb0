//! Whether an app's trials may take shortcuts, and what those have in common.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use crate::runtime::{self, Parents, Startup};
use crate::sandbox::Means;

/// By default there are none.
#[derive(Clone, Default)]
pub struct Shortcuts {
    are_on: Arc<AtomicBool>,
    /// They are taken also where trials usually start fresh.
    pub is_forced: bool,
    /// None where a forked process could not join its trial.
    pub parents: Option<Arc<Parents>>,
    saved: Arc<OnceLock<Box<dyn Any + Send + Sync>>>,
}

impl Shortcuts {
    pub fn new(startup: Startup, means: Means, is_built_in: bool, parents: &Arc<Parents>) -> Self {
        // With no sandbox, an app's connections are led to the world by a hook, which must come before every import.
        let is_contained = matches!(means, Means::Namespaces | Means::Landlock) || is_built_in;
        Self {
            are_on: Arc::new((!startup.fresh).into()),
            is_forced: startup.fork,
            parents: (is_contained && runtime::library().is_ok()).then(|| parents.clone()),
            saved: Arc::default(),
        }
    }

    /// What the app's trials have saved for each other. Only they know its type.
    pub fn saved<T: Any + Default + Send + Sync>(&self) -> &T {
        self.saved.get_or_init(|| Box::new(T::default())).downcast_ref().expect("trials save one type")
    }

    pub fn are_on(&self) -> bool {
        self.are_on.load(SeqCst)
    }

    /// Says whether they were on.
    pub fn turn_off(&self) -> bool {
        self.are_on.swap(false, SeqCst)
    }
}

/// One trial's leave to take shortcuts.
#[derive(Clone, Default)]
pub struct Leave(Arc<AtomicBool>);

impl Leave {
    pub fn take(&self) {
        self.0.store(true, SeqCst);
    }

    pub fn is_taken(&self) -> bool {
        self.0.load(SeqCst)
    }
}
