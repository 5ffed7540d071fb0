//! A TOML file that is written from top to bottom, with comments.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Key, Table};

use crate::support::text;

#[derive(Default)]
pub struct Sheet {
    document: DocumentMut,
    /// The path of the table that is being written, and how many have been begun.
    open: Vec<String>,
    tables: isize,
    /// They go above whatever comes next.
    comments: String,
    /// What its comments mark as guessed.
    pub guesses: Vec<String>,
    pub questions: Vec<Question>,
    answers: IndexMap<String, String>,
}

/// A guess to which the user can give another answer.
#[derive(Clone)]
pub struct Question {
    /// The name under which its answer is saved.
    pub about: String,
    /// What the first choice means.
    pub guess: String,
    pub choices: Vec<&'static str>,
}

impl Sheet {
    pub fn new(answers: &IndexMap<String, String>) -> Self {
        Self { answers: answers.clone(), ..Self::default() }
    }

    /// The user's answer, or else the first choice, which is then marked as guessed.
    pub fn ask(&mut self, about: &str, guess: &str, choices: &[&'static str]) -> &'static str {
        let answer = choices.iter().find(|choice| self.answers.get(about).is_some_and(|answer| answer == *choice));
        if !self.has_asked(about) {
            self.questions.push(Question {
                about: about.to_owned(),
                guess: guess.to_owned(),
                choices: choices.to_vec(),
            });
            answer.is_none().then(|| self.comment(&format!("GUESS: {guess}")));
        }
        answer.unwrap_or(&choices[0])
    }

    pub fn has_asked(&self, about: &str) -> bool {
        self.questions.iter().any(|question| question.about == about)
    }

    pub fn comment(&mut self, comment: &str) {
        self.comments += &format!("# {}\n", text::line(comment));
    }

    pub fn guess(&mut self, guess: &str) {
        self.comment(&format!("GUESS: {guess}"));
        self.guesses.push(guess.to_owned());
    }

    /// A line that the reader may take the `#` from.
    pub fn suggest(&mut self, name: &str, value: &Value) {
        inline(value).iter().for_each(|value| self.comment(&format!("{} = {value}", Key::new(name))));
    }

    pub fn set(&mut self, name: &str, value: impl Serialize) {
        let Some(value) = inline(&json!(value)) else { return };
        let mut key = Key::new(name);
        key.leaf_decor_mut().set_prefix(std::mem::take(&mut self.comments));
        place(&mut self.document, &self.open).insert_formatted(&key, value.into());
    }

    pub fn table(&mut self, path: &[&str]) {
        self.begin(path, |item, table| *item = table.into());
    }

    /// The next in a list of tables.
    pub fn item(&mut self, path: &[&str]) {
        self.begin(path, |item, table| {
            item.or_insert(ArrayOfTables::new().into()).as_array_of_tables_mut().expect("it is a list").push(table);
        });
    }

    fn begin(&mut self, path: &[&str], put: impl FnOnce(&mut Item, Table)) {
        let mut table = Table::new();
        table.decor_mut().set_prefix(std::mem::take(&mut self.comments) + "\n");
        self.tables += 1;
        table.set_position(Some(self.tables));
        self.open = path.iter().map(|name| (*name).to_owned()).collect();
        let (name, above) = self.open.split_last().expect("a table has a name");
        put(&mut place(&mut self.document, above)[name], table);
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.document, self.comments)
    }
}

/// The table at a path, or the last of the list there.
fn place<'a>(root: &'a mut Table, path: &[String]) -> &'a mut Table {
    path.iter().fold(root, |table, name| {
        let mut above = Table::new();
        above.set_implicit(true);
        let table = match table[name].or_insert(above.into()) {
            Item::ArrayOfTables(list) => list.iter_mut().last(),
            item => item.as_table_mut(),
        };
        table.expect("only tables are begun")
    })
}

/// TOML has no null, so those are left out.
fn inline(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))?,
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().filter_map(inline).collect(),
        Value::Object(members) => members.iter().filter_map(|(name, member)| Some((name, inline(member)?))).collect(),
    })
}
