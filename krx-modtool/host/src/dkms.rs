// SPDX-License-Identifier: GPL-2.0-only
//! What DKMS has built. It keeps each module, stripped and signed exactly as it installs it, in
//! /var/lib/dkms/PACKAGE/VERSION/KERNEL/ARCH/module.

use std::path::Path;

use krx_containers::{Budget, Error, module_name, read_module};
use krx_policy::Digest;

use crate::Root;

pub const TREE: &str = "/var/lib/dkms";

#[derive(Clone, Debug)]
pub struct Build {
    pub package: String,
    pub version: String,
    pub kernel: String,
    pub module: String,
    pub path: String,
}

impl Build {
    /// # Errors
    /// If the module cannot be read.
    pub fn digest(&self, root: &Root) -> Result<Digest, Error> {
        let mut file = root.open(&self.path).map_err(|error| Error::Io(error.to_string()))?;
        Ok(Digest::of(&read_module(&mut file, &Budget::default(), &mut || ())?.bytes))
    }

    /// The source files that the compiler plugin cannot reach: assembly and prebuilt objects.
    #[must_use]
    pub fn beyond_the_plugin(&self, root: &Root) -> Vec<String> {
        let source = format!("{TREE}/{}/{}/source", self.package, self.version);
        let is_beyond = |path: &String| is_prebuilt(path) || matches!(extension(path), "S" | "s");
        let files = root.files_below(&source, &[]).0.into_iter().filter(is_beyond);
        files.map(|path| path[source.len() + 1..].to_owned()).collect()
    }
}

fn extension(path: &str) -> &str {
    Path::new(path).extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

#[must_use]
pub fn is_prebuilt(path: &str) -> bool {
    matches!(extension(path), "o" | "a" | "o_binary" | "o_shipped")
}

#[must_use]
pub fn builds(root: &Root) -> Vec<Build> {
    let list = |directory: &str| root.list(directory).unwrap_or_default();
    let mut builds = Vec::new();
    for package in list(TREE) {
        // kernel-RELEASE-ARCH is a link to the installed build, and original_module a backup.
        let is_version = |name: &String| !name.starts_with("kernel-") && name != "original_module";
        for version in list(&format!("{TREE}/{package}")).into_iter().filter(is_version) {
            let base = format!("{TREE}/{package}/{version}");
            for kernel in list(&base).into_iter().filter(|name| name != "source" && name != "build")
            {
                let directory = format!("{base}/{kernel}/x86_64/module");
                builds.extend(list(&directory).iter().filter_map(|file| {
                    Some(Build {
                        package: package.clone(),
                        version: version.clone(),
                        kernel: kernel.clone(),
                        module: module_name(file)?,
                        path: format!("{directory}/{file}"),
                    })
                }));
            }
        }
    }
    builds
}
