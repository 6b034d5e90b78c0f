//! Where a forge is, and which of its projects an address names.

use std::fmt;

use belay_proto::ForgeKind;
use url::{Host, Url};

use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    kind: ForgeKind,
    url: Url,
}

/// A project's path on its site, such as `group/subgroup/app`.
#[derive(Clone, Debug, PartialEq)]
pub struct Project(String);

impl Site {
    /// An empty address means the hosted service.
    pub fn new(kind: ForgeKind, given: &str) -> Result<Self> {
        let address = match (given.trim(), kind) {
            ("", ForgeKind::Github) => "https://github.com".into(),
            ("", ForgeKind::Gitlab) => "https://gitlab.com".into(),
            (given, _) if given.contains("://") => given.to_owned(),
            (host, _) => format!("https://{host}"),
        };
        let mut url = Url::parse(&address).map_err(|_| Error::Address("is not a URL"))?;
        if !is_private_channel(&url) {
            return Err(Error::Address("must use HTTPS, or the token would cross the network in the clear"));
        }
        if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some() {
            return Err(Error::Address("has a user, a query or a fragment"));
        }
        // Only GitLab can be installed below a path.
        let path = url.path().trim_end_matches('/').trim_end_matches("/api/v4").to_owned();
        url.set_path(if kind == ForgeKind::Gitlab { &path } else { "" });
        Ok(Self { kind, url })
    }

    pub fn kind(&self) -> ForgeKind {
        self.kind
    }

    pub(crate) fn api(&self) -> Url {
        let (mut api, host) = (self.url.clone(), self.url.host_str().unwrap_or_default());
        match self.kind {
            ForgeKind::Github if host == "github.com" || host.ends_with(".ghe.com") => {
                api.set_host(Some(&format!("api.{host}"))).ok();
            }
            ForgeKind::Github => api.set_path("/api/v3"),
            ForgeKind::Gitlab => api.set_path(&format!("{}/api/v4", self.root())),
        }
        api
    }

    fn root(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    /// The project that a web address or a clone URL names, if it is on this site.
    pub fn project(&self, address: &str) -> Option<Project> {
        let url = match address.trim() {
            address if address.contains("://") => Url::parse(address),
            scp => {
                Url::parse(&format!("ssh://{}", scp.split_once(':').map(|(at, path)| [at, path])?.join("/")))
            }
        };
        let (url, own) = (url.ok()?, self.url.host_str()?);
        let host = url.host_str()?.to_lowercase();
        let path = match url.scheme() {
            "http" | "https" if host == own && url.port() == self.url.port() => {
                url.path().strip_prefix(self.root())?.strip_prefix('/')?
            }
            // The hosted services also take ssh on port 443, under these names.
            "ssh" if ["", "ssh.", "altssh."].iter().any(|alias| host == format!("{alias}{own}")) => {
                url.path()
            }
            _ => return None,
        };
        // What follows is a page of the project, such as its issues.
        let most = if self.kind == ForgeKind::Github { 2 } else { usize::MAX };
        let names =
            path.split('/').filter(|name| !name.is_empty()).take_while(|name| *name != "-").take(most);
        let path = names.collect::<Vec<_>>().join("/");
        let path = path.strip_suffix(".git").unwrap_or(&path);
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..")
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        (path.contains('/') && path.split('/').all(is_name)).then(|| Project(path.to_owned()))
    }

    /// The project with this path.
    pub(crate) fn named(&self, path: &str) -> Option<Project> {
        self.project(&format!("{self}/{path}"))
    }

    pub fn web_url(&self, project: &Project) -> String {
        format!("{self}/{project}")
    }
}

pub(crate) fn is_private_channel(url: &Url) -> bool {
    match (url.scheme(), url.host()) {
        ("https", Some(_)) | ("http", Some(Host::Domain("localhost"))) => true,
        ("http", Some(Host::Ipv4(address))) => address.is_loopback(),
        ("http", Some(Host::Ipv6(address))) => address.is_loopback(),
        _ => false,
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url.as_str().trim_end_matches('/'))
    }
}

impl fmt::Display for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use ForgeKind::{Github, Gitlab};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn each_kind_of_site_has_its_documented_api() {
        for (kind, given, api) in [
            (Github, "", "https://api.github.com/"),
            (Github, " GitHub.com/acme ", "https://api.github.com/"),
            (Github, "acme.ghe.com", "https://api.acme.ghe.com/"),
            (Github, "https://git.example:8443/", "https://git.example:8443/api/v3"),
            (Gitlab, "", "https://gitlab.com/api/v4"),
            (Gitlab, "git.example/lab/api/v4/", "https://git.example/lab/api/v4"),
        ] {
            assert_eq!(Site::new(kind, given).unwrap().api().as_str(), api);
        }
        for bad in ["http://git.example", "ftp://git.example", "https://me:secret@git.example", "https://"] {
            assert!(Site::new(Gitlab, bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_project_is_known_by_any_of_its_addresses_and_only_on_its_site() {
        let site = Site::new(Gitlab, "git.example/lab").unwrap();
        for address in [
            "https://git.example/lab/a/b/c.git",
            "https://me:secret@GIT.example/lab/a/b/c/",
            "https://git.example/lab/a/b/c/-/issues?label=x",
            "git@git.example:a/b/c.git",
            "ssh://git@git.example:2222/a/b/c.git",
        ] {
            assert_eq!(site.project(address), Some(Project("a/b/c".into())), "{address}");
        }
        for address in [
            "https://git.example.other.example/lab/a/b",
            "https://git.example@other.example/lab/a/b",
            "https://git.example:444/lab/a/b",
            "https://git.example/laboratory/a/b",
            "https://git.example/lab/a",
            "/home/me/git.example/a/b",
        ] {
            assert_eq!(site.project(address), None, "{address}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn no_project_leaves_its_place_in_the_api(path in r"([a-c./?#\\]|%2e|%2F|\.git){0,12}") {
            let site = Site::new(Github, "git.example").unwrap();
            if let Some(project) = site.project(&format!("git@git.example:{path}")) {
                let url = Url::parse(&format!("{}/repos/{project}/pulls", site.api())).unwrap();
                prop_assert_eq!(url.path_segments().unwrap().count(), 6, "{}", url);
            }
        }
    }
}
