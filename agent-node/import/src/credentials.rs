//! Finds the credentials in a server's settings, and leaves references in their place.

use std::collections::BTreeMap;

use belay_proto::catalog::documents::McpServer;

/// Parts of a name that give its value away.
const TELLING: &str = "key token secret pass pwd auth credential cookie session signature dsn bearer webhook";
const HARMLESS_HEADERS: [&str; 4] = ["accept", "accept-language", "content-type", "user-agent"];
/// A run of letters and digits this long is no word.
const OPAQUE_CHARS: usize = 16;

#[derive(Default)]
struct Found(BTreeMap<String, String>);

/// Returns them by variable. A setting wrongly taken for one costs a teammate one command, so doubt counts as yes.
pub fn take_from(server: &mut McpServer) -> BTreeMap<String, String> {
    let mut found = Found::default();
    for (name, value) in &mut server.env {
        if tells(name) || looks_secret(value) {
            found.take(name, value, 0);
        }
    }
    for (name, value) in &mut server.headers {
        if !HARMLESS_HEADERS.contains(&name.to_ascii_lowercase().as_str()) {
            found.take(name, value, after_scheme(value));
        }
    }
    let mut flag = String::new();
    for argument in &mut server.args {
        let previous = std::mem::replace(&mut flag, argument.clone());
        found.take_from_argument(&previous, argument);
    }
    found.take_from_url(&mut server.url);
    if let Some(secret) = server.oauth.as_mut().and_then(|client| client.client_secret.as_mut()) {
        found.take("CLIENT_SECRET", secret, 0);
    }
    found.0
}

impl Found {
    /// Takes `text` from `start` on, unless that holds a reference already.
    fn take(&mut self, name: &str, text: &mut String, start: usize) {
        let value = &text[start..];
        if value.trim().is_empty() || value.contains("${") {
            return;
        }
        let mut variable = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).to_ascii_uppercase();
        variable = variable.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while variable.is_empty() || self.0.get(&variable).is_some_and(|other| other != value) {
            variable.push('_');
        }
        self.0.insert(variable.clone(), value.to_owned());
        text.replace_range(start.., &format!("${{{variable}}}"));
    }

    /// `--token X`, `--token=X`, `-e TOKEN=X`, `--header "Authorization: Bearer X"`, a URL, or just X.
    fn take_from_argument(&mut self, previous: &str, argument: &mut String) {
        let is_name = |name: &&str| !name.contains(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
        let named =
            argument.split_once(['=', ':']).filter(|(name, value)| is_name(name) && !value.starts_with("//"));
        let named = named.map(|(name, value)| (name.to_owned(), value.trim_start().to_owned()));
        let is_value = !argument.starts_with('-');
        if is_value && previous.starts_with('-') && !previous.contains('=') && tells(previous) {
            self.take(previous, argument, 0);
        } else if let Some((name, value)) = named.filter(|(name, value)| tells(name) || looks_secret(value)) {
            let start = argument.len() - value.len() + after_scheme(&value);
            self.take(&name, argument, start);
        } else if argument.starts_with("http") && !has_login(argument) {
            self.take_from_url(argument);
        } else if looks_secret(argument) {
            self.take("ARGUMENT", argument, 0);
        }
    }

    /// The origin stays, so that whoever accepts the server sees where its calls go.
    fn take_from_url(&mut self, url: &mut String) {
        let authority = url.find("://").map_or(0, |at| at + 3);
        let Some(end) = url[authority..].find(['/', '?']).map(|at| authority + at + 1) else { return };
        if has_opaque_run(&url[end..]) || has_telling_parameter(url) {
            self.take("URL_PATH", url, end);
        }
    }
}

fn tells(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    TELLING.split(' ').any(|word| name.contains(word)) || name.split(['_', '-']).any(|word| word == "pat")
}

fn looks_secret(value: &str) -> bool {
    let is_path = value.starts_with(['/', '~']) || value.starts_with("./") || value.contains("@sha256:");
    has_login(value) || has_telling_parameter(value) || (!is_path && has_opaque_run(value))
}

fn has_login(value: &str) -> bool {
    value.split_once("://").is_some_and(|(_, rest)| rest.contains('@'))
}

/// In a query, a connection string or JSON.
fn has_telling_parameter(value: &str) -> bool {
    let pairs = value.split(['?', '&', ';', ',', ' ']);
    pairs.filter_map(|pair| pair.split_once('=').or(pair.split_once("\":"))).any(|(name, _)| tells(name))
}

fn has_opaque_run(value: &str) -> bool {
    let is_opaque = |run: &str| {
        run.len() >= OPAQUE_CHARS && run.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
    };
    let is_uuid = |run: &str| uuid::Uuid::try_parse(run).is_ok();
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_opaque)
        || value.split(['/', '=', '?', '&']).any(is_uuid)
}

/// Only the token is kept, so that the token alone is masked too.
fn after_scheme(value: &str) -> usize {
    let scheme = value.split_once(' ').map(|(scheme, _)| scheme.to_ascii_lowercase());
    scheme
        .filter(|scheme| ["bearer", "basic", "token"].contains(&scheme.as_str()))
        .map_or(0, |scheme| scheme.len() + 1)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn restored(mut server: McpServer) -> (String, McpServer) {
        let found = take_from(&mut server);
        let document = server.document();
        server.fill_in(|name| found.get(name).cloned());
        (document, server)
    }

    #[test]
    fn credentials_leave_the_document_wherever_people_put_them() {
        let args = [
            "-y",
            "@scope/server-files@2026.8.31",
            "/home/me/work",
            "--api-key",
            "HUSH1",
            "--token=HUSH2",
            "-e",
            "DB_PASSWORD=HUSH3",
            "--header",
            "Authorization: Bearer HUSH4",
            "postgresql://me:HUSH5@db/app",
            "https://example.com/mcp?apiKey=HUSH6",
            "HUSH7abcdef0123456789",
        ];
        let env = json!({"LOG": "warn", "GH_PAT": "HUSH8", "DB": "Server=db;Password=HUSH9", "H": r#"{"Authorization": "Bearer HUSH0"}"#});
        let local = json!({"command": "npx", "args": args, "env": env});
        let remote =
            json!({"url": "https://example.com/s/HUSHabcdef0123456789/mcp", "headers": {"X-Team": "HUSH"}});
        for (given, kept) in
            [(local, ["warn", "/home/me/work", "server-files"]), (remote, ["example.com"; 3])]
        {
            let server = McpServer::read(&given.to_string()).unwrap();
            let (document, filled) = restored(server.clone());
            assert!(
                !document.contains("HUSH") && kept.iter().all(|text| document.contains(text)),
                "{document}"
            );
            assert_eq!(filled, server);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn filling_in_gives_back_what_was_taken(args in vec("(--key|token|https://|Bearer |[=:/?@ é1a]){0,6}", 0..6)) {
            let server = McpServer { args, ..McpServer::default() };
            prop_assert_eq!(restored(server.clone()).1, server);
        }
    }
}
