// SPDX-License-Identifier: GPL-2.0-only
//! Installed kernels and their files.

use std::collections::HashSet;
use std::io;

use krx_containers::module_name;

use crate::Root;

/// Whether a release name, such as `6.12.122+krx1-amd64`, is that of a kR^X kernel.
#[must_use]
pub fn is_krx(release: &str) -> bool {
    release.split("+krx").skip(1).any(|rest| rest.starts_with(|next: char| next.is_ascii_digit()))
}

/// Sorts release names with their numbers by value, so that 6.12 follows 6.9.
#[must_use]
pub fn version_key(release: &str) -> Vec<(usize, Vec<u8>)> {
    (release.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()))
        .map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec()))
        .collect()
}

/// The release that runs. An image has none.
#[must_use]
pub fn running(root: &Root) -> Option<String> {
    root.first_line("/proc/sys/kernel/osrelease")
}

fn modules_parent(root: &Root) -> &'static str {
    if root.exists("/lib/modules") { "/lib/modules" } else { "/usr/lib/modules" }
}

#[must_use]
pub fn directory(root: &Root, release: &str) -> String {
    format!("{}/{release}", modules_parent(root))
}

/// The releases that have a module directory, oldest first.
#[must_use]
pub fn installed(root: &Root) -> Vec<String> {
    let mut releases = root.list(modules_parent(root)).unwrap_or_default();
    releases.sort_by_cached_key(|release| version_key(release));
    releases
}

/// A removed kernel may leave its module directory behind.
#[must_use]
pub fn has_image(root: &Root, release: &str) -> bool {
    root.exists(format!("/boot/vmlinuz-{release}"))
        || root.exists(format!("{}/vmlinuz", directory(root, release)))
}

/// The module files of a release, and the directories that could not be read.
#[must_use]
pub fn module_files(root: &Root, release: &str) -> (Vec<String>, Vec<(String, io::Error)>) {
    let (mut files, faults) = root.files_below(&directory(root, release), &["build", "source"]);
    files.retain(|path| module_name(path).is_some());
    (files, faults)
}

/// Debian's name for it, then Fedora's.
#[must_use]
pub fn initramfs(root: &Root, release: &str) -> Option<String> {
    [format!("/boot/initrd.img-{release}"), format!("/boot/initramfs-{release}.img")]
        .into_iter()
        .find(|path| root.exists(path))
}

/// A release's configuration, from where Debian, Fedora or the headers keep it.
#[must_use]
pub fn config(root: &Root, release: &str) -> Option<String> {
    let modules = directory(root, release);
    [
        format!("/boot/config-{release}"),
        format!("{modules}/config"),
        format!("{modules}/build/.config"),
    ]
    .iter()
    .find_map(|path| root.text(path))
}

/// The modules that were built with the kernel itself. A directory's name does not tell, because
/// some vendors' installers write below kernel/ too.
pub struct InTree {
    prefix: String,
    paths: HashSet<String>,
}

impl InTree {
    #[must_use]
    pub fn read(root: &Root, release: &str) -> Self {
        let order = root.text(format!("{}/modules.order", directory(root, release)));
        let paths = order.iter().flat_map(|text| text.lines()).map(str::to_owned).collect();
        Self { prefix: format!("/{release}/"), paths }
    }

    /// `path` may be on disk or inside an initramfs, and may be compressed.
    #[must_use]
    pub fn contains(&self, path: &str) -> bool {
        let stem = path.split_once(&self.prefix).and_then(|(_, rest)| rest.rsplit_once(".ko"));
        stem.is_some_and(|(stem, _)| self.paths.contains(&format!("{stem}.ko")))
    }
}

/// The names of the kernel's global functions, as far as an unprivileged user can learn them.
#[must_use]
pub fn functions(root: &Root, release: &str) -> HashSet<String> {
    let is_running = running(root).is_some_and(|running| running == release);
    let table = (is_running.then(|| root.text("/proc/kallsyms")).flatten())
        .or_else(|| root.text(format!("/boot/System.map-{release}")))
        .unwrap_or_default();
    let function = |line: &str| {
        let mut fields = line.split_whitespace().skip(1);
        (fields.next()? == "T").then_some(fields.next()?.to_owned())
    };
    table.lines().filter_map(function).collect()
}
