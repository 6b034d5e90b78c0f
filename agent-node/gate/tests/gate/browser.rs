//! The built-in browser's classes, and the files that its tools name.

use belay_gate::Mode;
use belay_gate::Outcome::{Allow, Ask, Deny};
use serde_json::json;

use crate::fixture::Task;

#[test]
fn a_file_that_goes_to_a_page_is_judged_as_a_read_even_under_a_grant() {
    for tool in ["mcp__browser__browser_file_upload", "mcp__browser__browser_drop"] {
        let mut task = Task::sandboxed();
        std::fs::write(task.path(".env"), "KEY=1").unwrap();
        std::os::unix::fs::symlink(".env", task.path("photo.png")).unwrap();
        let upload = |task: &Task, path: &str| task.call(tool, json!({"paths": ["report.pdf", path]}));
        let asked = upload(&task, "notes.txt");
        assert_eq!((asked.outcome, asked.rule.as_str()), (Ask, "browser-act"));
        task.grants.extend(asked.offer);
        assert_eq!(upload(&task, "notes.txt").outcome, Allow);
        for path in [".env", "photo.png", "~/.ssh/id_ed25519", "/home/dev/.local/share/belay/node/vault"] {
            let (uploaded, read) = (upload(&task, path), task.file("Read", path));
            assert_ne!(uploaded.outcome, Allow, "{path}");
            assert_eq!((uploaded.outcome, uploaded.rule), (read.outcome, read.rule), "{path}");
        }
    }
}

#[test]
fn a_reviewer_may_look_at_the_sandboxs_app_and_not_act_on_it() {
    let mut task = Task::sandboxed();
    task.scene.mode = Mode::ReadOnly;
    let calls = [
        ("navigate", json!({"url": "http://localhost:3000/"})),
        ("take_screenshot", json!({})),
        ("take_screenshot", json!({"filename": "shot.png"})),
        ("click", json!({"target": "#buy"})),
    ];
    let outcomes =
        calls.map(|(tool, input)| task.call(&format!("mcp__browser__browser_{tool}"), input).outcome);
    assert_eq!(outcomes, [Allow, Allow, Deny, Deny]);
}
