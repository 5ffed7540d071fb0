//! Plays trials in parallel.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use tokio::task::JoinSet;
use tracing::Instrument;

use super::Interrupt;
use crate::runtime::Startup;
use crate::support::exit::Fatal;
use crate::trial::{self, Played, Setup};

/// How to run, which changes no result.
#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct Jobs {
    /// How many trials run at once [default: all cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub startup: Startup,
}

impl Jobs {
    /// Open files that one trial with a few live workers may need, and those that the rest of a run does.
    const FILES: u64 = 64;

    pub fn count(self) -> usize {
        let wanted = self.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
        wanted.min((files / Self::FILES).saturating_sub(1).try_into().unwrap_or(usize::MAX)).max(1)
    }

    /// The flags that ask for the same [`Startup`].
    pub fn startup_flags(self) -> Vec<String> {
        let Startup { no_bundle, no_compile_cache, fresh, fork, no_sandbox } = self.startup;
        let flags = [
            (no_bundle, "--no-bundle"),
            (no_compile_cache, "--no-compile-cache"),
            (fresh, "--fresh"),
            (fork, "--fork"),
            (no_sandbox, "--no-sandbox"),
        ];
        flags.into_iter().filter(|(is_given, _)| *is_given).map(|(_, flag)| flag.to_owned()).collect()
    }
}

/// Hands each finished trial to `done`, in the order in which they end. When it returns, for
/// whatever reason, no process of any trial is left.
pub async fn play_all<T: Send + 'static>(
    trials: impl IntoIterator<Item = (T, Setup)>,
    jobs: Jobs,
    interrupt: &Interrupt,
    mut done: impl FnMut(T, &Setup, Played) -> Result<()>,
) -> Result<()> {
    let (mut trials, jobs) = (trials.into_iter(), jobs.count());
    let mut running = JoinSet::new();
    let mut result = Ok(());
    loop {
        while running.len() < jobs
            && !interrupt.is_raised()
            && let Some((tag, setup)) = trials.next()
        {
            let interrupt = interrupt.watch();
            let setup = Setup { adapter: setup.adapter.with(&setup.case.scenario.options), ..setup };
            let span = tracing::debug_span!("trial", case = setup.case.key());
            running.spawn(async move { (trial::play(&setup, interrupt).await, tag, setup) }.instrument(span));
        }
        let Some(ended) = running.join_next().await else { return result };
        result = result.and_then(|()| match ended.context(Fatal::machine("a trial broke down"))? {
            (Some(played), tag, setup) => done(tag, &setup, played),
            (None, ..) => Ok(()),
        });
        if result.is_err() {
            interrupt.raise();
        }
    }
}
