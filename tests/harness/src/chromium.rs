//! A headless Chromium with a profile of its own, behind its chromedriver.

use std::{env, path::PathBuf};

use fantoccini::{Client, ClientBuilder, wd::WebDriverCompatibleCommand};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;
use url::Url;

use crate::{Process, until};

pub struct Chromium {
    pub client: Client,
    /// The WAV file that its microphone plays.
    pub microphone: PathBuf,
    _driver: Driver,
    folder: TempDir,
}

/// Leads a process group, so that the browser ends with it.
struct Driver(Process);

impl Driver {
    /// Also gives its port. It picks one that is free for IPv6 and exits if IPv4 has it taken, so it can fail.
    async fn start(folder: &std::path::Path) -> Option<(Self, String)> {
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").process_group(0).env_clear().env("PATH", env::var_os("PATH").unwrap());
        command.env("HOME", folder).env("TMPDIR", folder);
        let driver = Self(Process::spawn("chromedriver".into(), &mut command));
        let port = until("chromedriver's port", async || {
            Some(driver.0.stdout().split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        });
        let port = tokio::time::timeout(std::time::Duration::from_secs(15), port).await.ok()?;
        Some((driver, port))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        kill_process_group(Pid::from_raw(self.0.pid() as i32).unwrap(), Signal::KILL).ok();
    }
}

/// A command that chromedriver has beyond the WebDriver standard.
#[derive(Debug)]
struct Extension(&'static str, Value);

impl WebDriverCompatibleCommand for Extension {
    fn endpoint(&self, base: &Url, session: Option<&str>) -> Result<Url, url::ParseError> {
        base.join(&format!("session/{}/{}", session.unwrap(), self.0))
    }

    fn method_and_body(&self, _: &Url) -> (http::Method, Option<String>) {
        (http::Method::POST, Some(self.1.to_string()))
    }
}

impl Chromium {
    pub async fn start() -> Self {
        let folder = tempfile::Builder::new().prefix("belay-browser-").tempdir().unwrap();
        let (driver, port) =
            until("chromedriver to start", async || Driver::start(folder.path()).await).await;

        let microphone = folder.path().join("microphone.wav");
        let play = format!("--use-file-for-fake-audio-capture={}%noloop", microphone.display());
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--use-fake-device-for-media-stream",
            &play,
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
        ];
        args.extend(geteuid().is_root().then_some("--no-sandbox"));
        let capabilities = json!({
            "acceptInsecureCerts": true,
            "goog:chromeOptions": {"args": args},
            "goog:loggingPrefs": {"browser": "WARNING"},
        });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(serde_json::from_value(capabilities).unwrap());
        let client = builder.connect(&format!("http://127.0.0.1:{port}")).await.expect("Chromium starts");
        let chromium = Self { client, microphone, _driver: driver, folder };
        let downloads = json!({"behavior": "allow", "downloadPath": chromium.download("")});
        chromium.devtools("Browser.setDownloadBehavior", downloads).await;
        chromium
    }

    /// Calls a method of the DevTools protocol.
    pub async fn devtools(&self, method: &str, params: Value) -> Value {
        let command = Extension("goog/cdp/execute", json!({"cmd": method, "params": params}));
        self.client.issue_cmd(command).await.expect(method)
    }

    /// The console's warnings and errors since the last call.
    pub async fn console(&self) -> Vec<String> {
        let entries = self.client.issue_cmd(Extension("se/log", json!({"type": "browser"}))).await.unwrap();
        entries.as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap().into()).collect()
    }

    pub fn download(&self, name: &str) -> PathBuf {
        self.folder.path().join("downloads").join(name)
    }
}
