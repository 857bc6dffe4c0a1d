// SPDX-License-Identifier: GPL-2.0-only
//! Unpacks files on all cores, within a bound on memory, and hands each module to a judge.

use std::fs::File;
use std::io::{self, Read};
use std::num::NonZero;
use std::panic;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope};

use indicatif::{ProgressBar, ProgressStyle};
use krx_containers::{Budget, Entry, Error, Outline, read_module};
use krx_verifier::Report;

/// A member up to this size is copied and passed to another thread.
const SMALL_MEMBER: u64 = 4 << 20;

/// A module, or the reason why a file or a member yields none.
pub struct Found<'a> {
    /// The index of its file.
    pub file: usize,
    pub member: Option<String>,
    pub module: Result<&'a [u8], Error>,
}

/// Names an archive's member as binutils do: `archive(member)`.
pub fn place(path: &str, member: Option<&str>) -> String {
    member.map_or_else(|| path.to_owned(), |member| format!("{path}({member})"))
}

/// A verifier that panics has verified nothing.
pub fn verify(module: &[u8]) -> Result<Report, String> {
    match panic::catch_unwind(|| krx_verifier::verify(module)) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err("the verifier failed; please report this with the module".into()),
    }
}

pub struct Examination<'a, T> {
    pub files: usize,
    pub open: &'a (dyn Fn(usize) -> io::Result<File> + Sync),
    /// Which members of an archive to unpack.
    pub wanted: &'a (dyn Fn(&str) -> bool + Sync),
    pub judge: &'a (dyn Fn(Found<'_>) -> T + Sync),
    pub jobs: Option<NonZero<u16>>,
}

/// The index of a file, and of a module in it.
type Position = (usize, usize);

struct Job {
    position: Position,
    member: String,
    content: Vec<u8>,
    budget: Budget,
}

struct Run<'a, T> {
    plan: &'a Examination<'a, T>,
    threads: usize,
    progress: ProgressBar,
    results: Mutex<Vec<(Position, T)>>,
    /// Held with a large module in memory.
    large: Mutex<()>,
    /// Held while an archive's members occupy all threads.
    archive: Mutex<()>,
}

/// Each file is this many steps of the progress bar, so that one long archive moves it too.
const STEPS: u64 = 1000;

impl<T: Send> Examination<'_, T> {
    /// The judge's results, in the order of the files and of their members.
    pub fn run(&self) -> Vec<T> {
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        let style = ProgressStyle::with_template("verifying {wide_bar} {percent:>3}%");
        let run = Run {
            plan: self,
            threads: self.jobs.map_or_else(cores, |jobs| jobs.get().into()),
            progress: ProgressBar::new(self.files as u64 * STEPS)
                .with_style(style.expect("a valid template")),
            results: Mutex::default(),
            large: Mutex::default(),
            archive: Mutex::default(),
        };
        let next = AtomicUsize::new(0);
        let work = || {
            let files = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            files.take_while(|&file| file < self.files).for_each(|file| run.file(file));
        };
        thread::scope(|scope| {
            for _ in 1..run.threads.min(self.files) {
                scope.spawn(work);
            }
            work();
        });
        run.progress.finish_and_clear();
        let mut results = std::mem::take(&mut *lock(&run.results));
        results.sort_by_key(|result| result.0);
        results.into_iter().map(|result| result.1).collect()
    }
}

impl<T: Send> Run<'_, T> {
    fn file(&self, index: usize) {
        let mut steps = 0;
        let walked = (self.plan.open)(index)
            .map_err(|error| Error::Io(error.to_string()))
            .and_then(|file| {
                let size = file.metadata().map_or(0, |metadata| metadata.len());
                self.walk(
                    index,
                    Outline::of(&file).as_ref(),
                    &mut Watched {
                        file,
                        size,
                        read: 0,
                        steps: &mut steps,
                        progress: &self.progress,
                    },
                )
            });
        self.progress.inc(STEPS - steps);
        if let Err(error) = walked {
            // A fault that shows after a lone module, such as trailing data, replaces its verdict.
            lock(&self.results).retain(|result| result.0 != (index, 0));
            self.record((index, usize::MAX), None, Err(error));
        }
    }

    fn walk(
        &self,
        index: usize,
        outline: Option<&Outline>,
        file: &mut dyn Read,
    ) -> Result<(), Error> {
        thread::scope(|scope| {
            let mut pool = None;
            let mut members = 0;
            krx_containers::walk(file, outline, &mut |Entry { member, content, budget }| {
                let Some(member) = member else {
                    return self.module((index, 0), None, content, budget);
                };
                if !(self.plan.wanted)(&member) {
                    return;
                }
                members += 1;
                let position = (index, members);
                let (_turn, queue) =
                    pool.get_or_insert_with(|| (lock(&self.archive), self.start_pool(scope)));
                let mut head = Vec::new();
                match content.take(SMALL_MEMBER).read_to_end(&mut head) {
                    Err(error) => self.record(position, Some(member), Err(error.into())),
                    Ok(size) if size as u64 == SMALL_MEMBER || self.threads == 1 => {
                        self.module(
                            position,
                            Some(member),
                            &mut head.as_slice().chain(content),
                            budget,
                        );
                    }
                    Ok(_) => queue
                        .send(Job { position, member, content: head, budget: budget.clone() })
                        .expect("the pool outlives its queue"),
                }
            })
        })
    }

    fn start_pool<'s>(&'s self, scope: &'s Scope<'s, '_>) -> SyncSender<Job> {
        let (queue, jobs) = mpsc::sync_channel::<Job>(self.threads);
        let jobs = Arc::new(Mutex::new(jobs));
        for _ in 0..self.threads {
            let jobs = Arc::clone(&jobs);
            scope.spawn(move || {
                for job in std::iter::from_fn(|| lock(&jobs).recv().ok()) {
                    self.module(
                        job.position,
                        Some(job.member),
                        &mut job.content.as_slice(),
                        &job.budget,
                    );
                }
            });
        }
        queue
    }

    fn module(
        &self,
        position: Position,
        member: Option<String>,
        content: &mut dyn Read,
        budget: &Budget,
    ) {
        let mut turn = None;
        match read_module(content, budget, &mut || turn = Some(lock(&self.large))) {
            Ok(module) => self.record(position, member, Ok(&module.bytes)),
            Err(error) => self.record(position, member, Err(error)),
        }
        drop(turn);
    }

    fn record(&self, position: Position, member: Option<String>, module: Result<&[u8], Error>) {
        let result = (self.plan.judge)(Found { file: position.0, member, module });
        lock(&self.results).push((position, result));
    }
}

/// A panic ends the whole run when its thread is joined, so poison adds nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file that moves the progress bar as it is read.
struct Watched<'a> {
    file: File,
    size: u64,
    read: u64,
    steps: &'a mut u64,
    progress: &'a ProgressBar,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.read += count as u64;
        let steps = (self.read * STEPS).checked_div(self.size).unwrap_or(0).min(STEPS);
        self.progress.inc(steps - *self.steps);
        *self.steps = steps;
        Ok(count)
    }
}
