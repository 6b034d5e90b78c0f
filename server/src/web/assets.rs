//! The web client's files, which build.rs embeds.
//!
//! The page names its files under `/_/BUILD/`, where they never change. So a browser keeps them for good, and can
//! never mix two builds.

use std::{
    hash::{DefaultHasher, Hasher},
    sync::LazyLock,
};

use axum::{
    extract::State,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderName, StatusCode, Uri, header};

use crate::app::App;

struct Asset {
    path: &'static str,
    etag: &'static str,
    plain: &'static [u8],
    /// Each with its content coding, best first. Only a release build has any.
    compressed: &'static [(&'static str, &'static [u8])],
}

static ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// Differs whenever any file does.
static BUILD: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    ASSETS.iter().for_each(|asset| hasher.write(asset.etag.as_bytes()));
    format!("{:x}", hasher.finish())
});

/// The files in which the server fills in the build and the sub-path.
const TEMPLATES: [&str; 3] = ["/index.html", "/sw.js", "/build.txt"];
/// The screens that are fetched only when one of them is opened.
const LATER: &str = "/split_later.wasm";
const ASK_FIRST: &str = "no-cache";
const FOR_GOOD: &str = "public, max-age=31536000, immutable";

pub async fn serve(State(app): State<App>, uri: Uri, request: HeaderMap) -> Response {
    let versioned = uri.path().strip_prefix("/_/").and_then(|rest| rest.strip_prefix(BUILD.as_str()));
    // A path that names no file is one of the client's own routes.
    let path = versioned.unwrap_or(if uri.path().contains('.') { uri.path() } else { "/index.html" });
    match ASSETS.iter().find(|asset| asset.path == path) {
        Some(asset) if TEMPLATES.contains(&path) => asset.filled_in(app.base_path(), &request),
        Some(asset) => asset.respond(&request, if versioned.is_some() { FOR_GOOD } else { ASK_FIRST }),
        None => (StatusCode::NOT_FOUND, "no such file\n").into_response(),
    }
}

impl Asset {
    fn filled_in(&self, base_path: &str, request: &HeaderMap) -> Response {
        self.unless_held(request, &format!("\"{}{base_path}\"", *BUILD), ASK_FIRST, || {
            let needed = ASSETS.iter().map(|asset| asset.path);
            let needed =
                needed.filter(|path| !TEMPLATES.contains(path) && *path != LATER && !path.ends_with(".png"));
            String::from_utf8_lossy(self.plain)
                .replace("=\"/", "=\"{base}/_/{build}/")
                .replace("{base}", base_path)
                .replace("{build}", &BUILD)
                .replace("{files}", &needed.collect::<Vec<_>>().join(" "))
        })
    }

    fn respond(&self, request: &HeaderMap, caching: &str) -> Response {
        self.unless_held(request, self.etag, caching, || {
            let compressed = self.compressed.iter().find(|(coding, _)| accepts(request, coding));
            let coding = compressed.map(|(coding, _)| [(header::CONTENT_ENCODING, *coding)]);
            (coding, compressed.map_or(self.plain, |(_, body)| body))
        })
    }

    fn unless_held<R: IntoResponse>(
        &self,
        request: &HeaderMap,
        etag: &str,
        caching: &str,
        body: impl FnOnce() -> R,
    ) -> Response {
        // The tag is weak because all codings share it.
        let weak = format!("W/{etag}");
        let caching =
            [(header::ETAG, &*weak), (header::CACHE_CONTROL, caching), (header::VARY, "accept-encoding")];
        if list(request, header::IF_NONE_MATCH).any(|held| held.ends_with(etag)) {
            return (StatusCode::NOT_MODIFIED, caching).into_response();
        }
        (caching, [(header::CONTENT_TYPE, self.content_type())], body()).into_response()
    }

    fn content_type(&self) -> &'static str {
        match self.path.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("wasm") => "application/wasm",
            Some("svg") => "image/svg+xml",
            Some("png") => "image/png",
            Some("txt") => "text/plain; charset=utf-8",
            Some("json") => "application/json",
            Some("webmanifest") => "application/manifest+json",
            _ => "application/octet-stream",
        }
    }
}

fn list(request: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let lines = request.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}

fn accepts(request: &HeaderMap, coding: &str) -> bool {
    list(request, header::ACCEPT_ENCODING).any(|offer| {
        let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
        name.trim() == coding && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_browser_gets_the_best_coding_that_it_accepts() {
        let asset =
            Asset { path: "/app.js", etag: "\"1\"", plain: b"", compressed: &[("br", b""), ("gzip", b"")] };
        for (offer, expected) in [
            ("gzip, deflate, br, zstd", Some("br")),
            ("gzip;q=0.5, br; q=0", Some("gzip")),
            ("identity", None),
        ] {
            let response = asset.respond(
                &HeaderMap::from_iter([(header::ACCEPT_ENCODING, offer.parse().unwrap())]),
                ASK_FIRST,
            );
            let coding = response.headers().get(header::CONTENT_ENCODING);
            assert_eq!(coding.map(|coding| coding.to_str().unwrap()), expected, "{offer}");
        }
    }
}
