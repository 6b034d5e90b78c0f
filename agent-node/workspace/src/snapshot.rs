//! Fetches one commit of a stranger's repository, to be read and never checked out.

use std::{path::Path, time::Duration};

use crate::{Error, Result, address::Address, blocking, git::Git};

const PATIENCE: Duration = Duration::from_secs(120);

/// Makes `git_dir` a bare repository with `commit`, or without one the tip of `revision`, or else of the default
/// branch. Returns the commit's id. It uses the owner's git configuration and credentials.
pub async fn snapshot(git_dir: &Path, url: &str, revision: &str, commit: &str) -> Result<String> {
    let address = Address::parse(url)?;
    let is_name = |c: char| c.is_alphanumeric() || "-_./@+".contains(c);
    if !revision.chars().all(is_name) || revision.starts_with(['-', '+']) {
        return Err(Error::Refused(format!("{:?} is not a branch or tag", format!("{revision:.100}"))));
    } else if !commit.is_empty() && !is_commit(commit) {
        return Err(Error::Refused(format!(
            "{:?} is not a commit's 40 hex digits",
            format!("{commit:.100}")
        )));
    }
    let dir = git_dir.to_owned();
    blocking(move || Ok(git2::Repository::init_bare(dir).map(drop)?)).await?;

    let fetch = |depth: &[&str], wanted: &str| {
        let git = Git::host(git_dir, format!("fetch {address}")).within(PATIENCE);
        let git = git.args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]).args(depth);
        git.arg("--").arg(address.expose()).arg(wanted).run()
    };
    let tip = if revision.is_empty() { "HEAD" } else { revision };
    let fetched = match fetch(&["--depth=1"], if commit.is_empty() { tip } else { commit }).await {
        // Some servers give a commit only as part of a branch's history.
        Err(Error::Git { .. }) if !commit.is_empty() => fetch(&[], tip).await,
        fetched => fetched,
    };
    fetched.map_err(|error| error.explain(|cause| Error::Unreachable { url: address.to_string(), cause }))?;

    let wanted = if commit.is_empty() { "FETCH_HEAD" } else { commit };
    let find = Git::host(git_dir, "find the commit").args(["rev-parse", "--verify"]);
    let found = find.arg(format!("{wanted}^{{commit}}")).run().await;
    let found = found
        .map_err(|error| error.explain(|_| Error::Refused(format!("{address} has no commit {wanted}"))))?;
    Ok(found.stdout.trim().to_owned())
}

pub fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
