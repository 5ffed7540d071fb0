//! Any of the app's stores, as tables that SQL can read and change.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::net::TcpStream;

use super::row::{Documents, ID, literal, quoted};
use super::{mongodb, postgres, redis, sqlite};
use crate::runtime::{MysqlLink, StoreKind};
use crate::spec::adapter::STORES;
use crate::support::value::{self, Object};

/// Of a table, the recorder is shown this many of the last rows.
const MOST_ROWS: usize = 200;

/// Each query for the tables gives their names, and the expressions that tell their rows apart.
const MYSQL_TABLES: &str = r#"select concat('"', table_name, '"') as name, coalesce((select
    concat('concat_ws(''/'', "', group_concat(column_name separator '", "'), '")') from information_schema.columns c
    where c.table_schema = t.table_schema and c.table_name = t.table_name and column_key = 'PRI'),
    'row_number() over ()') as id from information_schema.tables t where table_schema = database()"#;

pub enum Store {
    Sqlite(PathBuf),
    /// With its address.
    Server(StoreKind, Value),
}

pub struct Table {
    /// As SQL has it, and so is `key`.
    pub name: String,
    pub key: String,
    pub rows: Vec<Object>,
}

impl Store {
    pub fn named(database: &str) -> Result<Self> {
        let Some(kind) = StoreKind::GIVEN.into_iter().find(|kind| kind.name() == database) else {
            return Ok(Self::Sqlite(sqlite::path(database)));
        };
        let mut all: Object = serde_json::from_str(&std::env::var(STORES)?)?;
        Ok(Self::Server(kind, all.remove(database).with_context(|| format!("`{database} = true` is missing"))?))
    }

    /// Each with its name.
    pub fn all() -> Vec<(String, Self)> {
        let names = StoreKind::GIVEN.into_iter().map(|kind| kind.name().to_owned()).chain(sqlite::files());
        names.filter_map(|name| Self::named(&name).ok().map(|store| (name, store))).collect()
    }

    /// There are none before the app has made its database or its table.
    pub async fn select(&self, query: &str) -> Result<Vec<Object>> {
        match self {
            Self::Sqlite(file) => sqlite::select(file, query),
            Self::Server(StoreKind::Postgres, address) => postgres::select(address, query),
            Self::Server(StoreKind::Mysql, address) => mysql(address, query).await,
            Self::Server(..) => sqlite::select_among(&self.documents().await?, query),
        }
    }

    async fn documents(&self) -> Result<Documents> {
        match self {
            Self::Server(StoreKind::Mongodb, address) => mongodb::documents(connect(address).await?).await,
            Self::Server(StoreKind::Redis, address) => redis::documents(connect(address).await?).await,
            _ => Ok(Documents::new()),
        }
    }

    pub async fn tables(&self) -> Result<Vec<Table>> {
        let listing = match self {
            Self::Sqlite(_) => sqlite::TABLES,
            Self::Server(StoreKind::Postgres, _) => postgres::TABLES,
            Self::Server(StoreKind::Mysql, _) => MYSQL_TABLES,
            Self::Server(..) => {
                let table = |(name, rows): (String, Vec<Object>)| {
                    let rows = rows.into_iter().rev().take(MOST_ROWS).collect();
                    Table { name: quoted(&name), key: ID.to_owned(), rows }
                };
                return Ok(self.documents().await?.into_iter().map(table).collect());
            }
        };
        let mut tables = Vec::new();
        for about in self.select(listing).await? {
            let [name, key] = [0, 1].map(|at| about.values().nth(at).map(value::text).unwrap_or_default());
            let rows = self.select(&format!("select * from {name} order by {key} desc limit {MOST_ROWS}")).await;
            tables.extend(rows.map(|rows| Table { name, key, rows }));
        }
        Ok(tables)
    }

    /// Sets fields of the rows that have `id` in `column`. Says whether there are any.
    pub async fn update(&self, table: &str, (column, id): (&str, &str), set: &Object) -> Result<bool> {
        let name = Vec::from_iter(table.split('.').map(quoted)).join(".");
        let condition = format!("where cast({} as char(200)) = {}", quoted(column), literal(&id.into()));
        let fields = Vec::from_iter(set.iter().map(|(name, cell)| format!("{} = {}", quoted(name), literal(cell))));
        let statement = format!("update {name} set {} {condition}", fields.join(", "));
        match self {
            Self::Sqlite(file) => sqlite::execute(file, &statement)?,
            Self::Server(StoreKind::Postgres, address) => drop(postgres::execute(address, &statement)?),
            Self::Server(StoreKind::Mysql, address) => drop(mysql(address, &statement).await?),
            Self::Server(StoreKind::Mongodb, address) => {
                return mongodb::update(connect(address).await?, table, (column, id), set).await;
            }
            Self::Server(_, address) => return redis::update(connect(address).await?, table, (column, id), set).await,
        }
        Ok(!self.select(&format!("select 1 as found from {name} {condition}")).await?.is_empty())
    }
}

async fn connect(address: &Value) -> Result<TcpStream> {
    Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, value::text(&address["port"]).parse()?)).await?)
}

/// Names and texts are quoted as in the other databases.
async fn mysql(address: &Value, statement: &str) -> Result<Vec<Object>> {
    const NO_SUCH_TABLE: &str = "42S02";
    let mut link = MysqlLink::log_in(connect(address).await?).await?;
    link.query(&format!("use {}", value::text(&address["name"]))).await?;
    link.query("set sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'").await?;
    link.query(statement).await.or_else(|error| match error.to_string().contains(NO_SUCH_TABLE) {
        true => Ok(Vec::new()),
        false => Err(error),
    })
}
