// SPDX-License-Identifier: GPL-2.0-only
//! `krx-modtool audit`

use super::status::kernel;
use crate::args;
use crate::audit::{Audit, Kernel, Record, Verdict, events, metrics};
use crate::output::{self, Outcome, Text, warn};

const FORMAT: &str = "krx-audit";

pub fn run(options: &args::Audit, text: &mut Text) -> Outcome {
    let root = options.target.root()?;
    let kernel = Kernel::choose(&root, options.kernel.as_deref())?;
    let audit = Audit::take(&root, kernel, options.all, options.parallel.jobs);
    if options.format.json {
        text.json(FORMAT, &audit);
    } else {
        describe(&audit, text);
    }
    if options.journal {
        events::send(&root, &audit);
    }
    // One file that cannot be written must not cost the other.
    let saved = [
        options.output.as_ref().map(|path| output::save(path, &output::json(FORMAT, &audit))),
        options.metrics.as_ref().map(|path| output::save(path, &metrics::render(&audit))),
    ];
    saved.into_iter().flatten().collect::<Result<(), _>>()?;
    Ok(audit.exit())
}

fn describe(audit: &Audit, text: &mut Text) {
    audit.status.policy.warnings.iter().chain(&audit.warnings).for_each(warn);
    for problem in &audit.problems {
        warn(format_args!("{}: {}", problem.path, problem.error));
    }
    for module in &audit.modules {
        describe_module(module, text);
    }
    text.field("Host:", format_args!("{} ({})", audit.host, audit.status.state.name()));
    let preflight = if audit.kernel.krx { "" } else { "; this is a preflight for kR^X" };
    text.field("Kernel:", kernel(&audit.kernel.release, audit.kernel.krx) + preflight);
    text.field("Result:", audit.headline());
    for concern in &audit.status.concerns {
        text.field("Concern:", concern);
    }
}

fn describe_module(module: &Record, text: &mut Text) {
    text.line(format_args!("{}: {}", module.place(), module.verdict.name()));
    if module.verdict == Verdict::Passed {
        module.diversity.iter().for_each(|diversity| text.field("  layout:", diversity));
        return;
    }
    text.field("  why:", module.cause());
    let owner = module.owner.as_ref().map(ToString::to_string);
    for (label, value) in [
        ("  package:", &owner),
        ("  allowed:", &module.exception),
        ("  loaded:", &module.loaded),
        ("  fix:", &module.advice),
    ] {
        value.iter().for_each(|value| text.field(label, value));
    }
    text.line("");
}
