//! Grades and rates: a plot of each rate in the HTML, and a table in Markdown and in the terminal.

use super::table::{RateEntry, Rates};
use crate::report::{Header, Section, Trial, escape};
use crate::support::console::{self, FAINT, paint, say};
use crate::support::text::line;

impl Rates<'_> {
    pub fn print(header: &Header, trials: &[Trial]) {
        let mut rates = Rates::new(header);
        trials.iter().for_each(|trial| rates.add(trial));
        let mut notes = Vec::from_iter(header.run.model.as_ref().map(|_| rates.source()));
        if let Some(table) = rates.table() {
            let head = Vec::from_iter(table.head.iter().map(|name| (*name).to_owned()));
            let rows = table.rows.iter().map(|row| Vec::from_iter(row.entries.iter().map(|entry| line(&entry.text()))));
            say(format!("\n{}", console::table([head].into_iter().chain(rows))));
            notes = table.notes;
        }
        notes.iter().for_each(|note| say(paint(FAINT, format!(" {}", line(note)))));
    }
}

impl Section for Rates<'_> {
    fn add(&mut self, trial: &Trial) {
        Rates::add(self, trial);
    }

    fn html(&self) -> String {
        let Some(table) = self.table() else { return String::new() };
        let notes = table.notes.iter().map(|note| format!("<p class=\"muted\">{}</p>\n", escape::html(note)));
        let head = table.head.iter().map(|name| format!("<th scope=\"col\">{name}</th>"));
        let rows = table.rows.iter().map(|row| {
            let cells = String::from_iter(row.entries.iter().zip(&table.head).map(|(entry, name)| cell(entry, name)));
            format!("<tr{}>{cells}</tr>\n", if row.fails { " class=\"fails\"" } else { "" })
        });
        format!(
            "<h2>{}</h2>\n{}<div class=\"scroll\"><table id=\"rates\" class=\"stacks\">\n<thead><tr>{}</tr></thead>\n<tbody>\n{}</tbody></table></div>\n",
            table.title,
            String::from_iter(notes),
            String::from_iter(head),
            String::from_iter(rows),
        )
    }

    fn markdown(&self) -> String {
        let Some(table) = self.table() else { return String::new() };
        let notes = table.notes.iter().map(|note| escape::markdown(note) + "\n");
        let rows = table.rows.iter().map(|row| {
            format!(
                "| {} |\n",
                Vec::from_iter(row.entries.iter().map(|entry| escape::markdown(&entry.text()))).join(" | ")
            )
        });
        format!(
            "## {}\n\n{}\n| {} |\n|{}\n{}",
            table.title,
            String::from_iter(notes),
            table.head.join(" | "),
            "---|".repeat(table.head.len()),
            String::from_iter(rows),
        )
    }
}

/// A narrow page shows `name` in the cell, in place of the table's head.
fn cell(entry: &RateEntry, name: &str) -> String {
    let text = escape::html(&entry.text());
    match entry {
        RateEntry::Trial(id) => {
            format!("<th scope=\"row\"><a href=\"{}\">{text}</a></th>", escape::html(&escape::link(id)))
        }
        RateEntry::Rate(rate) if rate.of > 0 => {
            let (low, high) = rate.interval();
            let [low, share, high] = [low, rate.share(), high].map(|share| share * 100.0);
            let style = format!("--low:{low:.1}%;--rate:{share:.1}%;--high:{high:.1}%");
            format!("<td data-label=\"{name}\"><span class=\"interval\" style=\"{style}\"></span> {text}</td>")
        }
        _ => format!("<td data-label=\"{name}\">{text}</td>"),
    }
}
