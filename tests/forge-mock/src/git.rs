//! The project's repository.

use std::{
    env, fs,
    io::{Seek, Write},
    process::Command,
};

use axum::{http::request::Parts, response::Response};
use tempfile::TempDir;

use crate::FORK;

pub struct Repository(TempDir);

impl Repository {
    /// With a README on `main`.
    pub fn new() -> Self {
        let repository = Self(TempDir::new().unwrap());
        repository.run("work", &["init", "-b", "main"]).unwrap();
        repository.run("app.git", &["init", "--bare", "-b", "main"]).unwrap();
        repository.commit("main", "README.md", "hi\n");
        repository.run("", &["clone", "--bare", "app.git", "fork.git"]).unwrap();
        repository
    }

    fn command(&self, folder: &str) -> Command {
        let (mut git, folder) = (Command::new("git"), self.0.path().join(folder));
        fs::create_dir_all(&folder).unwrap();
        git.env_clear().env("PATH", env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
        git.args(["-c", "user.name=Forge", "-c", "user.email=forge@example.invalid"]).current_dir(folder);
        git
    }

    fn run(&self, folder: &str, args: &[&str]) -> Option<String> {
        let output = self.command(folder).args(args).output().expect("git is installed");
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// The output of a git command there, if it succeeds.
    pub fn git(&self, args: &[&str]) -> Option<String> {
        self.run("app.git", args)
    }

    pub fn head(&self, branch: &str) -> Option<String> {
        self.git(&["rev-parse", "--verify", &format!("refs/heads/{branch}")])
    }

    fn check_out(&self, branch: &str) {
        self.run("work", &["fetch", "../app.git", "+refs/heads/*:refs/remotes/origin/*"]);
        if let Some(head) = self.head(branch).or_else(|| self.head("main")) {
            self.run("work", &["reset", "--hard", &head]).unwrap();
        }
    }

    fn push(&self, branch: &str) {
        self.run("work", &["push", "../app.git", &format!("HEAD:refs/heads/{branch}")]).unwrap();
    }

    /// Commits a file to a branch, which starts at `main` if it is new.
    pub fn commit(&self, branch: &str, file: &str, content: &str) {
        self.check_out(branch);
        fs::write(self.0.path().join("work").join(file), content).unwrap();
        self.run("work", &["add", file]).unwrap();
        self.run("work", &["commit", "-m", file]).unwrap();
        self.push(branch);
    }

    pub fn merges_cleanly(&self, branch: &str, base: &str) -> bool {
        self.check_out(base);
        self.run("work", &["merge", "--no-ff", "-m", "Merge", &format!("origin/{branch}")]).is_some()
    }

    pub fn merge(&self, branch: &str, base: &str) {
        assert!(self.merges_cleanly(branch, base));
        self.push(base);
    }

    /// Git's smart HTTP protocol. `path` is what follows the repository's name.
    pub fn serve(&self, is_fork: bool, path: &str, head: &Parts, body: &[u8]) -> Response {
        let header = |name: &str| head.headers.get(name).map_or("", |value| value.to_str().unwrap());
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(body).and_then(|()| input.rewind()).unwrap();
        let mut backend = self.command("");
        backend
            .args(["-c", "http.receivepack=true", "http-backend"])
            .stdin(input)
            .env("GIT_PROJECT_ROOT", self.0.path())
            .envs([
                ("GIT_HTTP_EXPORT_ALL", "1"),
                ("PATH_INFO", &format!("/{}.git/{path}", if is_fork { "fork" } else { "app" })),
                ("REQUEST_METHOD", head.method.as_str()),
                ("QUERY_STRING", head.uri.query().unwrap_or_default()),
                ("CONTENT_TYPE", header("content-type")),
                ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ]);
        let output = backend.output().unwrap().stdout;
        if is_fork {
            self.git(&["fetch", "../fork.git", &format!("+refs/heads/*:refs/heads/{FORK}*")]).unwrap();
        }
        let split = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
        let headers =
            str::from_utf8(&output[..split]).unwrap().lines().filter_map(|line| line.split_once(": "));
        let response = headers.fold(Response::builder(), |response, (name, value)| match name {
            "Status" => response.status(&value[..3]),
            _ => response.header(name, value),
        });
        response.body(output[split + 4..].to_vec().into()).unwrap()
    }
}
