//! The installed models: a folder each, with the checksums that its files had when they came.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
};

use aws_lc_rs::digest::{SHA256, digest};

use crate::{Error, Hub, Model, Progress, Result, model::FILES};

/// A third fewer errors than the smallest model makes, and still quick enough on a laptop's processor.
pub const DEFAULT_MODEL: &str = "openai/whisper-base";
const CHECKSUMS: &str = "checksums.json";

pub struct Shelf(PathBuf);

#[derive(Clone, PartialEq, Eq)]
pub struct Installed {
    pub name: String,
    folder: PathBuf,
}

impl Shelf {
    /// `home` is Belay's.
    pub fn in_home(home: &Path) -> Self {
        Self(home.join("voice"))
    }

    /// Hugging Face allows no `--` in a name.
    fn place(&self, under: &str, name: &str) -> Installed {
        Installed { name: name.into(), folder: self.0.join(under).join(name.replace('/', "--")) }
    }

    /// By name.
    pub fn list(&self) -> Vec<Installed> {
        let folders = fs::read_dir(self.0.join("models")).into_iter().flatten().flatten();
        let names = folders
            .filter(|entry| entry.path().is_dir())
            .filter_map(|entry| entry.file_name().into_string().ok());
        let mut models: Vec<_> = names.map(|name| self.place("models", &name.replace("--", "/"))).collect();
        models.sort_by(|a, b| a.name.cmp(&b.name));
        models
    }

    pub fn find(&self, given: &str) -> Result<Installed> {
        let named = |name: &str| self.list().into_iter().find(|model| model.name.eq_ignore_ascii_case(name));
        named(given).or_else(|| named(&full_name(given))).ok_or_else(|| {
            Error::Refused(format!(
                "no speech model named `{given}` is installed; see `belay voice model list`"
            ))
        })
    }

    /// The one last installed or chosen, or else any.
    pub fn in_use(&self) -> Result<Installed> {
        let chosen = fs::read_to_string(self.0.join("in-use")).unwrap_or_default();
        self.list().into_iter().min_by_key(|model| model.name != chosen).ok_or(Error::NoModel)
    }

    pub fn choose(&self, model: &Installed) -> Result<()> {
        let path = self.0.join("in-use");
        fs::write(&path, &model.name).map_err(Error::file(&path))
    }

    /// `given` is a name on the hub. `tiny` and `whisper-tiny` are short for `openai/whisper-tiny`.
    pub async fn download(
        &self,
        hub: &Hub,
        given: &str,
        progress: impl FnMut(Progress),
    ) -> Result<Installed> {
        let name = full_name(given);
        if !name.split_once('/').is_some_and(|(owner, model)| is_plain(owner) && is_plain(model)) {
            let why = format!("`{given}` is neither a folder nor a model's name, such as {DEFAULT_MODEL}");
            return Err(Error::Refused(why));
        }
        let (arriving, _lock) = self.prepare(&name)?;
        hub.fetch(&name, &arriving.folder, progress).await?;
        self.admit(arriving)
    }

    /// The model takes the folder's name.
    pub fn copy(&self, folder: &Path) -> Result<Installed> {
        let folder = folder.canonicalize().map_err(Error::file(folder))?;
        if let Some(missing) = FILES.iter().find(|file| !folder.join(file).is_file()) {
            return Err(Error::NotWhisper(folder.display().to_string(), format!("it has no {missing}")));
        }
        let name =
            folder.file_name().map_or("model".into(), |name| name.to_string_lossy().replace("--", "/"));
        let (arriving, _lock) = self.prepare(&name)?;
        for file in FILES {
            // Not `fs::copy`, which would keep a read-only mode, and empty a file that is copied onto itself.
            let (source, target) = (folder.join(file), arriving.folder.join(file));
            fs::write(&target, fs::read(&source).map_err(Error::file(&source))?)
                .map_err(Error::file(&target))?;
        }
        self.admit(arriving)
    }

    /// Makes the folder in which a model's files gather, and holds off other installs.
    fn prepare(&self, name: &str) -> Result<(Installed, File)> {
        let (arriving, path) = (self.place("partial", name), self.0.join("install.lock"));
        for folder in [&arriving.folder, &self.0.join("models")] {
            fs::create_dir_all(folder).map_err(Error::file(folder))?;
        }
        let lock = File::create(&path).map_err(Error::file(&path))?;
        let busy = |_| Error::Refused("another speech model is being installed; wait for that to end".into());
        lock.try_lock().map_err(busy)?;
        Ok((arriving, lock))
    }

    /// Only a model that loads replaces one of the same name.
    fn admit(&self, arriving: Installed) -> Result<Installed> {
        let mut sums = serde_json::Map::new();
        for file in FILES {
            let path = arriving.folder.join(file);
            sums.insert(file.into(), checksum(&fs::read(&path).map_err(Error::file(&path))?).into());
        }
        let path = arriving.folder.join(CHECKSUMS);
        fs::write(&path, serde_json::Value::Object(sums).to_string()).map_err(Error::file(&path))?;
        if let Err(error) = Model::load(&arriving, "auto") {
            arriving.remove()?;
            return Err(error);
        }
        let model = self.place("models", &arriving.name);
        if model.folder.exists() {
            model.remove()?;
        }
        fs::rename(&arriving.folder, &model.folder).map_err(Error::file(&model.folder))?;
        self.choose(&model)?;
        Ok(model)
    }
}

impl Installed {
    pub fn bytes(&self) -> u64 {
        FILES.iter().filter_map(|file| self.folder.join(file).metadata().ok()).map(|about| about.len()).sum()
    }

    pub fn verify(&self) -> Result<()> {
        FILES.iter().try_for_each(|file| self.read(file).map(drop))
    }

    pub fn remove(&self) -> Result<()> {
        fs::remove_dir_all(&self.folder).map_err(Error::file(&self.folder))
    }

    /// A file's content, if it is still what was installed.
    pub(crate) fn read(&self, file: &str) -> Result<Vec<u8>> {
        let corrupt = |how: String| Error::Corrupt { name: self.name.clone(), how };
        let read = |file: &str| {
            fs::read(self.folder.join(file)).map_err(|error| corrupt(format!("{file}: {error}")))
        };
        let sums: BTreeMap<String, String> = serde_json::from_slice(&read(CHECKSUMS)?)
            .map_err(|error| corrupt(format!("{CHECKSUMS}: {error}")))?;
        let content = read(file)?;
        if sums.get(file) != Some(&checksum(&content)) {
            return Err(corrupt(format!("{file} has changed")));
        }
        Ok(content)
    }
}

fn checksum(content: &[u8]) -> String {
    hex::encode(digest(&SHA256, content))
}

fn full_name(given: &str) -> String {
    match given.contains('/') {
        true => given.into(),
        false => format!("openai/whisper-{}", given.to_lowercase().trim_start_matches("whisper-")),
    }
}

/// Whether it is safe as a part of a path and of a URL.
fn is_plain(part: &str) -> bool {
    part.starts_with(|first: char| first.is_ascii_alphanumeric())
        && !part.contains("--")
        && part.chars().all(|char| char.is_ascii_alphanumeric() || "-_.".contains(char))
}
