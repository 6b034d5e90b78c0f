//! Who may sign in, and how. The CLI layers these like every other setting.

use serde::{Deserialize, Serialize, Serializer};
use url::Url;

use crate::error::Error;

#[derive(Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct AccessSettings {
    /// Empty for no OIDC provider.
    pub oidc_issuer: String,
    pub oidc_client_id: String,
    /// Empty for a public client.
    #[serde(serialize_with = "hidden")]
    pub oidc_client_secret: String,
    /// Separated by commas. The provider's accounts in these domains join the first tenant, and no others sign in.
    pub allowed_domains: String,
    /// Whether anyone may make an account, which gets a tenant of its own.
    pub open_registration: bool,
    pub access_token_secs: u64,
    /// Calls a second for each person; 0 for no limit.
    pub rate_limit: u32,
    /// The Bot API's origin. Whoever runs it can speak for every linked chat, so it is the operator's to set.
    pub telegram_api_url: String,
}

impl Default for AccessSettings {
    fn default() -> Self {
        Self {
            oidc_issuer: String::new(),
            oidc_client_id: String::new(),
            oidc_client_secret: String::new(),
            allowed_domains: String::new(),
            open_registration: false,
            access_token_secs: 900,
            rate_limit: 1000,
            telegram_api_url: "https://api.telegram.org".into(),
        }
    }
}

impl AccessSettings {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let issuer = Url::parse(&self.oidc_issuer).ok();
        let problem = if !(1..=86_400).contains(&self.access_token_secs) {
            "`access_token_secs` must be between 1 and 86400"
        } else if !Url::parse(&self.telegram_api_url)
            .is_ok_and(|url| url.scheme() == "https" || is_loopback(&url))
        {
            "`telegram_api_url` must be an https:// URL, or one on this machine"
        } else if self.oidc_issuer.is_empty() {
            if self.oidc_client_id.is_empty() && self.domains().next().is_none() {
                return Ok(());
            }
            "`oidc_client_id` and `allowed_domains` need a provider: set `oidc_issuer` too"
        } else if !issuer.as_ref().is_some_and(|url| url.scheme() == "https" || is_loopback(url)) {
            "`oidc_issuer` must be an https:// URL, such as https://accounts.google.com"
        } else if self.oidc_client_id.is_empty() {
            "`oidc_issuer` is set: also set `oidc_client_id`, which the provider gave you"
        } else {
            return Ok(());
        };
        Err(Error::AccessSetting(problem))
    }

    pub(super) fn domains(&self) -> impl Iterator<Item = &str> {
        let domains = self.allowed_domains.split([',', ' ']).map(|domain| domain.trim_start_matches('@'));
        domains.filter(|domain| !domain.is_empty())
    }
}

fn hidden<S: Serializer>(secret: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(if secret.is_empty() { "" } else { "***" })
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
