// SPDX-License-Identifier: GPL-2.0-only
//! Whether drivers can be built for a kernel. GCC refuses a plugin that was built for another
//! build of itself, even of the same version, so the only sure test is to load it.

use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde::Serialize;

use crate::{Root, kernel};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Match,
    Mismatch,
    NoHeaders,
    NoPlugin,
    NoCompiler,
    /// An image's programs are never run.
    Untested,
}

#[derive(Clone, Debug, Serialize)]
pub struct Toolchain {
    pub release: String,
    pub state: State,
    /// The compiler that built the kernel, and the one that is installed now.
    pub built_with: Option<String>,
    pub installed: Option<String>,
    /// What the compiler said when it refused the plugin.
    pub error: Option<String>,
}

/// Runs the compiler only if `may_run`.
#[must_use]
pub fn inspect(root: &Root, release: &str, may_run: bool) -> Toolchain {
    let headers = format!("{}/build", kernel::directory(root, release));
    let built_with = root.text(format!("{headers}/.config")).and_then(|config| {
        let value = config.lines().find_map(|line| line.strip_prefix("CONFIG_CC_VERSION_TEXT="))?;
        Some(value.trim_matches('"').to_owned())
    });
    let mut toolchain = Toolchain {
        release: release.to_owned(),
        state: State::Untested,
        built_with,
        installed: None,
        error: None,
    };
    // The version text starts with the compiler's name. DKMS picks its compiler the same way.
    let compiler =
        toolchain.built_with.as_ref().and_then(|text| Some(text.split(' ').next()?.to_owned()));
    toolchain.state =
        match (compiler, root.resolve(format!("{headers}/scripts/gcc-plugins/krx.so"))) {
            (None, _) => State::NoHeaders,
            (_, Err(_)) => State::NoPlugin,
            (Some(compiler), Ok(plugin)) if may_run => {
                load_plugin(&compiler, &plugin, &mut toolchain)
            }
            _ => State::Untested,
        };
    toolchain
}

fn load_plugin(compiler: &str, plugin: &Path, toolchain: &mut Toolchain) -> State {
    let run = |arguments: &[&str]| -> Option<Output> {
        Command::new(compiler).args(arguments).env("LC_ALL", "C").stdin(Stdio::null()).output().ok()
    };
    let first_line =
        |bytes: &[u8]| String::from_utf8_lossy(bytes).lines().next().map(str::to_owned);
    toolchain.installed = run(&["--version"]).and_then(|output| first_line(&output.stdout));
    let plugin = format!("-fplugin={}", plugin.display());
    match run(&[
        &plugin,
        "-fno-pie",
        "-mcmodel=kernel",
        "-mno-red-zone",
        "-fsyntax-only",
        "-xc",
        "-",
    ]) {
        None => State::NoCompiler,
        Some(output) if output.status.success() => State::Match,
        Some(output) => {
            toolchain.error = first_line(&output.stderr);
            State::Mismatch
        }
    }
}
