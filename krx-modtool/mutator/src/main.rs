// SPDX-License-Identifier: GPL-2.0-only
//! Mutation testing of the verifier: breaks the checks of real modules and the hiding of their
//! return addresses, and expects each mutant to be refused under the right rule unless an
//! independent walker shows that it is still safe.

mod algebra;
mod bounds;
mod campaign;
mod listing;
mod module;
mod mutation;
mod returns;
mod walker;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use campaign::{Campaign, Results};
use listing::Listing;
use module::Module;
use mutation::Kind;

/// Breaks modules that pass, and prints as JSON how the verifier took it.
///
/// Exits with 0 if every mutant is accounted for, 1 if not, and 2 if a module is unfit.
#[derive(Parser)]
struct Args {
    /// Mutate at most this many checks or steps of each module, chosen at random
    #[arg(long)]
    sample: Option<usize>,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Apply only these mutations
    #[arg(long, value_delimiter = ',')]
    kinds: Vec<Kind>,
    /// Verify each mutant in a file of its own, not together with others that it cannot affect
    #[arg(long)]
    alone: bool,
    #[arg(required = true)]
    modules: Vec<PathBuf>,
}

fn main() -> Result<ExitCode, serde_json::Error> {
    let args = Args::parse();
    let mut results = Results::default();
    for path in &args.modules {
        if let Err(error) = mutate(path, &args, &mut results) {
            eprintln!("{}: {error}", path.display());
            return Ok(ExitCode::from(2));
        }
    }
    println!("{}", serde_json::to_string_pretty(&results)?);
    Ok(ExitCode::from(u8::from(!results.failures.is_empty())))
}

fn mutate(path: &Path, args: &Args, results: &mut Results) -> Result<(), Box<dyn Error>> {
    let file = std::fs::read(path)?;
    let report = krx_verifier::verify(&file)?;
    if !report.passed() {
        return Err("it fails as it is; see `krx-modtool check`".into());
    }
    let module = Module::parse(&file).map_err(|error| error.to_string())?;
    let listing = Listing::new(&module);
    let mut checks: Vec<_> =
        (0..listing.nodes.len()).filter(|&node| listing.nodes[node].check().is_some()).collect();
    if checks.len() != report.statistics.checks {
        return Err("the verifier counts other checks than the mutator finds".into());
    }
    results.checks += checks.len();
    let mut random = fastrand::Rng::with_seed(args.seed);
    let sample = args.sample.unwrap_or(usize::MAX);
    let name = path.display().to_string();
    let mut campaign =
        Campaign { name: &name, module: &module, listing: &listing, results, random: &mut random };
    campaign.second_opinion();
    for &kind in if args.kinds.is_empty() { Kind::value_variants() } else { &args.kinds } {
        if kind == Kind::SectionFlags {
            let mut changes = campaign.flag_changes();
            campaign.random.shuffle(&mut changes);
            changes.into_iter().take(sample).try_for_each(|change| campaign.change_flag(change))?;
        } else if returns::KINDS.contains(&kind) {
            let mut mutants = returns::mutants(kind, &module, &listing);
            campaign.random.shuffle(&mut mutants);
            mutants.iter().take(sample).try_for_each(|mutant| campaign.skip_step(kind, mutant))?;
        } else {
            campaign.random.shuffle(&mut checks);
            for round in campaign.rounds(&checks[..sample.min(checks.len())], args.alone) {
                campaign.run_round(kind, &round)?;
            }
        }
    }
    Ok(())
}
