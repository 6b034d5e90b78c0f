//! Reads what Claude Code writes about itself: its status, and the transcripts of its agents. This runs outside the
//! sandbox, so it follows no link.

use std::{
    collections::HashMap,
    fs,
    io::{self, Read, Seek, SeekFrom},
    mem,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};
use tokio::task::spawn_blocking;
use uuid::Uuid;

use crate::{instructions::open_beneath, lines::LINE_BYTES};

pub const STATUS_FOLDER: &str = "sessions";
const TRANSCRIPTS: &str = "projects";
/// A longer row is passed over.
const MOST_BYTES: u64 = 4 * LINE_BYTES as u64;

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub session_id: String,
    pub version: String,
    #[serde(rename = "status")]
    pub activity: Activity,
    /// In Unix milliseconds.
    #[serde(rename = "statusUpdatedAt")]
    pub since: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum Activity {
    /// Also while only a sub-agent works.
    #[serde(rename = "busy")]
    Busy,
    #[serde(rename = "waiting")]
    Dialog,
    #[serde(other)]
    Idle,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubAgent {
    #[serde(skip)]
    pub id: String,
    pub tool_use_id: String,
}

#[derive(Default)]
pub struct News {
    /// None if it could not be read this time.
    pub status: Option<Status>,
    /// Whole lines, with whose they are unless the main agent's.
    pub rows: Vec<(Option<SubAgent>, Vec<u8>)>,
}

#[derive(Default)]
pub struct Files {
    folder: PathBuf,
    /// How much of each transcript is old.
    read: HashMap<PathBuf, u64>,
}

impl Files {
    /// Takes all that is there for old. Gives `saved` back if there is such a conversation to resume.
    pub async fn open(folder: &Path, saved: Option<Uuid>) -> (Self, Option<Uuid>) {
        let mut files = Self { folder: folder.to_owned(), read: HashMap::new() };
        let opened = spawn_blocking(move || {
            files.read = files.transcripts().into_iter().collect();
            let resumable = saved.filter(|id| files.has_conversation(id));
            (files, resumable)
        });
        opened.await.unwrap_or_default()
    }

    /// Must not be cancelled.
    pub async fn read(&mut self) -> News {
        let mut files = mem::take(self);
        let read = spawn_blocking(move || (files.news(), files));
        let news;
        (news, *self) = read.await.unwrap_or_default();
        news
    }

    /// A kill early in the first turn leaves no message.
    fn has_conversation(&self, id: &Uuid) -> bool {
        let named = self.read.keys().filter(|path| path.ends_with(format!("{id}.jsonl")));
        let mut contents = named.filter_map(|path| self.bytes(path, 0).ok());
        contents.any(|bytes| memchr::memmem::find(&bytes, br#""type":"user""#).is_some())
    }

    /// The status is read first, so that the rows are no older than it.
    fn news(&mut self) -> News {
        let status = self.entries(Path::new(STATUS_FOLDER), "json").find_map(|(path, _)| self.json(&path));
        let grown = self.transcripts().into_iter().filter_map(|(path, size)| self.new_rows(path, size));
        News { status, rows: grown.collect() }
    }

    fn new_rows(&mut self, path: PathBuf, size: u64) -> Option<(Option<SubAgent>, Vec<u8>)> {
        let from = *self.read.entry(path.clone()).and_modify(|read| *read = size.min(*read)).or_default();
        if from == size {
            return None;
        }
        let owner = match path.file_stem()?.to_str()?.strip_prefix("agent-") {
            Some(id) => {
                Some(SubAgent { id: id.into(), ..self.json::<SubAgent>(&path.with_extension("meta.json"))? })
            }
            None => None,
        };
        let mut bytes = self.bytes(&path, from).ok()?;
        let whole = memchr::memrchr(b'\n', &bytes).map_or(0, |end| end + 1);
        let used = if whole == 0 && bytes.len() as u64 == MOST_BYTES { MOST_BYTES } else { whole as u64 };
        self.read.insert(path, from + used);
        bytes.truncate(whole);
        Some((owner, bytes))
    }

    /// With their sizes. A sub-agent's come after the one with the call that started it.
    fn transcripts(&self) -> Vec<(PathBuf, u64)> {
        let mut found = Vec::new();
        for (project, _) in self.entries(Path::new(TRANSCRIPTS), "") {
            found.extend(self.entries(&project, "jsonl"));
            for (session, _) in self.entries(&project, "") {
                found.extend(self.entries(&session.join("subagents"), "jsonl"));
            }
        }
        found
    }

    fn entries(&self, folder: &Path, extension: &str) -> impl Iterator<Item = (PathBuf, u64)> {
        let entries = fs::read_dir(self.folder.join(folder)).into_iter().flatten().flatten();
        let sized = entries
            .filter_map(move |entry| Some((folder.join(entry.file_name()), entry.metadata().ok()?.len())));
        sized.filter(move |(path, _)| path.extension().unwrap_or_default() == extension)
    }

    fn json<T: DeserializeOwned>(&self, path: &Path) -> Option<T> {
        serde_json::from_slice(&self.bytes(path, 0).ok()?).ok()
    }

    fn bytes(&self, path: &Path, from: u64) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (open_beneath(&self.folder, path)?, Vec::new());
        file.seek(SeekFrom::Start(from))?;
        file.take(MOST_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
