// SPDX-License-Identifier: GPL-2.0-only
//! Finds kernel modules as they are shipped: signed, compressed, or inside an initramfs, a .deb
//! or an .rpm. Formats are known by content, never by a file's name.
//!
//! Everything is streamed and nothing recurses. The deepest nesting is a compressed module inside
//! a compressed archive, so memory is bounded by one module and two decompressors.

mod budget;
mod codec;
mod cpio;
mod deb;
mod declared;
mod error;
mod module;
mod peek;
mod rpm;
mod signature;

use std::io::Read;

pub use budget::{BOMB_GRACE, BOMB_RATIO, Budget};
pub use codec::{Codec, MAX_WINDOW};
pub use declared::Outline;
pub use error::Error;
pub use module::{LARGE_MODULE, MAX_MODULE_SIZE, Module, module_name, read_module};

use budget::Counted;
use codec::Decompressor;
use peek::{Exactly, Peek};

/// The most modules in one archive. Debian's largest kernel has about 4,200.
pub const MAX_MODULES: usize = 20_000;
/// The longest path inside an archive: the kernel's `PATH_MAX`.
pub const MAX_PATH: usize = 4096;

/// What [`walk`] found. [`read_module`] turns the stream into a module.
pub struct Entry<'a> {
    /// The path inside the archive, or `None` if the file itself is the module.
    pub member: Option<String>,
    pub content: &'a mut dyn Read,
    pub budget: &'a Budget,
}

/// Calls `visit` for each module in `file`, in order. An archive may hold none. With an
/// `outline`, a file that is cut off or too large may be refused before any visit.
///
/// # Errors
/// If the file is in no known format, is damaged or is past a limit. The entries that came before
/// the fault have been visited.
pub fn walk(
    file: &mut dyn Read,
    outline: Option<&Outline>,
    visit: &mut dyn FnMut(Entry<'_>),
) -> Result<(), Error> {
    let budget = Budget::default();
    let mut counted = Counted::new(file, &budget);
    let mut source = Peek::new(&mut counted);
    let mut visitor = Visitor { visit, budget: &budget, outline, modules: 0 };

    let head = source.peek(declared::HEAD_SIZE)?;
    if head.starts_with(deb::MAGIC) {
        deb::walk(&mut source, &mut visitor)
    } else if head.starts_with(rpm::MAGIC) {
        rpm::walk(&mut source, &mut visitor)
    } else if cpio::starts(head) {
        walk_initramfs(&mut source, &mut visitor)
    } else if let Some(codec) = Codec::detect(head)? {
        let as_module = declared::screen_head(head);
        let mut decompressor = Decompressor::new(codec, &mut source, &budget)?;
        let mut plain = Peek::new(&mut decompressor);
        if cpio::starts(plain.peek(8)?) {
            walk_cpio_run(&mut plain, &mut visitor)?;
            walk_initramfs(&mut source, &mut visitor)
        } else {
            as_module?;
            visitor.whole_file(&mut plain, Some(codec))?;
            // A caller that gave up on the module has its own reason.
            if plain.peek(1)?.is_empty() { source.expect_end() } else { Ok(()) }
        }
    } else {
        visitor.whole_file(&mut source, None)
    }
}

/// An initramfs is any sequence of zero bytes, cpio archives and compressed cpio archives.
fn walk_initramfs(source: &mut Peek<'_>, visitor: &mut Visitor<'_>) -> Result<(), Error> {
    while source.skip_zeros()? {
        match Codec::detect(source.peek(8)?)? {
            Some(codec) => {
                let mut decompressor = Decompressor::new(codec, source, visitor.budget)?;
                walk_cpio_run(&mut Peek::new(&mut decompressor), visitor)?;
            }
            None => cpio::walk(source, visitor)?,
        }
    }
    Ok(())
}

/// Walks cpio archives up to the end of the stream, which also checks the stream's checksum.
fn walk_cpio_run(source: &mut Peek<'_>, visitor: &mut Visitor<'_>) -> Result<(), Error> {
    while source.skip_zeros()? {
        cpio::walk(source, visitor)?;
    }
    Ok(())
}

/// Picks the modules out of an archive's files and hands them to the caller.
struct Visitor<'a> {
    visit: &'a mut dyn FnMut(Entry<'_>),
    budget: &'a Budget,
    outline: Option<&'a Outline>,
    modules: usize,
}

impl Visitor<'_> {
    /// Fails if the file is known to end before this offset.
    fn expect_length(&self, length: u64) -> Result<(), Error> {
        match self.outline {
            Some(outline) if outline.length < length => Err(Error::CutOff),
            _ => Ok(()),
        }
    }

    fn whole_file(&mut self, content: &mut Peek<'_>, codec: Option<Codec>) -> Result<(), Error> {
        module::expect_elf(content)?;
        self.outline.map_or(Ok(()), |outline| outline.screen_module(codec))?;
        (self.visit)(Entry { member: None, content, budget: self.budget });
        Ok(())
    }

    /// Archives hold programs and libraries too, so members are chosen by name, as depmod does.
    fn member(&mut self, path: &[u8], content: &mut Exactly<'_>) -> Result<(), Error> {
        let path = String::from_utf8_lossy(path);
        if module_name(&path).is_none() {
            return Ok(());
        }
        self.modules += 1;
        if self.modules > MAX_MODULES {
            return Err(Error::TooManyModules);
        }
        let path = path.trim_start_matches("./").trim_start_matches('/');
        // Even to skip it would take seconds.
        declared::within_limit(content.left).map_err(|_| Error::MemberTooLarge(path.to_owned()))?;
        (self.visit)(Entry { member: Some(path.to_owned()), content, budget: self.budget });
        Ok(())
    }
}
