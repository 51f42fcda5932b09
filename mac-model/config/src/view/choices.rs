//! The parts of a view that are one word out of a few.

use rankscope_model::communication::TrafficStats;

/// An enum whose first variant is the default, and that reads and prints as these words.
#[macro_export]
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident: $first:ident $first_word:literal $(, $variant:ident $word:literal)+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $name {
            #[default]
            $first,
            $($variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[Self::$first, $(Self::$variant),+];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self {
                    Self::$first => $first_word,
                    $(Self::$variant => $word),+
                })
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|it| it.to_string().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| format!("expected one of {}", [$first_word, $($word),+].join(", ")))
            }
        }
    };
}

choice!(Level: Rank "rank", Numa "NUMA", Node "node", Switch "switch");
choice!(Reduce: Max "max", Mean "mean", Min "min", Sum "sum");
choice!(Measure: Bytes "bytes", Messages "messages", Time "time", Waiting "waiting");
choice!(
    /// `Auto` is the first kind that occurs.
    TrafficKindChoice: Auto "auto", PointToPoint "p2p", OneSided "rma", Collective "collective"
);
choice!(RankOrder: Node "node", Rank "rank");
choice!(Application: Auto "auto", Patches "patches", Grid "grid", Ranks "ranks", Tasks "tasks");
choice!(Theme: Dark "dark", Light "light");

impl Measure {
    pub fn value_of(self, volume: &TrafficStats) -> u64 {
        match self {
            Self::Bytes => volume.bytes,
            Self::Messages => volume.messages,
            Self::Time | Self::Waiting => volume.time_ns,
        }
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Messages => "",
            Self::Time | Self::Waiting => "ns",
        }
    }
}
