//! One server as a session sees it. Whoever holds the session's token, no call goes on without the gate's word.

use belay_gate::ToolCall;
use belay_proto::mcp::plain_tool_name;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::{
    Step,
    upstream::{Offer, Upstream},
};

/// What the proxy has for its session.
pub enum Proxied {
    /// May this call go on? An error says why not.
    Call { call: ToolCall, reply: oneshot::Sender<Result<(), String>> },
    /// For the transcript, since agent programs report only the text of a result.
    Image { tool: String, media_type: String, base64: String },
    /// What the browser is about to do. It may take effect even if no `Step` follows.
    StepBegun(String),
    /// What the browser did.
    Step(Step),
}

const MOST_IMAGES: usize = 4;

pub struct Proxy {
    pub upstream: Upstream,
    /// Without the tools that the agent does not have.
    pub offer: Offer,
    pub gate: mpsc::Sender<Proxied>,
    pub logs_steps: bool,
}

impl Proxy {
    async fn call(&self, request: CallToolRequestParams) -> Result<CallToolResult, String> {
        let server = self.upstream.name();
        if self.offer.tools.iter().all(|tool| tool.name != request.name) {
            return Err(format!("This agent has no tool `{}` on `{server}`.", request.name));
        }
        let arguments = request.arguments.unwrap_or_default();
        let tool = format!("mcp__{server}__{}", plain_tool_name(&request.name));
        let (reply, verdict) = oneshot::channel();
        let call = ToolCall { tool, input: Value::Object(arguments.clone()) };
        _ = self.gate.send(Proxied::Call { call, reply }).await;
        verdict.await.map_err(|_| "The session has ended.")??;
        let logged = if self.logs_steps { Step::call_of(&request.name, &arguments) } else { None };
        if let Some(call) = &logged {
            _ = self.gate.send(Proxied::StepBegun(call.clone())).await;
        }
        let result = self.upstream.call(&request.name, arguments).await;
        let result = result.map_err(|failure| format!("The MCP server `{server}` failed: {failure}"))?;
        for image in result.content.iter().filter_map(ContentBlock::as_image).take(MOST_IMAGES) {
            let (media_type, base64) = (image.mime_type.clone(), image.data.clone());
            _ = self.gate.send(Proxied::Image { tool: request.name.to_string(), media_type, base64 }).await;
        }
        if let Some(call) = logged {
            let step = Step::after(&self.upstream, call, &result).await;
            _ = self.gate.send(Proxied::Step(step)).await;
        }
        Ok(result)
    }
}

impl ServerHandler for Proxy {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(self.upstream.name(), env!("CARGO_PKG_VERSION")));
        info.instructions.clone_from(&self.offer.instructions);
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(belay_tools::tool_list(self.offer.tools.clone(), &context))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let outcome = context.ct.run_until_cancelled(self.call(request)).await;
        let outcome = outcome.unwrap_or_else(|| Err("The call was cancelled.".into()));
        Ok(outcome.unwrap_or_else(|why| CallToolResult::error(vec![ContentBlock::text(why)])).into())
    }
}
