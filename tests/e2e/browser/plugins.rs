//! The Plugins screen, the import of MCP servers, and playbooks.

use std::fs;

use belay_harness::{Browser, Size};

use super::scripted;
use crate::{assert_has, plugins::acme};

#[tokio::test]
async fn a_plugin_is_found_previewed_installed_and_removed_and_mcp_servers_are_imported() {
    let belay = scripted().await;
    let browser = Browser::signed_in(&belay, Size::Desktop).await;
    browser.click("Plugins").await;
    browser.click("Add marketplace").await;
    browser.fill("source", "nowhere").await;
    browser.click_in("dialog", "Add").await;
    browser.sees("dialog", "give OWNER/REPO").await;
    browser.fill("source", &format!("file://{}", acme(&belay).arg())).await;
    browser.click_in("dialog", "Add").await;
    browser.sees("li[aria-label=packed]", "unsupported").await;
    browser.until_gone("dialog").await;
    browser.fill("plugin_search", "social").await;
    browser.until_gone("li[aria-label=packed]").await;
    browser.click("Preview").await;
    assert_has(browser.sees("dialog", "its hooks").await, &["A <b>kit</b>", "kit-greet", "server.js"]);
    browser.check("plugin-preview").await;
    browser.click_in("dialog", "Install").await;
    browser.sees("[aria-label=Installed]", "1.0.0, commit").await;
    browser.until_gone("dialog").await;
    browser.click("Update").await;
    browser.sees("main", "is up to date").await;
    browser.click("Disable").await;
    browser.sees("[aria-label=Installed]", "disabled").await;
    browser.check("plugins").await;
    browser.click("Uninstall").await;
    browser.confirm().await;
    browser.sees("[aria-label=Installed]", "No plugins yet").await;

    let file = belay.home().join("claude_desktop_config.json");
    let servers = r#"{"mcpServers": {
        "Sample": {"command": "mcp-server-everything", "args": ["stdio"], "env": {"API_KEY": "hush-value-1"}},
        "old": {"type": "sse", "url": "http://localhost/sse"}}}"#;
    fs::write(&file, format!("\u{feff}{servers}")).unwrap();
    browser.click("Catalog").await;
    browser.click_in("[aria-label='MCP servers']", "Import").await;
    browser.find("[name=mcp_file]").await.send_keys(file.to_str().unwrap()).await.unwrap();
    belay_harness::until("the file's text", async || {
        browser.value("[name=mcp_text]").await.contains("Sample").then_some(())
    })
    .await;
    browser.click("Import servers").await;
    assert_has(browser.sees("dialog", "only on your node: API_KEY").await, &["streamable HTTP"]);
    browser.check("mcp-import").await;
    let key = belay_proto::ItemKey::new(belay_proto::ItemKind::McpServer, "sample", true);
    assert_has(belay.api().catalog().get(key).await.unwrap().into_inner().document(), &["${API_KEY}"]);
    assert_has(
        belay.cli(&["mcp", "test", "sample", "--call", "get-env"]).ok().await,
        &[r#""API_KEY": "[masked]""#],
    );

    browser.open("/workflows").await;
    browser.click("New playbook").await;
    browser.fill("name", "price").await;
    browser.click("Save").await;
    browser.sees("li[aria-label=price]", "playbook").await;
}
