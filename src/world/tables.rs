//! The rows of one of the world's databases, saved so that another world can begin with them.

use rusqlite::types::Value;
use rusqlite::{Connection, Result, Row, params_from_iter};

pub struct Tables(Vec<(String, Vec<Vec<Value>>)>);

impl Tables {
    pub fn read(db: &Connection) -> Result<Self> {
        let mut names = db.prepare("SELECT name FROM sqlite_master WHERE type = 'table'")?;
        let table = |name: Result<String>| {
            let name = name?;
            let values = |row: &Row<'_>| (0..row.as_ref().column_count()).map(|column| row.get(column)).collect();
            let rows = db.prepare(&format!("SELECT * FROM {name}"))?.query_map([], values)?.collect::<Result<_>>()?;
            Ok((name, rows))
        };
        names.query_map([], |row| row.get(0))?.map(table).collect::<Result<_>>().map(Self)
    }

    /// The database has the same tables.
    pub fn write(&self, db: &Connection) -> Result<()> {
        for (name, rows) in &self.0 {
            db.execute(&format!("DELETE FROM {name}"), [])?;
            for row in rows {
                let places = vec!["?"; row.len()].join(", ");
                db.execute(&format!("INSERT INTO {name} VALUES ({places})"), params_from_iter(row))?;
            }
        }
        Ok(())
    }
}
