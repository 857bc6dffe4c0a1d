// SPDX-License-Identifier: GPL-2.0-only
//! File access below a root directory.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process;

/// The kernel's own limit on symbolic links in one path.
const MAX_LINKS: usize = 40;
/// The largest text file that is read. /proc/kallsyms reaches 20 MiB.
const MAX_TEXT: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct Root(PathBuf);

impl Root {
    /// # Errors
    /// If `directory` is not a directory.
    pub fn new(directory: &Path) -> io::Result<Self> {
        let directory = directory.canonicalize()?;
        if directory.is_dir() { Ok(Self(directory)) } else { Err(ErrorKind::NotADirectory.into()) }
    }

    /// Whether this is the system that we run on.
    #[must_use]
    pub fn is_live(&self) -> bool {
        self.0 == Path::new("/")
    }

    /// Where `path` really is. Links are followed as they would be after a chroot, so an image's
    /// absolute link never leads to a file of the host.
    ///
    /// # Errors
    /// If the path does not exist or its links form a loop.
    pub fn resolve(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let mut pending = reversed(path.as_ref());
        let mut resolved = self.0.clone();
        let mut links = 0;
        while let Some(part) = pending.pop() {
            match part.to_str() {
                Some("/") => resolved.clone_from(&self.0),
                Some("..") if resolved != self.0 => drop(resolved.pop()),
                Some("." | "..") => {}
                _ if !resolved.join(&part).symlink_metadata()?.is_symlink() => resolved.push(part),
                _ if links == MAX_LINKS => {
                    return Err(io::Error::other("too many levels of links"));
                }
                _ => {
                    links += 1;
                    pending.extend(reversed(&resolved.join(part).read_link()?));
                }
            }
        }
        Ok(resolved)
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.resolve(path).is_ok()
    }

    /// # Errors
    /// Also if `path` is not a regular file: a pipe or a device could block for ever.
    pub fn open(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let path = self.resolve(path)?;
        if path.is_file() { File::open(path) } else { Err(io::Error::other("not a regular file")) }
    }

    /// Reads at most `limit` bytes.
    ///
    /// # Errors
    /// As for [`Root::open`].
    pub fn read(&self, path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path)?.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The text of a file that need not exist or be readable.
    pub fn text(&self, path: impl AsRef<Path>) -> Option<String> {
        Some(String::from_utf8_lossy(&self.read(path, MAX_TEXT).ok()?).into_owned())
    }

    pub fn first_line(&self, path: impl AsRef<Path>) -> Option<String> {
        Some(self.text(path)?.lines().next()?.trim().to_owned()).filter(|line| !line.is_empty())
    }

    /// The names in a directory, sorted. A directory that does not exist is empty.
    ///
    /// # Errors
    /// If it exists and cannot be read.
    pub fn list(&self, directory: impl AsRef<Path>) -> io::Result<Vec<String>> {
        let entries = match self.resolve(directory).and_then(fs::read_dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            other => other?,
        };
        let mut names = entries
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect::<io::Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    /// Every file below `directory`, sorted, and the directories that could not be read. Links to
    /// directories are followed, as depmod does; those whose name is in `skip` are left out.
    #[must_use]
    pub fn files_below(
        &self,
        directory: &str,
        skip: &[&str],
    ) -> (Vec<String>, Vec<(String, io::Error)>) {
        let (mut files, mut faults) = (Vec::new(), Vec::new());
        let mut seen = std::collections::HashSet::new();
        let mut pending = vec![directory.to_owned()];
        while let Some(path) = pending.pop() {
            match self.resolve(&path).ok().filter(|real| real.is_dir()) {
                None => files.push(path),
                Some(real) if !seen.insert(real.clone()) => {}
                Some(_) => match self.list(&path) {
                    Ok(names) => pending.extend(
                        (names.iter().rev())
                            .filter(|name| !skip.contains(&name.as_str()))
                            .map(|name| format!("{path}/{name}")),
                    ),
                    Err(error) => faults.push((path, error)),
                },
            }
        }
        (files, faults)
    }

    /// The name by which a fleet knows this host or image.
    #[must_use]
    pub fn host_name(&self) -> String {
        let name = self.first_line("/proc/sys/kernel/hostname");
        name.or_else(|| self.first_line("/etc/hostname"))
            .unwrap_or_else(|| self.0.display().to_string())
    }
}

/// Replaces a file in one step, so that neither a reader nor a crash sees half of it. The result
/// is readable by all. A link is followed, and a device or pipe is simply written to.
///
/// # Errors
/// If the file cannot be written. The old one then stays.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    if path.metadata().is_ok_and(|old| !old.is_file()) {
        return fs::write(path, content);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut temporary = path.clone().into_os_string();
    temporary.push(format!(".{}.tmp", process::id()));
    let mut file = File::create_new(&temporary)?;
    file.write_all(content)
        .and_then(|()| file.set_permissions(Permissions::from_mode(0o644)))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&temporary, path))
        .inspect_err(|_| drop(fs::remove_file(&temporary)))
}
