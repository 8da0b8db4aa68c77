//! The options of `#[derive(Model)]`, each a method of [`Member`].

use super::{Check, Member, OnChange, Presence, Type};
use crate::Value;

impl Member {
    /// Makes it a block.
    pub fn block(self) -> Self {
        Self {
            is_block: true,
            is_computed: false,
            ..self
        }
    }

    /// Makes it an output.
    pub fn output(self) -> Self {
        Self {
            presence: Presence::Output,
            ..self
        }
    }

    /// The configuration must set it.
    pub fn required(self) -> Self {
        let min_items = usize::from(self.is_block);
        Self {
            presence: Presence::Required,
            is_computed: false,
            min_items,
            ..self
        }
    }

    /// Its value when it is not set.
    pub fn default(self, value: impl Into<Value>) -> Self {
        Self {
            presence: Presence::Default(value.into()),
            ..self
        }
    }

    /// The server chooses a value when it is not set. Deleting a line that a write of ours saw
    /// makes it unknown again, and `update` must then take the value back.
    pub fn server_default(self) -> Self {
        Self {
            presence: Presence::ServerDefault,
            ..self
        }
    }

    /// With [`server_default`](Self::server_default): deleting its line leaves the value as it is.
    /// With [`sticky`](Self::sticky): that is no change after an export's import either.
    pub fn stays(self) -> Self {
        Self {
            stays: true,
            ..self
        }
    }

    /// It stays null when it is not set.
    pub fn uncomputed(self) -> Self {
        Self {
            is_computed: false,
            ..self
        }
    }

    /// It is null when it has no value, although it is computed.
    pub fn nullable(self) -> Self {
        Self {
            is_nullable: true,
            ..self
        }
    }

    /// Makes a list unordered.
    pub fn set(self) -> Self {
        match self.ty {
            Type::List(element) => Self {
                ty: Type::Set(element),
                ..self
            },
            _ => self,
        }
    }

    /// What a change does.
    pub fn on_change(self, on_change: OnChange) -> Self {
        Self { on_change, ..self }
    }

    /// Where its block is a resource by itself, attaching that again is a replacement.
    pub fn standalone(self) -> Self {
        match self.on_change {
            OnChange::Reattach => self.on_change(OnChange::Replace),
            _ => self,
        }
    }

    /// Its name on the server.
    pub fn key(self, key: &'static str) -> Self {
        Self {
            key: Some(key),
            ..self
        }
    }

    /// The only values allowed.
    pub fn one_of(self, one_of: &'static [&'static str]) -> Self {
        Self { one_of, ..self }
    }

    /// Upper and lower case mean the same.
    pub fn ignore_case(self) -> Self {
        Self {
            ignores_case: true,
            ..self
        }
    }

    /// The least number allowed.
    pub fn at_least(self, least: i64) -> Self {
        Self {
            at_least: Some(least),
            ..self
        }
    }

    /// The most blocks allowed.
    pub fn max_items(self, most: usize) -> Self {
        Self {
            max_items: Some(most),
            ..self
        }
    }

    /// The siblings that must be unset when this is set.
    pub fn conflicts_with(self, conflicts_with: &'static [&'static str]) -> Self {
        Self {
            conflicts_with,
            ..self
        }
    }

    /// The siblings whose change makes the server choose this value anew.
    pub fn follows(self, follows: &'static [&'static str]) -> Self {
        Self { follows, ..self }
    }

    /// The server may store another value, for this reason. That is a warning, and never drift.
    pub fn overridden(self, reason: &'static str) -> Self {
        Self {
            overridden: Some(reason),
            ..self
        }
    }

    /// Says, given a map's key and a value, whether the server stores it in another form by design.
    pub fn rewritten(self, rewritten: fn(&str, &str) -> bool) -> Self {
        Self {
            rewritten: Some(rewritten),
            ..self
        }
    }

    /// Says what to use instead. Import leaves it unset.
    pub fn deprecated(self, advice: &'static str) -> Self {
        Self {
            deprecated: Some(advice),
            ..self
        }
    }

    /// The environment variable that stands in for it, for the manual.
    pub fn env(self, variable: &'static str) -> Self {
        Self {
            env: Some(variable),
            ..self
        }
    }

    /// Terraform hides it, messages never quote it, and import leaves it unset.
    pub fn sensitive(self) -> Self {
        Self {
            is_sensitive: true,
            ..self
        }
    }

    /// It reaches `create` and `update`, and never the plan or the state.
    pub fn write_only(self) -> Self {
        Self {
            is_write_only: true,
            is_sensitive: true,
            is_computed: false,
            ..self
        }
    }

    /// A new object needs it, although an imported one does not. The resource's plan checks that.
    pub fn needed(self) -> Self {
        Self {
            is_needed: true,
            ..self
        }
    }

    /// The version of the first server that knows it. The provider checks that.
    pub fn since(self, version: (u32, u32, u32)) -> Self {
        Self {
            since: Some(version),
            ..self
        }
    }

    /// The server reads it only when it makes the object. With [`OnChange::Replace`], another value
    /// replaces the object and none changes nothing. Otherwise the provider refuses a change.
    pub fn create_only(self) -> Self {
        Self {
            is_create_only: true,
            ..self
        }
    }

    /// A template that the object is made from gives it, in place of its default.
    pub fn inherited(self) -> Self {
        Self {
            is_inherited: true,
            ..self
        }
    }

    /// Checks the string, or each string in the collection.
    pub fn check(self, check: Check) -> Self {
        Self {
            check: Some(check),
            ..self
        }
    }

    /// Checks each key of the map.
    pub fn check_keys(self, check: Check) -> Self {
        Self {
            check_keys: Some(check),
            ..self
        }
    }

    /// Says whether two different strings mean the same.
    pub fn same(self, same: fn(&str, &str) -> bool) -> Self {
        Self {
            same: Some(same),
            ..self
        }
    }

    /// Whatever `read` returns here counts, also where the configuration set nothing.
    pub fn exact(self) -> Self {
        Self {
            is_exact: true,
            ..self
        }
    }

    /// For a list, or an [`exact`](Self::exact) block: the values or arguments that an import found
    /// and the configuration lacks are left alone. Otherwise it is written whole.
    pub fn partial(self) -> Self {
        Self {
            is_partial: true,
            ..self
        }
    }

    /// Why an imported object must not take its default unasked.
    pub fn risky_default(self, reason: &'static str) -> Self {
        Self {
            risky_default: Some(reason),
            ..self
        }
    }

    /// Leaving it unset after an import is no change.
    pub fn sticky(self) -> Self {
        Self {
            is_sticky: true,
            ..self
        }
    }

    /// Another provider stored a value for this argument without being asked to. So a
    /// value stays while the configuration is silent, unless a write of ours saw it configured.
    pub fn was_computed(self) -> Self {
        Self {
            was_computed: true,
            ..self
        }
    }
}
