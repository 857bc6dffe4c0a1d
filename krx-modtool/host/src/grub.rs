// SPDX-License-Identifier: GPL-2.0-only
//! The default entry of a grub.cfg as grub-mkconfig writes it. The script is read, not run.

/// A menu entry or a submenu.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its title and its identifier: either can select it.
    pub names: Vec<String>,
    pub image: Option<String>,
    /// The index of its submenu.
    pub parent: Option<usize>,
}

struct Menu {
    entries: Vec<Entry>,
    default: String,
    /// What /etc/grub.d/11_krx boots unless the admin has chosen an entry.
    krx_default: Option<String>,
}

/// The path of the kernel image that GRUB starts when nobody touches the menu.
#[must_use]
pub fn default_image(config: &str, environment: &str, loader_entries: &[Entry]) -> Option<String> {
    let Menu { entries, default, krx_default } = read_menu(config, loader_entries);
    let variable = |name: &str| {
        let mut values =
            environment.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        values.find(|value| !value.is_empty())
    };
    let default =
        if default.contains("saved_entry") { variable("saved_entry") } else { Some(&*default) };
    let is_chosen =
        |entry: &&str| !matches!(*entry, "" | "0") && !entry.starts_with("gnulinux-simple-");
    let default = default.filter(is_chosen).or(krx_default.as_deref()).or(default);
    // grub-reboot's choice comes first. GRUB falls back to the first entry of a menu.
    let mut path = variable("next_entry").or(default).unwrap_or_default().split('>');

    let mut chosen = None;
    loop {
        let menu: Vec<usize> =
            (0..entries.len()).filter(|&at| entries[at].parent == chosen).collect();
        let Some(first) = menu.first() else {
            return entries[chosen?].image.clone();
        };
        let wanted = path.next().unwrap_or_default();
        let by_name =
            || menu.iter().find(|&&at| entries[at].names.iter().any(|name| name == wanted));
        let by_number = wanted.parse().ok().and_then(|number: usize| menu.get(number));
        chosen = Some(*by_number.or_else(by_name).unwrap_or(first));
    }
}

fn read_menu(config: &str, mut loader_entries: &[Entry]) -> Menu {
    const MAX_DEPTH: usize = 16;
    let mut entries: Vec<Entry> = Vec::new();
    let mut default = String::new();
    let mut krx_default = None;
    // For each open brace, the entry that it belongs to. A function's has none.
    let mut blocks: Vec<Option<usize>> = Vec::new();
    // For each open `if`, whether we are in its `else`. Another branch sets the default only for
    // a special boot, such as one after a failure.
    let mut conditions: Vec<bool> = Vec::new();
    for line in config.lines() {
        let words = split_words(line);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let parent = blocks.last().copied().flatten();
        match words[..] {
            [.., "{"] if blocks.len() == MAX_DEPTH => break,
            ["menuentry" | "submenu", title, .., "{"] => {
                let is_id =
                    |pair: &&[&str]| pair[0] == "--id" || pair[0].contains("menuentry_id_option");
                let id = words.windows(2).find(is_id).map(|pair| pair[1]);
                let names = [Some(title), id].into_iter().flatten().map(str::to_owned).collect();
                blocks.push(Some(entries.len()));
                entries.push(Entry { names, image: None, parent });
            }
            [.., "{"] => blocks.push(None),
            ["}"] => drop(blocks.pop()),
            ["if", .., last] if last != "fi" && conditions.len() < MAX_DEPTH => {
                conditions.push(false)
            }
            ["else"] => conditions.last_mut().into_iter().for_each(|in_else| *in_else = true),
            ["fi"] => drop(conditions.pop()),
            ["blscfg", ..] => entries.extend_from_slice(std::mem::take(&mut loader_entries)),
            ["linux" | "linux16" | "linuxefi", image, ..] => {
                if let Some(entry) = parent {
                    entries[entry].image = Some(image.to_owned());
                }
            }
            ["set", setting] if blocks.is_empty() && !conditions.contains(&false) => {
                if let Some(value) = setting.strip_prefix("default=") {
                    value.clone_into(&mut default);
                } else if let Some(value) = setting.strip_prefix("krx_default=") {
                    krx_default = Some(value.to_owned());
                }
            }
            _ => {}
        }
    }
    Menu { entries, default, krx_default }
}

/// Splits a line as the shell does, without expanding anything.
fn split_words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, '#') if word.is_none() => break,
            (None, ' ' | '\t') => words.extend(word.take()),
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None | Some('"'), '\\') => word.get_or_insert_default().extend(characters.next()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    words
}
