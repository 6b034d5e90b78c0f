//! Line icons on a 16 px grid.

use belay_proto::TaskStatus;
use leptos::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Icon {
    Add,
    Agent,
    Alert,
    Back,
    Board,
    Branch,
    Catalog,
    Chart,
    Chat,
    Check,
    Chevron,
    Circle,
    CircleCheck,
    CircleCross,
    CircleDot,
    Clip,
    Clock,
    Cross,
    Download,
    Grip,
    Hand,
    Inbox,
    Info,
    Key,
    Microphone,
    OneBar,
    Play,
    Plug,
    Prompt,
    Search,
    Settings,
    Shield,
    Speaker,
    Speech,
    Spinner,
    ThreeBars,
    Trash,
    TwoBars,
}

macro_rules! circled {
    ($path:literal) => {
        concat!("M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2z", $path)
    };
}

impl Icon {
    fn path(self) -> &'static str {
        match self {
            Self::Add => "M8 3v10M3 8h10",
            Self::Agent => {
                "M4.5 5h7a2 2 0 0 1 2 2v4.5a2 2 0 0 1-2 2h-7a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2zM8 5V2.2M6 8.6v1.2M10 8.6v1.2"
            }
            Self::Alert => "M8 2.3 14.2 13.2H1.8zM8 6.6v2.8M8 11.3v.1",
            Self::Back => "M10 3 5 8l5 5",
            Self::Board => "M2.5 2.5h4.2v11H2.5zM9.3 2.5h4.2v7H9.3z",
            Self::Branch => "M4.5 2v8.5a1.7 1.7 0 1 0 .01 0M11.5 6a1.7 1.7 0 1 0-.01 0c0 3.2-3 3-7 4",
            Self::Catalog => "M8 2.2 14 5.4 8 8.6 2 5.4zM2 8.2l6 3.2 6-3.2M2 10.8 8 14l6-3.2",
            Self::Chart => "M2.5 2.5v11h11M6 10.8V8M9 10.8V4.5M12 10.8V6.5",
            Self::Chat => "M2.5 3h11v8H7l-3 2.5V11H2.5z",
            Self::Check => "m3.2 8.5 3.2 3.2 6.4-7.2",
            Self::Chevron => "m6.2 4 4 4-4 4",
            Self::Circle => circled!(""),
            Self::CircleCheck => circled!("M5.5 8.2l1.8 1.8 3.2-3.7"),
            Self::CircleCross => circled!("M6 6l4 4M10 6l-4 4"),
            Self::CircleDot => circled!("M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3zM8 8v.1"),
            Self::Clip => {
                "M13 7.6 8.3 12.3a3.1 3.1 0 0 1-4.4-4.4l5-5a2.1 2.1 0 0 1 3 3l-5 5a1 1 0 0 1-1.5-1.5L10 4.8"
            }
            Self::Clock => circled!("M8 4.8V8l2 1.4"),
            Self::Cross => "m4 4 8 8M12 4l-8 8",
            Self::Download => "M8 2.5v7.5M4.8 7 8 10.2 11.2 7M3 13.5h10",
            Self::Grip => "M5.8 4h.4M9.8 4h.4M5.8 8h.4M9.8 8h.4M5.8 12h.4M9.8 12h.4",
            Self::Hand => "M4 7a4 4 0 0 1 8 0c0 3 1.3 4.2 1.3 4.2H2.7S4 10 4 7zM6.8 13.6h2.4",
            Self::Inbox => "M2 9l1.8-6h8.4L14 9v4H2zM2 9h3.5l1 1.7h3l1-1.7H14",
            Self::Info => circled!("M8 7.5V11M8 5.1v.1"),
            Self::Key => "M5.2 8a2.8 2.8 0 1 0 .01 0M7.3 8.7 13.2 2.8M11.2 4.8l2 2",
            Self::Microphone => "M6 4a2 2 0 0 1 4 0v3.5a2 2 0 0 1-4 0zM3.7 7.5a4.3 4.3 0 0 0 8.6 0M8 11.8V14",
            Self::OneBar => "M3.5 12.5v-2.5M8 12.5v0M12.5 12.5v0",
            Self::Play => "M4.5 2.8v10.4L13 8z",
            Self::Plug => "M6 2v3M10 2v3M4 5h8v2.5a4 4 0 0 1-8 0zM8 11.5V14",
            Self::Prompt => "m3 4.5 3.5 3.5L3 11.5M8.5 12H13",
            Self::Search => "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.4 10.4l3.2 3.2",
            Self::Settings => {
                "M2 4.8h6.5M12 4.8h2M10.2 3a1.8 1.8 0 1 0 .01 0M2 11.2h2M7.5 11.2H14M5.8 9.4a1.8 1.8 0 1 0 .01 0"
            }
            Self::Shield => "M8 1.8 13 3.6V8c0 3-2.2 5.2-5 6.2C5.2 13.2 3 11 3 8V3.6zM5.9 8l1.5 1.5 2.8-3",
            Self::Speaker => {
                "M2.5 6.2H5l3.3-3v9.6L5 9.8H2.5zM10.6 6a3 3 0 0 1 0 4M12.4 4.2a5.5 5.5 0 0 1 0 7.6"
            }
            Self::Speech => "M2.5 3h11v8H7.5L4.5 13.5V11h-2zM5.8 6.3v1.4M8 5.3v3.4M10.2 6.3v1.4",
            Self::Spinner => "M8 2a6 6 0 1 1-6 6",
            Self::ThreeBars => "M3.5 12.5v-2.5M8 12.5V7M12.5 12.5V3.5",
            Self::TwoBars => "M3.5 12.5v-2.5M8 12.5V7M12.5 12.5v0",
            Self::Trash => "M2.8 4.3h10.4M6 4.3V2.5h4v1.8M4.2 4.3l.6 9.2h6.4l.6-9.2",
        }
    }

    pub fn view(self) -> AnyView {
        view! {
            <svg class="icon" class:spin={self == Self::Spinner} viewBox="0 0 16 16" aria-hidden="true">
                <path d=self.path() />
            </svg>
        }
        .into_any()
    }
}

pub fn status_icon(status: TaskStatus) -> AnyView {
    let icon = match status {
        TaskStatus::NotStarted => Icon::Circle,
        TaskStatus::Triaging | TaskStatus::AgentWorking | TaskStatus::AgentLearning => Icon::Clock,
        TaskStatus::ReadyForReview => Icon::CircleDot,
        TaskStatus::Completed => Icon::CircleCheck,
        TaskStatus::Failed | TaskStatus::Cancelled => Icon::CircleCross,
    };
    view! { <span class="status" data-status=status.name()>{icon.view()}</span> }.into_any()
}
