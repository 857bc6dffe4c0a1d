// SPDX-License-Identifier: GPL-2.0-only
//! A file's scheme for return addresses, and held against a kernel's.

use std::fmt;

use krx_host::{Root, kernel};
use krx_verifier::{Returns, Scheme};
use serde::{Serialize, Serializer};

use crate::required::Shortfall;
use crate::rules::WRONG_RETURN_SCHEME;

#[derive(Serialize)]
pub struct Summary {
    scheme: &'static str,
    suits_any_scheme: bool,
    hiding_functions: usize,
    plain_functions: usize,
}

impl Summary {
    pub fn of(returns: Returns) -> Self {
        let Returns { scheme, suits_any_scheme, hiding_functions, plain_functions } = returns;
        Self { scheme: scheme.name(), suits_any_scheme, hiding_functions, plain_functions }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scheme, suits_any_scheme, hiding_functions, plain_functions } = self;
        let any = if *suits_any_scheme { " and suits any" } else { "" };
        write!(f, "scheme: {scheme}{any}, hiding: {hiding_functions}, plain: {plain_functions}")
    }
}

pub fn mismatch(returns: Returns, wanted: Scheme) -> Option<Shortfall> {
    (!returns.suit(wanted)).then(|| Shortfall {
        rule: WRONG_RETURN_SCHEME,
        cause: format!(
            "built with retaddr={}, and the kernel needs retaddr={wanted}; rebuild it against this \
             kernel's headers",
            returns.scheme
        ),
        detail: "the kernel has another scheme for return addresses",
    })
}

/// The scheme of a kR^X kernel, if its configuration is installed.
pub fn of_kernel(root: &Root, release: &str) -> Option<Scheme> {
    let config = kernel::config(root, release)?;
    let named = config.lines().find_map(|line| match line {
        "CONFIG_KRX_RETURNS_XOR=y" => Some(Scheme::Xor),
        "CONFIG_KRX_RETURNS_DECOY=y" => Some(Scheme::Decoy),
        _ => None,
    });
    Some(named.unwrap_or(Scheme::Off))
}

pub fn by_name<S: Serializer>(scheme: &Option<Scheme>, serializer: S) -> Result<S::Ok, S::Error> {
    scheme.map(Scheme::name).serialize(serializer)
}
