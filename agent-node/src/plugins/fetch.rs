//! Fetches a marketplace or a plugin for the node's owner. It always reads the marketplace's file itself, so a
//! request can name nothing that the marketplace does not offer.

use std::{fs, path::PathBuf, time::Duration};

use belay_import::{
    marketplace::{self, FILE, Listing, MAX_FILE_BYTES, Place},
    source::{Remote, Source},
    tree::Tree,
};
use belay_proto::{FetchPlugin, Marketplace, MarketplaceListing, Plugin};
use belay_workspace::{is_commit, redact, snapshot};
use reqwest::header::LOCATION;
use url::Url;

use super::folders::{adopt, mark_used, remove_unused};
use crate::{
    Error, Result,
    machine::{Machine, blocking, causes},
};

/// Long enough to browse, preview and install with one fetch.
const KEPT_UNUSED: Duration = Duration::from_secs(24 * 60 * 60);
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;

struct Files {
    tree: Tree,
    /// The repository or the folder.
    source: String,
    commit: String,
}

pub async fn listing(machine: &Machine, source: &str) -> Result<MarketplaceListing> {
    let (Listing { name, description, entries, problems }, files) = read(machine, source, "").await?;
    let (source, commit) = (source.into(), files.map(|files| files.commit).unwrap_or_default());
    let marketplace = Marketplace {
        name,
        source,
        commit,
        description,
        offers: entries.len() as u32,
        problems,
        ..Default::default()
    };
    Ok(MarketplaceListing {
        marketplace: Some(marketplace),
        offers: entries.into_iter().map(|entry| entry.offer).collect(),
    })
}

pub async fn plugin(machine: &Machine, FetchPlugin { source, commit, name }: FetchPlugin) -> Result<Plugin> {
    let refused = |why: &str| Error::Refused(format!("cannot use the plugin `{name:.100}`: {why}"));
    let (listing, own_files) = read(machine, &source, &commit).await?;
    let entry = listing.entries.into_iter().find(|entry| entry.offer.name == name);
    let mut entry = entry.ok_or_else(|| refused("its marketplace does not list it any more"))?;
    let Place { remote, folder } = entry.place.take().ok_or_else(|| refused(&entry.offer.obstacle))?;
    let files = match remote {
        Some(remote) => commit_of(machine, remote).await?,
        None => own_files.ok_or_else(|| refused("its marketplace has no files"))?,
    };
    let Files { tree, source: own_source, commit } = files;
    let plugin = blocking(move || Ok(belay_import::plugin::read(&tree, &folder, &entry))).await?;
    let plugin = plugin.map_err(|why| refused(&why.0))?;
    Ok(Plugin { marketplace: listing.name, marketplace_source: source, source: own_source, commit, ..plugin })
}

async fn read(machine: &Machine, given: &str, commit: &str) -> Result<(Listing, Option<Files>)> {
    if redact(given) != given {
        let fix = "which the server would store: take it out, and let git's credential helper give it";
        return Err(Error::Refused(format!("the address has a login in it, {fix}")));
    }
    let source = Source::parse(given)?;
    let (mut text, files) = match &source {
        Source::Url(url) => (Some(download(machine, url).await?), None),
        Source::Folder(root) => {
            let source = root.display().to_string();
            (None, Some(Files { tree: Tree::folder(root.clone()), source, commit: String::new() }))
        }
        Source::Git(remote) => {
            (None, Some(commit_of(machine, Remote { commit: commit.into(), ..remote.clone() }).await?))
        }
    };
    let given = given.to_owned();
    blocking(move || {
        if let Some(files) = &files {
            text = files.tree.text(FILE)?;
        }
        let text = text.ok_or_else(|| Error::Refused(format!("{given} has no {FILE}; check the address")))?;
        let listing =
            marketplace::read(&text, &source).map_err(|why| Error::Refused(format!("{given}: {why}")))?;
        Ok((listing, files))
    })
    .await
}

/// Commits are kept by their id for a while.
async fn commit_of(machine: &Machine, Remote { url, revision, mut commit }: Remote) -> Result<Files> {
    let kept: PathBuf = crate::own_folder(&machine.home).join("marketplaces");
    if !is_commit(&commit) || mark_used(&kept.join(&commit)).is_err() {
        let draft = fs::create_dir_all(&kept)
            .and_then(|()| tempfile::tempdir_in(&kept))
            .map_err(Error::file(&kept))?;
        commit = snapshot(draft.path(), &url, &revision, &commit).await?;
        let place = kept.join(&commit);
        adopt(draft.path(), &place).and_then(|()| mark_used(&place)).map_err(Error::file(place))?;
    }
    blocking(move || {
        remove_unused(&kept, KEPT_UNUSED);
        Ok(Files { tree: Tree::commit(&kept.join(&commit), &commit)?, source: redact(&url), commit })
    })
    .await
}

async fn download(machine: &Machine, address: &str) -> Result<String> {
    let refused = |why: &str| Error::Refused(format!("cannot download {address}: {why}"));
    let failed = |error: reqwest::Error| refused(&causes(&error.without_url()));
    let mut url = Url::parse(address).map_err(|error| refused(&error.to_string()))?;
    for _ in 0..=MAX_REDIRECTS {
        let mut response =
            machine.http().await?.get(url.clone()).timeout(PATIENCE).send().await.map_err(failed)?;
        let status = response.status();
        if let Some(location) = response.headers().get(LOCATION).filter(|_| status.is_redirection()) {
            let next = location.to_str().ok().and_then(|location| url.join(location).ok());
            let next = next.filter(|next| next.scheme() == "https" || next.scheme() == url.scheme());
            url = next.ok_or_else(|| refused("it redirects to an address without encryption"))?;
            continue;
        }
        if !status.is_success() {
            return Err(refused(&format!(
                "the answer is {status}; if it is a repository, end its URL with .git"
            )));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_FILE_BYTES {
                return Err(refused(&format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
            }
        }
        return String::from_utf8(body).map_err(|_| refused("it is not UTF-8"));
    }
    Err(refused("it redirects too often"))
}
