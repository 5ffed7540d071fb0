//! What a run has learnt of whether a server's pause survives a restart.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

use crate::spec::scenario::Case;

/// By the job's prompt, since another job may pause in another place.
#[derive(Default)]
pub struct LostPauses(Mutex<HashMap<String, Arc<OnceCell<bool>>>>);

impl LostPauses {
    pub fn of(&self, case: &Case) -> Arc<OnceCell<bool>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(case.workload.prompt.clone()).or_default().clone()
    }
}
