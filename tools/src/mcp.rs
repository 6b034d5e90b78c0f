//! The tools as an MCP server, on any transport.

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::Value;

use crate::{SERVER_NAME, Seat, offered};

/// Takes a call to Belay's server.
pub trait Relay: Send + Sync + 'static {
    /// `arguments` and the answer are JSON. An error says the cause and the fix.
    fn call(&self, name: String, arguments: String) -> impl Future<Output = Result<String, String>> + Send;
}

/// A list that is for this client alone, and not to be cached. Older versions of the protocol cannot say so.
pub fn tool_list(tools: Vec<Tool>, context: &RequestContext<RoleServer>) -> ListToolsResult {
    let mut list = ListToolsResult::with_all_items(tools);
    if context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28) {
        (list.ttl_ms, list.cache_scope) = (Some(0), Some(CacheScope::Private));
    }
    list
}

/// It lists its tools by itself, so an agent starts as fast when the server is far, or away.
pub struct TaskTools<R> {
    pub seat: Seat,
    pub relay: R,
}

impl<R: Relay> ServerHandler for TaskTools<R> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(SERVER_NAME, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(tool_list(offered(self.seat), &context))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(request.arguments.unwrap_or_default()).to_string();
        let answer = context.ct.run_until_cancelled(self.relay.call(request.name.into(), arguments)).await;
        let result = match answer.unwrap_or_else(|| Err("the call was cancelled".into())) {
            Ok(json) => CallToolResult::success(vec![ContentBlock::text(json)]),
            Err(why) => CallToolResult::error(vec![ContentBlock::text(why)]),
        };
        Ok(result.into())
    }
}
