//! The one reader of TOML files, with errors that point at a line.

use std::fmt::Display;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Error, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::support::place::Place;
use crate::support::{limits, text};

/// The version of every TOML format. A file without `format` is version 1.
pub const FORMAT: u32 = 1;

/// Starts the line at which git left a merge conflict.
pub const CONFLICT: &str = "<<<<<<<";

pub fn format() -> u32 {
    FORMAT
}

pub type Tree<'a> = Spanned<DeTable<'a>>;

/// Something wrong with a value that parsed, and the keys that lead to it.
#[derive(Debug)]
pub struct Problem {
    pub path: Vec<String>,
    pub message: String,
}

pub type Checked<T = ()> = Result<T, Problem>;

impl From<Problem> for anyhow::Error {
    fn from(problem: Problem) -> Self {
        Self::msg(problem.message)
    }
}

impl Problem {
    pub fn at(key: impl Display, message: impl Display) -> Self {
        Self { path: vec![key.to_string()], message: message.to_string() }
    }

    /// Fails at `key` unless the condition holds.
    pub fn unless(holds: bool, key: impl Display, message: impl Display) -> Checked {
        if holds { Ok(()) } else { Err(Self::at(key, message)) }
    }

    /// Fails at `key` unless `name` is one of the `known` names of a `what`.
    pub fn known<K: AsRef<str>>(
        key: impl Display,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = K>,
    ) -> Checked {
        let known: Vec<K> = known.into_iter().collect();
        if known.iter().any(|known| known.as_ref() == name) {
            return Ok(());
        }
        Err(Self::at(key, text::unknown(what, name, known)))
    }
}

pub trait Within {
    /// Places a problem under the entry `key` of `table`.
    fn within(self, table: impl Display, key: impl Display) -> Self;
    /// Places a problem under `key`.
    fn under(self, key: impl Display) -> Self;
}

impl<T> Within for Checked<T> {
    fn within(self, table: impl Display, key: impl Display) -> Self {
        self.under(key).under(table)
    }

    fn under(self, key: impl Display) -> Self {
        self.map_err(|mut problem| {
            problem.path.insert(0, key.to_string());
            problem
        })
    }
}

pub struct Source {
    pub place: Place,
    text: String,
    /// Where each line ends.
    breaks: Vec<usize>,
}

impl Source {
    pub fn read(place: &Place) -> Result<Self> {
        let bytes = place.read_up_to(limits::TOML_FILE)?;
        if bytes.starts_with(&[0xff, 0xfe]) || bytes.starts_with(&[0xfe, 0xff]) {
            bail!("{place} is saved as UTF-16: save it as UTF-8");
        }
        let text = String::from_utf8(bytes).map_err(|error| {
            let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            anyhow!("{place}:{}: this line is not UTF-8: save the file as UTF-8", line_after(before))
        })?;
        Ok(Self::new(place.clone(), &text))
    }

    pub fn new(place: Place, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Self { place, breaks: text.match_indices('\n').map(|(at, _)| at).collect(), text }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        self.decode(self.tree()?)
    }

    pub fn tree(&self) -> Result<Tree<'_>> {
        let tree = DeTable::parse(&self.text).map_err(|error| {
            self.conflict().or_else(|| self.lookalike(&error)).unwrap_or_else(|| self.syntax(&error))
        })?;
        // Before any other key, since a newer format may have keys that we would call misspelt.
        if let Some(format) = tree.get_ref().get("format")
            && format.get_ref().as_integer().is_none_or(|version| version.as_str() != FORMAT.to_string())
        {
            let version = format.get_ref().as_integer().and_then(|version| version.as_str().parse::<u64>().ok());
            let message = match version > Some(FORMAT.into()) {
                true => format!("this Killpoint reads `format = {FORMAT}`: a later format needs a later Killpoint"),
                false => format!("`format` is a whole number without quotes: write `format = {FORMAT}`"),
            };
            return Err(self.error(format.span(), &message));
        }
        tree.get_ref().values().try_for_each(|value| self.check_value(value, 1))?;
        Ok(tree)
    }

    pub fn decode<T: DeserializeOwned>(&self, tree: Tree<'_>) -> Result<T> {
        T::deserialize(Deserializer::from(tree)).map_err(|error| self.syntax(&error))
    }

    pub fn explain(&self, problem: Problem) -> Error {
        self.error(self.span(&problem.path), &problem.message)
    }

    /// The line of the value at `path`, or of the nearest one above it.
    pub fn line(&self, tree: &Tree<'_>, path: &[String]) -> usize {
        let start = locate(tree, path).start;
        1 + self.breaks.partition_point(|&at| at < start)
    }

    pub fn error(&self, span: Range<usize>, message: &str) -> Error {
        let path = text::line(&self.place.to_string());
        let first_line = self.text[span.start..].find('\n').map_or(self.text.len(), |end| span.start + end);
        let marked = AnnotationKind::Primary.span(span.start..span.end.min(first_line));
        let snippet = Snippet::source(&self.text).path(&path).annotation(marked);
        let shown = Renderer::plain().render(&[Level::ERROR.primary_title(text::line(message)).element(snippet)]);
        anyhow!("{}", shown.strip_prefix("error: ").unwrap_or(&shown))
    }

    /// Refuses what JSON, in which values travel and are stored, cannot hold.
    fn check_value(&self, value: &Spanned<DeValue<'_>>, depth: usize) -> Result<()> {
        let refuse = |message: &str| Err(self.error(value.span(), message));
        match value.get_ref() {
            _ if depth > limits::NESTING => refuse(&format!("nested deeper than the limit of {}", limits::NESTING)),
            DeValue::Array(items) => items.iter().try_for_each(|item| self.check_value(item, depth + 1)),
            DeValue::Table(table) => table.values().try_for_each(|item| self.check_value(item, depth + 1)),
            DeValue::Datetime(_) => refuse("workers get JSON, which has no dates: put this one in quotes"),
            DeValue::Float(float) if !float.as_str().parse().is_ok_and(f64::is_finite) => refuse("not a finite number"),
            _ => Ok(()),
        }
    }

    fn span(&self, path: &[String]) -> Range<usize> {
        DeTable::parse(&self.text).map_or(0..0, |tree| locate(&tree, path))
    }

    fn conflict(&self) -> Option<Error> {
        let mut starts = [0].into_iter().chain(self.breaks.iter().map(|at| at + 1));
        let start = starts.find(|&start| self.text[start..].starts_with(CONFLICT))?;
        Some(
            self.error(
                start..start + CONFLICT.len(),
                "a merge conflict begins here: resolve it, and remove its markers",
            ),
        )
    }

    /// Text from a web page or a word processor has characters that look like those TOML wants.
    fn lookalike(&self, error: &toml::de::Error) -> Option<Error> {
        let span = error.span()?;
        let (at, advice) = self.text.get(span.clone())?.char_indices().find_map(|(at, c)| match c {
            '\u{a0}' => Some((at, "this is a no-break space: type a plain one")),
            '“' | '”' | '‘' | '’' => Some((at, "this is a curly quote: type a straight one")),
            _ => None,
        })?;
        Some(self.error(span.start + at..span.end, advice))
    }

    fn syntax(&self, error: &toml::de::Error) -> Error {
        let message = error.message();
        // serde words these as: unknown field `x`, expected one of `a`, `b`
        let mut names = message.split('`').skip(1).step_by(2);
        let what = [("unknown field", "key"), ("unknown variant", "value")];
        let reworded = what.iter().find(|(start, _)| message.starts_with(start));
        let reworded = reworded.and_then(|(_, what)| Some(text::unknown(what, names.next()?, names)));
        self.error(error.span().unwrap_or(0..0), reworded.as_deref().unwrap_or(message))
    }
}

fn line_after(before: &[u8]) -> usize {
    1 + before.iter().filter(|&&byte| byte == b'\n').count()
}

fn locate(tree: &Tree<'_>, path: &[String]) -> Range<usize> {
    let Some(mut value) = path.first().and_then(|key| tree.get_ref().get(key.as_str())) else { return 0..0 };
    for key in &path[1..] {
        let child = match value.get_ref() {
            DeValue::Array(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
            other => other.get(key.as_str()),
        };
        let Some(child) = child else { break };
        value = child;
    }
    value.span()
}
