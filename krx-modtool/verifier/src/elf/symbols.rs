// SPDX-License-Identifier: GPL-2.0-only
//! Symbols, and addresses that are known only relative to one.

use object::LittleEndian as Le;
use object::elf::{self, Sym64};

use super::{Image, Place, string_at};
use crate::Error;

/// Something whose address the loader chooses: a section's index, or the number of sections plus
/// the index of an undefined or common symbol.
pub type Anchor = u32;
/// The anchor of plain numbers.
pub const ABSOLUTE: Anchor = 0;
/// The anchor of a value about which nothing is known. It does not even equal itself.
pub const OPAQUE: Anchor = Anchor::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub anchor: Anchor,
    pub offset: i64,
}

impl Address {
    pub const UNKNOWN: Self = Self { anchor: OPAQUE, offset: 0 };

    pub fn absolute(value: u64) -> Self {
        Self { anchor: ABSOLUTE, offset: value as i64 }
    }

    pub fn plus(self, distance: i64) -> Self {
        Self { offset: self.offset.wrapping_add(distance), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Data {
        size: u32,
    },
    /// A code section, or an import that is known to be no data.
    Code,
    /// An import of unknown type.
    Import,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Limit,
    PerCpuLimit,
    ReturnThunk,
    IndirectThunk,
    Fentry,
}

impl Role {
    pub(super) fn of(name: &[u8]) -> Option<Self> {
        match name {
            b"_krx_edata" => Some(Self::Limit),
            b"_krx_percpu_limit" => Some(Self::PerCpuLimit),
            b"__x86_return_thunk" => Some(Self::ReturnThunk),
            b"__fentry__" => Some(Self::Fentry),
            _ => name.starts_with(b"__x86_indirect_thunk_").then_some(Self::IndirectThunk),
        }
    }
}

/// A symbol in a code section.
#[derive(Clone, Copy)]
pub struct Label {
    pub place: Place,
    pub size: u64,
    pub is_function: bool,
    pub is_object: bool,
    pub is_global: bool,
    /// An offset in the string table.
    pub name: u32,
}

impl<'a> Image<'a> {
    pub(super) fn index_symbols(&mut self) -> Result<(), Error> {
        let mut meanings = Vec::with_capacity(self.sections.len() + self.symbols.len());
        meanings.extend(self.sections.iter().map(|section| match section.is_loaded() {
            true if section.is_code() => Meaning::Code,
            true if !section.is_hidden_table() => data_of_size(section.size),
            _ => Meaning::Nothing,
        }));
        for (index, symbol) in self.symbols.iter().enumerate() {
            let role = self.role_of(symbol);
            meanings.push(match symbol.st_shndx.get(Le) {
                // The loader leaves the value of a weak import that it cannot resolve as it is.
                elf::SHN_UNDEF if symbol.st_value.get(Le) != 0 => {
                    return Err(Error::Malformed("an undefined symbol has a value"));
                }
                elf::SHN_UNDEF if role.is_some_and(|role| role != Role::PerCpuLimit) => {
                    Meaning::Code
                }
                elf::SHN_UNDEF if symbol.st_type() == elf::STT_FUNC => Meaning::Code,
                elf::SHN_UNDEF => Meaning::Import,
                elf::SHN_COMMON => data_of_size(symbol.st_size.get(Le)),
                elf::SHN_ABS => Meaning::Nothing,
                section if usize::from(section.0) < self.sections.len() => {
                    self.add_label(symbol);
                    Meaning::Nothing
                }
                _ => return Err(Error::Malformed("a symbol lies in a missing section")),
            });
            // A module's own symbol has no role, whatever it is called.
            if self.linked || symbol.st_shndx.get(Le) == elf::SHN_UNDEF {
                self.roles.extend(self.symbol_address(index).zip(role));
            }
        }
        self.meanings = meanings;
        self.roles.sort_unstable();
        self.labels.sort_unstable_by_key(|label| {
            (label.place, label.is_function, label.is_global, label.name)
        });
        Ok(())
    }

    fn add_label(&mut self, symbol: &Sym64<Le>) {
        let place = self.symbol_place(symbol);
        if self.sections[place.section].is_code() && symbol.st_type() != elf::STT_SECTION {
            self.labels.push(Label {
                place,
                size: symbol.st_size.get(Le),
                is_function: symbol.st_type() == elf::STT_FUNC,
                is_object: symbol.st_type() == elf::STT_OBJECT,
                is_global: symbol.st_bind() != elf::STB_LOCAL,
                name: symbol.st_name.get(Le),
            });
        }
    }

    pub(super) fn role_of(&self, symbol: &Sym64<Le>) -> Option<Role> {
        // Few names start like one with a role, and measuring the others would be wasted.
        match self.strings.get(symbol.st_name.get(Le) as usize..)? {
            [b'_', b'k', ..] | [b'_', b'_', b'x' | b'f', ..] => Role::of(self.symbol_name(symbol)),
            _ => None,
        }
    }

    fn symbol_name(&self, symbol: &Sym64<Le>) -> &'a [u8] {
        string_at(self.strings, symbol.st_name.get(Le))
    }

    pub(super) fn symbol_place(&self, symbol: &Sym64<Le>) -> Place {
        let index = usize::from(symbol.st_shndx.get(Le).0);
        let Some(section) = self.sections.get(index) else {
            return Place::default();
        };
        let start = if self.linked { section.address } else { 0 };
        Place { section: index, offset: symbol.st_value.get(Le).wrapping_sub(start) }
    }

    #[inline]
    pub(super) fn symbol_address(&self, index: usize) -> Option<Address> {
        let symbol = self.symbols.get(index)?;
        let value = symbol.st_value.get(Le);
        Some(match symbol.st_shndx.get(Le) {
            _ if self.linked || index == 0 => Address::absolute(value),
            elf::SHN_ABS => Address::absolute(value),
            elf::SHN_UNDEF | elf::SHN_COMMON => {
                Address { anchor: (self.sections.len() + index) as Anchor, offset: 0 }
            }
            section => Address { anchor: section.0.into(), offset: value as i64 },
        })
    }

    /// The place of a linked image's symbol.
    pub fn place_named(&self, name: &str) -> Option<Place> {
        let symbol = self.symbols.iter().find(|symbol| {
            let rest = self.strings.get(symbol.st_name.get(Le) as usize..);
            rest.and_then(|rest| rest.strip_prefix(name.as_bytes()))
                .is_some_and(|rest| rest.first() == Some(&0))
        })?;
        Some(self.symbol_place(symbol))
    }

    pub fn address_of(&self, place: Place) -> Address {
        if self.linked {
            Address::absolute(self.sections[place.section].address.wrapping_add(place.offset))
        } else {
            Address { anchor: place.section as Anchor, offset: place.offset as i64 }
        }
    }

    pub fn is_import(&self, anchor: Anchor) -> bool {
        self.anchor_symbol(anchor).is_some_and(|symbol| symbol.st_shndx.get(Le) == elf::SHN_UNDEF)
    }

    fn anchor_symbol(&self, anchor: Anchor) -> Option<&Sym64<Le>> {
        self.symbols.get((anchor as usize).checked_sub(self.sections.len())?)
    }

    pub fn anchor_name(&self, anchor: Anchor) -> &'a [u8] {
        match self.sections.get(anchor as usize) {
            Some(section) => section.name,
            None => self.anchor_symbol(anchor).map_or(&[], |symbol| self.symbol_name(symbol)),
        }
    }

    pub fn has_role(&self, address: Address, role: Role) -> bool {
        self.roles.binary_search(&(address, role)).is_ok()
    }

    pub fn address_with(&self, role: Role) -> Option<Address> {
        self.roles.iter().find(|entry| entry.1 == role).map(|entry| entry.0)
    }

    pub fn label_name(&self, label: &Label) -> &'a [u8] {
        string_at(self.strings, label.name)
    }

    pub fn label_starts_with(&self, label: &Label, prefix: &[u8]) -> bool {
        self.strings.get(label.name as usize..).is_some_and(|name| name.starts_with(prefix))
    }

    /// Whether the label starts a function, rather than its padding or its `.cold` part.
    pub fn starts_function(&self, label: &Label) -> bool {
        label.is_function && !self.label_starts_with(label, b"__pfx_") && !self.is_cold(label)
    }

    pub fn is_cold(&self, label: &Label) -> bool {
        self.name_before_cold(label).is_some()
    }

    /// `f` for `f.cold` and for `f.cold.1`.
    pub fn name_before_cold(&self, label: &Label) -> Option<&'a [u8]> {
        let name = self.label_name(label);
        let is_suffix = |&at: &usize| {
            name[at] == b'.'
                && matches!(name[at + 1..].strip_prefix(b"cold"), Some([] | [b'.', ..]))
        };
        Some(&name[..(0..name.len()).find(is_suffix)?])
    }

    pub fn has_label_at(&self, place: Place) -> bool {
        self.label_at(place).is_some()
    }

    pub fn label_at(&self, place: Place) -> Option<&Label> {
        Some(&self.labels[self.labels.binary_search_by_key(&place, |label| label.place).ok()?])
    }

    /// The labels of one section.
    pub fn labels_in(&self, section: usize) -> &[Label] {
        let start = self.labels.partition_point(|label| label.place.section < section);
        let end = self.labels.partition_point(|label| label.place.section <= section);
        &self.labels[start..end]
    }

    /// The function that covers a place or, in assembly without sizes, the nearest label before it.
    pub fn function_around(&self, place: Place) -> Option<&Label> {
        const INNER_LABELS: usize = 64;
        let labels = self.labels_in(place.section);
        let before = &labels[..labels.partition_point(|label| label.place <= place)];
        let covers = |label: &&Label| place.offset - label.place.offset < label.size;
        let function = before.iter().rev().take(INNER_LABELS).find(covers);
        function.or(before.last().filter(|label| label.size == 0))
    }
}

/// Understating a size only makes more of an offset count as drift.
fn data_of_size(size: u64) -> Meaning {
    Meaning::Data { size: size.min(1 << 30) as u32 }
}
