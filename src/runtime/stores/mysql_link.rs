//! As much of MySQL's protocol as it takes to run a statement, as a user who has no password.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::kind::USER;
use crate::support::value::Object;

/// The first bytes of a reply with no rows, of the end of a list, and of an error.
const OK: u8 = 0;
const END: u8 = 0xfe;
const ERROR: u8 = 0xff;
/// The types of column that hold numbers.
const NUMBERS: [u8; 8] = [1, 2, 3, 4, 5, 8, 9, 246];

pub struct MysqlLink<S>(S);

impl<S: AsyncRead + AsyncWrite + Unpin> MysqlLink<S> {
    pub async fn log_in(stream: S) -> Result<Self> {
        // Protocol 4.1, secure connection, several results, and a named way to log in.
        const ABILITIES: u32 = 0x200 | 0x8000 | 0x2_0000 | 0x8_0000;
        const UTF8: u8 = 45;
        let mut link = Self(stream);
        link.receive().await?;
        let head = [&ABILITIES.to_le_bytes()[..], &[0, 0, 0, 1, UTF8], &[0; 23]].concat();
        let reply = link.ask(1, &[&head, USER.as_bytes(), b"\0\0caching_sha2_password\0"].concat()).await?;
        ensure!(reply.first() == Some(&OK), "it wants a password");
        Ok(link)
    }

    pub async fn query(&mut self, statement: &str) -> Result<Vec<Object>> {
        if self.ask(0, &[b"\x03", statement.as_bytes()].concat()).await?.first() == Some(&OK) {
            return Ok(Vec::new());
        }
        let (columns, rows) = (self.list().await?, self.list().await?);
        rows.iter().map(|cells| row(&columns, cells)).collect::<Option<_>>().context("a row is malformed")
    }

    async fn list(&mut self) -> Result<Vec<Vec<u8>>> {
        let mut all = Vec::new();
        loop {
            match self.receive().await? {
                packet if packet.first() == Some(&END) && packet.len() < 9 => return Ok(all),
                packet => all.push(packet),
            }
        }
    }

    async fn ask(&mut self, number: u8, body: &[u8]) -> Result<Vec<u8>> {
        self.0.write_all(&[&(body.len() as u32 | u32::from(number) << 24).to_le_bytes(), body].concat()).await?;
        self.receive().await
    }

    async fn receive(&mut self) -> Result<Vec<u8>> {
        let mut body = vec![0; self.0.read_u32_le().await? as usize & 0xff_ffff];
        self.0.read_exact(&mut body).await?;
        ensure!(body.first() != Some(&ERROR), "{}", String::from_utf8_lossy(body.get(3..).unwrap_or_default()));
        Ok(body)
    }
}

/// A column's description has its name as the fifth text, and its type in the seventh byte of the seventh.
fn row(columns: &[Vec<u8>], mut cells: &[u8]) -> Option<Object> {
    let cell = |column: &Vec<u8>| {
        let mut rest = &column[..];
        let about = (0..7).map(|_| next_text(&mut rest)?).collect::<Option<Vec<_>>>()?;
        let cell = match next_text(&mut cells)? {
            Some(text) if NUMBERS.contains(about[6].get(6)?) => serde_json::from_slice(text).ok()?,
            text => Value::from(text.map(String::from_utf8_lossy)),
        };
        Some((String::from_utf8_lossy(about[4]).into_owned(), cell))
    };
    columns.iter().map(cell).collect()
}

/// Takes a text that begins with its length, or a NULL.
fn next_text<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let long = |width: usize, bytes: &mut &[u8]| {
        Some(bytes.split_off(..width)?.iter().rev().fold(0, |size, byte| size << 8 | usize::from(*byte)))
    };
    let size = match *bytes.split_off_first()? {
        0xfb => return Some(None),
        0xfc => long(2, bytes)?,
        0xfd => long(3, bytes)?,
        size => size.into(),
    };
    bytes.split_off(..size).map(Some)
}
