//! The map of the points that a search tried, against its results.

use std::collections::BTreeSet;

use super::Section;
use super::escape::{html, link, markdown};
use crate::report::coverage::{Coverage, Fate, Finding, MoveKind, Row, Search, Tally};
use crate::report::{Header, Identity};
use crate::support::text;

/// Searches, and rows of one map, beyond which a page leaves the rest to report.json.
const MOST_SEARCHES: usize = 100;
const MOST_ROWS: usize = 300;
/// Inconclusive and untried schedules that are named for one search.
const MOST_OPEN: usize = 20;

struct Map<'a> {
    header: &'a Header,
    coverage: &'a Coverage,
}

pub fn section(header: &Header) -> Option<Box<dyn Section + '_>> {
    Some(Box::new(Map { header, coverage: header.coverage.as_ref()? }))
}

fn rest(all: usize, shown: usize, noun: &str) -> Option<String> {
    (all > shown).then(|| format!("report.json has {} more.", text::count(all - shown, noun)))
}

fn name(search: &Search) -> String {
    format!("{} on {}", search.case, search.adapter)
}

fn chips(tally: Tally) -> String {
    let chip = |(fate, count): (Fate, usize)| {
        let class = match fate {
            Fate::Clean => "chip pass",
            Fate::Violation => "chip violation",
            Fate::Inconclusive | Fate::Untried => "chip inconclusive",
            Fate::Infeasible => "chip unsupported",
            Fate::Equivalent => "muted",
        };
        format!(r#"<span class="{class}">{count} {}</span>"#, text::name(fate))
    };
    format!(r#"<div class="chips">{}</div>"#, String::from_iter(tally.parts().into_iter().map(chip)))
}

fn table(rows: &[Row]) -> String {
    let kinds: BTreeSet<MoveKind> = rows.iter().flat_map(|row| row.moves.keys().copied()).collect();
    let head = String::from_iter(kinds.iter().map(|kind| format!(r#"<th scope="col">{}</th>"#, text::name(kind))));
    let body = rows.iter().take(MOST_ROWS).map(|row| {
        let cell = |kind| format!("<td>{}</td>", row.moves.get(kind).copied().map(chips).unwrap_or_default());
        let point = row.point.as_ref().map_or_else(|| "before it starts".to_owned(), |point| html(point));
        let cells = String::from_iter(kinds.iter().map(cell));
        format!(r#"<tr><td>{}</td><th scope="row"><code>{point}</code></th>{cells}</tr>"#, html(&row.worker))
    });
    let head = format!(r#"<tr><th scope="col">worker</th><th scope="col">point</th>{head}</tr>"#);
    format!(
        r#"<div class="scroll"><table><thead>{head}</thead><tbody>{}</tbody></table></div>"#,
        String::from_iter(body)
    )
}

fn muted(text: Option<String>) -> String {
    text.map(|text| format!(r#"<p class="muted">{}</p>"#, html(&text))).unwrap_or_default()
}

impl Map<'_> {
    fn searches(&self) -> impl Iterator<Item = &Search> {
        self.coverage.searches.iter().take(MOST_SEARCHES)
    }

    fn finding(&self, search: &Search, finding: &Finding) -> String {
        let Some(case) = self.header.cases.get(&finding.case) else { return String::new() };
        format!(
            r#"<li><a href="{}">{}: {}</a><br>{}<small>{}: {}</small></li>"#,
            html(&link(&Identity::new(&search.adapter, case, 0))),
            text::name(finding.invariant),
            html(&finding.message),
            html(&case.scenario.title),
            html(&case.file),
            finding.describe(),
        )
    }

    fn search(&self, search: &Search) -> String {
        let tone = match () {
            () if !search.findings.is_empty() => "violation",
            () if search.complete => "pass",
            () => "inconclusive",
        };
        let findings = search.findings.iter().map(|finding| self.finding(search, finding));
        let open = search.schedules.iter().filter(|listed| matches!(listed.result, Fate::Inconclusive | Fate::Untried));
        let open = open.take(MOST_OPEN).map(|listed| {
            let doubt = html(listed.doubt.as_deref().unwrap_or_default());
            format!("<li>{}: {}<small>{doubt}</small></li>", text::name(listed.result), html(&listed.moves.join("; ")))
        });
        let gaps = search.omitted.iter().map(|gap| format!("<li>not tried: {}</li>", html(gap)));
        let items = String::from_iter(findings.chain(gaps).chain(open));
        let mut page =
            format!(r#"<h3>{}</h3><p class="verdict {tone}">{}</p>"#, html(&name(search)), search.describe());
        if !items.is_empty() {
            page += &format!("<ul>{items}</ul>");
        }
        if !search.points.is_empty() {
            let open = if self.coverage.searches.len() == 1 { " open" } else { "" };
            let summary = format!("Map of {}", text::count(search.points.len(), "point"));
            let (map, rest) = (table(&search.points), muted(rest(search.points.len(), MOST_ROWS, "point")));
            page += &format!("<details{open}><summary>{summary}</summary>{map}{rest}</details>");
        }
        page
    }
}

impl Section for Map<'_> {
    fn html(&self) -> String {
        let scope = format!("{} Each schedule counts at the point of its last move.", self.coverage.scope.describe());
        let searches = String::from_iter(self.searches().map(|search| self.search(search)));
        let rest = muted(rest(self.coverage.searches.len(), MOST_SEARCHES, "result"));
        format!("<h2>Coverage</h2>{}{searches}{rest}", muted(Some(scope)))
    }

    fn markdown(&self) -> String {
        let mut page = format!("## Coverage\n\n{}\n\n", markdown(&self.coverage.scope.describe()));
        for search in self.searches() {
            page += &format!("- Search of {}: {}\n", markdown(&name(search)), search.describe());
            for finding in &search.findings {
                let (invariant, message) = (text::name(finding.invariant), markdown(&finding.message));
                page +=
                    &format!("  - `{invariant}`: {message} ({}; {})\n", markdown(&finding.case), finding.describe());
            }
            search.omitted.iter().for_each(|gap| page += &format!("  - not tried: {}\n", markdown(gap)));
        }
        let rest = rest(self.coverage.searches.len(), MOST_SEARCHES, "result");
        page + &rest.map(|rest| format!("\n{rest}\n")).unwrap_or_default()
    }
}
