// SPDX-License-Identifier: GPL-2.0-only
//! Whether the distribution has moved on to a newer kernel than the one that ours was built from.

use std::io::{BufRead, BufReader, Read};

use serde::Serialize;

use crate::{Root, kernel};

const APT_LISTS: &str = "/var/lib/apt/lists";
/// Debian's largest list has 60 MiB.
const MAX_LIST: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NewerKernel {
    /// Versions of Linux, such as 6.12.122.
    pub ours: String,
    pub distribution: String,
}

/// Compares the release `ours` with the stock kernels that are installed, and with those of its
/// stable series that apt offers. A later series in backports is no sign of a missed fix.
#[must_use]
pub fn newer_kernel(root: &Root, ours: &str) -> Option<NewerKernel> {
    let ours = linux_version(ours)?;
    let installed =
        kernel::installed(root).into_iter().filter(|release| kernel::has_image(root, release));
    let newest = (installed.chain(offered(root, ours)))
        .filter(|release| !kernel::is_krx(release))
        .filter_map(|release| linux_version(&release))
        .max()?;
    let text = |[major, minor, stable]: [u32; 3]| format!("{major}.{minor}.{stable}");
    (newest > ours).then(|| NewerKernel { ours: text(ours), distribution: text(newest) })
}

fn linux_version(release: &str) -> Option<[u32; 3]> {
    let digits = release.split(|next: char| next != '.' && !next.is_ascii_digit()).next()?;
    let mut numbers = digits.split('.').map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

/// Reads the lists itself, because apt would follow an image's links out of it.
fn offered(root: &Root, [major, minor, _]: [u32; 3]) -> Vec<String> {
    const IMAGE: &str = "Package: linux-image-";
    let wanted = format!("{IMAGE}{major}.{minor}.");
    (root.list(APT_LISTS).unwrap_or_default().iter())
        .filter(|name| name.ends_with("_Packages"))
        .filter_map(|name| root.open(format!("{APT_LISTS}/{name}")).ok())
        .flat_map(|list| BufReader::new(list.take(MAX_LIST)).split(b'\n').map_while(Result::ok))
        .filter(|line| line.starts_with(wanted.as_bytes()))
        .map(|line| String::from_utf8_lossy(&line[IMAGE.len()..]).into_owned())
        .collect()
}
