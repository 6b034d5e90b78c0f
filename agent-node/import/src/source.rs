//! Where a marketplace is, from what a person typed.

use std::path::{Path, PathBuf};

use crate::{Result, refuse};

#[derive(Debug, PartialEq)]
pub enum Source {
    Folder(PathBuf),
    /// Of the marketplace's file alone.
    Url(String),
    Git(Remote),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remote {
    pub url: String,
    /// A branch or tag. Empty for the default branch.
    pub revision: String,
    /// Goes before `revision`, if there is one.
    pub commit: String,
}

impl Source {
    pub fn parse(given: &str) -> Result<Self> {
        let (place, revision) = given.split_once('#').unwrap_or((given, ""));
        let git = |url: &str, revision: &str| {
            Ok(Self::Git(Remote { url: url.into(), revision: revision.into(), commit: String::new() }))
        };
        let is_named_git = place.trim_end_matches('/').ends_with(".git");
        if given.starts_with('/') && !is_named_git {
            let path = Path::new(given);
            let root = path.ancestors().nth(2).filter(|_| path.ends_with(crate::marketplace::FILE));
            Ok(Self::Folder(root.unwrap_or(path).into()))
        } else if let Some(rest) = place.strip_prefix("https://").or(place.strip_prefix("http://")) {
            let path = rest.split('?').next().unwrap_or_default();
            let on_forge = ["github.com/", "gitlab.com/"].iter().any(|host| path.starts_with(host));
            let is_git = is_named_git || path.contains("/_git/") || (on_forge && !path.ends_with(".json"));
            if is_git || !revision.is_empty() { git(place, revision) } else { Ok(Self::Url(place.into())) }
        } else if place.contains(':') || place.starts_with('/') {
            git(place, revision)
        } else {
            let (repo, revision) = place.split_once('@').unwrap_or((place, revision));
            match github(repo) {
                Some(url) => git(&url, revision),
                None => refuse(format!(
                    "`{given:.200}` is not a marketplace's place: give OWNER/REPO, a git URL, the URL of a \
                     marketplace.json, or a folder's absolute path"
                )),
            }
        }
    }

    pub fn is_local(&self) -> bool {
        match self {
            Self::Folder(_) => true,
            Self::Url(_) => false,
            Self::Git(remote) => remote.is_local(),
        }
    }
}

impl Remote {
    /// Git takes anything without a host for a path.
    pub fn is_local(&self) -> bool {
        self.url
            .split_once(':')
            .is_none_or(|(start, _)| start.contains('/') || start.eq_ignore_ascii_case("file"))
    }
}

/// The URL of `OWNER/REPO`.
pub(crate) fn github(repo: &str) -> Option<String> {
    let (owner, name) = repo.split_once('/')?;
    let is_plain = |word: &str, also: &[u8]| {
        !word.trim_matches('.').is_empty()
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || also.contains(&byte))
    };
    (is_plain(owner, b"-_") && is_plain(name, b"-_."))
        .then(|| format!("https://github.com/{owner}/{}.git", name.trim_end_matches(".git")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_name_a_marketplace_is_told_apart() {
        let git = |url: &str, revision: &str| {
            Source::Git(Remote { url: url.into(), revision: revision.into(), ..Remote::default() })
        };
        for (given, source) in [
            ("acme/tools", git("https://github.com/acme/tools.git", "")),
            ("acme/tools@v2", git("https://github.com/acme/tools.git", "v2")),
            ("https://gitlab.com/acme/tools#main", git("https://gitlab.com/acme/tools", "main")),
            ("git@example.com:acme/tools.git", git("git@example.com:acme/tools.git", "")),
            ("/srv/tools.git#v1", git("/srv/tools.git", "v1")),
            ("https://example.com/market", Source::Url("https://example.com/market".into())),
            ("/src/c#/tools/.claude-plugin/marketplace.json", Source::Folder("/src/c#/tools".into())),
        ] {
            assert_eq!(Source::parse(given).unwrap(), source);
        }
        assert!(["", "tools", "./tools", "../a", "a/b/c"].iter().all(|given| Source::parse(given).is_err()));
    }
}
