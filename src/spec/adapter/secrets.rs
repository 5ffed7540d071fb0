//! An adapter's credentials: those that it gives its app, and `{secret.NAME}`, which a manifest names and does not hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::{Adapter, AppRequest, Manifest, Server};
use crate::spec::scenario::Case;
use crate::support::place::Place;
use crate::support::secrets::{self, Credential, dotenv};
use crate::support::source::{Checked, Problem};
use crate::support::value::{self, Object};

/// The user's variable that holds it.
pub fn secret_variable(name: &str) -> String {
    format!("KILLPOINT_SECRET_{}", name.to_uppercase())
}

static GIVEN: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// For the recorder's replays: in this process, it takes the place of the variable.
pub fn give_secret(name: &str, secret: &str) {
    GIVEN.lock().unwrap().insert(name.to_owned(), secret.to_owned());
}

/// Whatever is read is known from then on.
pub fn read_secret(name: &str) -> Option<String> {
    let secret = GIVEN.lock().unwrap().get(name).cloned().or_else(|| std::env::var(secret_variable(name)).ok())?;
    secrets::learn([Credential::new(name, &secret)]);
    Some(secret)
}

fn unset(name: &str) -> String {
    format!("{{secret.{name}}} has no value: set the variable {}", secret_variable(name))
}

impl Adapter {
    /// The user's files that a pack may take.
    pub fn own_files(&self) -> Vec<Place> {
        let sources = self.manifest.environment.as_ref().and_then(|environment| environment.sources.as_deref());
        let folder = self.folder.join(sources.unwrap_or("."));
        let names = if folder.is_embedded() { Vec::new() } else { folder.sources().unwrap_or_default() };
        names.into_iter().map(|name| folder.join(name)).collect()
    }

    /// Makes known the credentials that its app is given in these cases, or may load from a `.env` file.
    pub fn learn_secrets<'a>(&self, cases: impl IntoIterator<Item = &'a Case>) {
        let mut manifest = self.manifest.clone();
        let passed = manifest.pass_env.iter().filter_map(|name| Some((name.clone(), std::env::var(name).ok()?)));
        let mut variables = BTreeSet::from_iter(passed);
        let variants = self.manifest.options.values().flat_map(|setting| setting.values.values());
        let (commands, own) = manifest.launches();
        let workloads = BTreeSet::from_iter(cases.into_iter().map(|case| &case.workload.env));
        let tables = own.into_iter().map(|env| &*env).chain(variants.map(|variant| &variant.env)).chain(workloads);
        variables.extend(tables.flat_map(BTreeMap::clone));
        secrets::learn(variables.iter().flat_map(|(name, value)| secrets::in_variable(name, value)));
        secrets::learn(commands.iter().flat_map(|command| secrets::in_command(command)));
        if !self.folder.is_embedded() {
            let words = commands.iter().flat_map(|command| command.iter());
            dotenv::learn(self.folder.path(), words.chain(variables.iter().map(|(_, value)| value)));
        }
    }
}

impl Manifest {
    /// The words of all its commands.
    pub fn command_words(&self) -> Vec<String> {
        self.clone().launches().0.into_iter().flat_map(std::mem::take).collect()
    }

    /// Fills in each `{secret.NAME}` of its commands and variables.
    pub(super) fn fill_secrets(&mut self) -> Result<()> {
        let (commands, tables) = self.launches();
        for text in commands.into_iter().flatten().chain(tables.into_iter().flat_map(BTreeMap::values_mut)) {
            let names = value::placeholders(text).filter_map(|path| path.strip_prefix("secret."));
            let read = names.map(|name| Ok((name.to_owned(), read_secret(name).with_context(|| unset(name))?.into())));
            let read = read.collect::<Result<Object>>()?;
            *text = value::fill(text, &value::object([("secret", read.into())]));
        }
        Ok(())
    }

    /// All its commands, and all its tables of variables.
    fn launches(&mut self) -> (Vec<&mut Vec<String>>, Vec<&mut BTreeMap<String, String>>) {
        let companions = self.server.iter_mut().flat_map(|server| server.processes.values_mut());
        let own = [(&mut self.command, &mut self.env)].into_iter();
        let (mut commands, tables): (Vec<_>, _) =
            own.chain(companions.map(|it| (&mut it.command, &mut it.env))).unzip();
        let hooks = &mut self.hooks;
        let hooks = [&mut hooks.setup, &mut hooks.change, &mut hooks.receipts, &mut hooks.effects, &mut hooks.teardown];
        commands.extend(hooks.into_iter().flatten());
        (commands, tables)
    }
}

impl Server {
    /// Those of its requests that are set, by name.
    pub fn secrets(&self) -> Object {
        self.secret_names().filter_map(|name| Some((name.to_owned(), read_secret(name)?.into()))).collect()
    }

    /// A header with an unknown value would be left out, and the app blamed for refusing the request.
    pub(super) fn require_secrets(&self) -> Checked {
        let secrets = self.secrets();
        self.secret_names().try_for_each(|name| Problem::unless(secrets.contains_key(name), "", unset(name)))
    }

    fn secret_names(&self) -> impl Iterator<Item = &str> {
        let requests = self.requests().map(|(_, request, _)| request);
        let headers = requests.clone().flat_map(|request| request.headers.values()).chain(self.headers.values());
        let paths =
            requests.flat_map(AppRequest::placeholders).chain(headers.flat_map(|text| value::placeholders(text)));
        let of_approvers = self.approvers.iter().flat_map(value::placeholders_in);
        let of_webhooks = self.webhooks.values().flat_map(|it| &it.secret).flat_map(|text| value::placeholders(text));
        paths.chain(of_approvers).chain(of_webhooks).filter_map(|path| path.strip_prefix("secret."))
    }
}
