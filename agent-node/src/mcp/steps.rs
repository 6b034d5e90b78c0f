//! What the browser did in a session that logs it: each step, with the page as it looked afterwards.

use rmcp::model::{CallToolResult, ContentBlock, JsonObject};

use super::upstream::Upstream;

/// The tools that leave the page as it is.
const LOOKS: [&str; 6] =
    ["snapshot", "take_screenshot", "find", "console_messages", "network_requests", "network_request"];

pub struct Step {
    /// Such as `click {"target":"#buy"}`.
    pub call: String,
    pub failed: bool,
    /// Only when the browser has moved to another.
    pub page: Option<String>,
    /// A JPEG, in base64.
    pub screenshot: Option<String>,
}

impl Step {
    /// None for a call that only looks.
    pub fn call_of(tool: &str, input: &JsonObject) -> Option<String> {
        let tool = tool.strip_prefix("browser_").filter(|tool| !LOOKS.contains(tool))?;
        Some(format!("{tool} {}", serde_json::to_string(input).ok()?))
    }

    pub async fn after(browser: &Upstream, call: String, result: &CallToolResult) -> Self {
        let mut lines =
            result.content.iter().filter_map(ContentBlock::as_text).flat_map(|block| block.text.lines());
        let page = lines.find_map(|line| line.strip_prefix("- Page URL: ")).map(str::to_owned);
        // A screenshot would open a closed browser again.
        let screenshot = if call.starts_with("close ") { None } else { screenshot(browser).await };
        Self { call, failed: result.is_error == Some(true), page, screenshot }
    }
}

/// There is none while a dialog is open.
async fn screenshot(browser: &Upstream) -> Option<String> {
    let options = [("scale", "css"), ("type", "jpeg")].map(|(name, value)| (name.to_owned(), value.into()));
    let result = browser.call("browser_take_screenshot", JsonObject::from_iter(options)).await.ok()?;
    Some(result.content.iter().find_map(ContentBlock::as_image)?.data.clone())
}
