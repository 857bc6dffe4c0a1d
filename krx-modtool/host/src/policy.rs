// SPDX-License-Identifier: GPL-2.0-only
//! The policy files of a host, with its DKMS exceptions resolved to hashes.

use std::io::{self, ErrorKind};

use krx_policy::{Digest, Exception, KernelPolicy, MAX_FILE_SIZE, Mistake, Policy, Subject};
use serde::{Deserialize, Serialize};

use crate::{Root, dkms, replace_file};

const DIRECTORY: &str = "/etc/krx";
const MAIN_FILE: &str = "/etc/krx/policy.toml";
const DROP_INS: &str = "/etc/krx/policy.d";
/// In /etc because it is needed before /var is mounted, and in an initramfs.
pub const STORED_HASHES: &str = "/etc/krx/dkms-hashes.json";
const STORED_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct DkmsModule {
    package: String,
    version: String,
    kernel: String,
    module: String,
    sha256: Digest,
}

#[derive(Serialize, Deserialize)]
struct StoredHashes {
    format_version: u32,
    modules: Vec<DkmsModule>,
}

#[derive(Debug, Default)]
pub struct HostPolicy {
    pub policy: Policy,
    pub files: Vec<String>,
    /// What is not a mistake, but may not be what the admin meant.
    pub warnings: Vec<String>,
    dkms: Vec<DkmsModule>,
}

impl HostPolicy {
    /// Reads the main file, then the drop-ins in the order of their names.
    ///
    /// # Errors
    /// The first mistake. A file that exists but cannot be read is one.
    pub fn load(root: &Root) -> Result<Self, Mistake> {
        let mut host = Self::default();
        for (directory, is_policy) in [
            (DIRECTORY, (|path| path == MAIN_FILE) as fn(&str) -> bool),
            (DROP_INS, |path| path.ends_with(".toml")),
        ] {
            let names = root.list(directory).map_err(|error| unreadable(directory, &error))?;
            for name in names.iter().filter(|name| !is_leftover(name)) {
                let path = format!("{directory}/{name}");
                if is_policy(&path) {
                    let content = root.read(&path, MAX_FILE_SIZE as u64 + 1);
                    host.add_file(&path, &content.map_err(|error| unreadable(&path, &error))?)?;
                } else if path != DROP_INS && path != STORED_HASHES {
                    host.warnings.push(format!(
                        "{path} is ignored: the policy is {MAIN_FILE} and {DROP_INS}/*.toml"
                    ));
                }
            }
        }
        host.resolve_dkms(root);
        Ok(host)
    }

    /// # Errors
    /// The file's first mistake.
    pub fn add_file(&mut self, name: &str, content: &[u8]) -> Result<(), Mistake> {
        self.policy.add_file(name, content)?;
        self.files.push(name.to_owned());
        Ok(())
    }

    /// Hashes what DKMS has built, or takes the stored hashes where its tree is not mounted.
    /// A module that cannot be hashed gets no exception.
    pub fn resolve_dkms(&mut self, root: &Root) {
        let exceptions = &self.policy.exceptions;
        if exceptions.iter().all(|exception| matches!(exception.subject, Subject::Hash(_))) {
            return;
        }
        if !root.exists(dkms::TREE) {
            match read_stored(root) {
                Ok(modules) => self.dkms = modules,
                Err(error) => self.warnings.push(format!(
                    "{STORED_HASHES} is ignored: {error}; run 'krx-modtool policy refresh'"
                )),
            }
            return;
        }
        for build in dkms::builds(root) {
            if !exceptions.iter().any(|exception| names(exception, &build.package, &build.version))
            {
                continue;
            }
            match build.digest(root) {
                Ok(sha256) => {
                    let dkms::Build { package, version, kernel, module, .. } = build;
                    self.dkms.push(DkmsModule { package, version, kernel, module, sha256 });
                }
                Err(error) => {
                    self.warnings.push(format!("{} is not excepted: {error}", build.path))
                }
            }
        }
    }

    /// The modules that an exception admits on one release, or on any.
    #[must_use]
    pub fn hashes(&self, exception: &Exception, release: Option<&str>) -> Vec<Digest> {
        if let Subject::Hash(digest) = exception.subject {
            return vec![digest];
        }
        (self.dkms.iter())
            .filter(|built| names(exception, &built.package, &built.version))
            .filter(|built| release.is_none_or(|release| release == built.kernel))
            .map(|built| built.sha256)
            .collect()
    }

    /// The longest exception that names a module, whether or not it has expired.
    #[must_use]
    pub fn exception_for(&self, digest: Digest, release: Option<&str>) -> Option<&Exception> {
        (self.policy.exceptions.iter())
            .filter(|exception| self.hashes(exception, release).contains(&digest))
            .max_by_key(|exception| exception.expires)
    }

    /// # Errors
    /// If there are more hashes than the kernel holds.
    pub fn compile(&self, release: Option<&str>) -> Result<KernelPolicy, Mistake> {
        KernelPolicy::compile(&self.policy, |exception| self.hashes(exception, release))
    }

    /// Stores the hashes of the DKMS exceptions, if they have changed, and returns their number.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn store_dkms(&self, root: &Root) -> io::Result<usize> {
        if read_stored(root).ok().as_ref() != Some(&self.dkms) {
            let stored =
                StoredHashes { format_version: STORED_VERSION, modules: self.dkms.clone() };
            let path = match root.resolve(STORED_HASHES) {
                Ok(path) => path,
                Err(_) => root.resolve(DIRECTORY)?.join(&STORED_HASHES[DIRECTORY.len() + 1..]),
            };
            replace_file(
                &path,
                format!("{}\n", serde_json::to_string_pretty(&stored)?).as_bytes(),
            )?;
        }
        Ok(self.dkms.len())
    }
}

fn names(exception: &Exception, built_package: &str, built_version: &str) -> bool {
    matches!(&exception.subject, Subject::Dkms { package, version }
        if package == built_package && version.as_ref().is_none_or(|wanted| wanted == built_version))
}

fn read_stored(root: &Root) -> io::Result<Vec<DkmsModule>> {
    const LIMIT: u64 = 16 << 20;
    let stored: StoredHashes = match root.read(STORED_HASHES, LIMIT) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        content => serde_json::from_slice(&content?)?,
    };
    if stored.format_version != STORED_VERSION {
        return Err(io::Error::other(format!("version {} is unknown", stored.format_version)));
    }
    Ok(stored.modules)
}

/// What editors and package managers leave behind.
fn is_leftover(name: &str) -> bool {
    name.starts_with(['.', '#'])
        || name.contains(".dpkg-")
        || ["~", ".bak", ".tmp", ".rpmnew", ".rpmsave"].iter().any(|suffix| name.ends_with(suffix))
}

#[must_use]
pub fn unreadable(path: &str, error: &io::Error) -> Mistake {
    Mistake::in_file(path, format!("cannot be read: {error}"))
}
