//! The node's connection to one server, made anew when it breaks. Nothing comes out of here unmasked.

use std::{sync::Arc, time::Duration};

use belay_proto::catalog::{documents::McpServer, mcp_server::WORKSPACE_VARIABLE};
use belay_secrets::Masker;
use rmcp::{
    RoleClient, ServiceError,
    model::{CallToolRequestParams, CallToolResult, ClientConfig, Implementation, JsonObject, Tool},
    service::RunningService,
};
use secrecy::ExposeSecret;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{sync::Mutex, time::timeout};

use super::{Definition, Failure, Source, Surroundings, browser, local, remote};
use crate::{
    machine::{Machine, causes},
    session::mask_in_place,
};

/// A first `npx` downloads the server, and `belay mcp test` must have its answer within a minute.
const START_LIMIT: Duration = Duration::from_secs(50);

pub type Client = RunningService<RoleClient, ClientConfig>;

pub struct Upstream {
    machine: Arc<Machine>,
    definition: Definition,
    around: Surroundings,
    connection: Mutex<Option<Arc<Connection>>>,
}

pub struct Connection {
    pub client: Client,
    pub far_end: FarEnd,
}

pub enum FarEnd {
    Local(Box<local::Enclosed>),
    Remote { uses_oauth: bool },
}

pub struct Offer {
    pub tools: Vec<Tool>,
    pub instructions: Option<String>,
}

/// It offers servers neither sampling, elicitation nor roots, none of which the gate could judge.
pub fn client_config() -> ClientConfig {
    ClientConfig::new(Default::default(), Implementation::new("belay", env!("CARGO_PKG_VERSION")))
}

/// Where the vault keeps the value of `${variable}`.
pub fn vault_key(server: &str, variable: &str) -> String {
    format!("{server}/{variable}")
}

/// The document with its references filled in, and whether the vault had a part in that.
pub fn filled_in(
    machine: &Machine,
    name: &str,
    server: &McpServer,
    workspace: &str,
) -> Result<(McpServer, bool), Failure> {
    let (mut server, mut has_credentials) = (server.clone(), false);
    let variables = server.fill_in(|variable| {
        if variable == WORKSPACE_VARIABLE {
            return Some(workspace.into());
        } else if variable == belay_proto::plugin::FOLDER_VARIABLE {
            return Some(crate::plugins::folder(&machine.home).to_string_lossy().into());
        }
        let value = machine.vault.mcp_value(&vault_key(name, variable))?;
        has_credentials = true;
        Some(value.expose_secret().into())
    });
    if variables.is_empty() {
        Ok((server, has_credentials))
    } else {
        Err(Failure::Missing { server: name.into(), variables })
    }
}

impl Upstream {
    pub fn new(machine: Arc<Machine>, definition: Definition, around: Surroundings) -> Self {
        Self { machine, definition, around, connection: Mutex::default() }
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub async fn offer(&self) -> Result<Offer, Failure> {
        let listing = async {
            let connection = self.connection().await?;
            let info = connection.client.peer_info();
            let tools = match connection.client.list_all_tools().await {
                Ok(tools) => tools,
                Err(error) => return Err(self.explain(&connection, error).await),
            };
            let instructions = info.and_then(|info| info.instructions.clone());
            Ok(Offer { tools: self.masked(tools)?, instructions: self.masked(instructions)? })
        };
        timeout(START_LIMIT, listing)
            .await
            .unwrap_or_else(|_| Err(too_slow()))
            .map_err(|failure| self.discreet(failure))
    }

    /// Dropping the future cancels the call at the server.
    pub async fn call(&self, tool: &str, arguments: JsonObject) -> Result<CallToolResult, Failure> {
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = Some(arguments);
        let calling = async {
            let connection = timeout(START_LIMIT, self.connection()).await.map_err(|_| too_slow())??;
            let given = match connection.client.call_tool(request).await {
                Ok(given) => self.masked(given)?,
                Err(error) => return Err(self.explain(&connection, error).await),
            };
            // Made anew, since the agent may speak another version of the protocol than the server.
            let mut result = CallToolResult::success(given.content);
            (result.structured_content, result.is_error) = (given.structured_content, given.is_error);
            Ok(result)
        };
        calling.await.map_err(|failure| self.discreet(failure))
    }

    async fn connection(&self) -> Result<Arc<Connection>, Failure> {
        let mut held = self.connection.lock().await;
        match held.take().filter(|connection| !connection.client.is_transport_closed()) {
            Some(open) => Ok(held.insert(open).clone()),
            None => Ok(held.insert(Arc::new(self.connect().await?)).clone()),
        }
    }

    async fn connect(&self) -> Result<Connection, Failure> {
        let (machine, name, around) = (&self.machine, self.name(), &self.around);
        let Source::Catalog(server) = &self.definition.source else {
            return browser::start(machine, around).await;
        };
        let (server, has_credentials) = filled_in(machine, name, server, &around.cwd.to_string_lossy())?;
        if server.is_remote() {
            remote::connect(machine, name, &server).await
        } else {
            local::start(machine, name, server, has_credentials, around).await
        }
    }

    async fn explain(&self, connection: &Connection, error: ServiceError) -> Failure {
        match (&connection.far_end, &error, error.auth_challenge()) {
            (_, ServiceError::McpError(error), _) => Failure::Other(error.message.to_string()),
            (FarEnd::Remote { uses_oauth }, _, Some(challenge)) => {
                // The next call connects with whatever the owner has signed in for by then.
                self.connection.lock().await.take();
                remote::challenged(&self.machine, self.name(), *uses_oauth, challenge)
            }
            (FarEnd::Local(program), ServiceError::TransportClosed | ServiceError::TransportSend(_), _) => {
                Failure::Other(format!(
                    "it exited, and starts again at the next call{}",
                    program.last_words().await
                ))
            }
            _ => Failure::Other(causes(&error)),
        }
    }

    fn masked<T: Serialize + DeserializeOwned>(&self, given: T) -> Result<T, Failure> {
        let round_trip = || {
            let mut value = serde_json::to_value(given)?;
            let masker = self.machine.masker.borrow().clone();
            mask_json(&masker, &mut value);
            serde_json::from_value(value)
        };
        round_trip().map_err(|error| Failure::Other(format!("its answer cannot be read: {error}")))
    }

    fn discreet(&self, mut failure: Failure) -> Failure {
        if let Failure::Other(text) = &mut failure {
            mask_in_place(&self.machine.masker.borrow(), text);
        }
        failure
    }
}

fn too_slow() -> Failure {
    Failure::Other(format!("it did not answer within {} s; check that it speaks MCP", START_LIMIT.as_secs()))
}

fn mask_json(masker: &Masker, value: &mut Value) {
    match value {
        Value::String(text) => mask_in_place(masker, text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_json(masker, item)),
        Value::Object(fields) => {
            let is_media = fields.get("type").is_some_and(|kind| kind == "image" || kind == "audio");
            for (name, field) in fields.iter_mut() {
                // Base64 that happens to look like a token must stay whole.
                let is_base64 = is_media && name.as_str() == "data" && field.is_string();
                if !is_base64 {
                    mask_json(masker, field);
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_images_bytes_stay_whole_and_all_text_around_them_is_masked() {
        let secret = "QUJDbWFkZXVwMTIzNDU2";
        let result = |text: &str| {
            json!({
                "content": [
                    {"type": "image", "data": format!("AAAA{secret}AAAA"), "_meta": {"data": text}},
                    {"type": "image", "data": {"inner": text}},
                    {"type": "text", "text": text},
                ],
                "structuredContent": {"data": text},
            })
        };
        let mut masked = result(secret);
        mask_json(&Masker::new([secret.into()]), &mut masked);
        assert_eq!(masked, result("[masked]"));
    }
}
