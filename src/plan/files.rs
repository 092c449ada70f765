//! Finds the plans that a command names, and loads each as a bare plan or a recipe.

use std::path::{Path, PathBuf};

use super::Plan;
use crate::diagnostic::{Diagnostic, Problem};
use crate::recipe::{self, Settings};
use crate::source::Source;
use crate::yaml;

const DEFAULT_RECIPE: &str = ".harness/spec.yaml";

/// A plan, and what its recipe says about running it.
#[derive(Debug)]
pub struct Scenario {
    pub plan: Plan,
    pub settings: Settings,
}

impl Scenario {
    pub fn load(path: &Path) -> Result<Self, Diagnostic> {
        let scenario = Self::read(path)?;
        scenario.plan.source.mark_loaded();
        Ok(scenario)
    }

    fn read(path: &Path) -> Result<Self, Diagnostic> {
        let source = Source::read(path)?;
        let root = yaml::parse(&source.text).map_err(|problem| problem.in_file(&source))?;
        if recipe::is_recipe(&root) {
            return recipe::read(&source, &root);
        }
        Ok(Self {
            plan: Plan::read(&source, &root, &[], None, project_folder(path))?,
            settings: Settings::default(),
        })
    }
}

/// The files behind `paths`: each folder stands for the YAML files under it, in name order.
pub fn discover(paths: &[PathBuf], workspace: &Path) -> Result<Vec<PathBuf>, Problem> {
    if paths.is_empty() {
        return default_recipe(workspace).map(|recipe| vec![recipe]).ok_or_else(|| {
            Problem::new(format!("no plan was named, and there is no {DEFAULT_RECIPE} here"))
                .help("name a plan or a folder of plans, such as plans/quickstart.yaml")
        });
    }
    let mut files = Vec::new();
    for path in paths {
        match path.is_dir() {
            true => files.extend(plans_under(path)?),
            false => files.push(path.clone()),
        }
    }
    Ok(files)
}

pub fn default_recipe(workspace: &Path) -> Option<PathBuf> {
    Some(workspace.strip_prefix(".").unwrap_or(workspace).join(DEFAULT_RECIPE))
        .filter(|recipe| recipe.exists())
}

/// Where a plan's paths start: the folder that holds `.harness`, for a plan under that, or else its own.
pub fn project_folder(plan: &Path) -> PathBuf {
    let harness = plan.ancestors().find(|folder| folder.ends_with(".harness"));
    harness.unwrap_or(plan).parent().map(Path::to_owned).unwrap_or_default()
}

fn plans_under(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
    };
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_wanted)
    {
        let entry = entry
            .map_err(|error| Problem::new(error.to_string()).help("name the plans one by one"))?;
        let extension = entry.path().extension().unwrap_or_default().to_ascii_lowercase();
        if entry.file_type().is_file() && (extension == "yaml" || extension == "yml") {
            files.push(entry.into_path());
        }
    }
    match files.is_empty() {
        true => Err(Problem::new(format!("there are no plans in {}", folder.display()))
            .help("a plan's file name ends in .yaml or .yml")),
        false => Ok(files),
    }
}
