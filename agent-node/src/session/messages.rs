//! Gets each message to the agent, across starts, crashes and restarts.

use belay_proto::{UserMessage, event::Body};

use super::{Done, Effect, Process, Session, calls::NODE, launch::Launch, skills::with_skills};

const CARRY_ON: &str = "Carry on where you left off. A call that had no result may or may not have run, so check \
    before you repeat one.";

/// How far the running process has got with the session's unconfirmed messages.
#[derive(Default)]
pub struct Delivery {
    /// How many it has been given.
    given: usize,
    /// How many of those its next output proves that it has saved.
    heard: usize,
    /// It has produced something in this turn, so a message now has to wait for a tool result.
    mid_turn: bool,
    /// Prompts that the adapter has not confirmed. Until it has, an ending is about an earlier turn.
    pub under_way: u32,
}

impl Session {
    pub(super) fn tell(&mut self, message: UserMessage) {
        self.saved.unconfirmed.push(message.text.clone());
        self.log.add(Body::User(message));
        self.deliver();
    }

    pub(super) fn tell_as_node(&mut self, text: String) {
        self.tell(UserMessage { text, by: NODE.into() });
    }

    /// Takes up a turn that was cut short.
    pub(super) fn carry_on(&mut self, why: &str) {
        self.saved.unconfirmed.retain(|text| !text.ends_with(CARRY_ON));
        if self.saved.verifying || (self.saved.resume.is_none() && !self.saved.unconfirmed.is_empty()) {
            self.deliver();
        } else {
            self.tell_as_node(format!("{why} {CARRY_ON}"));
        }
    }

    /// Gives the agent the messages that it has not had, starting it first if need be.
    pub(super) fn deliver(&mut self) {
        if let (Process::Absent, Some(limit)) = (&self.process, self.machine.limits.of(&self.account()))
            && !self.saved.verifying
        {
            return self.park(limit);
        }
        self.begin();
        match &mut self.process {
            Process::Starting => {}
            Process::Running(_) if self.scripts.sets_up() => {}
            Process::Running(_) if self.saved.verifying => self.run_checks(),
            Process::Absent => self.launch(),
            Process::Running(live) => {
                let (saved, delivery) = (&self.saved, &mut self.delivery);
                let (mut text, called) = with_skills(live, &saved.unconfirmed[delivery.given..]);
                if std::mem::take(&mut live.knows_nothing) && !text.contains(&saved.assignment.brief) {
                    text = format!("{}\n\n{text}", saved.assignment.brief);
                }
                text.extend(live.recap.take());
                delivery.given = saved.unconfirmed.len();
                if !delivery.mid_turn {
                    delivery.heard = delivery.given;
                }
                delivery.under_way += 1;
                self.effects.push(Effect::Prompt(text));
                called.iter().for_each(|call| self.count_skills(call));
            }
        }
    }

    pub(super) fn launch(&mut self) {
        self.process = Process::Starting;
        self.delivery = Delivery::default();
        let launch = Launch {
            session_id: self.id.clone(),
            assignment: self.saved.assignment.clone(),
            resume: self.saved.resume.clone(),
            plan_accepted: self.saved.plan_accepted,
        };
        let machine = self.machine.clone();
        self.jobs.spawn(async move { Done::Launched(launch.run(machine).await) });
    }

    /// Drops the messages that this event of the main agent shows it has saved.
    pub(super) fn confirm_messages(&mut self, body: &Body) {
        let delivery = &mut self.delivery;
        match body {
            Body::ToolResult(_) | Body::TurnEnd(_) if delivery.under_way > 0 || self.saved.interrupted => {}
            Body::ToolResult(_) => delivery.heard = delivery.given,
            Body::TurnEnd(_) => (delivery.heard, delivery.mid_turn) = (delivery.given, false),
            Body::Text(_) | Body::Reasoning(_) | Body::ToolCall(_) => {
                self.saved.unconfirmed.drain(..delivery.heard);
                delivery.given -= std::mem::take(&mut delivery.heard);
                delivery.mid_turn = true;
            }
            _ => {}
        }
    }

    /// What a person wrote and the agent has not read goes with the next message. The task's own text does so
    /// anyway, as it then stands.
    pub(super) fn keep_only_unread_messages(&mut self) {
        let brief = self.saved.assignment.brief.clone();
        let unread = self.saved.unconfirmed.split_off(self.delivery.heard);
        self.forget_messages();
        let own_words = unread.iter().map(|text| without_brief(text, &brief));
        self.saved.unconfirmed = own_words
            .filter(|text| !text.is_empty() && !text.ends_with(CARRY_ON))
            .map(str::to_owned)
            .collect();
    }

    pub(super) fn forget_messages(&mut self) {
        self.saved.unconfirmed.clear();
        self.delivery = Delivery { under_way: self.delivery.under_way, ..Delivery::default() };
    }
}

fn without_brief<'a>(text: &'a str, brief: &str) -> &'a str {
    let is_only_the_brief = text == brief || text.ends_with(&format!(":\n\n{brief}"));
    if is_only_the_brief { "" } else { text.strip_prefix(&format!("{brief}\n\n")).unwrap_or(text) }
}
