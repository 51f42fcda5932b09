//! The settings of the dashboard that are one word out of a few, such as `--theme dark`.
//!
//! A task is a named, timed region of the application. A patch is a box of the application's mesh that one rank
//! owns.

use rankscope_model::communication::TrafficStats;

/// Defines an enum that is parsed from and printed as the given words. Its first variant is the default.
#[macro_export]
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident: $first:ident $first_word:literal $(, $variant:ident $word:literal)+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $name {
            #[doc = concat!("The choice `", $first_word, "`, which is the default.")]
            #[default]
            $first,
            $(#[doc = concat!("The choice `", $word, "`.")] $variant),+
        }

        impl $name {
            /// All choices, with the default first.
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

choice!(
    /// The level of the machine at which the values of ranks are combined.
    Level: Rank "rank", Numa "NUMA", Node "node", Switch "switch"
);
choice!(
    /// How the values of several ranks are combined into one.
    Reduce: Max "max", Mean "mean", Min "min", Sum "sum"
);
choice!(
    /// What the cells of the traffic matrix show.
    Measure: Bytes "bytes", Messages "messages", Time "time", Waiting "waiting"
);
choice!(
    /// The kind of traffic in the matrix. `Auto` is the first kind that the run has.
    TrafficKindChoice: Auto "auto", PointToPoint "p2p", OneSided "rma", Collective "collective"
);
choice!(
    /// How the rows and columns of the traffic matrix are sorted.
    RankOrder: Node "node", Rank "rank"
);
choice!(
    /// What the Application pane shows. `Auto` chooses by what the run has recorded.
    Application: Auto "auto", Patches "patches", Places "places", Grid "grid", Graph "graph", Ranks "ranks", Tasks "tasks", Functions "functions", Flame "flame"
);
choice!(
    /// The colour theme.
    Theme: Dark "dark", Light "light"
);

impl Measure {
    /// Returns the field of `stats` that this measure shows.
    pub fn value_of(self, stats: &TrafficStats) -> u64 {
        match self {
            Self::Bytes => stats.bytes,
            Self::Messages => stats.messages,
            Self::Time | Self::Waiting => stats.time_ns,
        }
    }

    /// Returns the base unit of the measure.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Messages => "",
            Self::Time | Self::Waiting => "ns",
        }
    }
}
