//! `belay agent test`: proves that an agent's program starts, and that its login opens its model API.

use std::{sync::Arc, time::Duration};

use belay_adapters::{Dialect, Provider};
use belay_proto::{Agent, LoginKind, ModelList};
use http::{Method, StatusCode};
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::{
    Error, Result,
    gateway::Pass,
    login::{self, SendError, Upstream},
    machine::Machine,
    programs,
    session::{self, Probe},
};

const REQUEST_LIMIT: Duration = Duration::from_secs(15);

pub async fn run(machine: &Arc<Machine>, agent: Agent) -> Result<ModelList> {
    // Not even the list of models is fetched for settings that the owner has not accepted.
    machine.catalog.equip(&agent).await?;
    let (listed, probe) = match programs::adapter_of(&agent)?.profile().provider {
        None => (Vec::new(), Probe::Start),
        Some(provider) => match listed_models(machine, &agent, &provider).await? {
            Some(listed) => (listed, Probe::Start),
            // Not every compatible server has a list, and neither has a wrong URL. Only a turn tells them apart.
            None => (Vec::new(), Probe::Turn),
        },
    };
    let mut models = session::models_of(machine, &agent, probe).await?;
    let unknown: Vec<_> = listed.into_iter().filter(|model| !models.contains(model)).collect();
    models.extend(unknown);
    Ok(ModelList { models })
}

/// An agent's model API, reached as its sessions reach it.
struct Api<'a> {
    machine: &'a Arc<Machine>,
    agent: &'a Agent,
    provider: &'a Provider,
    pass: Option<Pass>,
    kind: LoginKind,
    origin: String,
}

async fn listed_models(
    machine: &Arc<Machine>,
    agent: &Agent,
    provider: &Provider,
) -> Result<Option<Vec<String>>> {
    let pass = Pass::get(machine, agent, provider, "").await?;
    let (kind, origin) = match &pass {
        Some(pass) => (LoginKind::ApiKey, pass.origin()),
        None => {
            Upstream::of(agent, provider, &machine.vault).map(|own| (own.login.kind, own.login.origin))?
        }
    };
    let api = Api { machine, agent, provider, pass, kind, origin };
    // Anthropic's pages hold 20 models unless asked for more, and 1,000 at most.
    let path = if provider.dialect == Dialect::Anthropic { "/v1/models?limit=1000" } else { "/v1/models" };
    let reply = api.send(Method::GET, path, None).await?;
    let listed = match reply.status() {
        StatusCode::OK => reply.json().await.ok().and_then(|list| ids(&list)),
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => None,
        status => return Err(api.refusal(status)),
    };
    let models = listed.as_deref().unwrap_or_default();
    if let Some(model) = models.iter().find(|model| **model == agent.model).or(models.first())
        && !api.guards(path).await?
    {
        api.try_key(model).await?;
    }
    Ok(listed)
}

impl Api<'_> {
    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response> {
        let fill = |request: RequestBuilder| {
            let request = self.dressed(request);
            body.into_iter().fold(request, |request, body| request.json(body))
        };
        let reply = match &self.pass {
            Some(pass) => pass.send(self.machine, method, path, fill).await,
            None => login::send(self.machine, self.agent, self.provider, method, path, fill).await,
        };
        reply.map_err(|error: SendError| Error::Refused(error.to_string()))
    }

    fn dressed(&self, request: RequestBuilder) -> RequestBuilder {
        let request = request.timeout(REQUEST_LIMIT);
        match (self.provider.dialect, self.kind) {
            (Dialect::OpenAi, _) => request,
            (Dialect::Anthropic, LoginKind::ApiKey) => request.header("anthropic-version", "2023-06-01"),
            (Dialect::Anthropic, LoginKind::Subscription) => {
                request.header("anthropic-version", "2023-06-01").header("anthropic-beta", "oauth-2025-04-20")
            }
        }
    }

    /// Whether getting the list proves the provider's key. Some lists are public, and the gateway's may be its own.
    async fn guards(&self, path: &str) -> Result<bool> {
        if self.pass.is_some() || self.kind == LoginKind::Subscription {
            return Ok(self.pass.is_none());
        }
        let stranger = self.machine.http().await?.get(format!("{}{path}", self.origin));
        Ok(self.dressed(stranger).send().await.is_ok_and(|reply| !reply.status().is_success()))
    }

    /// Asks for one token. The model may not be one that can answer, so only a refusal of the key counts.
    async fn try_key(&self, model: &str) -> Result<()> {
        let path =
            if self.provider.dialect == Dialect::Anthropic { "/v1/messages" } else { "/v1/chat/completions" };
        let body = json!({"model": model, "max_tokens": 1, "messages": [{"role": "user", "content": "Hi"}]});
        match self.send(Method::POST, path, Some(&body)).await?.status() {
            StatusCode::UNAUTHORIZED if self.pass.is_some() => Err(Error::Refused(
                "the gateway's provider refused its key: replace that with `belay gateway provider add`"
                    .into(),
            )),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) if self.pass.is_none() => {
                Err(self.refusal(status))
            }
            _ => Ok(()),
        }
    }

    fn refusal(&self, status: StatusCode) -> Error {
        Error::Refused(format!(
            "{} answered {status}; check the agent's credential and base URL",
            self.origin
        ))
    }
}

/// An API lists `data` by `id`, and ChatGPT `models` by `slug`.
fn ids(list: &Value) -> Option<Vec<String>> {
    let models = list["data"].as_array().or(list["models"].as_array())?;
    let shown =
        models.iter().filter(|model| model["visibility"].as_str().is_none_or(|shown| shown == "list"));
    Some(
        shown.filter_map(|model| Some(model["id"].as_str().or(model["slug"].as_str())?.to_owned())).collect(),
    )
}
