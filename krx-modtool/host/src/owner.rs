// SPDX-License-Identifier: GPL-2.0-only
//! Who installed a module, and so who can fix it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fmt;
use std::process::{Command, Stdio};

use krx_containers::module_name;
use krx_policy::Digest;
use serde::Serialize;

use crate::{Root, dkms};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Owner {
    /// dkms, dpkg or rpm.
    pub manager: &'static str,
    pub package: String,
    /// For DKMS, the source files that a rebuild with the plugin will not instrument.
    #[serde(skip)]
    pub beyond_the_plugin: Vec<String>,
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.package, self.manager)
    }
}

/// Reads each package database once, and only when asked.
pub struct Owners<'a> {
    root: &'a Root,
    builds: OnceCell<Vec<dkms::Build>>,
    dpkg: OnceCell<HashMap<String, String>>,
}

impl<'a> Owners<'a> {
    #[must_use]
    pub fn new(root: &'a Root) -> Self {
        Self { root, builds: OnceCell::new(), dpkg: OnceCell::new() }
    }

    /// `path` is where the module is installed, as seen from the root.
    pub fn find(&self, path: &str, digest: Option<Digest>) -> Option<Owner> {
        digest
            .and_then(|digest| self.dkms(path, digest))
            .or_else(|| self.dpkg(path))
            .or_else(|| self.rpm(path))
    }

    /// By content: a file of the same name may have come from anywhere.
    fn dkms(&self, path: &str, digest: Digest) -> Option<Owner> {
        let name = module_name(path)?;
        let builds = self.builds.get_or_init(|| dkms::builds(self.root));
        let build = builds
            .iter()
            .find(|build| build.module == name && build.digest(self.root) == Ok(digest))?;
        Some(Owner {
            manager: "dkms",
            package: format!("{}/{}", build.package, build.version),
            beyond_the_plugin: build.beyond_the_plugin(self.root),
        })
    }

    fn dpkg(&self, path: &str) -> Option<Owner> {
        let package =
            self.dpkg.get_or_init(|| dpkg_modules(self.root)).get(without_usr(path))?.clone();
        Some(Owner { manager: "dpkg", package, beyond_the_plugin: Vec::new() })
    }

    /// Only rpm itself can read its database. Unlike --root, --dbpath needs no privilege.
    fn rpm(&self, path: &str) -> Option<Owner> {
        let database = ["/usr/lib/sysimage/rpm", "/var/lib/rpm"]
            .into_iter()
            .find(|directory| self.root.list(directory).is_ok_and(|names| !names.is_empty()))?;
        let database = self.root.resolve(database).ok()?;
        let query = |prefix: &str| {
            let output = Command::new("rpm")
                .args(["--query", "--queryformat", "%{NAME}\n", "--dbpath"])
                .arg(&database)
                .args(["--file", "--", &format!("{prefix}{}", without_usr(path))])
                .stdin(Stdio::null())
                .output()
                .ok()
                .filter(|output| output.status.success())?;
            Some(String::from_utf8_lossy(&output.stdout).lines().next()?.to_owned())
        };
        let package = query("").or_else(|| query("/usr"))?;
        Some(Owner { manager: "rpm", package, beyond_the_plugin: Vec::new() })
    }
}

/// /lib and /usr/lib are one directory, and packages use either name.
fn without_usr(path: &str) -> &str {
    path.strip_prefix("/usr").filter(|rest| rest.starts_with("/lib/")).unwrap_or(path)
}

fn dpkg_modules(root: &Root) -> HashMap<String, String> {
    const INFO: &str = "/var/lib/dpkg/info";
    let mut owners = HashMap::new();
    for file in root.list(INFO).unwrap_or_default() {
        let Some(package) = file.strip_suffix(".list").and_then(|name| name.split(':').next())
        else {
            continue;
        };
        let paths = root.text(format!("{INFO}/{file}")).unwrap_or_default();
        for path in paths.lines().filter(|path| module_name(path).is_some()) {
            owners.insert(without_usr(path).to_owned(), package.to_owned());
        }
    }
    owners
}
