// SPDX-License-Identifier: GPL-2.0-only
//! A buffered reader that can look ahead, which `BufReader` cannot promise at a buffer's end.

use std::io::{self, BufRead, Read};

use crate::Error;

const CAPACITY: usize = 32 << 10;

pub struct Peek<'a> {
    inner: &'a mut dyn Read,
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
    /// How many bytes have been consumed.
    pub position: u64,
}

impl<'a> Peek<'a> {
    pub fn new(inner: &'a mut dyn Read) -> Self {
        Self { inner, buffer: vec![0; CAPACITY].into(), start: 0, end: 0, position: 0 }
    }

    /// The unread bytes: at least `count` of them, unless the stream ends sooner.
    pub fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        while self.end - self.start < count {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            match self.inner.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(read) => self.end += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(&self.buffer[self.start..self.end])
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    pub fn skip(&mut self, mut count: u64) -> Result<(), Error> {
        while count > 0 {
            let step = count.min(self.fill_buf()?.len() as u64);
            if step == 0 {
                return Err(Error::CutOff);
            }
            self.consume(step as usize);
            count -= step;
        }
        Ok(())
    }

    /// Skips padding, and tells whether anything follows it.
    pub fn skip_zeros(&mut self) -> Result<bool, Error> {
        loop {
            let bytes = self.fill_buf()?;
            let (length, other) = (bytes.len(), bytes.iter().position(|&byte| byte != 0));
            self.consume(other.unwrap_or(length));
            if length == 0 || other.is_some() {
                return Ok(other.is_some());
            }
        }
    }

    pub fn expect_end(&mut self) -> Result<(), Error> {
        if self.skip_zeros()? {
            return Err(Error::damaged("other data follows the compressed stream"));
        }
        Ok(())
    }
}

impl Read for Peek<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Peek<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.peek(1)
    }

    fn consume(&mut self, count: usize) {
        self.start += count;
        self.position += count as u64;
    }
}

/// The next `left` bytes of a stream. Unlike `Take`, it does not mistake a cut for the end.
pub struct Exactly<'a> {
    pub inner: &'a mut dyn Read,
    pub left: u64,
}

impl Read for Exactly<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.left.min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        match self.inner.read(&mut buffer[..wanted])? {
            0 => Err(Error::CutOff.into()),
            count => {
                self.left -= count as u64;
                Ok(count)
            }
        }
    }
}
