// SPDX-License-Identifier: GPL-2.0-only
//! The fleet as one page that needs no other file. It is complete without its script.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::{Fleet, Host, Module};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// A module on more hosts than this gets a list that folds.
const HOSTS_IN_LINE: usize = 3;

impl Fleet {
    #[must_use]
    pub fn to_html(&self) -> String {
        let headline = escape(&self.headline());
        let unreadable = self
            .unreadable
            .iter()
            .map(|file| row(true, &[escape(&file.path), escape(&file.error)]));
        let tables = [
            table("unreadable", "Files that could not be read", &["File", "Why"], unreadable),
            table(
                "modules",
                "Modules that do not pass",
                &["Module", "Verdict", "Rules", "Package", "Hosts", "Where"],
                self.modules.iter().map(module_row),
            ),
            table(
                "hosts",
                "Hosts",
                &[
                    "Host",
                    "State",
                    "Kernel",
                    "Mode",
                    "Violations",
                    "Refused",
                    "Excepted",
                    "Audited",
                    "Concerns",
                ],
                self.hosts.iter().map(host_row),
            ),
        ]
        .concat();
        format!(
            r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>kR^X fleet: {headline}</title>
<style>{STYLE}</style>
</head>
<body>
<h1>kR^X fleet</h1>
<p id="headline">{headline}</p>
<p id="controls" hidden>
<label>Filter <input id="filter" type="search" placeholder="host, module, kernel or rule"></label>
<label><input id="attention" type="checkbox"> Only what needs attention</label>
<output id="shown"></output>
</p>
{tables}<script>{SCRIPT}</script>
</body>
</html>
"#
        )
    }
}

fn host_row(host: &Host) -> String {
    let state = escape(&host.state);
    let concerns: Vec<_> = host.concerns.iter().map(|concern| escape(concern)).collect();
    let cells = [
        escape(&host.host),
        format!(r#"<span data-state="{state}">{state}</span>"#),
        escape(&host.kernel),
        escape(host.mode.as_deref().unwrap_or_default()),
        host.violations.map(|count| count.to_string()).unwrap_or_default(),
        list(&host.refused),
        list(&host.excepted),
        format!("<time>{}</time>", host.audited),
        concerns.join("<br>\n"),
    ];
    row(host.needs_attention(), &cells)
}

fn module_row(module: &Module) -> String {
    let mut hosts = list(&module.hosts);
    if module.hosts.len() > HOSTS_IN_LINE {
        hosts = format!("<details><summary>Show hosts</summary> {hosts}</details>");
    }
    let (name, verdict, count) =
        (escape(&module.name), escape(&module.verdict), module.hosts.len());
    row(
        true,
        &[name, verdict, list(&module.rules), list(&module.packages), count.to_string(), hosts],
    )
}

fn table(id: &str, title: &str, columns: &[&str], rows: impl Iterator<Item = String>) -> String {
    let rows: String = rows.collect();
    if rows.is_empty() {
        return rows;
    }
    let head = columns.join(r#"</button></th><th scope="col"><button>"#);
    format!(
        "<h2>{title}</h2>\n<table id=\"{id}\">\n\
         <thead><tr><th scope=\"col\"><button>{head}</button></th></tr></thead>\n\
         <tbody>\n{rows}</tbody>\n</table>\n"
    )
}

/// `cells` are markup.
fn row(attention: bool, cells: &[String]) -> String {
    let class = if attention { r#" class="attention""# } else { "" };
    format!("<tr{class}><td>{}</td></tr>\n", cells.join("</td> <td>"))
}

fn list(items: &BTreeSet<String>) -> String {
    items.iter().map(|item| escape(item)).collect::<Vec<_>>().join(", ")
}

fn escape(text: &str) -> String {
    let mut markup = String::with_capacity(text.len());
    for character in krx_text::printable(text).chars() {
        match character {
            '&' | '<' | '>' | '"' | '\'' => drop(write!(markup, "&#{};", u32::from(character))),
            _ => markup.push(character),
        }
    }
    markup
}
