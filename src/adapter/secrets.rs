//! `{secret.NAME}`: a credential with which the driver logs in, which a manifest names and does not hold.

use super::{AppRequest, Server};
use crate::support::source::{Checked, Problem};
use crate::support::value::{self, Object};

/// The user's variable that holds it.
pub fn secret_variable(name: &str) -> String {
    format!("KILLPOINT_SECRET_{}", name.to_uppercase())
}

impl Server {
    /// Those that are set, by name.
    pub fn secrets(&self) -> Object {
        let read = |name: &str| Some((name.to_owned(), std::env::var(secret_variable(name)).ok()?.into()));
        self.secret_names().filter_map(read).collect()
    }

    /// A header with an unknown value would be left out, and the app blamed for refusing the request.
    pub(super) fn require_secrets(&self) -> Checked {
        let secrets = self.secrets();
        self.secret_names().try_for_each(|name| {
            let message = format!("{{secret.{name}}} has no value: set the variable {}", secret_variable(name));
            Problem::unless(secrets.contains_key(name), "", message)
        })
    }

    fn secret_names(&self) -> impl Iterator<Item = &str> {
        let optional = [&self.ready, &self.login, &self.create, &self.decline, &self.recover, &self.status];
        let requests = optional.into_iter().flatten().chain([&self.start, &self.decide]);
        let headers = requests.clone().flat_map(|request| request.headers.values()).chain(self.headers.values());
        let paths =
            requests.flat_map(AppRequest::placeholders).chain(headers.flat_map(|text| value::placeholders(text)));
        paths.filter_map(|path| path.strip_prefix("secret."))
    }
}
