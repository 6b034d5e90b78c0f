use belay_proto::{TerminalPoint, event::Body};
use proptest::prelude::*;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{
    control::{self, Captures},
    files::{Activity, Status},
    session::Session,
    typist::{as_words, pieces},
};
use crate::{Answer, Ending, Output, Style, lines::Line, protocol::Effects};

struct Bench {
    session: Session,
    effects: Effects,
    now: u64,
}

fn status(activity: Activity, since: u64) -> Status {
    Status { session_id: "s".into(), version: "1".into(), activity, since }
}

fn line(value: Value) -> Line {
    Line { text: value.to_string(), shortened: false }
}

impl Bench {
    fn new() -> Self {
        Self { session: Session::new(status(Activity::Idle, 0)), effects: Effects::default(), now: 10_000 }
    }

    fn pass(&mut self, milliseconds: u64) {
        for _ in 0..milliseconds / 50 {
            self.now += 50;
            self.session.advance(self.now, &mut self.effects);
        }
    }

    fn set(&mut self, activity: Activity) {
        self.session.set_status(status(activity, self.now), &mut self.effects);
    }

    fn hook(&mut self, event: Value) -> oneshot::Receiver<Value> {
        let (reply, replied) = oneshot::channel();
        self.session.hook(&line(event), reply, self.now, &mut self.effects);
        replied
    }

    fn row(&mut self, row: Value) {
        self.session.row("", line(row), &mut self.effects);
    }

    fn begin(&mut self, prompt: &str) {
        self.set(Activity::Busy);
        self.hook(json!({"hook_event_name": "UserPromptSubmit", "prompt": prompt}));
    }

    fn sent(&mut self) -> String {
        String::from_utf8(self.effects.input.drain(..).collect()).unwrap()
    }

    fn ending(&self) -> Option<&Ending> {
        self.effects
            .outputs
            .iter()
            .find_map(|output| if let Output::Idle(ending) = output { Some(ending) } else { None })
    }
}

#[test]
fn a_turn_ends_only_once_its_last_words_are_read_and_counts_a_message_once() {
    let mut bench = Bench::new();
    bench.session.typist.pass_keys(&control::keys(b"typed here\r"), bench.now, &mut bench.effects);
    bench.begin("typed here");
    assert_eq!(bench.effects.outputs[0], Output::Typed("typed here".into()));
    bench.hook(json!({"hook_event_name": "Stop"}));
    bench.set(Activity::Idle);
    bench.pass(2000);
    assert_eq!(bench.ending(), None);

    for words in ["One.", "Two."] {
        let (content, usage) = (json!([{"type": "text", "text": words}]), json!({"output_tokens": 50}));
        bench.row(json!({"type": "assistant", "message": {"id": "m", "content": content, "usage": usage}}));
    }
    bench.row(json!({"type": "system", "subtype": "turn_duration"}));
    bench.pass(50);
    assert_eq!(bench.ending(), Some(&Ending::Finished));
    let counts = |output: &Output| matches!(output, Output::Event { body: Body::TurnEnd(end), .. } if end.output_tokens == 50);
    assert!(bench.effects.outputs.iter().any(counts));
}

#[test]
fn a_call_is_withdrawn_with_its_hook_and_escape_in_the_terminal_interrupts() {
    let mut bench = Bench::new();
    bench.begin("go");
    let call =
        json!({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_use_id": "t", "tool_input": {}});
    let mut replied = bench.hook(call);
    bench.pass(5000);
    let Some(Output::Call(call)) = bench.effects.outputs.pop_back() else { panic!("the node is asked") };
    assert!(replied.try_recv().is_err());

    drop(replied);
    bench.set(Activity::Idle);
    bench.pass(1000);
    bench.session.answer(&call.key, Answer::Allow);
    assert!(bench.effects.outputs.contains(&Output::Withdrawn(call.key)));
    assert_eq!(bench.ending(), Some(&Ending::Interrupted));
    let mut second = bench.hook(json!({"hook_event_name": "PermissionRequest", "tool_name": "Bash"}));
    assert_eq!(second.try_recv().unwrap()["hookSpecificOutput"]["decision"]["behavior"], "deny");
}

#[test]
fn a_message_is_not_typed_into_a_dialog_and_fails_if_it_is_never_taken() {
    let mut bench = Bench::new();
    bench.set(Activity::Dialog);
    bench.session.typist.add("yes");
    bench.pass(1500);
    assert_eq!(bench.sent(), control::ESCAPE);
    bench.set(Activity::Idle);
    bench.pass(120_000);
    assert_eq!(bench.sent().matches("\"yes \"").count(), 3);
    assert!(matches!(bench.ending(), Some(Ending::Failed(_))));
}

#[test]
fn a_message_does_not_double_an_escape_and_so_clear_the_draft() {
    let mut bench = Bench::new();
    bench.session.typist.pass_keys(&control::keys(b"a draft\x1b"), bench.now, &mut bench.effects);
    bench.sent();
    bench.session.typist.add("Go on");
    bench.pass(1400);
    assert_eq!(bench.sent(), "");
    bench.pass(200);
    assert_eq!(bench.sent(), control::ESCAPE);
}

#[test]
fn a_message_that_is_reported_twice_is_not_taken_for_a_typed_one() {
    let mut bench = Bench::new();
    bench.session.typist.add("Name it\tblue");
    bench.pass(1000);
    bench.begin("Name it    blue");
    bench.begin("Name it    blue");
    assert!(!bench.session.typist.has_work());
    assert_eq!(bench.effects.outputs, [Output::Busy]);
}

#[test]
fn a_message_is_never_a_command() {
    for text in ["/login", " \n!touch x", "\u{200b}/exit", "Exit", "\u{1b}!x", ""] {
        assert!(as_words(text).starts_with("Message: "), "{text:?}");
    }
    assert_eq!(as_words("a\u{1b}[201~\r\nb"), "a[201~\nb ");
    assert_eq!(pieces("/tmp/a.PNG\nb.txt"), ["/tmp/a.", "PNG\n", "b.txt"]);
}

#[test]
fn a_pane_cannot_pass_for_tmux() {
    let (mut captures, (reply, mut view)) = (Captures::new(), oneshot::channel());
    let command = captures.ask(Style::Plain, reply);
    let mark = command.split_whitespace().last().unwrap();
    let first = format!("{mark} 1 2 3");
    let lines = [first.as_str(), "%end", "%begin", "%end", "%output %0 x", "%end", "%begin", mark];
    assert!(!lines.into_iter().any(|line| captures.receive(line.into())));
    let view = view.try_recv().unwrap();
    assert_eq!(view.lines, ["%end", "%output %0 x"]);
    assert_eq!(view.cursor, Some(TerminalPoint { x: 2, y: 3 }));
}

proptest! {
    #![proptest_config(crate::testing::seeded(64))]

    #[test]
    fn any_text_is_pasted_whole_in_small_pieces_that_tmux_cannot_misread(text in "([a-z \"$#;~{}\\\\\n.é😀]|png){0,900}") {
        let pieces = pieces(&text);
        prop_assert_eq!(&pieces.concat(), &text);
        for piece in pieces {
            prop_assert!(piece.len() < 800 && piece.matches('\n').count() <= 1 && !piece.contains(".png"));
            let command = control::paste(piece);
            let quoted = command.split('"').nth(1).unwrap();
            let is_inert = quoted.chars().all(|c| c.is_ascii_alphanumeric() || c == ' ' || c == '\\');
            prop_assert!(is_inert && command.matches('"').count() == 2);
        }
    }
}
