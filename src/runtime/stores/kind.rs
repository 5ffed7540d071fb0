//! The kinds of server, and how an app is told where each is.

use serde_json::{Value, json};

use crate::support::value::{self, Object};

pub const USER: &str = "killpoint";
pub const DATABASE: &str = "app";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StoreKind {
    Postgres,
    Mysql,
    Mongodb,
    Redis,
    /// Only a project starts it.
    Temporal,
}

impl StoreKind {
    /// Those that a manifest can ask for.
    pub const GIVEN: [Self; 4] = [Self::Postgres, Self::Mysql, Self::Mongodb, Self::Redis];

    /// Its key in a manifest, and its name in a placeholder, a fault and the timeline.
    pub fn name(self) -> &'static str {
        ["postgres", "mysql", "mongodb", "redis", "temporal"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["PostgreSQL", "MySQL", "MongoDB", "Redis", "Temporal"][self as usize]
    }

    /// `{NAME.url}` and the parts of that.
    pub fn address(self, port: u16, user: &str, password: &str) -> Value {
        let host = "127.0.0.1";
        let url = match self {
            Self::Postgres => format!("postgresql://{user}:{password}@{host}:{port}/{DATABASE}"),
            Self::Mysql => format!("mysql://{user}@{host}:{port}/{DATABASE}"),
            // A driver's heartbeat would otherwise be most of what a skipped day costs.
            Self::Mongodb => {
                format!("mongodb://{host}:{port}/{DATABASE}?directConnection=true&heartbeatFrequencyMS=3600000")
            }
            Self::Temporal => format!("{host}:{port}"),
            Self::Redis => return json!({"url": format!("redis://{host}:{port}/0"), "host": host, "port": port}),
        };
        json!({"url": url, "user": user, "password": password, "host": host, "port": port, "name": DATABASE})
    }

    /// The variables that lead to the servers in a scope.
    pub fn variables(scope: &Object) -> impl Iterator<Item = (&'static str, String)> {
        let url = |kind: Self| scope.get(kind.name()).map(|address| value::text(&address["url"]));
        let own = [("MYSQL_URL", Self::Mysql), ("MONGODB_URI", Self::Mongodb), ("REDIS_URL", Self::Redis)];
        let database = scope.get("database").map(|url| ("DATABASE_URL", value::text(url)));
        own.map(|(name, kind)| Some((name, url(kind)?))).into_iter().chain([database]).flatten()
    }
}
