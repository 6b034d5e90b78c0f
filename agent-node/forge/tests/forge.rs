//! Both clients, through the one trait, against the mock of each service.

use belay_forge::{Error, Forge, Project, Proposal, Site, connect};
use belay_forge_mock::{Comment, Fault, MockForge, TOKEN};
use belay_proto::{
    ForgeKind, IssueComment, IssueQuery, IssueState, MergeMethod, Mergeability, PullCheckState, PullState,
};

const PROPOSAL: Proposal = Proposal { branch: "work", base: "main", title: "Work", body: "", draft: false };

async fn rig(kind: ForgeKind, name: &str) -> (MockForge, Box<dyn Forge>, Project) {
    let mock = MockForge::start(kind).await;
    let site = Site::new(kind, &mock.url()).unwrap();
    let project = site.project(&format!("{}/acme/{name}.git", mock.url())).unwrap();
    let http =
        reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
    (mock, connect(site, TOKEN.into(), http.build().unwrap()), project)
}

#[tokio::test]
async fn a_pull_request_of_a_moved_project_goes_from_open_to_merged() {
    for &kind in ForgeKind::ALL {
        let (mock, forge, project) = rig(kind, "old").await;
        assert_eq!(forge.user().await.unwrap(), "owner");
        assert_eq!(forge.repositories().await.unwrap(), [forge.repository(&project).await.unwrap()]);
        mock.world().repository.commit("work", "README.md", "work\n");
        assert_eq!(forge.find_pull(&project, &project, "work").await.unwrap(), None);
        let number = forge.open_pull(&project, &project, &PROPOSAL).await.unwrap();
        assert_eq!(forge.find_pull(&project, &project, "work").await.unwrap(), Some(number));
        let twin = forge.open_pull(&project, &project, &PROPOSAL).await.unwrap_err().to_string();
        assert!(twin.contains("already exists"), "{twin}");

        mock.world().pulls[0].unchecked = true;
        mock.world().run_ci(Some(false), "\x1b[31mit broke\x1b[0m\n");
        let red = forge.pull(&project, number).await.unwrap();
        assert_eq!((red.ci(), red.mergeability()), (Some(PullCheckState::Failed), Mergeability::Unknown));
        assert_eq!(forge.log_tail(&project, &red.checks[0]).await.unwrap(), "it broke");
        let download = mock.world().requests.pop().unwrap();
        assert_eq!((download.line.as_str(), download.had_token), ("GET /logs/1", false));

        mock.world().pulls[0].unchecked = false;
        mock.world().pulls[0].approved = true;
        mock.world().repository.commit("work", "fix", "");
        let unbuilt = forge.pull(&project, number).await.unwrap();
        assert_ne!(unbuilt.ci(), Some(PullCheckState::Failed), "that was the previous commit");
        assert!(matches!(&unbuilt.reviews[..], [review] if review.approved), "{unbuilt:?}");

        let stale = forge.merge(&project, number, &red.head, MergeMethod::Default).await.unwrap_err();
        assert!(stale.to_string().contains("409"), "{stale}");
        forge.merge(&project, number, &unbuilt.head, MergeMethod::Default).await.unwrap();
        assert_eq!(forge.pull(&project, number).await.unwrap().state(), PullState::Merged);
        assert_eq!(mock.world().repository.git(&["show", "main:README.md"]).unwrap(), "work");
    }
}

#[tokio::test]
async fn every_page_is_read_and_an_unchanged_one_is_not_sent_again() {
    for &kind in ForgeKind::ALL {
        let (mock, forge, project) = rig(kind, "app").await;
        mock.world().repository.commit("work", "README.md", "work\n");
        mock.world().repository.commit("main", "README.md", "other\n");
        let number = forge.open_pull(&project, &project, &PROPOSAL).await.unwrap();
        assert_eq!(forge.pull(&project, number).await.unwrap().mergeability(), Mergeability::Conflicts);

        // On the way, the last page is exactly full, and stays the same as the next one begins.
        for count in [199, 200, 201, 202] {
            mock.world().pulls[0].comments.resize(count, Comment { text: "Rename it".into(), line: Some(1) });
            let remarks = forge.remarks(&project, number).await.unwrap();
            assert_eq!(remarks.len(), count);
            assert_eq!(remarks[count - 1].place, Some(("README.md".into(), Some(1))));
        }
        mock.world().requests.clear();
        assert_eq!(forge.remarks(&project, number).await.unwrap().len(), 202);
        let requests = mock.world().requests.clone();
        assert!(requests.iter().all(|seen| seen.status == 304), "{requests:?}");

        (0..130).for_each(|at| {
            mock.world().add_issue("Issue", "", if at < 120 { &["a b", "c"] } else { &["c"] })
        });
        let mut query = IssueQuery { labels: vec!["a b".into(), "c".into()], ..Default::default() };
        let first = forge.issues(&project, &query).await.unwrap();
        query.page = first.next.unwrap();
        let second = forge.issues(&project, &query).await.unwrap();
        assert_eq!((first.items.len(), second.items.len(), second.next), (100, 20, None));
    }
}

#[tokio::test]
async fn a_comment_is_posted_once_and_is_never_a_command() {
    for &kind in ForgeKind::ALL {
        let (mock, forge, project) = rig(kind, "old").await;
        mock.world().add_issue("Issue", "", &[]);
        let comment = IssueComment { id: "c1".into(), text: "Look\n/close".into() };
        mock.world().faults.push(Fault {
            at: "POST /api/v3/repositories",
            status: 502,
            applies: true,
            ..Default::default()
        });
        mock.world().faults.push(Fault {
            at: "POST /api/v4",
            status: 502,
            applies: true,
            ..Default::default()
        });
        assert!(forge.comment_once(&project, 1, &comment).await.is_err());
        forge.comment_once(&project, 1, &comment).await.unwrap();
        assert_eq!(mock.world().issues[0].comments.len(), 1);

        let state = async || forge.issue(&project, 1).await.unwrap().map(|issue| issue.state());
        assert_eq!(state().await, Some(IssueState::Open));
        forge.set_open(&project, 1, false).await.unwrap();
        assert_eq!(state().await, Some(IssueState::Closed));
        mock.world().issues[0].deleted = true;
        assert_eq!(state().await, None);
    }
}

#[tokio::test]
async fn nothing_is_sent_past_a_rate_limit_or_outside_the_api() {
    for &kind in ForgeKind::ALL {
        let (mock, forge, _) = rig(kind, "app").await;
        let elsewhere = format!("{}/logs/1", mock.world().storage);
        mock.world().faults =
            vec![Fault { at: "/user", status: 302, headers: vec![("location", elsewhere)], applies: false }];
        assert!(matches!(forge.user().await, Err(Error::Unexpected { .. })));

        mock.world().faults = vec![Fault {
            at: "/user",
            status: 429,
            headers: vec![("retry-after", "3600".into())],
            applies: false,
        }];
        assert!(matches!(forge.user().await, Err(Error::RateLimited { .. })));
        assert!(matches!(forge.repositories().await, Err(Error::RateLimited { .. })));
        assert_eq!(mock.world().requests.len(), 2);
    }
}
