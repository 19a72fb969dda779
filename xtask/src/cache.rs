//! The one folder, outside the checkout, that holds everything fetched.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{CONDA, JDK, MAVEN, PYTHON, Run, repository};

pub struct Cache(PathBuf);

impl Cache {
    /// `$KAKEHI_TEST_CACHE`, else `kakehi-test` in the user's cache folder.
    pub fn open() -> Result<Self> {
        let named = |name| {
            env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let users = || named("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let root = named("KAKEHI_TEST_CACHE")
            .or_else(|| Some(users()?.join("kakehi-test")))
            .context("there is no home folder: set KAKEHI_TEST_CACHE")?;
        fs::create_dir_all(&root).with_context(|| format!("creating {}", root.display()))?;
        Ok(Self(root.canonicalize()?))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// The folder of jars that `xtask/maven/NAME.xml` resolves to.
    pub fn jars(&self, name: &str) -> Result<PathBuf> {
        JDK.path()?;
        let pom = repository(&format!("xtask/maven/{name}.xml"));
        let folder = self.path(name);
        self.once(name, &fs::read_to_string(&pom)?, || {
            remove(&folder)?;
            MAVEN
                .command()?
                .args(["--batch-mode", "--quiet", "--file"])
                .arg(&pom)
                .args(["dependency:copy-dependencies", "-DincludeScope=runtime"])
                .arg(format!("-DoutputDirectory={}", folder.display()))
                .read()
                .map(drop)
        })?;
        Ok(folder)
    }

    /// A Python that has the packages of `xtask/python/LIST.txt`.
    pub fn python(&self, list: &str) -> Result<PathBuf> {
        let environment = self.path("python");
        let python = environment.join("bin/python");
        // The interpreter's version: an environment does not survive an upgrade of it.
        let version = PYTHON.command()?.arg("--version").read()?;
        self.once("python", &version, || {
            remove(&environment)?;
            PYTHON
                .command()?
                .args(["-m", "venv"])
                .arg(&environment)
                .run()
        })?;
        let file = repository(&format!("xtask/python/{list}.txt"));
        let packages = fs::read_to_string(&file)?;
        self.once(&format!("python/{list}"), &packages, || {
            Command::new(&python)
                .args(["-m", "pip", "install", "--quiet", "--no-compile"])
                .args(["--disable-pip-version-check", "--requirement"])
                .arg(&file)
                .run()
        })?;
        Ok(python)
    }

    /// The `bin` folder of a package from conda-forge.
    pub fn conda(&self, package: &str, version: &str) -> Result<PathBuf> {
        let prefix = self.path(package);
        self.once(package, version, || {
            remove(&prefix)?;
            CONDA
                .command()?
                .args(["create", "--quiet", "--yes", "--prefix"])
                .arg(&prefix)
                .args(["--override-channels", "--channel", "conda-forge"])
                .arg(format!("{package}={version}"))
                .run()
        })?;
        Ok(prefix.join("bin"))
    }

    /// Runs `fetch` unless it has succeeded for the same `recipe`. A fetch that was cut off, or is
    /// under way in another process, leaves no stamp, and so is never taken for done.
    fn once(&self, name: &str, recipe: &str, fetch: impl FnOnce() -> Result<()>) -> Result<()> {
        let lock = File::create(self.path("lock"))?;
        lock.lock()?;
        let stamp = self.path(name).join(".fetched");
        if fs::read_to_string(&stamp).is_ok_and(|done| done == recipe) {
            return Ok(());
        }
        eprintln!("Fetching {name} into {}", self.0.display());
        fetch().with_context(|| format!("fetching {name}"))?;
        fs::create_dir_all(self.path(name))?;
        Ok(fs::write(stamp, recipe)?)
    }
}

/// Removes a folder, if it is there.
pub fn remove(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("removing {}", folder.display()))?;
    }
    Ok(())
}
