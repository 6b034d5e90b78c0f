use belay_proto::{CreateTask, ListTasks};
use serde_json::json;

use crate::machine;

fn running(command: &str) -> String {
    json!({"steps": [{"run": command}]}).to_string()
}

#[tokio::test]
async fn a_parent_gets_its_subtasks_branches_at_its_start_when_it_waits_and_with_a_message() {
    let belay = machine().up().await;
    belay.add_scripted().await;
    let repo = belay.repo("app", &[("README.md", "hi")]);
    let tool = |tool, arguments| json!({"mcp": {"server": "belay", "tool": tool, "arguments": arguments}});
    let add = async |title: &str, description, parent: &str| {
        let (title, parent, repos) = (title.into(), parent.into(), vec![repo.arg().into()]);
        let wanted = CreateTask { title, description, parent, repos, ..Default::default() };
        belay.api().tasks().create(wanted).await.unwrap().into_inner().id
    };
    let work = async |id: &str| {
        belay.cli(&["task", "start", id]).ok().await;
        belay.until_status(id, "ready_for_review").await;
    };
    let branch = async |title: &str| {
        let tasks = belay.api().tasks().list(ListTasks::default()).await.unwrap().into_inner().tasks;
        tasks.into_iter().find(|task| task.title == title).unwrap().worktrees.remove(0).branch
    };

    let steps = [
        json!({"run": "git branch --remotes > at-start"}),
        tool("create_subtask", json!({"title": "Second", "description": running("echo 2 > two")})),
        tool("wait_for_subtasks", json!({})),
    ];
    let parent = add("Parent", json!({"steps": steps}).to_string(), "").await;
    work(&add("First", running("echo 1 > one && git add one && git commit -m One"), &parent).await).await;
    work(&parent).await;
    let worktree = belay.worktree(&parent).await;
    let read = |name: &str| std::fs::read_to_string(worktree.join(name)).ok();
    let (first, second) = (branch("First").await, branch("Second").await);
    assert!(read("at-start").unwrap().contains(&first));
    assert!(worktree.join(".git/refs/remotes").join(&second).exists() && read("two").is_none());

    work(&add("Third", running("echo 3 > three"), &parent).await).await;
    let merge = format!("git merge --no-edit {first} {second} {}", branch("Third").await);
    belay.cli(&["task", "send", &parent, &running(&merge)]).ok().await;
    belay.until_status(&parent, "ready_for_review").await;
    let own = branch("Parent").await;
    assert_eq!(
        ["one", "two", "three"].map(|name| repo.git(&["show", &format!("{own}:{name}")]).trim().to_owned()),
        ["1", "2", "3"]
    );
}
