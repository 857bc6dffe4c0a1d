// SPDX-License-Identifier: GPL-2.0-only
//! What a host or an image has installed, and the state of its kernel. Every path is relative to
//! a [`Root`], so that the same code reads the live system, a mounted image and a test's tree.

pub mod boot;
pub mod distribution;
pub mod dkms;
pub mod gate;
pub mod grub;
pub mod journal;
pub mod kernel;
pub mod owner;
pub mod policy;
mod root;
pub mod toolchain;

pub use root::{Root, replace_file};
