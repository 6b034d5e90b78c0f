//! A signal for state that outlives its readers.
//!
//! An `RwSignal` holds on to every reader that it has ever had, and visits them all at each change. A
//! `WriteSignal` lets them go when it fires, and those that still exist come back by reading again.

use std::{ops::DerefMut, panic::Location};

use leptos::{
    prelude::*,
    reactive::signal::guards::{Plain, ReadGuard},
};

pub struct Lasting<T>(ReadSignal<T>, WriteSignal<T>);

impl<T> Copy for Lasting<T> {}

impl<T> Clone for Lasting<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Default + Send + Sync + 'static> Default for Lasting<T> {
    fn default() -> Self {
        let (reader, writer) = signal(T::default());
        Self(reader, writer)
    }
}

impl<T> DefinedAt for Lasting<T> {
    fn defined_at(&self) -> Option<&'static Location<'static>> {
        self.0.defined_at()
    }
}

impl<T: Send + Sync + 'static> IsDisposed for Lasting<T> {
    fn is_disposed(&self) -> bool {
        self.0.is_disposed()
    }
}

impl<T: Send + Sync + 'static> Track for Lasting<T> {
    fn track(&self) {
        self.0.track();
    }
}

impl<T: Send + Sync + 'static> ReadUntracked for Lasting<T> {
    type Value = ReadGuard<T, Plain<T>>;

    fn try_read_untracked(&self) -> Option<Self::Value> {
        self.0.try_read_untracked()
    }
}

impl<T: Send + Sync + 'static> Notify for Lasting<T> {
    fn notify(&self) {
        self.1.notify();
    }
}

impl<T: Send + Sync + 'static> Write for Lasting<T> {
    type Value = T;

    fn try_write(&self) -> Option<impl UntrackableGuard<Target = T>> {
        self.1.try_write()
    }

    fn try_write_untracked(&self) -> Option<impl DerefMut<Target = T>> {
        self.1.try_write_untracked()
    }
}
