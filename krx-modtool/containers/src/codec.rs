// SPDX-License-Identifier: GPL-2.0-only
//! The three compressions that the kernel and kmod accept for modules.

use std::io::{self, Read};

use flate2::bufread::GzDecoder;
use liblzma::bufread::XzDecoder;
use liblzma::stream::{self, Stream};
use zstd::stream::read::Decoder as ZstdDecoder;

use crate::{Budget, Error, peek::Peek};

/// The most memory that a stream may ask for. `xz -9` takes 64 MiB and `zstd --long` 128 MiB.
pub const MAX_WINDOW: u64 = 128 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Xz,
    Zstd,
}

impl Codec {
    pub(crate) fn detect(head: &[u8]) -> Result<Option<Self>, Error> {
        match head {
            [0x1f, 0x8b, ..] => Ok(Some(Self::Gzip)),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Ok(Some(Self::Xz)),
            // pzstd starts with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Ok(Some(Self::Zstd))
            }
            [b'B', b'Z', b'h', ..] => Err(Error::Unsupported("bzip2 compression")),
            [0x02, 0x21, 0x4c, 0x18, ..] | [0x04, 0x22, 0x4d, 0x18, ..] => {
                Err(Error::Unsupported("lz4 compression"))
            }
            [0x89, b'L', b'Z', b'O', ..] => Err(Error::Unsupported("lzo compression")),
            [0x5d, 0, 0, ..] => Err(Error::Unsupported("lzma compression")),
            _ => Ok(None),
        }
    }
}

enum Decoder<'a, 'b> {
    Gzip(GzDecoder<&'a mut Peek<'b>>),
    Xz(XzDecoder<&'a mut Peek<'b>>),
    Zstd(ZstdDecoder<'static, &'a mut Peek<'b>>),
}

impl<'a, 'b> Decoder<'a, 'b> {
    fn new(codec: Codec, source: &'a mut Peek<'b>) -> io::Result<Self> {
        Ok(match codec {
            Codec::Gzip => Self::Gzip(GzDecoder::new(source)),
            Codec::Xz => {
                Self::Xz(XzDecoder::new_stream(source, Stream::new_stream_decoder(MAX_WINDOW, 0)?))
            }
            Codec::Zstd => {
                let mut decoder = ZstdDecoder::with_buffer(source)?.single_frame();
                decoder.window_log_max(MAX_WINDOW.ilog2())?;
                Self::Zstd(decoder)
            }
        })
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(buffer),
            Self::Xz(decoder) => decoder.read(buffer),
            Self::Zstd(decoder) => decoder.read(buffer),
        }
    }

    fn into_source(self) -> &'a mut Peek<'b> {
        match self {
            Self::Gzip(decoder) => decoder.into_inner(),
            Self::Xz(decoder) => decoder.into_inner(),
            Self::Zstd(decoder) => decoder.finish(),
        }
    }
}

/// Reads consecutive streams of one codec, and leaves whatever follows them unread.
pub struct Decompressor<'a, 'b> {
    codec: Codec,
    decoder: Option<Decoder<'a, 'b>>,
    budget: &'a Budget,
    /// Kept, so that the archive's walker still sees a fault that a member's reader met first.
    fault: Option<Error>,
}

impl<'a, 'b> Decompressor<'a, 'b> {
    pub fn new(codec: Codec, source: &'a mut Peek<'b>, budget: &'a Budget) -> Result<Self, Error> {
        Ok(Self { codec, decoder: Some(Decoder::new(codec, source)?), budget, fault: None })
    }

    fn advance(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        while let Some(decoder) = &mut self.decoder {
            let count = decoder.read(buffer).map_err(name_window_limit)?;
            if count > 0 {
                self.budget.spend(count)?;
                return Ok(count);
            }
            if let Some(source) = self.decoder.take().map(Decoder::into_source) {
                if Codec::detect(source.peek(8)?) == Ok(Some(self.codec)) {
                    self.decoder = Some(Decoder::new(self.codec, source)?);
                }
            }
        }
        Ok(0)
    }
}

impl Read for Decompressor<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &self.fault {
            Some(fault) => Err(fault.clone().into()),
            None if buffer.is_empty() => Ok(0),
            None => {
                Ok(self.advance(buffer).inspect_err(|fault| self.fault = Some(fault.clone()))?)
            }
        }
    }
}

/// A stream that wants too large a window is sound, and must not be called damaged.
fn name_window_limit(error: io::Error) -> Error {
    let xz = error.get_ref().and_then(|inner| inner.downcast_ref::<stream::Error>());
    // The zstd crate passes on only the library's message.
    if matches!(xz, Some(stream::Error::MemLimit)) || error.to_string().contains("too much memory")
    {
        return Error::Unsupported("compression that needs more than 128 MiB to undo");
    }
    error.into()
}

/// Runs `read` on the content of `source`, which may or may not be compressed.
pub fn with_plain<T>(
    source: &mut Peek<'_>,
    budget: &Budget,
    read: impl FnOnce(&mut Peek<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let Some(codec) = Codec::detect(source.peek(8)?)? else {
        return read(source);
    };
    let result = read(&mut Peek::new(&mut Decompressor::new(codec, source, budget)?))?;
    source.expect_end()?;
    Ok(result)
}
