//! A marketplace of 10 plugins and one of 1,000, each in a git repository: adding it, searching it, installing from it.

use std::time::Instant;

use belay_harness::{Belay, Repo};
use serde_json::json;

use crate::report::{self, Samples};

const ROUNDS: usize = 5;

pub async fn run() {
    for (count, label) in [(10, "10"), (1000, "1,000")] {
        let belay = crate::machine().up().await;
        crate::until_quiet(&belay).await;
        let source = format!("file://{}", marketplace(&belay, count).arg());
        let mut samples: [Samples; 4] = Default::default();
        for round in 0..ROUNDS {
            let plugin = format!("p{round:04}");
            let commands: [&[&str]; 4] = [
                &["marketplace", "add", &source],
                &["plugin", "search", "job", "7"],
                &["plugin", "install", &plugin],
                &["plugin", "update", &plugin],
            ];
            for (command, samples) in commands.into_iter().zip(&mut samples) {
                let began = Instant::now();
                belay.cli(command).ok().await;
                samples.push(began.elapsed());
            }
        }
        let commands = ["marketplace add", "plugin search", "plugin install", "plugin update"];
        for (command, samples) in commands.into_iter().zip(&samples) {
            report::median(&format!("`{command}`, with {label} plugins in the marketplace"), samples, "");
        }
    }
}

/// Each plugin has a skill, a command and an agent, of 2 kB each.
fn marketplace(belay: &Belay, count: usize) -> Repo {
    let (mut files, mut plugins) = (Vec::new(), Vec::new());
    for number in 0..count {
        let (name, description) = (format!("p{number:04}"), format!("Does job number {number}."));
        let steps = "One more step of the procedure, on a line of its own.\n".repeat(40);
        for path in ["skills/do/SKILL.md", "commands/run.md", "agents/help.md"] {
            files.push((
                format!("plugins/{name}/{path}"),
                format!("---\ndescription: {description}\n---\n{steps}"),
            ));
        }
        plugins
            .push(json!({"name": name, "source": format!("./plugins/{name}"), "description": description}));
    }
    files.push((
        ".claude-plugin/marketplace.json".into(),
        json!({"name": "many", "plugins": plugins}).to_string(),
    ));
    belay.repo("many", &Vec::from_iter(files.iter().map(|(path, text)| (path.as_str(), text.as_str()))))
}
