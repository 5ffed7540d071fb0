//! Where a trial's app runs: its sandbox, its state folder, its database, and the hooks that look after its own data.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::task::JoinSet;

use super::Setup;
use super::fitting::Fitting;
use super::lasting::Lasting;
use super::process::Process;
use super::stores::{Stores, redis_command};
use crate::runtime::{self, Database, Forked, Launch, SavedDatabase, Starts, StoreKind};
use crate::sandbox::clock::{Clock, SavedClock};
use crate::sandbox::process::{self, Group, Scratch, Start};
use crate::sandbox::{Sandbox, SavedFiles, Snapshot};
use crate::spec::adapter::{Leave, MAIN, STORES};
use crate::support::value::{self, Object};
use crate::taps::boundary::Inbox;
use crate::taps::intercept::Door;
use crate::trial::client::Port;

/// The token of a hook or a lasting process. It opens nothing in the world.
const NO_WORKER: &str = "sk_test_killpoint_hook";

pub struct Site<'a> {
    setup: &'a Setup,
    /// The world's.
    url: String,
    pub sandbox: Arc<Sandbox>,
    pub state: Scratch,
    pub clock: Clock,
    stores: Stores,
    /// Where the Redis that Killpoint gives it keeps its data.
    redis: Option<Scratch>,
    hooks: Option<Fitting>,
    /// What the `setup` hook left running.
    services: Option<Group>,
    lasting: Vec<(Lasting, Port)>,
    /// Their ports, as a scope has them.
    pub ports: Object,
    /// The tool and the id of each row that the `effects` hook has listed.
    pub rows: BTreeMap<(String, String), Value>,
    /// Where the connections of hooks lead.
    door: Arc<Door>,
    warm: Option<Warm>,
}

/// With which another trial's site can go on.
pub struct SavedSite {
    pub files: Arc<SavedFiles>,
    state: Snapshot,
    clock: SavedClock,
    database: Option<SavedDatabase>,
    rows: BTreeMap<(String, String), Value>,
    forked: Forked,
}

/// Where Python processes ask for a warm start.
struct Warm {
    starts: Arc<Starts>,
    address: String,
    _listener: JoinSet<()>,
}

impl<'a> Site<'a> {
    /// `start` is the world's time, in seconds since 1970.
    pub fn new(setup: &'a Setup, sandbox: Arc<Sandbox>, door: Arc<Door>, url: String, start: u64) -> Result<Self> {
        let mut clock = Clock::new(start, setup.adapter.adapter.manifest.why_real_time().is_none());
        clock.watch(&sandbox);
        let state = Scratch::new()?;
        let (folder, parents) =
            (&setup.adapter.adapter.folder, setup.leave.as_ref().and(setup.adapter.shortcuts.parents.as_ref()));
        let warm = parents.map(|parents| {
            let starts = Starts::new(parents, folder.to_string(), folder.is_embedded());
            let ((address, serve), mut listener) = (starts.listen(&sandbox)?, JoinSet::new());
            listener.spawn(serve);
            std::io::Result::Ok(Warm { starts, address, _listener: listener })
        });
        Ok(Self {
            warm: warm.transpose().context("cannot listen for Python processes")?,
            setup,
            url,
            sandbox,
            state,
            clock,
            stores: Stores::default(),
            redis: None,
            hooks: None,
            services: None,
            lasting: Vec::new(),
            ports: Object::new(),
            rows: BTreeMap::new(),
            door,
        })
    }

    pub fn has_clock(&self) -> bool {
        self.setup.adapter.adapter.manifest.why_real_time().is_none()
    }

    /// For a worker, with the way to the trial's task, or else for the hooks.
    pub fn fit(&mut self, door: Arc<Door>, worker: Option<(usize, &Inbox)>) -> Result<Fitting> {
        Fitting::new(
            &mut self.clock,
            &self.stores,
            self.state.path(),
            door,
            worker.map(|(at, inbox)| (at, inbox, &*self.setup.case)),
        )
    }

    /// What the templates of environment variables can name.
    pub fn scope(&self, token: &str, fitting: &Fitting) -> Object {
        let mut scope = value::object([
            ("url", self.url.as_str().into()),
            ("token", token.into()),
            ("state", self.state.path().to_string_lossy().into()),
            ("seed", self.setup.seed.into()),
        ]);
        scope.extend(fitting.database.clone());
        scope.extend(self.ports.clone());
        scope
    }

    fn command(&self, launch: &Launch, words: &[String], scope: &Object) -> Command {
        self.setup.adapter.command(launch, words, &self.setup.case, scope, &self.sandbox)
    }

    fn equip(&self, command: Command, fitting: &Fitting, is_hook: bool) -> Result<Start> {
        let mut start = fitting.equip(command)?;
        self.warm.iter().try_for_each(|warm| runtime::warm_up(&mut start, &warm.address, is_hook))?;
        Ok(start)
    }

    /// The command of one of the app's processes. Its port is in `scope`, if it has one.
    pub fn process_command(&self, launch: &Launch, name: &str, scope: &Object, fitting: &Fitting) -> Result<Start> {
        let (mut scope, companion) = (scope.clone(), self.setup.adapter.adapter.manifest.companion(name));
        let port = Port::of(name, &scope);
        if port == 0 {
            return self.equip(self.command(launch, &launch.command, &scope), fitting, false);
        }
        scope.insert("port".to_owned(), port.into());
        let words = companion.map_or(&launch.command, |companion| &companion.command);
        let words = Vec::from_iter(words.iter().map(|word| value::fill(word, &scope)));
        let mut command = self.command(launch, &words, &scope);
        let own = companion.iter().flat_map(|companion| &companion.env);
        command.envs(own.map(|(name, template)| (name, value::fill(template, &scope))));
        command.env("PORT", value::text(&scope["port"]));
        self.equip(command, fitting, false)
    }

    pub fn start(&mut self, name: &str, command: Start, fitting: &Fitting) -> Result<Process> {
        let words = [command.as_std().get_program()].into_iter().chain(command.as_std().get_args());
        let line = Vec::from_iter(words.map(|word| word.to_string_lossy())).join(" ");
        let (group, pipe) = Group::spawn_logged(command).with_context(|| format!("cannot start `{line}`"))?;
        match fitting.seat {
            Some(seat) if name == MAIN => self.clock.started(seat, group.pid()),
            Some(seat) => self.clock.joined(seat, group.pid()),
            None => {}
        }
        Ok(Process { name: name.to_owned(), group, pipe })
    }

    /// Starts a process that lasts, and waits until it listens.
    async fn start_lasting(&mut self, name: &str, port: Port) -> Result<()> {
        let (ready, fitting) = (&self.setup.adapter, self.hooks.take().context("the trial was never set up")?);
        let (scope, manifest) = (self.scope(NO_WORKER, &fitting), &ready.adapter.manifest);
        let redis = self.redis.as_ref().zip(ready.stores.redis.as_ref()).filter(|_| name == StoreKind::Redis.name());
        let listens = redis.is_some() || manifest.companions().any(|(own, it)| own == name && it.listens);
        let command = match redis {
            Some((folder, program)) => {
                fitting.equip(self.command(&ready.launch, &redis_command(program, folder.path(), port.number), &scope))
            }
            None => self.process_command(&ready.launch, name, &scope, &fitting),
        };
        let process = command.and_then(|command| self.start(name, command, &fitting));
        self.hooks = Some(fitting);
        let lasting = Lasting::watch(process?);
        let limit = manifest.ready_within();
        let listened =
            if listens { lasting.until_it_listens(&self.sandbox.network, port.number, limit).await } else { Ok(()) };
        self.lasting.push((lasting, port));
        listened
    }

    /// Kills a store or a lasting process, and starts it again. Gives its new process, if there is one of this name.
    pub async fn restart(&mut self, name: &str) -> Result<Option<u32>> {
        let Some(at) = self.lasting.iter().position(|(lasting, _)| lasting.name == name) else {
            return self.stores.restart(name).await;
        };
        let (lasting, port) = self.lasting.remove(at);
        if let Some(trouble) = lasting.end().await {
            bail!(trouble);
        }
        self.start_lasting(name, port).await?;
        Ok(self.lasting.last().map(|(lasting, _)| lasting.pid))
    }

    /// No worker may be alive. `room` is in bytes, and loses what this takes.
    pub async fn save(&self, room: &mut usize) -> Result<SavedSite> {
        let has_services = self.services.as_ref().is_some_and(|group| !group.tree().processes().is_empty());
        ensure!(!has_services && self.lasting.is_empty(), "a process lasts as long as the trial");
        let (clock, files) = (self.clock.save(), self.sandbox.save(room)?);
        let state = Snapshot::take(self.state.path(), room)?;
        let mut dump = String::new();
        for database in &self.stores.databases {
            dump += &database.dump().await?;
        }
        // In another trial, each of these would lead nowhere, or into this one.
        let folders = self.sandbox.own_folders().chain([self.state.path()]).flat_map(|it| it.file_name()?.to_str());
        let world = self.url.trim_start_matches("http://");
        for address in folders.chain([world]).chain(self.stores.databases.iter().filter_map(Database::password)) {
            let hex = crate::support::text::hex(address.as_bytes());
            ensure!(!dump.contains(address) && !dump.contains(&hex), "its database holds an address of this trial");
            if let Some(file) = files.snapshots().chain([&state]).find_map(|snapshot| snapshot.find(address)) {
                bail!("{} holds an address of this trial", file.display());
            }
        }
        let database = match self.stores.databases.first() {
            Some(database) => Some(database.save().await?),
            None => None,
        };
        let forked = self.warm.as_ref().map(|warm| warm.starts.forked.lock().unwrap().clone()).unwrap_or_default();
        Ok(SavedSite { files: Arc::new(files), state, clock, database, rows: self.rows.clone(), forked })
    }

    /// Takes the place of the `setup` hook. The sandbox must have begun with the saved files.
    pub async fn restore(&mut self, saved: &SavedSite) -> Result<()> {
        self.stores.open(&self.setup.adapter, &self.clock.sessions, saved.database.as_ref()).await?;
        saved.state.restore(self.state.path()).context("cannot restore the state folder")?;
        self.clock.restore(&saved.clock);
        self.rows = saved.rows.clone();
        self.warm.iter().for_each(|warm| *warm.starts.forked.lock().unwrap() = saved.forked.clone());
        self.hooks = Some(self.fit(self.door.clone(), None)?);
        Ok(())
    }

    /// Starts the servers that the manifest asks Killpoint for, unless that is done.
    pub async fn open_database(&mut self) -> Result<()> {
        if self.hooks.is_some() {
            return Ok(());
        }
        self.stores.open(&self.setup.adapter, &self.clock.sessions, None).await?;
        let network = &self.sandbox.network;
        let port = self.setup.adapter.adapter.manifest.redis.then(|| Port::take(network, None)).transpose()?;
        port.iter().for_each(|port| self.stores.watch(StoreKind::Redis, network, port.number, true));
        self.hooks = Some(self.fit(self.door.clone(), None)?);
        let Some(port) = port else { return Ok(()) };
        self.redis = Some(Scratch::new()?);
        self.start_lasting(StoreKind::Redis.name(), port).await
    }

    pub async fn set_up(&mut self) -> Result<()> {
        self.open_database().await?;
        for (name, companion) in self.setup.adapter.adapter.manifest.companions().filter(|(_, it)| it.lasts) {
            let port = Port::take(&self.sandbox.network, companion.port)?.named(name, &mut self.ports);
            if let Some(kind) = companion.store() {
                self.stores.watch(kind, &self.sandbox.network, port.number, false);
            }
            self.start_lasting(name, port).await?;
        }
        if let Some(hook) = &self.setup.adapter.adapter.manifest.hooks.setup {
            let input = json!({"records": self.setup.case.first_records()});
            self.services = Some(self.start_hook("setup", hook, &input).await?.1);
        }
        Ok(())
    }

    pub async fn change(&self, change: &Value) -> Result<()> {
        if let Some(hook) = &self.setup.adapter.adapter.manifest.hooks.change {
            self.hook("change", hook, change).await?;
        }
        Ok(())
    }

    /// Nothing if the app has no hook for them.
    pub async fn receipts(&self) -> Result<Option<Vec<Value>>> {
        self.list("receipts", &self.setup.adapter.adapter.manifest.hooks.receipts).await
    }

    /// Nothing if the app has no hook for them.
    pub async fn effects(&self) -> Result<Option<Vec<Value>>> {
        self.list("effects", &self.setup.adapter.adapter.manifest.hooks.effects).await
    }

    /// Says what went wrong.
    pub async fn tear_down(mut self) -> Vec<String> {
        let mut troubles = Vec::new();
        if let Some(hook) = &self.setup.adapter.adapter.manifest.hooks.teardown
            && let Err(error) = self.hook("teardown", hook, &json!({})).await
        {
            troubles.push(format!("{error:#}"));
        }
        if let Some(services) = self.services.take()
            && let Err(error) = services.end().await
        {
            troubles.push(format!("what the setup hook started could not be ended: {error}"));
        }
        for (lasting, _port) in self.lasting.drain(..).rev() {
            troubles.extend(lasting.end().await);
        }
        self.hooks = None;
        self.stores.close().await;
        if self.warm.is_some_and(|warm| warm.starts.has_forked()) {
            self.setup.leave.iter().for_each(Leave::take);
        }
        troubles
    }

    async fn list(&self, name: &str, hook: &Option<Vec<String>>) -> Result<Option<Vec<Value>>> {
        let Some(hook) = hook else { return Ok(None) };
        let printed = self.hook(name, hook, &json!({})).await?;
        match value::parse(&printed) {
            Ok(Value::Array(items)) => Ok(Some(items)),
            _ => Err(anyhow!("the {name} hook must print a JSON array, and printed: {}", process::tail(&printed))),
        }
    }

    async fn hook(&self, name: &str, hook: &[String], input: &Value) -> Result<Vec<u8>> {
        let (printed, group) = self.start_hook(name, hook, input).await?;
        group.end().await?;
        Ok(printed)
    }

    async fn start_hook(&self, name: &str, hook: &[String], input: &Value) -> Result<(Vec<u8>, Group)> {
        let ready = &self.setup.adapter;
        let fitting = self.hooks.as_ref().context("the trial was never set up")?;
        let mut command = self.command(&ready.launch, hook, &self.scope(NO_WORKER, fitting));
        command.env(STORES, json!(fitting.database).to_string());
        let command = self.equip(command, fitting, true)?;
        let failed = || format!("the {name} hook `{}` failed", hook.join(" "));
        let (finished, group) =
            process::run_and_keep(command, input.to_string().as_bytes(), ready.adapter.manifest.timeout.0)
                .await
                .with_context(failed)?;
        Ok((finished.success().with_context(failed)?, group))
    }
}
