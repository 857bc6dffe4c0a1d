// SPDX-License-Identifier: GPL-2.0-only
//! Which kernel the next boot will start.

use std::cmp::Reverse;

use serde::Serialize;

use crate::{Root, grub, kernel};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NextBoot {
    pub release: String,
    pub krx: bool,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Grub,
    /// A guess, for want of a readable GRUB configuration: boot loaders prefer the newest kernel.
    Newest,
}

/// `None` if no kernel is installed, or if GRUB's default entry does not start Linux.
#[must_use]
pub fn next(root: &Root) -> Option<NextBoot> {
    let configured = ["/boot/grub", "/boot/grub2"].into_iter().find_map(|directory| {
        let config = root.text(format!("{directory}/grub.cfg"))?;
        let environment = root.text(format!("{directory}/grubenv")).unwrap_or_default();
        Some(grub::default_image(&config, &environment, &loader_entries(root)))
    });
    let (release, source) = match configured {
        Some(image) => (release_of(root, &image?)?, Source::Grub),
        None => (newest_bootable(root)?, Source::Newest),
    };
    Some(NextBoot { krx: kernel::is_krx(&release), release, source })
}

fn release_of(root: &Root, image: &str) -> Option<String> {
    let named = |path: &str| Some(path.rsplit('/').next()?.strip_prefix("vmlinuz-")?.to_owned());
    // /vmlinuz is a link to the real image, and GRUB's paths may start at a /boot partition.
    let linked = |prefix: &str| named(root.resolve(format!("{prefix}{image}")).ok()?.to_str()?);
    named(image).or_else(|| linked("")).or_else(|| linked("/boot"))
}

fn newest_bootable(root: &Root) -> Option<String> {
    kernel::installed(root).into_iter().rfind(|release| kernel::has_image(root, release))
}

/// The entries of the Boot Loader Specification, newest first, as Fedora's GRUB lists them.
fn loader_entries(root: &Root) -> Vec<grub::Entry> {
    const DIRECTORY: &str = "/boot/loader/entries";
    let read = |name: &String| {
        let id = name.strip_suffix(".conf")?.to_owned();
        let text = root.text(format!("{DIRECTORY}/{name}"))?;
        let value = |key: &str| {
            let mut pairs = text.lines().filter_map(|line| line.split_once(char::is_whitespace));
            Some(pairs.find(|pair| pair.0 == key)?.1.trim().to_owned())
        };
        let names = [Some(id), value("title")].into_iter().flatten().collect();
        Some(grub::Entry { names, image: value("linux"), parent: None })
    };
    let mut entries: Vec<_> =
        root.list(DIRECTORY).unwrap_or_default().iter().filter_map(read).collect();
    entries.sort_by_cached_key(|entry| Reverse(kernel::version_key(&entry.names[0])));
    entries
}
