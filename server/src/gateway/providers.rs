//! The providers that the gateway calls: the team's, and each person's own.

use std::path::Path;

use belay_proto::{Empty, GatewayKind, GatewayProvider, Ref, Role};
use http::HeaderValue;
use prost::Message;
use url::Url;

use super::seal::{self, Sealer};
use crate::{
    app::App,
    auth::Caller,
    changes::Write,
    db::Store,
    error::{Failure, Result},
    ids::{TenantId, new_id},
    limits, prefix,
};

const WRONG_FILE: &str = "this server's gateway.key is missing, or is not the one that encrypted it. Copy the file from \
    the replica or the earlier server that has it; if it is lost, remove the providers and add them again";

pub struct Stored {
    pub shown: GatewayProvider,
    trusted: bool,
    sealed_key: Vec<u8>,
}

/// A provider that is ready to be called.
pub struct Route {
    pub provider: GatewayProvider,
    pub client: reqwest::Client,
    pub key: String,
}

impl Stored {
    pub fn open(self, app: &App) -> Result<Route> {
        let GatewayProvider { name, base_url, .. } = &self.shown;
        let key = app.gateway.sealer.open(base_url, &self.sealed_key).ok_or_else(|| locked(name))?;
        let client = app.outbound.for_streams(base_url, self.trusted);
        let client = client.map_err(|why| Failure::not_now(format!("cannot call provider {name}: {why}")))?;
        Ok(Route { provider: self.shown, client, key })
    }
}

fn locked(name: &str) -> Failure {
    Failure::not_now(format!("cannot decrypt the key of provider {name}: {WRONG_FILE}"))
}

/// How many of these rows, each a `body` and a `sealed_key`, the secret in `home` does not open.
pub fn count_locked(home: &Path, rows: &[(Vec<u8>, Vec<u8>)]) -> usize {
    let sealer = Sealer::new(home.to_owned());
    let open = |(body, sealed): &(Vec<u8>, Vec<u8>)| {
        sealer.open(&GatewayProvider::decode(body.as_slice()).ok()?.base_url, sealed)
    };
    rows.iter().filter(|row| open(row).is_none()).count()
}

/// Tells the operator of a wrong secret when the server starts, and so before a request finds out.
pub async fn report_locked(app: App) {
    let Ok(mut store) = app.db.read(&TenantId::NONE).await else { return };
    let rows = store.across("SELECT body, sealed_key FROM gateway_providers").rows().await;
    let home = &app.gateway.sealer.home;
    let count = count_locked(home, &rows.unwrap_or_default());
    if count > 0 {
        let file = home.join(seal::FILE);
        tracing::error!(providers = count, file = %file.display(), "cannot decrypt a provider's key: {WRONG_FILE}");
    }
}

/// The team's and the person's own, oldest first.
pub async fn open_to(store: &mut Store, person: &str) -> Result<Vec<Stored>> {
    let list = "SELECT body, trusted, sealed_key FROM gateway_providers
        WHERE tenant_id = $1 AND (owner_id IS NULL OR owner_id = $2) ORDER BY position";
    let rows: Vec<(Vec<u8>, i64, Vec<u8>)> = store.sql(list).bind(person).rows().await?;
    let stored = |(body, trusted, sealed_key): (Vec<u8>, i64, _)| {
        Ok(Stored { shown: GatewayProvider::decode(body.as_slice())?, trusted: trusted == 1, sealed_key })
    };
    rows.into_iter().map(stored).collect()
}

/// The kinds that anyone in the tenant has a provider of.
pub async fn kinds(store: &mut Store) -> Result<Vec<GatewayKind>> {
    let all = store.sql("SELECT body FROM gateway_providers WHERE tenant_id = $1").messages().await?;
    Ok(all.iter().map(GatewayProvider::kind).collect())
}

pub async fn save(
    write: &mut Write,
    caller: &Caller,
    mut wanted: GatewayProvider,
) -> Result<GatewayProvider> {
    require_owner(caller, &wanted)?;
    wanted.name = wanted.name.trim().into();
    limits::required("the provider's name", &wanted.name, limits::NAME)?;
    limits::line("the provider's name", &wanted.name, limits::NAME)?;
    let key = std::mem::take(&mut wanted.api_key);
    limits::required("the API key", &key, limits::LINE)?;
    if !HeaderValue::from_str(key.trim()).is_ok_and(|value| value.to_str().is_ok()) {
        return Err(Failure::invalid(
            "the API key has a line break or a character outside ASCII: copy it again",
        ));
    }
    wanted.base_url = base_url(&wanted)?;
    let operator = "SELECT local_node FROM people WHERE tenant_id = $1 AND id = $2 AND local_node <> ''";
    let trusted = write.sql(operator).bind(&caller.person).value::<String>().await?.is_some();
    if !trusted {
        let checked = write.app.outbound.check(&wanted.base_url);
        checked.map_err(|why| Failure::invalid(format!("the base URL cannot be used: {why}")))?;
    }

    let mut others = open_to(write, &caller.person).await?;
    // Sealed with another secret than the rest, the key would work on this replica alone.
    let opens =
        |other: &Stored| write.app.gateway.sealer.open(&other.shown.base_url, &other.sealed_key).is_some();
    if let Some(other) = others.first().filter(|_| !others.iter().any(opens)) {
        return Err(locked(&other.shown.name));
    }
    let same = |other: &mut Stored| {
        other.shown.personal == wanted.personal && other.shown.name.eq_ignore_ascii_case(&wanted.name)
    };
    wanted.id = others.extract_if(.., same).next().map_or_else(new_id, |replaced| replaced.shown.id);
    others.push(Stored { shown: wanted.clone(), trusted, sealed_key: Vec::new() });
    limits::list("providers", &others)?;
    let sealed = write.app.gateway.sealer.seal(&wanted.base_url, key.trim())?;
    let (position, owner) =
        (write.next_position().await?, if wanted.personal { caller.person.as_str() } else { "" });
    let save = "INSERT INTO gateway_providers (tenant_id, id, position, owner_id, trusted, sealed_key, body)
        VALUES ($1, $2, $3, NULLIF($4, ''), $5, $6, $7)
        ON CONFLICT (tenant_id, id) DO UPDATE SET trusted = $5, sealed_key = $6, body = $7";
    let save = write.sql(save).bind(&wanted.id).bind(position).bind(owner);
    save.flag(trusted).bind(sealed).encoded(&wanted).run().await?;
    Ok(wanted)
}

pub async fn remove(write: &mut Write, caller: &Caller, given: Ref) -> Result<Empty> {
    let names = |row: &Stored| (row.shown.id.clone(), vec![row.shown.name.clone()]);
    let known = open_to(write, &caller.person).await?;
    let found = prefix::named("provider", "belay gateway provider list", &given.id, known, names)?.shown;
    require_owner(caller, &found)?;
    write.sql("DELETE FROM gateway_providers WHERE tenant_id = $1 AND id = $2").bind(found.id).run().await?;
    Ok(Empty {})
}

fn require_owner(caller: &Caller, provider: &GatewayProvider) -> Result<()> {
    let why = "only an admin sets the team's providers: ask one, or add a personal provider";
    (provider.personal || caller.role == Role::Admin).then_some(()).ok_or_else(|| Failure::forbidden(why))
}

/// With no `/v1`, which the OpenAI SDKs' base URLs have and Anthropic's do not.
fn base_url(provider: &GatewayProvider) -> Result<String> {
    let given = match (provider.base_url.trim(), provider.kind()) {
        ("", GatewayKind::Anthropic) => "https://api.anthropic.com",
        ("", GatewayKind::Openai) => "https://api.openai.com",
        (given, _) => given,
    };
    limits::line("the base URL", given, limits::LINE)?;
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none()
    };
    let why = "the base URL cannot be used: write https://HOST or https://HOST/PATH, with no login or query";
    let url = Url::parse(given).ok().filter(is_plain).ok_or_else(|| Failure::invalid(why))?;
    Ok(url.as_str().trim_end_matches('/').trim_end_matches("/v1").into())
}
