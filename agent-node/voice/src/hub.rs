//! Downloads a model from Hugging Face, or from the mirror that `HF_ENDPOINT` names.

use std::{
    env,
    fs::{self, File},
    io::Write,
    path::Path,
    time::Duration,
};

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use reqwest::{Client, Response, StatusCode, header::RANGE};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{Error, Result, model::FILES, network::Config};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Hub {
    endpoint: String,
    token: Option<String>,
    client: Client,
}

/// In bytes, of one file.
#[derive(Clone, Copy)]
pub struct Progress {
    pub file: &'static str,
    pub done: u64,
    pub total: u64,
}

#[derive(Deserialize)]
struct Revision {
    sha: String,
}

#[derive(Deserialize)]
struct Entry {
    path: String,
    /// Git's id of the blob, which for a large file is only a pointer.
    oid: String,
    #[serde(default)]
    size: u64,
    lfs: Option<LargeFile>,
}

#[derive(Deserialize)]
struct LargeFile {
    /// The SHA-256 of the content.
    oid: String,
}

impl Entry {
    fn matches(&self, content: &[u8]) -> bool {
        let (algorithm, header, expected) = match &self.lfs {
            Some(large) => (&SHA256, String::new(), &large.oid),
            None => (&SHA1_FOR_LEGACY_USE_ONLY, format!("blob {}\0", content.len()), &self.oid),
        };
        let mut digest = Context::new(algorithm);
        digest.update(header.as_bytes());
        digest.update(content);
        hex::encode(digest.finish()) == *expected
    }
}

impl Hub {
    /// Reads `HF_ENDPOINT` and `HF_TOKEN`, as Hugging Face's own clients do.
    pub fn from_environment() -> Result<Self> {
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let client = Client::builder().connect_timeout(PATIENCE).read_timeout(PATIENCE).build();
        let client = client.map_err(|error| Error::Download(endpoint.clone(), error))?;
        Ok(Self { endpoint: endpoint.trim_end_matches('/').into(), token: variable("HF_TOKEN"), client })
    }

    /// Completes the files in `folder`, all from one revision.
    pub(crate) async fn fetch(
        &self,
        name: &str,
        folder: &Path,
        mut progress: impl FnMut(Progress),
    ) -> Result<()> {
        let Revision { sha } = self.ask(name, "revision/main").await?;
        let entries: Vec<Entry> = self.ask(name, &format!("tree/{sha}")).await?;
        for file in FILES {
            let entry = entries.iter().find(|entry| entry.path == file);
            let entry = entry.ok_or_else(|| Error::NotWhisper(name.into(), format!("it has no {file}")))?;
            let (source, target) = (format!("{name}/resolve/{sha}/{file}"), folder.join(file));
            let mut report = |done| progress(Progress { file, done, total: entry.size });
            let content = loop {
                let was_begun = length(&target) > 0;
                self.complete(name, &source, &target, entry.size, &mut report).await?;
                let content = fs::read(&target).map_err(Error::file(&target))?;
                if entry.matches(&content) {
                    break content;
                }
                fs::remove_file(&target).map_err(Error::file(&target))?;
                // What an earlier run left may be of an older revision.
                if !was_begun {
                    let why = format!("{file} of {name} arrived with the wrong checksum; try again later");
                    return Err(Error::Refused(why));
                }
            };
            // Before the weights of some other kind of model are fetched.
            if file == "config.json" {
                serde_json::from_slice::<Config>(&content)
                    .map_err(|error| Error::NotWhisper(name.into(), format!("{file}: {error}")))?;
            }
        }
        Ok(())
    }

    /// Fetches what `target` lacks of `size` bytes.
    async fn complete(
        &self,
        name: &str,
        source: &str,
        target: &Path,
        size: u64,
        report: &mut impl FnMut(u64),
    ) -> Result<()> {
        let mut file = File::options().create(true).append(true).open(target).map_err(Error::file(target))?;
        let mut done = length(target);
        if done >= size {
            return Ok(());
        }
        let mut response = self.get(name, source, done).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            done = 0;
            file.set_len(0).map_err(Error::file(target))?;
        }
        while done < size
            && let Some(chunk) = response.chunk().await.map_err(|error| self.failed(error))?
        {
            file.write_all(&chunk).map_err(Error::file(target))?;
            done += chunk.len() as u64;
            report(done);
        }
        Ok(())
    }

    async fn ask<T: DeserializeOwned>(&self, name: &str, about: &str) -> Result<T> {
        let response = self.get(name, &format!("api/models/{name}/{about}"), 0).await?;
        response.json().await.map_err(|error| self.failed(error))
    }

    /// Large files are redirected to another host, to which reqwest passes the range and not the token.
    async fn get(&self, name: &str, path: &str, from: u64) -> Result<Response> {
        let mut request = self.client.get(format!("{}/{path}", self.endpoint));
        if from > 0 {
            request = request.header(RANGE, format!("bytes={from}-"));
        }
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let response = request.send().await.map_err(|error| self.failed(error))?;
        // The hub answers 401 for a name that does not exist.
        if [401, 403, 404].contains(&response.status().as_u16()) {
            let fix = "check the name, and set HF_TOKEN if the model is private";
            return Err(Error::Refused(format!("{} offers no model {name}; {fix}", self.endpoint)));
        }
        response.error_for_status().map_err(|error| self.failed(error))
    }

    fn failed(&self, error: reqwest::Error) -> Error {
        Error::Download(self.endpoint.clone(), error.without_url())
    }
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |about| about.len())
}
