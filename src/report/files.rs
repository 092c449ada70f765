//! The reports that go to files.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::suite::SuiteOutcome;
use super::{Judged, complain, console, html, junit};
use crate::diagnostic::Problem;
use crate::runner::Verdict;

#[derive(Clone, Debug, clap::Args)]
pub struct Files {
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a report as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// Each of the two kinds has one of them near its start.
const SIGNS: [&str; 2] =
    [r#"<testsuites name="assay""#, r#"<meta name="generator" content="assay">"#];

impl Files {
    pub fn are_wanted(&self) -> bool {
        self.junit.is_some() || self.html.is_some()
    }

    /// Whether they show what each step moved.
    pub fn need_trace(&self) -> bool {
        self.html.is_some()
    }

    /// Finds out, before anything is spent, that they can be written. No earlier report is left to
    /// pass for this run's.
    pub fn clear(&self) -> Result<(), Problem> {
        let paths = || self.junit.iter().chain(&self.html);
        if let Some(path) = paths().find(|path| is_someone_elses(path)) {
            let problem = Problem::new(format!(
                "{} is there already, and is not one of assay's reports",
                path.display()
            ));
            return Err(problem.help("give the report a name of its own, right after the flag"));
        }
        if let [junit, html] = &paths().flat_map(std::path::absolute).collect::<Vec<_>>()[..]
            && junit == html
        {
            return Err(
                Problem::new("--junit and --html name the same file").help("give each its own")
            );
        }
        for path in paths() {
            write(path, "")?;
            if path.symlink_metadata().is_ok_and(|it| it.is_file()) {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    pub(super) fn write_suite(&self, suite: &SuiteOutcome) -> Verdict {
        self.write(suite.verdict(), || junit::of_suite(suite), || html::of_suite(suite))
    }

    pub fn write_harness(&self, run: &Judged<'_>) -> Verdict {
        self.write(run.verdict, || junit::of_harness(run), || html::of_harness(run))
    }

    /// A pass whose report is missing is no pass to whoever waits for that.
    fn write(
        &self,
        verdict: Verdict,
        junit: impl Fn() -> String,
        html: impl Fn() -> String,
    ) -> Verdict {
        let written = self.junit.iter().map(|path| write(path, &junit()));
        let written = written.chain(self.html.iter().map(|path| write(path, &html())));
        written.filter_map(Result::err).fold(verdict, |verdict, problem| {
            complain(&problem.into());
            verdict.max(Verdict::Inconclusive)
        })
    }
}

fn write(path: &Path, text: &str) -> Result<(), Problem> {
    // It may be `/dev/stdout`, where the report must follow what has been printed.
    if path.exists() {
        console::flush();
    }
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, text)).map_err(|error| {
        Problem::new(format!("cannot write {}: {error}", path.display()))
            .help("choose another place for the report")
    })
}

/// `--html plans/*.yaml` must not cost the user a plan.
fn is_someone_elses(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) && {
        let mut start = Vec::new();
        _ = fs::File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
        !SIGNS.iter().any(|sign| String::from_utf8_lossy(&start).contains(sign))
    }
}
