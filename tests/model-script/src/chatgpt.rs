//! What a ChatGPT subscription reaches: the Responses API under another path, behind tokens that expire.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};

use crate::{anthropic::items, responses, script::Script};

const ACCOUNT: &str = "made-up-account";
const DEVICE_CODE: &str = "MADE-UP123";
/// An unsigned token whose one claim names `ACCOUNT`, which is where Codex reads it.
const ID_TOKEN: &str = "e30.eyJodHRwczovL2FwaS5vcGVuYWkuY29tL2F1dGgiOnsiY2hhdGdwdF9hY2NvdW50X2lkIjoibWFkZS11cC1hY2NvdW50In19.c2ln";

/// One sign-in. Only its newest tokens work, and each refresh token only once.
#[derive(Default)]
pub struct Subscription {
    renewals: AtomicUsize,
    expired: AtomicBool,
    revoked: AtomicBool,
    code_entered: AtomicBool,
}

impl Subscription {
    /// As `codex login` would write it now.
    pub fn auth_file(&self) -> String {
        format!("{:#}", json!({ "OPENAI_API_KEY": null, "tokens": self.tokens() }))
    }

    /// What the person does with the code of `codex login --device-auth`.
    pub fn enter_code(&self, code: &str) {
        self.code_entered.store(code == DEVICE_CODE, SeqCst);
    }

    fn tokens(&self) -> Value {
        json!({
            "id_token": ID_TOKEN,
            "access_token": self.token("access"),
            "refresh_token": self.token("refresh"),
            "account_id": ACCOUNT,
        })
    }

    pub fn expire(&self) {
        self.expired.store(true, SeqCst);
    }

    pub fn revoke(&self) {
        self.expire();
        self.revoked.store(true, SeqCst);
    }

    pub fn renewals(&self) -> usize {
        self.renewals.load(SeqCst)
    }

    fn token(&self, kind: &str) -> String {
        format!("made-up-{kind}-token-{}", self.renewals())
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let has = |name, value: &str| headers.get(name).is_some_and(|given| given == value);
        !self.expired.load(SeqCst)
            && has("authorization", &format!("Bearer {}", self.token("access")))
            && has("chatgpt-account-id", ACCOUNT)
    }
}

pub fn routes() -> Router<Arc<Script>> {
    Router::new()
        .route("/api/accounts/deviceauth/usercode", post(device_code))
        .route("/api/accounts/deviceauth/token", post(device_grant))
        .route("/oauth/token", post(issue))
        .route("/backend-api/codex/models", get(models))
        .route("/backend-api/codex/responses", post(answer))
}

fn refusal(status: StatusCode, code: &str) -> Response {
    (status, Json(json!({ "error": { "code": code, "message": code } }))).into_response()
}

async fn device_code() -> Json<Value> {
    Json(json!({ "device_auth_id": "made-up", "user_code": DEVICE_CODE, "interval": "1" }))
}

async fn device_grant(State(script): State<Arc<Script>>) -> Response {
    if !script.subscription.code_entered.load(SeqCst) {
        return refusal(StatusCode::FORBIDDEN, "authorization_pending");
    }
    Json(json!({ "authorization_code": "a", "code_challenge": "b", "code_verifier": "c" })).into_response()
}

/// A code is exchanged in a form, and a refresh token in JSON.
async fn issue(State(script): State<Arc<Script>>, body: String) -> Response {
    let subscription = &script.subscription;
    if body.contains("grant_type=authorization_code") && subscription.code_entered.load(SeqCst) {
        return Json(subscription.tokens()).into_response();
    }
    let grant: Value = serde_json::from_str(&body).unwrap_or_default();
    if grant["grant_type"] != "refresh_token" || grant["refresh_token"] != subscription.token("refresh") {
        subscription.revoke();
    }
    if subscription.revoked.load(SeqCst) {
        return refusal(StatusCode::UNAUTHORIZED, "refresh_token_invalidated");
    }
    subscription.renewals.fetch_add(1, SeqCst);
    subscription.expired.store(false, SeqCst);
    Json(json!({ "access_token": subscription.token("access"), "refresh_token": subscription.token("refresh") }))
        .into_response()
}

async fn models(State(script): State<Arc<Script>>, uri: Uri, headers: HeaderMap) -> Response {
    if !script.subscription.admits(&headers) {
        return refusal(StatusCode::UNAUTHORIZED, "token_expired");
    }
    if !uri.query().is_some_and(|query| query.contains("client_version=")) {
        return refusal(StatusCode::BAD_REQUEST, "client_version is required");
    }
    let models = [("hidden-model", "hide"), ("gpt-5.5", "list")];
    let models = models.map(|(slug, visibility)| json!({ "slug": slug, "visibility": visibility }));
    Json(json!({ "models": models })).into_response()
}

async fn answer(State(script): State<Arc<Script>>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    if !script.subscription.admits(&headers) {
        return refusal(StatusCode::UNAUTHORIZED, "token_expired");
    }
    if request["store"] != false
        || request["stream"] != true
        || !request["max_output_tokens"].is_null()
        || items(&request["input"]).any(|item| item["role"] == "system")
    {
        return refusal(StatusCode::BAD_REQUEST, "unsupported parameter");
    }
    responses::answer(State(script), uri, headers, body).await
}
